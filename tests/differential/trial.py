"""Holds Weir's final result of random queries equal to SQLite's.

A seed makes four tables and 25 queries. Most run together as one job. The last is daring, and runs
alone: it may be refused as not supported, or fail with an overflow, but may give no wrong row.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from random import Random
from typing import Any

from differential.expressions import for_weir
from differential.oracle import Oracle
from differential.queries import Queries, Query
from differential.tables import random_tables
from harness.weir import BINARY

QUERIES_PER_SEED = 25


@dataclass
class Outcome:
    tally: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)


def final_rows(sink: Path) -> list[tuple[Any, ...]]:
    """What the changes leave. Each retraction has to be, to the letter, a row that was given."""
    rows: Counter[str] = Counter()
    for path in sink.glob("part-*"):
        for line in path.read_text().splitlines():
            change = json.loads(line, parse_float=str)
            rows[json.dumps(change["before"] or change["after"])] += -1 if change["before"] else 1
    never_given = [(f"a retraction of {row}",) for row in -rows]
    return [tuple(json.loads(row).values()) for row in rows.elements()] + never_given


def comparable(row: tuple[Any, ...], query: Query, from_weir: bool) -> tuple[Any, ...]:
    if len(row) != len(query.columns) or str(row[0]).startswith("a retraction"):
        return row
    values: list[Any] = []
    for value, column in zip(row, query.columns, strict=True):
        if value is None or column.kind == "random":
            values.append(None if value is None else "random")
        elif column.kind in ("double", "approximate"):
            digits = 9 if column.kind == "approximate" else 17
            values.append(None if math.isnan(float(value)) else f"{float(value) + 0.0:.{digits}g}")
        else:
            values.append(Decimal(value) * 100 if from_weir and column.kind == "decimal" else value)
    return tuple(values)


class Trial:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.random = Random(seed)
        self.tables = random_tables(self.random)
        self.oracle = Oracle(self.tables)
        self.flags = ["-p", self.random.choice("1112"), "--batch-size"]
        self.flags.append(self.random.choice(["1", "5", "4096"]))
        self.mini_batch = self.random.choice(["false", "false", "true"])
        self.outcome = Outcome()

    def script(self, queries: list[Query]) -> str:
        lines = [f"SET 'table.exec.mini-batch.enabled' = '{self.mini_batch}';"]
        lines += [table.definition() for table in self.tables]
        lines += [
            f"CREATE TABLE out{index} WITH ('connector' = 'filesystem', 'path' = 'out/{index}', "
            f"'format' = 'debezium-json') AS\n{for_weir(query.text)};"
            for index, query in enumerate(queries)
        ]
        return "\n".join(lines) + "\n"

    def write(self, queries: list[Query], folder: Path) -> None:
        (folder / "job.sql").write_text(self.script(queries))
        for table in self.tables:
            (folder / f"{table.name}.jsonl").write_text("\n".join(table.records) + "\n")

    def run(self, queries: list[Query], daring: bool) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            self.write(queries, folder)
            command = [str(BINARY), "run", "job.sql", *self.flags]
            run = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
            if run.returncode == 0 and "found no row" not in run.stderr:
                for index, query in enumerate(queries):
                    self.compare(query, final_rows(folder / "out" / str(index)))
                return
        if len(queries) > 1:
            before = len(self.outcome.faults)
            for query in queries:
                self.run([query], daring)
            if len(self.outcome.faults) == before:
                self.outcome.faults.append(f"seed {self.seed}, only together: {run.stderr}")
        elif daring and run.returncode == 1 and "overflow" in run.stderr:
            self.outcome.tally["failed with an overflow"] += 1
        elif daring and run.returncode == 2 and "supported" in run.stderr:
            self.outcome.tally["refused"] += 1
        else:
            self.fault(queries[0], f"exit status {run.returncode}: {run.stderr[-600:]}")

    def compare(self, query: Query, rows: list[tuple[Any, ...]]) -> None:
        got = Counter(comparable(row, query, True) for row in rows)
        wanted = Counter(comparable(row, query, False) for row in self.oracle.rows(query.text))
        if got == wanted:
            self.outcome.tally["equal" if got else "equal and empty"] += 1
        else:
            self.fault(query, f"missing {list(wanted - got)[:4]}, extra {list(got - wanted)[:4]}")

    def fault(self, query: Query, what: str) -> None:
        place = f"seed {self.seed} with {' '.join(self.flags)}"
        self.outcome.faults.append(f"{place}: {for_weir(query.text)}\n  {what}")

    def queries(self) -> list[Query]:
        return [
            Queries(self.tables, self.random, daring=index == QUERIES_PER_SEED - 1).query()
            for index in range(QUERIES_PER_SEED)
        ]


def try_seed(seed: int) -> Outcome:
    trial = Trial(seed)
    *usual, daring = trial.queries()
    trial.run(usual, daring=False)
    trial.run([daring], daring=True)
    return trial.outcome


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/differential", description=__doc__)
    parser.add_argument("--queries", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0, help="the first one")
    parser.add_argument("--write", type=Path, metavar="FOLDER", help="only write that seed's job")
    args = parser.parse_args()
    if args.write:
        args.write.mkdir(parents=True, exist_ok=True)
        trial = Trial(args.seed)
        trial.write(trial.queries(), args.write)
        return 0
    tally: Counter[str] = Counter()
    seeds = range(args.seed, args.seed + math.ceil(args.queries / QUERIES_PER_SEED))
    with ProcessPoolExecutor() as pool:
        for outcome in pool.map(try_seed, seeds):
            tally.update(outcome.tally, faults=len(outcome.faults))
            for fault in outcome.faults:
                print(fault, flush=True)
    print(", ".join(f"{count} {what}" for what, count in sorted(tally.items())))
    return 1 if tally["faults"] else 0


if __name__ == "__main__":
    sys.exit(main())
