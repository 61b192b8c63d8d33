"""Input far beyond each limit in the manual is refused in words, in little time and memory.

The limits of the daemons' ports are in web/guard_test.py and cluster/security_test.py.
"""

import gzip
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from harness import Json, Weir, free_address
from harness.jobs import VIEW_COLUMNS, copy_job, file_sink, window_job
from harness.memory import MIB, SANITIZED

MEMORY_BYTES = 512 * MIB
CPU_SECONDS = 80 if SANITIZED else 10

Text = Callable[[], str | bytes | Json]


@pytest.fixture(autouse=True)
def caps(weir: Weir) -> None:
    """A process that goes beyond either dies by a signal, which no test here accepts."""
    weir.wrapper = ["prlimit", "--core=0", f"--cpu={CPU_SECONDS}"]
    if not SANITIZED:
        weir.wrapper.append(f"--data={MEMORY_BYTES}")


def cases(table: dict[str, tuple[Any, ...]]) -> list[Any]:
    return [pytest.param(*row, id=name) for name, row in table.items()]


def each(template: str, count: int, separator: str = ", ") -> str:
    """`count` copies, in which {n} is the copy's number and {next} one more."""
    return separator.join(template.format(n=n, next=n + 1) for n in range(count))


def nested(before: str, core: str, after: str, depth: int) -> str:
    return before * depth + core + after * depth


def assert_refused(weir: Weir, *command: str, words: str, status: int = 1) -> str:
    stderr = weir.run(*command, status=status).stderr
    assert words in stderr
    assert len(stderr) < 10_000
    return stderr


def assert_not_planned(weir: Weir, name: str, text: str | bytes | Json, words: str) -> None:
    weir.write(name, json.dumps(text) if isinstance(text, dict) else text)
    assert f"{name}:" in assert_refused(weir, "check", name, words=words, status=2)


GENERATOR = {"connector": "generator", "rows": 4096, "columns": VIEW_COLUMNS}
TUMBLING = {"type": "tumbling", "size": "1m"}


def selecting(select: Json, source: Json = GENERATOR) -> Json:
    operators = {"chosen": {"input": "views", "select": select}}
    return copy_job(source, operators=operators, sinks={"out": file_sink("chosen")})


def many(count: int, value: Any) -> Json:
    return {f"n{n}": value for n in range(count)}


def aggregating(aggregate: Json) -> Json:
    job = window_job(GENERATOR, TUMBLING)
    job["operators"]["uv"]["aggregate"] = aggregate
    return job


def sliding(**keys: Any) -> Json:
    return window_job(GENERATOR, {"type": "sliding", "slide": "1ms", **keys})


def triggered(trigger: Json) -> Json:
    return window_job(GENERATOR, {**TUMBLING, "trigger": trigger})


