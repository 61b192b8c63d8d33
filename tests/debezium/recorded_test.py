"""Files of the messages that Debezium sent leave the table that the database reported."""

import json
from collections.abc import Iterable

import pytest

from debezium.recordings import KEY, columns_of, final_table, messages, reported, without_schema
from harness import Weir


def items(weir: Weir, values: Iterable[str], columns: str, options: str = "") -> str:
    weir.write("in", "".join(f"{value}\n" for value in values))
    place = "'connector' = 'filesystem', 'path' = 'in', 'format' = 'debezium-json'"
    return f"CREATE TABLE items ({columns}) WITH ({place}{options});"


def values(recording: str) -> list[str]:
    """Of every topic, as a pattern would mix them."""
    return [message.value for message in messages(recording)]


def failure(weir: Weir, source: str) -> str:
    return weir.run("run", weir.write("job.sql", f"{source} SELECT * FROM items"), status=1).stderr


@pytest.mark.parametrize("key", [KEY, ""], ids=["key", "no key"])
@pytest.mark.parametrize("recording", ["postgres-full", "postgres-toast-full", "mysql"])
def test_whole_images_give_the_table(weir: Weir, recording: str, key: str) -> None:
    source = items(weir, values(recording), columns_of(recording) + key)
    assert final_table(weir, source) == reported(recording)


@pytest.mark.parametrize("recording", ["postgres", "postgres-toast"])
def test_the_default_replica_identity_gives_the_table(weir: Weir, recording: str) -> None:
    source = items(weir, values(recording), columns_of(recording) + KEY)
    assert final_table(weir, source) == reported(recording)


def test_the_default_replica_identity_needs_a_primary_key(weir: Weir) -> None:
    error = failure(weir, items(weir, values("postgres"), columns_of("postgres")))
    assert "in line 7" in error and "PRIMARY KEY" in error and "REPLICA IDENTITY" in error


def test_each_placeholder_is_replaced_from_a_before_image(weir: Weir) -> None:
    snapshot, *_, update, _, _ = map(json.loads, values("postgres-toast"))
    update["payload"]["before"] = snapshot["payload"]["after"]
    source = items(weir, map(json.dumps, [snapshot, update]), columns_of("postgres-toast"))
    assert final_table(weir, source) == reported("postgres-toast")[:1]


def test_without_schemas_what_is_beyond_doubt_is_read(weir: Weir) -> None:
    columns = "id INT, active BOOLEAN, born DATE, alarm TIME(3), seen TIMESTAMP(0), "
    columns += "seen_us TIMESTAMP(6), paid TIMESTAMP_LTZ(3)"
    source = items(weir, map(without_schema, values("mysql")), columns)
    names = ["id", "active", "born", "alarm", "seen", "seen_us", "paid"]
    assert final_table(weir, source) == reported("mysql", names)


def test_without_schemas_a_decimal_that_brings_its_scale_is_read(weir: Weir) -> None:
    source = items(
        weir, map(without_schema, values("postgres-full")), "id INT, ratio DECIMAL(12, 4)"
    )
    assert final_table(weir, source) == reported("postgres-full", ["id", "ratio"])


@pytest.mark.parametrize(
    ("line", "column", "shown"),
    [
        (0, "price DECIMAL(10, 2)", "'BNI='"),
        (1, "price DECIMAL(10, 2)", "'1234'"),
        (0, "seen_ms TIMESTAMP(6)", "1769853600500"),
        (0, "alarm_ms TIME(3)", "86399999"),
    ],
)
def test_without_schemas_nothing_is_guessed(weir: Weir, line: int, column: str, shown: str) -> None:
    error = failure(weir, items(weir, [without_schema(values("postgres")[line])], column))
    assert f"column after.{column.split()[0]}: " in error
    assert shown in error and "schemas.enable" in error


@pytest.mark.parametrize("included", ["true", "false"])
def test_metadata_is_read_whatever_schema_include_says(weir: Weir, included: str) -> None:
    columns = (
        "id INT, origin STRING METADATA FROM 'source.table', layout STRING METADATA FROM 'schema'"
    )
    option = f", 'debezium-json.schema-include' = '{included}'"
    source = items(weir, values("postgres")[:1], columns, option)
    query = "SELECT id, origin, JSON_VALUE(layout, '$.name') AS name FROM items"
    assert final_table(weir, source, query) == [
        {"id": 1, "origin": "items", "name": "shop.public.items.Envelope"}
    ]


def test_heartbeats_transactions_and_logical_messages_give_no_rows(weir: Weir) -> None:
    kept = [value for value in values("postgres-notices") if '"op":"t"' not in value]
    assert final_table(weir, items(weir, kept, "id INT")) == [{"id": 1}, {"id": 2}, {"id": 999}]


@pytest.mark.parametrize(
    "option", ["", ", 'debezium-json.ignore-parse-errors' = 'true'", ", 'weir.on-bad-row' = 'skip'"]
)
def test_a_truncation_stops_the_job(weir: Weir, option: str) -> None:
    error = failure(weir, items(weir, values("postgres-notices"), "id INT" + KEY, option))
    assert "in line 10: the table was truncated" in error


def test_a_job_file_reads_inside_the_envelope(weir: Weir) -> None:
    weir.write("in", values("postgres")[1])
    types = {"price": "decimal(10, 2)", "born": "date", "seen": "timestamp(6)"}
    columns = {name: {"type": kind, "from": f"after.{name}"} for name, kind in types.items()}
    job = {
        "sources": {"t": {"connector": "file", "path": "in", "format": "json", "columns": columns}},
        "sinks": {"o": {"input": "t", "connector": "file", "path": "out"}},
    }
    weir.run("run", weir.write("job.yaml", job))
    assert weir.committed("out") == [
        {"price": -26588.24, "born": "1969-07-20", "seen": "1969-12-31T23:59:59.999999Z"}
    ]
