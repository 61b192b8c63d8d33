"""A value is read rightly, or its record is a bad row that names the column."""

import json

import pytest

from harness import Json, Result, Weir

CSV = {"format": "csv"}
HEADED = CSV | {"weir.header": "true"}
DEBEZIUM = {"format": "debezium-json"}
PLACEHOLDER = "__debezium_unavailable_value"


def table(name: str, columns: str, options: Json) -> str:
    every = {"connector": "filesystem", "path": name, "format": "json"} | options
    listed = ", ".join(f"'{key}' = '{value}'" for key, value in every.items())
    return f"CREATE TABLE {name} ({columns}) WITH ({listed});\n"


def run(weir: Weir, columns: str, text: str, options: Json, selected: str = "*") -> Result:
    weir.write("t", text + "\n")
    script = "SET 'table.local-time-zone' = 'Europe/Berlin';\n" + table("t", columns, options)
    script += f"CREATE TABLE o WITH ('connector' = 'print') AS SELECT {selected} FROM t;"
    return weir.run("run", weir.write("job.sql", script), status=None)


def change(op: str, before: Json | None = None, after: Json | None = None) -> str:
    return json.dumps({"before": before, "after": after, "op": op})


def envelope(field: Json, value: object) -> str:
    schema = {"type": "struct", "fields": [{"field": "v", **field}]}
    return json.dumps({"payload": {"v": value}, "schema": schema})


def logical(name: str) -> Json:
    return {"type": "int64", "name": f"io.debezium.time.{name}"}


@pytest.mark.parametrize("form", ["json", "csv"])
@pytest.mark.parametrize(
    ("kind", "text", "shown"),
    [
        ("TINYINT", "3.0", "3"),
        ("BOOLEAN", "t", "true"),
        ("BOOLEAN", "0", "false"),
        ("FLOAT", "1e-60", "0.0"),
        ("TIME(3)", "10:00:00.25", "10:00:00.250"),
        ("TIME(3)", "00:30:00+02:00", "22:30"),
        ("TIMESTAMP(3)", "2026-03-29T02:30", "2026-03-29T02:30"),
        ("TIMESTAMP(3)", "2026-01-31T10:00:00Z", "2026-01-31T11:00"),
        ("TIMESTAMP(6)", "2026-01-31 10:00:00.123456+08", "2026-01-31T03:00:00.123456"),
        ("TIMESTAMP_LTZ(3)", "2026-01-31 10:00:00", "2026-01-31T09:00:00Z"),
        (
            "TIMESTAMP_LTZ(9)",
            "2026-01-31T10:00:00.000000001-0130",
            "2026-01-31T11:30:00.000000001Z",
        ),
    ],
)
def test_a_value_is_read(weir: Weir, form: str, kind: str, text: str, shown: str) -> None:
    record = text if form == "csv" else json.dumps({"v": text})
    assert run(weir, f"v {kind}", record, {"format": form}).stdout == f"+I[{shown}]\n"


@pytest.mark.parametrize("form", ["json", "csv", "debezium-json"])
@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("BIGINT", "-0.5"),
        ("SMALLINT", "32768"),
        ("BIGINT", "9223372036854775808"),
        ("DECIMAL(5, 2)", "999.995"),
        ("FLOAT", "1e39"),
        ("DOUBLE", "-1e999"),
        ("BOOLEAN", "2"),
        ("BOOLEAN", '"maybe"'),
        ("DATE", '"2026-02-30"'),
        ("TIME(3)", '"24:00:00"'),
        ("TIME(6)", '"10:00:00.000001"'),
        ("TIMESTAMP(3)", '"2026-02-30 10:00:00"'),
        ("TIMESTAMP_LTZ(3)", '"2026-01-31 10:00:00 CST"'),
    ],
)
def test_a_misfit_is_a_bad_row(weir: Weir, form: str, kind: str, value: str) -> None:
    row = f'{{"v":{value}}}'
    record = {"json": row, "csv": value, "debezium-json": f'{{"after":{row},"op":"c"}}'}[form]
    result = run(weir, f"v {kind}", record, {"format": form})
    cause = result.stderr.partition("v: ")[2].splitlines()[0]
    assert result.status == 1 and value.strip('"') in cause


