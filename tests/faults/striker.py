"""Strikes the faults of a burst, and mends each when its time is up."""

import re
import shutil
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from faults.members import Broker, Daemon, Storage
from faults.network import Host, Loopback, Network
from faults.schedule import Fault, Kind
from faults.stack import Stack
from harness import Json
from harness.etcd import Etcd

Victim = Daemon | Broker | Storage | Etcd
REDEPLOY_PATIENCE_S = 3.5  # Another fault of the burst may be holding the deployment up.


@dataclass
class Damage:
    name: str
    until: float
    stopped: list[Victim]  # Those that it occupies.
    mend: Callable[[], None]


class Striker:
    """One thread does all of it, so a service that is slow to start prolongs other damage."""

    def __init__(
        self, stack: Stack, network: Loopback, job: str, note: Callable[[str], None]
    ) -> None:
        self.struck: Counter[Kind] = Counter()
        self.struck_in_recovery: Counter[Kind] = Counter()  # The job was not RUNNING.
        self._stack = stack
        self._network = network
        self._job = job
        self._note = note
        self._damage: list[Damage] = []

    def strike(self, burst: list[Fault]) -> None:
        """Returns once all is mended."""
        attempt = 0
        for fault in burst:
            if fault.on_redeploy:
                self._await_attempt(attempt + 1)
            self._pass_time(fault.delay_s)
            attempt = self._attempt()
            self._strike(fault)
        while self._damage:
            self._pass_time(0.01)

    def _strike(self, fault: Fault) -> None:
        kind, status = fault.kind, self._stack.status(self._job)
        victims = self._victims(fault, status)
        if kind.occupies_victim:
            self._mend(lambda damage: any(victim in damage.stopped for victim in victims))
        who = f" ({', '.join(each.name for each in victims if isinstance(each, Daemon))})"
        name = f"{kind}{who.removesuffix(' ()')}"
        state = status["state"] if status else "without a leader"
        self._note(f"{name} for {fault.length_s:.2f} s; the job is {state}")
        self.struck[kind] += 1
        self.struck_in_recovery[kind] += state != "RUNNING"

        mend = self._harm(kind, victims)
        stopped = victims if kind.occupies_victim else []
        damage = Damage(name, time.monotonic() + fault.length_s, stopped, mend)
        self._damage.append(damage)
        if kind.action == "pause":  # Nothing may prolong it.
            time.sleep(fault.length_s)
            self._mend(lambda each: each is damage)

    def _harm(self, kind: Kind, victims: list[Victim]) -> Callable[[], None]:
        if kind.action == "kill":
            for each in victims:
                each.kill()

            def start_again() -> None:
                for each in victims:
                    each.start()

            return start_again
        if kind.action == "garble":
            return self._stack.aws.garble()
        if kind.action == "expire":
            return self._stack.aws.expire_keys()
        if kind.action == "throttle":
            return self._stack.throttle()
        (victim,) = victims
        if kind.action == "stop" and isinstance(victim, Daemon):
            victim.stop()
            return victim.restart
        if kind.action == "clean" and isinstance(victim, Daemon):
            shutil.rmtree(self._stack.work_folder(victim.name), ignore_errors=True)
            return lambda: None
        assert not isinstance(victim, Etcd)
        if kind.action == "cut":
            assert isinstance(self._network, Network)
            peers = [host for host in self._hosts(kind.peer) if host != victim.host]
            return self._network.cut(victim.host, peers)
        victim.freeze()
        return victim.thaw

    def _victims(self, fault: Fault, status: Json | None) -> list[Victim]:
        stack = self._stack
        if fault.kind.victim == "taskmanager":
            working = {task["taskmanager"] for task in status["tasks"]} if status else set()
            return [_choose(stack.taskmanagers, fault.pick, lambda each: each.name in working)]
        if fault.kind.victim == "leader":  # During an election, one that may win it.
            leader = stack.leader()
            return [_choose(stack.jobmanagers, fault.pick, lambda each: each is leader)]
        fixed: dict[str, list[Victim]] = {
            "every daemon": [*stack.daemons],
            "broker": [stack.broker],
            "storage": [stack.storage],
            "keys": [],
            "etcd": [stack.etcd],
        }
        return fixed[fault.kind.victim]

    def _hosts(self, peer: str) -> list[Host]:
        stack = self._stack
        groups = {
            "jobmanagers": [each.host for each in stack.jobmanagers],
            "taskmanagers": [each.host for each in stack.taskmanagers],
            "broker": [stack.broker.host],
            "storage": [stack.storage.host],
            "etcd": [stack.etcd_host],
        }
        groups["everything"] = [host for hosts in groups.values() for host in hosts]
        return groups[peer]

    def _attempt(self) -> int:
        """The latest deployment. A log shows it however quickly it is over."""
        logs = "".join(each.process.stderr()[-20_000:] for each in self._stack.jobmanagers)
        return max(map(int, re.findall(r"deploying attempt (\d+)", logs)), default=0)

    def _await_attempt(self, attempt: int) -> None:
        deadline = time.monotonic() + REDEPLOY_PATIENCE_S
        while self._attempt() < attempt and time.monotonic() < deadline:
            self._pass_time(0.01)

    def _pass_time(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left_s := deadline - time.monotonic()) > 0:
            time.sleep(min(left_s, 0.02))
            self._stack.supervise()
            self._mend(lambda damage: damage.until <= time.monotonic())

    def _mend(self, is_due: Callable[[Damage], bool]) -> None:
        for damage in [damage for damage in self._damage if is_due(damage)]:
            self._damage.remove(damage)
            damage.mend()
            self._note(f"mended: {damage.name}")


def _choose(daemons: list[Daemon], pick: int, matters: Callable[[Daemon], bool]) -> Daemon:
    """Prefers one that runs, and of those one that matters to the job."""
    awake = [each for each in daemons if each.awake] or daemons
    best = [each for each in awake if matters(each)] or awake
    return best[pick % len(best)]
