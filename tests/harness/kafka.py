"""The test broker, as a producer, a reader and an administrator see it."""

import json
import secrets
import socket
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewPartitions, NewTopic

from harness.waiting import PATIENCE_S, wait_for
from harness.weir import Json

# A row is sent as JSON, and None as a tombstone.
Value = Json | bytes | None

# Kafka's numbers for kinds of request, of resource and of operation.
DELETE_RECORDS, CREATE_ACLS, ALTER_CLIENT_QUOTAS = 21, 30, 49
RESOURCES = {"topic": 2, "group": 3, "transactional_id": 5}
OPERATIONS = {"Read": 3, "Write": 4, "Create": 5, "Describe": 8, "DescribeConfigs": 10}


def _text(text: str) -> bytes:
    return struct.pack(">h", len(text)) + text.encode()


class Kafka:
    """Tests share it, so each makes topics and groups with names of its own."""

    def __init__(self, description: Path, settings: Json | None = None) -> None:
        # The addresses `plaintext`, `sasl` and `tls`; `user`, `password` and `ca_file`.
        self.about: dict[str, str] = json.loads(description.read_text())
        self.folder = description.parent
        self.settings = {"bootstrap.servers": self.about["plaintext"], "log_level": 3}
        self.settings |= settings or {}
        self.admin = AdminClient(self.settings)

    def topic(
        self, partitions: int = 1, name: str | None = None, config: Json | None = None
    ) -> "Topic":
        topic = Topic(self, name or f"views-{secrets.token_hex(4)}")
        topic.create(partitions, config)
        return topic

    def signed_in(self, user: str, mechanism: str = "PLAIN") -> Json:
        """The keys by which a job file reaches the broker as `user`."""
        properties = {"security.protocol": "sasl_plaintext", "sasl.mechanism": mechanism}
        properties |= {"sasl.username": user, "sasl.password": self.about["password"]}
        return {"brokers": self.about["sasl"], "properties": properties}

    def allow_guest(self, resource: str, prefix: str, *operations: str) -> None:
        """Lets the user `guest` do these to the resources whose names start with `prefix`."""
        prefixed, allow = 4, 3
        where = bytes([RESOURCES[resource], *_text(prefix), prefixed])
        who = _text("User:guest") + _text("*")
        entries = [where + who + bytes([OPERATIONS[name], allow]) for name in operations]
        answer = self.ask(CREATE_ACLS, 1, struct.pack(">i", len(entries)) + b"".join(entries))
        assert answer[12:14] == bytes(2), answer

    def set_quota(self, client_id: str, key: str, bytes_per_second: int) -> None:
        one = struct.pack(">i", 1)
        entity = one + _text("client-id") + _text(client_id)
        change = one + _text(key) + struct.pack(">d?", bytes_per_second, False)
        answer = self.ask(ALTER_CLIENT_QUOTAS, 0, one + entity + change + b"\0")
        assert answer[12:14] == bytes(2), answer

    def ask(self, kind: int, version: int, body: bytes) -> bytes:
        """Makes a request for which the client has no call."""
        request = struct.pack(">hhih", kind, version, 1, -1) + body
        host, port = self.about["plaintext"].split(":")
        with socket.create_connection((host, int(port)), PATIENCE_S) as broker:
            broker.sendall(struct.pack(">i", len(request)) + request)
            answer = broker.makefile("rb")
            return answer.read(struct.unpack(">i", answer.read(4))[0])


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

    def create(
        self, partitions: int, config: Json | None = None, brokers: Iterable[int] = (1,)
    ) -> None:
        places = [list(brokers)] * partitions
        request = NewTopic(self.name, partitions, replica_assignment=places, config=config or {})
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
        """Deletes the start of partition 0, as retention would."""
        request = _text(self.name) + struct.pack(">iiqi", 1, 0, offset, 30_000)
        answer = self._kafka.ask(DELETE_RECORDS, 0, struct.pack(">i", 1) + request)
        assert struct.unpack(">qh", answer[-10:]) == (offset, 0)

    def configure(self, config: Json) -> None:
        """Replaces the topic's own settings, and returns once the broker tells of them."""
        resource = ConfigResource("topic", self.name, config)
        self._kafka.admin.alter_configs([resource])[resource].result()
        wait_for("the new settings", lambda: config.items() <= self.config().items())

    def config(self) -> Json:
        resource = ConfigResource("topic", self.name)
        entries = self._kafka.admin.describe_configs([resource])[resource].result()
        return {name: entry.value for name, entry in entries.items()}

    def segment(self, broker: Path | None = None) -> Path:
        """The file in which a broker keeps the start of partition 0."""
        return (broker or self._kafka.folder) / f"data/log/{self.name}-0/{0:020}.log"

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
