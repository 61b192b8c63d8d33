"""A TaskManager stays near its --memory. scripts/test-deploy runs these in the image too."""

import re
from pathlib import Path
from statistics import median

import pytest

from harness import Cluster, Process, wait_for
from harness.jobs import hoarding_job
from harness.memory import MIB, SANITIZED, memory_bytes, release_latch, wait_until_read
from harness.waiting import PATIENCE_S

WINDOW = {"type": "sliding", "size": "2h", "slide": "1h"}


def start_taskmanager(cluster: Cluster, budget_mib: int) -> Process:
    taskmanager = cluster.weir.start(
        "taskmanager", "--jobmanager", cluster.address, "--memory", f"{budget_mib}MiB"
    )
    wait_for("it to register", cluster.registered)
    return taskmanager


@pytest.mark.parametrize(
    ("budget_mib", "rows", "times", "restarts"),
    [(64, 6_500_000, 2, 9), pytest.param(512, 235_000_000, 10, 30, marks=pytest.mark.long)],
)
def test_memory_creep(
    cluster: Cluster, budget_mib: int, rows: int, times: int, restarts: int
) -> None:
    """State far beyond the budget, restored again and again in one TaskManager."""
    weir = cluster.weir
    taskmanager = start_taskmanager(cluster, budget_mib)
    idle_bytes = memory_bytes(taskmanager, "VmRSS")
    (weir.folder / "latch").mkdir()
    job = cluster.submit(hoarding_job(WINDOW, 10_000, rows))
    for step in range(1, 101):
        wait_until_read(cluster, job, rows * step // 100)
    state_bytes = cluster.report("checkpoints", job, "--trigger")["state_bytes"]
    assert state_bytes > times * budget_mib * MIB

    levels = []
    for _ in range(restarts):
        cluster.jobmanager.terminate()
        cluster.start_jobmanager()
        cluster.wait_until_running(job)
        levels.append(memory_bytes(taskmanager, "VmRSS"))
    release_latch(cluster)
    # Each of the two windows reads all the state back, which takes minutes at the larger size.
    patience_s = max(PATIENCE_S, rows // 200_000)
    wait_for("both windows", lambda: len(weir.committed("out")) >= 20_000, patience_s)
    results = weir.committed("out")
    assert sum(row["values"] for row in results) == 2 * rows

    peak_bytes = memory_bytes(taskmanager, "VmHWM")
    print(f"state {state_bytes // MIB} MiB, peak {peak_bytes // MIB} MiB, idle {idle_bytes // MIB}")
    print("MiB after each restart:", *(level // MIB for level in levels))
    if not SANITIZED:
        code_bytes = 16 * MIB  # Of libraries, paged in once there is a job.
        assert peak_bytes < idle_bytes + code_bytes + 1.25 * budget_mib * MIB
        # A single reading depends on how far a compaction has come.
        third = restarts // 3
        assert median(levels[-third:]) < median(levels[:third]) + 16 * MIB


@pytest.mark.skipif(SANITIZED, reason="a sanitizer has an allocator of its own")
@pytest.mark.parametrize(("budget_mib", "huge_pages"), [(512, False), (2048, True)])
def test_an_idle_taskmanager_gives_memory_back(
    cluster: Cluster, budget_mib: int, huge_pages: bool
) -> None:
    taskmanager = start_taskmanager(cluster, budget_mib)
    idle_bytes = memory_bytes(taskmanager, "VmRSS")
    (cluster.weir.folder / "latch").mkdir()
    rows = 8_000_000
    job = cluster.submit(hoarding_job(WINDOW, 10_000, rows))
    wait_until_read(cluster, job, rows)
    assert memory_bytes(taskmanager, "VmHWM") > idle_bytes + 160 * MIB
    if Path("/sys/kernel/mm/transparent_hugepage").exists():
        process = Path(f"/proc/{taskmanager.pid}")
        allowed = "THP_enabled:\t1" in (process / "status").read_text()
        asked_for = bool(re.search(r"VmFlags:.* hg", (process / "smaps").read_text()))
        assert allowed == asked_for == huge_pages
    cluster.run("cancel", job)
    wait_for("it to shrink", lambda: memory_bytes(taskmanager, "VmRSS") < idle_bytes + 64 * MIB)
