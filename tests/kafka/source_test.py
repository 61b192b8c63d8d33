"""The Kafka source against a real broker: positions, transactions, security and bad input."""

from typing import Any

import pytest

from harness import Cluster, Weir, free_address, wait_for
from harness.jobs import START_MS, VIEW_COLUMNS, copy_job, file_sink, view
from harness.kafka import Kafka, Topic, Value
from harness.kafka_jobs import NUMBERS, numbered

POISON: list[Value] = [
    view(1, "first"),
    b'{"ts": 12x',
    b'{"page_id": "\xff\xfe", "user_id": "a", "ts": 1767261600000}',
    view(0) | {"ts": None},
    None,
    view(2, "last"),
]


def bounded_job(weir: Weir, topic: Topic, /, out: str = "out", **keys: Any) -> str:
    source = topic.source(**{"end": "latest", "columns": NUMBERS, **keys})
    source = {key: value for key, value in source.items() if value is not None}
    return weir.write("job.yaml", copy_job(source, sinks={"out": file_sink("views", out)}))


def read(weir: Weir, topic: Topic, /, **keys: Any) -> list[int]:
    """Runs a bounded job, and returns the numbers that it read."""
    out = f"out-{len(list(weir.folder.iterdir()))}"
    weir.run("run", bounded_job(weir, topic, out, **keys), "--storage", f"storage-{out}")
    (weir.folder / out).mkdir(exist_ok=True)
    return sorted(row["n"] for row in weir.committed(out))


def refusal(weir: Weir, topic: Topic, /, status: int = 1, **keys: Any) -> str:
    return weir.run("run", bounded_job(weir, topic, **keys), status=status).stderr


def test_metadata_columns(weir: Weir, kafka: Kafka) -> None:
    topic = kafka.topic(2)
    topic.send([{"n": 1}], partition=1, timestamp=START_MS)
    topic.send([{"n": 2}], partition=1, timestamp=START_MS + 1500, key="két")
    types = {
        "key": "string",
        "topic": "string",
        "partition": "int",
        "offset": "bigint",
        "timestamp": "timestamp",
    }
    columns = {name: {"type": kind, "metadata": name} for name, kind in types.items()}
    weir.run("run", bounded_job(weir, topic, columns=NUMBERS | columns))
    assert [list(row.values()) for row in weir.committed("out")] == [
        [1, None, topic.name, 1, 0, "2026-01-01T10:00:00.000Z"],
        [2, "két", topic.name, 1, 1, "2026-01-01T10:00:01.500Z"],
    ]


def test_start_and_end_positions(weir: Weir, kafka: Kafka) -> None:
    topic = kafka.topic(2)
    for n in range(6):
        topic.send([{"n": n}], partition=n % 2, timestamp=START_MS + n * 1000)
    assert read(weir, topic, start="committed", end="2026-01-01T10:00:03Z") == [0, 1, 2]
    assert read(weir, topic, start="committed") == [3, 4, 5]
    assert read(weir, topic, start="committed") == []
    assert read(weir, topic, start="2026-01-01T10:00:02Z", end="2026-01-01 10:00:04.5") == [2, 3, 4]
    assert read(weir, topic, start="2026-01-01T10:00:05Z") == [5]
    assert read(weir, topic, start="latest") == []
    assert read(weir, topic, start="earliest") == [0, 1, 2, 3, 4, 5]


def test_a_list_of_topics_and_a_pattern(weir: Weir, kafka: Kafka) -> None:
    base = kafka.topic()
    first, second = (kafka.topic(name=f"{base.name}-{n}") for n in (1, 2))
    for n, topic in enumerate((base, first, second)):
        topic.send([{"n": n}])
    assert read(weir, base, topic=[base.name, second.name]) == [0, 2]
    assert read(weir, base, topic=None, topic_pattern=base.name + r"-\d") == [1, 2]


def test_only_committed_transactions_are_read_and_their_markers_end_nothing_early(
    weir: Weir, kafka: Kafka
) -> None:
    topic = kafka.topic()
    topic.begin_transaction(numbered(0, 2)).commit_transaction()
    topic.begin_transaction(numbered(2, 4)).abort_transaction()
    topic.begin_transaction(numbered(4, 6)).commit_transaction()
    topic.begin_transaction(numbered(6, 8)).abort_transaction()
    still_open = topic.begin_transaction(numbered(8, 10))
    assert read(weir, topic) == [0, 1, 4, 5]
    assert topic.committed() == 12
    still_open.commit_transaction()
    wait_for("the last rows", lambda: read(weir, topic, start="committed") == [8, 9])


@pytest.mark.parametrize("deleted", [True, False], ids=["deleted", "made_again"])
def test_offset_is_gone(weir: Weir, kafka: Kafka, deleted: bool) -> None:
    topic = kafka.topic()
    topic.send(numbered(0, 100))
    job = copy_job(topic.source(columns=NUMBERS, on_missing_offset="${MISSING:-fail}"))
    command = ["run", weir.write("job.yaml", job), "--storage", "storage"]
    first = weir.start(*command)
    weir.wait_for_rows("out", 100)
    first.kill()

    if deleted:
        topic.send(numbered(100, 170))
        topic.delete_before(150)
    else:
        topic.delete()
        topic.create(1)
        topic.send(numbered(150, 170))
    failure = weir.run(*command, status=1).stderr
    assert f"{topic.name} partition 0: offset 100 is gone" in failure
    assert ("offset 150 and ends at 170" if deleted else "offset 0 and ends at 20") in failure
    assert len(weir.committed("out")) == 100

    skipping = weir.start(*command, "-D", "MISSING=skip")
    rows = weir.wait_for_rows("out", 120)
    assert sorted(row["n"] for row in rows) == [*range(100), *range(150, 170)]
    summary = skipping.terminate().stderr
    assert "offset 100 is gone" in summary
    assert ("50 missing" in summary) == deleted


