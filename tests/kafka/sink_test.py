"""The Kafka sink, as a reader of committed records sees it."""

import os
import random
import signal
import time
from typing import Any

import pytest

from harness import Cluster, Json, Weir, wait_for
from harness.jobs import NEVER
from harness.kafka import Kafka, Topic
from harness.kafka_jobs import numbers_in, writing_job
from harness.kafka_proxy import ADD_PARTITIONS, END_TXN, PRODUCE, KafkaProxy

PROGRESS = "_weir_progress"
# Longer than any wait here, so that only Weir can have ended a transaction.
PATIENT = {"transaction.timeout.ms": "600000"}
KEYS = 12


def copy_job(source: Topic, target: Topic, interval: str = NEVER, **sink: Any) -> Json:
    columns = {"n": "bigint", "k": "string", "pad": "string"}
    return {
        "name": "copy",
        "checkpoint": {"interval": interval},
        "sources": {"rows": source.source(columns=columns)},
        "sinks": {"out": target.sink("rows", **{"key": ["k"], "properties": PATIENT, **sink})},
    }


def send(source: Topic, numbers: range, partitions: int = 1, pad: int = 0) -> None:
    """All the rows of a key go to one partition."""
    for partition in range(partitions):
        own = (n for n in numbers if n % partitions == partition)
        source.send(({"n": n, "k": f"k{n % KEYS}", "pad": "x" * pad} for n in own), partition)


def assert_exact(target: Topic, count: int) -> None:
    """Each row is there once, in the order of its key, and no transaction is open."""
    found = numbers_in(target)
    assert sorted(found, key=lambda n: n % KEYS) == sorted(range(count), key=lambda n: n % KEYS)


def finish(cluster: Cluster, job: str, read: int) -> None:
    cluster.wait_for_counts(job, written=read)
    cluster.checkpoint(job)
    cluster.run("cancel", job)
    assert not cluster.wait_for_state(job, "CANCELED")["warnings"]


def stall_a_commit(
    cluster: Cluster, job: str, source: Topic, proxy: KafkaProxy, *loss: Any, **how: Any
) -> None:
    """Commits 100 rows. Then completes a checkpoint with 2,000 more, and loses a request."""
    partitions = cluster.status(job)["parallelism"]
    send(source, range(100), partitions)
    cluster.wait_for_counts(job, written=100)
    cluster.checkpoint(job)
    send(source, range(100, 2100), partitions, pad=400)
    cluster.wait_for_counts(job, written=2100)
    proxy.lose(*loss, **how)
    trigger = cluster.weir.start("checkpoints", job, "--trigger", "--jobmanager", cluster.address)
    proxy.wait_for_loss()
    assert trigger.status() is None


def test_keys_are_spelled_as_documented_and_placed_as_java_places_them(
    weir: Weir, kafka: Kafka
) -> None:
    # What murmur2 gives in Kafka's own Java client.
    hashes = {
        "21": -973932308,
        "foobar": -790332482,
        "a-little-bit-long-string": -985981536,
        "a-little-bit-longer-string": -1486304829,
        "abc": 479470107,
    }
    text, number, pair = kafka.topic(7), kafka.topic(7), kafka.topic()
    rows = [{"k": key, "n": 21} for key in [*hashes, "", None]]
    sinks = {
        "text": text.sink("rows", key="k"),
        "number": number.sink("rows", key=["n"], delivery="at_least_once"),
        "pair": pair.sink("rows", key=["n", "k"], format="csv"),
    }
    weir.run("run", writing_job(weir, rows, {"k": "string", "n": "int"}, sinks))

    places = {message.key(): message.partition() for message in text.read()}
    assert set(places) == {key.encode() for key in hashes} | {b"", None}
    assert all(places[key.encode()] == (code & 0x7FFFFFFF) % 7 for key, code in hashes.items())
    assert [(m.key(), m.partition()) for m in number.read()] == [(b"21", places[b"21"])] * 7
    second = pair.read()[1]
    assert (second.key(), second.value()) == (b'{"n":21,"k":"foobar"}', b"foobar,21")


