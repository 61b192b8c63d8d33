"""A real etcd, and a cluster whose JobManagers it elects."""

import contextlib
import json
import shutil
import signal
import subprocess
import tempfile
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from harness.cluster import Cluster
from harness.waiting import PATIENCE_S, wait_for
from harness.weir import LOOPBACK, ROOT, Json, Process, Weir, free_address

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def find_etcd() -> Path | None:
    found = subprocess.run([ROOT / "scripts" / "etcd"], stdout=subprocess.PIPE, check=False)
    return Path(found.stdout.decode().strip()) if found.returncode == 0 else None


class Etcd:
    """One member, which runs within a `with` block."""

    def __init__(self, binary: Path, host: str = LOOPBACK) -> None:
        self.address = free_address(host)
        self.url = f"http://{self.address}"
        self._binary = binary
        self._peer = f"http://{free_address()}"
        self._name = self.address.replace(":", "-")
        self._members = [self]
        # A disk that other tests keep busy could stall it for longer than a lease.
        memory = Path("/dev/shm")
        self._data = tempfile.mkdtemp(prefix="weir-etcd-", dir=memory if memory.is_dir() else None)

    @staticmethod
    @contextlib.contextmanager
    def cluster(binary: Path, size: int) -> Iterator[list["Etcd"]]:
        members = [Etcd(binary) for _ in range(size)]
        with contextlib.ExitStack() as cleanup:
            for member in members:
                member._members = members
                member._spawn()
                cleanup.push(member)
            wait_for("etcd to answer", lambda: all(member._answers() for member in members))
            yield members

    def start(self) -> None:
        self._spawn()
        wait_for("etcd to answer", self._answers)

    def post(self, method: str, token: str = "", **body: Any) -> Json:
        """Calls the JSON gateway."""
        headers = {"Authorization": token} if token else {}
        request = urllib.request.Request(
            f"{self.url}/v3/{method}", json.dumps(body).encode(), headers
        )
        with DIRECT.open(request, timeout=PATIENCE_S) as reply:
            answer: Json = json.load(reply)
        return answer

    def leads(self) -> bool:
        status = self.post("maintenance/status")
        return bool(status.get("leader") == status["header"]["member_id"])

    def signal(self, number: signal.Signals) -> None:
        self._child.send_signal(number)

    def _spawn(self) -> None:
        peers = ",".join(f"{member._name}={member._peer}" for member in self._members)
        command = [
            *("setpriv", "--pdeathsig", "KILL", str(self._binary)),
            *("--data-dir", self._data, "--logger", "zap", "--log-level", "error"),
            *("--listen-client-urls", self.url, "--advertise-client-urls", self.url),
            *("--listen-peer-urls", self._peer, "--initial-advertise-peer-urls", self._peer),
            *("--name", self._name, "--initial-cluster", peers),
        ]
        self._child = subprocess.Popen(command, stdin=subprocess.DEVNULL)

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def wipe(self) -> None:
        shutil.rmtree(self._data)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self.wipe()

    def _answers(self) -> bool:
        assert self._child.poll() is None, "etcd has ended"
        try:
            with DIRECT.open(f"{self.url}/health", timeout=5):
                return True
        except OSError:
            return False


class ElectedCluster(Cluster):
    """Starts with a leader, `jobmanager`, and a `standby`. `address` lists both."""

    def __init__(self, weir: Weir, etcd_urls: str) -> None:
        self.addresses = [free_address(), free_address()]  # The leader's, then the standby's.
        self.etcd_urls = etcd_urls
        super().__init__(weir)

    def start_jobmanager(self) -> None:
        self.address = ",".join(self.addresses)
        self.jobmanager = self.start_candidate(self.addresses[0])
        self.jobmanager.wait_for_log("leads now")
        self.start_standby()

    def start_standby(self) -> None:
        self.standby = self.start_candidate(self.addresses[1])
        self.standby.wait_for_log(f"stands by, while {self.addresses[0]} leads")

    def start_candidate(self, address: str) -> Process:
        return self.weir.start(
            "jobmanager", "--listen", address, "--storage", self.storage, "--etcd", self.etcd_urls
        )

    def await_takeover(self) -> None:
        """Waits until the standby leads. The two then swap names."""
        self.standby.wait_for_log("leads now")
        self.jobmanager, self.standby = self.standby, self.jobmanager
        self.addresses.reverse()