def test_poison_message_fails_the_job_once(cluster: Cluster, kafka: Kafka) -> None:
    topic = kafka.topic()
    topic.send(POISON)
    cluster.add_taskmanagers(1)
    job = cluster.submit(copy_job(topic.source(columns=VIEW_COLUMNS, time={"column": "ts"})))
    status = cluster.wait_for_state(job, "FAILED")
    assert status["restarts"] == 0
    assert f"{topic.name} partition 0 offset 1" in status["failure"]
    assert '{"ts": 12x' in status["failure"]


@pytest.mark.parametrize("dead_letters", [False, True], ids=["skipped", "kept"])
def test_poison_message_is_passed(
    weir: Weir, cluster: Cluster, kafka: Kafka, dead_letters: bool
) -> None:
    topic = kafka.topic()
    topic.send(POISON)
    job = copy_job(topic.source(columns=VIEW_COLUMNS, time={"column": "ts"}, end="latest"))
    if dead_letters:
        job["sinks"]["bad"] = file_sink("views.bad", "bad")
    else:
        job["sources"]["views"]["on_bad_row"] = "skip"
    cluster.add_taskmanagers(1)
    totals = cluster.wait_for_state(cluster.submit(job), "FINISHED")["counts"]

    assert (totals["read"], totals["bad"], totals["tombstones"]) == (2, 3, 1)
    assert [row["user_id"] for row in weir.committed("out")] == ["first", "last"]
    assert [row["position"] for row in weir.committed("bad")] == [
        f"{topic.name} partition 0 offset {offset}" for offset in (1, 2, 3) if dead_letters
    ]


def test_sasl_takes_its_password_from_a_secret_that_is_kept_nowhere(
    weir: Weir, kafka: Kafka
) -> None:
    topic = kafka.topic()
    topic.send(numbered(0, 2))
    properties = {
        "security.protocol": "sasl_plaintext",
        "sasl.mechanism": "PLAIN",
        "sasl.username": kafka.about["user"],
        "sasl.password": "${secret:KAFKA_PASSWORD}",
    }
    job = bounded_job(weir, topic, brokers=kafka.about["sasl"], properties=properties)
    assert "KAFKA_PASSWORD is not set" in weir.run("run", job, status=1).stderr

    password = kafka.about["password"]
    (weir.temporary / "password").write_text(password + "\n")
    weir.env["KAFKA_PASSWORD_FILE"] = str(weir.temporary / "password")
    assert password not in weir.run("run", job, "--storage", "storage").stderr
    assert weir.committed("out") == numbered(0, 2)
    files = [path for path in weir.folder.rglob("*") if path.is_file()]
    assert not [path for path in files if password.encode() in path.read_bytes()]

    weir.env["KAFKA_PASSWORD"] = "a-wrong-guess"
    failure = weir.run("run", job, status=1).stderr
    assert f"cannot sign in to Kafka at {kafka.about['sasl']}" in failure
    assert "a-wrong-guess" not in failure


def test_tls_checks_the_brokers_certificate(weir: Weir, kafka: Kafka) -> None:
    topic = kafka.topic()
    topic.send(numbered(0, 2))
    tls = {"security.protocol": "ssl"}
    trusting = tls | {"ssl.ca.location": kafka.about["ca_file"]}
    assert read(weir, topic, brokers=kafka.about["tls"], properties=trusting) == [0, 1]
    assert "ssl.ca.location" in refusal(weir, topic, brokers=kafka.about["tls"], properties=tls)


def test_what_cannot_be_reached_or_found_is_named(weir: Weir, kafka: Kafka) -> None:
    topic = kafka.topic()
    nowhere = free_address()
    failure = refusal(weir, topic, brokers=nowhere)
    assert f"cannot reach Kafka at {nowhere}" in failure
    assert len(failure.splitlines()) < 5
    assert "topic no-such-topic does not exist" in refusal(weir, topic, topic="no-such-topic")


def test_unknown_and_unsafe_properties_are_refused_with_their_place(
    weir: Weir, kafka: Kafka
) -> None:
    topic = kafka.topic()
    unknown = refusal(weir, topic, status=2, properties={"sasl.pasword": "a"})
    assert "job.yaml:" in unknown
    assert "did you mean `sasl.password`" in unknown
    unsafe = refusal(weir, topic, status=2, properties={"auto.offset.reset": "latest"})
    assert "on_missing_offset" in unsafe


def test_status_shows_lag_and_a_topic_that_has_gone(cluster: Cluster, kafka: Kafka) -> None:
    topic = kafka.topic()
    topic.send(numbered(0, 10_000))
    cluster.add_taskmanagers(1)
    job = cluster.submit(copy_job(topic.source(columns=NUMBERS, rate=10)))
    cluster.wait_for_status(
        job, "lag", lambda now: (now["operators"][0].get("lag_rows") or 0) > 9000
    )

    topic.delete()
    gone = f"{topic.name} does not exist"
    cluster.wait_for_status(job, "a warning", lambda now: gone in str(now["warnings"]))
