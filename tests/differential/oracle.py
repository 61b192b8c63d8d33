"""What SQLite makes of a query over the final rows of the tables."""

import math
import sqlite3
import statistics
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from differential.expressions import for_sqlite
from differential.tables import COLUMNS, Table


def exact_sum(values: list[Any]) -> Any:
    if isinstance(values[0], float):
        # Opposite infinities make a NaN, for which fsum raises an error.
        return math.fsum(values) if all(map(math.isfinite, values)) else sum(values)
    total = sum(values)
    return total if -(2**63) <= total < 2**63 else float(total)


# SQLite lacks most of these, and its own sums round at each step or fail on the way.
AGGREGATES: dict[str, Callable[[list[Any]], Any]] = {
    "SUM": exact_sum,
    "AVG": lambda values: exact_sum(values) / len(values),
    "WHOLE_AVG": lambda values: int(Fraction(sum(values)) / len(values)),
    "VAR_POP": statistics.pvariance,
    "VAR_SAMP": lambda values: statistics.variance(values) if len(values) > 1 else None,
    "STDDEV_POP": statistics.pstdev,
}


def aggregate_class(compute: Callable[[list[Any]], Any]) -> Any:
    class Aggregate:
        def __init__(self) -> None:
            self.values: list[Any] = []

        def step(self, value: Any) -> None:
            if value is not None:
                self.values.append(value)

        def finalize(self) -> Any:
            return compute(self.values) if self.values else None

    return Aggregate


class Oracle:
    def __init__(self, tables: list[Table]) -> None:
        self.database = sqlite3.connect(":memory:")
        for name, compute in AGGREGATES.items():
            self.database.create_aggregate(name, 1, aggregate_class(compute))
        for table in tables:
            self.database.execute(f"CREATE TABLE {table.name} ({', '.join(COLUMNS)})")
            places = ", ".join(f":{name}" for name in COLUMNS)
            self.database.executemany(f"INSERT INTO {table.name} VALUES ({places})", table.rows)

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.database.execute(for_sqlite(query)).fetchall()
