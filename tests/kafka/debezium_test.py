"""The messages that Debezium sent, with their keys and tombstones, in Kafka."""

import json

import pytest

from debezium.recordings import KEY, columns_of, final_table, messages, reported
from harness import Json, Weir
from harness.kafka import Kafka, Topic


def items(topic: Topic, columns: str, options: Json) -> str:
    place = {"topic": topic.name, "properties.bootstrap.servers": topic.source()["brokers"]}
    every = place | {"scan.bounded.mode": "latest-offset", "key.format": "json"} | options
    listed = ", ".join(f"'{key}' = '{value}'" for key, value in every.items())
    return f"CREATE TABLE items ({columns}{KEY}) WITH ({listed});"


@pytest.mark.parametrize("recording", ["postgres", "postgres-full", "postgres-toast", "mysql"])
def test_events_give_the_table(weir: Weir, kafka: Kafka, recording: str) -> None:
    topic = kafka.topic()
    for _, key, value in messages(recording):
        topic.send([None if value == "null" else value.encode()], key=key)
    options = {"connector": "kafka", "scan.startup.mode": "earliest-offset", "key.fields": "id"}
    source = items(topic, columns_of(recording), options | {"value.format": "debezium-json"})
    assert final_table(weir, source) == reported(recording)


@pytest.mark.parametrize("tombstone", [None, b'{"schema":null,"payload":null}'])
def test_rows_in_envelopes_are_upserts(weir: Weir, kafka: Kafka, tombstone: bytes | None) -> None:
    """Each event is cut down to its after image, as Debezium's ExtractNewRecordState does."""
    topic = kafka.topic()
    for _, key, value in messages("postgres"):
        if (event := json.loads(value)) is None:
            topic.send([tombstone], key=key)
        elif row := event["payload"]["after"]:
            topic.send([{"schema": event["schema"]["fields"][1], "payload": row}], key=key)
    options = {"connector": "upsert-kafka", "value.format": "json"}
    assert final_table(weir, items(topic, columns_of("postgres"), options)) == reported("postgres")


def test_a_key_may_name_its_fields_in_upper_case(weir: Weir, kafka: Kafka) -> None:
    topic = kafka.topic()
    topic.send([{"n": 2}], key='{"ID":1}')
    options = {"connector": "upsert-kafka", "value.format": "json"}
    source = items(topic, "id INT, n INT", options | {"value.fields-include": "EXCEPT_KEY"})
    assert final_table(weir, source) == [{"id": 1, "n": 2}]
