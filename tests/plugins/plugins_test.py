"""Users' own code in real processes: what it computes, how it travels, and how it goes wrong."""

import hashlib
import json
import re
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any

import pytest

from harness import ROOT, Cluster, Json, Weir, wait_for
from harness.jobs import NEVER, file_sink
from harness.web import Web

COLUMNS = {"k": "string", "op": "string", "v": "int", "ts": "timestamp"}
TABLE = """
CREATE TABLE t (k STRING, op STRING, v INT, ts BIGINT, rt AS TO_TIMESTAMP_LTZ(ts, 3),
                WATERMARK FOR rt AS rt - INTERVAL '1' SECOND)
WITH ('connector' = 'filesystem', 'path' = 'in.jsonl', 'format' = 'json');
CREATE FUNCTION mean AS 'weighted_mean' USING LIBRARY 'kit.so';
CREATE TEMPORARY SYSTEM FUNCTION IF NOT EXISTS Sorted LANGUAGE CPP USING '${KIT:-kit.so}';
CREATE FUNCTION words USING LIBRARY 'kit.so';
"""


@pytest.fixture(scope="module")
def kit(tmp_path_factory: pytest.TempPathFactory) -> bytes:
    """The library of kit.cc, built with no care for which symbols it exports."""
    library = tmp_path_factory.mktemp("kit") / "kit.so"
    flags = ["-std=c++20", "-shared", "-fPIC", f"-I{ROOT}", f"-I{ROOT / 'sdk'}"]
    subprocess.run(["c++", *flags, ROOT / "tests/plugins/kit.cc", "-o", library], check=True)
    return library.read_bytes()


@pytest.fixture(autouse=True)
def _kit_in_folder(weir: Weir, kit: bytes) -> None:
    weir.write("kit.so", kit)


def build(kit: bytes, number: int) -> bytes:
    """Another build, whose stamp() ends with `number`."""
    assert kit.count(b"kit-build-1") == 1
    return kit.replace(b"kit-build-1", b"kit-build-%d" % number)


def stored(library: bytes) -> str:
    return hashlib.sha256(library).hexdigest() + ".so"


def append(weir: Weir, *rows: tuple[Any, ...], file: str = "in.jsonl") -> None:
    with (weir.folder / file).open("a") as out:
        for row in rows:
            out.write(json.dumps(dict(zip(COLUMNS, (*row, 0), strict=False))) + "\n")


def job_of(operator: Json, name: str = "job", watch: bool = False, **keys: Any) -> Json:
    """Reads in.jsonl and writes out/, or for any other name NAME.jsonl and NAME/."""
    path = "in.jsonl" if name == "job" else f"{name}.jsonl"
    source = {"connector": "file", "path": path, "columns": COLUMNS, "time": {"column": "ts"}}
    return {
        "name": name,
        "plugins": ["kit.so"],
        "checkpoint": {"interval": "200ms"},
        "sources": {"in": source | {"watch": watch}},
        "operators": {"f": {"input": "in", **operator}},
        "sinks": {"out": file_sink("f", "out" if name == "job" else name)},
        **keys,
    }


def keyed(**keys: Any) -> Json:
    return {"key_by": ["k"], **keys}


def windowed(window: Json, **aggregates: str) -> Json:
    return keyed(window=window, aggregate=aggregates or {"n": "count(*)"})


def stamping_ledger(**options: Any) -> Json:
    """A job with state, whose output tells which build has made it."""
    job = job_of(keyed(process={"type": "ledger", **options}), watch=True)
    job["operators"]["s"] = {"input": "f", "select": {"k": "stamp(k)", "list": "list"}}
    job["sinks"]["out"]["input"] = "s"
    return job


def refusal(weir: Weir, job: Json | str) -> str:
    file = weir.write("job.sql" if isinstance(job, str) else "job.yaml", job)
    message = weir.run("check", file, status=2).stderr
    assert re.search(r"job\.(yaml|sql):\d+:\d+: ", message), message
    return message


