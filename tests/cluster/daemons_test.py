"""A JobManager and TaskManagers as processes, on files."""

import json
import signal

import pytest

from harness import Cluster, Json, Weir, free_address, wait_for
from harness.jobs import (
    VIEW_COLUMNS,
    counts,
    expected_counts,
    file_sink,
    page_uv_job,
    random_views,
    view,
)


def write_views(weir: Weir, name: str, views: list[Json]) -> Json:
    """Returns the keys of a source that reads them."""
    weir.write(name, "".join(json.dumps(row) + "\n" for row in views))
    return {"connector": "file", "path": name, "format": "json"}


def watch_views(weir: Weir, views: list[Json], rate: int) -> Json:
    """A source that closes the windows of `views` and never ends, so no fault comes too late."""
    return write_views(weir, "views.jsonl", [*views, view(86_400)]) | {"watch": True, "rate": rate}


def assert_commits_exactly(cluster: Cluster, job: str, views: list[Json]) -> None:
    expected = expected_counts(views)
    cluster.wait_for_counts(job, read=len(views) + 1, written=len(expected))
    cluster.checkpoint(job)
    assert counts(cluster.weir.committed("out")) == expected


def test_several_jobs_share_taskmanagers_and_wait_for_slots(weir: Weir, cluster: Cluster) -> None:
    cluster.add_taskmanagers(2, slots=2)
    inputs = {f"job-{n}": random_views(seed=n, count=2000, minutes=10) for n in range(3)}
    for name, views in inputs.items():
        source = write_views(weir, f"{name}.jsonl", views) | {"rate": 2000}
        sinks = {"out": file_sink("uv", name)}
        cluster.submit(
            page_uv_job(source, name=name, parallelism=2, min_parallelism=2, sinks=sinks)
        )

    assert [job["name"] for job in cluster.report("list")] == list(inputs)
    for name, views in inputs.items():
        cluster.wait_for_state(name, "FINISHED")
        assert counts(weir.committed(name)) == expected_counts(views)


@pytest.mark.parametrize("kill", [False, True], ids=["unbroken", "killed"])
def test_a_diamond_spans_two_taskmanagers(weir: Weir, cluster: Cluster, kill: bool) -> None:
    views = random_views(seed=5, count=6000, minutes=20)
    plan = page_uv_job(watch_views(weir, views, rate=4000), parallelism=2)
    columns = {name: name for name in VIEW_COLUMNS}
    plan["operators"]["uv"]["input"] = ["low", "high"]
    plan["operators"] |= {
        "low": {"input": "views", "where": "user_id < 'user_2'", "parallelism": 1},
        "high": {"input": "views", "where": "user_id >= 'user_2'", "select": columns},
    }
    cluster.add_taskmanagers(2, slots=2)
    job = cluster.submit(plan)
    weir.wait_for_rows("out", 1)
    assert cluster.hosts(job) == ["tm-1", "tm-2"]
    if kill:
        cluster.kill_host(job)
        cluster.wait_until_running(job, restarts=1)
    assert_commits_exactly(cluster, job, views)


def test_daemons_stop_cleanly_on_sigterm_and_the_job_goes_on(weir: Weir, cluster: Cluster) -> None:
    views = random_views(seed=6, count=6000, minutes=30)
    cluster.add_taskmanagers(2)
    job = cluster.submit(page_uv_job(watch_views(weir, views, rate=2000)))
    weir.wait_for_rows("out", 1)

    stopped = cluster.hosts(job)[0]
    assert cluster.taskmanagers[stopped].terminate().status == 0
    cluster.wait_for_status(
        job,
        "the job to run on the other TaskManager",
        lambda now: (
            now["state"] == "RUNNING"
            and all(task["taskmanager"] != stopped for task in now["tasks"])
        ),
    )
    assert cluster.jobmanager.terminate().status == 0
    cluster.start_jobmanager()
    cluster.wait_until_running(job)
    assert_commits_exactly(cluster, job, views)

    for daemon in [cluster.jobmanager, *cluster.taskmanagers.values()]:
        assert daemon.terminate().status == 0
    assert list(weir.temporary.iterdir()) == []


def test_a_job_that_is_short_of_slots_says_how_many(weir: Weir, cluster: Cluster) -> None:
    views = random_views(seed=7, count=100, minutes=2)
    cluster.add_taskmanagers(1)
    source = write_views(weir, "views.jsonl", views)
    job = cluster.submit(page_uv_job(source, parallelism=3, min_parallelism=3))
    cluster.wait_for_why(job, "needs 3 slots", "1 free")
    cluster.add_taskmanagers(1, slots=2)
    cluster.wait_for_state(job, "FINISHED")
    assert counts(weir.committed("out")) == expected_counts(views)


def test_an_unreachable_jobmanager_is_named_and_then_found(weir: Weir) -> None:
    address = free_address()
    assert address in weir.run("list", "--jobmanager", address, status=1).stderr

    taskmanager = weir.start("taskmanager", "--jobmanager", address, "--id", "early")
    taskmanager.wait_for_log(address)
    weir.start("jobmanager", "--listen", address, "--storage", "storage")
    listing = ["taskmanagers", "--jobmanager", address]
    wait_for("it to register", lambda: "early" in weir.run(*listing, status=None).stdout)
    taskmanager.signal(signal.SIGINT)
    assert taskmanager.wait().status == 0


def test_storage_that_cannot_be_used_is_named(weir: Weir) -> None:
    weir.write("a-file", "")
    job = weir.write("job.yaml", page_uv_job(write_views(weir, "views.jsonl", [])))
    for command in (["jobmanager", "--listen", free_address()], ["run", job]):
        assert (
            "a-file/storage" in weir.run(*command, "--storage", "a-file/storage", status=1).stderr
        )


def test_storage_that_goes_away_is_named_and_nothing_is_lost(weir: Weir, cluster: Cluster) -> None:
    def point_storage_at(target: str) -> None:
        link = weir.folder / "link"
        link.symlink_to(target)
        link.rename(cluster.storage)

    cluster.jobmanager.kill()
    cluster.storage.rename(weir.folder / "volume")
    point_storage_at("volume")
    cluster.start_jobmanager()
    cluster.add_taskmanagers(1)
    views = random_views(seed=8, count=6000, minutes=30)
    job = cluster.submit(page_uv_job(write_views(weir, "views.jsonl", views) | {"rate": 2000}))
    weir.wait_for_rows("out", 1)

    point_storage_at("views.jsonl")  # A file in a folder's place stops even root.
    assert not cluster.wait_for_why(job, str(cluster.storage))["healthy"]
    point_storage_at("volume")
    cluster.wait_for_state(job, "FINISHED")
    assert counts(weir.committed("out")) == expected_counts(views)
