"""When a source's path is edited, the files that it still reads keep their positions."""

import json
import shutil

import pytest

from harness import ROOT, Cluster, Json, Weir
from harness.jobs import copy_job, page_uv_job, table, view


def append(weir: Weir, path: str, *numbers: int) -> None:
    file = weir.folder / path
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a") as out:
        out.writelines(f'{{"n": {number}}}\n' for number in numbers)


def copy_of(path: str, watch: bool = False) -> Json:
    source = {"connector": "file", "path": path, "watch": watch, "columns": {"n": "int"}}
    return copy_job(source, parallelism=2)


def copied(weir: Weir, count: int = 0) -> list[int]:
    return sorted(row["n"] for row in weir.wait_for_rows("out", count))


def run_to_the_end(weir: Weir, file: str) -> str:
    """Returns the job's folder."""
    weir.run("run", file, "--storage", "storage")
    (stored,) = (weir.folder / "storage" / "jobs").iterdir()
    return str(stored)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("in/a/x.json", "in/a", [1, 2]),
        ("in/a", "in", [1, 2, 3, 4]),  # Two files have been called x.json.
        ("in/a/x*", "in/*/x.json", [1, 3]),
        ("in/**/x.json", "in/a/*.json", [1, 2, 3, 4]),
        ("in", "in/b", [1, 2, 3, 4]),
    ],
)
def test_each_file_is_read_once(weir: Weir, before: str, after: str, expected: list[int]) -> None:
    for number, path in enumerate(["a/x.json", "a/y.json", "b/x.json", "x.json", "_hidden"], 1):
        append(weir, f"in/{path}", number)
    stored = run_to_the_end(weir, weir.write("job.yaml", copy_of(before)))
    weir.run("run", weir.write("job.yaml", copy_of(after)), "--from", stored, "-p", "3")
    assert copied(weir) == expected


def test_a_job_that_has_finished_does_not_pass_new_files_over(weir: Weir) -> None:
    for name, second in (("a", 0), ("b", 1000)):
        weir.write(f"in/{name}.json", json.dumps(view(second)))

    def job(path: str) -> str:
        return weir.write("job.yaml", page_uv_job({"connector": "file", "path": path}))

    stored = run_to_the_end(weir, job("in/a.json"))
    assert "other input" in weir.run("run", job("in"), "--storage", "storage", status=1).stderr
    assert "would be late" in weir.run("run", job("in"), "--from", stored, status=1).stderr
    afresh = ("run", job("in/b.json"), "--from", stored, "--allow-dropped-state")
    assert "would be late" in weir.run(*afresh, status=1).stderr


@pytest.mark.parametrize(("old", "new"), [("old", "new"), ("o*", "n*"), ("*/*.json", "*/*.jsonl")])
def test_another_place_still_needs_consent(weir: Weir, old: str, new: str) -> None:
    append(weir, "in/old/x.json", 1)
    append(weir, "in/new/x.jsonl", 1)
    stored = run_to_the_end(weir, weir.write("job.yaml", copy_of(f"in/{old}")))
    moved = weir.write("job.yaml", copy_of(f"in/{new}"))
    assert "--allow-dropped-state" in weir.run("run", moved, "--from", stored, status=1).stderr


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("in/a*", "in/*"),
        ("in', 'source.path.regex-pattern' = '.*/a", "in', 'source.path.regex-pattern' = '.*/[ab]"),
    ],
)
def test_a_total_goes_on_over_more_files(weir: Weir, before: str, after: str) -> None:
    def script(path: str) -> str:
        tables = table("s", "n INT", path) + table("o", "n INT", "out", "debezium-json")
        return weir.write("job.sql", f"{tables}INSERT INTO o SELECT SUM(n) FROM s;")

    append(weir, "in/a", 1)
    append(weir, "in/b", 10)
    stored = run_to_the_end(weir, script(before))
    weir.run("run", script(after), "--from", stored)
    assert sorted(row["after"]["n"] for row in weir.committed("out") if row["after"]) == [1, 11]


def test_a_savepoint_of_format_1_takes_another_file(weir: Weir) -> None:
    shutil.copytree(ROOT / "tests" / "fixtures" / "format-1", weir.folder, dirs_exist_ok=True)
    weir.write("views-2.jsonl", json.dumps(view(3600, page="added")))
    job = (weir.folder / "job.yaml").read_text().replace("views.jsonl", "views*.jsonl")
    weir.run("run", weir.write("job.yaml", job), "--from", "savepoint")
    lines = sorted(f"uv {line}" for text in weir.committed_text("uv") for line in text.splitlines())
    recorded = (weir.folder / "after.txt").read_text().splitlines()
    assert [line for line in lines if "added" not in line] == sorted(
        line for line in recorded if line.startswith("uv ")
    )
    assert sum("added" in line for line in lines) == 5


def test_a_watched_path_is_widened_and_narrowed(weir: Weir, cluster: Cluster) -> None:
    cluster.add_taskmanagers(1, slots=2)
    append(weir, "in/a/x.json", 1)
    append(weir, "in/b/x.json", 2)
    job = cluster.submit(copy_of("in/a", watch=True))
    assert copied(weir, 1) == [1]

    cluster.run("update", job, weir.write("wide.yaml", copy_of("in", watch=True)))
    append(weir, "in/a/x.json", 3)
    assert copied(weir, 3) == [1, 2, 3]

    cluster.run("update", job, weir.write("narrow.yaml", copy_of("in/b", watch=True)))
    append(weir, "in/a/x.json", 4)
    append(weir, "in/b/x.json", 5)
    assert copied(weir, 4) == [1, 2, 3, 5]
    splits = cluster.status(job)["operators"][0]["splits"]
    assert [split["name"] for split in splits] == ["x.json", "a/x.json (removed)"]
