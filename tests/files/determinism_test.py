"""One file gives one answer, whatever the batch size and wherever checkpoints fall."""

import json

import pytest

from harness import Json, Weir
from harness.jobs import file_sink


def two_windows(weir: Weir, rows: list[Json], first: Json, second: Json, **source: object) -> str:
    weir.write("in.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    columns = {"k": "string", "ts": "timestamp"}
    job = {
        "checkpoint": {"interval": "${EVERY:-1h}"},
        "sources": {
            "rows": {"connector": "file", "path": "in.jsonl", "columns": columns, **source}
        },
        "operators": {
            "first": {"input": "rows", "key_by": ["k"], "aggregate": {"n": "count(*)"}, **first},
            "second": {"input": "first", **second},
        },
        "sinks": {"out": file_sink("second", "${OUT}")},
    }
    return weir.write("job.yaml", job)


def test_a_second_window_sees_the_rises_of_rows_that_were_filtered_out(weir: Weir) -> None:
    times = [("a", 1_000), ("a", 7_000), ("skip", 15_500), ("skip", 19_000)]
    trigger = {"type": "continuous_event_time", "interval": "5s"}
    job = two_windows(
        weir,
        [{"k": key, "ts": time} for key, time in times],
        {"where": "k <> 'skip'", "window": {"type": "tumbling", "size": "1s"}},
        {
            "window": {"type": "tumbling", "size": "15s", "trigger": trigger},
            "aggregate": {"n": "count(*)"},
        },
        time={"column": "ts", "out_of_order": "10s"},
    )
    for size in ("1", "4096"):
        weir.run("run", job, "--batch-size", size, "-D", f"OUT=out-{size}")
        assert [row["n"] for row in weir.committed(f"out-{size}")] == [1, 2, 2]


def test_the_order_of_results_does_not_depend_on_checkpoints(weir: Weir) -> None:
    job = two_windows(
        weir,
        [{"k": f"k{n * 7 % 2_000}", "ts": 0} for n in range(3_000)],
        {"window": {"type": "tumbling", "size": "1s"}},
        {"window": {"type": "tumbling", "size": "1s"}, "aggregate": {"keys": "array_agg(k)"}},
        time={"column": "ts"},
        rate=10_000,
    )
    for every in ("1h", "20ms"):
        weir.run("run", job, "-D", f"EVERY={every}", "-D", f"OUT=out-{every}")
    (unbroken,) = weir.committed("out-1h")
    assert len(unbroken["keys"]) == 2_000
    assert weir.committed("out-20ms") == [unbroken]


@pytest.mark.parametrize("setting", ["", "SET 'table.exec.source.idle-timeout' = '1 h';"])
def test_subtasks_without_a_file_may_end_last(weir: Weir, setting: str) -> None:
    """A window's task must not seem idle meanwhile, or a join after it finds its results late."""
    keys = [f"key {n}" for n in range(12)]
    for side, seconds in (("short", [1, 25]), ("long", [1, 25, 70])):
        rows = [
            {"k": k, "ts": f"2026-01-01 00:0{s // 60}:{s % 60:02}"} for s in seconds for k in keys
        ]
        weir.write(f"{side}.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    script = "".join(
        f"""
        CREATE TABLE {side}_rows (k STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
        WITH ('connector' = 'filesystem', 'path' = '{side}.jsonl', 'format' = 'json');
        CREATE VIEW {side}_windows AS SELECT window_start, window_end, k
        FROM TABLE(TUMBLE(TABLE {side}_rows, DESCRIPTOR(ts), INTERVAL '20' SECOND))
        GROUP BY window_start, window_end, k;
        """
        for side in ("short", "long")
    )
    for run in range(40):  # The race was lost in about one run in ten.
        query = f"""
        CREATE TABLE pairs WITH ('connector' = 'filesystem', 'path' = 'out{run}', 'format' = 'json')
        AS SELECT a.k FROM short_windows a JOIN long_windows b
        ON a.window_start = b.window_start AND a.window_end = b.window_end AND a.k = b.k;
        """
        weir.run("run", weir.write("job.sql", setting + script + query), "-p", "3")
        assert len(weir.committed(f"out{run}")) == 2 * len(keys)


def counts_by_second(folders: list[str], **time: str) -> Json:
    """Counts each key's rows in watched folders, and then adds the counts up."""
    source = {"connector": "file", "watch": True, "columns": {"k": "string", "ts": "timestamp"}}
    source |= {"time": {"column": "ts", **time}}
    window = {"type": "tumbling", "size": "1s"}
    return {
        "parallelism": 3,
        "checkpoint": {"interval": "100ms"},
        "sources": {folder: source | {"path": folder} for folder in folders},
        "operators": {
            "keys": {
                "input": folders,
                "key_by": ["k"],
                "window": window,
                "aggregate": {"n": "count(*)"},
            },
            "all": {"input": "keys", "window": window, "aggregate": {"total": "sum(n)"}},
        },
        "sinks": {"out": file_sink("all", "out")},
    }


def dozen_rows_at(*seconds: int) -> str:
    rows = [{"k": f"key {n}", "ts": f"2026-01-01 00:00:{s:02}"} for s in seconds for n in range(12)]
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_windows_that_the_clock_closes_reach_the_next_window_together(weir: Weir) -> None:
    weir.write("in/0.jsonl", dozen_rows_at(1))
    weir.start("run", weir.write("job.yaml", counts_by_second(["in"], advance_after="100ms")))
    assert [row["total"] for row in weir.wait_for_rows("out", 1)] == [12]


def test_two_clocks_do_not_make_each_others_windows_late(weir: Weir) -> None:
    job = counts_by_second(["one", "other"], advance_after="100ms")
    keys = job["operators"].pop("keys")
    for folder in job["sources"]:
        weir.write(f"{folder}/0.jsonl", dozen_rows_at(1))
        job["operators"][f"of_{folder}"] = keys | {"input": folder}
    job["operators"]["all"]["input"] = ["of_one", "of_other"]
    weir.start("run", weir.write("job.yaml", job))
    assert [row["total"] for row in weir.wait_for_rows("out", 1)] == [24]


def test_a_folder_that_gets_its_first_file_later_loses_no_row(weir: Weir) -> None:
    weir.write("early/0.jsonl", dozen_rows_at(1, 5))
    weir.write("late/.keep", "")
    job = counts_by_second(["early", "late"])
    job["sinks"]["seen"] = file_sink("early", "seen")
    weir.start("run", weir.write("job.yaml", job))
    weir.wait_for_rows("seen", 24)
    weir.write("late/0.jsonl", dozen_rows_at(1, 5))
    assert [row["total"] for row in weir.wait_for_rows("out", 1)] == [24]


def test_restored_windows_reach_the_next_window_though_no_input_is_left(weir: Weir) -> None:
    """The source's first word is that it has ended, and the first window must not repeat it."""
    job = counts_by_second(["in"])
    job["sinks"]["read"] = file_sink("in", "read")
    weir.write("in/0.jsonl", dozen_rows_at(1))
    running = weir.start("run", weir.write("job.yaml", job), "--storage", "old")
    weir.wait_for_rows("read", 12)
    running.kill()

    nothing = {"connector": "generator", "rows": 0, "time": {"column": "ts"}, "state_name": "none"}
    job["sources"]["in"] = nothing | {"columns": {"k": "string", "ts": "timestamp"}}
    job["sinks"] = {"out": file_sink("all", "totals")}
    (folder,) = (weir.folder / "old" / "jobs").iterdir()
    weir.run("run", weir.write("job.yaml", job), "--from", folder, "--allow-dropped-state")
    assert [row["total"] for row in weir.committed("totals")] == [12]
