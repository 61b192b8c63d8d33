"""The stream of views that goes into Kafka, and the job that model.py describes."""

import contextlib
import itertools
import json
import threading
import time
from collections.abc import Callable, Iterator
from typing import Self

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

from faults import model
from faults.model import View
from faults.stack import Stack
from harness import Json, wait_for
from harness.jobs import START_MS, file_sink
from harness.kafka import Kafka, Topic
from harness.waiting import PATIENCE_S

PARTITIONS = 4
PARALLELISM = 3
ROWS_PER_SECOND = 1000 // model.STEP_MS
CLOSING_VIEW = View(id=-1, page=0, visitor=0, ts=START_MS + 365 * 86_400_000)


class Ends:
    """Tells how far a topic can be read by a consumer of committed messages."""

    def __init__(self, kafka: Kafka, topic: Topic) -> None:
        settings = {"group.id": "ends", "isolation.level": "read_committed"}
        self._consumer = Consumer(kafka.settings | settings)
        self._asked = [TopicPartition(topic.name, number, -1) for number in range(PARTITIONS)]

    def offsets(self) -> list[int] | None:
        """None while the broker does not tell."""
        with contextlib.suppress(KafkaException):
            ends = [end.offset for end in self._consumer.offsets_for_times(self._asked, 1)]
            return ends if min(ends) >= 0 else None
        return None


class Feed:
    """Sends views at a steady rate within a `with` block, whatever happens to the broker.

    A page keeps to one partition, so the order of its views is certain.
    """

    def __init__(self, kafka: Kafka, seed: int) -> None:
        self.topic = kafka.topic(PARTITIONS, "views")
        self.sent = 0
        self._seed = seed
        self._ends = Ends(kafka, self.topic)
        self._errors: list[object] = []
        settings = {"enable.idempotence": True, "message.timeout.ms": 0, "linger.ms": 20}
        settings |= {"queue.buffering.max.messages": 10_000_000, "delivery.report.only.error": True}
        self._producer = Producer(kafka.settings | settings)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def finish(self) -> Iterator[View]:
        """Stops, closes every window, and returns the views that were sent."""
        self.__exit__()
        count = self.sent
        for partition in range(PARTITIONS):
            self._send(CLOSING_VIEW, partition)
        assert self._producer.flush(PATIENCE_S) == 0, "the broker does not take the input"
        assert not self._errors, f"the broker refused input: {self._errors[0]}"
        held = sum(wait_for("the ends of the input", self._ends.offsets))
        assert held == self.sent, f"the broker holds {held} views of the {self.sent} sent"
        return itertools.islice(model.views(self._seed), count)

    def _run(self) -> None:
        views, began = model.views(self._seed), time.monotonic()
        while not self._stopping.wait(0.2):
            due = int((time.monotonic() - began) * ROWS_PER_SECOND)
            for view in itertools.islice(views, due - self.sent):
                self._send(view, view.page % PARTITIONS)
            self._producer.poll(0)

    def _send(self, view: View, partition: int) -> None:
        value = json.dumps(view._asdict())
        self._producer.produce(self.topic.name, value, partition=partition, on_delivery=self._note)
        self.sent += 1

    def _note(self, error: object, _: object) -> None:
        self._errors.append(error)


def _operators() -> Json:
    every_view = {"type": "global", "trigger": {"type": "count", "count": 1}}
    sliding = {"type": "sliding", "size": f"{model.SIZE_MS}ms", "slide": f"{model.SLIDE_MS}ms"}
    session = {"type": "session", "gap": f"{model.GAP_MS}ms"}
    totals = {"views": "count(*)", "total": "sum(id)", "visitors": "count(distinct visitor)"}
    operators: Json = {}
    for kind, window in (("running", every_view), ("sliding", sliding), ("session", session)):
        timed = window is not every_view
        operators[f"{kind}_window"] = {
            "input": "views",
            "where": f"id <> {CLOSING_VIEW.id}",
            "key_by": ["page"],
            "window": window,
            "aggregate": totals if timed else totals | {"latest": "last_value(ts)"},
        }
        identity = {"kind": f"'{kind}'", "page": "page"}
        identity["moment"] = "window_start" if timed else "latest"
        operators[kind] = {"input": f"{kind}_window", "select": identity | {c: c for c in totals}}
    return operators


class Job:
    """Writes its results to a topic and to a folder, both called `name`."""

    def __init__(self, stack: Stack, feed: Feed, name: str, checkpoint: Json) -> None:
        self.name = name
        self.id = ""
        self._stack = stack
        self._feed = feed
        self._checkpoint = checkpoint
        self._topic = stack.kafka.topic(PARTITIONS, name)
        self._ends = Ends(stack.kafka, self._topic)

    def submit(self, start: str = "earliest") -> None:
        columns = {"id": "bigint", "page": "bigint", "visitor": "bigint", "ts": "timestamp"}
        event_time = {"column": "ts", "out_of_order": f"{model.OUT_OF_ORDER_MS}ms"}
        source = self._feed.topic.source(columns=columns, time=event_time, start=start)
        source |= {"group": self.name, "properties": {"fetch.wait.max.ms": 200}}  # Saves CPU.
        results = {"input": ["running", "sliding", "session"]}
        properties = {"transaction.timeout.ms": 5000}  # Some outages are longer.
        job = {
            "name": self.name,
            "parallelism": PARALLELISM,
            "checkpoint": self._checkpoint,
            "sources": {"views": source},
            "operators": _operators(),
            "sinks": {
                "topic": self._topic.sink("", key=["page"], properties=properties) | results,
                "files": file_sink("", f"{self._stack.place.url}/{self.name}") | results,
            },
        }
        weir = self._stack.weir
        self.id = weir.run("submit", weir.write(f"{self.name}.yaml", job)).stdout.strip()

    def wait_for(self, what: str, holds: Callable[[Json], object]) -> Json:
        """Waits until `holds` is true of the job's status, and returns that status."""
        latest: Json = {}

        def reached() -> object:
            nonlocal latest
            self._stack.supervise()
            status = self._stack.status(self.id)
            latest = status or {"state": "unknown", "why": "no JobManager leads", "warnings": []}
            return status and holds(status)

        try:
            wait_for(f"{self.name} {what}", reached)
        except AssertionError as error:
            told = {key: latest[key] for key in ("state", "why", "warnings") if key in latest}
            raise AssertionError(f"{error}\nThe job's last status: {json.dumps(told)}") from None
        return latest

    def await_progress(self) -> Json:
        """Waits until a checkpoint has all input so far, and Kafka shows more output than now."""
        sent = self._feed.sent
        before = wait_for("the broker to answer", self._ends.offsets)

        def has_advanced(status: Json) -> bool:
            if status["state"] != "RUNNING" or checkpointed(status, "read") <= sent:
                return False
            after = self._ends.offsets() or before
            return all(now > then for now, then in zip(after, before, strict=True))

        return self.wait_for("to make progress", has_advanced)

    def cancel(self) -> None:
        self._stack.weir.run("cancel", self.id)

    def topic_rows(self) -> Iterator[bytes]:
        return (message.value() for message in self._topic.read())

    def file_rows(self) -> Iterator[bytes]:
        place = self._stack.place
        for path in place.files(self.name):
            if path.rpartition("/")[2][0] not in "._":
                yield from place.read(path).splitlines()


def checkpointed(status: Json, count: str) -> int:
    """The rows `read` or `written` as of the latest checkpoint."""
    return int((status["checkpoints"]["counts"] or {}).get(count, 0))
