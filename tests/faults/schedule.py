"""The kinds of fault, and the endless sequence of them that a seed stands for."""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

HEARTBEAT_TIMEOUT_S, LEASE_S = 1, 2

# A pause is a SIGSTOP that is shorter than the time-out, and a freeze is one that may be longer.
# Garbled storage gives many requests one of the bad answers that AWS documents.
# A stop is a SIGTERM, and a SIGKILL if the process outlasts the fault. To clean a TaskManager is to
# remove its work folder.
Action = Literal["kill", "stop", "pause", "freeze", "cut", "garble", "expire", "throttle", "clean"]


@dataclass(frozen=True)
class Kind:
    action: Action
    victim: str
    weight: int
    length_s: tuple[float, float]
    peer: str = ""  # Whom a cut parts the victim from.
    restarts_job: bool = False

    @property
    def occupies_victim(self) -> bool:
        """Whether it needs its victim to run, and has to be mended before another that does."""
        return self.action in ("kill", "stop", "pause", "freeze", "throttle")

    def __str__(self) -> str:
        return f"{self.action} {self.victim}" + (f" from {self.peer}" if self.peer else "")


PAST_HEARTBEAT = (HEARTBEAT_TIMEOUT_S + 0.3, HEARTBEAT_TIMEOUT_S + 2.0)
PAST_LEASE = (LEASE_S + 0.7, LEASE_S + 2.5)
OUTAGE = (0.3, 7.5)  # A request to storage, and a transaction, time out after 5 s.

KINDS = [
    Kind("kill", "taskmanager", 22, (0, 1.5), restarts_job=True),
    Kind("kill", "leader", 8, (0, 3), restarts_job=True),
    Kind("kill", "every daemon", 2, (0, 1), restarts_job=True),
    Kind("kill", "broker", 2, (0, 1)),
    Kind("kill", "storage", 3, (0, 3)),
    Kind("kill", "etcd", 2, (0, 2)),
    Kind("stop", "taskmanager", 6, (0.5, 2), restarts_job=True),
    Kind("stop", "leader", 3, (0.5, 2), restarts_job=True),
    Kind("clean", "taskmanager", 3, (0, 0.1)),
    Kind("throttle", "broker", 3, (2, 6)),
    Kind("pause", "taskmanager", 6, (0.1, HEARTBEAT_TIMEOUT_S * 0.6)),
    Kind("pause", "leader", 4, (0.1, LEASE_S * 0.4)),
    Kind("freeze", "taskmanager", 10, PAST_HEARTBEAT, restarts_job=True),
    Kind("freeze", "leader", 5, PAST_LEASE, restarts_job=True),
    Kind("freeze", "broker", 3, OUTAGE),
    Kind("freeze", "storage", 3, OUTAGE),
    Kind("garble", "storage", 5, (0.5, 4)),
    Kind("expire", "keys", 2, (0, 2)),  # For that long, STS gives no new ones.
    Kind("cut", "taskmanager", 5, PAST_HEARTBEAT, "everything", restarts_job=True),
    Kind("cut", "taskmanager", 5, PAST_HEARTBEAT, "jobmanagers", restarts_job=True),
    Kind("cut", "taskmanager", 4, (0.5, 3), "taskmanagers"),
    Kind("cut", "taskmanager", 4, OUTAGE, "broker"),
    Kind("cut", "taskmanager", 3, OUTAGE, "storage"),
    Kind("cut", "leader", 3, PAST_LEASE, "everything", restarts_job=True),
    Kind("cut", "leader", 3, PAST_LEASE, "etcd", restarts_job=True),
    Kind("cut", "leader", 2, OUTAGE, "storage"),
]


@dataclass(frozen=True)
class Fault:
    kind: Kind
    pick: int  # Which of several possible victims it hits.
    length_s: float
    delay_s: float  # Since the fault before it or, `on_redeploy`, since the deployment.
    on_redeploy: bool  # It waits until the job is being deployed after the fault before it.


def bursts(seed: int, kinds: list[Kind]) -> Iterator[list[Fault]]:
    """The first `len(kinds)` faults are one of each kind. The faults of a burst overlap."""
    chance = random.Random(seed)
    drawn = _draw(chance, kinds)
    while True:
        burst: list[Fault] = []
        for kind in itertools.islice(drawn, chance.randint(1, 9)):
            on_redeploy = bool(burst) and burst[-1].kind.restarts_job and chance.random() < 0.5
            delay_s = chance.uniform(0, 0.08 if on_redeploy else 0.6)
            least_s, most_s = kind.length_s
            length_s = chance.triangular(least_s, most_s, mode=least_s)
            burst.append(Fault(kind, chance.randrange(6), length_s, delay_s, on_redeploy))
        yield burst


def _draw(chance: random.Random, kinds: list[Kind]) -> Iterator[Kind]:
    yield from chance.sample(kinds, len(kinds))
    deck = [kind for kind in kinds for _ in range(kind.weight)]
    while True:
        yield from chance.sample(deck, len(deck))
