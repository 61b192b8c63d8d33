"""A real etcd, and a cluster whose JobManagers it elects."""

import shutil
import subprocess
import tempfile
import urllib.request
from pathlib import Path
from typing import Self

from harness.cluster import Cluster
from harness.waiting import wait_for
from harness.weir import LOOPBACK, ROOT, Process, Weir, free_address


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
        # A disk that other tests keep busy could stall it for longer than a lease.
        memory = Path("/dev/shm")
        self._data = tempfile.mkdtemp(prefix="weir-etcd-", dir=memory if memory.is_dir() else None)

    def start(self) -> None:
        command = [
            *("setpriv", "--pdeathsig", "KILL", str(self._binary)),
            *("--data-dir", self._data, "--logger", "zap", "--log-level", "error"),
            *("--listen-client-urls", self.url, "--advertise-client-urls", self.url),
            *("--listen-peer-urls", self._peer, "--initial-advertise-peer-urls", self._peer),
            *("--initial-cluster", f"default={self._peer}"),
        ]
        self._child = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        wait_for("etcd to answer", self._answers)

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
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(f"{self.url}/health", timeout=5):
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
