"""State over a changelog is kept only if its retractions will match the rows that it holds."""

import json

import pytest

from harness import Weir
from harness.jobs import table

COLUMNS = "id INT, shop STRING, v INT"
TABLES = (
    table("keyed", f"{COLUMNS}, PRIMARY KEY (id) NOT ENFORCED", "in/keyed", "debezium-json")
    + table("keyless", COLUMNS, "in/keyless", "debezium-json")
    + table("plain", COLUMNS, "in/plain")
    + table("o", "shop STRING, n BIGINT", "out", "debezium-json")
)
COUNT = "SELECT shop, COUNT(*) FROM {} GROUP BY shop"
PER_ID = "(SELECT id, MAX(shop) AS shop, {} AS n FROM plain {} GROUP BY id)"
JOIN = (
    "SELECT a.shop, b.v FROM (SELECT * FROM plain {}) a JOIN (SELECT * FROM keyed {}) b USING (id)"
)
UNION = "(SELECT * FROM plain {} UNION ALL SELECT * FROM keyed {})"
TOP = (
    "SELECT shop, v FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY shop ORDER BY v) AS place "
    "FROM keyed {}) WHERE place <= 2"
)


def change(op: str, number: int, v: int) -> str:
    row = {"id": number, "shop": "a", "v": v}
    return json.dumps({"op": op, "before" if op == "d" else "after": row}) + "\n"


def script(weir: Weir, query: str) -> str:
    return weir.write("job.sql", f"{TABLES}INSERT INTO o {query};")


def run_to_the_end(weir: Weir, query: str) -> str:
    """Returns the job's folder."""
    for name in ("keyed", "keyless"):
        weir.write(f"in/{name}/1", change("c", 1, 20) + change("c", 2, 5))
    weir.write("in/plain/1", '{"id": 1, "shop": "a", "v": 1}\n')
    weir.run("run", script(weir, query), "--storage", "storage")
    (stored,) = (weir.folder / "storage" / "jobs").iterdir()
    return str(stored)


def unusable(weir: Weir, before: str, after: str) -> list[str]:
    stored = run_to_the_end(weir, before)
    report = weir.run("check", script(weir, after), "--from", stored, "--json").stdout
    return [each["name"] for each in json.loads(report)["operators"] if each["fate"] == "UNUSABLE"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("keyed WHERE v > 10", "keyed WHERE v > 0"),
        ("keyed WHERE v > 0", "keyed WHERE v > 10"),
        ("keyless WHERE v > 10", "keyless"),
        ("keyed", "keyed WHERE v > 10"),
        ("(SELECT UPPER(shop) AS shop FROM keyed)", "(SELECT LOWER(shop) AS shop FROM keyed)"),
        ("keyed, UNNEST(ARRAY[v]) AS t (x)", "keyed, UNNEST(ARRAY[v, id]) AS t (x)"),
        (UNION.format("", "WHERE v > 10"), UNION.format("", "")),
        ("keyed", "(SELECT * FROM keyed UNION ALL SELECT * FROM keyed WHERE v > 10)"),
        ("(SELECT * FROM keyed UNION ALL SELECT * FROM keyed WHERE v > 10)", "keyed"),
    ],
)
def test_an_edit_before_a_group_is_reported(weir: Weir, before: str, after: str) -> None:
    assert unusable(weir, COUNT.format(before), COUNT.format(after)) == ["o.group_aggregate"]


@pytest.mark.parametrize(
    ("before", "after", "names"),
    [
        (JOIN.format("", "WHERE v > 10"), JOIN.format("", ""), ["o.join"]),
        (TOP.format("WHERE v > 10"), TOP.format(""), ["o.rank"]),
        (
            COUNT.format(PER_ID.format("SUM(v)", "") + " WHERE n > 1"),
            COUNT.format(PER_ID.format("SUM(v)", "") + " WHERE n > 0"),
            ["o.group_aggregate2"],
        ),
        (  # The first group begins empty, and so never retracts what the second holds.
            COUNT.format(PER_ID.format("SUM(v)", "") + " WHERE n > 0"),
            COUNT.format(PER_ID.format("MAX(v)", "") + " WHERE n > 0"),
            ["o.group_aggregate", "o.group_aggregate2"],
        ),
    ],
)
def test_other_state_is_reported(weir: Weir, before: str, after: str, names: list[str]) -> None:
    assert unusable(weir, before, after) == names


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            COUNT.format("keyed WHERE v > 1 AND id > 0"),
            COUNT.format("keyed WHERE id > 0 AND v > 1"),
        ),
        (COUNT.format("keyed"), COUNT.format("keyed") + " HAVING COUNT(*) > 1"),
        (
            COUNT.format("keyed WHERE v > 1"),
            COUNT.format("(SELECT v AS w, shop FROM keyed) WHERE w > 1"),
        ),
        (COUNT.format(UNION.format("WHERE v > 10", "")), COUNT.format(UNION.format("", ""))),
        (
            COUNT.format("keyed"),
            COUNT.format("(SELECT * FROM keyed UNION ALL SELECT * FROM keyless)"),
        ),
        (JOIN.format("WHERE v > 10", ""), JOIN.format("WHERE v > 0", "")),
        (
            COUNT.format(PER_ID.format("SUM(v)", "WHERE v > 10")),
            COUNT.format(PER_ID.format("SUM(v)", "WHERE v > 0")),
        ),
    ],
)
def test_a_harmless_edit_keeps_the_state(weir: Weir, before: str, after: str) -> None:
    assert unusable(weir, before, after) == []


def test_a_widened_filter_removes_no_live_group(weir: Weir) -> None:
    stored = run_to_the_end(weir, COUNT.format("keyed WHERE v > 10"))
    weir.write("in/keyed/2", change("d", 2, 5))
    job = script(weir, COUNT.format("keyed WHERE v > 0"))
    weir.write(job, (weir.folder / job).read_text().replace("in/keyed'", "in/keyed/*'"))
    refusal = weir.run("run", job, "--from", stored, status=1).stderr
    assert "'o.group_aggregate' is unusable: the changes of 'keyed' are now filtered" in refusal
    stderr = weir.run("run", job, "--from", stored, "--allow-dropped-state").stderr
    assert "1 unmatched retraction" in stderr
    assert [row["op"] for row in weir.committed("out")] == ["c"]


def test_a_sink_whose_changes_no_longer_match_is_named(weir: Weir) -> None:
    stored = run_to_the_end(weir, COUNT.format("plain") + " HAVING COUNT(*) > 5")
    report = weir.run("check", script(weir, COUNT.format("plain")), "--from", stored).stdout
    assert "delete rows that they never had" in report
