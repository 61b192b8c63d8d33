import pytest

from differential.mutations import SCRIPTS_PER_SEED, conformance_scripts, try_mutations

SCRIPTS = conformance_scripts()


@pytest.mark.parametrize("seed", range(20))
def test_an_edited_script_is_refused_or_runs(seed: int) -> None:
    outcome = try_mutations(seed, SCRIPTS)
    assert not outcome.faults, "\n".join(outcome.faults)
    assert outcome.tally.total() == SCRIPTS_PER_SEED
