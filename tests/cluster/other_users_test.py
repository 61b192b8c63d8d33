"""Daemons on loopback without a token, and a second user of the same machine."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

import grpc
import pytest

from harness import Cluster, Weir, free_address, wait_for
from harness.jobs import copy_job
from harness.rpc import call, methods_of
from harness.web import Web

OTHER = 54321
JOB = copy_job({"connector": "generator", "rate": 10, "columns": {"n": "bigint"}})

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become a second user")


@contextlib.contextmanager
def commands_of_another_user(weir: Weir) -> Iterator[None]:
    """The capability only lets that user reach the binary and the test's folder."""
    weir.wrapper = ["setpriv", f"--reuid={OTHER}"]
    weir.wrapper += ["--inh-caps=+dac_override", "--ambient-caps=+dac_override"]
    try:
        yield
    finally:
        weir.wrapper = []


@contextlib.contextmanager
def sockets_of_another_user() -> Iterator[None]:
    os.seteuid(OTHER)
    try:
        yield
    finally:
        os.seteuid(0)


def test_another_users_commands_are_refused(weir: Weir, cluster: Cluster) -> None:
    job = cluster.submit(JOB)
    file = weir.write("theirs.yaml", JOB | {"name": "theirs"})
    with commands_of_another_user(weir):
        for command in (["submit", file], ["cancel", job], ["status", job], ["list"]):
            said = cluster.run(*command, status=1).stderr
            assert f"not user id {OTHER}" in said and "--token-file" in said
        weir.start("taskmanager", "--jobmanager", cluster.address).wait_for_log("its own user")
    assert [(each["id"], each["state"]) for each in cluster.report("list")] == [(job, "CREATED")]
    assert not cluster.registered()


def test_every_call_but_health_is_closed_to_another_user(cluster: Cluster) -> None:
    cluster.add_taskmanagers(1)
    exchange = cluster.report("taskmanagers")[0]["address"]
    calls = [(cluster.address, name) for name in methods_of("Client", "Control", "Leader")]
    calls += [(exchange, name) for name in methods_of("Exchange")]
    with sockets_of_another_user():
        for address, method in calls:
            with pytest.raises(grpc.RpcError) as refusal:
                call(address, method)
            assert refusal.value.code() == grpc.StatusCode.PERMISSION_DENIED, method
        assert call(cluster.address, "/grpc.health.v1.Health/Check")


def test_http_gives_another_user_only_health_and_metrics(cluster: Cluster) -> None:
    cluster.add_taskmanagers(1)
    job = cluster.submit(JOB)
    web = Web(cluster.jobmanager.url())
    web_of_taskmanager = Web(cluster.taskmanagers["tm-1"].url())
    assert web.call("GET", f"/api/v1/jobs/{job}/sample").status == 200
    with sockets_of_another_user():
        refusals = [
            web.call("GET", f"/api/v1/jobs/{job}/sample"),
            web.call("GET", "/jobs/overview"),
            web.try_post("/api/v1/check", text=json.dumps(JOB)),
            web.try_post("/api/v1/jobs", text=json.dumps(JOB)),
            web.try_post(f"/api/v1/jobs/{job}/cancel"),
        ]
        for path in ("/healthz", "/readyz", "/metrics"):
            assert web.call("GET", path).status == 200
            assert web_of_taskmanager.call("GET", path).status == 200
    assert all(f"not user id {OTHER}" in reply.error(403) for reply in refusals)
    cluster.wait_until_running(job)


@pytest.mark.parametrize("host", ["localhost", "127.0.0.2", "[::1]"])
def test_a_daemon_of_an_ordinary_user_serves_that_user(weir: Weir, host: str) -> None:
    interfaces = Path("/proc/net/if_inet6")
    if host == "[::1]" and not (interfaces.exists() and " lo" in interfaces.read_text()):
        pytest.skip("this machine has no IPv6")
    address = free_address().replace("127.0.0.1", host)
    weir.env |= {"WEIR_JOBMANAGER": address, "WEIR_LISTEN": address, "WEIR_HTTP": f"{host}:0"}
    with commands_of_another_user(weir):
        web = Web(weir.start("jobmanager").url())
        weir.run("list")
    with sockets_of_another_user():
        assert web.get("/api/v1/jobs") == []
    assert "not user id 0" in weir.run("list", status=1).stderr


def test_a_token_lets_another_user_in(weir: Weir) -> None:
    weir.env["WEIR_TOKEN"] = "correct-horse"
    cluster = Cluster(weir)
    with commands_of_another_user(weir):
        cluster.add_taskmanagers(1)
        assert cluster.report("list") == []


def test_a_taskmanager_runs_no_job_of_another_users_jobmanager(weir: Weir) -> None:
    weir.env["WEIR_JOBMANAGER"] = address = free_address()
    with commands_of_another_user(weir):
        weir.start("jobmanager", "--listen", address, "--insecure").wait_for_log("is listening")
        weir.run("submit", weir.write("job.yaml", JOB))
    wary = weir.start("taskmanager")
    wait_for("its verdict", lambda: "JobManager at" in wary.stderr())
    assert f"belongs to user id {OTHER}" in wary.stderr()
    weir.start("taskmanager", "--insecure").wait_for_log("Starting attempt")
    assert "Starting attempt" not in wary.stderr()
