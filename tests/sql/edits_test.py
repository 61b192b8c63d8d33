"""An edited script never goes on with the state of another operator."""

import json

import pytest

from harness import Weir
from harness.jobs import table


def script(*filters: str) -> str:
    counts = " UNION ALL ".join(f"SELECT COUNT(*) FROM s WHERE {each}" for each in filters)
    source = table("s", "a INT, v INT", "in.jsonl")
    return f"{source}{table('o', 'n BIGINT', form='debezium-json')}INSERT INTO o {counts};"


@pytest.mark.parametrize(
    ("filters", "fates"),
    [
        (["v > 0", "v < 0"], ["KEPT", "KEPT"]),
        (["v > 1", "v < 0"], ["KEPT", "KEPT"]),
        (["v < 0", "v < 0"], ["KEPT", "KEPT"]),
        (["v > 0", "v < 0", "a = 0"], ["KEPT", "KEPT", "NEW"]),
        (["v < 0", "v > 0"], ["UNUSABLE", "UNUSABLE"]),
        (["a = 0", "v > 0", "v < 0"], ["UNUSABLE", "UNUSABLE", "NEW"]),
        (["v < 0"], ["UNUSABLE", "UNUSABLE"]),
    ],
)
def test_operators_that_change_places(weir: Weir, filters: list[str], fates: list[str]) -> None:
    weir.write("in.jsonl", '{"a": 0, "v": 1}\n')
    weir.run("run", weir.write("job.sql", script("v > 0", "v < 0")), "--storage", "storage")
    (stored,) = (weir.folder / "storage" / "jobs").iterdir()
    report = weir.run("check", weir.write("job.sql", script(*filters)), "--from", stored, "--json")
    operators = json.loads(report.stdout)["operators"]
    assert [each["fate"] for each in operators if "aggregate" in each["name"]] == fates
