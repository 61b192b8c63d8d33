"""The manual is true: its examples run, its commands and flags exist, and its links lead somewhere.

Every fenced block that names a language is an example.

- One whose first line is `# uv.yaml` or `name: uv` is the file uv.yaml, for the others on its page.
  Those of the README serve every page.
- A job, in YAML or SQL, has to write rows in a cluster. A fragment is completed first. Each file or
  topic that it reads holds rows like ROW.
- A shell example is run, unless it uses the tools in OWN_TESTS.
- C++ is compiled: a plug-in NAME.cc to build/libNAME.so, and a program to be run.

The line `<!-- only checked: WHY -->` above a block keeps it from being run, though not from
`weir check`. `<!-- not checked: WHY -->` leaves it out.
"""

import functools
import json
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from textwrap import indent

import pytest

from harness import ROOT, Cluster, Json, Weir, free_address
from harness.flags import flags_by_command, flags_in
from harness.kafka import Kafka
from harness.waiting import PATIENCE_S
from harness.weir import BINARY
from project.manual import (
    COMMENT,
    PAGES,
    README,
    Example,
    anchors_of,
    code_spans_of,
    examples_of,
    links_of,
    prose_of,
    shell_lines_of,
)

EXAMPLES = [each for page in PAGES for each in examples_of(page) if each.mark != "not checked"]

ROW: Json = {"id": 1, "order_id": 1, "amount": 250, "price": 2.5} | dict.fromkeys(
    ["country", "item", "page", "page_id", "shop", "user", "user_id"], "text"
)
ROWS = [ROW | {"ts": f"2026-01-01 {hour}:00:00"} for hour in (10, 11)]
TYPES = {int: "int", float: "double", str: "string"}
COLUMNS = {name: TYPES[type(value)] for name, value in ROW.items()} | {"ts": "timestamp"}
ANY_SOURCE = json.dumps(
    {"connector": "file", "path": "any.jsonl", "columns": COLUMNS, "time": {"column": "ts"}}
)

# These build Weir, run its tests and benchmarks, or are run by scripts/test-deploy.
OWN_TESTS = re.compile(r"\b(docker|pytest|scripts/|bench/)")
BROKER = "localhost:9092"


def each_example(*languages: str) -> pytest.MarkDecorator:
    chosen = [example for example in EXAMPLES if example.language in languages]
    assert chosen
    return pytest.mark.parametrize("example", chosen, ids=str)


def complete_yaml(text: str) -> str:
    """Puts the keys of an operator or a source into one, and adds what a job still lacks."""
    keys = set(re.findall(r"^(\w+):", text, re.MULTILINE))
    if keys & {"where", "select", "key_by", "window", "aggregate"}:
        text = "operators:\n  it:\n    input: rows\n" + indent(text, "    ")
    elif keys & {"columns", "properties"}:
        text += f"connector: kafka\nbrokers: {BROKER}\ntopic: rows\n"
        text += "" if "columns" in keys else "columns: {id: int}\n"
        text = "sources:\n  it:\n" + indent(text, "    ")

    names = re.findall(r"^  (\w+):", text.partition("sinks:\n")[0], re.MULTILINE)
    if "sources:\n" not in text:
        read = set(re.findall(r"(?:input:|FROM|JOIN) (\w+)", text)) - set(names) or {"rows"}
        text += "sources:\n" + "".join(f"  {name}: {ANY_SOURCE}\n" for name in sorted(read))
    if "sinks:\n" not in text:
        text += f"sinks:\n  out: {{input: {names[-1] if names else 'rows'}, connector: stdout}}\n"
    return text


def complete_sql(text: str, page: Path) -> str:
    """A fragment goes on from its page's first script. Targets are made, and a table is read."""
    first = next(example.text for example in examples_of(page) if example.language == "sql")
    if "CREATE " not in text:
        text = first + text
    tables = re.findall(r"CREATE TABLE (\w+)", text)
    for target in set(re.findall(r"INSERT INTO (\w+)", text)) - set(tables):
        made = f"CREATE TABLE {target} WITH ('connector' = 'blackhole') AS"
        text = text.replace(f"INSERT INTO {target}", made)
    return text if "SELECT" in text else f"{text}SELECT * FROM {tables[-1]};\n"


def supply_files(weir: Weir, job: str) -> None:
    lines = {
        "jsonl": [json.dumps(row) for row in ROWS],
        "csv": [",".join(map(str, row)) for row in (COLUMNS, *(row.values() for row in ROWS))],
    }
    if "debezium-json" in job:
        lines["jsonl"] = [json.dumps({"after": row, "op": "c"}) for row in ROWS]
    for stem, kind in re.findall(r"path\W+([\w/*-]+)\.(jsonl|csv)", job):
        weir.write(f"{stem.replace('*', 'any')}.{kind}", "\n".join(lines[kind]) + "\n")


