"""What an offset belongs to, which batches are believed, and whose offsets a job may move."""

import pytest

from harness import Cluster, Weir, wait_for
from harness.jobs import NEVER, copy_job
from harness.kafka import Kafka, Topic
from harness.kafka_jobs import (
    NUMBERS,
    numbered,
    numbers_in,
    numbers_out,
    reading_job,
    table,
    writing_job,
)
from harness.kafka_proxy import KafkaProxy

ON_MISSING = {"on_missing_offset": "${MISSING:-fail}"}


def flip(topic: Topic, right: bytes, wrong: bytes) -> None:
    """Damages what the broker has on its disk, which it serves without a look."""
    with topic.segment().open("r+b") as segment:
        segment.seek(segment.read().rindex(right))
        segment.write(wrong)


def test_a_batch_that_is_damaged_on_disk_fails_the_job(weir: Weir, kafka: Kafka) -> None:
    topic = kafka.topic()
    for n in (1, 100, 2):
        topic.send([{"n": n}])
    flip(topic, b": 100}", b": 900}")
    failure = weir.run("run", reading_job(weir, topic, end="latest"), status=1).stderr
    assert f"cannot read {topic.name} partition 0 at offset 1" in failure and "CRC" in failure
    assert set(numbers_out(weir)) <= {1}


def test_a_batch_that_is_damaged_on_its_way_is_fetched_again(
    weir: Weir, kafka: Kafka, proxy: KafkaProxy
) -> None:
    topic = kafka.topic()
    for n in (1, 100, 2):
        topic.send([{"n": n}])
    proxy.damage_once(b": 100}", b": 900}")
    weir.run("run", reading_job(weir, topic, end="latest", brokers=proxy.address))
    proxy.wait_for_loss()
    assert numbers_out(weir) == [1, 2, 100]


def test_a_damaged_marker_is_not_believed(weir: Weir, kafka: Kafka) -> None:
    target, progress = kafka.topic(), kafka.topic(config={"cleanup.policy": "compact"})
    sinks = {"out": target.sink("rows", progress_topic=progress.name)}
    job = writing_job(weir, numbered(0, 2), NUMBERS, sinks)
    weir.run("run", job)
    flip(progress, b"weir-", b"wear-")
    weir.start("run", job).wait_for_log("CRC")
    assert numbers_in(target) == [0, 1]


@pytest.mark.parametrize("running", [False, True], ids=["stopped", "running"])
def test_a_topic_that_was_made_again_and_has_grown_past_the_offset(
    weir: Weir, kafka: Kafka, proxy: KafkaProxy, running: bool
) -> None:
    topic = kafka.topic()
    topic.send(numbered(0, 10))
    job = reading_job(weir, topic, brokers=proxy.address, **ON_MISSING)
    command = ["run", job, "--storage", "storage"]
    run = weir.start(*command)
    weir.wait_for_rows("out", 10)
    proxy.go_down() if running else run.kill()
    topic.delete()
    topic.create(1)
    topic.send(numbered(100, 130))
    proxy.mend()

    result = (run if running else weir.start(*command)).wait()
    assert result.status == 1
    assert f"{topic.name} partition 0: offset 10 is gone" in result.stderr
    assert "the topic was made again" in result.stderr
    assert numbers_out(weir) == [*range(10)]

    weir.start(*command, "-D", "MISSING=skip")
    weir.wait_for_rows("out", 40)
    topic.delete()
    topic.create(1)
    topic.send(numbered(200, 250))
    weir.wait_for_rows("out", 90)
    assert numbers_out(weir) == [*range(10), *range(100, 130), *range(200, 250)]


def test_a_partition_that_the_new_topic_gets_only_later(
    weir: Weir, kafka: Kafka, proxy: KafkaProxy
) -> None:
    topic = kafka.topic(2)
    topic.send(numbered(0, 10), partition=1)
    weir.start("run", reading_job(weir, topic, brokers=proxy.address, on_missing_offset="skip"))
    weir.wait_for_rows("out", 10)
    topic.delete()
    topic.create(1)
    topic.send(numbered(100, 101))
    weir.wait_for_rows("out", 11)
    proxy.go_down()
    topic.grow(2)
    topic.send(numbered(200, 230), partition=1)
    proxy.mend()
    weir.wait_for_rows("out", 41)
    assert numbers_out(weir) == [*range(10), 100, *range(200, 230)]


def test_a_bounded_source_ends_with_a_new_topic_that_is_shorter(weir: Weir, kafka: Kafka) -> None:
    topic = kafka.topic()
    topic.send(numbered(0, 100_000))
    keys = {"end": "latest", "on_missing_offset": "skip"}
    run = weir.start("run", reading_job(weir, topic, rate=10, **keys), "--storage", "storage")
    weir.wait_for_rows("out", 1)
    run.terminate()
    topic.delete()
    topic.create(1)
    topic.send(numbered(-30, 0))
    weir.run("run", reading_job(weir, topic, **keys), "--storage", "storage")
    assert numbers_out(weir)[:31] == [*range(-30, 1)]


