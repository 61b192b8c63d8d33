"""SQL tables in Kafka."""

import json

import pytest

from harness import Json, Weir, wait_for
from harness.kafka import Kafka, Topic
from harness.kafka_jobs import table

BOUNDED = {"scan.startup.mode": "earliest-offset", "scan.bounded.mode": "latest-offset"}
UPSERTS = {"connector": "upsert-kafka", "key.format": "json", "value.format": "json"}
TOTALS = "k STRING, total INT, PRIMARY KEY (k) NOT ENFORCED"


def printed(weir: Weir, script: str, columns: str, query: str) -> list[str]:
    script += f"CREATE TABLE shown ({columns}) WITH ('connector' = 'print');\n"
    job = weir.write("show.sql", f"{script}INSERT INTO shown {query};")
    return weir.run("run", job).stdout.splitlines()


def test_keys_and_metadata_are_read_and_written(weir: Weir, kafka: Kafka) -> None:
    source, target = kafka.topic(), kafka.topic(2)
    source.send([{"n": 1}, None, {"n": 2}], key="a", timestamp=1767225600123, headers={"h": "v"})
    columns = "k STRING, n INT, ts TIMESTAMP(3) METADATA FROM 'timestamp', "
    columns += "headers MAP<STRING, BYTES> METADATA, `offset` BIGINT METADATA VIRTUAL"
    keyed = {"format": "json", "key.fields": "k", "value.fields-include": "EXCEPT_KEY"}
    script = table("t", columns, source, keyed | BOUNDED | {"key.format": "raw"})
    script += table(
        "o", columns, target, keyed | {"key.format": "json", "sink.partitioner": "fixed"}
    )
    script += "INSERT INTO o SELECT k, CAST(n + 10 * `offset` AS INT), ts, headers FROM t;"
    weir.run("run", weir.write("job.sql", script))
    found = [
        (m.partition(), m.key(), m.value(), m.timestamp()[1], m.headers()) for m in target.read()
    ]
    assert found == [
        (0, b'{"k":"a"}', value, 1767225600123, [("h", b"v")])
        for value in (b'{"n":1}', b'{"n":22}')
    ]


def test_a_timestamp_that_kafka_cannot_hold_is_refused(weir: Weir, kafka: Kafka) -> None:
    columns = "n INT, ts TIMESTAMP(3) METADATA FROM 'timestamp'"
    script = table("o", columns, kafka.topic(), {"format": "json"})
    script += "INSERT INTO o VALUES (1, TIMESTAMP '1969-07-20 20:17:00');"
    assert "1969-07-20" in weir.run("run", weir.write("job.sql", script), status=1).stderr


def test_reading_starts_and_ends_where_the_table_says(weir: Weir, kafka: Kafka) -> None:
    topic = kafka.topic()
    topic.send({"n": n} for n in range(5))
    span = {"format": "json"}
    for side, offset in (("startup", 1), ("bounded", 3)):
        span[f"scan.{side}.mode"] = "specific-offsets"
        span[f"scan.{side}.specific-offsets"] = f"partition:0,offset:{offset}"
    script = table("t", "n INT", topic, span)
    assert printed(weir, script, "n INT", "SELECT n FROM t") == ["+I[1]", "+I[2]"]

    fresh = table("t", "n INT", topic, {"format": "json", "properties.group.id": topic.name})
    result = weir.start("run", weir.write("job.sql", fresh + "SELECT n FROM t")).wait()
    assert result.status != 0 and "properties.auto.offset.reset" in result.stderr


def test_jaas_signs_in_with_a_secret(weir: Weir, kafka: Kafka) -> None:
    topic = kafka.topic()
    topic.send([{"n": 1}])
    weir.env["PASSWORD"] = kafka.about["password"]
    login = "org.apache.kafka.common.security.plain.PlainLoginModule required "
    login += f'username="{kafka.about["user"]}" password="${{secret:PASSWORD}}";'
    properties = {"bootstrap.servers": kafka.about["sasl"], "sasl.jaas.config": login}
    properties |= {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN"}
    options = {f"properties.{key}": value for key, value in properties.items()}
    script = table("t", "n INT", topic, options | BOUNDED | {"format": "json"})
    assert printed(weir, script, "n INT", "SELECT n FROM t") == ["+I[1]"]


def test_debezium_becomes_upserts_and_tombstones_and_back(weir: Weir, kafka: Kafka) -> None:
    changes, totals = kafka.topic(), kafka.topic()
    one, two = {"k": "a", "n": 1}, {"k": "b", "n": 1}
    changes.send([{"after": one, "op": "c"}, {"before": one, "after": two, "op": "u"}, None])
    script = table("t", "k STRING, n INT", changes, BOUNDED | {"format": "debezium-json"})
    script += table("o", TOTALS, totals, UPSERTS | {"scan.bounded.mode": "latest-offset"})
    weir.run(
        "run", weir.write("job.sql", script + "INSERT INTO o SELECT k, SUM(n) FROM t GROUP BY k;")
    )
    assert [(message.key(), message.value()) for message in totals.read()] == [
        (b'{"k":"a"}', b'{"k":"a","total":1}'),
        (b'{"k":"b"}', b'{"k":"b","total":1}'),
        (b'{"k":"a"}', None),
    ]
    rows = printed(weir, script, "k STRING, total INT", "SELECT * FROM o")
    assert rows == ["+I[a, 1]", "+I[b, 1]", "-D[a, 1]"]


def changes_of(kafka: Kafka, *images: tuple[Json | None, Json | None]) -> Topic:
    topic = kafka.topic()
    topic.send(
        {"before": old, "after": new, "op": "d" if not new else "u" if old else "c"}
        for old, new in images
    )
    return topic


def upserted(
    weir: Weir, kafka: Kafka, changes: Topic, query: str, options: Json, *flags: str
) -> list[int | None]:
    """The total of each message that the query writes, or None for a tombstone."""
    totals = kafka.topic()
    columns = "k STRING, n INT, PRIMARY KEY (k) NOT ENFORCED"
    script = table("t", columns, changes, BOUNDED | {"format": "debezium-json"} | options)
    script += table("o", TOTALS, totals, UPSERTS)
    weir.run("run", weir.write("job.sql", f"{script}INSERT INTO o {query};"), *flags)
    return [each.value() and json.loads(each.value())["total"] for each in totals.read()]


@pytest.mark.parametrize("batch_rows", ["1", "100"])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT k, n FROM t",
        "SELECT k, n FROM t WHERE n > 0",
        "SELECT k, SUM(n) FROM t GROUP BY k",
        "SELECT t.k, n FROM t JOIN (SELECT DISTINCT k FROM t) u ON t.k = u.k",
        "SELECT k, n FROM t ORDER BY n LIMIT 5",
    ],
)
def test_an_update_is_one_upsert(weir: Weir, kafka: Kafka, query: str, batch_rows: str) -> None:
    one, two, three = ({"k": "a", "n": n} for n in (1, 2, 3))
    changes = changes_of(kafka, (None, one), (one, two), (two, three))
    totals = upserted(weir, kafka, changes, query, {}, "--batch-size", batch_rows)
    assert None not in totals
    assert totals[-1] == 3


