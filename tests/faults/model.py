"""The input, what the job must make of it, and how far some output is from that.

The job has three results for each page, which share their columns:

- `running`: for every view, the totals so far. This state never expires, so a view that was lost
  or counted twice spoils every later row of its page.
- `sliding`: the totals of each sliding window.
- `session`: the totals of each session.
"""

import itertools
import json
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from harness.jobs import START_MS

PAGES, USERS = 60, 100
STEP_MS = 4
SHUFFLE = 0b1010101  # Flips bits of a view's number: times are distinct, and out of order.
OUT_OF_ORDER_MS = 128 * STEP_MS
SIZE_MS, SLIDE_MS, GAP_MS = 6000, 2000, 600


class View(NamedTuple):
    id: int
    page: int
    visitor: int
    ts: int


Identity = tuple[str, int, int]  # The kind of result, the page, and a time.
Totals = tuple[int, int, int]  # Views, the sum of their ids, and distinct visitors.
Results = dict[Identity, Totals]


def views(seed: int) -> Iterator[View]:
    chance = random.Random(seed)
    for n in itertools.count():
        ts = START_MS + (n ^ SHUFFLE) * STEP_MS
        yield View(n, chance.randrange(PAGES), chance.randrange(USERS), ts)


def expected_results(sent: Iterable[View]) -> Results:
    pages = defaultdict(list)
    for view in sent:
        pages[view.page].append(view)
    results: Results = {}
    for page, seen in pages.items():
        for kind, work in (("running", _running), ("sliding", _sliding), ("session", _sessions)):
            results |= {(kind, page, moment): totals for moment, totals in work(seen)}
    return results


def _totals(group: list[View]) -> Totals:
    return len(group), sum(view.id for view in group), len({view.visitor for view in group})


def _running(seen: list[View]) -> Iterator[tuple[int, Totals]]:
    total, visitors = 0, set()
    for count, view in enumerate(seen, 1):
        total += view.id
        visitors.add(view.visitor)
        yield view.ts, (count, total, len(visitors))


def _sliding(seen: list[View]) -> Iterator[tuple[int, Totals]]:
    windows = defaultdict(list)
    for view in seen:
        for start in range(view.ts - view.ts % SLIDE_MS, view.ts - SIZE_MS, -SLIDE_MS):
            windows[start].append(view)
    return ((start, _totals(group)) for start, group in windows.items())


def _sessions(seen: list[View]) -> Iterator[tuple[int, Totals]]:
    sessions: list[list[View]] = []
    for view in sorted(seen, key=lambda view: view.ts):
        if not sessions or view.ts - sessions[-1][-1].ts > GAP_MS:
            sessions.append([])
        sessions[-1].append(view)
    return ((group[0].ts, _totals(group)) for group in sessions)


@dataclass
class Verdict:
    """Each list has a description of every such row."""

    checked: int = 0
    lost: list[str] = field(default_factory=list)  # No row has its identity.
    repeated: list[str] = field(default_factory=list)  # Right, but seen before.
    wrong: list[str] = field(default_factory=list)  # Unreadable, unknown, or with other totals.


def compare(expected: Results, output: Iterable[bytes]) -> Verdict:
    verdict = Verdict()
    named, right = set(), set()
    for text in output:
        verdict.checked += 1
        try:
            row = json.loads(text)
            moment = round(datetime.fromisoformat(row["moment"]).timestamp() * 1000)
            identity = (row["kind"], row["page"], moment)
            totals = (row["views"], row["total"], row["visitors"])
        except (ValueError, KeyError, TypeError):
            verdict.wrong.append(f"{text!r} is unreadable")
            continue
        named.add(identity)
        if totals != expected.get(identity):
            verdict.wrong.append(f"{identity} has {totals}, not {expected.get(identity)}")
        elif identity in right:
            verdict.repeated.append(str(identity))
        else:
            right.add(identity)
    verdict.lost = [str(identity) for identity in expected if identity not in named]
    return verdict
