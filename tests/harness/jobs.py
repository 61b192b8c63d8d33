"""The jobs that many tests run, their input, and their right answers worked out naively."""

import random
from collections import defaultdict
from datetime import datetime
from typing import Any

from harness.weir import Json

START_MS = 1_767_261_600_000  # 2026-01-01T10:00:00Z
MINUTE_MS = 60_000
NEVER = "1h"  # A checkpoint interval that leaves checkpoints to the test.

VIEW_COLUMNS = {"page_id": "string", "user_id": "string", "ts": "timestamp"}

# A page, the second after START_MS at which the window starts, distinct users, views.
Count = tuple[str, int, int, int]


def file_sink(source: str, path: str = "out", **keys: Any) -> Json:
    return {"input": source, "connector": "file", "path": path, "format": "json", **keys}


def view(second: float, user: str = "user_001", page: str = "page_001") -> Json:
    return {"page_id": page, "user_id": user, "ts": START_MS + round(second * 1000)}


def second_of(timestamp: str) -> int:
    return round(datetime.fromisoformat(timestamp).timestamp()) - START_MS // 1000


def random_views(seed: int, count: int, minutes: int) -> list[Json]:
    """In the order of their times."""
    chance = random.Random(seed)
    return [
        view(
            n * minutes * 60 / count,
            f"user_{chance.randrange(300)}",
            f"page_{chance.randrange(12)}",
        )
        for n in range(count)
    ]


def copy_job(source: Json, **keys: Any) -> Json:
    """Writes the rows of `source` to the folder `out`."""
    sinks = {"out": file_sink("views")}
    return {
        "name": "copy",
        "checkpoint": {"interval": "200ms"},
        "sources": {"views": source},
        "sinks": sinks,
        **keys,
    }


def window_job(source: Json, window: Json, **keys: Any) -> Json:
    """Counts each page's distinct users and views in `window`, into the folder `out`."""
    count = {"uv": "count(distinct user_id)", "pv": "count(*)"}
    return {
        "name": "page-uv",
        "checkpoint": {"interval": "200ms"},
        "sources": {"views": {"columns": VIEW_COLUMNS, "time": {"column": "ts"}, **source}},
        "operators": {
            "uv": {"input": "views", "key_by": ["page_id"], "window": window, "aggregate": count}
        },
        "sinks": {"out": file_sink("uv")},
        **keys,
    }


def page_uv_job(source: Json, **keys: Any) -> Json:
    return window_job(source, {"type": "sliding", "size": "5m", "slide": "1m"}, **keys)


def generated_page_uv_job() -> Json:
    """Page UV without end, at 20,000 rows a second: what recovery is measured on."""
    columns = {
        "page_id": {"type": "string", "prefix": "page_", "min": 1, "max": 1000},
        "user_id": {"type": "string", "prefix": "user_", "min": 1, "max": 100_000},
        "ts": "timestamp",
    }
    source = {"connector": "generator", "rate": 20_000, "columns": columns}
    return page_uv_job(source, checkpoint={"interval": "1s"})


def counts(rows: list[Json]) -> list[Count]:
    """The output of a window_job, sorted, with any repeats."""
    return sorted((r["page_id"], second_of(r["window_start"]), r["uv"], r["pv"]) for r in rows)


def expected_counts(views: list[Json], size_minutes: int = 5) -> list[Count]:
    """What windows that slide by a minute make of `views`, if none is late."""
    users: dict[tuple[str, int], list[str]] = defaultdict(list)
    for row in views:
        minute = (row["ts"] - START_MS) // MINUTE_MS
        for first in range(minute - size_minutes + 1, minute + 1):
            users[row["page_id"], first * 60].append(row["user_id"])
    return sorted((page, start, len(set(seen)), len(seen)) for (page, start), seen in users.items())


def hoarding_job(window: Json, keys: int, rows: int, **more: object) -> Json:
    """Keeps `rows` distinct values in one window that stays open, in about 24 bytes each.

    A row in a file under the folder `latch` can close it.
    """
    return {
        "name": "hoard",
        "checkpoint": {"interval": "1s"},
        "sources": {
            "rows": {
                "connector": "generator",
                "rows": rows,
                "start": "2026-01-01T00:00:00Z",
                "step": "0ms",
                "columns": {
                    "key": {"type": "bigint", "min": 1, "max": keys},
                    "value": {"type": "bigint", "sequence": True, "min": 0, "max": 1 << 62},
                    "noise": {"type": "bigint", "min": 0, "max": 1 << 62},
                    "ts": "timestamp",
                },
                "time": {"column": "ts"},
            },
            # It never ends, so neither does event time.
            "latch": {
                "connector": "file",
                "path": "latch",
                "watch": True,
                "columns": {
                    "key": "bigint",
                    "value": "bigint",
                    "noise": "bigint",
                    "ts": "timestamp",
                },
                "time": {"column": "ts"},
            },
        },
        "operators": {
            "hoard": {
                "input": ["rows", "latch"],
                "key_by": ["key"],
                "window": window,
                "aggregate": {"values": "count(distinct value)", "noises": "count(distinct noise)"},
            }
        },
        "sinks": {"out": file_sink("hoard")},
        **more,
    }


def table(name: str, columns: str, path: str | None = None, form: str = "json") -> str:
    """The SQL that declares a table of files."""
    return (
        f"CREATE TABLE {name} ({columns}) WITH ('connector' = 'filesystem', "
        f"'path' = '{path or 'out/' + name}', 'format' = '{form}');\n"
    )
