"""Small jobs between topics and files, in both syntaxes."""

import json
from typing import Any

from harness.jobs import copy_job
from harness.kafka import Topic
from harness.weir import Json, Weir

NUMBERS = {"n": "int"}


def numbered(first: int, end: int) -> list[Json]:
    return [{"n": n} for n in range(first, end)]


def reading_job(weir: Weir, topic: Topic, /, **keys: Any) -> str:
    """Copies the topic's numbers to the folder `out`."""
    source = topic.source(**{"columns": NUMBERS, **keys})
    source = {key: value for key, value in source.items() if value is not None}
    return weir.write("job.yaml", copy_job(source))


def writing_job(weir: Weir, rows: list[Json], columns: Json, sinks: Json) -> str:
    """Reads `rows` from a file, as the source `rows`."""
    weir.write("in.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    source = {"connector": "file", "path": "in.jsonl", "columns": columns}
    return weir.write("job.yaml", {"name": "load", "sources": {"rows": source}, "sinks": sinks})


def table(name: str, columns: str, topic: Topic, options: Json) -> str:
    place = {"topic": topic.name, "properties.bootstrap.servers": topic.source()["brokers"]}
    every = {"connector": "kafka", **place, **options}
    listed = ", ".join(f"'{key}' = '{value}'" for key, value in every.items())
    return f"CREATE TABLE {name} ({columns}) WITH ({listed});\n"


def numbers_in(target: Topic) -> list[int]:
    return [json.loads(message.value())["n"] for message in target.read()]


def numbers_out(weir: Weir, folder: str = "out") -> list[int]:
    return sorted(row["n"] for row in weir.committed(folder))
