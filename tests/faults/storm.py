"""Strikes a real cluster with faults, and checks that its job loses and repeats nothing."""

import argparse
import random
import sys
import time

from faults import schedule
from faults.network import Loopback, Network
from faults.schedule import Kind
from faults.stack import Stack
from faults.striker import Striker
from faults.trial import Trial, duration_s
from faults.workload import Job
from harness import Json, wait_for

SETTINGS = {
    "WEIR_HEARTBEAT_TIMEOUT": f"{schedule.HEARTBEAT_TIMEOUT_S}s",
    "WEIR_LEASE": f"{schedule.LEASE_S}s",
    "WEIR_SLOTS": "2",  # The job keeps its parallelism without one TaskManager, not without two.
    "WEIR_MEMORY": "256MiB",
}
CHECKPOINT = {"interval": "300ms", "timeout": "4s"}
REPORT_EVERY_S = 60


def make_network() -> tuple[Loopback, list[Kind]]:
    """Also returns the kinds of fault that it allows."""
    try:
        return Network(), schedule.KINDS
    except OSError as error:
        print(f"PARTITIONS ARE SKIPPED, for lack of network namespaces: {error}", flush=True)
        return Loopback(), [kind for kind in schedule.KINDS if kind.action != "cut"]


def describe(stack: Stack, status: Json) -> str:
    logs = [life.stderr() for each in stack.jobmanagers for life in each.lives]
    takeovers = sum(log.count("leads now") for log in logs) - 1
    checkpoints = status["checkpoints"]
    return (
        f"{status['restarts']} restarts, {takeovers} takeovers, "
        f"{checkpoints['completed']} checkpoints completed and {checkpoints['failed']} failed"
    )


def print_faults(striker: Striker, kinds: list[Kind]) -> None:
    print(f"\n{'fault':36}{'struck':>8}{'in a recovery':>16}")
    for kind in kinds:
        print(f"{kind!s:36}{striker.struck[kind]:8}{striker.struck_in_recovery[kind]:16}")
    print(f"{'all':36}{striker.struck.total():8}{striker.struck_in_recovery.total():16}")


def run(trial: Trial, seed: int, least_s: int, least_faults: int) -> None:
    network, kinds = make_network()
    stack, feed = trial.start(network, SETTINGS, seed, with_minio=True)
    job = Job(stack, feed, "results", CHECKPOINT)
    job.submit()
    job.await_progress()

    striker = Striker(stack, network, job.id, trial.note)
    began, reports, slowest_s = time.monotonic(), 0, 0.0
    try:
        for count, burst in enumerate(schedule.bursts(seed, kinds), 1):
            striker.strike(burst)
            mended = time.monotonic()
            wait_for("the cluster to be whole again", stack.is_whole)
            status = job.await_progress()
            recovery_s, elapsed_s = time.monotonic() - mended, time.monotonic() - began
            trial.note(f"the job has made progress, {recovery_s:.1f} s after burst {count}")
            slowest_s = max(slowest_s, recovery_s)

            faults = striker.struck.total()
            done = elapsed_s >= least_s and faults >= max(least_faults, len(kinds))
            if done or elapsed_s // REPORT_EVERY_S > reports:
                reports = int(elapsed_s // REPORT_EVERY_S)
                so_far = f"{faults} faults in {count} bursts, {describe(stack, status)}"
                print(f"{elapsed_s:.0f} s: {so_far}", flush=True)
            if done:
                break
    finally:
        print_faults(striker, kinds)
    print(f"\nThe job made progress after every burst, within {slowest_s:.1f} s of its end.")
    trial.check_rows(feed, [job])
    trial.check_litter(stack, [job])
    stack.supervise()


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/faults", description=__doc__)
    parser.epilog = "It goes on until both limits are reached, and every kind has been struck."
    add = parser.add_argument
    add("--seed", type=int, default=random.randrange(1_000_000), help="fixes faults and input")
    add("--duration", type=duration_s, default=0, help="such as 40s, 10m or 2h")
    add("--faults", type=int, default=0, help="how many to strike")
    arguments = parser.parse_args()
    print(f"The seed is {arguments.seed}")
    trial = Trial("faults")
    return trial.conduct(lambda: run(trial, arguments.seed, arguments.duration, arguments.faults))


if __name__ == "__main__":
    sys.exit(main())
