"""State and checkpoints under strain: slow sinks, and storage that has lost its files."""

from pathlib import Path

from harness import Cluster, wait_for
from harness.jobs import NEVER, file_sink, hoarding_job
from harness.memory import release_latch


def test_checkpoint_in_a_jam(cluster: Cluster) -> None:
    cluster.add_taskmanagers(2)
    source = {"connector": "generator", "columns": {"n": "bigint"}}
    job = cluster.submit(
        {
            "name": "jam",
            "parallelism": 2,
            "checkpoint": {"interval": "200ms"},
            "sources": {"rows": source},
            "operators": {"spread": {"input": "rows", "key_by": ["n"]}},
            "sinks": {"slow": file_sink("spread", rate=100)},
        }
    )
    status = cluster.wait_for_status(
        job, "checkpoints", lambda now: now["checkpoints"]["completed"] >= 4
    )
    assert status["checkpoints"]["failed"] == 0
    assert status["counts"]["read"] - status["counts"]["written"] < 1_000, "little is in flight"
    cluster.wait_for_why(job, "slow")


def test_an_expired_checkpoint_names_the_subtask_that_it_waited_for(cluster: Cluster) -> None:
    cluster.add_taskmanagers(1)
    job = cluster.submit(
        {
            "name": "jam",
            "checkpoint": {"interval": "100ms", "timeout": "500ms"},
            "sources": {"rows": {"connector": "generator", "columns": {"n": "bigint"}}},
            "operators": {"spread": {"input": "rows", "key_by": ["n"]}},
            "sinks": {"slow": file_sink("spread", rate=1)},
        }
    )
    cluster.wait_for_why(job, "timed out", "spread")
    assert not cluster.status(job)["healthy"]


def test_a_surviving_taskmanager_restores_from_its_own_files(cluster: Cluster) -> None:
    cluster.add_taskmanagers(3)
    (cluster.weir.folder / "latch").mkdir()
    # With one key, one subtask has all the state.
    window = {"type": "tumbling", "size": "1d"}
    checkpoint = {"interval": NEVER}
    job = cluster.submit(hoarding_job(window, 1, 1_000, parallelism=2, checkpoint=checkpoint))
    cluster.wait_for_counts(job, read=1_000)
    cluster.checkpoint(job)

    shelved = next(cluster.weir.temporary.glob("weir-work-*/*-shelf/*.sst"))
    work_folder = shelved.parent.parent

    def owns_state(name: str) -> bool:
        descriptors = Path(f"/proc/{cluster.taskmanagers[name].pid}/fd").iterdir()
        return work_folder in [descriptor.resolve() for descriptor in descriptors]

    (other,) = [name for name in cluster.hosts(job) if not owns_state(name)]
    for file in cluster.storage.glob("jobs/*/state/*"):
        file.unlink()
    cluster.taskmanagers[other].kill()
    cluster.wait_until_running(job, restarts=1)
    release_latch(cluster)
    wait_for("the window to fire", lambda: cluster.status(job)["counts"]["written"])
    cluster.checkpoint(job)
    assert [row["values"] for row in cluster.weir.committed("out")] == [1_000]
