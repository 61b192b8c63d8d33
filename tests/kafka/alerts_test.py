"""Each shipped alert rule, against what the metrics say in the trouble that it is for."""

import contextlib
import signal
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from harness import Cluster, Json, wait_for
from harness.jobs import VIEW_COLUMNS, copy_job, window_job
from harness.kafka import Kafka
from harness.kafka_jobs import NUMBERS, numbered, table
from harness.kafka_proxy import KafkaProxy
from harness.prometheus import Scrape, alert_names, assert_alerts, scrape
from harness.web import Web


class Watch:
    """Of a cluster with one TaskManager."""

    def __init__(self, cluster: Cluster) -> None:
        cluster.add_taskmanagers(1)
        self._cluster = cluster
        self._web = Web(cluster.jobmanager.url())

    def scrape(self) -> Scrape:
        is_up = self._cluster.jobmanager.status() is None
        return Scrape(scrape(self._web) if is_up else {})

    def value(self, name: str, label: str = "") -> float | None:
        series = self.scrape().series
        return next((series[key] for key in series if key.startswith(name) and label in key), None)

    @contextlib.contextmanager
    def expecting(self, *alerts: str, meanwhile: Callable[[], object] = dict) -> Iterator[None]:
        """All is well before the block, and the trouble has set in by its end."""
        good = self.scrape()
        yield
        early = self.scrape()
        meanwhile()
        assert_alerts(list(alerts), good, early, self.scrape())


@pytest.fixture
def watch(cluster: Cluster) -> Watch:
    return Watch(cluster)


def view_of_now(ahead_s: float = 0) -> Json:
    return {"page_id": "a", "user_id": "b", "ts": round((time.time() + ahead_s) * 1000)}


def test_every_rule_is_tested() -> None:
    text = Path(__file__).read_text()
    assert not [name for name in alert_names() if f'"{name}"' not in text]


def test_a_sink_whose_broker_is_dead(
    cluster: Cluster, kafka: Kafka, proxy: KafkaProxy, watch: Watch
) -> None:
    source, target = kafka.topic(), kafka.topic()
    source.send(numbered(0, 80))
    sinks = {"out": target.sink("views", brokers=proxy.address)}
    job = cluster.submit(copy_job(source.source(columns=NUMBERS), sinks=sinks))
    committed, age = "weir_operator_rows_committed_total", "weir_operator_uncommitted_seconds"
    wait_for("the rows", lambda: watch.value(committed) == 80)
    assert watch.value(age) == 0

    def age_more() -> None:
        before = watch.value(age) or 0
        wait_for("them to age", lambda: (watch.value(age) or 0) > before + 1)

    with watch.expecting("WeirOperatorDisconnected", "WeirOutputNotCommitted", meanwhile=age_more):
        proxy.go_down()
        source.send(numbered(80, 500))
        wait_for("the outage to show", lambda: watch.value("weir_job_healthy") == 0)
    assert watch.value(committed) == 80
    assert proxy.address in cluster.status(job)["why"]

    proxy.mend()
    wait_for("the other rows", lambda: watch.value(committed) == 500)
    wait_for("good health", lambda: watch.value("weir_job_healthy") == 1)


def test_a_source_whose_broker_is_dead(
    cluster: Cluster, kafka: Kafka, proxy: KafkaProxy, watch: Watch
) -> None:
    topic = kafka.topic()
    topic.send([view_of_now()])
    source = topic.source(brokers=proxy.address, columns=VIEW_COLUMNS, time={"column": "ts"})
    cluster.wait_for_counts(cluster.submit(copy_job(source)), read=1)
    wait_for("no lag", lambda: watch.value("weir_operator_lag_rows") == 0)
    with watch.expecting("WeirOperatorDisconnected", "WeirEventTimeBehind"):
        proxy.go_down()
        wait_for("the outage to show", lambda: watch.value("weir_job_healthy") == 0)
    assert watch.value("weir_operator_lag_rows") is None


@pytest.mark.parametrize("partitions", [2, 70])
def test_empty_partitions(cluster: Cluster, kafka: Kafka, watch: Watch, partitions: int) -> None:
    topic = kafka.topic(partitions)
    job = cluster.submit(window_job(topic.source(), {"type": "tumbling", "size": "1s"}))
    cluster.wait_until_running(job)
    with watch.expecting("WeirSilentPartition"):
        topic.send([view_of_now(), view_of_now(5)])
        cluster.wait_for_why(job, "idle_after")
    assert watch.value("weir_operator_watermark_timestamp_seconds", '"uv"') is None


def test_a_backlog_that_grows(cluster: Cluster, kafka: Kafka, watch: Watch) -> None:
    topic = kafka.topic()
    cluster.wait_until_running(cluster.submit(copy_job(topic.source(columns=NUMBERS, rate=1))))

    def add() -> None:
        before = watch.value("weir_operator_lag_rows") or 0
        topic.send(numbered(0, 2000))
        wait_for("more lag", lambda: (watch.value("weir_operator_lag_rows") or 0) > before + 1000)

    with watch.expecting("WeirSourceFallsBehind", meanwhile=add):
        add()


def test_rows_and_fields_that_cannot_be_read(cluster: Cluster, kafka: Kafka, watch: Watch) -> None:
    topic = kafka.topic()
    options = {"format": "json", "scan.startup.mode": "earliest-offset"}
    script = table("t", "n INT", topic, options | {"json.ignore-parse-errors": "true"})
    job = cluster.run("submit", cluster.weir.write("job.sql", script + "SELECT n FROM t"))
    cluster.wait_until_running(job.stdout.strip())
    with watch.expecting("WeirRowsSetAside", "WeirFieldsNulled"):
        topic.send([b"oops", {"n": "many"}])
        cluster.wait_for_counts("job", read=1)
        cluster.checkpoint("job")


def test_a_job_that_restarts_waits_and_fails(cluster: Cluster, kafka: Kafka, watch: Watch) -> None:
    topic = kafka.topic()
    job = cluster.submit(copy_job(topic.source(columns=NUMBERS)))
    cluster.wait_until_running(job)
    with watch.expecting("WeirJobKeepsRestarting", "WeirJobNotRunning"):
        for restarts in range(3):
            if restarts:
                cluster.add_taskmanagers(1)
            cluster.wait_until_running(job, restarts)
            cluster.kill_host(job)
        cluster.wait_for_why(job, "start a TaskManager")
    cluster.add_taskmanagers(1)
    cluster.wait_until_running(job)
    with watch.expecting("WeirJobFailed"):
        topic.send([b"oops"])
        cluster.wait_for_state(job, "FAILED")


def test_storage_and_then_the_jobmanager_go(cluster: Cluster, kafka: Kafka, watch: Watch) -> None:
    with watch.expecting("WeirHasNoLeader"):
        job = cluster.submit(copy_job(kafka.topic().source(columns=NUMBERS)))
        cluster.checkpoint(job)
        with watch.expecting("WeirCheckpointsFail"):
            cluster.jobmanager.signal(signal.SIGSTOP)
            cluster.storage.rename(cluster.weir.folder / "unmounted")
            cluster.storage.touch()
            cluster.jobmanager.signal(signal.SIGCONT)
            cluster.wait_for_status(job, "bad health", lambda now: not now["healthy"])
        cluster.jobmanager.kill()
