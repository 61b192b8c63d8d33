"""SQL tables in files, and the connectors that need nothing else."""

import json
import re
from functools import partial

from harness import Json, Weir, wait_for


def table(name: str, columns: str, options: Json, partitions: str = "") -> str:
    listed = ", ".join(f"'{key}' = '{value}'" for key, value in options.items())
    by = f"PARTITIONED BY ({partitions})" if partitions else ""
    return f"CREATE TABLE {name} ({columns}) {by} WITH ({listed});\n"


def files(path: str, form: str = "json", more: Json | None = None) -> Json:
    return {"connector": "filesystem", "path": path, "format": form, **(more or {})}


def partitions(weir: Weir) -> dict[str, list[int]]:
    """The committed numbers in each folder below `out`."""
    found: dict[str, list[int]] = {}
    for path in (weir.folder / "out").rglob("part-*"):
        numbers = found.setdefault(str(path.parent.relative_to(weir.folder / "out")), [])
        numbers += [json.loads(line)["n"] for line in path.read_text().splitlines()]
    return {folder: sorted(numbers) for folder, numbers in found.items()}


def printed(weir: Weir, script: str, columns: str, query: str) -> list[str]:
    script += table("shown", columns, {"connector": "print"}) + f"INSERT INTO shown {query};"
    return sorted(weir.run("run", weir.write("show.sql", script)).stdout.splitlines())


def test_partition_values_stay_text_and_are_read_back(weir: Weir) -> None:
    keys = ["../up", "a=b%2F", None, "数据"]
    weir.write("in", "".join(json.dumps({"n": n, "k": k}) + "\n" for n, k in enumerate(keys)))
    marked = files("out", more={"sink.partition-commit.policy.kind": "success-file"})
    script = table("t", "n INT, k STRING", files("in")) + table("o", "n INT, k STRING", marked, "k")
    weir.run("run", weir.write("job.sql", script + "INSERT INTO o SELECT * FROM t;"))
    folders = ["k=..%2Fup", "k=a%3Db%252F", "k=__DEFAULT_PARTITION__", "k=数据"]
    assert partitions(weir) == {folder: [n] for n, folder in enumerate(folders)}
    assert all((weir.folder / "out" / folder / "_SUCCESS").exists() for folder in folders)

    columns = "n INT, k STRING, size BIGINT METADATA FROM 'file.size'"
    rows = printed(
        weir, table("o", columns, files("out"), "k"), "n INT, k STRING, s BIGINT", "SELECT * FROM o"
    )
    assert rows == [f"+I[{n}, {k or 'null'}, 8]" for n, k in enumerate(keys)]


def test_partitioned_files_have_each_row_once_across_kills(weir: Weir) -> None:
    count, keys = 3000, 40
    numbers = {"connector": "datagen", "rows-per-second": 1000, "fields.n.kind": "sequence"}
    numbers |= {"fields.n.start": 0, "fields.n.end": count - 1}
    script = "SET 'execution.checkpointing.interval' = '200 ms';\n" + table("t", "n INT", numbers)
    script += table("o", "n INT, k INT", files("out"), "k")
    job = weir.write("job.sql", script + f"INSERT INTO o SELECT n, MOD(n, {keys}) FROM t;")

    def has_written(rows: int) -> bool:
        return sum(map(len, partitions(weir).values())) >= rows

    for parallelism, least in (("2", 200), ("3", 1000)):
        running = weir.start("run", job, "-p", parallelism, "--storage", "state")
        wait_for("rows", partial(has_written, least))
        running.kill()
    weir.run("run", job, "--storage", "state")
    assert partitions(weir) == {f"k={k}": list(range(k, count, keys)) for k in range(keys)}
    assert not list((weir.folder / "out").glob(".pending-*"))


def test_a_partition_is_marked_when_the_watermark_has_passed_it(weir: Weir) -> None:
    weir.write("in/a.csv", "1,2026-03-01 10:00:00\n2,2026-03-02 00:00:01\n")
    watched = files("in", "csv", {"source.monitor-interval": "200 ms"})
    commit = {"policy.kind": "success-file", "trigger": "partition-time", "delay": "1 d"}
    marked = files("out", more={f"sink.partition-commit.{key}": v for key, v in commit.items()})
    script = "SET 'execution.checkpointing.interval' = '100 ms';\n"
    script += table("t", "n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts", watched)
    script += table("o", "n INT, d DATE", marked, "d")
    weir.start(
        "run", weir.write("job.sql", script + "INSERT INTO o SELECT n, CAST(ts AS DATE) FROM t;")
    )
    wait_for("the marker", (weir.folder / "out/d=2026-03-01/_SUCCESS").exists)
    assert partitions(weir) == {"d=2026-03-01": [1], "d=2026-03-02": [2]}
    assert not (weir.folder / "out/d=2026-03-02/_SUCCESS").exists()


