"""What a script is advised to do is spelled in SQL, and works when it is pasted."""

import re

import pytest

from harness import Cluster, Weir
from harness.jobs import table

OPTION = re.compile(r"'[\w.-]+' = '[^']+'")
JOB_FILE_KEY = re.compile(r"`(?!weir )[a-z_]+[`:]")


def windowed(weir: Weir, *options: str, settings: str = "") -> str:
    listed = "".join(f", {option}" for option in options)
    return weir.write(
        "job.sql",
        f"{settings}SET 'execution.checkpointing.interval' = '200 ms';"
        "CREATE TABLE s (t TIMESTAMP(3), WATERMARK FOR t AS t) WITH ('connector' = 'filesystem', "
        f"'path' = 'in', 'format' = 'csv'{listed});{table('o', 'n BIGINT', 'out')}"
        "INSERT INTO o SELECT COUNT(*) FROM TABLE(TUMBLE(TABLE s, DESCRIPTOR(t), "
        "INTERVAL '1' SECOND)) GROUP BY window_start, window_end;",
    )


def advice_in(text: str) -> str:
    assert not JOB_FILE_KEY.search(text)
    (option,) = set(OPTION.findall(text))
    return str(option)


def test_a_quiet_table(weir: Weir, cluster: Cluster) -> None:
    cluster.add_taskmanagers(1)
    weir.write("in/a", "2026-01-01 10:00:00\n")
    watched = "'source.monitor-interval' = '200 ms'"
    job = cluster.run("submit", windowed(weir, watched)).stdout.strip()
    option = advice_in(cluster.wait_for_why(job, "would let the clock close the window")["why"])
    cluster.run("update", job, windowed(weir, watched, option.replace("10 s", "100 ms")))
    assert weir.wait_for_rows("out", 1) == [{"n": 1}]


def test_a_table_that_holds_the_watermark_back(weir: Weir, cluster: Cluster) -> None:
    def script(option: str) -> str:
        tables = "".join(
            f"CREATE TABLE {name} (t TIMESTAMP(3), WATERMARK FOR t AS t) WITH ('path' = '{name}', "
            f"'connector' = 'filesystem', 'format' = 'csv', 'source.monitor-interval' = '1'{more});"
            for name, more in (("busy", ""), ("silent", option))
        )
        return weir.write(
            "job.sql",
            f"SET 'execution.checkpointing.interval' = '200 ms';{tables}"
            f"{table('o', 'n BIGINT', 'out')}INSERT INTO o SELECT COUNT(*) FROM "
            "(SELECT * FROM busy UNION ALL SELECT * FROM silent) "
            "GROUP BY TUMBLE(t, INTERVAL '1' SECOND);",
        )

    cluster.add_taskmanagers(1)
    weir.write("busy/a", "2026-01-01 10:00:00\n2026-01-01 10:00:05\n")
    job = cluster.run("submit", script("")).stdout.strip()
    why = cluster.wait_for_why(job, "would let time go on without it")["why"]
    option = advice_in(why)
    assert "on table silent" in why
    cluster.run("update", job, script(", " + option.replace("10 s", "100 ms")))
    assert weir.wait_for_rows("out", 1) == [{"n": 1}]


@pytest.mark.parametrize(
    ("line", "status", "outcome"),
    [(b"2099-01-01 00:00:00\n", 0, "1 row too far ahead"), (b"soon\n", 1, "1 bad row")],
)
def test_a_row_at_fault(weir: Weir, line: bytes, status: int, outcome: str) -> None:
    weir.write("in/a", line)
    option = advice_in(weir.run("run", windowed(weir), status=status).stderr)
    assert outcome in weir.run("run", windowed(weir, option)).stderr


def test_another_encoding(weir: Weir) -> None:
    def script(more: str) -> str:
        return weir.write("job.sql", f"{table('s', 'w STRING', more, 'csv')}SELECT * FROM s;")

    weir.write("in", b"caf\xe9\n")
    stderr = weir.run("run", script("in"), status=1).stderr
    assert not JOB_FILE_KEY.search(stderr)
    option = OPTION.findall(stderr)[0]
    assert "café" in weir.run("run", script(f"in', {option[:-1]}")).stdout


def test_a_null_key_of_a_map(weir: Weir) -> None:
    def script(path: str) -> str:
        query = "INSERT INTO o SELECT MAP[CAST(NULL AS STRING), 1];"
        return weir.write("job.sql", table("o", "m MAP<STRING, INT>", path) + query)

    option = advice_in(weir.run("run", script("out"), status=1).stderr)
    weir.run("run", script(f"out', {option[:-1]}"))
    assert weir.committed("out") == [{"m": {}}]


def test_state_that_does_not_fit(weir: Weir) -> None:
    weir.write("in/a", "2026-01-01 10:00:00\n")
    weir.run("run", windowed(weir), "--storage", "storage")
    (stored,) = (weir.folder / "storage" / "jobs").iterdir()
    renamed = (weir.folder / "job.sql").read_text().replace("TABLE s", "TABLE renamed")
    stderr = weir.run("run", weir.write("job.sql", renamed), "--from", stored, status=1).stderr
    assert not JOB_FILE_KEY.search(stderr)
    assert "if s was renamed" in stderr
    regrouped = windowed(weir, settings="SET 'pipeline.max-parallelism' = '64';")
    stderr = weir.run("run", regrouped, "--from", stored, status=1).stderr
    assert "'pipeline.max-parallelism' cannot change" in stderr


def test_too_few_slots(weir: Weir, cluster: Cluster) -> None:
    cluster.add_taskmanagers(1)
    weir.write("in/a", "")
    settings = "SET 'parallelism.default' = '2'; SET 'weir.min-parallelism' = '2';"
    submitted = cluster.run("submit", windowed(weir, settings=settings))
    assert "if 'weir.min-parallelism' allows" in submitted.stderr
    job = submitted.stdout.strip()
    assert "'pipeline.max-parallelism'" in cluster.run("rescale", job, "200", status=None).stderr
    cluster.wait_for_why(job, "needs 2 slots")


@pytest.mark.parametrize(
    ("given", "advised"),
    [
        ("properties.metadata.broker.list", "properties.bootstrap.servers"),
        ("properties.transactional.id", "sink.transactional-id-prefix"),
        ("properties.lingr.ms", "properties.linger.ms"),
    ],
)
def test_a_kafka_property(weir: Weir, given: str, advised: str) -> None:
    def script(key: str) -> str:
        options = {"connector": "kafka", "topic": "t", "value.format": "json"}
        options |= {"json.map-null-key.mode": "DROP"} if key == advised else {}
        options |= {"properties.bootstrap.servers": "127.0.0.1:1", key: "5"}
        listed = ", ".join(f"'{name}' = '{value}'" for name, value in options.items())
        return weir.write("job.sql", f"CREATE TABLE o WITH ({listed}) AS SELECT 1 AS n;")

    assert f"'{advised}'" in weir.run("check", script(given), status=2).stderr
    weir.run("check", script(advised))
