"""The command line: mistakes, resuming with `weir run`, and the commands that report."""

import json
import signal

import pytest

from harness import Cluster, Json, Weir, free_address, wait_for
from harness.jobs import (
    NEVER,
    counts,
    expected_counts,
    file_sink,
    page_uv_job,
    random_views,
    view,
    window_job,
)

SOURCE = {"connector": "file", "path": "views.jsonl", "format": "json"}
RESUMABLE = ("run", "job.yaml", "--storage", "storage")


def lines(views: list[Json]) -> str:
    return "".join(json.dumps(row) + "\n" for row in views)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["stauts"], "did you mean 'status'?"),
        (["run"], "FILE is required"),
        (["run", "absent.yaml"], "absent.yaml"),
        (["run", "job.yaml", "--storag", "x"], "did you mean --storage?"),
        (["run", "job.yaml", "-p", "0"], "--parallelism: '0'"),
        (["run", "-D", "novalue", "job.yaml"], "is not NAME=VALUE"),
        (["taskmanager", "--memory", "lots"], "--memory: 'lots' is not a size"),
        (["taskmanager", "--memory", "1m"], "--memory: 1.0 MiB is too little"),
        (["list", "--jobmanager", "nowhere"], "is not HOST:PORT"),
    ],
)
def test_a_mistake_in_the_command_is_named(weir: Weir, arguments: list[str], words: str) -> None:
    result = weir.run(*arguments, status=2)
    assert words in result.stderr
    assert result.stdout == ""


def test_a_flag_wins_over_its_variable(weir: Weir) -> None:
    address = free_address()
    weir.env |= {"WEIR_LISTEN": address, "WEIR_STORAGE": "ignored"}
    weir.start("jobmanager", "--storage", "chosen").wait_for_log(f"listening on {address}")
    assert [path.name for path in weir.folder.iterdir()] == ["chosen"]
    weir.env["WEIR_JOBMANAGER"] = address
    assert json.loads(weir.run("list", "--json").stdout) == []


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["interrupted", "killed"])
def test_a_second_run_resumes_and_a_third_repeats_nothing(weir: Weir, stop: signal.Signals) -> None:
    views = random_views(seed=1, count=20_000, minutes=200)
    weir.write("views.jsonl", lines(views))
    weir.write("job.yaml", page_uv_job(SOURCE | {"rate": 500}))
    first = weir.start(*RESUMABLE)
    weir.wait_for_rows("out", 1)
    first.signal(stop)
    assert first.wait().status == (0 if stop == signal.SIGINT else -stop)

    weir.write("job.yaml", window_job(SOURCE, {"type": "tumbling", "size": "7m"}))
    assert "cannot resume" in weir.run(*RESUMABLE, status=1).stderr

    # Another rate, another parallelism, and a window and a sink that are new.
    job = page_uv_job(SOURCE)
    job["operators"]["again"] = job["operators"]["uv"]
    job["sinks"]["added"] = file_sink("again", "added")
    weir.write("job.yaml", job)
    assert "20,000 rows read" in weir.run(*RESUMABLE, "-p", "3").stderr
    assert "already finished" in weir.run(*RESUMABLE).stderr
    assert counts(weir.committed("out")) == expected_counts(views)
    assert counts(weir.committed("added"))[-1] == expected_counts(views)[-1]


def test_a_run_that_met_a_bad_row_resumes_once_that_is_mended(weir: Weir) -> None:
    views = random_views(seed=2, count=1_000, minutes=30)
    weir.write("views.jsonl", lines(views[:900]) + "{oops\n" + lines(views[901:]))
    weir.write("job.yaml", page_uv_job(SOURCE | {"rate": 1_500}))
    assert "line 901" in weir.run(*RESUMABLE, status=1).stderr
    assert all(not path.name.startswith(".") for path in (weir.folder / "out").iterdir())

    weir.write("views.jsonl", lines(views))
    weir.run(*RESUMABLE)
    assert counts(weir.committed("out")) == expected_counts(views)


def test_a_run_without_storage_leaves_only_its_output_and_a_summary(weir: Weir) -> None:
    weir.write("views.jsonl", lines([view(1), view(900), view(2)]) + "{oops\n")
    lenient = {"on_bad_row": "skip", "time": {"column": "ts", "out_of_order": "0s"}}
    result = weir.run("run", weir.write("job.yaml", page_uv_job(SOURCE | lenient)))
    assert "3 rows read, 10 written; 1 late row and 1 bad row" in result.stderr
    assert list(weir.temporary.iterdir()) == []


def test_submit_refuses_what_is_out_of_reach_and_waits_on_request(
    weir: Weir, cluster: Cluster
) -> None:
    cluster.add_taskmanagers(1)
    job = weir.write("job.yaml", page_uv_job(SOURCE))
    assert "views.jsonl" in cluster.run("submit", job, status=1).stderr
    assert cluster.report("list") == []

    weir.write("views.jsonl", "{oops\n")
    assert "line 1" in cluster.run("submit", job, "--wait", status=1).stderr
    weir.write("views.jsonl", lines([view(1)]))
    assert cluster.report("submit", job, "--wait")["state"] == "FINISHED"
    assert len(weir.committed("out")) == 5
    assert "already ended" in cluster.run("cancel", "page-uv", status=1).stderr


def test_a_checkpoint_can_be_taken_and_inspected(weir: Weir, cluster: Cluster) -> None:
    cluster.add_taskmanagers(1)
    weir.write("views.jsonl", lines([view(0), view(10, 'user "\x1b2'), view(20)]))
    job = cluster.submit(page_uv_job(SOURCE | {"watch": True}, checkpoint={"interval": NEVER}))
    wait_for("the rows to be read", lambda: cluster.status(job)["counts"]["read"] == 3)
    assert cluster.status(job)["checkpoints"]["latest"] is None

    taken = cluster.report("checkpoints", job[:8], "--trigger")
    assert cluster.report("checkpoints", job) == [taken]
    for path in (taken["path"], taken["path"] + "/_metadata", cluster.storage / "jobs" / job):
        contents = json.loads(weir.run("inspect", path, "--json").stdout)
        assert contents["sources"][0]["splits"][0]["position"] == "line 4"
        assert contents["windows"][0]["rows"][0]["uv"] == ['user "\x1b2', "user_001"]
    assert '[user "\\x1b2, user_001]' in weir.run("inspect", taken["path"]).stdout
    assert "neither a savepoint" in weir.run("inspect", "views.jsonl", status=1).stderr

    assert cluster.report("cancel", job)["state"] == "CANCELED"
    cluster.jobmanager.kill()
    cluster.start_jobmanager()
    assert cluster.status(job)["state"] == "CANCELED"


def test_a_second_jobmanager_on_the_same_port_disturbs_nothing(
    weir: Weir, cluster: Cluster
) -> None:
    cluster.add_taskmanagers(1)
    weir.write("views.jsonl", lines([view(0)]))
    job = cluster.submit(page_uv_job(SOURCE | {"watch": True}))
    twin = weir.run(
        "jobmanager", "--listen", cluster.address, "--storage", cluster.storage, status=1
    )
    assert cluster.address in twin.stderr
    cluster.checkpoint(job)
    assert cluster.status(job)["healthy"]
