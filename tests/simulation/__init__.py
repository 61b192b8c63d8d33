"""The deterministic simulation, which docs/proof.md describes."""
