"""Random tables: the records that Weir reads, and the rows that those leave."""

import json
import math
from dataclasses import dataclass, field
from random import Random
from typing import Any

Row = dict[str, Any]

EVENTS = 24
PLACEHOLDER = "__debezium_unavailable_value"

VALUES: dict[str, list[Any]] = {
    "k": [None, 0, 1, 1, 2, 3],
    "n": [None, 0, 1, 2, -3, 7, 2**31 - 1, 2**31 - 2, -(2**31)],
    "b": [None, 0, 1, 2, -1, 2**53 + 1, 2**63 - 1, -(2**63)],
    "d": [None, 0.0, -0.0, 0.1, 1.5, -2.25, 1e300, -1e300, 1e-300, math.inf],
    "m": [None, 0, 1, -250, 199, 10**12 - 1],  # In hundredths.
    "s": [None, "", "a", "a", "b", "B", "ab"],
}

PHYSICAL = "id INT, k INT, n INT, b BIGINT, d DOUBLE, m DECIMAL(12, 2), s STRING"
METADATA = (
    "origin STRING METADATA FROM 'source.table' VIRTUAL, "
    "changed_at TIMESTAMP_LTZ(3) METADATA FROM 'source.timestamp' VIRTUAL, "
    "changed AS EXTRACT(EPOCH FROM changed_at)"
)
COLUMNS = ["id", *VALUES, "origin", "changed"]


@dataclass
class Table:
    """`kind` is one of these.

    inserts   plain JSON
    keyless   changes with whole before images, of rows that may be equal
    keyed     the same with a primary key, and some events twice
    key_only  as under PostgreSQL's default replica identity, and not from the table's start
    """

    name: str
    kind: str
    records: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)

    def definition(self) -> str:
        columns, form = f"{PHYSICAL}, {METADATA}", "debezium-json"
        if self.kind == "inserts":
            columns, form = f"{PHYSICAL}, origin STRING, changed BIGINT", "json"
        elif self.kind != "keyless":
            columns += ", PRIMARY KEY (id) NOT ENFORCED"
        return (
            f"CREATE TABLE {self.name} ({columns}) WITH "
            f"('connector' = 'filesystem', 'path' = '{self.name}.jsonl', 'format' = '{form}');"
        )


def image(row: Row | None) -> Row | None:
    if row is None:
        return None
    fields = {name: row[name] for name in ("id", *VALUES)}
    if row["d"] is not None and not math.isfinite(row["d"]):
        fields["d"] = json.dumps(row["d"])
    if row["m"] is not None:
        fields["m"] = row["m"] / 100
    return fields


class History:
    """Changes a table at random, and writes down each change."""

    def __init__(self, table: Table, random: Random) -> None:
        self.table = table
        self.random = random

    def step(self) -> None:
        rows, chance = self.table.rows, self.random.random()
        if self.table.kind == "inserts" or not rows or chance < 0.5:
            self.change(None, self.new_row())
        elif chance < 0.8:
            self.update(self.random.choice(rows))
        else:
            self.change(self.random.choice(rows), None)

    def finish(self) -> None:
        """Removes the values that SQLite cannot hold or sum, and now and then all rows."""
        emptied = self.table.kind != "inserts" and self.random.random() < 0.05
        for row in list(self.table.rows):
            if emptied or (row["d"] is not None and not row["d"] > -math.inf):
                self.change(row, None)

    def new_row(self) -> Row:
        row = {name: self.random.choice(values) for name, values in VALUES.items()}
        if self.table.kind != "inserts" and self.random.random() < 0.1:
            row["d"] = self.random.choice([math.nan, -math.inf])
        if self.table.kind == "keyless" and self.table.rows and self.random.random() < 0.2:
            return dict(self.random.choice(self.table.rows))
        taken = {each["id"] for each in self.table.rows}
        return row | {
            "id": self.random.choice([i for i in range(len(taken) + 2) if i not in taken])
        }

    def update(self, old: Row) -> None:
        names = [*VALUES] if self.table.kind == "key_only" else ["id", *VALUES]
        other = self.new_row()
        self.change(old, old | {name: other[name] for name in self.random.sample(names, 2)})

    def change(self, old: Row | None, new: Row | None) -> None:
        table = self.table
        second, origin = len(table.records) + 1, self.random.choice(["a", "x"])
        if old is not None:
            # Of equal rows, the earliest goes.
            spelled = [json.dumps(image(row)) for row in table.rows]
            del table.rows[spelled.index(json.dumps(image(old)))]
        if new is not None:
            table.rows.append(new | {"origin": origin, "changed": second})
        before, after = image(old), image(new)
        if table.kind == "inserts":
            table.records.append(json.dumps({**(after or {}), "origin": origin, "changed": second}))
            return
        op = "c" if old is None else "d" if new is None else "u"
        if table.kind == "key_only":
            if before and after and before["s"] == after["s"] and before["s"]:
                after["s"] = PLACEHOLDER
            before = {"id": before["id"]} if before and op == "d" else None
            op = self.random.choice("cru") if op == "c" else op
        source = {"ts_ms": second * 1000, "table": origin}
        event = json.dumps({"before": before, "after": after, "op": op, "source": source})
        repeats = table.kind != "keyless" and self.random.random() < 0.15
        table.records += [event] * (2 if repeats else 1)


def random_tables(random: Random) -> list[Table]:
    tables = [Table(kind, kind) for kind in ("inserts", "keyless", "keyed", "key_only")]
    for table in tables:
        history = History(table, random)
        for _ in range(random.randint(6, EVENTS // 2 if table.kind == "inserts" else EVENTS)):
            history.step()
        history.finish()
    return tables
