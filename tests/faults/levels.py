"""What the soak measures, and whether a series of measurements is level."""

import contextlib
import os
import statistics
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Gauge:
    """It is level if it grows by no more than `share` of its early value, plus `slack`."""

    name: str
    share: float
    slack: float


MEMORY = Gauge("memory, KiB", 0.10, 1024)
THREADS = Gauge("threads", 0, 3)
DESCRIPTORS = Gauge("descriptors", 0.10, 3)
# Compaction makes these rise and fall.
DISK = Gauge("disk, KiB", 0.25, 64)
FILES = Gauge("files", 0.25, 5)

Sample = dict[tuple[str, Gauge], int]  # By owner and gauge.


@dataclass(frozen=True)
class Trend:
    early: float
    late: float
    limit: float

    @property
    def is_level(self) -> bool:
        return self.late <= self.limit


def trend(gauge: Gauge, series: list[int]) -> Trend:
    """Compares the medians of the second fifth and of the last. The first is the warm-up."""
    fifth = len(series) // 5
    assert fifth > 0, "the run was too short to have an early and a late part"
    early, late = statistics.median(series[fifth : 2 * fifth]), statistics.median(series[-fifth:])
    return Trend(early, late, early * (1 + gauge.share) + gauge.slack)


def of_process(owner: str, pid: int) -> Sample:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    fields = dict(line.split(":", 1) for line in lines)
    return {
        (owner, MEMORY): int(fields["VmRSS"].removesuffix("kB")),
        (owner, THREADS): int(fields["Threads"]),
        (owner, DESCRIPTORS): len(os.listdir(f"/proc/{pid}/fd")),
    }


def of_folder(owner: str, folder: Path) -> Sample:
    sizes_bytes = []
    for parent, folders, files in os.walk(folder):
        sizes_bytes += [0] * len(folders)
        for name in files:
            with contextlib.suppress(FileNotFoundError):  # Its owner is at work.
                sizes_bytes.append(Path(parent, name).stat().st_size)
    return {(owner, DISK): sum(sizes_bytes) // 1024, (owner, FILES): len(sizes_bytes)}