def test_a_delete_of_a_row_never_read_reaches_an_upsert_sink(weir: Weir, kafka: Kafka) -> None:
    changes = changes_of(kafka, ({"k": "a"}, None))
    assert upserted(weir, kafka, changes, "SELECT k, n FROM t", {}) == [None]


def test_an_update_that_is_set_aside_leaves_no_old_row(weir: Weir, kafka: Kafka) -> None:
    one, zero = {"k": "a", "n": 1}, {"k": "a", "n": 0}
    changes = changes_of(kafka, (None, one), (one, zero))
    skip = {"weir.on-bad-row": "skip"}
    assert upserted(weir, kafka, changes, "SELECT k, 10 / n FROM t", skip) == [10, None]


def test_changes_read_from_the_middle_may_lack_their_rows(weir: Weir, kafka: Kafka) -> None:
    one, two = {"n": 1}, {"n": 2}
    changes = changes_of(kafka, (None, one), (None, two), (one, None))
    start = {"scan.startup.mode": "specific-offsets", "format": "debezium-json"}
    start["scan.startup.specific-offsets"] = "partition:0,offset:1"
    script = table("t", "n INT", changes, BOUNDED | start) + "SELECT SUM(n), COUNT(*) FROM t;"
    result = weir.run("run", weir.write("job.sql", script))
    assert [line.replace(" ", "") for line in result.stdout.splitlines() if "| +" in line] == [
        "|+I|2|1|"
    ]
    assert "1 unmatched retraction" in result.stderr


def test_upserts_are_written_exactly_once_across_a_kill(weir: Weir, kafka: Kafka) -> None:
    source, totals = kafka.topic(), kafka.topic(2)
    source.send({"k": f"k{n % 3}", "n": 1} for n in range(600))
    script = "SET 'execution.checkpointing.interval' = '200 ms';\n"
    script += table("t", "k STRING, n INT", source, BOUNDED | {"format": "json", "weir.rate": 200})
    script += table("o", TOTALS, totals, UPSERTS | {"sink.delivery-guarantee": "exactly-once"})
    job = weir.write("job.sql", script + "INSERT INTO o SELECT k, SUM(n) FROM t GROUP BY k;")
    running = weir.start("run", job, "-p", "2", "--storage", "state")
    wait_for("a commit", totals.read)
    running.kill()
    weir.run("run", job, "--storage", "state")
    rows = [json.loads(message.value()) for message in totals.read()]
    for key in ("k0", "k1", "k2"):
        assert [row["total"] for row in rows if row["k"] == key] == list(range(1, 201))


def test_seconds_where_milliseconds_belong(weir: Weir, kafka: Kafka) -> None:
    topic = kafka.topic()
    start = {"scan.startup.mode": "timestamp", "scan.startup.timestamp-millis": "1767225600"}
    script = table("t", "s BIGINT", topic, start | {"format": "json"}) + "SELECT s FROM t"
    assert "1767225600000" in weir.run("check", weir.write("job.sql", script), status=2).stderr

    topic.send([{"s": 1767225600}])
    columns = "s BIGINT, ts AS TO_TIMESTAMP_LTZ(s, 3), WATERMARK FOR ts AS ts"
    script = table("t", columns, topic, {"format": "json", "scan.startup.mode": "earliest-offset"})
    script += "SELECT COUNT(*) FROM t GROUP BY TUMBLE(ts, INTERVAL '1' MINUTE)"
    weir.start("run", weir.write("job.sql", script)).wait_for_log("TO_TIMESTAMP_LTZ(x, 0)")
