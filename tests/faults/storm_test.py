"""A short run of scripts/faults, in which every kind of fault is struck at least once."""

import os
import re
import subprocess
import sys

import pytest

from faults.schedule import KINDS
from harness import ROOT

FETCHES = [
    [sys.executable, "scripts/kafka", "fetch"],
    [sys.executable, "scripts/storage", "fetch", "s3"],
    ["scripts/etcd"],
]


def skip(why: str) -> None:
    assert os.environ.get("CI") != "true", f"CI may not skip this test: {why}"
    pytest.skip(why)


def figures(report: str, row: str) -> list[int]:
    (found,) = re.findall(rf"^{row}((?: +\d+)+)$", report, re.MULTILINE)
    return [int(figure) for figure in found.split()]


def test_every_kind_of_fault_leaves_the_output_exact() -> None:
    for fetch in FETCHES:
        if subprocess.run(fetch, cwd=ROOT, check=False).returncode != 0:
            skip(f"A SERVICE IS MISSING; to see why, run: {' '.join(fetch)}")
    command = ["setpriv", "--pdeathsig", "TERM", sys.executable, "-m", "faults.storm"]
    command += ["--seed", os.environ.get("TEST_SEED", "1")]
    done = subprocess.run(command, cwd=ROOT / "tests", stdout=subprocess.PIPE, check=False)
    report = done.stdout.decode()
    print(report)

    assert done.returncode == 0
    for sink in ("results-topic", "results-files"):
        checked, *flaws = figures(report, sink)
        assert checked > 0 and flaws == [0, 0, 0]
    _, in_a_recovery = figures(report, "all")
    assert in_a_recovery > 0
    if "PARTITIONS ARE SKIPPED" in report:
        skip("THIS MACHINE FORBIDS NETWORK NAMESPACES, so partitions were left out")
    assert all(figures(report, str(kind))[0] > 0 for kind in KINDS)