def test_scalar_functions_take_every_type(weir: Weir) -> None:
    append(weir, ("a b", "x", 3, 1000), (None, "y", None, 2000))
    select = {
        "words": "words(k)",
        "second": "upper(words('p q')[2])",
        "zero": "or_zero(v)",
        "later": "add_days(ts, v)",
        "bytes": "cast(doubled(cast(op as bytes), v is null) as string)",
    }
    weir.run(
        "run", weir.write("job.yaml", job_of({"where": "stamp(op) <> 'z1'", "select": select}))
    )
    assert [tuple(row.values()) for row in weir.committed("out")] == [
        (["a", "b"], "Q", 3, "1970-01-04T00:00:01.000Z", "x"),
        (None, "Q", 0, None, "yy"),
    ]


def test_side_outputs_have_their_own_columns_and_event_time(weir: Weir) -> None:
    append(weir, ("a", "wait", 1500, 1), ("b", "wait", 1700, 2), ("a", "wait", 2500, 3))
    append(weir, ("b", "add", 4, 4), ("b", "weigh", 0, 5), ("b", "throw", 0, 6))
    job = job_of(keyed(process="ledger", where="op <> 'throw'"), parallelism=2)
    window = {"type": "tumbling", "size": "1s"}
    job["operators"]["w"] = {"input": "f.rung", "window": window, "aggregate": {"at": "sorted(at)"}}
    job["sinks"] |= {"w": file_sink("w", "rung"), "sizes": file_sink("f.sizes", "sizes")}
    weir.run("run", weir.write("job.yaml", job))
    assert [row["at"] for row in weir.committed("rung")] == [[1500, 1700], [2500]]
    assert weir.committed("sizes") == [{"k": "b", "elements": 1, "total": 4}]
    assert len(weir.committed("out")) == 3


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        (
            "SELECT k, sorted(v), mean(v, 2) FILTER (WHERE v > 1) FROM TABLE(TUMBLE(TABLE t, "
            "DESCRIPTOR(rt), INTERVAL '1' SECOND)) GROUP BY k, window_start, window_end",
            ["a, [1, 5], 5.0", "a, [5], 5.0", "b, [2], 2.0"],
        ),
        (
            "SELECT sorted(DISTINCT v) FROM t GROUP BY SESSION(rt, INTERVAL '5' SECOND)",
            ["[1, 2, 5]"],
        ),
        ("SELECT k, sorted(DISTINCT v) FROM t GROUP BY k", ["a, [1, 5]", "b, [2]"]),
        ("SELECT mean(s, 1) FROM (SELECT k, SUM(v) s FROM t GROUP BY k)", ["6.5"]),
        (
            "SELECT sorted(v) OVER (PARTITION BY k ORDER BY rt) FROM t",
            ["[1, 5, 5]", "[1, 5]", "[2]", "[5]"],
        ),
        (
            "SELECT mean(v, 1) OVER (ORDER BY rt ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM t",
            ["1.5", "3.0", "3.5", "5.0"],
        ),
        ("SELECT w FROM t, UNNEST(words(op)) AS u(w) WHERE k = 'b'", ["p", "q"]),
    ],
)
def test_sql(weir: Weir, query: str, rows: list[str]) -> None:
    append(weir, ("a", "", 5, 100), ("a", "", 1, 200), ("b", "p q", 2, 300), ("a", "", 5, 1500))
    width = 3 if "TUMBLE" in query else 2 if query.startswith("SELECT k") else 1
    names = [f"c{n}" for n in range(width)]
    script = f"""{TABLE}
        CREATE VIEW r ({", ".join(names)}) AS {query};
        CREATE TABLE o WITH ('connector' = 'print') AS SELECT * FROM r;"""
    table: list[str] = []
    for line in weir.run("run", weir.write("job.sql", script)).stdout.splitlines():
        table.append(line[3:-1]) if line[0] == "+" else table.remove(line[3:-1])
    assert sorted(table) == rows


