"""Rows that are left out of a result are counted."""

import json

import pytest

from harness import Cluster, Json, Weir
from harness.jobs import table


def lines(*rows: Json) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


def at(minute: int) -> str:
    return f"2026-01-01 10:{minute:02}:00"


@pytest.mark.parametrize("parallelism", ["1", "3"])
def test_a_job_file_sets_failed_rows_aside(weir: Weir, parallelism: str) -> None:
    weir.write("in.jsonl", lines(*({"v": v, "ts": at(0)} for v in (5, 0, 2))) + "{\n")
    columns = {"v": "int", "ts": "timestamp"}
    source = {"connector": "file", "path": "in.jsonl", "columns": columns, "time": {"column": "ts"}}
    window = {"type": "tumbling", "size": "1m"}
    job = {
        "sources": {"s": source},
        "operators": {
            "where": {"input": "s.bad", "select": {"place": "position"}},
            "sums": {"input": "s", "window": window, "aggregate": {"total": "sum(10 / v)"}},
        },
        "sinks": {
            name: {"input": name, "connector": "file", "path": f"out/{name}"}
            for name in ("where", "sums")
        },
    }
    result = weir.run("run", weir.write("job.yaml", job), "-p", parallelism)
    assert [row["total"] for row in weir.committed("out/sums")] == [7]
    places = sorted(row["place"] for row in weir.committed("out/where"))
    assert [place.split(".")[0] for place in places] == ["in", "sums"]
    assert "2 bad rows" in result.stderr


def test_a_job_that_a_row_has_stopped_goes_on_with_its_state(weir: Weir) -> None:
    def script(on_bad_row: str) -> str:
        source = table("s", "v INT", "in.jsonl").replace(
            ");", f", 'source.monitor-interval' = '50 ms', 'weir.on-bad-row' = '{on_bad_row}');"
        )
        sink = table("o", "total INT", form="debezium-json")
        return weir.write("job.sql", f"{source}{sink}INSERT INTO o SELECT SUM(10 / v) FROM s;")

    weir.write("in.jsonl", lines({"v": 5}))
    cluster = Cluster(weir)
    cluster.add_taskmanagers(1, slots=1)
    failed = cluster.run("submit", script("fail")).stdout.strip()
    cluster.wait_for_counts(failed, read=1)
    cluster.checkpoint(failed)
    with (weir.folder / "in.jsonl").open("a") as file:
        file.write(lines({"v": 0}, {"v": 2}))
    cluster.wait_for_state(failed, "FAILED")

    stored = cluster.storage / "jobs" / failed
    job = cluster.run("submit", script("skip"), "--from", str(stored)).stdout.strip()
    cluster.wait_for_counts(job, read=3, bad=1)
    savepoint = cluster.run("stop", job).stdout.strip()
    assert weir.committed("out/o")[-1]["after"] == {"total": 7}
    resumed = cluster.run("submit", "job.sql", "--from", savepoint).stdout.strip()
    cluster.wait_for_counts(resumed, read=3, bad=1)


def test_an_added_aggregate_does_not_subtract_rows_from_before_it(weir: Weir) -> None:
    def change(op: str, key: int, v: int) -> Json:
        return {"op": op, "before" if op == "d" else "after": {"id": key, "v": v}}

    source = table("s", "id INT PRIMARY KEY NOT ENFORCED, v INT", "in.jsonl", "debezium-json")
    script = source + table("counts", "n BIGINT", form="debezium-json")
    script += "INSERT INTO counts SELECT COUNT(*) FROM s;\n"
    weir.write("in.jsonl", lines(change("c", 1, 10)))
    watching = script.replace("-json');", "-json', 'source.monitor-interval' = '50 ms');", 1)
    cluster = Cluster(weir)
    cluster.add_taskmanagers(1, slots=1)
    job = cluster.run("submit", weir.write("job.sql", watching)).stdout.strip()
    cluster.wait_for_counts(job, read=1)
    savepoint = cluster.run("stop", job).stdout.strip()

    with (weir.folder / "in.jsonl").open("a") as file:
        file.write(lines(change("c", 2, 100), change("c", 3, 200), change("d", 1, 10)))
    script += table("sums", "total INT", form="debezium-json")
    script += "INSERT INTO sums SELECT SUM(v) FROM s;\n"
    result = weir.run("run", weir.write("job.sql", script), "--from", savepoint)
    assert weir.committed("out/counts")[-1]["after"] == {"n": 2}
    assert weir.committed("out/sums")[-1]["after"] == {"total": 300}
    assert "1 unmatched retraction" in result.stderr