@pytest.mark.parametrize(
    ("columns", "text", "options", "rows"),
    [
        ("a INT, b INT", '{"b":1,"c":2}\n{}', {}, ["+I[null, 1]", "+I[null, null]"]),
        ("r ROW<a INT>", '{"r":{"z":1}}', {}, ["+I[+I[null]]"]),
        ("a INT", '{"b":1}\n{"a":1}', {"json.ignore-parse-errors": "true"}, ["+I[1]"]),
        ("a INT, b INT", "1,2\n\n", CSV | {"csv.ignore-parse-errors": "true"}, ["+I[1, 2]"]),
        ("a INT", "1\n\n2", CSV, ["+I[1]", "+I[null]", "+I[2]"]),
        ("a INT", "a\r\n1\r\n\ufeffa\r\n2", HEADED, ["+I[1]", "+I[2]"]),
        ("payload ROW<v INT>", envelope({}, 1), {}, ["+I[+I[1]]"]),
        ("v INT, payload STRING", envelope({}, 1), {}, ["+I[1, null]"]),
        ("v BIGINT", envelope(logical("MicroTimestamp"), 5), {}, ["+I[5]"]),
        ("v DATE", envelope(logical("Timestamp"), 86_400_000), {}, ["+I[1970-01-02]"]),
        ("v TIME(3)", envelope(logical("NanoTime"), 1_500_000_000), {}, ["+I[00:00:01.500]"]),
        (
            "v TIMESTAMP(9)",
            envelope(logical("NanoTimestamp"), -1),
            {},
            ["+I[1969-12-31T23:59:59.999999999]"],
        ),
        ("id INT, v INT", change("c", after={"ID": 1, "v": 2, "V": 3}), DEBEZIUM, ["+I[1, 2]"]),
        (
            "v TIMESTAMP(3)",
            change("c", after={"v": 1769853600500000}),
            DEBEZIUM,
            ["+I[2026-01-31T10:00:00.500]"],
        ),
        ("v DECIMAL(10, 2)", change("c", after={"v": "1234.00"}), DEBEZIUM, ["+I[1234.00]"]),
        (
            "v ARRAY<INT>",
            change("u", {"v": [1]}, {"v": list(PLACEHOLDER.encode())}),
            DEBEZIUM,
            ["-U[[1]]", "+U[[1]]"],
        ),
        (
            "v MAP<STRING, STRING>",
            change("u", {"v": {"a": "b"}}, {"v": {PLACEHOLDER: PLACEHOLDER}}),
            DEBEZIUM,
            ["-U[{a=b}]", "+U[{a=b}]"],
        ),
    ],
)
def test_a_record_is_read(
    weir: Weir, columns: str, text: str, options: Json, rows: list[str]
) -> None:
    assert run(weir, columns, text, options).stdout.splitlines() == rows


