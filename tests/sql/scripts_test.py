"""What a script does that Flink's results do not settle, such as printing and side outputs."""

import json
import re

import pytest

from harness import ROOT, Weir, wait_for
from harness.jobs import table


def printed(text: str) -> list[list[str]]:
    """The cells of a printed table, its header too."""
    lines = [line for line in text.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


def write_clicks(weir: Weir, *seconds: int) -> str:
    rows = (json.dumps({"who": f"u{each}", "at": each}) + "\n" for each in seconds)
    weir.write("clicks.jsonl", "".join(rows))
    columns = "who STRING, `at` BIGINT, ts AS TO_TIMESTAMP_LTZ(`at`, 0), WATERMARK FOR ts AS ts"
    return table("clicks", columns, "clicks.jsonl")


COUNTS = (
    table("counts", "n BIGINT") + "INSERT INTO counts SELECT COUNT(*) FROM "
    "TUMBLE(TABLE clicks, DESCRIPTOR(ts), INTERVAL '10' SECOND) "
    "GROUP BY window_start, window_end;\n"
)


@pytest.mark.parametrize("parallelism", ["1", "3"])
def test_invisible_late_rows(weir: Weir, parallelism: str) -> None:
    script = write_clicks(weir, 1, 12, 3) + COUNTS
    result = weir.run("run", weir.write("job.sql", script), "-p", parallelism)
    assert weir.committed("out/counts") == [{"n": 1}, {"n": 1}]
    assert "1 late" in result.stderr


@pytest.mark.parametrize("parallelism", ["1", "3"])
def test_late_and_bad_rows_can_be_written(weir: Weir, parallelism: str) -> None:
    script = write_clicks(weir, 1, 12, 3)
    with (weir.folder / "clicks.jsonl").open("a") as clicks:
        clicks.write('{"at": 12x\n{"who": "timeless"}\n{"at": 13}\n')
    script += table("late", "who STRING") + "INSERT INTO late SELECT who FROM clicks.late;\n"
    script += table("bad", "raw STRING") + "INSERT INTO bad SELECT raw FROM clicks.bad;\n"
    weir.run("run", weir.write("job.sql", script + COUNTS), "-p", parallelism)
    assert weir.committed("out/counts") == [{"n": 1}, {"n": 2}]
    assert weir.committed("out/late") == [{"who": "u3"}]
    assert weir.committed("out/bad") == [{"raw": '{"at": 12x'}, {"raw": '{"who": "timeless"}'}]


def test_a_bare_select_prints_its_changes(weir: Weir) -> None:
    script = "SELECT w, COUNT(*) AS n FROM (VALUES ('a'), ('b'), ('a')) AS t (w) GROUP BY w"
    assert printed(weir.run("run", weir.write("job.sql", script)).stdout) == [
        ["op", "w", "n"],
        ["+I", "a", "1"],
        ["+I", "b", "1"],
        ["-U", "a", "1"],
        ["+U", "a", "2"],
    ]


def test_explain_prints_the_plan_and_writes_nothing(weir: Weir) -> None:
    script = write_clicks(weir, 1) + COUNTS.replace("INSERT", "EXPLAIN INSERT")
    assert "tumbling window of 10s" in weir.run("run", weir.write("job.sql", script)).stdout
    assert not (weir.folder / "out").exists()


def test_a_null_in_a_not_null_column_fails_the_job_or_is_dropped(weir: Weir) -> None:
    script = table("names", "name STRING NOT NULL")
    script += "INSERT INTO names VALUES ('a'), (CAST(NULL AS STRING));"
    failed = weir.run("run", weir.write("job.sql", script), status=1)
    assert "column 'name' of table 'names' is NOT NULL" in failed.stderr
    dropping = "SET 'table.exec.sink.not-null-enforcer' = 'DROP';"
    weir.run("run", weir.write("job.sql", dropping + script))
    assert weir.committed("out/names") == [{"name": "a"}]


def test_a_window_of_processing_time_fires_by_the_clock(weir: Weir) -> None:
    script = """
        CREATE TABLE ticks (n INT, pt AS PROCTIME())
        WITH ('connector' = 'datagen', 'rows-per-second' = '100');
        SELECT 'fired' AS word, COUNT(*)
        FROM TUMBLE(TABLE ticks, DESCRIPTOR(pt), INTERVAL '0.1' SECOND)
        GROUP BY window_start, window_end"""
    run = weir.start("run", weir.write("job.sql", script))
    wait_for("a window to fire", lambda: "fired" in run.stdout())


@pytest.mark.parametrize("parallelism", ["1", "3"])
def test_a_query_in_a_job_file_keeps_event_time(weir: Weir, parallelism: str) -> None:
    write_clicks(weir, 1, 2, 12, 25)
    job = """
        sources:
          clicks:
            connector: file
            path: clicks.jsonl
            columns: {who: string, at: {type: timestamp, unit: s}}
            time: {column: at}
        operators:
          counts: {input: pairs, window: {type: tumbling, size: 10s}, aggregate: {n: count(*)}}
          pairs:
            sql: >
              SELECT a.who, a.at FROM clicks a JOIN named b
              ON b.time BETWEEN a.at AND a.at + INTERVAL '10' SECOND
          named: {input: clicks, select: {time: at}}
        sinks:
          out: {input: counts, connector: stdout}
    """
    result = weir.run("run", weir.write("job.yaml", job), "-p", parallelism)
    assert [json.loads(line)["n"] for line in result.stdout.splitlines()] == [4, 1, 1]


def test_the_example_and_the_manual_give_the_job_files_rows(weir: Weir) -> None:
    example = ROOT / "examples" / "page-uv"
    lines = (example / "expected.jsonl").read_text().splitlines()
    expected = sorted(str(json.loads(line)["uv"]) for line in lines)
    views = (example / "views.jsonl").read_text()
    weir.write("views.jsonl", re.sub(r"T([\d:]+)Z", r" \1", views))
    manual = re.findall(r"```sql\n(.*?)```", (ROOT / "docs" / "sql.md").read_text(), re.DOTALL)[0]
    for script in (example / "job.sql", weir.write("job.sql", manual)):
        header, *rows = printed(weir.run("run", script).stdout)
        assert sorted(row[header.index("uv")] for row in rows) == expected


def test_files_of_changes_are_read_in_order(weir: Weir) -> None:
    inserts = (json.dumps({"op": "c", "after": {"id": each}}) + "\n" for each in range(20_000))
    weir.write("changes/1.json", "".join(inserts))
    weir.write("changes/2.json", json.dumps({"op": "d", "before": {"id": 19_999}}) + "\n")
    script = table("changes", "id INT", "changes", "debezium-json")
    script += "SELECT id, COUNT(*) FROM changes WHERE id = 19999 GROUP BY id"
    result = weir.run("run", weir.write("job.sql", script), "-p", "2")
    assert [row[0] for row in printed(result.stdout)] == ["op", "+I", "-D"]
