"""What becomes of a job when its surroundings fail, and what the logs say."""

import json
import shutil
from pathlib import Path

from harness import Cluster, Process, Weir, wait_for
from harness.jobs import NEVER, copy_job, hoarding_job
from harness.memory import release_latch

NUMBERS = {"connector": "file", "path": "in", "watch": True, "columns": {"n": "bigint"}}


def errors_of(daemon: Process) -> str:
    lines = [json.loads(line) for line in daemon.stderr().split("\n")[:-1]]
    return "\n".join(line["message"] for line in lines if line["level"] == "error")


def test_a_failed_job_is_an_error_with_its_cause_in_every_log(weir: Weir) -> None:
    weir.env["WEIR_LOG_FORMAT"] = "json"
    cluster = Cluster(weir)
    cluster.add_taskmanagers(2)
    weir.write("in/good.jsonl", '{"n": 1}\n')
    job = cluster.submit(copy_job(NUMBERS, parallelism=2))
    weir.wait_for_rows("out", 1)
    daemons = [cluster.jobmanager, *cluster.taskmanagers.values()]
    assert not any(map(errors_of, daemons))

    weir.write("in/bad.jsonl", '{"n": "many"}\n')
    cluster.wait_for_state(job, "FAILED")
    for daemon in daemons:
        assert "Job copy" in errors_of(daemon) and "bad.jsonl" in errors_of(daemon)


def test_weir_run_reports_a_failure_once(weir: Weir) -> None:
    weir.write("in/bad.jsonl", '{"n": "many"}\n')
    said = weir.run("run", weir.write("job.yaml", copy_job(NUMBERS)), status=1).stderr
    assert said.count("bad.jsonl") == 1


def start_taskmanager(cluster: Cluster) -> Path:
    """Returns its --work-dir."""
    work = cluster.weir.folder / "scratch"
    cluster.weir.env |= {"WEIR_WORK_DIR": str(work), "WEIR_MEMORY": "16MiB"}
    cluster.add_taskmanagers(1)
    return work


def clean(work: Path) -> None:
    def is_gone() -> bool:
        shutil.rmtree(work, ignore_errors=True)
        return not folder.exists()

    (folder,) = work.iterdir()
    wait_for("the work folder to go", is_gone)


def test_a_busy_job_outlives_its_work_folder(weir: Weir, cluster: Cluster) -> None:
    """Its state is beyond memory, and is read back all the time."""
    work = start_taskmanager(cluster)
    keys, rounds = 200_000, 2
    script = f"""
        SET 'execution.checkpointing.interval' = '500ms';
        CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '100000',
          'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '{keys * rounds}');
        CREATE TABLE firsts (n BIGINT)
          WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'json');
        INSERT INTO firsts SELECT n FROM (
          SELECT n, ROW_NUMBER() OVER (PARTITION BY LPAD(CAST(MOD(n, {keys}) AS STRING), 100, '0')
                                       ORDER BY PROCTIME()) AS place
          FROM numbers) WHERE place = 1;
    """
    job = cluster.run("submit", weir.write("job.sql", script)).stdout.strip()
    cluster.wait_for_status(job, "reads of state", lambda now: now["counts"]["read"] > keys / 2)
    clean(work)
    assert cluster.wait_for_state(job, "FINISHED")["restarts"] > 0
    assert sorted(row["n"] for row in weir.committed("out")) == list(range(1, keys + 1))


def test_a_quiet_job_outlives_its_work_folder(weir: Weir, cluster: Cluster) -> None:
    work = start_taskmanager(cluster)
    (weir.folder / "latch").mkdir()
    window = {"type": "tumbling", "size": "1d"}
    job = cluster.submit(hoarding_job(window, 1, 1_000, checkpoint={"interval": NEVER}))
    cluster.wait_for_counts(job, read=1_000)
    cluster.checkpoint(job)
    clean(work)
    cluster.run("checkpoints", job, "--trigger", status=1)
    assert cluster.status(job)["restarts"] == 1

    cluster.wait_until_running(job)
    assert [folder.stat().st_mode & 0o777 for folder in work.iterdir()] == [0o700]
    release_latch(cluster)
    wait_for("the window to fire", lambda: cluster.status(job)["counts"]["written"])
    cluster.checkpoint(job)
    assert [row["values"] for row in weir.committed("out")] == [1_000]


def test_an_unreadable_job_that_was_submitted_again_stays_ended(cluster: Cluster) -> None:
    cluster.weir.write("in/a.jsonl", '{"n": 1}\n')
    old = cluster.submit(copy_job(NUMBERS))
    # Of this one not even the name can be read, and nobody submits it again.
    bystander = cluster.submit(copy_job(NUMBERS, name="bystander"))
    cluster.jobmanager.kill()
    files = [f for job in (old, bystander) for f in cluster.storage.glob(f"jobs/{job}/log/*")]
    contents = {file: file.read_bytes() for file in files}
    for file in files:
        file.write_bytes(b"damaged")
    cluster.start_jobmanager()
    assert cluster.status(old)["state"] == "FAILED"
    new = cluster.submit(copy_job(NUMBERS))
    cluster.add_taskmanagers(1)
    cluster.wait_until_running(new)

    cluster.jobmanager.kill()
    for file in files:
        file.write_bytes(contents[file])
    cluster.start_jobmanager()
    states = {job["id"]: job["state"] for job in cluster.report("list")}
    assert states[old] == "CANCELED"
    assert {states[new], states[bystander]} <= {"CREATED", "RESTARTING", "RUNNING"}
