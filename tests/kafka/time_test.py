"""Ways in which event time stalls or lies in production. Each test is named after one.

Jobs count views in tumbling windows of ten seconds, and a bare number is a view's second.
"""

import time
from typing import Any

import pytest

from harness import Cluster, Json, Weir, wait_for
from harness.jobs import START_MS, copy_job, counts, expected_counts, file_sink, view, window_job
from harness.kafka import Kafka, Topic

YEAR_2099_MS = 4_070_908_800_000


def job_over(topic: Topic, time_keys: Json | None = None, **keys: Any) -> Json:
    source = topic.source(time={"column": "ts", **(time_keys or {})})
    return window_job(source, {"type": "tumbling", "size": "10s"}, **keys)


def views_at(*seconds: float) -> list[Json]:
    return [view(second) for second in seconds]


def windows(rows: list[Json]) -> list[tuple[int, int]]:
    """The start and the number of views of each window."""
    return [(start, pv) for _, start, _, pv in counts(rows)]


@pytest.fixture(autouse=True)
def taskmanagers(cluster: Cluster) -> None:
    cluster.add_taskmanagers(2, slots=2)


def test_silent_partition_is_named(weir: Weir, cluster: Cluster, kafka: Kafka) -> None:
    topic = kafka.topic(2)
    topic.send(views_at(1, 12, 25))
    job = cluster.submit(job_over(topic))
    cluster.wait_for_why(job, f"by {topic.name} partition 1", "idle_after")
    assert weir.committed("out") == []


@pytest.mark.parametrize("parallelism", [1, 2])
def test_silent_partition_goes_idle(
    weir: Weir, cluster: Cluster, kafka: Kafka, parallelism: int
) -> None:
    topic = kafka.topic(2)
    topic.send(views_at(1, 12, 25))
    cluster.submit(job_over(topic, {"idle_after": "500ms"}, parallelism=parallelism))
    assert windows(weir.wait_for_rows("out", 2)) == [(0, 1), (10, 1)]


def test_silent_subtasks_hold_nothing_back(weir: Weir, cluster: Cluster, kafka: Kafka) -> None:
    topic = kafka.topic(1)
    topic.send(views_at(1, 12, 25))
    cluster.submit(job_over(topic, parallelism=4))
    assert windows(weir.wait_for_rows("out", 2)) == [(0, 1), (10, 1)]


def test_quiet_night_is_explained(weir: Weir, cluster: Cluster, kafka: Kafka) -> None:
    topic = kafka.topic()
    topic.send(views_at(1, 5))
    job = cluster.submit(job_over(topic))
    cluster.wait_for_why(job, "10:00:00", "10:00:10", "waits for the watermark", "advance_after")
    assert weir.committed("out") == []


def test_quiet_night_is_ended_by_the_clock(weir: Weir, cluster: Cluster, kafka: Kafka) -> None:
    topic = kafka.topic(2)
    topic.send(views_at(1, 8), partition=0)
    topic.send(views_at(9), partition=1)
    cluster.submit(job_over(topic, {"advance_after": "300ms"}, parallelism=2))
    assert windows(weir.wait_for_rows("out", 1)) == [(0, 3)]


@pytest.mark.parametrize("parallelism", [1, 2])
def test_busy_is_not_idle(weir: Weir, cluster: Cluster, kafka: Kafka, parallelism: int) -> None:
    topic = kafka.topic(2)
    for partition in (0, 1):
        topic.send(views_at(*range(partition, 3000, 2)), partition)
    job = job_over(topic, {"idle_after": "200ms"}, parallelism=parallelism)
    job["sources"]["views"]["end"] = "latest"
    # Each batch of windows stalls the sink for many times the idle time-out.
    job["sinks"]["out"]["rate"] = 100
    status = cluster.wait_for_state(cluster.submit(job, "--batch-size", "500"), "FINISHED")
    assert status["counts"]["late"] == 0
    assert windows(weir.committed("out")) == [(start, 10) for start in range(0, 3000, 10)]


def test_an_open_transaction_is_not_idle(weir: Weir, cluster: Cluster, kafka: Kafka) -> None:
    topic = kafka.topic(2)
    transaction = topic.begin_transaction(views_at(2))
    topic.send(views_at(1, 25), partition=1)
    job = cluster.submit(job_over(topic, {"idle_after": "200ms"}))

    def long_silent(status: Json) -> bool:
        return any(split["quiet_ms"] > 1500 for split in status["operators"][0]["splits"])

    cluster.wait_for_status(job, "the idle time-out to be long past", long_silent)
    transaction.commit_transaction()
    assert windows(weir.wait_for_rows("out", 1)) == [(0, 2)]