@pytest.mark.parametrize(
    ("statements", "words"),
    [
        ("SELECT sorted(n) FROM (SELECT COUNT(*) n FROM t)", "sorted cannot retract a row"),
        ("SELECT sorted(v) OVER (ORDER BY rt ROWS 1 PRECEDING) FROM t", "sorted cannot retract"),
        ("SELECT stamp(k) FROM t", "unknown function 'STAMP'"),
        ("DROP FUNCTION mean; SELECT mean(v, 1) FROM t", "unknown function 'MEAN'"),
        ("SELECT mean(k) FROM t", "cannot take (STRING); it takes (DOUBLE, BIGINT)"),
        ("CREATE FUNCTION f AS 'stmp' USING 'kit.so'", "no 'stmp'; did you mean 'stamp'?"),
        ("CREATE FUNCTION f AS 'ledger' USING 'kit.so'", "process function, which only a job file"),
        ("CREATE FUNCTION mean AS 'stamp' USING 'kit.so'", "function named 'mean' already"),
        ("CREATE FUNCTION sum AS 'sorted' USING 'kit.so'", "SQL itself needs the name 'sum'"),
        ("CREATE FUNCTION f AS 'a.B' USING JAR 'a.jar'", "not supported for Java"),
        ("CREATE FUNCTION f AS 'a.B' LANGUAGE SCALA", "not supported for Java"),
    ],
)
def test_a_mistake_in_a_script_is_refused(weir: Weir, statements: str, words: str) -> None:
    assert words in refusal(weir, TABLE + statements)


def test_a_plug_in_hides_a_built_in_function(weir: Weir) -> None:
    script = "CREATE FUNCTION upper AS 'stamp' USING 'kit.so'; SELECT UPPER('a')"
    result = weir.run("run", weir.write("job.sql", script))
    assert "a1" in result.stdout
    assert "'upper' hides the built-in one" in result.stderr


def triggered(trigger: Json, **window: Any) -> Json:
    return windowed({"type": "global", "trigger": trigger, **window})


@pytest.mark.parametrize(
    ("operator", "words"),
    [
        (keyed(process="leger"), "did you mean 'ledger'?"),
        (keyed(process="top"), "'top' is a window function, and this takes a process function"),
        (keyed(process={"ttl": "1s"}), "needs `type`"),
        (keyed(process={"type": "ledger", "tll": "1s"}), "no option 'tll'; did you mean 'ttl'?"),
        (keyed(process={"type": "ledger", "ttl": "soon"}), "`ttl`: "),
        (keyed(process={"type": "ledger", "ttl": [1]}), "`ttl` takes a single value"),
        (keyed(process={"type": "ledger", "state": "list"}), "adds the state 'list' twice"),
        (keyed(process={"type": "ledger", "early": True}), "used state where that has no meaning"),
        (keyed(process="ledger", select={"k": "k"}), "`select` does not go with `process`"),
        ({"process": "ledger", "parallelism": 2}, "its parallelism is 1"),
        ({"select": {"x": "stmp(k)"}}, "did you mean 'stamp'?"),
        ({"select": {"x": "stamp(v)"}}, "cannot take (int); it takes (string)"),
        ({"select": {"x": "ledger(v)"}}, "a process function, which no expression can call"),
        ({"select": {"x": "sorted(v)"}}, "is an aggregate"),
        (triggered({"type": "total_over"}), "'total_over' failed: it needs the option `limit`"),
        (triggered({"type": "total_over", "limt": 1}), "did you mean 'limit'?"),
        (triggered({"type": "total_over", "limit": 1.5}), "it is a whole number"),
        (triggered({"type": "always"}, evictor={"type": "multiples", "of": 0}), "must be positive"),
        (windowed({"type": "stair"}), "did you mean 'stairs'?"),
        (windowed({"type": "session", "gap": "1s", "trigger": {"type": "always"}}), "no OnMerged"),
        (triggered({"type": "always"}) | {"function": "top"}, "does not go with `function`"),
        (
            {"key_by": ["v"], "window": {"type": "count", "size": 2}, "function": "top"},
            "two columns named 'v'",
        ),
    ],
)
def test_a_mistake_in_a_job_file_is_refused(weir: Weir, operator: Json, words: str) -> None:
    assert words in refusal(weir, job_of(operator))