JOB_FILES: dict[str, tuple[Text, str]] = {
    "size": (lambda: "#" * (16 * MIB), "at most 1 MiB"),
    "lists": (lambda: "a: " + "[" * 500_000, "at most 32 deep"),
    "maps": (lambda: nested("{a: ", "1", "}", 100_000), "at most 32 deep"),
    "block lists": (lambda: "- " * 400_000, "at most 32 deep"),
    "utf-16": (lambda: ("a: " + "[" * 200_000).encode("utf-16"), "at most 32 deep"),
    "aliases": (
        lambda: "x-0: &a0 [x]\n" + each("x-{next}: &a{next} [*a{n}, *a{n}, *a{n}]", 99, "\n"),
        "over 2 MiB",
    ),
    "merges": (
        lambda: "x-0: &a0 {k: v}\n" + each("x-{next}: &a{next} {{<<: [*a{n}, *a{n}]}}", 99, "\n"),
        "over 2 MiB",
    ),
    "variables": (lambda: each("x-{n}: ${{LONG}}", 20_000, "\n"), "over 2 MiB"),
    "one variable": (lambda: "name: " + "${LONG}" * 100_000, "over 1 MiB"),
    "sources": (
        lambda: copy_job(GENERATOR, sources=many(2000, GENERATOR)),
        "at most 256 sources",
    ),
    "operators": (
        lambda: copy_job(GENERATOR, operators=many(5000, {"input": "views"})),
        "at most 256 operators",
    ),
    "sinks": (
        lambda: copy_job(GENERATOR, sinks=many(5000, {"input": "views", "connector": "stdout"})),
        "at most 256 sinks",
    ),
    "name": (lambda: copy_job(GENERATOR, sinks={"n" * 1000: file_sink("views")}), "128 bytes"),
    "columns": (lambda: copy_job({**GENERATOR, "columns": many(30_000, "int")}), "4096 columns"),
    "select": (lambda: selecting(many(30_000, "ts")), "4096 columns"),
    "aggregates": (lambda: aggregating(many(30_000, "count(*)")), "4096 aggregates"),
    "expressions": (
        lambda: aggregating({"a0": "count(*)"} | {f"a{n + 1}": f"a{n} + a{n}" for n in range(30)}),
        "expressions are over 2 MiB",
    ),
    "triggers": (
        lambda: triggered({"type": "any", "of": [{"type": "count", "count": 1}] * 10_000}),
        "at most 16 triggers",
    ),
    "sliced windows": (lambda: sliding(size="3650000d"), "the limit here is 1,000,000 windows"),
    "general windows": (
        lambda: sliding(size="3650000d", allowed_lateness="1s"),
        "the limit here is 100,000 windows",
    ),
    "duration": (lambda: sliding(size="9" * 300 + "d"), "10,000 years"),
    "key groups": (lambda: copy_job(GENERATOR, key_groups=1 << 40), "at most 32768"),
    "parallelism": (
        lambda: window_job(GENERATOR, TUMBLING, parallelism=1 << 30),
        "above the job's key_groups",
    ),
}


@pytest.mark.parametrize(("text", "words"), cases(JOB_FILES))
def test_a_job_file(weir: Weir, text: Text, words: str) -> None:
    weir.env["LONG"] = "x" * 100_000
    assert_not_planned(weir, "job.yaml", text(), words)


def test_a_job_file_without_end(weir: Weir) -> None:
    assert_refused(weir, "check", "/dev/zero", words="at most 1 MiB", status=2)


def test_plugins(weir: Weir) -> None:
    os.truncate(weir.folder / weir.write("huge.so", ""), 64 << 30)
    assert_not_planned(weir, "job.yaml", copy_job(GENERATOR, plugins=["huge.so"]), "128.0 MiB")


def table(columns: str, options: str = "") -> str:
    return f"CREATE TABLE t ({columns}) WITH ('connector' = 'datagen'{options});\n"


TABLE = table("n INT, s STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts")


def views(step: str, count: int, first: str = "SELECT * FROM t") -> str:
    """A chain of views, in which `step` reads v{n}."""
    chain = each(f"CREATE VIEW v{{next}} AS {step};", count, "\n")
    return f"{TABLE}CREATE VIEW v0 AS {first};\n{chain}\nSELECT * FROM v{count}"


def hop(days: int) -> str:
    return f"TABLE(HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND, INTERVAL '{days}' DAY))"


def select(items: str, rest: str = "") -> Text:
    return lambda: f"{TABLE}SELECT {items} FROM t {rest}"


