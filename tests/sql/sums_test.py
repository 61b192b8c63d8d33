"""Sums, averages and variances of extreme numbers, in every operator, against exact fractions."""

import json
import math
import os
import random
from collections import Counter
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal, localcontext
from fractions import Fraction
from typing import Any

import pytest

from harness import Json, Weir

SEED = int(os.environ.get("TEST_SEED", "1"))
SIX_PLACES = Decimal("0.000001")

COLUMNS = "id INT, k INT, d DOUBLE, near DOUBLE, n BIGINT, m DECIMAL(30, 2)"
TIME = ", ts AS TO_TIMESTAMP_LTZ(id, 0), WATERMARK FOR ts AS ts"


def variance(values: list[Any], lost: int = 0) -> Fraction:
    mean = sum(map(Fraction, values)) / Fraction(len(values))
    return sum((Fraction(value) - mean) ** 2 for value in values) / Fraction(len(values) - lost)


def rounded(number: Fraction, root: bool = False) -> Decimal:
    with localcontext(prec=200):
        quotient = Decimal(number.numerator) / number.denominator
        return quotient.sqrt() if root else quotient


def as_decimal(number: Fraction, root: bool = False) -> str:
    with localcontext(prec=200):
        return str(rounded(number, root).quantize(SIX_PLACES, ROUND_HALF_UP))


def of_doubles(exact: Callable[[list[float]], Decimal]) -> Callable[[list[float]], object]:
    return lambda values: float(exact(values)) if all(map(math.isfinite, values)) else math.nan


def mean(values: list[Any]) -> Fraction:
    return sum(map(Fraction, values)) / Fraction(len(values))


def mean_of_doubles(values: list[float]) -> float:
    others = [value for value in values if not math.isfinite(value)]
    return sum(others) if others else float(mean(values))


# Each call, its column, and its result for some values.
CALLS: list[tuple[str, str, Callable[[list[Any]], object]]] = [
    ("AVG({})", "d", mean_of_doubles),
    ("STDDEV_POP({})", "d", of_doubles(lambda values: rounded(variance(values), root=True))),
    ("VAR_POP({})", "near", of_doubles(lambda values: rounded(variance(values)))),
    ("VAR_POP(DISTINCT {})", "near", lambda values: float(variance(list(set(values))))),
    ("VAR_SAMP({})", "near", lambda values: float(variance(values, 1)) if values[1:] else None),
    ("AVG({})", "n", lambda values: int(mean(values))),
    ("STDDEV_POP({})", "n", lambda values: math.isqrt(int(variance(values)))),
    ("AVG({})", "m", lambda values: as_decimal(mean(values))),
    ("STDDEV_POP({})", "m", lambda values: as_decimal(variance(values), root=True)),
]


def random_row(chance: random.Random, number: int, finite: bool = False) -> Json:
    doubles = [1e308, -1e308, 1.5, 0.1, -2.5e-310, 1e100, 7e153]
    return {
        "id": number,
        "k": chance.randrange(6),
        "d": chance.choice(doubles if finite else [*doubles * 3, math.nan, math.inf, -math.inf]),
        "near": chance.choice([1, -1] if number % 40 == 0 else [1]) * (1e9 + chance.randrange(4)),
        "n": chance.choice([2**63 - 1, -(2**63) + 9, chance.getrandbits(63)]),
        "m": Decimal(f"{chance.randrange(-(10**30) + 1, 10**30)}e-2"),
    }


def spelled(row: Json | None) -> Json | None:
    if row is None:
        return None
    return row | {"d": json.dumps(row["d"]), "m": str(row["m"])}