def test_what_a_function_reads_is_checked(weir: Weir) -> None:
    job = job_of(keyed(window={"type": "count", "size": 2}, function="top"))
    source = job["sources"]["in"]
    source["columns"] = COLUMNS | {"v": "double"}
    assert "reads the column 'v' as bigint, and it is double" in refusal(weir, job)
    source["columns"] = {"k": "string", "ts": "timestamp"}
    assert "reads the column 'v', which its input lacks" in refusal(weir, job)
    source["columns"] = COLUMNS
    del source["time"]
    assert "'top' needs rows with event time" in refusal(weir, job)


def plugin_in_c(version: str = "WEIR_ABI_VERSION", registering: str = "", loading: str = "") -> str:
    return f"""
        #include <signal.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        #include "weir/abi.h"
        void lacking(void);
        __attribute__((constructor)) static void on_load(void) {{ {loading}; }}
        static void add(WeirCall* call) {{ {registering}; }}
        static const WeirPlugin plugin = {{sizeof plugin, {version}, add}};
        const WeirPlugin* weir_plugin(void) {{ return &plugin; }}"""


BAD_LIBRARIES = {
    "lacks the symbol weir_plugin": "int answer(void) { return 42; }",
    "undefined symbol: lacking": plugin_in_c(registering="lacking()"),
    "built for version 99 of the plug-in interface": plugin_in_c(version="99"),
    "crashed with SIGSEGV while it was being loaded": plugin_in_c(loading="raise(SIGSEGV)"),
    "exited with status 0 while it was being loaded": plugin_in_c(registering="exit(0)"),
    "bad.so failed: no licence": plugin_in_c(registering='call->host->fail(call, "no licence")'),
    "lacks the entries": plugin_in_c(
        registering='call->host->add_function(call, &(WeirFunction){sizeof(WeirFunction), 0, "f"})'
    ),
}


def compile_c(weir: Weir, source: str) -> None:
    command = ["cc", "-shared", "-fPIC", f"-I{ROOT / 'sdk'}", "-xc", "-", "-o", "bad.so"]
    subprocess.run(command, input=source, text=True, cwd=weir.folder, check=True)