def supply_topics(request: pytest.FixtureRequest, text: str) -> str:
    """Returns `text` with the address of the broker that has them."""
    if BROKER not in text:
        return text
    kafka: Kafka = request.getfixturevalue("kafka")
    topics = set(re.findall(r"topic'? ?[:=] '?([\w-]+)", text))
    for name in topics - set(kafka.admin.list_topics().topics):
        kafka.topic(name=name).send(ROWS)
    return text.replace(BROKER, kafka.about["plaintext"])


def assert_stays_on_loopback(text: str) -> None:
    hosts = re.findall(r"://([\w.-]+)", text) + re.findall(r"(\w[\w.-]*):\d{4,5}\b", text)
    assert set(hosts) <= {"127.0.0.1"}, "it names other machines, so mark it as only checked"


def files_of(page: Path) -> dict[str, str]:
    examples = examples_of(README) + examples_of(page)
    return {example.file: example.text for example in examples if example.file}


@pytest.fixture(scope="module")
def compiled(tmp_path_factory: pytest.TempPathFactory) -> Callable[[Path, str], Path]:
    """Compiles a page's C++ file once, and gives the library or the program."""

    @functools.cache
    def compile_file(page: Path, name: str) -> Path:
        folder = tmp_path_factory.mktemp("compiled")
        for file, text in files_of(page).items():
            (folder / file).write_text(text)
        command = ["c++", "-std=c++20", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/sdk", name]
        if "WEIR_PLUGIN" in files_of(page)[name]:
            command += ["-shared", "-fPIC", "-fvisibility=hidden"]
        subprocess.run([*command, "-o", "made"], cwd=folder, check=True)
        return folder / "made"

    return compile_file


@each_example("yaml", "sql")
def test_job(
    example: Example,
    weir: Weir,
    compiled: Callable[[Path, str], Path],
    request: pytest.FixtureRequest,
) -> None:
    is_sql = example.language == "sql"
    job = complete_sql(example.text, example.page) if is_sql else complete_yaml(example.text)
    print(job)
    for name in set(re.findall(r"build/lib(\w+)\.so", job)):
        weir.write(f"build/lib{name}.so", compiled(example.page, f"{name}.cc").read_bytes())
    file = weir.write(f"job.{example.language}", job)
    weir.run("check", file)
    if example.mark:
        return

    supply_files(weir, job)
    job = supply_topics(request, job)
    assert_stays_on_loopback(job)
    cluster = Cluster(weir)
    cluster.add_taskmanagers(1, slots=4)
    submitted = cluster.run("submit", weir.write(file, job)).stdout.strip()
    status = cluster.wait_for_status(submitted, "output", lambda now: now["counts"]["written"])
    assert status["counts"]["bad"] == status["restarts"] == 0


@each_example("cpp")
def test_cpp(example: Example, compiled: Callable[[Path, str], Path]) -> None:
    assert example.file, "its first line has to name it"
    if example.file.endswith(".h"):
        assert f'#include "{example.file}"' in "".join(files_of(example.page).values())
    elif "int main(" in example.text:
        subprocess.run([compiled(example.page, example.file)], check=True)
    else:
        assert compiled(example.page, example.file).read_bytes().startswith(b"\x7fELF")


@each_example("json")
def test_json(example: Example) -> None:
    assert json.loads(example.text)


def test_no_example_is_passed_over() -> None:
    """One in another language has to be a file, for a shell example to use."""
    tested = {"yaml", "sql", "cpp", "json", "sh"}
    assert not [str(each) for each in EXAMPLES if each.language not in tested and not each.file]


def lay_out_checkout(weir: Weir) -> None:
    """Gives a shell `weir` and build/weir, whose processes end with it, and the examples."""
    starter = weir.folder / weir.write(
        "build/weir",
        '#!/bin/sh\n[ "$1" = jobmanager ] && export WEIR_LISTEN="$WEIR_JOBMANAGER"\n'
        f'exec setpriv --pdeathsig KILL "{BINARY}" "$@"\n',
    )
    starter.chmod(0o755)
    shutil.copytree(ROOT / "examples", weir.folder / "examples")
    weir.write(".curlrc", "fail-with-body\nnoproxy = *\n")
    weir.env["CURL_HOME"] = str(weir.folder)
    weir.env["PATH"] = f"{starter.parent}:{weir.env['PATH']}"
    weir.env["WEIR_JOBMANAGER"] = free_address()


@pytest.mark.parametrize(
    "example",
    [e for e in EXAMPLES if e.language == "sh" and not e.mark and not OWN_TESTS.search(e.text)],
    ids=str,
)
def test_shell(example: Example, weir: Weir, request: pytest.FixtureRequest) -> None:
    script = COMMENT.sub("", example.text).replace("/var/tmp/", f"{weir.temporary}/")
    assert_stays_on_loopback(script)
    lay_out_checkout(weir)
    for name, text in files_of(example.page).items():
        weir.write(name, supply_topics(request, text) if name in script else text)
    if "cmake" in script:
        prefix = weir.env["CMAKE_PREFIX_PATH"] = str(weir.temporary / "installed")
        subprocess.run(["cmake", "--install", BINARY.parent, "--prefix", prefix], check=True)
    if "127.0.0.1:8081" in script:
        script = script.replace("http://127.0.0.1:8081", Cluster(weir).jobmanager.url())
    # Whoever types the next command gives a JobManager time to start.
    script = re.sub(r"jobmanager .*&\n", r"\g<0>until weir list; do sleep 0.1; done\n", script)

    shell = ["setpriv", "--pdeathsig", "KILL", "bash", "-euxo", "pipefail", "-c", script]
    subprocess.run(shell, cwd=weir.folder, env=weir.env, check=True, timeout=PATIENCE_S)


@pytest.fixture(scope="module")
def flags() -> dict[str, set[str]]:
    return flags_by_command()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_commands_exist(page: Path, flags: dict[str, set[str]]) -> None:
    for line in shell_lines_of(page) + code_spans_of(page):
        for command, rest in re.findall(r"(?:^|\s|build/)weir\s+([a-z]+)([^|;&)]*)", line):
            assert command in flags, line
            assert set(flags_in(rest)) <= flags[command], line
        for script in re.findall(r"(?:^|[\s(])((?:scripts|bench|tests|\.ci)/[a-z][\w./-]*)", line):
            assert (ROOT / script).exists(), line


def test_the_reference_has_every_command_and_flag_and_no_other(flags: dict[str, set[str]]) -> None:
    pages = [ROOT / "docs/command-line.md", ROOT / "docs/security.md"]
    spans = [span for page in pages for span in code_spans_of(page)]
    assert set(flags) <= {span.split()[0] for span in spans}
    real = {flag for some in flags.values() for flag in some} | {"--version"}
    assert set(flags_in(" ".join(spans))) | {"-h"} == real


@pytest.mark.parametrize(
    "page",
    PAGES + sorted(ROOT.glob("tests/**/*.md")),
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_links(page: Path) -> None:
    def leads_somewhere(link: str) -> bool:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    assert not [link for link in links_of(page) if not leads_somewhere(link)]


def test_the_readme_lists_every_page() -> None:
    listed = set(re.findall(r"\(docs/([\w-]+\.md)\)", prose_of(README)))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}


def test_the_readme_repeats_the_manuals_figures() -> None:
    """They are measured too slowly for a test, but cannot fall behind the pages that have them."""
    speed, proof = ((ROOT / f"docs/{name}.md").read_text() for name in ("performance", "proof"))

    def cells(page: str, first: str) -> list[str]:
        """Of the first row of a table that starts with this cell."""
        rows = ([cell.strip(" *") for cell in line.split("|")[1:]] for line in page.splitlines())
        return next(row for row in rows if row[:1] == [first])

    def ratio(workload: str) -> float:
        return float(cells(speed, workload)[2])

    def median_s(section: str, fault: str) -> float:
        return float(cells(speed.partition(f"## {section}\n")[2], fault)[2])

    flink_mib, weir_mib = re.findall(r"[\d.]+", cells(speed, "page UV")[6].replace(",", ""))
    least = min(map(ratio, re.findall(r"^\| (Nexmark q\d+)", speed, re.MULTILINE)))
    schedules, faults, *_, rows, _, _, _ = cells(proof, "100,000")
    (struck,) = re.findall(r"All, in \d+ bursts \| (\d+)", proof)
    (held,) = re.findall(r"Each sink held ([\d,]+) rows", proof)
    for phrase in (
        f"{ratio('page UV'):.0f} times the CPU",
        f"{float(flink_mib) / float(weir_mib):.0f} times the memory",
        f"exactly once | Flink takes {ratio('page UV, Kafka to Kafka')} times",
        f"{ratio('Nexmark, geometric mean')} times the CPU in the geometric mean",
        f"{least:.1f} at the least",
        f"[{schedules} simulated schedules]",
        f"with {faults} faults | of {int(rows.replace(',', '')) / 1e6:.0f} million rows",
        f"[{struck} faults]",
        f"of {held} rows",
        f"| {median_s('Recovery', 'killed')} s;",
        f"{median_s('Recovery', 'killed, with 1 GiB of state'):.1f} s with 1 GiB",
        f"standby | {median_s('Failover', 'killed'):.1f} s",
    ):
        assert phrase in README.read_text()
