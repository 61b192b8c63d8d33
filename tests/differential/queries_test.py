import pytest

from differential.trial import QUERIES_PER_SEED, try_seed


@pytest.mark.parametrize("seed", range(20))
def test_random_queries_end_as_in_sqlite(seed: int) -> None:
    outcome = try_seed(seed)
    assert not outcome.faults, "\n".join(outcome.faults)
    assert outcome.tally.total() == QUERIES_PER_SEED
    assert outcome.tally["equal"] > 0