def test_a_bad_library_is_refused_at_submission(weir: Weir, cluster: Cluster, kit: bytes) -> None:
    append(weir)
    file = weir.write("job.yaml", job_of({}, plugins=["kit.so", "bad.so"]))
    for options in ("ASAN_OPTIONS", "TSAN_OPTIONS"):  # These libraries are meant to crash.
        weir.env[options] = weir.env.get(options, "") + " handle_segv=0 handle_sigbus=0"

    def refused() -> str:
        message = cluster.run("submit", file, status=2).stderr
        assert re.search(r"job.yaml:5:\d+: .*bad\.so", message), message
        return message

    assert "No such file" in refused()
    for contents in (b"", b"#!/bin/sh\n"):
        weir.write("bad.so", contents)
        assert "is not a shared library" in refused()
    weir.write("bad.so", kit[:40])
    assert "cannot be loaded" in refused()
    weir.write("bad.so", kit[: len(kit) // 4])
    refused()
    for words, source in BAD_LIBRARIES.items():
        compile_c(weir, source)
        assert words in refused()
    weir.write("bad.so", build(kit, 2))
    assert "function named 'stamp' already" in cluster.run("submit", file, status=2).stderr
    with (weir.folder / "bad.so").open("wb") as huge:
        huge.truncate(129 << 20)
    assert "at most 128" in cluster.run("submit", file, status=2).stderr
    assert cluster.report("list") == []
    assert not list(cluster.storage.glob("jobs/*"))


@pytest.mark.parametrize(
    ("operator", "op", "words"),
    [
        ({"where": "misbehave(op) = ''"}, "throw", r"'misbehave' failed: no such <account>\x1b"),
        ({"where": "misbehave(op) = ''"}, "throw int", "no std::exception"),
        ({"where": "misbehave(op) = ''"}, "latin-1", r"'caf\xe9', which is not UTF-8"),
        ({"select": {"t": "add_days(ts, 3000000)"}}, "", "outside the years 0000 to 9999"),
        (keyed(process="ledger"), "throw", "'ledger' failed: the ledger is unbalanced"),
        (keyed(process="ledger"), None, "'ledger' failed: the column 'op' is null"),
        (
            triggered({"type": "total_over", "limit": 9}),
            "throw",
            "'total_over' failed: the trigger",
        ),
        (windowed({"type": "stairs", "step": "-1s"}), "", "'stairs' failed: it gave a window"),
        (
            windowed({"type": "count", "size": 9}, m="weighted_mean(v, -1)"),
            "",
            "'weighted_mean' failed: a weight is negative",
        ),
    ],
)
def test_an_exception_fails_the_job(weir: Weir, operator: Json, op: str, words: str) -> None:
    append(weir, ("a", op, 1))
    assert words in weir.run("run", weir.write("job.yaml", job_of(operator)), status=1).stderr
    assert weir.committed("out") == []


def test_an_exception_in_an_event_time_is_no_bad_row(weir: Weir) -> None:
    append(weir, ("a", "throw", 1), ("b", "fine", 2))
    script = """
        CREATE FUNCTION misbehave USING 'kit.so';
        CREATE TABLE t (op STRING, rt AS TO_TIMESTAMP_LTZ(CHAR_LENGTH(misbehave(op)), 3),
                        WATERMARK FOR rt AS rt)
        WITH ('connector' = 'filesystem', 'path' = 'in.jsonl', 'format' = 'json',
              'json.ignore-parse-errors' = 'true');
        SELECT op, rt FROM t"""
    assert "'misbehave' failed" in weir.run("run", weir.write("job.sql", script), status=1).stderr


def test_an_exception_in_a_cluster_is_not_tried_again(weir: Weir, cluster: Cluster) -> None:
    cluster.add_taskmanagers(1)
    append(weir, ("a", "", 1))
    file = weir.write("job.sql", TABLE + "SELECT k, mean(v, -1) FROM t GROUP BY k")
    cluster.run("submit", file, "--wait", status=1)
    status = cluster.status("job")
    assert "'weighted_mean' failed: a weight is negative" in status["failure"]
    assert status["restarts"] == 0
    assert cluster.registered() == {"tm-1"}


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("abort", "SIGABRT in the plug-in function 'misbehave'"),
        ("exit", "a call of exit() in the plug-in function 'misbehave'"),
        ("recurse", "SIGSEGV in the plug-in function 'misbehave'"),
        ("exit in thread", "a call of exit() in a thread of the plug-in kit.so"),
        ("thread", "SIGSEGV in a thread of the plug-in kit.so"),
    ],
)
def test_a_crash_under_weir_run_names_its_cause(weir: Weir, how: str, words: str) -> None:
    append(weir, ("a", how, 1))
    weir.expects_crashes = True
    file = weir.write("job.yaml", job_of({"where": "misbehave(op) = ''"}))
    result = weir.start("run", file).wait()
    assert result.status != 0
    assert words in result.stderr