def test_a_topic_that_leaves_a_pattern_is_no_outage(cluster: Cluster, kafka: Kafka) -> None:
    stays = kafka.topic()
    goes = kafka.topic(name=f"{stays.name}-old")
    source = stays.source(columns=NUMBERS, topic_pattern=f"{stays.name}.*", discover_every="100ms")
    del source["topic"]
    cluster.add_taskmanagers(1)
    job = cluster.submit(copy_job(source))
    cluster.wait_until_running(job)
    goes.delete()
    cluster.wait_for_status(job, "a warning", lambda now: goes.name in str(now["warnings"]))
    stays.send(numbered(0, 5))
    wait_for("the commit", lambda: stays.committed() == 5)
    cluster.wait_for_status(job, "good health", lambda now: now["healthy"])


def test_a_job_that_began_at_the_end_and_failed_at_once(cluster: Cluster, kafka: Kafka) -> None:
    topic = kafka.topic()
    cluster.add_taskmanagers(1)
    job = copy_job(topic.source(columns=NUMBERS, start="latest"), checkpoint={"interval": NEVER})
    first = cluster.submit(job)
    topic.send([{"n": 1}, b"oops"])
    cluster.wait_for_state(first, "FAILED")
    assert "start from the timestamp" in cluster.run("submit", "copy.yaml", status=1).stderr
    cluster.submit(job, "--fresh")


def test_the_log_cleaner_loses_neither_a_position_nor_a_marker(weir: Weir, kafka: Kafka) -> None:
    eager = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    source, progress = kafka.topic(config=eager), kafka.topic(config=eager)
    target = kafka.topic()
    job = copy_job(source.source(columns=NUMBERS))
    job["sinks"] = {"out": target.sink("views", progress_topic=progress.name)}
    command = ["run", weir.write("job.yaml", job), "--storage", "storage"]
    run = weir.start(*command)
    for n in range(3):
        source.send([{"n": n}], key="same")
        wait_for("the row", lambda: n in numbers_in(target))  # noqa: B023
    run.kill()

    def is_cleaned() -> bool:
        source.send([None], key="another")  # Only segments that are no longer the newest are.
        return all(message.value() != b'{"n": 2}' for message in source.read())

    source.send([{"n": 3}], key="same")
    wait_for("the cleaner", lambda: is_cleaned() and len(progress.read()) < 4)
    weir.start(*command)
    wait_for("the last row", lambda: 3 in numbers_in(target))
    assert numbers_in(target) == [0, 1, 2, 3]


def test_a_run_without_storage_commits_no_offset(weir: Weir, kafka: Kafka) -> None:
    topic = kafka.topic()
    topic.send(numbered(0, 20))
    job = reading_job(weir, topic, start="committed", end="latest")
    assert f"no offset is committed to Kafka group {topic.name}" in weir.run("run", job).stderr
    weir.run("run", job, "--storage", "storage")
    assert numbers_out(weir) == sorted(2 * [*range(20)])
    assert topic.committed() == 20


@pytest.mark.parametrize("in_sql", [False, True], ids=["job_file", "sql"])
def test_a_job_leaves_the_group_of_its_own_name_alone(
    weir: Weir, kafka: Kafka, in_sql: bool
) -> None:
    topic = kafka.topic()
    topic.send(numbered(0, 5))
    weir.run("run", reading_job(weir, topic, end="latest"), "--storage", "theirs")
    topic.send(numbered(5, 9))
    source = topic.source(columns=NUMBERS, end="latest")
    del source["group"]
    if in_sql:
        span = {"scan.startup.mode": "earliest-offset", "scan.bounded.mode": "latest-offset"}
        script = table("t", "n INT", topic, span | {"format": "json"}) + "SELECT n FROM t"
        job = weir.write(f"{topic.name}.sql", script)
    else:
        job = weir.write("job.yaml", copy_job(source, name=topic.name))
    weir.run("run", job, "--storage", "ours")
    assert topic.committed() == 5

    job = weir.write("job.yaml", copy_job(source | {"start": "committed"}))
    assert "needs the `group`" in weir.run("check", job, status=2).stderr


def test_lag_counts_every_partition(cluster: Cluster, kafka: Kafka) -> None:
    topic = kafka.topic(100)
    for partition in range(100):
        topic.send(numbered(0, 100), partition)
    cluster.add_taskmanagers(1)
    job = cluster.submit(copy_job(topic.source(columns=NUMBERS, rate=1)))
    cluster.wait_for_status(
        job, "lag", lambda now: (now["operators"][0].get("lag_rows") or 0) > 9900
    )
