"""The checks of the long runs notice what they are there for."""

import itertools
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from faults import levels, litter, model, schedule
from faults.model import View
from harness.storage import Folder

EXPECTED = model.expected_results(itertools.islice(model.views(seed=1), 500))


def encode(identity: model.Identity, totals: model.Totals) -> bytes:
    kind, page, moment_ms = identity
    moment = datetime.fromtimestamp(moment_ms / 1000, UTC).isoformat()
    row = dict(zip(("views", "total", "visitors"), totals, strict=True))
    return json.dumps({"kind": kind, "page": page, "moment": moment, **row}).encode()


ROWS = [encode(identity, totals) for identity, totals in EXPECTED.items()]
FIRST = next(iter(EXPECTED))


def test_the_model_on_views_that_are_easy_to_follow() -> None:
    views = [View(1, 7, 50, 2000), View(2, 7, 50, 1400), View(4, 7, 51, 2601), View(8, 9, 50, 0)]
    assert model.expected_results(views) == {
        ("running", 7, 2000): (1, 1, 1),
        ("running", 7, 1400): (2, 3, 1),
        ("running", 7, 2601): (3, 7, 2),
        ("sliding", 7, -4000): (1, 2, 1),
        ("sliding", 7, -2000): (3, 7, 2),
        ("sliding", 7, 0): (3, 7, 2),
        ("sliding", 7, 2000): (2, 5, 2),
        ("session", 7, 1400): (2, 3, 1),
        ("session", 7, 2601): (1, 4, 1),
        ("running", 9, 0): (1, 8, 1),
        **{("sliding", 9, start): (1, 8, 1) for start in (-4000, -2000, 0)},
        ("session", 9, 0): (1, 8, 1),
    }


@pytest.mark.parametrize(
    ("output", "flaws"),
    [
        pytest.param(ROWS[::-1], (0, 0, 0), id="exact"),
        pytest.param([], (len(ROWS), 0, 0), id="empty"),
        pytest.param(ROWS[2:], (2, 0, 0), id="lost"),
        pytest.param([*ROWS, ROWS[5], ROWS[5], ROWS[6]], (0, 3, 0), id="repeated"),
        pytest.param([*ROWS[1:], ROWS[5]], (1, 1, 0), id="one for another"),
        pytest.param([encode(FIRST, (2, 0, 1)), *ROWS[1:]], (0, 0, 1), id="altered"),
        pytest.param([encode(FIRST, (2, 0, 1)), *ROWS], (0, 0, 1), id="altered, then right"),
        pytest.param([*ROWS, encode(("session", -1, 0), (1, 1, 1))], (0, 0, 1), id="invented"),
        pytest.param([ROWS[0][:-4], *ROWS[1:]], (1, 0, 1), id="torn"),
    ],
)
def test_lost_repeated_and_wrong_rows(output: list[bytes], flaws: tuple[int, int, int]) -> None:
    verdict = model.compare(EXPECTED, output)
    assert verdict.checked == len(output)
    assert (len(verdict.lost), len(verdict.repeated), len(verdict.wrong)) == flaws


def test_litter(tmp_path: Path) -> None:
    place = Folder(tmp_path)
    kept = ["plan-00000009-ab", "log/08", "log/09", "log/10", "state/a2-c9-1.sst"]
    stale = ["plan-00000001-cd", "log/07", "chk-8/_metadata", "state/a1-c8-2.sst", "probe"]
    for path in kept + stale:
        place.write(f"jobs/1/{path}", b"state/a1-c8-2.sst")
    for number in (9, 10, 11):
        place.write(f"jobs/1/chk-{number}/_metadata", b"state/a2-c9-1.sst")
    place.write("jobs/.probe", b"")
    expected = ["jobs/.probe", *(f"jobs/1/{path}" for path in stale)]
    assert sorted(litter.in_storage(place, "jobs")) == sorted(expected)

    place.write("out/part-1.jsonl", b"")
    place.write("out/.pending-2", b"")
    assert litter.in_sink(place, "out") == ["out/.pending-2"]

    (tmp_path / "work" / "own").mkdir(parents=True)
    assert not litter.in_work_folder(tmp_path / "work")
    (tmp_path / "work" / "abandoned").mkdir()
    assert litter.in_work_folder(tmp_path / "work")


def test_a_leak_is_not_level_but_a_warm_up_and_a_spike_are() -> None:
    assert not levels.trend(levels.THREADS, [40 + n // 10 for n in range(100)]).is_level
    assert not levels.trend(levels.MEMORY, [50_000 + 200 * n for n in range(100)]).is_level
    assert levels.trend(levels.THREADS, [*range(20, 40), *[40] * 79, 400]).is_level


def test_a_seed_fixes_the_faults_and_begins_with_every_kind() -> None:
    def faults(seed: int) -> list[schedule.Fault]:
        bursts = itertools.islice(schedule.bursts(seed, schedule.KINDS), 100)
        return [fault for burst in bursts for fault in burst]

    assert faults(1) == faults(1) != faults(2)
    assert {fault.kind for fault in faults(3)[: len(schedule.KINDS)]} == set(schedule.KINDS)