def test_a_job_that_keeps_crashing_fails_alone(weir: Weir, cluster: Cluster) -> None:
    weir.expects_crashes = True
    cluster.add_taskmanagers(1, slots=3)
    names = ["guilty", "innocent", "plain"]
    for name in names:
        append(weir, ("a", "fine", 1), file=f"{name}.jsonl")
        job = job_of({"select": {"op": "op" if name == "plain" else "misbehave(op)"}}, name, True)
        cluster.submit(job | ({"plugins": []} if name == "plain" else {}))
        weir.wait_for_rows(name, 1)

    def newest() -> Any:
        return list(cluster.taskmanagers.values())[-1]

    # More often than a plug-in may crash, and with a signal that one could cause.
    for restarts, number in enumerate([signal.SIGKILL] * 3 + [signal.SIGSEGV], 1):
        newest().signal(number)
        cluster.add_taskmanagers(1, slots=3)
        cluster.wait_until_running("guilty", restarts)

    append(weir, ("a", "segfault", 2), file="guilty.jsonl")
    for crashes in range(3):
        assert newest().wait().status != 0
        if crashes == 1:  # The count is in storage, once the next attempt is.
            cluster.wait_for_why("guilty", "slot")
            cluster.jobmanager.kill()
            cluster.start_jobmanager()
        name = f"tm-{len(cluster.taskmanagers) + 1}"
        cluster.taskmanagers[name] = weir.start(
            "taskmanager", "--jobmanager", cluster.address, "--id", name, "--slots", "3"
        )
    failure = cluster.wait_for_state("guilty", "FAILED")["failure"]
    assert "its plug-ins have crashed a TaskManager in 3 attempts" in failure
    assert "SIGSEGV in the plug-in function 'misbehave'" in failure
    for name in names[1:]:
        append(weir, ("a", "still fine", 2), file=f"{name}.jsonl")
        assert [row["op"] for row in weir.wait_for_rows(name, 2)] in (
            ["fine", "still fine"],
            ["still fine", "fine"],
        )
        causes = [restart["cause"] for restart in cluster.status(name)["recent_restarts"]]
        assert any("'misbehave' of job guilty" in cause for cause in causes)
    assert newest().status() is None


def test_a_job_that_ends_taskmanagers_without_a_word_is_given_up(
    weir: Weir, cluster: Cluster
) -> None:
    weir.expects_crashes = True
    cluster.add_taskmanagers(11)
    append(weir, ("a", "vanish", 1))
    job = job_of({"where": "misbehave(op) = ''"}, checkpoint={"interval": NEVER})
    cluster.run("submit", weir.write("job.yaml", job), "--wait", status=1)
    assert "in 10 attempts with no checkpoint in between" in cluster.status("job")["failure"]
    assert len(cluster.registered()) == 1


def test_a_library_that_crashes_only_in_taskmanagers_is_given_up(
    weir: Weir, cluster: Cluster
) -> None:
    weir.expects_crashes = True
    # The first time with standard error locked, as a bad argument to fprintf leaves it.
    crash = 'if (unlink("first") == 0) flockfile(stderr); abort();'
    compile_c(weir, plugin_in_c(loading=f'if (getenv("FRAGILE")) {{ {crash} }}'))
    weir.write("first", "")
    weir.env["FRAGILE"] = "1"
    cluster.add_taskmanagers(4)
    del weir.env["FRAGILE"]
    append(weir)
    cluster.run(
        "submit", weir.write("job.yaml", job_of({}, plugins=["bad.so"])), "--wait", status=1
    )
    assert "3 attempts" in cluster.status("job")["failure"]
    assert "SIGABRT in the plug-in bad.so" in cluster.status("job")["failure"]
    assert len(cluster.registered()) == 1


@pytest.mark.long
def test_a_library_that_hangs_while_it_loads_is_refused(weir: Weir) -> None:
    compile_c(weir, plugin_in_c(loading="pause()"))
    assert "took over 20 s while it was being loaded" in refusal(weir, job_of({}, plugins="bad.so"))


def test_two_jobs_have_their_own_function_of_one_name(
    weir: Weir, cluster: Cluster, kit: bytes
) -> None:
    cluster.add_taskmanagers(1, slots=2)
    for number, name in enumerate(["one", "two"], 1):
        # Far beyond what a plan may take.
        weir.write("kit.so", build(kit, number) + bytes(number * 4 << 20))
        append(weir, file=f"{name}.jsonl")
        cluster.submit(job_of({"select": {"k": "stamp(k)"}}, name, watch=True))
    for number, name in enumerate(["one", "two"], 1):
        append(weir, ("build ", "", 0), file=f"{name}.jsonl")
        assert weir.wait_for_rows(name, 1) == [{"k": f"build {number}"}]


