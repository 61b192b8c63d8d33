"""Messages that a real Debezium sent, and the tables that their databases were left with.

| what       | is                                                                   |
|------------|----------------------------------------------------------------------|
| record     | the command that runs the databases and Debezium; no part of CI      |
| scenarios/ | the SQL that it runs, before and after Debezium's snapshot           |
| recorded/  | what came of that                                                    |
| recordings | how the tests here and in tests/kafka read those                     |
"""
