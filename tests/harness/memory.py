"""For tests that fill a TaskManager with state and watch its memory."""

import re
from pathlib import Path

from harness.cluster import Cluster
from harness.weir import BINARY, Process

MIB = 1 << 20
SANITIZED = (
    re.search(rb"lib[at]san\.so", BINARY.read_bytes()) is not None
)  # Their memory is not ours.


def memory_bytes(process: Process, field: str) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+) kB", status)[0]) * 1024


def wait_until_read(cluster: Cluster, job: str, rows: int) -> None:
    cluster.wait_for_status(job, f"{rows} rows", lambda now: now["counts"]["read"] >= rows)


def release_latch(cluster: Cluster) -> None:
    """Closes the window of a `hoarding_job`."""
    cluster.weir.write("latch/end.jsonl", '{"key": 0, "ts": "2026-02-01T00:00:00Z"}\n')
