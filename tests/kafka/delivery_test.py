"""The sink against brokers that are slow, strict or managed, and what it promises by default."""

import json
import time

import pytest

from harness import Cluster, Json, Weir, wait_for
from harness.jobs import NEVER, file_sink
from harness.kafka import Kafka, Topic
from harness.kafka_jobs import NUMBERS, numbered, numbers_in, table, writing_job
from harness.kafka_proxy import KafkaProxy

EARLIEST = {"format": "json", "scan.startup.mode": "earliest-offset"}
HOUR_MS = 3_600_000


def stamping_script(source: Topic, target: Topic, options: Json) -> str:
    """Copies `n`, and gives each message the timestamp `ms`."""
    script = table("t", "n INT, ms BIGINT", source, EARLIEST)
    columns = "n INT, ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp'"
    script += table("o", columns, target, {"format": "json"} | options)
    return script + "INSERT INTO o SELECT n, TO_TIMESTAMP_LTZ(ms, 3) FROM t"


@pytest.mark.parametrize("connector", ["kafka", "upsert-kafka"])
def test_sql_writes_exactly_once_and_soon_unless_it_says_otherwise(
    cluster: Cluster, kafka: Kafka, connector: str
) -> None:
    source, target = kafka.topic(), kafka.topic()
    source.send(numbered(0, 1000))
    columns, options = "n INT", {"connector": connector, "value.format": "json"}
    if connector == "upsert-kafka":
        columns += ", PRIMARY KEY (n) NOT ENFORCED"
        options["key.format"] = "json"
    script = table("t", "n INT", source, EARLIEST) + table("o", columns, target, options)
    script += "INSERT INTO o SELECT n FROM t"
    weir = cluster.weir
    assert "checkpoint every 1s" in weir.run("check", weir.write("job.sql", script)).stdout

    cluster.add_taskmanagers(2)
    script = f"SET 'execution.checkpointing.interval' = '{NEVER}';\n{script}"
    job = cluster.run("submit", weir.write("job.sql", script)).stdout.strip()
    cluster.wait_for_counts(job, written=1000)
    cluster.kill_host(job)
    cluster.wait_until_running(job, restarts=1)
    cluster.wait_for_counts(job, written=1000)
    cluster.checkpoint(job)
    assert numbers_in(target) == [*range(1000)]


def test_a_job_that_resumes_keeps_its_delivery(weir: Weir, kafka: Kafka) -> None:
    source, target = kafka.topic(), kafka.topic()
    unused = {"format": "json", "weir.progress-topic": f"{target.name}-progress"}
    for n, options in enumerate([{"sink.delivery-guarantee": "at-least-once"}, {}]):
        script = table("t", "n INT", source, EARLIEST) + table(
            "o", "n INT", target, unused | options
        )
        job = weir.write("job.sql", script + "INSERT INTO o SELECT n FROM t")
        run = weir.start("run", job, "--storage", "storage")
        source.send([{"n": n}])
        wait_for("the row", lambda: n in numbers_in(target))  # noqa: B023
        run.terminate()
    assert "stays at least once" in run.stderr()
    assert numbers_in(target) == [0, 1]
    assert f"{target.name}-progress" not in kafka.admin.list_topics().topics


def test_timestamps_that_run_across_the_limit_stop_nothing(weir: Weir, kafka: Kafka) -> None:
    source = kafka.topic()
    target = kafka.topic(config={"message.timestamp.before.max.ms": str(HOUR_MS)})
    edge_ms = time.time_ns() // 1_000_000 - HOUR_MS
    source.send({"n": n, "ms": edge_ms + n} for n in [*range(5000), HOUR_MS])
    script = stamping_script(source, target, {"weir.on-bad-row": "skip"})
    weir.start("run", weir.write("job.sql", script))
    wait_for("the good row", lambda: HOUR_MS in numbers_in(target))


def test_a_quota_slows_the_sink_and_nothing_is_sent_twice(weir: Weir, kafka: Kafka) -> None:
    """A broker lets ten seconds' worth through at once, and is then deaf until that is made up."""
    target = kafka.topic()
    kafka.set_quota(target.name, "producer_byte_rate", 100_000)
    rows = [{"n": n, "pad": "x" * 1000} for n in range(1800)]
    sink = target.sink("rows", properties={"client.id": target.name})
    run = weir.start("run", writing_job(weir, rows, NUMBERS | {"pad": "string"}, {"out": sink}))
    result = run.wait()
    assert result.status == 0
    assert numbers_in(target) == [*range(1800)]
    assert target.segment().stat().st_size < 1.1 * 1800 * 1000
    assert "quota" in result.stderr and "cannot reach" not in result.stderr