@pytest.mark.parametrize(
    ("columns", "text", "options", "words"),
    [
        (
            "r ROW<a ARRAY<MAP<STRING, INT>>>",
            '{"r":{"a":[{},{"k":1.5}]}}',
            {},
            "column r.a[2]['k']: 1.5",
        ),
        ("r ROW<a INT, b INT>", "1;x", CSV, "column r.b: 'x'"),
        ("r ROW<a INT, b INT>", "1;2;3", CSV, "column r: '1;2;3'"),
        ("r ARRAY<INT>", "1\n1;2;x", CSV, "column r[3]: 'x'"),
        ("id INT", '{"x":0,"ID":1}', {}, 'none of the declared fields, but others such as "ID"'),
        ("r ROW<id INT>", '{"r":{"ID":1}}', {}, "column r: the object has none of the declared"),
        ("id INT", change("c", after={"id": 1}), {}, "set the format to 'debezium-json'"),
        ("id INT", '{"id":1}', DEBEZIUM, "set the format to 'json'"),
        ("id INT", change("c", after={"no": 1}), DEBEZIUM, '"after" has none of the declared'),
        (
            "id INT PRIMARY KEY NOT ENFORCED, v INT",
            change("d", {"v": 1}),
            DEBEZIUM,
            "column id: it is in the PRIMARY KEY",
        ),
        (
            "v STRING",
            change("u", {"v": ""}, {"v": PLACEHOLDER}),
            DEBEZIUM,
            "column v: Debezium left out",
        ),
        (
            "v DECIMAL(10, 2)",
            change("c", after={"v": PLACEHOLDER}),
            DEBEZIUM,
            "column after.v: Debezium left out",
        ),
        ("v DATE", envelope(logical("Year"), 2026), {}, "column v: '2026"),
        ("v TIME", envelope(logical("MicroTime"), 90_000_000_000), {}, "column v: '90000000000"),
        (
            "v TIMESTAMP(9)",
            envelope(logical("NanoTimestamp"), 9223372036825200000),
            {},
            "out of range",
        ),
        ("a STRING, b STRING", "a,b\n1,2\nb,a\n2,1", HEADED, "line 3: the line is a header"),
        ("a STRING", "a\nx\na", HEADED, "line 3: the line is the header again"),
        ("v BOOLEAN", "0", {"format": "raw"}, "column v: the byte is 48"),
        (
            "a STRING, n TINYINT METADATA FROM 'file.size'",
            "x" * 199,
            CSV,
            "column n: the metadata 200",
        ),
    ],
)
def test_a_record_is_refused(
    weir: Weir, columns: str, text: str, options: Json, words: str
) -> None:
    result = run(weir, columns, text, options)
    assert result.status == 1 and words in result.stderr


@pytest.mark.parametrize("form", ["json", "debezium-json"])
@pytest.mark.parametrize("selected", ["a", "1 AS n"])
def test_a_field_that_the_query_does_not_read_is_still_declared(
    weir: Weir, form: str, selected: str
) -> None:
    rows: list[Json] = [{"b": 1}, {"c": 1}]
    records = [json.dumps(row) if form == "json" else change("c", after=row) for row in rows]
    result = run(weir, "a INT, b INT", "\n".join(records), {"format": form}, selected)
    assert result.status == 1 and "line 2: " in result.stderr and '"c"' in result.stderr


def test_a_partition_that_does_not_fit_is_refused(weir: Weir) -> None:
    weir.write("t/k=1234.5/rows", '{"n":1}\n')
    script = table("t", "n INT, k DECIMAL(3, 1)", {}).replace("WITH", "PARTITIONED BY (k) WITH")
    result = weir.run("run", weir.write("job.sql", script + "SELECT * FROM t"), status=1)
    assert "the partition k" in result.stderr and "1234.5 is too large" in result.stderr


@pytest.mark.parametrize(
    ("kind", "value", "options", "words"),
    [
        ("ARRAY<STRING>", "ARRAY['a;b']", CSV, "column v: 'a;b' holds the array-element-delimiter"),
        ("STRING", "'a,b'", CSV | {"csv.disable-quote-character": "true"}, "column v: 'a,b' holds"),
    ],
)
def test_a_sink_refuses_what_would_be_misread(
    weir: Weir, kind: str, value: str, options: Json, words: str
) -> None:
    script = table("o", f"v {kind}", options) + f"INSERT INTO o SELECT {value};"
    assert words in weir.run("run", weir.write("job.sql", script), status=1).stderr


def test_a_row_that_is_like_the_header_is_read_back(weir: Weir) -> None:
    columns = "a STRING, b STRING"
    script = table("o", columns, HEADED) + "INSERT INTO o VALUES ('a', 'b');"
    weir.run("run", weir.write("job.sql", script))
    assert run(weir, columns, weir.committed_text("o")[0], HEADED).stdout == "+I[a, b]\n"