@pytest.mark.parametrize("keys", [{}, {"transactional_id_prefix": "twice"}], ids=["own", "given"])
def test_a_job_can_run_again_from_scratch(weir: Weir, kafka: Kafka, keys: Json) -> None:
    target = kafka.topic()
    job = writing_job(
        weir, [{"n": 1}, {"n": 2}], {"n": "int"}, {"out": target.sink("rows", **keys)}
    )
    for _ in range(2):
        weir.run("run", job)
    assert numbers_in(target) == [1, 2, 1, 2]


def test_what_the_broker_can_never_take_is_refused(weir: Weir, kafka: Kafka) -> None:
    def run(rows: list[Json], sink: Json) -> str:
        result = weir.run(
            "run", writing_job(weir, rows, {"k": "string"}, {"out": sink}), status=None
        )
        return result.stderr if result.status != 0 else ""

    small = kafka.topic(config={"max.message.bytes": "2000"})
    fitting = [{"k": "x" * 1500}] * 50
    refusal = run([*fitting, {"k": "y" * 3000}], small.sink("rows"))
    assert f"topic {small.name} takes at most 2000" in refusal
    assert "yyy" in refusal
    assert not run(fitting, small.sink("rows"))
    assert len(small.read()) == 50

    compacted = kafka.topic(config={"cleanup.policy": "compact"})
    assert "needs a `key`" in run(fitting, compacted.sink("rows"))
    assert "no row without a key" in run([{"k": None}], compacted.sink("rows", key="k"))
    assert "does not exist" in run(fitting, small.sink("rows", topic="misspelt"))
    assert "cleanup.policy=delete" in run(
        fitting, small.sink("rows", progress_topic=kafka.topic().name)
    )


@pytest.mark.parametrize("delivery", ["exactly_once", "at_least_once"])
def test_kills_at_random_moments(cluster: Cluster, kafka: Kafka, delivery: str) -> None:
    seed = int(os.environ.get("TEST_SEED", "1"))
    print(f"TEST_SEED={seed}")
    chance = random.Random(seed)
    kills, per_kill = 6, 6000
    source, target = kafka.topic(2), kafka.topic(3)
    cluster.add_taskmanagers(3)
    spec = copy_job(source, target, "100ms", delivery=delivery)
    spec["sources"]["rows"]["rate"] = 10_000
    job = cluster.submit(spec | {"parallelism": 2})
    for kill in range(kills):
        cluster.wait_until_running(job, restarts=kill)
        send(source, range(kill * per_kill, (kill + 1) * per_kill), partitions=2, pad=200)
        time.sleep(chance.uniform(0, 0.8))
        cluster.kill_host(job)
        cluster.add_taskmanagers(1)
    cluster.wait_until_running(job, restarts=kills)
    finish(cluster, job, kills * per_kill)
    if delivery == "exactly_once":
        assert_exact(target, kills * per_kill)
    else:
        assert set(numbers_in(target)) == set(range(kills * per_kill))


@pytest.mark.parametrize(
    ("kind", "holding", "only_answer"),
    [
        pytest.param(ADD_PARTITIONS, "", False, id="before the transaction"),
        pytest.param(PRODUCE, "xxx", True, id="among the rows"),
        pytest.param(PRODUCE, PROGRESS, False, id="before the marker"),
        pytest.param(END_TXN, "", False, id="before the commit"),
        pytest.param(END_TXN, "", True, id="after the commit"),
    ],
)
def test_a_kill_once_the_checkpoint_is_complete(
    cluster: Cluster, kafka: Kafka, proxy: KafkaProxy, kind: int, holding: str, only_answer: bool
) -> None:
    source, target = kafka.topic(), kafka.topic(2)
    cluster.add_taskmanagers(1)
    job = cluster.submit(copy_job(source, target, brokers=proxy.address))
    stall_a_commit(cluster, job, source, proxy, kind, holding, only_answer=only_answer)
    cluster.kill_host(job)
    proxy.mend()
    cluster.add_taskmanagers(1)
    cluster.wait_until_running(job, restarts=1)
    send(source, range(2100, 2200))
    finish(cluster, job, 2200)
    assert_exact(target, 2200)


