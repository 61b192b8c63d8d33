"""A fresh clone's deploy/, driven as its user would, on the engine of scripts/test-deploy."""

import json
import os
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from deploy.containers import run
from harness import Json, wait_for
from harness.kafka import Kafka, Topic
from harness.weir import BINARY

# As in deploy/jobs/page-uv.yaml.
SIZE_MS = 300_000
SLIDE_MS = 10_000

USER_ID = 1234  # Of the clone's owner.


class Stack:
    def __init__(self, clone: Path) -> None:
        self.folder = clone / "deploy"
        os.chown(self.folder, USER_ID, USER_ID)
        self.files = ["--file=compose.yaml"]
        self.jobmanagers: list[str] = []
        self._broker = clone.parent / "broker.json"
        self._broker.write_text(json.dumps({"plaintext": "127.0.0.1:9092"}))

    def compose(self, *arguments: str, status: int | None = 0) -> str:
        return run("docker", "compose", *self.files, *arguments, cwd=self.folder, status=status)

    def shell(self, script: str) -> str:
        """Runs what the manual shows, in deploy/."""
        return run("bash", "-euc", script, cwd=self.folder)

    def up(self, *arguments: str) -> None:
        self.compose("up", "--wait", *arguments)

    def weir(self, *arguments: str | Path, status: int | None = 0) -> str:
        """Runs the binary outside the containers, in deploy/, with no word of a token."""
        return run(BINARY, *arguments, *self.jobmanagers, cwd=self.folder, status=status)

    def report(self, *arguments: str) -> list[Json]:
        found: list[Json] = json.loads(self.weir(*arguments, "--json"))
        return found

    def wait_for_job(self, what: str, holds: Callable[[Json], object] = bool) -> Json:
        """Waits until page-uv runs and `holds` is true of its status."""

        def reached() -> Json | None:
            said = self.weir("status", "page-uv", "--json", status=None)
            job = json.loads(said) if said.startswith("{") else None
            return job if job and job["state"] == "RUNNING" and holds(job) else None

        return wait_for(what, reached)

    def messages(self, topic: str) -> list[Json]:
        return [json.loads(each.value()) for each in Topic(Kafka(self._broker), topic).read()]

    def check_output(self) -> None:
        """Waits for a window that is open now to be written, then counts every view naively."""
        opened_ms = max(_millis(view["ts"]) for view in self.messages("page-views"))
        self.wait_for_job("a first row", lambda job: job["counts"]["written"] > 0)

        def newest_end_ms(rows: list[Json]) -> int:
            return max((_millis(row["window_end"]) for row in rows), default=0)

        # The newest window may have been committed by only one subtask so far.
        def rows_past_it() -> list[Json]:
            rows = self.messages("page-uv")
            return rows if newest_end_ms(rows) - SLIDE_MS > opened_ms else []

        rows = wait_for("two more windows", rows_past_it)
        last_ms = newest_end_ms(rows) - SLIDE_MS
        written = [(_millis(r["window_end"]), r["page_id"], r["uv"], r["pv"]) for r in rows]

        users = defaultdict(list)
        for view in self.messages("page-views"):
            first_ms = (_millis(view["ts"]) // SLIDE_MS + 1) * SLIDE_MS
            for end_ms in range(first_ms, min(first_ms + SIZE_MS, last_ms + 1), SLIDE_MS):
                users[end_ms, view["page_id"]].append(view["user_id"])
        expected = sorted((*window, len(set(seen)), len(seen)) for window, seen in users.items())
        assert expected and sorted(row for row in written if row[0] <= last_ms) == expected
        print(f"{len(expected)} rows are exact")


def _millis(timestamp: str) -> int:
    return round(datetime.fromisoformat(timestamp).timestamp() * 1000)
