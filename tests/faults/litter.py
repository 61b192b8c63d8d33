"""What an ended job should not have left in storage, in its sink's folder and on local disks."""

import re
from pathlib import Path

from harness.storage import Place

KEPT_CHECKPOINTS, KEPT_RECORDS = 3, 3


def in_storage(place: Place, jobs_folder: str) -> list[str]:
    parts = [path.removeprefix(f"{jobs_folder}/").split("/") for path in place.files(jobs_folder)]
    ids = sorted({names[0] for names in parts if len(names) > 1})
    assert ids, f"there is no job in {jobs_folder}"
    strays = [f"{jobs_folder}/{names[0]}" for names in parts if len(names) == 1]
    return strays + [path for each in ids for path in _of_job(place, f"{jobs_folder}/{each}")]


def _of_job(place: Place, job_folder: str) -> list[str]:
    """All but the last plan, records and checkpoints, and the files that those refer to."""
    paths = [path.removeprefix(f"{job_folder}/") for path in place.files(job_folder)]

    def last(count: int, pattern: str) -> list[str]:
        numbered = [(int(found[1]), path) for path in paths if (found := re.match(pattern, path))]
        return [path for _, path in sorted(numbered)[-count:]]

    checkpoints = last(KEPT_CHECKPOINTS, r"chk-(\d+)/_metadata$")
    kept = checkpoints + last(KEPT_RECORDS, r"log/(\d+)$") + last(1, r"plan-(\d+)-\w+$")
    metadata = b"".join(place.read(f"{job_folder}/{path}") for path in checkpoints)
    return [
        f"{job_folder}/{path}"
        for path in paths
        if path not in kept and not (path.startswith("state/") and path.encode() in metadata)
    ]


def in_sink(place: Place, folder: str) -> list[str]:
    return [path for path in place.files(folder) if not path.startswith(f"{folder}/part-")]


def in_work_folder(folder: Path) -> list[str]:
    """All but the one empty folder of a TaskManager that runs no task."""
    entries = sorted(folder.rglob("*"))
    return [] if len(entries) == 1 else [str(entry) for entry in entries]
