"""Random queries over random changelogs, against what SQLite makes of the final tables."""
