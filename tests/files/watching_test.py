"""Watched files that are rotated, linked, hidden or left in the middle of a line."""

import gzip
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

from harness import Cluster, Json, Process, Weir, wait_for
from harness.jobs import copy_job


def watching_job(path: str, **keys: object) -> Json:
    source = {"connector": "file", "path": path, "format": "csv", "columns": {"n": "int"}}
    return copy_job(source | {"watch": True, **keys}, checkpoint={"interval": "50ms"})


def committed(weir: Weir) -> list[int]:
    return sorted(row["n"] for row in weir.committed("out"))


def wait_for_number(weir: Weir, running: Process, number: int) -> None:
    def has_it() -> bool:
        assert running.status() is None, running.stderr()
        return number in committed(weir)

    wait_for(f"the row {number}", has_it)


class Log:
    """Writes 0, 1, 2 and so on, and starts each file with a header."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.written = 0
        path.parent.mkdir(exist_ok=True)

    def write(self, rows: int) -> int:
        """Returns the last number."""
        with self.path.open("a") as file:
            numbers = range(self.written, self.written + rows)
            file.write("n\n" * (file.tell() == 0) + "".join(f"{n}\n" for n in numbers))
        self.written += rows
        return self.written - 1


def shift(log: Path, ending: str = "") -> None:
    for number in (3, 2, 1):
        if (old := Path(f"{log}.{number}{ending}")).exists():
            old.rename(f"{log}.{number + 1}{ending}")


def rename(log: Path) -> None:
    shift(log)
    log.rename(f"{log}.1")


def compress(log: Path) -> None:
    shift(log, ".gz")
    Path(f"{log}.1.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()


def copy_and_truncate(log: Path) -> None:
    shift(log)
    shutil.copy(log, f"{log}.1")
    log.write_bytes(b"")


@pytest.mark.parametrize(
    ("rotate", "path"),
    [
        (rename, "logs"),
        (rename, "logs/app.log"),
        (compress, "logs"),
        (copy_and_truncate, "logs"),
        pytest.param(compress, "logs/app.log", marks=pytest.mark.long),
        pytest.param(copy_and_truncate, "logs/app.log", marks=pytest.mark.long),
    ],
)
def test_a_rotated_log_is_read_once_to_its_end(
    weir: Weir, rotate: Callable[[Path], None], path: str
) -> None:
    log = Log(weir.folder / "logs/app.log")
    command = ("run", weir.write("job.yaml", watching_job(path)), "--storage", "state")
    running = weir.start(*command, "-p", "2")
    wait_for_number(weir, running, log.write(3))
    log.write(2)
    rotate(log.path)
    wait_for_number(weir, running, log.write(3))
    wait_for_number(weir, running, 4)

    running.kill()
    log.write(2)
    rotate(log.path)
    last = log.write(3)
    running = weir.start(*command, "-p", "3")
    wait_for_number(weir, running, last)
    wait_for_number(weir, running, log.write(1))
    assert committed(weir) == list(range(log.written))


def test_a_log_that_was_empty_when_the_job_stopped(weir: Weir) -> None:
    log = Log(weir.folder / "logs/app.log")
    job = weir.write("job.yaml", watching_job("logs/app.log"))
    command = ("run", job, "--storage", "state", "-p", "2", "-v")
    log.path.touch()
    running = weir.start(*command)
    running.wait_for_log("checkpoint 2 is complete")
    running.terminate()
    log.write(2)
    rename(log.path)
    last = log.write(1)
    running = weir.start(*command)
    for number in (last, last - 1):
        wait_for_number(weir, running, number)
    assert committed(weir) == [0, 1, 2]


@pytest.mark.parametrize(("ending", "expected"), [(".1", [1, 1, 2, 2, 3, 4]), (".bak", [1, 2, 4])])
def test_a_name_tells_a_rotation_from_an_edit(weir: Weir, ending: str, expected: list[int]) -> None:
    log = weir.folder / weir.write("logs/app.log", "n\n1\n2\n")
    command = ("run", weir.write("job.yaml", watching_job("logs/app.log")), "--storage", "state")
    running = weir.start(*command)
    wait_for_number(weir, running, 2)
    running.terminate()
    log.write_text("n\n1\n2\n3\n")
    log.rename(f"{log}{ending}")
    log.write_text("n\n1\n2\n4\n")
    weir.start(*command)
    weir.wait_for_rows("out", len(expected))
    assert committed(weir) == expected


def test_a_file_that_is_renamed_into_a_narrower_path(weir: Weir) -> None:
    log = Log(weir.folder / "in/x.part")
    running = weir.start("run", weir.write("job.yaml", watching_job("in")), "--storage", "state")
    wait_for_number(weir, running, log.write(2))
    running.terminate()
    last = log.write(1)
    log.path.rename(weir.folder / "in/x.csv")
    running = weir.start(
        "run", weir.write("job.yaml", watching_job("in/*.csv")), "--storage", "state"
    )
    wait_for_number(weir, running, last)
    assert committed(weir) == [0, 1, 2]


def test_a_log_that_is_moved_far_away_is_followed(weir: Weir) -> None:
    log = Log(weir.folder / "logs/app.log")
    running = weir.start("run", weir.write("job.yaml", watching_job("logs")))
    wait_for_number(weir, running, log.write(2))
    with log.path.open("a") as slow_writer:
        log.path.rename(weir.folder / "archived.log")
        wait_for_number(weir, running, log.write(2))
        slow_writer.write("4\n")
    wait_for_number(weir, running, 4)
    assert committed(weir) == list(range(5))


def test_links_are_one_file_and_equal_files_are_two(weir: Weir) -> None:
    folder = weir.folder / "in"
    weir.write("in/a.csv", "n\n1\n")
    running = weir.start("run", weir.write("job.yaml", watching_job("in")), "-p", "2")
    wait_for_number(weir, running, 1)
    (folder / "current").symlink_to("a.csv")
    (folder / "hard").hardlink_to(folder / "a.csv")
    weir.write("in/b.csv", "n\n1\n")
    weir.wait_for_rows("out", 2)

    # Its name is free again, and perhaps its inode.
    (folder / "b.csv").unlink()
    weir.write("in/b.csv", "n\n2\n")
    wait_for_number(weir, running, 2)
    assert committed(weir) == [1, 1, 2]


def test_a_file_that_is_mended_beside_its_backup_is_the_same_file(weir: Weir) -> None:
    command = ("run", weir.write("job.yaml", watching_job("in/*.csv")), "--storage", "state")
    mended = weir.folder / weir.write("in/a.csv", "n\n1\n2\n")
    running = weir.start(*command)
    wait_for_number(weir, running, 2)
    running.kill()
    mended.rename(f"{mended}.bak")
    mended.write_text("n\n1\n2\n3\n")
    wait_for_number(weir, weir.start(*command), 3)
    assert committed(weir) == [1, 2, 3]


def table_script(more: str = "") -> str:
    return f"""
        SET 'execution.checkpointing.interval' = '50 ms';
        CREATE TABLE t (n INT) WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'csv',
          'source.monitor-interval' = '200 ms'{more});
        CREATE TABLE o (n INT) WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'json');
        INSERT INTO o SELECT * FROM t;"""


def test_a_table_waits_for_the_end_of_a_line(weir: Weir, cluster: Cluster) -> None:
    files = [weir.folder / weir.write(*file) for file in (("in/a", "7\n12"), ("in/b", "34"))]
    cluster.add_taskmanagers(1)
    job = cluster.run("submit", weir.write("job.sql", table_script())).stdout.strip()

    def has_lain_still() -> bool:
        said = cluster.run("status", job).stdout
        waits = all(f"Waiting for more of {file.name}" in said for file in files)
        return waits or len(committed(weir)) > 1

    wait_for("both files to lie still", has_lain_still)
    for file in files:
        with file.open("a") as writer:
            writer.write("50\n")
    weir.wait_for_rows("out", 3)
    assert committed(weir) == [7, 1250, 3450]


def test_a_table_of_whole_files_needs_no_last_line_end(weir: Weir) -> None:
    weir.write("in/a", "7\n12")
    weir.write("in/b", "34")
    weir.start("run", weir.write("job.sql", table_script(", 'weir.whole-files' = 'true'")))
    weir.wait_for_rows("out", 3)
    assert committed(weir) == [7, 12, 34]


def test_files_that_are_skipped_for_their_names_are_told_of(weir: Weir) -> None:
    for name in ("_2026.csv", ".2027.csv", "_SUCCESS"):
        weir.write(f"in/{name}", "n\n1\n")
    job = weir.write("job.yaml", watching_job("in", watch=False))
    words = "3 files are skipped because their names start with . or _, such as .2027.csv"
    assert words in weir.run("run", job, status=1).stderr
    script = table_script().replace(
        "'source.monitor-interval' = '200 ms'", "'weir.header' = 'true'"
    )
    assert words in weir.run("run", weir.write("job.sql", script)).stderr

    weir.write("in/2025.csv", "n\n1\n")
    assert weir.run("run", job, "-p", "2").stderr.count(words) == 1
    for name in ("_2026.csv", ".2027.csv"):
        (weir.folder / "in" / name).unlink()
    assert "skipped" not in weir.run("run", job).stderr