def test_the_library_stays_with_the_job(weir: Weir, cluster: Cluster, kit: bytes) -> None:
    cluster.add_taskmanagers(1, slots=2)
    append(weir)
    plan = stamping_ledger() | {"checkpoint": {"interval": NEVER, "keep": 2}}
    job = cluster.submit(plan)
    libraries = cluster.storage / "jobs" / job / "plugins"
    expected: list[Json] = []

    def goes_on(job: str, number: int) -> None:
        count = len(expected) + 1
        append(weir, ("a", "add", count), ("a", "show", 0))
        expected.append({"k": f"a{number}", "list": list(range(1, count + 1))})
        cluster.wait_for_counts(job, written=count)
        cluster.checkpoint(job)
        assert sorted(weir.committed("out"), key=lambda row: len(row["list"])) == expected

    goes_on(job, 1)
    (weir.folder / "kit.so").unlink()
    cluster.jobmanager.kill()
    cluster.taskmanagers["tm-1"].kill()
    cluster.start_jobmanager()
    cluster.add_taskmanagers(1, slots=2)
    goes_on(job, 1)
    cluster.run("rescale", job, "2")
    goes_on(job, 1)

    weir.write("kit.so", build(kit, 2))
    cluster.run("update", job, "job.yaml")
    goes_on(job, 2)
    wait_for("the old build to go", lambda: len(list(libraries.iterdir())) == 1)
    assert (libraries / stored(build(kit, 2))).exists()
    assert "memfd" not in Path(f"/proc/{cluster.jobmanager.pid}/maps").read_text()

    shutil.move(cluster.run("stop", job).stdout.strip(), weir.folder / "moved")
    (weir.folder / "kit.so").unlink()
    copy = f"moved/plugins/{stored(build(kit, 2))}"
    assert copy in weir.run("inspect", weir.folder / "moved").stdout
    job = cluster.submit(plan | {"plugins": [copy]}, "--from", "moved")
    shutil.rmtree(weir.folder / "moved")
    goes_on(job, 2)

    # A TaskManager runs nothing but what was submitted.
    (cluster.storage / "jobs" / job / "plugins" / stored(build(kit, 2))).write_bytes(kit)
    cluster.kill_host(job)
    cluster.add_taskmanagers(1, slots=2)
    assert "is damaged: its SHA-256" in cluster.wait_for_state(job, "FAILED")["failure"]


def test_a_build_that_fails_on_trial_is_rolled_back_and_removed(
    weir: Weir, cluster: Cluster, kit: bytes
) -> None:
    cluster.add_taskmanagers(1)
    append(weir, ("a", "", 1))
    job = cluster.submit(job_of({"select": {"k": "stamp(k)"}}, watch=True))
    weir.wait_for_rows("out", 1)
    weir.write("kit.so", build(kit, 2))
    broken = job_of({"select": {"k": "stamp(k)"}}, watch=True)
    broken["sources"]["new"] = broken["sources"]["in"]
    broken["operators"]["g"] = {"input": "new", "where": "misbehave('throw') = k"}
    failed = cluster.run("update", job, weir.write("job.yaml", broken), status=1)
    assert "'misbehave' failed" in failed.stderr
    append(weir, ("b", "", 1))
    assert sorted(row["k"] for row in weir.wait_for_rows("out", 2)) == ["a1", "b1"]
    libraries = cluster.storage / "jobs" / job / "plugins"
    wait_for("it to go", lambda: [path.name for path in libraries.iterdir()] == [stored(kit)])


