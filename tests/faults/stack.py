"""Two JobManagers, three TaskManagers, etcd, Kafka and storage, each on a host of its own."""

import contextlib
import http.client
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

from faults.members import Aws, Broker, Daemon, Storage
from faults.network import Loopback
from harness import Json, Weir, free_address, wait_for
from harness.etcd import Etcd, find_etcd
from harness.kafka import Kafka
from harness.storage import Bucket, Folder, Place
from harness.web import Web

TASKMANAGERS = 3
QUOTA_BYTES_PER_SECOND = 10_000


class Stack:
    """`cleanup` ends all of it. `settings` are the daemons' variables, such as WEIR_LEASE.

    Checkpoints and files go to `place`. That is a folder or, `with_minio`, a bucket of `storage`.
    """

    def __init__(
        self,
        folder: Path,
        network: Loopback,
        settings: dict[str, str],
        with_minio: bool,
        cleanup: contextlib.ExitStack,
    ) -> None:
        self._network = network
        self._start_services(folder, cleanup)
        self.weir = cleanup.enter_context(Weir(folder))
        self.place: Place = Folder(folder / "files")
        if with_minio:
            self.storage = Storage(folder / "minio", network.service_host())
            cleanup.callback(self.storage.kill)
            self.place = Bucket(self.storage.server)
            self.aws = Aws(self.storage, folder, cleanup)
            self.weir.env |= self.aws.env
        self._token = secrets.token_hex(16)
        self.weir.env |= settings | {"WEIR_TOKEN": self._token, "no_proxy": "*"}
        self.weir.env["WEIR_ALLOW_PLAINTEXT"] = "true"

        self._webs: dict[Daemon, Web] = {}
        self._addresses: list[str] = []
        self.jobmanagers = [self._add_jobmanager(f"jm-{n + 1}") for n in range(2)]
        self.weir.env["WEIR_JOBMANAGER"] = ",".join(self._addresses)
        self.taskmanagers = [self._add_taskmanager(f"tm-{n + 1}") for n in range(TASKMANAGERS)]
        self.daemons = self.jobmanagers + self.taskmanagers
        for daemon in self.daemons:
            daemon.start()
        wait_for("the cluster to form", self.is_whole)

    def supervise(self) -> None:
        for daemon in self.daemons:
            daemon.supervise()

    def leader(self) -> Daemon | None:
        leaders = (each for each in self.jobmanagers if self._ask(each, "taskmanagers") is not None)
        return next(leaders, None)

    def status(self, job: str) -> Json | None:
        """None while nobody leads."""
        status: Json | None = self._ask_leader(f"jobs/{job}")
        assert not status or status["state"] != "FAILED", f"the job failed: {status['failure']}"
        return status

    def is_whole(self) -> bool:
        """Whether both JobManagers answer, and one leads every TaskManager."""
        self.supervise()
        registered = self._ask_leader("taskmanagers") or []
        return len(registered) == TASKMANAGERS and all(
            self._ask(each, "jobmanager") for each in self.jobmanagers
        )

    def throttle(self) -> Callable[[], None]:
        """Holds Weir's clients to less than they need, and returns what ends that."""
        settings = ("producer_byte_rate", "consumer_byte_rate")

        def set_quotas(bytes_per_second: int) -> None:
            for key in settings:
                self.kafka.set_quota("weir", key, bytes_per_second)

        set_quotas(QUOTA_BYTES_PER_SECOND)
        return lambda: set_quotas(1 << 40)

    def work_folder(self, taskmanager: str) -> Path:
        return self.weir.folder / taskmanager

    def _start_services(self, folder: Path, cleanup: contextlib.ExitStack) -> None:
        self.broker = Broker(folder / "kafka", self._network.service_host())
        cleanup.callback(self.broker.close)
        quiet_and_quick = {"log_level": 0, "reconnect.backoff.max.ms": 300}
        self.kafka = Kafka(self.broker.description, quiet_and_quick)

        binary = find_etcd()
        assert binary, "etcd is missing; to see why, run: scripts/etcd"
        self.etcd_host = self._network.service_host()
        self.etcd = cleanup.enter_context(Etcd(binary, self.etcd_host.ip))

    def _add_jobmanager(self, name: str) -> Daemon:
        host = self._network.daemon_host()
        listen, web = (free_address().replace("127.0.0.1", host.ip) for _ in range(2))
        flags = ["--listen", listen, "--http", web, "--etcd", self.etcd.url]
        flags += ["--storage", f"{self.place.url}/storage"]
        daemon = Daemon(self.weir, name, host, ["jobmanager", *flags])
        self._addresses.append(listen)
        self._webs[daemon] = Web(f"http://{web}", self._token, patience_s=3)
        return daemon

    def _add_taskmanager(self, name: str) -> Daemon:
        host = self._network.daemon_host()
        flags = ["--id", name, "--listen", f"{host.ip}:0", "--http", "off"]
        flags += ["--work-dir", str(self.work_folder(name))]
        return Daemon(self.weir, name, host, ["taskmanager", *flags])

    def _ask_leader(self, route: str) -> Any:
        answers = (self._ask(each, route) for each in self.jobmanagers)
        return next((answer for answer in answers if answer is not None), None)

    def _ask(self, jobmanager: Daemon, route: str) -> Any:
        if jobmanager.awake:
            with contextlib.suppress(OSError, http.client.HTTPException):
                reply = self._webs[jobmanager].call("GET", f"/api/v1/{route}")
                return reply.json() if reply.status == 200 else None
        return None