def run(weir: Weir, source: str, query: str, over: str, *flags: str) -> list[Json]:
    """The final rows of `query`, whose {} stands for the calls."""
    calls = ", ".join(
        f"CAST({call.format(column)} {over} AS STRING) AS c{i}"
        for i, (call, column, _) in enumerate(CALLS)
        if not (query.count("HOP") and "DISTINCT" in call)
    )
    script = (
        f"CREATE TABLE s {source}, 'connector' = 'filesystem', 'path' = 'in.jsonl');"
        "CREATE TABLE o WITH ('connector' = 'filesystem', 'path' = 'out', "
        f"'format' = 'debezium-json') AS {query.format(calls)};"
    )
    weir.run("run", weir.write("job.sql", script), *flags)
    rows: Counter[str] = Counter()
    for change in weir.committed("out"):
        rows[json.dumps(change["before"])] -= 1
        rows[json.dumps(change["after"])] += 1
    del rows["null"]
    assert min(rows.values()) >= 0
    return [json.loads(row) for row in rows.elements()]


def check(result: Json, rows: list[Json]) -> None:
    for i, (call, column, model) in enumerate(CALLS):
        if f"c{i}" not in result:
            continue
        found, expected = result[f"c{i}"], model([row[column] for row in rows])
        place = f"seed {SEED}: {call.format(column)} of {[row[column] for row in rows]}"
        if isinstance(expected, float):
            assert float(found) == pytest.approx(expected, 1e-14, 1e-320, nan_ok=True), place
        else:
            assert found == (expected if expected is None else str(expected)), place


def write_inserts(weir: Weir, finite: bool) -> list[Json]:
    chance = random.Random(SEED)
    rows = [random_row(chance, number, finite) for number in range(300)]
    weir.write("in.jsonl", "".join(json.dumps(spelled(row)) + "\n" for row in rows))
    return rows


def test_over_a_changelog(weir: Weir) -> None:
    chance = random.Random(SEED)
    table: dict[int, Json] = {}
    lines = []
    for _ in range(1000):
        number = chance.randrange(30)
        before = table.pop(number, None)
        if before is None or chance.random() < 0.7:
            table[number] = random_row(chance, number)
        after = table.get(number)
        op = "c" if before is None else "d" if after is None else "u"
        lines.append(json.dumps({"before": spelled(before), "after": spelled(after), "op": op}))
    weir.write("in.jsonl", "\n".join(lines) + "\n")
    source = f"({COLUMNS}) WITH ('format' = 'debezium-json'"
    results = run(weir, source, "SELECT k, {} FROM s GROUP BY k", "")
    assert sorted(result["k"] for result in results) == sorted({r["k"] for r in table.values()})
    for result in results:
        check(result, [row for row in table.values() if row["k"] == result["k"]])


INSERTS = f"({COLUMNS}{TIME}) WITH ('format' = 'json'"


def test_in_a_frame_with_a_bound(weir: Weir) -> None:
    rows = write_inserts(weir, finite=False)
    query = "SELECT id, {} FROM s WINDOW w AS (ORDER BY ts ROWS 3 PRECEDING)"
    results = run(weir, INSERTS, query, "OVER w")
    assert len(results) == len(rows)
    for result in results:
        check(result, rows[max(result["id"] - 3, 0) : result["id"] + 1])


@pytest.mark.parametrize("parallelism", ["1", "3"])
@pytest.mark.parametrize(
    "windows",
    [
        "HOP(TABLE s, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '30' SECOND)",
        "SESSION(TABLE s PARTITION BY k, DESCRIPTOR(ts), INTERVAL '8' SECOND)",
    ],
    ids=["sliced", "general"],
)
def test_in_windows(weir: Weir, windows: str, parallelism: str) -> None:
    rows = write_inserts(weir, finite=True)
    query = (
        f"SELECT k, MIN(id) AS low, MAX(id) AS high, {{}} FROM {windows} "
        "GROUP BY k, window_start, window_end"
    )
    results = run(weir, INSERTS, query, "", "-p", parallelism)
    assert len(results) > 50
    for result in results:
        window = rows[result["low"] : result["high"] + 1]
        check(result, [row for row in window if row["k"] == result["k"]])
