"""Random queries whose final result does not depend on the order of their input."""

import itertools
from dataclasses import dataclass, replace
from random import Random

from differential.expressions import EXACT, Expressions, Value, dialects
from differential.tables import EVENTS, Table

MOST_ROWS = EVENTS**3

TABLE_COLUMNS = [
    Value("id", "int", EVENTS + 2),
    Value("k", "int", 3),
    Value("n", "int", 2**31),
    Value("b", "int", 2**63),
    Value("d", "double"),
    Value("m", "decimal"),
    Value("s", "string"),
    Value("origin", "string"),
    Value("changed", "int", 4 * EVENTS),
]


@dataclass(frozen=True)
class Query:
    text: str
    columns: list[Value]  # Each with its name for a text.
    rows: int  # At most, at any moment.


class Queries:
    """A `daring` query may overflow, or have a subquery that Weir does not support."""

    def __init__(self, tables: list[Table], random: Random, daring: bool) -> None:
        self.tables = tables
        self.random = random
        self.daring = daring
        self.make = Expressions(random, reckless=daring)
        self.open_subqueries = 0
        self.aliases = (f"t{number}" for number in itertools.count())

    def query(self, depth: int = 3) -> Query:
        forms = [self.scan, self.scan, self.join, self.join, self.group, self.group]
        forms += [self.distinct, self.set_operation, self.top_n, self.limit]
        return self.random.choice(forms)(depth - 1)

    def source(self, depth: int) -> Query:
        """What can stand in FROM, with its columns' qualified names."""
        inner = Query(self.random.choice(self.tables).name, TABLE_COLUMNS, EVENTS)
        if depth > 0 and self.random.random() < 0.6:
            inner = self.query(depth)
            # SQLite refuses some joins that it has merged with their subqueries.
            apart = dialects("(", "(SELECT * FROM ("), dialects(")", ") LIMIT -1 OFFSET 0)")
            inner = replace(inner, text=inner.text.join(apart))
        alias = next(self.aliases)
        columns = [replace(each, text=f"{alias}.{each.text}") for each in inner.columns]
        return Query(f"{inner.text} AS {alias}", columns, inner.rows)

    @staticmethod
    def select(values: list[Value], rest: str, rows: int, start: str = "SELECT") -> Query:
        items = ", ".join(f"{value.text} AS c{i}" for i, value in enumerate(values))
        columns = [replace(value, text=f"c{i}") for i, value in enumerate(values)]
        return Query(f"{start} {items} FROM {rest}", columns, rows)

    def exact_values(self, source: Query, most: int = 3) -> list[Value]:
        return [self.make.value(source.columns) for _ in range(self.random.randint(1, most))]

    def values(self, source: Query, depth: int) -> list[Value]:
        values = self.exact_values(source, 4)
        values += [each for each in source.columns if each.kind not in EXACT][:2]
        chance = self.random.random()
        if chance < 0.08:
            values.append(Value(dialects(self.random.choice(["RAND()", "UUID()"]), "0"), "random"))
        elif chance < 0.16:
            values.append(self.scalar_subquery(source, depth))
        elif chance < 0.22:
            test = self.subquery_test(source, depth, alone=False)
            values.append(Value(f"CASE WHEN {test} THEN 1 WHEN NOT {test} THEN 0 END", "int", 1))
        return values

    def where(self, source: Query, depth: int) -> str:
        tests = [self.make.condition(source.columns)] if self.random.random() < 0.3 else []
        chance = self.random.random()
        if chance < 0.15:
            tests.append(self.subquery_test(source, depth, alone=True))
        elif chance < 0.2:
            test = self.subquery_test(source, depth, alone=False)
            tests.append(f"({test} OR {self.make.condition(source.columns, 0)})")
        elif chance < 0.27:
            scalar = self.scalar_subquery(source, depth)
            other = self.make.column(source.columns, scalar.kind)
            tests.append(f"{scalar.text} {self.make.comparison()} {other.text}")
        return f" WHERE {' AND '.join(tests)}" if tests else ""

    def link(self, left: Query, right: Query, test: str = "=") -> str:
        first = self.make.column(left.columns)
        # Columns of one name are the likeliest to have values in common.
        name = first.text.split(".")[-1]
        namesakes = [each for each in right.columns if each.text.endswith(f".{name}")]
        alike = self.random.random() < 0.7 and any(each.kind == first.kind for each in namesakes)
        second = self.make.column(namesakes if alike else right.columns, first.kind)
        return f"{first.text} {test} {second.text}"

    def correlation(self, outer: Query, inner: Query, any_test: bool) -> str:
        tests = [
            self.link(inner, outer, self.make.comparison() if any_test or self.daring else "=")
            for _ in range(self.random.choice([0, 1, 1, 2]))
        ]
        if self.random.random() < 0.3:
            tests.append(self.make.condition(inner.columns, 1))
        return f" WHERE {' AND '.join(tests)}" if tests else ""

    def inner_source(self, depth: int) -> Query:
        self.open_subqueries += 1
        inner = self.source(depth - 1)
        self.open_subqueries -= 1
        return inner

    def scalar_subquery(self, outer: Query, depth: int) -> Value:
        inner = self.inner_source(depth)
        while (value := self.make.aggregate(inner.columns, inner.rows)).kind not in EXACT:
            pass
        where = self.correlation(outer, inner, any_test=False)
        if (self.daring or not where) and self.random.random() < 0.5:
            other = self.make.literal(value.kind)
            value = Value(f"COALESCE({value.text}, {other.text})", value.kind, max(value.bound, 3))
        return replace(value, text=f"(SELECT {value.text} FROM {inner.text}{where})")

    def subquery_test(self, outer: Query, depth: int, alone: bool) -> str:
        inner = self.inner_source(depth)
        rest = inner.text + self.correlation(outer, inner, any_test=alone)
        negation = self.random.choice(["", "NOT "])
        if self.random.random() < 0.5:
            return f"({negation}EXISTS (SELECT 1 FROM {rest}))"
        sought = self.make.value(outer.columns, depth=1)
        found = self.make.value(inner.columns, sought.kind, 1)
        return f"({sought.text} {negation}IN (SELECT {found.text} FROM {rest}))"

    def scan(self, depth: int, source: Query | None = None) -> Query:
        source = source or self.source(depth)
        rest = source.text + self.where(source, depth)
        return self.select(self.values(source, depth), rest, source.rows)

    def join(self, depth: int) -> Query:
        left, right = self.source(depth), self.source(depth)
        rows = (left.rows + 1) * (right.rows + 1)
        if rows > 2 * MOST_ROWS:
            return self.scan(depth, left)
        columns = left.columns + right.columns
        test = self.random.choice(["=", "=", "=", "=", "IS NOT DISTINCT FROM", "<"])
        on = self.link(left, right, test)
        if self.random.random() < 0.3:
            on += f" AND {self.make.condition(columns, 1)}"
        kind = self.random.choice(["INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL"])
        return self.scan(
            depth, Query(f"{left.text} {kind} JOIN {right.text} ON {on}", columns, rows)
        )

    def group(self, depth: int) -> Query:
        source = self.source(depth)
        rest = source.text + self.where(source, depth)
        exact = [each for each in source.columns if each.kind in EXACT]
        keys = self.random.sample(exact, min(len(exact), self.random.choice([0, 1, 1, 1, 2])))
        count = self.random.randint(1, 3)
        aggregates = [self.make.aggregate(source.columns, source.rows) for _ in range(count)]
        # On a stream, an aggregation without keys has no row while its input has none, unless it is
        # within a subquery.
        having = " HAVING COUNT(*) > 0"
        if self.random.random() < 0.25:
            having += f" AND {self.make.condition(keys + aggregates, 1)}"
        elif keys or self.open_subqueries:
            having = ""
        else:
            having = dialects("", having)
        grouping = f" GROUP BY {', '.join(key.text for key in keys)}" if keys else ""
        plain = self.select(keys + aggregates, rest + grouping + having, source.rows + 1)
        if len(keys) != 1 or having or self.random.random() < 0.8:
            return plain
        rolled = self.select(keys + aggregates, f"{rest} GROUP BY ROLLUP ({keys[0].text})", 0)
        total = self.select([Value("NULL", ""), *aggregates], f"{rest} HAVING COUNT(*) > 0", 0)
        return replace(plain, text=dialects(rolled.text, f"{plain.text} UNION ALL {total.text}"))

    def distinct(self, depth: int) -> Query:
        source = self.source(depth)
        return self.select(self.exact_values(source), source.text, source.rows, "SELECT DISTINCT")

    def set_operation(self, depth: int) -> Query:
        left, right = self.source(depth), self.source(depth)
        firsts = self.exact_values(left, 2)
        seconds = [self.make.value(right.columns, each.kind) for each in firsts]
        first, second = self.select(firsts, left.text, 0), self.select(seconds, right.text, 0)
        columns = [
            replace(one, bound=max(one.bound, other.bound))
            for one, other in zip(first.columns, seconds, strict=True)
        ]
        operation = self.random.choice(["UNION ALL", "UNION", "INTERSECT", "EXCEPT"])
        return Query(f"{first.text} {operation} {second.text}", columns, left.rows + right.rows)

    def ordered(self, depth: int) -> tuple[Query, str]:
        """Rows, and an order in which only equal ones tie."""
        source = self.source(depth)
        rows = self.select(self.exact_values(source), source.text, source.rows)
        order = ", ".join(
            f"{column.text} {self.random.choice(['ASC', 'DESC'])} "
            f"NULLS {self.random.choice(['FIRST', 'LAST'])}"
            for column in self.random.sample(rows.columns, len(rows.columns))
        )
        return rows, order

    def top_n(self, depth: int) -> Query:
        rows, order = self.ordered(depth)
        partition = f"PARTITION BY {rows.columns[0].text} " if self.random.random() < 0.7 else ""
        number = f"ROW_NUMBER() OVER ({partition}ORDER BY {order})"
        bound = self.random.choice(["= 1", "= 2", "<= 1", "<= 3", "BETWEEN 2 AND 4"])
        values = rows.columns + ([Value("place", "int", 4)] if self.random.random() < 0.5 else [])
        numbered = f"(SELECT *, {number} AS place FROM ({rows.text})) WHERE place {bound}"
        return self.select(values, numbered, rows.rows)

    def limit(self, depth: int) -> Query:
        rows, order = self.ordered(depth)
        limit = f"LIMIT {self.random.randint(1, 5)} OFFSET {self.random.choice([0, 0, 2])}"
        return self.select(rows.columns, f"({rows.text}) ORDER BY {order} {limit}", 5)
