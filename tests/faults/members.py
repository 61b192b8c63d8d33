"""The processes of the stack. Each can be killed, and started again on its data and its address."""

import contextlib
import os
import random
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from faults.network import Host
from harness import ROOT, Process, Weir
from harness.storage import Server, serve
from harness.storage_proxy import (
    Answer,
    Forward,
    Request,
    StorageProxy,
    TemporaryKeys,
    bad_answer,
    error,
)


class Daemon:
    """A JobManager or a TaskManager. Each of its lives has a log, NAME.LIFE.stderr."""

    def __init__(self, weir: Weir, name: str, host: Host, arguments: list[str]) -> None:
        self.name = name
        self.host = host
        self.lives: list[Process] = []
        self.awake = False  # It is neither killed nor frozen.
        self._weir = weir
        self._arguments = arguments

    @property
    def process(self) -> Process:
        return self.lives[-1]

    def start(self) -> None:
        self._weir.wrapper = self.host.wrapper
        log_name = f"{self.name}.{len(self.lives) + 1:03}"
        self.lives.append(self._weir.start(*self._arguments, log_name=log_name))
        self._weir.wrapper = []
        self.awake = True

    def kill(self) -> None:
        self.process.kill()
        self.awake = False
        self._assert_explained(self.process.status() == -signal.SIGKILL)

    def stop(self) -> None:
        self.process.signal(signal.SIGTERM)
        self.awake = False

    def restart(self) -> None:
        """After `stop`."""
        self.process.kill()
        self._assert_explained(self.process.status() in (0, -signal.SIGTERM, -signal.SIGKILL))
        self.start()

    def freeze(self) -> None:
        self.process.signal(signal.SIGSTOP)
        self.awake = False

    def thaw(self) -> None:
        self.process.signal(signal.SIGCONT)
        self.awake = True

    def supervise(self) -> None:
        if self.awake and self.process.status() is not None:
            self._assert_explained(False)
            self.start()

    def _assert_explained(self, was_killed: bool) -> None:
        """A daemon may end by itself in one way: a JobManager does not start without storage."""
        status, log = self.process.status(), self.process.stderr()
        refused = status == 1 and "s3://" in log and " at http" not in log
        assert was_killed or refused, f"{self.name} ended by itself, with {status}:\n{log[-2000:]}"


class Broker:
    name = "the broker"

    def __init__(self, folder: Path, host: Host) -> None:
        self.host = host
        self.description = folder / "broker.json"
        self._folder = folder
        self._script("start", "--host", host.ip)

    def start(self) -> None:
        self._script("restart")

    def kill(self) -> None:
        self._script("kill")

    def freeze(self) -> None:
        os.kill(self._pid(), signal.SIGSTOP)

    def thaw(self) -> None:
        os.kill(self._pid(), signal.SIGCONT)

    def close(self) -> None:
        """Keeps the topics, which a failure's diagnosis may need."""
        if self.description.exists():
            self.kill()

    def _pid(self) -> int:
        return int((self._folder / "broker.pid").read_text())

    def _script(self, command: str, *flags: str) -> None:
        script = [sys.executable, str(ROOT / "scripts" / "kafka"), command, str(self._folder)]
        done = subprocess.run([*script, *flags], stdout=subprocess.DEVNULL, check=False)
        assert done.returncode == 0, f"scripts/kafka {command} failed"


class Storage:
    name = "MinIO"
    server: Server

    def __init__(self, folder: Path, host: Host) -> None:
        self.host = host
        self._folder = folder
        self._serving = contextlib.ExitStack()
        self.start()

    def start(self) -> None:
        server = self._serving.enter_context(serve("s3", self._folder, self.host.ip))
        assert server, "MinIO is missing; to see why, run: scripts/storage fetch s3"
        self.server = server

    def kill(self) -> None:
        self._serving.close()  # The script then sends SIGKILL.

    def freeze(self) -> None:
        os.kill(self.server.pids[0], signal.SIGSTOP)

    def thaw(self) -> None:
        os.kill(self.server.pids[0], signal.SIGCONT)


class Aws:
    """Stands between the daemons and MinIO, and gives them keys for a web identity."""

    def __init__(self, storage: Storage, folder: Path, cleanup: contextlib.ExitStack) -> None:
        real = storage.server.env
        proxy = cleanup.enter_context(StorageProxy(real["AWS_ENDPOINT_URL"], real, storage.host.ip))
        proxy.rule = self._answer
        self._keys = TemporaryKeys()
        self._chance = random.Random()
        self._troubles: list[str] = []
        (folder / "identity").write_text(self._keys.identity)
        self.env = {
            "AWS_ENDPOINT_URL": f"http://{proxy.address}",
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_WEB_IDENTITY_TOKEN_FILE": str(folder / "identity"),
            "AWS_ROLE_ARN": self._keys.ROLE,
        }

    def garble(self) -> Callable[[], None]:
        """Returns what mends that, as does the next."""
        return self._begin("garbled")

    def expire_keys(self) -> Callable[[], None]:
        mend = self._begin("no STS")
        self._keys.expire()
        return mend

    def _begin(self, trouble: str) -> Callable[[], None]:
        self._troubles.append(trouble)
        return lambda: self._troubles.remove(trouble)

    def _answer(self, request: Request, forward: Forward) -> Answer:
        if request.path == "/":
            if "no STS" in self._troubles:
                return error(400, "IDPCommunicationError")
        elif "garbled" in self._troubles and self._chance.random() < 0.3:
            return bad_answer(request, forward, self._chance)
        return self._keys(request, forward)