def test_a_thawed_zombie_changes_nothing(cluster: Cluster, kafka: Kafka, proxy: KafkaProxy) -> None:
    source, target = kafka.topic(), kafka.topic(2)
    cluster.add_taskmanagers(2)
    job = cluster.submit(copy_job(source, target, brokers=proxy.address))
    stall_a_commit(cluster, job, source, proxy, END_TXN)
    (name,) = cluster.hosts(job)
    cluster.taskmanagers[name].signal(signal.SIGSTOP)
    proxy.mend()
    cluster.wait_until_running(job, restarts=1)
    cluster.checkpoint(job)
    cluster.taskmanagers[name].signal(signal.SIGCONT)
    wait_for("the zombie to register anew", lambda: name in cluster.registered())
    send(source, range(2100, 2200))
    finish(cluster, job, 2200)
    assert_exact(target, 2200)
    assert cluster.status(job)["restarts"] == 1


def test_expired_transaction(cluster: Cluster, kafka: Kafka, proxy: KafkaProxy) -> None:
    source, target = kafka.topic(), kafka.topic()
    cluster.add_taskmanagers(1)
    hasty = {"transaction.timeout.ms": "3000"}
    job = cluster.submit(copy_job(source, target, brokers=proxy.address, properties=hasty))
    stall_a_commit(cluster, job, source, proxy, END_TXN)
    cluster.kill_host(job)
    proxy.mend()
    assert_exact(target, 100)  # The reader waits until the broker has aborted the transaction.
    cluster.add_taskmanagers(1)
    cluster.wait_until_running(job, restarts=1)
    finish(cluster, job, 2100)
    assert_exact(target, 2100)


def test_abandoned_transaction_of_a_canceled_job(
    cluster: Cluster, kafka: Kafka, proxy: KafkaProxy
) -> None:
    source, target = kafka.topic(), kafka.topic()
    cluster.add_taskmanagers(1)
    job = cluster.submit(copy_job(source, target, brokers=proxy.address))
    stall_a_commit(cluster, job, source, proxy, END_TXN)
    cluster.kill_host(job)
    proxy.mend()
    cluster.run("cancel", job)
    cluster.wait_for_state(job, "CANCELED")
    send(target, range(2100, 2101))
    assert_exact(target, 2101)


def test_abandoned_transaction_of_a_job_that_is_rescaled(
    weir: Weir, kafka: Kafka, proxy: KafkaProxy
) -> None:
    source, target = kafka.topic(4), kafka.topic()
    job = weir.write("job.yaml", copy_job(source, target, "100ms", brokers=proxy.address))
    rows = 0
    for parallelism in (4, 1, 3):
        run = weir.start("run", job, "--storage", "storage", "-p", str(parallelism))
        send(source, range(rows, rows + 400), partitions=4)
        wait_for("the rows", lambda: len(target.read()) >= rows + 400)  # noqa: B023
        if parallelism == 3:
            assert run.terminate().status >= 0
            break
        proxy.lose(END_TXN)
        send(source, range(rows + 400, rows + 800), partitions=4, pad=2000)
        proxy.wait_for_loss()
        run.kill()
        proxy.mend()
        rows += 800
    send(target, range(2000, 2001))
    assert_exact(target, 2001)


