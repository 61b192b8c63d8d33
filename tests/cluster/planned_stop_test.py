"""A stop that is asked for repeats no row, and a start from nothing is asked about."""

import json
import signal
from collections.abc import Iterable

import pytest

from harness import Cluster, Json, Process, Weir, wait_for
from harness.jobs import NEVER, copy_job

# Far more than can be printed while a test lasts, so that rows flow whenever the signal comes.
COUNTING: Json = {
    "name": "counting",
    "checkpoint": {"interval": NEVER},
    "sources": {
        "numbers": {
            "connector": "generator",
            "rate": 20_000,
            "columns": {"n": {"type": "bigint", "sequence": True, "min": 0, "max": 10**12}},
        }
    },
    "sinks": {"out": {"input": "numbers", "connector": "stdout"}},
}


def assert_each_printed_once(processes: Iterable[Process]) -> None:
    lines = [line for process in processes for line in process.stdout().splitlines()]
    assert sorted(json.loads(line)["n"] for line in lines) == [*range(len(lines))]


def await_more(process: Process) -> None:
    before = len(process.stdout())
    wait_for("more rows", lambda: len(process.stdout()) > before)


def test_weir_run(weir: Weir) -> None:
    command = ["run", weir.write("job.yaml", COUNTING), "--storage", "storage"]
    runs = []
    for _ in range(5):
        runs.append(weir.start(*command))
        await_more(runs[-1])
        runs[-1].terminate()
    assert_each_printed_once(runs)


@pytest.mark.parametrize("stopped", ["taskmanager", "jobmanager", "both"])
def test_daemons(cluster: Cluster, stopped: str) -> None:
    cluster.add_taskmanagers(1)
    job = cluster.submit(COUNTING)
    host = cluster.taskmanagers["tm-1"]
    await_more(host)
    daemons = {"taskmanager": [host], "jobmanager": [cluster.jobmanager]}
    victims = daemons.get(stopped, [host, cluster.jobmanager])
    for victim in victims:
        victim.signal(signal.SIGTERM)
    for victim in victims:
        assert victim.wait().status == 0
    if stopped != "taskmanager":
        cluster.start_jobmanager()
    if stopped != "jobmanager":
        cluster.add_taskmanagers(1)
    assert cluster.wait_until_running(job)["restarts"] == 0
    await_more(cluster.taskmanagers[cluster.hosts(job)[0]])
    cluster.run("stop", job)
    assert_each_printed_once(cluster.taskmanagers.values())


def test_a_failed_job_starts_from_nothing_only_when_told_to(weir: Weir, cluster: Cluster) -> None:
    source = {"connector": "file", "path": "in", "watch": True, "columns": {"n": "int"}}
    weir.write("in/1.jsonl", '{"n": 1}\n')
    cluster.add_taskmanagers(1)
    job = cluster.submit(copy_job(source))
    weir.wait_for_rows("out", 1)
    weir.write("in/2.jsonl", "oops\n")
    cluster.wait_for_state(job, "FAILED")

    weir.write("in/2.jsonl", '{"n": 2}\n')
    refusal = cluster.run("submit", "copy.yaml", status=1).stderr
    assert "--fresh" in refusal
    checkpoint = refusal.partition("--from ")[2].partition(". To")[0]
    cluster.run("submit", "copy.yaml", "--from", checkpoint, "--fresh", status=2)
    cluster.run("submit", "copy.yaml", "--from", checkpoint)
    assert sorted(row["n"] for row in weir.wait_for_rows("out", 2)) == [1, 2]

    weir.write("in/3.jsonl", "oops\n")
    cluster.wait_for_state("copy", "FAILED")
    (weir.folder / "in/3.jsonl").unlink()
    cluster.run("submit", "copy.yaml", "--fresh")
    assert sorted(row["n"] for row in weir.wait_for_rows("out", 4)) == [1, 1, 2, 2]
