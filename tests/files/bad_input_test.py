"""Input that is wrong, or that could be misread, as a user of `weir run` meets it."""

import json
from typing import Any

import pytest

from harness import Json, Weir
from harness.jobs import VIEW_COLUMNS, copy_job, file_sink, view

POISON = b"\n".join(
    [
        json.dumps(view(1)).encode(),
        b'{"ts": 12x',
        b"\xff\xfe\x1b[2J",
        b'{"page_id": "p", "ts": null}',
        json.dumps(view(2)).encode(),
    ]
)
GOOD_TIMES = ["2026-01-01T10:00:01.000Z", "2026-01-01T10:00:02.000Z"]


def job_over(path: str, **keys: Any) -> Json:
    source = {"connector": "file", "path": path, "columns": VIEW_COLUMNS, "time": {"column": "ts"}}
    return copy_job({**source, **keys})


def times(weir: Weir) -> list[str]:
    return [row["ts"] for row in weir.committed("out")]


def test_poison_message_fails_the_job_once(weir: Weir) -> None:
    job = job_over(weir.write("in.jsonl", POISON))
    stderr = weir.run("run", weir.write("job.yaml", job), status=1).stderr
    for words in ("in.jsonl line 2", "column ts", '{"ts": 12x', "on_bad_row"):
        assert words in stderr
    assert "restart" not in stderr.lower()
    assert weir.committed("out") == []


def test_poison_message_is_skipped_and_counted(weir: Weir) -> None:
    job = job_over(weir.write("in.jsonl", POISON), on_bad_row="skip")
    stderr = weir.run("run", weir.write("job.yaml", job)).stderr
    assert times(weir) == GOOD_TIMES
    assert "3 bad" in stderr


def test_poison_message_goes_to_a_dead_letter_sink(weir: Weir) -> None:
    job = job_over(weir.write("in.jsonl", POISON))
    job["sinks"]["dead"] = file_sink("views.bad", "dead")
    weir.run("run", weir.write("job.yaml", job))
    assert times(weir) == GOOD_TIMES
    dead = weir.committed("dead")
    assert [row["position"] for row in dead] == [f"in.jsonl line {n}" for n in (2, 3, 4)]
    assert [row["raw"] for row in dead[:2]] == ['{"ts": 12x', r"\xff\xfe\x1b[2J"]
    assert "not UTF-8" in dead[1]["error"]
    assert "event time is null" in dead[2]["error"]


@pytest.mark.parametrize("shift", [-1, 0, 1])
def test_two_objects_on_a_line_are_one_bad_row_wherever_a_chunk_ends(
    weir: Weir, shift: int
) -> None:
    row = json.dumps(view(1))
    first_line = row.ljust((256 << 10) + shift - len(row) - 1)
    path = weir.write("in.jsonl", f"{first_line}\n{row}{row}\n")
    stderr = weir.run("run", weir.write("job.yaml", job_over(path, on_bad_row="skip"))).stderr
    assert times(weir) == GOOD_TIMES[:1]
    assert "1 bad" in stderr


@pytest.mark.parametrize(
    ("number", "unit", "expected"),
    [
        (1767261600, "s", "2026-01-01T10:00:00.000Z"),
        (253402300799000, None, "9999-12-31T23:59:59.000Z"),
        (767261600, None, "1970-01-09T21:07:41.600Z"),
    ],
)
def test_wrong_time_unit(weir: Weir, number: int, unit: str | None, expected: str) -> None:
    column = {"type": "timestamp", "unit": unit} if unit else "timestamp"
    job = job_over(weir.write("in.jsonl", {"ts": number}), columns={"ts": column})
    stderr = weir.run("run", weir.write("job.yaml", job)).stderr
    assert times(weir) == [expected]
    assert ("Event time ts is in 1970" in stderr) == expected.startswith("1970")


def test_ambiguous_date_names_the_key_that_settles_it(weir: Weir) -> None:
    path = weir.write("in.csv", "page_id,user_id,ts\np,u,03/04/2026\n")
    stderr = weir.run("run", weir.write("job.yaml", job_over(path)), status=1).stderr
    for words in ("in.csv line 2", "03/04/2026", "`date_order`"):
        assert words in stderr
    weir.run("run", weir.write("job.yaml", job_over(path, date_order="day_first")))
    assert times(weir) == ["2026-04-03T00:00:00.000Z"]


def test_script_that_is_not_utf8_is_refused(weir: Weir) -> None:
    script = weir.write("job.sql", "-- é\nSELECT 'café'".encode("latin-1"))
    assert "job.sql:2:8: this is not UTF-8" in weir.run("check", script, status=2).stderr
    weir.write("job.sql", "SET 'pipeline.name' = '${NAME}'; SELECT 1")
    stderr = weir.run("check", script, "-D", "NAME=caf\udce9", status=2).stderr
    assert "the value of NAME is not UTF-8" in stderr


def test_missing_file_is_named(weir: Weir) -> None:
    result = weir.run("run", weir.write("job.yaml", job_over("nothing-*.jsonl")), status=None)
    assert result.status != 0
    assert "nothing-*.jsonl" in result.stderr
