"""On default settings, no row's time makes a job lose rows or put them in the wrong window."""

import json
from typing import Any

import pytest

from harness import Cluster, Json, Weir
from harness.jobs import START_MS, counts, file_sink, table, view, window_job

YEAR_2099_S = (4_070_908_800_000 - START_MS) // 1000
TUMBLING = {"type": "tumbling", "size": "10s"}

SCRIPT = (
    table(
        "views",
        "page_id STRING, ts BIGINT, t AS TO_TIMESTAMP_LTZ(ts, 3), WATERMARK FOR t AS t",
        "in.jsonl",
    )
    + table("o", "page_id STRING, window_start TIMESTAMP(3), uv INT, pv BIGINT", "out")
    + "INSERT INTO o SELECT page_id, window_start, 1, COUNT(*) "
    "FROM TABLE(TUMBLE(TABLE views, DESCRIPTOR(t), INTERVAL '10' SECOND)) "
    "GROUP BY page_id, window_start, window_end;"
)


def write_views(weir: Weir, *seconds: float) -> None:
    weir.write("in.jsonl", "".join(json.dumps(view(second)) + "\n" for second in seconds))


def job_over(window: Json = TUMBLING, **time: Any) -> Json:
    source = {"connector": "file", "path": "in.jsonl", "time": {"column": "ts", **time}}
    return window_job(source, window)


def windows(weir: Weir) -> list[tuple[int, int]]:
    """The start and the number of views of each window."""
    rows = [
        row | {"window_start": row["window_start"].rstrip("Z") + "Z"}
        for row in weir.committed("out")
    ]
    return [(start, pv) for _, start, _, pv in counts(rows)]


@pytest.mark.parametrize("name", ["job.yaml", "job.sql"])
@pytest.mark.parametrize("place", [0, 1])
def test_row_from_the_future_makes_no_row_late(weir: Weir, name: str, place: int) -> None:
    seconds = [1, 2, 12]
    seconds.insert(place, YEAR_2099_S)
    write_views(weir, *seconds)
    job = weir.write(name, SCRIPT if name == "job.sql" else job_over(out_of_order="0s"))
    stderr = weir.run("run", job).stderr
    assert windows(weir) == [(0, 2), (10, 1), (YEAR_2099_S, 1)]
    assert "1 row from the future" in stderr
    assert f"line {place + 1} of in.jsonl is dated 2099" in stderr


def test_row_from_the_future_is_still_named_after_a_restart(weir: Weir, cluster: Cluster) -> None:
    cluster.add_taskmanagers(2)
    write_views(weir, 1, YEAR_2099_S, 2, 12)
    plan = job_over(out_of_order="0s")
    plan["sources"]["views"]["watch"] = True
    job = cluster.submit(plan)
    weir.wait_for_rows("out", 1)
    assert windows(weir) == [(0, 2)]
    cluster.kill_host(job)
    cluster.wait_until_running(job, restarts=1)
    status = cluster.wait_for_why(job, "line 2 of in.jsonl", "2099")
    assert (status["counts"]["future"], status["counts"]["late"]) == (1, 0)


@pytest.mark.parametrize(
    ("window", "expected"),
    [
        (TUMBLING, [(0, 2), (10, 1)]),
        ({"type": "sliding", "size": "20s", "slide": "10s"}, [(-10, 2), (0, 3), (10, 1)]),
        ({"type": "session", "gap": "5s"}, [(1, 2), (12, 1)]),
    ],
)
def test_input_that_is_all_in_the_future_ends_with_its_results(
    weir: Weir, window: Json, expected: list[tuple[int, int]]
) -> None:
    write_views(weir, *(YEAR_2099_S + second for second in (1, 2, 12)))
    weir.run("run", weir.write("job.yaml", job_over(window)))
    assert windows(weir) == [(YEAR_2099_S + start, pv) for start, pv in expected]


def test_rows_within_max_ahead_move_the_watermark(weir: Weir) -> None:
    write_views(weir, YEAR_2099_S, 1)
    job = job_over(out_of_order="0s", max_ahead="36500d")
    assert "1 late row" in weir.run("run", weir.write("job.yaml", job)).stderr


