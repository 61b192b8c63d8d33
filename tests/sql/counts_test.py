"""What a script loses or changes on the way is counted."""

import pytest

from harness import Cluster, Json, Weir
from harness.jobs import START_MS, table

GOOD = '{"a": 1, "b": 2, "c": [3]}\n'


def lenient(form: str) -> str:
    path = f"in', '{form}.ignore-parse-errors' = 'true"
    return table("s", "a INT, b INT, c ARRAY<INT>", path, form) + "SELECT * FROM s;"


@pytest.mark.parametrize(
    ("form", "text", "nulled", "line"),
    [
        ("json", GOOD * 3 + '{"a": "x", "b": {}, "c": [1, "y"]}\n' + GOOD, 3, 4),
        # Each of these is read more than once: by a known shape, and then by the parser.
        ("json", '{"a": "1", "b": 2}\n' + '{"a": "x", "b": 2, "d": 1}\n' * 2, 2, 2),
        ("json", '{"a": "x", "b": }\n{"a": null}\n{"b": "x"}\n[{"a": 1}]\n', 1, 3),
        ("csv", "1,,\nx,2,3;y\n1\n", 4, 2),
        ("debezium-json", '{"op": "c", "after": {"a": "x", "b": 2}}\n', 1, 1),
    ],
)
def test_fields_read_as_null(weir: Weir, form: str, text: str, nulled: int, line: int) -> None:
    weir.write("in", text)
    stderr = weir.run("run", weir.write("job.sql", lenient(form))).stderr
    assert f"; {nulled} bad field" in stderr
    assert f"A field was read as NULL at in line {line}: column " in stderr


def test_fields_read_as_null_are_in_the_status(weir: Weir, cluster: Cluster) -> None:
    cluster.add_taskmanagers(1)
    weir.write("in", '{"a": "x", "b": "y"}\n')
    job = cluster.run("submit", weir.write("job.sql", lenient("json"))).stdout.strip()
    assert cluster.wait_for_state(job, "FINISHED")["counts"].get("nulled") == 2
    assert "2 bad fields read as NULL" in cluster.run("status", job).stdout


def test_late_rows_of_every_operator(weir: Weir, cluster: Cluster) -> None:
    def windows(name: str) -> str:
        return f"TABLE(TUMBLE(TABLE {name}, DESCRIPTOR(t), INTERVAL '1' SECOND))"

    def first(order: str, rows: str) -> str:
        numbered = f"SELECT *, ROW_NUMBER() OVER (PARTITION BY {order}) AS n FROM {rows}"
        return f"SELECT k FROM ({numbered}) WHERE n = 1"

    queries = {
        "temporal": "SELECT a.k FROM a JOIN b FOR SYSTEM_TIME AS OF a.t ON a.k = b.k",
        "near": "SELECT a.k FROM a, b "
        "WHERE a.k = b.k AND a.t BETWEEN b.t AND b.t + INTERVAL '1' SECOND",
        "paired": f"SELECT x.k FROM {windows('a')} x JOIN {windows('b')} y "
        "ON x.window_start = y.window_start AND x.window_end = y.window_end",
        "counted": f"SELECT COUNT(*) FROM {windows('a')} GROUP BY window_start, window_end",
        "ranked": first("window_start, window_end ORDER BY k", windows("a")),
        "earliest": first("k ORDER BY t", "a"),
        "summed": "SELECT COUNT(*) OVER (ORDER BY t) FROM a",
        "sorted": "SELECT t FROM a ORDER BY t",
    }
    columns = "k INT, t TIMESTAMP(3), WATERMARK FOR t AS t"
    script = table("a", columns, "a', 'source.monitor-interval' = '1", "csv")
    script += table("b", f"{columns}, PRIMARY KEY (k) NOT ENFORCED", "b", "csv")
    for name, query in queries.items():
        script += f"CREATE TABLE {name} WITH ('connector' = 'blackhole') AS {query};"
    weir.write("a/1", "1,2026-01-01 10:00:02\n1,2026-01-01 10:00:30\n")
    weir.write("b", "1,2026-01-01 10:00:01\n1,2026-01-01 10:00:10\n")
    cluster.add_taskmanagers(1)
    job = cluster.run("submit", weir.write("job.sql", script)).stdout.strip()

    def timed(status: Json) -> list[Json]:
        kinds = ("join", "window", "rank", "deduplicate", "over")
        return [each for each in status["operators"] if each["kind"] in kinds]

    cluster.wait_for_status(
        job,
        "the watermark to reach every operator",
        lambda now: all((each["watermark"] or 0) > START_MS + 20_000 for each in timed(now)),
    )
    weir.write("a/2", "1,2026-01-01 10:00:02\n")
    status = cluster.wait_for_counts(job, late=len(queries))
    late = {each["name"].split(".")[0]: each["counts"]["late"] for each in timed(status)}
    assert late == dict.fromkeys(queries, 1)