def test_a_computed_time_that_fails_is_a_bad_row(weir: Weir) -> None:
    weir.write("in", "1,5\n2,x\n3,7\n")
    columns = (
        "n INT, s STRING, ts AS TO_TIMESTAMP_LTZ(CAST(s AS BIGINT), 0), WATERMARK FOR ts AS ts"
    )
    query = "SELECT COUNT(*) FROM t GROUP BY TUMBLE(ts, INTERVAL '1' MINUTE)"
    job = weir.write("job.sql", table("t", columns, files("in", "csv")) + query)
    result = weir.start("run", job).wait()
    assert result.status != 0 and "in line 2" in result.stderr and "2,x" in result.stderr
    skipping = files("in", "csv", {"weir.on-bad-row": "skip"})
    assert printed(weir, table("t", columns, skipping), "c BIGINT", query) == ["+I[2]"]


def test_a_header_is_read_only_when_declared(weir: Weir) -> None:
    weir.write("in", "\ufeffname,n\r\nann,1\r\n\r\n")
    columns = "n INT, name STRING"
    job = weir.write("job.sql", table("t", columns, files("in", "csv")) + "SELECT * FROM t")
    assert "'weir.header'" in weir.start("run", job).wait().stderr
    headed = table("t", columns, files("in", "csv", {"weir.header": "true"}))
    assert printed(weir, headed, columns, "SELECT * FROM t") == ["+I[1, ann]"]
    assert printed(weir, headed, "c BIGINT", "SELECT COUNT(*) FROM t") == ["+I[1]"]


def test_a_bare_select_prints_a_tableau_and_cuts_nothing(weir: Weir) -> None:
    weir.write("in", json.dumps({"n": 1, "s": "x" * 40 + "\x1b"}) + "\n{}\n")
    job = weir.write("job.sql", table("t", "n INT, s STRING", files("in")) + "SELECT * FROM t")
    border = f"+----+{'-' * 13}+{'-' * 32}+"
    assert weir.run("run", job).stdout.splitlines() == [
        border,
        f"| op | {'n':>11} | {'s':>30} |",
        border,
        f"| +I | {1:>11} | {'x' * 40}\\x1b |",
        f"| +I | {'<NULL>':>11} | {'<NULL>':>30} |",
        border,
        "Received a total of 2 rows",
    ]


def test_datagen_keeps_to_its_options(weir: Weir) -> None:
    columns = "n TINYINT, s STRING, d DECIMAL(3, 1), a ARRAY<INT>, r ROW<b BOOLEAN>"
    fields = {"n.min": 3, "n.max": 4, "s.length": 2, "a.length": 1, "r.b.null-rate": 1}
    options = {f"fields.{key}": value for key, value in fields.items()}
    source = table("t", columns, {"connector": "datagen", "number-of-rows": 50, **options})
    rows = printed(weir, source, columns, "SELECT * FROM t")
    shape = r"\+I\[[34], [0-9a-f]{2}, \d\d?\.\d, \[-?\d+\], \+I\[null\]\]"
    assert len(set(rows)) == 50 and all(re.fullmatch(shape, row) for row in rows)


def test_a_job_file_reads_back_every_type_that_it_writes(weir: Weir) -> None:
    typed: Json = {
        "tinyint": -128,
        "float": 0.1,
        "decimal(25, 2)": 1.25,
        "bytes": "AQI=",
        "date": "2026-01-31",
        "time(3)": "10:00:00.5",
        "timestamp_ltz(6)": "2026-01-31T10:00:00.123456Z",
        "row<a int, b array<string>>": {"a": None, "b": ["x"]},
        "map<string, int>": {"k": 1},
    }
    columns = {f"c{i}": name for i, name in enumerate(typed)}
    row = dict(zip(columns, typed.values(), strict=True))
    weir.write("in", json.dumps(row))
    for source, sink in ((("in", "json"), ("mid", "csv")), (("mid", "csv"), ("out", "json"))):
        read, write = ({"connector": "file", "path": p, "format": f} for p, f in (source, sink))
        job = {
            "sources": {"t": read | {"columns": columns}},
            "sinks": {"o": write | {"input": "t"}},
        }
        weir.run("run", weir.write("job.yaml", job))
    assert weir.committed("out") == [row]