SCRIPTS: dict[str, tuple[Text, str]] = {
    "size": (lambda: "-" * (16 * MIB), "at most 1 MiB"),
    "tokens": (select("1," * 500_000), "more than 200,000"),
    "brackets": (select(nested("(", "n", ")", 90_000)), "at most 40 deep"),
    "signs": (select("- " * 190_000 + "n"), "at most 40 deep"),
    "sums": (select("n" + " + n" * 90_000), "at most 40 deep"),
    "calls": (select(nested("abs(", "n", ")", 60_000)), "at most 40 deep"),
    "cases": (select(nested("CASE WHEN n = 1 THEN ", "n", " END", 20_000)), "at most 40 deep"),
    "fields": (select("s" + ".s" * 90_000), "at most 40 deep"),
    "tests": (select("n" + " IS NULL" * 90_000), "at most 40 deep"),
    "queries": (lambda: TABLE + nested("SELECT * FROM (", "TABLE t", ")", 30_000), "40 deep"),
    "subqueries": (select(nested("(SELECT ", "1", ")", 60_000)), "at most 40 deep"),
    "withs": (lambda: nested("WITH w AS (", "SELECT 1", ") SELECT 1", 20_000), "40 deep"),
    "joins": (select("1", each("CROSS JOIN t t{n}", 30_000, " ")), "40 deep"),
    "comma joins": (select("1", each(", t t{n}", 30_000, "")), "40 deep"),
    "unions": (select("1", "UNION SELECT 1 INTERSECT SELECT 1 EXCEPT SELECT 1 " * 9000), "deep"),
    "types": (lambda: table("a " + nested("ARRAY<", "INT", ">", 60_000)), "at most 8 deep"),
    "type suffixes": (lambda: table("a INT" + " ARRAY" * 150_000), "at most 8 deep"),
    "values": (lambda: views("SELECT ARRAY[n] AS n FROM v{n}", 100), "at most 8 deep"),
    "betweens": (select(nested("(", "TRUE", " BETWEEN TRUE AND TRUE)", 35)), "written out"),
    "plan depth": (lambda: views("SELECT DISTINCT n + 1 AS n FROM v{n}", 5000), "deep"),
    "operators": (
        lambda: TABLE + each("SELECT DISTINCT n + {n} FROM t", 5000, " UNION ALL "),
        "at most 2048 operators",
    ),
    "union bomb": (
        lambda: views("SELECT * FROM v{n} UNION ALL SELECT * FROM v{n}", 60),
        "over 2 MiB",
    ),
    "row bomb": (
        lambda: views(f"SELECT ROW({', '.join(['n'] * 100)}) AS n FROM v{{n}}", 8),
        "over 2 MiB",
    ),
    "table columns": (lambda: table(each("c{n} INT", 50_000)), "1024 columns"),
    "query columns": (select(each("n AS c{n}", 40_000)), "1024 columns"),
    "stars": (lambda: views("SELECT *, * FROM v{n}", 60), "1024 columns"),
    "cube": (select("1", f"GROUP BY CUBE({each('n + {n}', 5000)})"), "64 grouping sets"),
    "rollups": (select("1", "GROUP BY " + each("ROLLUP(n + {n})", 5000)), "64 grouping sets"),
    "aggregated windows": (
        lambda: f"{TABLE}SELECT COUNT(*) FROM {hop(99)} GROUP BY window_start, window_end",
        "the limit is 100,000 windows",
    ),
    "copied windows": (lambda: f"{TABLE}SELECT * FROM {hop(1)}", "more than 2000 times"),
    "datagen string": (
        lambda: table("s STRING", ", 'fields.s.length' = '2000000000'") + "SELECT * FROM t",
        "at most 16384",
    ),
    "datagen list": (
        lambda: table("a ARRAY<INT>", ", 'fields.a.length' = '2000000000'") + "SELECT * FROM t",
        "at most 1000",
    ),
    "datagen row": (
        lambda: (
            table("a " + nested("ARRAY<", "STRING", ">", 7), ", 'fields.a.length' = '1000'")
            + "SELECT * FROM t"
        ),
        "at most 64 KiB",
    ),
    "decimal type": (select("CAST(n AS DECIMAL(2000000000, 0))"), "38"),
    "decimal literal": (select("9" * 900_000), "38 digits"),
    "date pattern": (select(f"DATE_FORMAT(ts, '{'[' * 900_000}')"), "at most 1000 bytes"),
}


@pytest.mark.parametrize(("text", "words"), cases(SCRIPTS))
def test_a_script(weir: Weir, text: Text, words: str) -> None:
    assert_not_planned(weir, "job.sql", text(), words)