def test_check_and_inspect_tell_of_state(weir: Weir, cluster: Cluster, kit: bytes) -> None:
    def plan(ledger: Json, trigger: Json, aggregate: str) -> Json:
        job = stamping_ledger(**ledger)
        job["operators"]["w"] = {"input": "in"} | windowed(
            {"type": "stairs", "step": "1s", "trigger": trigger}, n=aggregate
        )
        job["sinks"]["w"] = file_sink("w", "w")
        return job

    def unusable(job: Json) -> dict[str, str]:
        report = weir.run("check", weir.write("new.yaml", job), "--from", savepoint, "--json")
        operators = json.loads(report.stdout)["operators"]
        return {each["name"]: each["why"] for each in operators if each["fate"] != "KEPT"}

    cluster.add_taskmanagers(1)
    append(weir, ("a", "add", 1))
    trigger = {"type": "total_over", "limit": 5}
    job = cluster.submit(plan({"ttl": "1h"}, trigger, "sorted(or_zero(v))"))
    cluster.wait_for_counts(job, read=1)
    savepoint = cluster.run("stop", job).stdout.strip()

    inspected = json.loads(weir.run("inspect", savepoint, "--json").stdout)
    assert [plugin["file"] for plugin in inspected["plugins"]] == ["kit.so"]
    assert [each["kind"] for each in inspected["operators"]] == ["process"]
    assert [list(row) for row in inspected["windows"][0]["rows"]] == [["k", "start", "end"]]

    weir.write("kit.so", build(kit, 2))
    assert not unusable(plan({"ttl": "2h"}, trigger | {"limit": 9}, "sorted(or_zero(v))"))
    why = unusable(plan({"ttl": "1h", "state": "first"}, {"type": "always"}, "weighted_mean(v, 1)"))
    assert "[state last, type value of int64, expires]" in why["f"]
    assert "with the state (int64)" in why["w"]
    assert "with the state (list<int64>)" in why["w"]
    assert "f" in unusable(plan({}, trigger, "sorted(or_zero(v))"))


def test_over_http_a_plug_in_is_shown_and_never_planned(weir: Weir, cluster: Cluster) -> None:
    append(weir)
    plan = job_of(keyed(process={"type": "ledger", "ttl": "1h"}), watch=True)
    plan["sinks"]["rung"] = file_sink("f.rung", "rung")
    web = Web(cluster.jobmanager.url())
    for route in ("/api/v1/jobs", "/api/v1/check"):
        reply = web.try_post(route, text=json.dumps(plan), file=str(weir.folder / "job.yaml"))
        assert "use `weir submit`" in reply.error(400)
    graph = web.get(f"/api/v1/jobs/{cluster.submit(plan)}/graph")
    nodes = {node["name"]: node for node in graph["nodes"]}
    assert nodes["f"]["description"][0] == "process ledger(ttl: 1h)"
    assert [(edge["from"], edge["aside"]) for edge in nodes["rung"]["inputs"]] == [("f", "rung")]
    assert "Plug-in kit.so" in graph["plan"]


def test_a_cluster_can_turn_plug_ins_off(weir: Weir, cluster: Cluster) -> None:
    append(weir)
    append(weir, file="waiting.jsonl")
    plan = job_of({}, watch=True)
    weir.env["WEIR_PLUGINS"] = "off"
    cluster.add_taskmanagers(1)
    cluster.run("submit", weir.write("job.yaml", plan), "--wait", status=1)
    assert "this TaskManager runs with --plugins off" in cluster.status("job")["failure"]

    cluster.submit(plan | {"plugins": []})
    cluster.submit(job_of({}, "waiting", watch=True))
    cluster.jobmanager.kill()
    cluster.start_jobmanager()
    words = "JobManager runs with --plugins off"
    assert words in cluster.wait_for_state("waiting", "FAILED")["failure"]
    assert words in cluster.run("submit", "waiting.yaml", status=1).stderr
    assert words in cluster.run("update", "job", "waiting.yaml", status=1).stderr
    cluster.wait_until_running("job")
    assert "memfd" not in Path(f"/proc/{cluster.taskmanagers['tm-1'].pid}/maps").read_text()
