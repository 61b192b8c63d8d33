"""Keeps one cluster busy, and checks that memory, threads, descriptors and disk stay level.

One job is never restarted, so what leaks with rows or checkpoints piles up in it. Beside it, each
round rescales a second job and back, takes savepoints, and submits and cancels a third.
"""

import argparse
import csv
import itertools
import sys
import time
from pathlib import Path

from faults import levels
from faults.levels import Sample
from faults.network import Loopback
from faults.stack import Stack
from faults.trial import Trial, duration_s
from faults.workload import PARALLELISM, Job

# RocksDB's cache is a share of the memory, and is small enough here to fill during the warm-up.
SETTINGS = {"WEIR_LEASE": "10s", "WEIR_SLOTS": "3", "WEIR_MEMORY": "32MiB"}
CHECKPOINT = {"interval": "1s"}
OTHER_PARALLELISMS = [1, 2, 4, 6]
SAMPLES_PER_ROUND, SAMPLE_EVERY_S = 5, 2
SEED = 1


def churn(stack: Stack, steady: Job, rescaled: Job, brief: Job, parallelism: int) -> None:
    """Leaves the cluster as it found it, so that the samples of all rounds compare."""
    for job, step in ((steady, parallelism), (rescaled, PARALLELISM)):
        stack.weir.run("savepoint", job.id)
        stack.weir.run("rescale", rescaled.id, str(step))
        rescaled.await_progress()
    brief.submit(start="latest")
    brief.wait_for("to take checkpoints", lambda now: now["checkpoints"]["completed"] >= 2)
    brief.cancel()
    steady.await_progress()


def measure(stack: Stack, jobs: list[Job]) -> Sample:
    """Leaves out what is meant to stay: output, savepoints and ended jobs' last checkpoints."""
    stack.supervise()
    sample: Sample = {}
    for daemon in stack.daemons:
        sample |= levels.of_process(daemon.name, daemon.process.pid)
        if daemon in stack.taskmanagers:
            sample |= levels.of_folder(daemon.name, stack.work_folder(daemon.name))
    for job in jobs:
        folder = Path(stack.place.url, "storage", "jobs", job.id)
        sample |= levels.of_folder(f"storage of {job.name}", folder)
    return sample


def record(trial: Trial, elapsed_s: float, sample: Sample) -> None:
    with (trial.folder / "samples.csv").open("a", newline="") as file:
        writer = csv.writer(file)
        if file.tell() == 0:
            writer.writerow(["seconds", *(f"{owner} {gauge.name}" for owner, gauge in sample)])
        writer.writerow([round(elapsed_s), *sample.values()])


def check_levels(trial: Trial, samples: list[Sample]) -> None:
    print(f"\n{f'medians, of {len(samples)} samples':36}{'early':>10}{'late':>10}{'limit':>10}")
    for owner, gauge in samples[0]:
        found = levels.trend(gauge, [sample[owner, gauge] for sample in samples])
        name = f"{owner}: {gauge.name}"
        print(f"{name:36}{found.early:10.0f}{found.late:10.0f}{found.limit:10.0f}")
        if not found.is_level:
            trial.problems.append(f"{name} grew from {found.early:.0f} to {found.late:.0f}")


def run(trial: Trial, least_s: int) -> None:
    stack, feed = trial.start(Loopback(), SETTINGS, SEED, with_minio=False)
    steady, rescaled, brief = (
        Job(stack, feed, name, CHECKPOINT) for name in ("steady", "rescaled", "brief")
    )
    lasting = [steady, rescaled]
    for job in lasting:
        job.submit()
        job.await_progress()
    leader = stack.leader()
    assert leader, "no JobManager leads"
    print(f"{leader.name} leads", flush=True)

    began, rounds = time.monotonic(), 0
    samples: list[Sample] = []
    parallelisms = itertools.cycle(OTHER_PARALLELISMS)
    while rounds == 0 or time.monotonic() - began < least_s:
        rounds += 1
        trial.note(f"round {rounds}")
        churn(stack, steady, rescaled, brief, next(parallelisms))
        for _ in range(SAMPLES_PER_ROUND):
            time.sleep(SAMPLE_EVERY_S)
            samples.append(measure(stack, lasting))
            record(trial, time.monotonic() - began, samples[-1])

    done = f"{2 * rounds} rescales, {2 * rounds} savepoints and {rounds} brief jobs"
    print(f"{time.monotonic() - began:.0f} s: {done}")
    for job in lasting:
        status = job.await_progress()
        completed = status["checkpoints"]["completed"]
        print(f"{job.name}: {completed} checkpoints, {status['restarts']} restarts")
        if status["restarts"] > 0:
            cause = status["recent_restarts"][-1]["cause"]
            trial.problems.append(f"{job.name} restarted, though no fault was struck: {cause}")
    if stack.leader() is not leader:
        trial.problems.append("the leader changed, though no fault was struck")
    check_levels(trial, samples)
    trial.check_rows(feed, lasting)
    trial.check_litter(stack, [*lasting, brief])
    stack.supervise()


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--duration", type=duration_s, default="30m", help="default: 30m")
    arguments = parser.parse_args()
    trial = Trial("soak")
    return trial.conduct(lambda: run(trial, arguments.duration))


if __name__ == "__main__":
    sys.exit(main())