MEGABYTE = "repeat(left(page_id, 1), 1000000)"
TOO_MUCH = "over 1 GiB of text"
TOO_SLOW = "takes too many steps"

EXPRESSIONS = {
    "repeat": ("repeat(page_id, 9000000000000000000)", TOO_MUCH),
    "repeat in every row": (MEGABYTE, TOO_MUCH),
    "lpad": ("lpad(page_id, 9000000000000000000, 'x')", TOO_MUCH),
    "rpad": ("rpad(page_id, 2000000, 'xy')", TOO_MUCH),
    "char": ("cast(page_id as char(2000000000))", TOO_MUCH),
    "replace": ("replace(repeat('a', 1000000), 'a', repeat('b', 1000000))", TOO_MUCH),
    "replace literals": (f"replace('{'a' * 400_000}', '', '{'b' * 400_000}')", TOO_MUCH),
    "regexp_replace": ("regexp_replace(repeat('a', 1000000), '.', repeat('b', 1000000))", TOO_MUCH),
    "array_join": ("array_join(split(repeat('a', 1000000), ''), repeat('b', 1000000))", TOO_MUCH),
    "concat": ("page_id || repeat('a', 10000000)", TOO_MUCH),
    "concat_ws": ("concat_ws(repeat('a', 10000000), page_id, page_id)", TOO_MUCH),
    "constant": ("repeat('a', 10000000)", TOO_MUCH),
    "constant array": ("array[repeat('a', 10000000)]", TOO_MUCH),
    "array": ("array[page_id, repeat('a', 10000000)]", TOO_MUCH),
    "row": ("row(page_id, repeat('a', 10000000))", TOO_MUCH),
    "json_array": ("json_array(page_id, repeat('a', 10000000))", TOO_MUCH),
    "backtracking": ("regexp(repeat('a', 100) || '!', '^(a+)+$')", TOO_SLOW),
    "backtracking from every place": (
        "regexp(repeat(repeat('a', 20) || '!', 100000), '(a+)+$')",
        TOO_SLOW,
    ),
    "backtracking before every match": (
        "regexp_count(repeat(repeat('a', 20) || '!', 100000), '(a+)+$|!')",
        TOO_SLOW,
    ),
    "nanoseconds": ("cast(timestampadd(year, 5000, ts) as timestamp(9))", "1678 to 2261"),
    "years": ("timestampadd(year, 9000000000000000000, ts)", "the years 0 to 9999"),
    "json": ("json_value(repeat('[', 5000000), 'strict $' error on error)", "nothing suitable"),
}


@pytest.mark.parametrize(("expression", "words"), cases(EXPRESSIONS))
def test_an_expression(weir: Weir, expression: str, words: str) -> None:
    job = weir.write("job.yaml", selecting({"value": expression}))
    assert "chosen" in assert_refused(weir, "run", job, words=words)


@pytest.mark.parametrize("pattern", [r"(.+)\.jpg", "(.+?) (error|warn)", "to (.*) failed"])
def test_a_plain_pattern_over_a_long_line_is_within_the_limit(weir: Weir, pattern: str) -> None:
    found = f"regexp(repeat('go to a page. ', 1500) || page_id, '{pattern}')"
    weir.run("run", weir.write("job.yaml", selecting({"found": found})))
    assert {row["found"] for row in weir.committed("out")} == {False}


