"""What both commands share: the scratch folder, the checks at the end, and the exit status."""

import argparse
import contextlib
import re
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from faults import litter, model
from faults.network import Loopback
from faults.stack import Stack
from faults.workload import Feed, Job, checkpointed
from harness import wait_for

SECONDS = {"s": 1, "m": 60, "h": 3600}


def duration_s(text: str) -> int:
    if not re.fullmatch(r"\d+[smh]", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a duration such as 40s, 10m or 2h")
    return int(text[:-1]) * SECONDS[text[-1]]


class Trial:
    def __init__(self, name: str) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix=f"weir-{name}-"))
        self.problems: list[str] = []
        self._cleanup = contextlib.ExitStack()

    def conduct(self, body: Callable[[], None]) -> int:
        """Runs `body`, ends what it started, and returns the exit status."""
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        print(f"The logs are in {self.folder}", flush=True)
        with self._cleanup, self.noting_failure():
            try:
                body()
            except KeyboardInterrupt:
                self.problems.append("the run was interrupted")
        if not self.problems:
            shutil.rmtree(self.folder)
            print("\nPASSED")
            return 0
        sys.stdout.flush()
        for problem in self.problems:
            print(f"\nFAILED: {problem}", file=sys.stderr)
        print(f"\nThe logs, topics and storage are kept in {self.folder}", file=sys.stderr)
        return 1

    def start(
        self, network: Loopback, settings: dict[str, str], seed: int, *, with_minio: bool
    ) -> tuple[Stack, Feed]:
        stack = Stack(self.folder, network, settings, with_minio, self._cleanup)
        return stack, self._cleanup.enter_context(Feed(stack.kafka, seed))

    @contextlib.contextmanager
    def noting_failure(self) -> Iterator[None]:
        try:
            yield
        except AssertionError as error:
            self.problems.append(str(error))

    def note(self, event: str) -> None:
        """Adds to events.log, whose times line up with those of the daemons' logs."""
        with (self.folder / "events.log").open("a") as log:
            print(datetime.now(UTC).isoformat(timespec="milliseconds"), event, file=log)

    def check_rows(self, feed: Feed, jobs: list[Job]) -> None:
        """Ends the input and the jobs, and compares what each sink holds with the model."""
        expected = model.expected_results(feed.finish())
        written = 2 * len(expected)
        for job in jobs:
            with self.noting_failure():  # The comparison then tells which rows are missing.
                job.wait_for("to write all", lambda now: checkpointed(now, "written") >= written)
            job.cancel()
        print(f"\n{feed.sent} rows were sent, and make {len(expected)} results.\n")
        print(f"{'sink':20}{'checked':>10}{'lost':>10}{'repeated':>10}{'wrong':>10}")
        for job in jobs:
            for sink, rows in (("topic", job.topic_rows), ("files", job.file_rows)):
                self._judge(f"{job.name}-{sink}", model.compare(expected, rows()))

    def check_litter(self, stack: Stack, jobs: list[Job]) -> None:
        """Every job has ended, and `jobs` have their output folders."""

        def on_disks() -> list[str]:
            folders = [stack.work_folder(each.name) for each in stack.taskmanagers]
            found = [path for folder in folders for path in litter.in_work_folder(folder)]
            return found + [str(path) for path in stack.weir.temporary.iterdir()]

        def in_storage() -> list[str]:
            found = [path for job in jobs for path in litter.in_sink(stack.place, job.name)]
            return found + litter.in_storage(stack.place, "storage/jobs")

        with contextlib.suppress(AssertionError):  # Files are removed in the background.
            wait_for("the litter to go", lambda: not (on_disks() or in_storage()), patience_s=30)
        left = on_disks() + in_storage()
        print(f"\nlitter: {len(left)} files")
        self._record("litter", "files were left behind", left)

    def _judge(self, sink: str, verdict: model.Verdict) -> None:
        flaws = {"lost": verdict.lost, "repeated": verdict.repeated, "wrong": verdict.wrong}
        counts = "".join(f"{len(rows):10}" for rows in flaws.values())
        print(f"{sink:20}{verdict.checked:10}{counts}")
        for flaw, rows in flaws.items():
            self._record(f"{sink}-{flaw}", f"rows of {sink} are {flaw}", rows)

    def _record(self, name: str, what: str, items: list[str]) -> None:
        if items:
            (self.folder / f"{name}.txt").write_text("".join(f"{item}\n" for item in items))
            self.problems.append(f"{len(items)} {what}, such as {items[0]}; {name}.txt has all")
