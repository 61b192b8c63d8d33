"""Standby JobManagers, elected through a real etcd."""

import base64
import json
import os
import signal
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import Cluster, Weir, free_address, wait_for
from harness.etcd import ElectedCluster, Etcd, find_etcd
from harness.jobs import counts, expected_counts, page_uv_job, random_views, view

VIEWS = random_views(seed=11, count=6000, minutes=30)


@pytest.fixture
def etcd_binary() -> Path:
    binary = find_etcd()
    if binary is None:
        assert os.environ.get("CI") != "true", "there is no etcd, and CI may not skip its tests"
        pytest.skip("ETCD IS MISSING; to see why, run: scripts/etcd")
    return binary


@pytest.fixture
def etcd(etcd_binary: Path) -> Iterator[Etcd]:
    with Etcd(etcd_binary) as server:
        yield server


@pytest.fixture
def elected(weir: Weir, etcd: Etcd) -> ElectedCluster:
    return ElectedCluster(weir, etcd.url)


def start_job(cluster: Cluster) -> str:
    """One that never ends, and has committed some of its output."""
    cluster.weir.write("views.jsonl", "".join(json.dumps(v) + "\n" for v in [*VIEWS, view(86_400)]))
    source = {"connector": "file", "path": "views.jsonl", "format": "json"}
    cluster.add_taskmanagers(2)
    job = cluster.submit(page_uv_job(source | {"watch": True, "rate": 2000}, parallelism=2))
    cluster.weir.wait_for_rows("out", 1)
    return job


def assert_commits_exactly(cluster: Cluster, job: str) -> None:
    expected = expected_counts(VIEWS)
    cluster.wait_until_running(job)
    cluster.wait_for_counts(job, read=len(VIEWS) + 1, written=len(expected))
    cluster.checkpoint(job)
    assert counts(cluster.weir.committed("out")) == expected


def test_a_standby_takes_over_from_a_killed_leader(weir: Weir, elected: ElectedCluster) -> None:
    job = start_job(elected)
    watch = weir.start("status", job, "--watch", "--json", "--jobmanager", elected.address)
    wait_for("the watch to begin", watch.stdout)
    assert job not in elected.standby.stderr()

    elected.jobmanager.kill()
    assert [listed["id"] for listed in elected.report("list")] == [job]
    assert_commits_exactly(elected, job)
    elected.run("cancel", job)
    assert watch.wait().status == 0
    assert json.loads(watch.stdout().splitlines()[-1])["state"] == "CANCELED"


def test_a_thawed_leader_stands_by(elected: ElectedCluster) -> None:
    job = start_job(elected)
    elected.jobmanager.signal(signal.SIGSTOP)
    elected.await_takeover()
    elected.wait_until_running(job)
    assert "has been silent for 3s" in elected.taskmanagers["tm-1"].stderr()

    before_thaw = len(elected.standby.stderr())
    elected.standby.signal(signal.SIGCONT)
    elected.standby.wait_for_log(f"stands by, while {elected.addresses[0]} leads")
    assert_commits_exactly(elected, job)
    assert "steps down" in elected.standby.stderr()[before_thaw:]
    assert "deploying" not in elected.standby.stderr()[before_thaw:]
    assert elected.jobmanager.stderr().count("deploying") == 1


@pytest.mark.parametrize("wiped", [False, True], ids=["restarted", "wiped"])
def test_jobs_wait_for_etcd(elected: ElectedCluster, etcd: Etcd, wiped: bool) -> None:
    job = start_job(elected)
    etcd.kill()
    elected.standby.wait_for_log(etcd.address)
    elected.jobmanager.wait_for_log("steps down")
    for taskmanager in elected.taskmanagers.values():
        taskmanager.wait_for_log("every task here stops")
    if wiped:
        etcd.wipe()
    else:
        assert etcd.address in elected.run("list", status=1).stderr
    etcd.start()
    assert_commits_exactly(elected, job)


