"""Runs the binary under test in a scratch folder."""

import contextlib
import json
import os
import random
import re
import signal
import socket
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from harness.waiting import PATIENCE_S, wait_for

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("TEST_WEIR", ROOT / "build" / "weir"))

LOOPBACK = "127.0.0.1"

Json = dict[str, Any]


def free_address(host: str = LOOPBACK) -> str:
    """A HOST:PORT on which nothing listens.

    It is below the ports that the kernel hands out, so it stays free while a daemon restarts.
    """
    for port in random.SystemRandom().sample(range(20_000, 32_000), 100):
        with contextlib.suppress(OSError), socket.create_server((host, port)):
            return f"{host}:{port}"
    raise AssertionError("no port is free")


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str


class Process:
    """A `weir` in the background. It cannot outlive the test's own process."""

    def __init__(
        self,
        arguments: list[str],
        folder: Path,
        logs: Path,
        env: dict[str, str],
        wrapper: list[str],
    ) -> None:
        self._stdout = Path(f"{logs}.stdout")
        self._stderr = Path(f"{logs}.stderr")
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self._child = subprocess.Popen(
                [*wrapper, "setpriv", "--pdeathsig", "KILL", BINARY, *arguments],
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )
        self.pid = self._child.pid
        self.command = " ".join(["weir", *arguments])

    def stdout(self) -> str:
        return self._stdout.read_text(errors="backslashreplace")

    def stderr(self) -> str:
        return self._stderr.read_text(errors="backslashreplace")

    def status(self) -> int | None:
        """The exit status, the negated signal that ended it, or None while it runs."""
        return self._child.poll()

    def wait_for_log(self, words: str) -> None:
        def logged() -> bool:
            ended = self.status() is not None
            found = words in self.stderr()
            assert found or not ended, f"`{self.command}` ended without logging {words!r}"
            return found

        wait_for(f"`{self.command}` to log {words!r}", logged)

    def url(self) -> str:
        """Where a daemon serves HTTP, once it does."""
        self.wait_for_log(" at http")
        return str(re.findall(r" at (https?://[^/\s]+)", self.stderr())[0])

    def wait(self) -> Result:
        status = self._child.wait(PATIENCE_S)
        return Result(status, self.stdout(), self.stderr())

    def signal(self, number: signal.Signals) -> None:
        self._child.send_signal(number)

    def terminate(self) -> Result:
        self._child.terminate()
        return self.wait()

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()


class Weir:
    """Commands run in `folder`, which is also where relative paths start.

    Leaving its `with` block kills what still runs.
    """

    def __init__(self, scratch: Path) -> None:
        self.folder = scratch / "work"
        self.temporary = scratch / "tmp"
        self._logs = scratch / "logs"
        for folder in (self.folder, self.temporary, self._logs):
            folder.mkdir()
        self.env = {
            key: text for key, text in os.environ.items() if not key.startswith(("WEIR_", "AWS_"))
        }
        self.env["AWS_ENDPOINT_URL"] = f"http://{free_address()}"  # No test may reach AWS itself.
        self.env["WEIR_HTTP"] = "127.0.0.1:0"  # Port 8081 may be somebody else's.
        self.env["TMPDIR"] = str(self.temporary)
        self.wrapper: list[str] = []  # A command that executes the processes started from now on.
        self.expects_crashes = False  # Otherwise one fails the test.
        self._background: list[Process] = []

    def write(self, name: str, contents: str | bytes | Mapping[str, Any]) -> str:
        """Writes a file and returns `name`. A mapping is written as JSON, which is also YAML."""
        if isinstance(contents, Mapping):
            contents = json.dumps(contents, indent=2)
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return name

    def start(self, *arguments: str | Path, log_name: str = "") -> Process:
        process = self._spawn(arguments, log_name or str(len(self._background)))
        self._background.append(process)
        return process

    def run(self, *arguments: str | Path, status: int | None = 0) -> Result:
        """Runs a command to its end, and checks its exit status unless `status` is None."""
        process = self._spawn(arguments, "foreground")
        try:
            result = process.wait()
        except subprocess.TimeoutExpired:
            raise AssertionError(f"`{process.command}` hangs:\n{process.stderr()}") from None
        finally:
            process.kill()
        assert result.status == status or (status is None and result.status >= 0), (
            f"`{process.command}` ended with {result.status}:\n{result.stdout}{result.stderr}"
        )
        return result

    def committed_text(self, sink_folder: str) -> list[str]:
        """The contents of each file that a file sink has made visible."""
        folder = self.folder / sink_folder
        files = sorted(folder.iterdir()) if folder.is_dir() else []
        return [file.read_text() for file in files if file.name[0] not in "._"]

    def committed(self, sink_folder: str) -> list[Json]:
        """The rows that a JSON file sink has made visible."""
        texts = self.committed_text(sink_folder)
        return [json.loads(line) for text in texts for line in text.split("\n") if line]

    def wait_for_rows(self, sink_folder: str, count: int) -> list[Json]:
        """Waits until at least `count` rows are committed, and returns all that are."""
        wait_for(
            f"{count} rows in {sink_folder}", lambda: len(self.committed(sink_folder)) >= count
        )
        return self.committed(sink_folder)

    def logs(self) -> str:
        """The end of what each background process has logged."""
        return "\n".join(f"--- {p.command}\n{p.stderr()[-20_000:]}" for p in self._background)

    def crashed(self) -> list[str]:
        fatal = (-signal.SIGABRT, -signal.SIGBUS, -signal.SIGSEGV)
        return [
            process.command
            for process in self._background
            if process.status() in fatal or "Sanitizer" in process.stderr()
        ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._background:
            process.kill()

    def _spawn(self, arguments: tuple[str | Path, ...], name: str) -> Process:
        return Process(
            [str(word) for word in arguments],
            self.folder,
            self._logs / name,
            self.env,
            self.wrapper,
        )