def test_a_cluster_with_rules_for_new_topics(weir: Weir, kafka: Kafka, proxy: KafkaProxy) -> None:
    target = kafka.topic()
    progress = f"{target.name}-progress"
    sink = target.sink("rows", brokers=proxy.address, progress_topic=progress)
    job = writing_job(weir, numbered(0, 2), NUMBERS, {"out": sink})
    proxy.refuse_topics(progress, "Topics are made by the platform team")
    assert "Topics are made by the platform team" in weir.run("run", job, status=1).stderr
    proxy.refuse_topics("segment.bytes", "Config property 'segment.bytes' must be at least 50 MB")
    weir.run("run", job)
    assert numbers_in(target) == [0, 1]


@pytest.mark.parametrize(("limit", "shift_ms"), [("after", 2 * HOUR_MS), ("before", -2 * HOUR_MS)])
def test_a_timestamp_that_the_broker_would_refuse_enters_no_checkpoint(
    weir: Weir, kafka: Kafka, limit: str, shift_ms: int
) -> None:
    source = kafka.topic()
    target = kafka.topic(config={"message.timestamp.before.max.ms": str(HOUR_MS)})
    now_ms = time.time_ns() // 1_000_000
    source.send({"n": n, "ms": now_ms + (shift_ms if n == 1 else 0)} for n in range(3))
    options = {"sink.delivery-guarantee": "exactly-once", "weir.on-bad-row": "${BAD:-fail}"}
    command = ["run", weir.write("job.sql", stamping_script(source, target, options))]
    command += ["--storage", "storage"]
    failure = weir.run(*command, status=1).stderr
    assert f"message.timestamp.{limit}.max.ms" in failure and '"n":1' in failure
    assert "'weir.on-bad-row'" in failure

    run = weir.start(*command, "-D", "BAD=skip")
    wait_for("the good rows", lambda: 2 in numbers_in(target))
    assert "1 bad" in run.terminate().stderr
    assert numbers_in(target) == [0, 2]


@pytest.mark.parametrize("delivery", ["exactly_once", "at_least_once"])
def test_rows_that_a_sink_sets_aside_join_the_bad_rows_of_their_source(
    weir: Weir, kafka: Kafka, delivery: str
) -> None:
    target = kafka.topic(config={"max.message.bytes": "2000"})
    rows = [{"n": n, "pad": "x" * (3000 if n == 1 else 10)} for n in range(3)]
    sinks = {"out": target.sink("rows", on_bad_row="skip", delivery=delivery)}
    sinks["bad"] = file_sink("rows.bad", "bad")
    weir.run("run", writing_job(weir, rows, NUMBERS | {"pad": "string"}, sinks))
    assert numbers_in(target) == [0, 2]
    (bad,) = weir.committed("bad")
    assert "takes at most 2000" in bad["error"] and json.loads(bad["raw"]) == rows[1]


@pytest.mark.parametrize("on_bad_row", ["fail", "skip"])
def test_a_limit_that_is_lowered_while_rows_wait_in_a_checkpoint(
    cluster: Cluster, kafka: Kafka, on_bad_row: str
) -> None:
    source, target = kafka.topic(), kafka.topic()
    source.send({"n": n, "pad": "x" * (3000 if n == 1 else 1000)} for n in range(5))

    def copy(mode: str) -> Json:
        return {
            "name": "copy",
            "checkpoint": {"interval": NEVER},
            "sources": {"rows": source.source(columns=NUMBERS | {"pad": "string"})},
            "sinks": {"out": target.sink("rows", on_bad_row=mode)},
        }

    cluster.add_taskmanagers(1)
    job = cluster.submit(copy(on_bad_row))
    cluster.wait_for_counts(job, written=5)
    target.configure({"max.message.bytes": "2000"})
    cluster.run("checkpoints", job, "--trigger", status=None)
    if on_bad_row == "fail":
        assert "`on_bad_row: skip`" in cluster.wait_for_state(job, "FAILED")["failure"]
        latest = cluster.report("checkpoints", job)[-1]["path"]
        job = cluster.submit(copy("skip"), "--from", latest)
    cluster.checkpoint(job)
    cluster.checkpoint(job)
    cluster.wait_for_counts(job, written=4, bad=1)
    assert numbers_in(target) == [0, 2, 3, 4]