@pytest.mark.parametrize("delivery", ["exactly_once", "at_least_once"])
def test_an_outage_is_told_and_sat_out(
    cluster: Cluster, kafka: Kafka, proxy: KafkaProxy, delivery: str
) -> None:
    source, target = kafka.topic(), kafka.topic()
    cluster.add_taskmanagers(1)
    hasty = {"transaction.timeout.ms": "3000"}
    spec = copy_job(
        source, target, "100ms", brokers=proxy.address, delivery=delivery, properties=hasty
    )
    job = cluster.submit(spec)
    send(source, range(100))
    cluster.wait_for_counts(job, written=100)
    cluster.checkpoint(job)
    proxy.go_down()
    send(source, range(100, 3000), pad=400)
    cluster.wait_for_status(
        job, "a warning", lambda now: any(proxy.address in each for each in now["warnings"])
    )
    cluster.wait_for_counts(job, written=3000)
    proxy.mend()
    finish(cluster, job, 3000)
    assert_exact(target, 3000)
    assert cluster.status(job)["restarts"] == 0


def test_of_two_jobs_with_one_prefix_the_older_fails(cluster: Cluster, kafka: Kafka) -> None:
    source, targets = kafka.topic(), [kafka.topic(), kafka.topic()]
    cluster.add_taskmanagers(2)
    jobs = []
    for target in targets:
        spec = copy_job(source, target, transactional_id_prefix=source.name)
        jobs.append(cluster.submit(spec | {"name": target.name}))
        cluster.checkpoint(jobs[-1])
    send(source, range(100))
    cluster.wait_for_counts(jobs[0], written=100)
    cluster.run("checkpoints", jobs[0], "--trigger", status=None)
    assert f"job {jobs[1]} has taken over" in cluster.wait_for_state(jobs[0], "FAILED")["failure"]
    finish(cluster, jobs[1], 100)
    for target in targets:
        assert_exact(target, 100)


def test_a_stop_a_rescale_and_an_update_repeat_nothing(cluster: Cluster, kafka: Kafka) -> None:
    source, target = kafka.topic(2), kafka.topic(3)
    cluster.add_taskmanagers(1, slots=3)
    job = cluster.submit(copy_job(source, target), "-p", "2")
    send(source, range(100), 2)
    cluster.wait_for_counts(job, written=100)
    savepoint = cluster.run("stop", job).stdout.strip()
    assert_exact(target, 100)

    send(source, range(100, 200), 2)
    job = cluster.submit(copy_job(source, target), "--from", savepoint)
    cluster.wait_for_counts(job, written=200)
    cluster.run("rescale", job, "3")
    send(source, range(200, 300), 2)
    cluster.wait_for_counts(job, written=300)
    cluster.run("update", job, cluster.weir.write("copy.yaml", copy_job(source, target, "1s")))
    send(source, range(300, 400), 2)
    finish(cluster, job, 400)
    assert_exact(target, 400)

    refusal = cluster.run("submit", "copy.yaml", "--from", savepoint, status=1).stderr
    assert "--allow-duplicates" in refusal
    job = cluster.submit(copy_job(source, target), "--from", savepoint, "--allow-duplicates")
    finish(cluster, job, 400)
    assert sorted(numbers_in(target)) == sorted([*range(400), *range(100, 400)])


def test_an_update_can_move_a_sink_to_another_topic(cluster: Cluster, kafka: Kafka) -> None:
    source, old, new = kafka.topic(), kafka.topic(), kafka.topic()
    cluster.add_taskmanagers(1)
    job = cluster.submit(copy_job(source, old))
    send(source, range(100))
    cluster.wait_for_counts(job, written=100)
    edited = cluster.weir.write("copy.yaml", copy_job(source, new, "200ms"))
    cluster.run("update", job, edited, "--allow-dropped-state")
    send(source, range(100, 200))
    wait_for("the later rows", lambda: len(numbers_in(new)) >= 100)
    assert (numbers_in(old), numbers_in(new)) == (list(range(100)), list(range(100, 200)))
