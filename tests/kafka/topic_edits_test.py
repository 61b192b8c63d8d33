"""When a source's topics are edited, those that it still reads keep their offsets."""

import secrets

import pytest

from harness import Cluster, Json, Weir, wait_for
from harness.jobs import copy_job, table
from harness.kafka import Kafka, Topic


def make_topics(kafka: Kafka) -> tuple[str, Topic, Topic]:
    prefix = f"edits-{secrets.token_hex(4)}-"
    return prefix, kafka.topic(2, f"{prefix}a"), kafka.topic(1, f"{prefix}b")


def copied(weir: Weir, count: int) -> list[int]:
    return sorted(row["n"] for row in weir.wait_for_rows("out", count))


@pytest.mark.parametrize(("start", "backlog"), [("earliest", [10]), ("latest", [])])
def test_a_topic_is_added_and_another_removed(
    weir: Weir, cluster: Cluster, kafka: Kafka, start: str, backlog: list[int]
) -> None:
    def reading(*topics: Topic) -> Json:
        names = [topic.name for topic in topics]
        return copy_job(a.source(topic=names, start=start, columns={"n": "int"}), parallelism=2)

    cluster.add_taskmanagers(1, slots=2)
    _, a, b = make_topics(kafka)
    b.send([{"n": 10}])
    job = cluster.submit(reading(a))
    a.send([{"n": 1}])
    assert copied(weir, 1) == [1]
    savepoint = cluster.run("stop", job).stdout.strip()

    a.send([{"n": 2}], partition=1)
    job = cluster.submit(reading(a, b), "--from", savepoint)
    b.send([{"n": 20}])
    assert copied(weir, 3 + len(backlog)) == [1, 2, *backlog, 20]

    cluster.run("update", job, weir.write("edited.yaml", reading(b)))
    a.send([{"n": 3}])
    b.send([{"n": 30}])
    assert copied(weir, 4 + len(backlog)) == [1, 2, *backlog, 20, 30]
    splits = cluster.status(job)["operators"][0]["splits"]
    assert [split["name"] for split in splits] == [f"{b.name} partition 0"]


def test_a_total_goes_on_under_a_wider_pattern(weir: Weir, cluster: Cluster, kafka: Kafka) -> None:
    def script(topics: str) -> str:
        return weir.write(
            "total.sql",
            "SET 'execution.checkpointing.interval' = '200 ms';"
            f"CREATE TABLE s (n INT) WITH ('connector' = 'kafka', {topics}, 'format' = 'json', "
            f"'properties.bootstrap.servers' = '{kafka.about['plaintext']}', "
            "'scan.startup.mode' = 'earliest-offset');"
            f"{table('o', 'n INT', 'out', 'debezium-json')}INSERT INTO o SELECT SUM(n) FROM s;",
        )

    def totals() -> list[int]:
        return [row["after"]["n"] for row in weir.committed("out") if row["after"]]

    cluster.add_taskmanagers(1)
    prefix, a, b = make_topics(kafka)
    a.send([{"n": 1}])
    b.send([{"n": 10}])
    job = cluster.run("submit", script(f"'topic-pattern' = '{prefix}a'")).stdout.strip()
    weir.wait_for_rows("out", 1)
    cluster.run("update", job, script(f"'topic-pattern' = '{prefix}.*'"), "--allow-dropped-state")
    a.send([{"n": 100}])
    wait_for("all three rows", lambda: max(totals()) >= 111)
    assert max(totals()) == 111