def test_an_endless_generator_closes_windows_in_the_future(weir: Weir) -> None:
    source = {"connector": "generator", "start": "2099-01-01T00:00:00Z", "step": "1s", "rate": 200}
    weir.start("run", weir.write("job.yaml", window_job(source, TUMBLING)))
    assert weir.wait_for_rows("out", 1)[0]["window_start"].startswith("2099")


@pytest.mark.parametrize(
    "window", [TUMBLING, TUMBLING | {"allowed_lateness": "1s"}, {"type": "session", "gap": "2s"}]
)
def test_unstated_disorder_stops_the_job(weir: Weir, window: Json) -> None:
    write_views(weir, 1, 12, 3)
    stderr = weir.run("run", weir.write("job.yaml", job_over(window)), status=1).stderr
    for words in ("`out_of_order`", "'views'", "10:00:03", "page_001", "`uv.late`"):
        assert words in stderr


def test_unstated_disorder_stops_a_query(weir: Weir) -> None:
    write_views(weir, 1, 12, 3)
    job = job_over()
    job["operators"]["uv"] = {"sql": "SELECT ts, COUNT(*) OVER (ORDER BY ts) AS n FROM views"}
    assert "`out_of_order`" in weir.run("run", weir.write("job.yaml", job), status=1).stderr


def test_disorder_that_loses_no_row_or_is_stated_goes_on(weir: Weir) -> None:
    write_views(weir, 3, 1, 12)
    assert "late" not in weir.run("run", weir.write("job.yaml", job_over())).stderr
    write_views(weir, 1, 12, 3)
    stated = job_over(out_of_order="0s")
    assert "1 late row" in weir.run("run", weir.write("job.yaml", stated)).stderr
    read = job_over()
    read["sinks"]["late"] = file_sink("uv.late", "late")
    weir.run("run", weir.write("job.yaml", read))
    assert len(weir.committed("late")) == 1


def copy_times(weir: Weir, column: object, value: str, **keys: Any) -> str:
    weir.write("in.jsonl", f'{{"ts": {value}}}\n')
    source = {"connector": "file", "path": "in.jsonl", "columns": {"ts": column}, **keys}
    return weir.write("job.yaml", {"sources": {"s": source}, "sinks": {"out": file_sink("s")}})


@pytest.mark.parametrize(
    ("kind", "value", "unit"),
    [
        ("timestamp", "1767261600", "s"),
        ("timestamp", '"1767261600"', "s"),
        ("timestamp(6)", "1767261600.000001", "s"),
        ("timestamp", "1.7672616e9", "s"),
        ("array<timestamp>", "[1767261600]", "s"),
        ("timestamp", "1767261600000000", "us"),
        ("timestamp", "1767261600000000000", "ns"),
    ],
)
def test_wrong_unit_is_a_bad_row(weir: Weir, kind: str, value: str, unit: str) -> None:
    stderr = weir.run("run", copy_times(weir, kind, value), status=1).stderr
    assert "bad row at in.jsonl line 1" in stderr
    assert "`unit" in stderr
    assert "1 bad row" in weir.run("run", copy_times(weir, kind, value, on_bad_row="skip")).stderr
    weir.run("run", copy_times(weir, {"type": kind, "unit": unit}, value))
    assert "2026-01-01T10:00:00" in weir.committed_text("out")[0]


@pytest.mark.parametrize(
    ("column", "value"),
    [("timestamp", "60000"), ({"type": "timestamp", "unit": "ms"}, "1767261600")],
)
def test_milliseconds_in_1970_can_be_meant(weir: Weir, column: object, value: str) -> None:
    weir.run("run", copy_times(weir, column, value))
    assert weir.committed("out")[0]["ts"].startswith("1970")


def test_wrong_unit_in_a_starting_point_is_refused(weir: Weir) -> None:
    job = window_job({"connector": "generator", "start": 1767261600}, TUMBLING)
    stderr = weir.run("check", weir.write("job.yaml", job), status=2).stderr
    assert "write 2026-01-01T10:00:00" in stderr
