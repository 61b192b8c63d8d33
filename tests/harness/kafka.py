"""The test broker, as a producer, a reader and an administrator see it."""

import json
import secrets
import socket
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

from harness.waiting import PATIENCE_S, wait_for
from harness.weir import Json

# A row is sent as JSON, and None as a tombstone.
Value = Json | bytes | None


class Kafka:
    """Tests share it, so each makes topics and groups with names of its own."""

    def __init__(self, description: Path, settings: Json | None = None) -> None:
        # The addresses `plaintext`, `sasl` and `tls`; `user`, `password` and `ca_file`.
        self.about: dict[str, str] = json.loads(description.read_text())
        self.settings = {"bootstrap.servers": self.about["plaintext"], "log_level": 3}
        self.settings |= settings or {}
        self.admin = AdminClient(self.settings)

    def topic(
        self, partitions: int = 1, name: str | None = None, config: Json | None = None
    ) -> "Topic":
        topic = Topic(self, name or f"views-{secrets.token_hex(4)}")
        topic.create(partitions, config)
        return topic


class Topic:
    """A topic, and the consumer group of the same name."""

    def __init__(self, kafka: Kafka, name: str) -> None:
        self.name = name
        self._kafka = kafka

    def source(self, **keys: Any) -> Json:
        """The keys by which a job file reads the topic, and `keys`."""
        place = {"brokers": self._kafka.about["plaintext"], "topic": self.name, "group": self.name}
        return {"connector": "kafka", **place, "format": "json", **keys}

    def sink(self, source: str, **keys: Any) -> Json:
        """The keys by which a job file writes `source` to the topic, and `keys`."""
        place = {"brokers": self._kafka.about["plaintext"], "topic": self.name}
        return {"input": source, "connector": "kafka", **place, **keys}

    def read(self) -> list[Any]:
        """The committed messages, once every transaction that is open now has ended."""
        settings = self._kafka.settings | {"group.id": self.name, "enable.auto.commit": False}
        settings |= {"fetch.wait.max.ms": 10}
        scout = Consumer(settings | {"isolation.level": "read_uncommitted"})
        numbers = scout.list_topics(self.name).topics[self.name].partitions
        asked = [TopicPartition(self.name, number, -1) for number in numbers]
        unread = {end.partition: end.offset for end in scout.offsets_for_times(asked)}
        reader = Consumer(
            settings | {"isolation.level": "read_committed", "enable.partition.eof": True}
        )
        reader.list_topics(self.name)
        reader.assign([TopicPartition(self.name, number, 0) for number in numbers])
        messages = []

        def at_end() -> bool:
            while unread and (message := reader.poll(0.05)) is not None:
                if not message.error():
                    messages.append(message)
                    continue
                assert message.error().name() == "_PARTITION_EOF", message.error()
                if message.offset() >= unread.get(message.partition(), 0):
                    unread.pop(message.partition(), None)
            return not unread

        wait_for(f"the transactions in {self.name} to end", at_end)
        return messages

    def create(self, partitions: int, config: Json | None = None) -> None:
        request = NewTopic(self.name, partitions, 1, config=config or {})
        self._kafka.admin.create_topics([request])[self.name].result()
        self._connect(partitions)

    def grow(self, partitions: int) -> None:
        request = NewPartitions(self.name, partitions)
        self._kafka.admin.create_partitions([request])[self.name].result()
        self._connect(partitions)

    def delete(self) -> None:
        self._kafka.admin.delete_topics([self.name])[self.name].result()
        wait_for("the topic to go", lambda: self.name not in self._kafka.admin.list_topics().topics)

    def send(self, values: Iterable[Value], partition: int = 0, **fields: Any) -> None:
        """Returns once the broker has them all. `fields` may give a `key` and a `timestamp`."""
        self._send(self._producer, values, partition, fields)

    def begin_transaction(self, values: Iterable[Value]) -> Any:
        """Sends to partition 0, and returns the producer that is to commit or abort."""
        producer = Producer(self._kafka.settings | {"transactional.id": self.name})
        producer.init_transactions(PATIENCE_S)
        producer.list_topics(self.name)
        producer.begin_transaction()
        self._send(producer, values, 0, {})
        return producer

    def delete_before(self, offset: int) -> None:
        """Deletes the start of partition 0, as retention would. The client has no call for it."""
        name = self.name.encode()
        header = struct.pack(">hhih", 21, 0, 1, -1)  # DeleteRecords, version 0.
        request = header + struct.pack(
            f">ih{len(name)}siiqi", 1, len(name), name, 1, 0, offset, 30_000
        )
        host, port = self._kafka.about["plaintext"].split(":")
        with socket.create_connection((host, int(port)), PATIENCE_S) as broker:
            broker.sendall(struct.pack(">i", len(request)) + request)
            answer = broker.makefile("rb")
            (size,) = struct.unpack(">i", answer.read(4))
            assert struct.unpack(">qh", answer.read(size)[-10:]) == (offset, 0)

    def committed(self, partition: int = 0) -> int | None:
        """The group's offset."""
        try:
            (found,) = self._consumer.committed([TopicPartition(self.name, partition)], PATIENCE_S)
        except KafkaException:  # The group's coordinator is still starting.
            return None
        return int(found.offset) if found.offset >= 0 else None

    def _connect(self, partitions: int) -> None:
        """Waits until every partition serves. Clients are made anew, so none has stale ideas."""

        def serves() -> bool:
            if len(self._consumer.list_topics(self.name).topics[self.name].partitions) < partitions:
                return False
            try:
                asked = [TopicPartition(self.name, number, -1) for number in range(partitions)]
                return all(found.offset >= 0 for found in self._consumer.offsets_for_times(asked))
            except KafkaException:
                return False

        self._consumer = Consumer(self._kafka.settings | {"group.id": self.name})
        wait_for(f"{self.name} to serve", serves)
        self._producer = Producer(self._kafka.settings | {"max.in.flight": 1, "linger.ms": 2})
        self._producer.list_topics(self.name)

    def _send(self, producer: Any, values: Iterable[Value], partition: int, fields: Json) -> None:
        errors = []

        def note(error: object, _: object) -> None:
            if error:
                errors.append(error)

        for count, value in enumerate(values, 1):
            payload = json.dumps(value) if isinstance(value, dict) else value
            producer.produce(self.name, payload, partition=partition, on_delivery=note, **fields)
            if count % 50_000 == 0:
                producer.flush(PATIENCE_S)
        assert producer.flush(PATIENCE_S) == 0 and not errors, errors
