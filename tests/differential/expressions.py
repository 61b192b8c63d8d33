"""Random expressions, as text for both engines."""

import re
from dataclasses import dataclass
from random import Random

MOST = 2**63 - 1

# Both engines give the same values of these kinds. A DECIMAL is hundredths in SQLite.
EXACT = ("int", "double", "decimal", "string")
# The other two are only carried along: an "approximate" value may differ in its last digits, and a
# "random" one altogether.


def dialects(weir: str, sqlite: str) -> str:
    return f"«{weir}¦{sqlite}»"


def for_weir(text: str) -> str:
    return resolve(text, 1)


def for_sqlite(text: str) -> str:
    return resolve(text, 2)


def resolve(text: str, side: int) -> str:
    count = 1
    while count:
        text, count = re.subn("«([^«»¦]*)¦([^«»¦]*)»", lambda found: found[side], text)
    return text


@dataclass(frozen=True)
class Value:
    text: str
    kind: str
    bound: int = 0  # Of the size of an integer, at any moment.


class Expressions:
    """If `reckless`, integers may overflow. Otherwise they are kept within a BIGINT."""

    def __init__(self, random: Random, reckless: bool) -> None:
        self.random = random
        self.reckless = reckless

    def column(self, columns: list[Value], kind: str | None = None) -> Value:
        """One of an exact kind, or else a literal."""
        fitting = [each for each in columns if each.kind in ([kind] if kind else EXACT)]
        return self.random.choice(fitting) if fitting else self.literal(kind or "int")

    def literal(self, kind: str) -> Value:
        texts = {
            "int": ["0", "1", "2", "(-3)"],
            "double": ["0e0", "1.5e0", "(-2.25e0)"],
            "decimal": [dialects("0.01", "1"), dialects("1.99", "199")],
            "string": [dialects(f"CAST('{text}' AS STRING)", f"'{text}'") for text in "ab"],
        }
        return Value(self.random.choice(texts[kind]), kind, 3)

    def value(self, columns: list[Value], kind: str | None = None, depth: int = 2) -> Value:
        if depth == 0 or self.random.random() < 0.6:
            return self.column(columns, kind)
        first = self.value(columns, kind, depth - 1)
        kind = first.kind
        second = self.operand(columns, kind, depth - 1)
        bound = max(first.bound, second.bound)
        form = self.random.randrange(6)
        if form == 0:
            return Value(f"COALESCE({first.text}, {second.text})", kind, bound)
        if form == 1:
            test = self.condition(columns, depth - 1)
            return Value(f"CASE WHEN {test} THEN {first.text} ELSE {second.text} END", kind, bound)
        if form == 2:
            return Value(f"NULLIF({first.text}, {second.text})", kind, bound)
        if kind == "int":
            return self.arithmetic(first, second)
        if kind == "string":
            forms = [f"UPPER({first.text})", f"({first.text} || {second.text})"]
            return Value(self.random.choice(forms), kind)
        return Value(f"(- {first.text})", kind)

    def operand(self, columns: list[Value], kind: str, depth: int) -> Value:
        return (
            self.literal(kind) if self.random.random() < 0.4 else self.value(columns, kind, depth)
        )

    def widened(self, value: Value) -> str:
        return value.text if self.reckless else f"CAST({value.text} AS BIGINT)"

    def arithmetic(self, first: Value, second: Value) -> Value:
        left = self.widened(first)
        forms = [
            Value(f"({left} + {second.text})", "int", first.bound + second.bound),
            Value(f"({left} - {second.text})", "int", first.bound + second.bound),
            Value(f"({left} * {second.text})", "int", first.bound * second.bound),
            Value(f"(- {left})", "int", first.bound),
            Value(f"({left} / 2)", "int", first.bound // 2),
            Value(f"({left} % 3)", "int", 3),
        ]
        return self.random.choice([each for each in forms if self.reckless or each.bound <= MOST])

    def comparison(self) -> str:
        return self.random.choice(["=", "<>", "<>", "<", "<=", ">", ">="])

    def condition(self, columns: list[Value], depth: int = 2) -> str:
        form = self.random.randrange(9 if depth > 0 else 6)
        if form == 8:
            return f"(NOT {self.condition(columns, depth - 1)})"
        if form >= 6:
            halves = [self.condition(columns, depth - 1) for _ in range(2)]
            return f"({halves[0]} {'AND' if form == 6 else 'OR'} {halves[1]})"
        first = self.value(columns, depth=depth)
        second = self.operand(columns, first.kind, depth)
        if first == second:
            second = self.literal(first.kind)
        if form == 0:
            return f"({first.text} IS {self.random.choice(['', 'NOT ', 'NOT '])}NULL)"
        if form == 1:
            return f"({first.text} IS DISTINCT FROM {second.text})"
        if form == 2:
            return f"({first.text} IN ({second.text}, {self.literal(first.kind).text}))"
        return f"({first.text} {self.comparison()} {second.text})"

    def aggregate(self, columns: list[Value], rows: int) -> Value:
        """Over at most `rows` rows."""
        value = self.value(columns, depth=1)
        distinct = "DISTINCT " if self.random.random() < 0.25 else ""
        forms = [
            Value("COUNT(*)", "int", rows),
            Value(f"COUNT({distinct}{value.text})", "int", rows),
            Value(f"MIN({value.text})", value.kind, value.bound),
            Value(f"MAX({value.text})", value.kind, value.bound),
        ]
        if value.kind == "int":
            spread = self.random.choice(["VAR_POP", "VAR_SAMP", "STDDEV_POP"])
            forms += [
                Value(f"SUM({distinct}{self.widened(value)})", "int", value.bound * rows),
                Value(dialects("AVG", "WHOLE_AVG") + f"({value.text})", "int", value.bound),
                Value(f"{spread}(CAST({value.text} AS DOUBLE))", "approximate"),
            ]
        elif value.kind == "double":
            forms += [Value(f"{f}({distinct}{value.text})", "approximate") for f in ("SUM", "AVG")]
        elif value.kind == "decimal":
            forms.append(Value(f"SUM({distinct}{value.text})", "decimal"))
        fitting = [each for each in forms if self.reckless or each.bound <= MOST]
        chosen = self.random.choice(fitting or forms[:1])
        if self.random.random() < 0.8:
            return chosen
        text = f"{chosen.text} FILTER (WHERE {self.condition(columns, 1)})"
        return Value(text, chosen.kind, chosen.bound)
