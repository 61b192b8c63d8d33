"""What goes wrong with the folder that holds checkpoints."""

import json
import os
import re
import signal
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pytest

from harness import Cluster, Json, Process, Weir, wait_for
from harness.jobs import counts, expected_counts, page_uv_job, random_views

# Takes from root its right to write anywhere.
UNPRIVILEGED = ["setpriv", "--bounding-set", "-dac_override"] if os.geteuid() == 0 else []


def with_own_volume(folder: Path) -> list[str]:
    """A command that executes its arguments with a small file system of their own at `folder`."""
    script = 'mount -t tmpfs -o size=8m volume "$0" && exec "$@"'
    command = ["unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-c", script]
    command.append(str(folder))
    if subprocess.run([*command, "true"], check=False).returncode != 0:
        assert os.environ.get("CI") != "true", "no user namespaces, and CI may not skip this test"
        pytest.skip("THIS MACHINE FORBIDS USER NAMESPACES")
    return command


@pytest.fixture
def small_volume(weir: Weir) -> Iterator[Path]:
    command = [*with_own_volume(weir.folder), "sh", "-c", "echo && exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout and holder.stdout.readline()
        yield Path(f"/proc/{holder.pid}/root{weir.folder}")


def views_job(weir: Weir, views: list[Json], **keys: object) -> Json:
    weir.write("views.jsonl", "".join(json.dumps(row) + "\n" for row in views))
    return page_uv_job({"connector": "file", "path": "views.jsonl", "format": "json", **keys})


def test_a_full_disk_shows_and_loses_nothing(weir: Weir, small_volume: Path) -> None:
    views = random_views(seed=1, count=6000, minutes=60)
    cluster = Cluster(weir, f"{small_volume}/storage")
    cluster.add_taskmanagers(1)
    job = cluster.submit(views_job(weir, views, rate=1500))
    weir.wait_for_rows("out", 1)

    def fill_until_noticed(status: Json) -> bool:
        # Again and again, since removing old checkpoints frees room.
        with pytest.raises(OSError), (small_volume / "ballast").open("ab") as ballast:
            ballast.write(bytes(8 << 20))
        return "No space left on device" in (status["why"] or "")

    assert not cluster.wait_for_status(job, "the full disk to show", fill_until_noticed)["healthy"]
    (small_volume / "ballast").unlink()
    cluster.wait_for_state(job, "FINISHED")
    assert counts(weir.committed("out")) == expected_counts(views)


def test_storage_that_was_open_to_all_is_closed_at_the_next_start(weir: Weir) -> None:
    folders = [weir.folder / "storage" / name for name in ("jobs", "savepoints")]
    for folder in folders:
        folder.mkdir(parents=True)
        folder.chmod(0o755)
    Cluster(weir)
    assert [folder.stat().st_mode & 0o777 for folder in folders] == [0o700, 0o700]


def test_a_volume_that_is_set_up_for_a_group_stays_the_groups(weir: Weir) -> None:
    storage = weir.folder / "storage"
    storage.mkdir()
    storage.chmod(0o2775)
    job = weir.write("job.yaml", views_job(weir, random_views(seed=4, count=100, minutes=2)))
    weir.run("run", job, "--storage", storage)
    assert {path.stat().st_mode & 0o7777 for path in storage.rglob("*")} == {0o2770, 0o660}


def test_wrong_volume_that_the_jobmanager_cannot_write(weir: Weir) -> None:
    weir.wrapper = UNPRIVILEGED
    cluster = Cluster(weir)
    (cluster.storage / "jobs").chmod(0o555)
    said = cluster.run("submit", weir.write("job.yaml", views_job(weir, [])), status=1).stderr
    for words in (str(cluster.storage), "JobManager", f"user id {os.geteuid()}"):
        assert words in said
    assert cluster.report("list") == []


def test_wrong_volume_that_a_taskmanager_cannot_write(weir: Weir, cluster: Cluster) -> None:
    job = cluster.submit(views_job(weir, random_views(seed=2, count=100, minutes=2), watch=True))
    (cluster.storage / "jobs" / job / "state").mkdir(mode=0o555)
    weir.wrapper = UNPRIVILEGED
    cluster.add_taskmanagers(1)
    failure = cluster.wait_for_state(job, "FAILED")["failure"]
    for words in (str(cluster.storage), "tm-1", f"user id {os.geteuid()}"):
        assert words in failure


def test_a_job_whose_checkpoints_keep_failing_is_not_healthy(weir: Weir, cluster: Cluster) -> None:
    weir.wrapper = UNPRIVILEGED
    cluster.add_taskmanagers(1)
    source = {"connector": "generator", "rate": 100}
    job = cluster.submit(page_uv_job(source))
    cluster.wait_until_running(job)
    (cluster.storage / "jobs" / job / "state").chmod(0o555)
    status = cluster.wait_for_why(job, str(cluster.storage), "tm-1", f"user id {os.geteuid()}")
    assert not status["healthy"]


def test_wrong_volume_that_is_a_taskmanagers_own(weir: Weir, cluster: Cluster) -> None:
    weir.wrapper = with_own_volume(cluster.storage)
    cluster.add_taskmanagers(1)
    job = weir.write("job.yaml", views_job(weir, random_views(seed=3, count=100, minutes=2)))
    failure = cluster.run("submit", job, status=1).stderr
    for words in (str(cluster.storage), "tm-1", f"user id {os.geteuid()}"):
        assert words in failure
    assert weir.committed("out") == []


@pytest.mark.parametrize("checkpoints", [18, pytest.param(200, marks=pytest.mark.long)])
def test_checkpoint_litter(weir: Weir, cluster: Cluster, checkpoints: int) -> None:
    columns = {"page_id": {"type": "string", "max": 20}, "user_id": "string", "ts": "timestamp"}
    source = {"connector": "generator", "columns": columns, "rate": 3000, "step": "200ms"}
    cluster.add_taskmanagers(1)
    job = cluster.submit(page_uv_job(source, checkpoint={"interval": "1h", "timeout": "1s"}))
    folder = cluster.storage / "jobs" / job
    cluster.wait_until_running(job)

    def complete_one() -> None:
        wait_for("a checkpoint", lambda: not cluster.run(*trigger, status=None).status)

    def has_begun(request: Process) -> bool:
        states = [checkpoint["status"] for checkpoint in cluster.report("checkpoints", job)]
        return "IN_PROGRESS" in states or request.status() is not None

    def only_needed_files_remain() -> bool:
        try:
            kept = [path.read_bytes() for path in folder.glob("chk-*/_metadata")]
        except FileNotFoundError:
            return False
        needed = {name.decode() for name in re.findall(rb"a\d+-c\d+-\w{16}\.sst", b"".join(kept))}
        found = {path.name for path in folder.glob("state/*")}
        return found == needed and len(kept) == len(list(folder.glob("chk-*"))) <= 3

    trigger = ("checkpoints", job, "--trigger")
    sizes = []
    for turn in range(checkpoints // 3):
        host = cluster.taskmanagers[cluster.hosts(job)[0]]
        host.signal(signal.SIGSTOP)
        doomed = weir.start(*trigger, "--jobmanager", cluster.address)
        if turn % 2 == 0:
            assert doomed.wait().status == 1
            host.signal(signal.SIGCONT)
        else:
            wait_for("it to begin", partial(has_begun, doomed))
            host.signal(signal.SIGCONT)
            host.kill()
            cluster.add_taskmanagers(1)
            cluster.wait_until_running(job, restarts=(turn + 1) // 2)
        complete_one()
        complete_one()
        wait_for("the litter to go", only_needed_files_remain)
        sizes.append(sum(path.stat().st_size for path in folder.glob("state/*")))
        for kept in folder.glob("chk-*"):
            weir.run("inspect", kept)  # It restores the state in order to show it.

    # Compaction makes the size a sawtooth, so its late troughs are held against its early peaks.
    span = max(3, len(sizes) // 4)
    assert 0 < min(sizes[-span:]) < 1.5 * max(sizes[:span]), sizes
