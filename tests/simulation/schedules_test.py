"""Runs the simulation. `build/simulation SEED` replays a seed that fails, with its log."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import ROOT
from harness.weir import BINARY
from simulation.sabotage import SABOTAGES

SIMULATION = BINARY.parent / "simulation"
IN_MEMORY = {"TMPDIR": "/dev/shm"} if Path("/dev/shm").is_dir() else {}


def simulate(*arguments: int) -> subprocess.CompletedProcess[str]:
    if BINARY.parent.name == "build-tsan":
        pytest.skip("ThreadSanitizer cannot run the simulation")
    command = [str(SIMULATION), *map(str, arguments)]
    outcome = subprocess.run(command, capture_output=True, text=True, env=os.environ | IN_MEMORY)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr[-4000:]
    return outcome


def test_a_thousand_schedules() -> None:
    assert simulate(1, 1000).stdout.startswith("1000 schedules passed and 0 failed")


@pytest.mark.parametrize("seed", [2818, 27021, 30295, 49567, 54151])
def test_a_seed_that_has_found_a_fault(seed: int) -> None:
    assert simulate(seed, 1).stdout.startswith("1 schedules passed")


def test_seeds_replay_exactly() -> None:
    assert simulate(5001, 40, 1).stdout == simulate(5001, 40, 2).stdout
    assert simulate(1).stdout != simulate(2).stdout


def test_every_sabotage_still_applies() -> None:
    for name, sabotage in SABOTAGES.items():
        assert (ROOT / sabotage.file).read_text().count(sabotage.right) == 1, name