def write_bomb(path: Path, start: bytes, filler: bytes, end: bytes) -> None:
    """Half a mebibyte of gzip, which holds as much text as the process may have memory."""
    mebibyte = gzip.compress(filler * (MIB // len(filler)))
    path.write_bytes(gzip.compress(start) + mebibyte * (MEMORY_BYTES // MIB) + gzip.compress(end))


def reading(path: str, **keys: Any) -> Json:
    columns = {"s": "string", "ts": "timestamp"}
    return copy_job({"connector": "file", "path": path, "columns": columns, **keys})


def only_bad_row(weir: Weir, path: str) -> Json:
    """Of a file that also has one good row, after it."""
    job = reading(path)
    job["sinks"]["dead"] = file_sink("views.bad", "dead")
    weir.run("run", weir.write("job.yaml", job))
    assert weir.committed("out") == [{"s": "good", "ts": None}]
    [bad] = weir.committed("dead")
    return bad


LONG_RECORDS = {
    "json": ("in.jsonl.gz", b'{"s": "', b"x", b'"}\n{"s": "good"}\n'),
    "csv quotes": ("in.csv.gz", b's,ts\n"', b'""', b'",\ngood,\n'),
    "csv fields": ("in.csv.gz", b"s,ts\nx", b",", b"\ngood,\n"),
}


@pytest.mark.parametrize(("name", "start", "filler", "end"), cases(LONG_RECORDS))
def test_a_long_record_is_a_bad_row(
    weir: Weir, name: str, start: bytes, filler: bytes, end: bytes
) -> None:
    write_bomb(weir.folder / name, start, filler, end)
    bad = only_bad_row(weir, name)
    assert "limit of 8 MiB" in bad["error"]
    assert len(bad["raw"]) < 1100


@pytest.mark.parametrize("start", [b'[{"s": "', b'{\n  "s": "'], ids=["array", "objects"])
def test_a_long_record_that_is_no_line_fails_the_job(weir: Weir, start: bytes) -> None:
    write_bomb(weir.folder / "in.json.gz", start, b"x", b"")
    job = weir.write("job.yaml", reading("in.json.gz", on_bad_row="skip"))
    assert "in.json.gz line 1" in assert_refused(weir, "run", job, words="limit of 8 MiB")


BAD_VALUES: dict[str, tuple[Callable[[], str], str]] = {
    "nested arrays": (lambda: '"s": ' + nested("[", "", "]", 3_000_000), "128"),
    "nested objects": (lambda: '"unread": ' + nested('{"a":', "1", "}", 1_000_000), "128"),
    "year": (lambda: '"ts": 9000000000000000000', "0000 to 9999"),
    "exponent": (lambda: '"ts": "1e2000000000"', "column ts"),
}


@pytest.mark.parametrize(("member", "words"), cases(BAD_VALUES))
def test_a_value_is_a_bad_row(weir: Weir, member: Callable[[], str], words: str) -> None:
    path = weir.write("in.jsonl", "{" + member() + '}\n{"s": "good"}\n')
    assert words in only_bad_row(weir, path)["error"]


PARTITIONS = {
    "files": ("CAST(n AS STRING)", "'b'", "more than 10,000 files"),
    "name": ("REPEAT('a', 10000)", "'b'", "at most 255 bytes"),
    "path": ("REPEAT('a', 250)", "REPEAT('b', 250)", "700 together"),
}


@pytest.mark.parametrize(("first", "others", "words"), cases(PARTITIONS))
def test_partitions(weir: Weir, first: str, others: str, words: str) -> None:
    counting = (
        ", 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '1000000000'"
        ", 'rows-per-second' = '1000000000'"
    )
    script = f"""
        SET 'execution.checkpointing.interval' = '1 h';
        {table("n INT", counting)}
        CREATE TABLE o (n INT, a STRING, b STRING, c STRING) PARTITIONED BY (a, b, c)
        WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'json');
        INSERT INTO o SELECT n, {first}, {others}, {others} FROM t"""
    assert_refused(weir, "run", weir.write("job.sql", script), words=words)


CREDENTIALS = {
    "token": (["--token", "t" * 100_000], "1,024"),
    "token file": (["--token-file", "/dev/zero"], "over 1.0 MiB"),
    "certificate": (["--tls-cert", "/dev/zero", "--tls-key", "/dev/zero"], "over 1.0 MiB"),
}


@pytest.mark.parametrize(("flags", "words"), cases(CREDENTIALS))
def test_credentials(weir: Weir, flags: list[str], words: str) -> None:
    assert_refused(weir, "jobmanager", "--listen", free_address(), *flags, words=words, status=2)