@pytest.mark.parametrize(("size", "frozen", "lease_s"), [(3, "leader", 3), (5, "two followers", 2)])
def test_the_leader_rides_out_frozen_members_of_etcd(
    weir: Weir, etcd_binary: Path, size: int, frozen: str, lease_s: int
) -> None:
    weir.env["WEIR_LEASE"] = f"{lease_s}s"
    with Etcd.cluster(etcd_binary, size) as all_members:
        # The JobManagers begin with the first.
        members = sorted(all_members, key=Etcd.leads, reverse=frozen == "leader")
        cluster = ElectedCluster(weir, ",".join(member.url for member in members))
        job = start_job(cluster)
        for member in members[: size // 2]:
            member.signal(signal.SIGSTOP)
        # Five checkpoints take a second or more, so these outlast the lease.
        goal = cluster.status(job)["checkpoints"]["completed"] + 5 * (lease_s + 2)
        cluster.wait_for_status(job, "checkpoints", lambda s: s["checkpoints"]["completed"] >= goal)
        assert "steps down" not in cluster.jobmanager.stderr()
        assert cluster.jobmanager.stderr().count("deploying") == 1
        assert_commits_exactly(cluster, job)


def test_a_minority_of_etcd_keeps_nobody_in_the_lead(weir: Weir, etcd_binary: Path) -> None:
    with Etcd.cluster(etcd_binary, 3) as members:
        survivor, *others = sorted(members, key=Etcd.leads)
        cluster = ElectedCluster(weir, f"{survivor.url},{survivor.url}")
        for member in others:
            member.signal(signal.SIGSTOP)
        cluster.jobmanager.wait_for_log("steps down")


def demand_password(etcd: Etcd, user: str, password: str) -> None:
    """Lets `user` at the keys under /weir/, and at no others."""
    first, end = (base64.b64encode(key).decode() for key in (b"/weir/", b"/weir0"))
    for name in ("root", user):
        etcd.post("auth/user/add", name=name, password=password)
        etcd.post("auth/role/add", name=name)
        etcd.post("auth/user/grant", user=name, role=name)
    permission = {"permType": "READWRITE", "key": first, "range_end": end}
    etcd.post("auth/role/grant", name=user, perm=permission)
    etcd.post("auth/enable")


def test_jobmanagers_sign_in_to_etcd(weir: Weir, etcd: Etcd) -> None:
    password = 'open "sesame", @/%41:'
    demand_password(etcd, "weir", password)
    stranger = ["jobmanager", "--listen=127.0.0.1:0", "--storage=other", "--etcd"]
    weir.start(*stranger, etcd.url).wait_for_log("etcd wants a user and a password")
    weir.start(*stranger, f"http://weir:guess@{etcd.address}").wait_for_log("etcd refuses the user")

    weir.env["WEIR_ETCD_USER"] = "weir"
    weir.env["WEIR_ETCD_PASSWORD_FILE"] = weir.write("password", password + "\n")
    cluster = ElectedCluster(weir, etcd.url)
    job = start_job(cluster)
    # This voids the user's tokens.
    root = etcd.post("auth/authenticate", name="root", password=password)["token"]
    etcd.post("auth/user/changepw", root, name="weir", password=password)
    cluster.jobmanager.kill()
    cluster.await_takeover()
    assert_commits_exactly(cluster, job)
    assert "sesame" not in weir.logs()


def test_a_handover_needs_no_lease_to_run_out(weir: Weir, etcd: Etcd) -> None:
    weir.env["WEIR_LEASE"] = "1h"
    cluster = ElectedCluster(weir, f"http://{free_address()},{etcd.url}")
    cluster.address = cluster.addresses[1]  # Everybody has to follow the standby's hint.
    cluster.add_taskmanagers(1)
    weir.write("views.jsonl", "".join(json.dumps(row) + "\n" for row in VIEWS))
    source = {"connector": "file", "path": "views.jsonl", "format": "json", "rate": 2000}
    plan = weir.write("job.yaml", page_uv_job(source))
    submit = weir.start("submit", plan, "--wait", "--jobmanager", cluster.address)
    weir.wait_for_rows("out", 1)

    assert cluster.jobmanager.terminate().status == 0
    cluster.await_takeover()
    assert submit.wait().status == 0
    assert counts(weir.committed("out")) == expected_counts(VIEWS)


def test_a_cluster_moves_to_etcd_and_back(weir: Weir, cluster: Cluster, etcd: Etcd) -> None:
    job = start_job(cluster)
    cluster.jobmanager.kill()
    weir.env["WEIR_ETCD"] = etcd.url
    cluster.start_jobmanager()
    cluster.jobmanager.wait_for_log("leads now")
    cluster.checkpoint(job)
    cluster.jobmanager.kill()
    del weir.env["WEIR_ETCD"]
    cluster.start_jobmanager()
    assert_commits_exactly(cluster, job)


def test_clusters_share_an_etcd_by_name(weir: Weir, elected: ElectedCluster) -> None:
    other = ["jobmanager", "--listen", "127.0.0.1:0", "--storage", "other"]
    other += ["--etcd", elected.etcd_urls]
    weir.start(*other).wait_for_log("give them the same --storage")
    named = [*other, "--cluster", "other"]
    weir.start(*named, "--advertise", "127.0.0.1:1").wait_for_log("leads now")
    weir.start(*named).wait_for_log("while 127.0.0.1:1 leads")


@pytest.mark.parametrize(
    ("flag", "value"),
    [("--etcd", "etcd://a"), ("--lease", "2500ms"), ("--advertise", "a:b"), ("--etcd-user", "ada")],
)
def test_a_bad_flag_is_named(weir: Weir, flag: str, value: str) -> None:
    assert flag in weir.run("jobmanager", flag, value, status=2).stderr