def test_row_from_the_future_is_set_aside(weir: Weir, cluster: Cluster, kafka: Kafka) -> None:
    # The limit is measured against the clock, so these views are from a minute ago.
    base = (int(time.time()) - START_MS // 1000) // 10 * 10 - 60
    topic = kafka.topic()
    topic.send([view(base + 1), view(0) | {"ts": YEAR_2099_MS}, view(base + 2), view(base + 12)])
    job = cluster.submit(job_over(topic, {"max_ahead": "1h"}))
    assert windows(weir.wait_for_rows("out", 1)) == [(base, 2)]
    cluster.wait_for_counts(job, ahead=1, late=0)


def test_row_from_the_future_is_named(weir: Weir, cluster: Cluster, kafka: Kafka) -> None:
    topic = kafka.topic()
    topic.send([view(1), view(0) | {"ts": YEAR_2099_MS}, view(2), view(12)])
    job = cluster.submit(job_over(topic))
    cluster.wait_for_why(job, f"offset 1 of {topic.name} partition 0", "2099", "max_ahead")
    cluster.wait_for_counts(job, read=4, late=0)
    assert windows(weir.wait_for_rows("out", 1)) == [(0, 2)]


def test_invisible_late_rows(weir: Weir, cluster: Cluster, kafka: Kafka) -> None:
    topic = kafka.topic()
    topic.send(views_at(1, 12, 3))
    job = job_over(topic, {"out_of_order": "0s"})
    running = cluster.submit(job)
    cluster.wait_for_counts(running, late=1)
    assert "1 late" in cluster.run("status", running).stdout

    job["sources"]["views"]["end"] = "latest"
    assert "1 late" in weir.run("run", weir.write("bounded.yaml", job)).stderr


def test_forgotten_watermark(weir: Weir, cluster: Cluster, kafka: Kafka) -> None:
    topic = kafka.topic()
    topic.send(views_at(1, 12))
    plan = job_over(topic)
    plan["sinks"]["late"] = file_sink("uv.late", "late")
    job = cluster.submit(plan)
    weir.wait_for_rows("out", 1)

    cluster.kill_host(job)
    cluster.wait_until_running(job, restarts=1)
    topic.send(views_at(3, 25))
    assert [row["ts"] for row in weir.wait_for_rows("late", 1)] == ["2026-01-01T10:00:03.000Z"]
    assert windows(weir.wait_for_rows("out", 2)) == [(0, 1), (10, 1)]


@pytest.mark.parametrize("parallelism", [1, 2])
def test_lopsided_backfill(weir: Weir, cluster: Cluster, kafka: Kafka, parallelism: int) -> None:
    days, sparse_rows = 30, 1500
    step_s = days * 86_400 / sparse_rows
    sparse = [view(n * step_s, f"sparse_{n}") for n in range(sparse_rows)]
    dense = [view(n * step_s / 100, f"dense_{n % 7}") for n in range(sparse_rows * 100)]
    topic = kafka.topic(2)
    topic.send(dense, partition=0)
    topic.send(sparse, partition=1)
    source = topic.source(end="latest", rate=50_000 * parallelism)
    plan = window_job(source, {"type": "tumbling", "size": "1m"}, parallelism=parallelism)
    job = cluster.submit(plan, "--batch-size", "100")

    # State is held for as long a stretch of event time as one partition is ahead of the other.
    leads_ms = []

    def finished(status: Json) -> bool:
        marks = {s["name"][-1]: s.get("watermark") for s in status["operators"][0]["splits"]}
        if marks.get("0") and marks.get("1") and marks["0"] < START_MS + days * 86_400_000:
            leads_ms.append(min(marks["1"], START_MS + days * 86_400_000) - marks["0"])
        return bool(status["state"] == "FINISHED")

    cluster.wait_for_status(job, "the job to finish", finished)
    assert leads_ms
    assert max(leads_ms) < days * 86_400_000 / 2
    assert counts(weir.committed("out")) == expected_counts(sparse + dense, size_minutes=1)


def test_added_partition(weir: Weir, cluster: Cluster, kafka: Kafka) -> None:
    topic = kafka.topic(2)
    topic.send([{"n": -1}])
    source = topic.source(start="latest", columns={"n": "int"})
    job = cluster.submit(copy_job(source, parallelism=2))
    cluster.wait_until_running(job)

    topic.grow(3)
    topic.send(({"n": n} for n in range(5)), partition=2)
    assert [row["n"] for row in weir.wait_for_rows("out", 5)] == [0, 1, 2, 3, 4]

    wait_for("the new partition's offset to be committed", lambda: topic.committed(2) == 5)
    cluster.kill_host(job)
    cluster.wait_until_running(job, restarts=1)
    topic.send([{"n": 5}], partition=2)
    assert sorted(row["n"] for row in weir.wait_for_rows("out", 6)) == [0, 1, 2, 3, 4, 5]
