"""Reads the recordings, and compares rows with what their databases reported."""

import json
import re
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from harness import Json, Weir

RECORDED = Path(__file__).parent / "recorded"
KEY = ", PRIMARY KEY (id) NOT ENFORCED"
COLUMNS = {
    "postgres": """id INT, name STRING, price DECIMAL(10, 2), ratio DECIMAL(12, 4),
        big DECIMAL(30, 4), active BOOLEAN, born DATE, alarm TIME(3), alarm_ms TIME(3),
        alarm_zoned TIME, seen TIMESTAMP(6), seen_ms TIMESTAMP(3), paid TIMESTAMP_LTZ(6),
        prices ARRAY<DECIMAL(6, 2)>, `days` ARRAY<DATE>, weight FLOAT""",
    "postgres-toast": """id INT, likes INT, body STRING, image BYTES, document STRING,
        tags ARRAY<STRING>, counts ARRAY<INT>, totals ARRAY<BIGINT>, tokens ARRAY<STRING>,
        labels STRING, `days` ARRAY<DATE>""",
    "mysql": """id INT, name STRING, price DECIMAL(10, 2), active BOOLEAN, flag BOOLEAN, born DATE,
        alarm TIME(3), seen TIMESTAMP(0), seen_us TIMESTAMP(6), paid TIMESTAMP_LTZ(3), made INT,
        size STRING""",
}
TIME = re.compile(r"(?:(\d{4}-\d\d-\d\d)[T ])?(\d\d:\d\d:\d\d)(?:\.(\d+))?(?:Z|\+00:00)?")


class Message(NamedTuple):
    topic: str
    key: str  # This and the next are "null" where there is none.
    value: str


def messages(recording: str) -> list[Message]:
    lines = (RECORDED / f"{recording}.messages").read_text("utf-8").splitlines()
    return [Message(*line.split("\t")) for line in lines]


def columns_of(recording: str) -> str:
    return COLUMNS[recording.removesuffix("-full")]


def without_schema(text: str) -> str:
    """What Kafka Connect writes under schemas.enable=false."""
    return text if text == "null" else text.partition(',"payload":')[2].removesuffix("}")


def parse(line: str) -> Json:
    """Keeps every digit of a number, and spells each time in one way."""

    def with_plain_times(fields: Json) -> Json:
        return {name: plain_time(value) for name, value in fields.items()}

    def plain_time(value: Any) -> Any:
        time = TIME.fullmatch(value) if isinstance(value, str) else None
        return (time[1], time[2], (time[3] or "").rstrip("0")) if time else value

    row: Json = json.loads(line, parse_float=Decimal, object_hook=with_plain_times)
    return row


def reported(recording: str, names: Iterable[str] = ()) -> list[Json]:
    """The database's rows by id, with the columns in `names`, or else all."""
    rows = map(parse, (RECORDED / f"{recording}.jsonl").read_text("utf-8").splitlines())
    return [{name: row[name] for name in names or row} for row in rows]


def final_table(weir: Weir, source: str, query: str = "SELECT * FROM items") -> list[Json]:
    """Runs a query over the table that `source` declares, and replays the changes that it gives."""
    sink = "'connector' = 'filesystem', 'path' = 'out', 'format' = 'debezium-json'"
    weir.run("run", weir.write("job.sql", f"{source} CREATE TABLE o WITH ({sink}) AS {query};"))
    rows: list[Json] = []
    for change in map(parse, "".join(weir.committed_text("out")).splitlines()):
        if change["op"] == "d":
            rows.remove(change["before"])
        else:
            rows.append(change["after"])
    return sorted(rows, key=lambda row: row["id"])
