"""The compose files, for real. Only scripts/test-deploy runs these.

They share one stack, and each leaves page-uv running for the next.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import pytest

from deploy.containers import IMAGE, run
from deploy.stack import USER_ID, Stack
from harness import ROOT, Json, wait_for
from harness.jobs import page_uv_job
from harness.web import Web
from project.manual import README, shell_lines_of


def shown(page: Path, words: str) -> str:
    """The one command with these words in a page's shell examples."""
    (command,) = [line for line in shell_lines_of(page) if words in line]
    return command


@pytest.fixture(scope="module")
def running(clone: Path) -> Iterator[Stack]:
    stack = Stack(clone)
    run("docker", "image", "rm", "--force", IMAGE)  # So `up` has to build it, as for a new user.
    try:
        run("bash", "-c", shown(README, "compose up"), cwd=clone)
        yield stack
    finally:
        print(stack.compose("logs", "--tail=30"))
        stack.compose("down", "--volumes", "--remove-orphans", "--timeout=1")


@pytest.fixture
def stack(running: Stack) -> Stack:
    running.wait_for_job("a checkpoint", lambda job: job["checkpoints"]["latest"])
    return running


def hosts(job: Json) -> set[str]:
    return {task["taskmanager"].split("-")[0] for task in job["tasks"]}


def test_open_door(stack: Stack) -> None:
    containers = json.loads(run("docker", "inspect", *stack.compose("ps", "--quiet").split()))
    ports = [p for c in containers for p in c["NetworkSettings"]["Ports"].values() if p]
    assert len(ports) == 3 and {each["HostIp"] for port in ports for each in port} == {"127.0.0.1"}

    token = stack.folder / ".weir-token"
    assert (token.stat().st_uid, token.stat().st_mode & 0o777) == (USER_ID, 0o600)
    assert run("git", "status", "--porcelain", cwd=stack.folder) == ""
    assert "refuses the token" in stack.weir("cancel", "page-uv", "--token=wrong", status=1)
    assert Web("http://127.0.0.1:8081").call("GET", "/jobs/overview").status == 401


def test_the_link_in_the_log_opens_the_dashboard(stack: Stack) -> None:
    log = stack.shell(shown(README, "compose logs"))
    (url,) = re.findall(r"http://\S+", log)
    token = (stack.folder / ".weir-token").read_text()
    assert ".weir-token" in log and token not in stack.compose("logs")
    assert "<title>Weir" in Web(url).call("GET", "/").text
    assert [job["name"] for job in Web(url, token).get("/jobs/overview")["jobs"]] == ["page-uv"]


def test_a_killed_taskmanager(stack: Stack) -> None:
    victim = stack.compose("ps", "--quiet", "taskmanager")[:12]
    wait_for("committed output", lambda: stack.messages("page-uv"))
    before = stack.wait_for_job("page-uv")
    assert victim in hosts(before)
    stack.shell(shown(README, "compose kill"))
    after = stack.wait_for_job("a recovery", lambda job: job["restarts"] > before["restarts"])
    assert victim not in hosts(after)
    assert after["checkpoints"]["restored"] >= before["checkpoints"]["latest"]
    print(after["recent_restarts"])
    stack.check_output()


def test_a_window_that_fires_again_is_written_once(stack: Stack, tmp_path: Path) -> None:
    """With checkpoints put off, the kill is sure to come between a window and its commit."""
    stack.compose("start", "taskmanager")
    usual, rare = stack.folder / "jobs/page-uv.yaml", tmp_path / "page-uv.yaml"
    rare.write_text(usual.read_text().replace("{interval: 2s}", "{interval: 1h}"))
    stack.weir("update", "page-uv", rare)
    written = stack.wait_for_job("page-uv")["counts"]["written"]
    before = stack.wait_for_job("a window to fire", lambda job: job["counts"]["written"] > written)
    victim = min(hosts(before))
    run("docker", "kill", victim)
    after = stack.wait_for_job("a recovery", lambda job: job["restarts"] > before["restarts"])
    assert after["checkpoints"]["restored"] == before["checkpoints"]["latest"]
    stack.weir("update", "page-uv", usual)
    run("docker", "start", victim)
    stack.check_output()


def test_the_manuals_commands_need_no_weir_on_the_host(stack: Stack) -> None:
    page = ROOT / "docs/deployment.md"
    assert "RUNNING" in stack.shell(shown(page, "exec jobmanager weir status"))
    row = stack.shell(shown(page, "kafka-console-consumer.sh") + " --max-messages 1")
    assert json.loads(row) in stack.messages("page-uv")


def test_a_killed_jobmanager(stack: Stack) -> None:
    before = stack.wait_for_job("page-uv")
    stack.compose("kill", "jobmanager")
    stack.compose("start", "jobmanager")
    after = stack.wait_for_job("page-uv to come back")
    assert after["id"] == before["id"]
    assert after["checkpoints"]["restored"] >= before["checkpoints"]["latest"]
    stack.check_output()


def test_scaling_and_the_memory_budget(stack: Stack) -> None:
    stack.up("--scale", "taskmanager=3")
    wait_for("four TaskManagers", lambda: len(stack.report("taskmanagers")) == 4)
    # Half of the container's 1 GiB, whatever the host has.
    assert {each["memory_bytes"] for each in stack.report("taskmanagers")} == {512 << 20}
    stack.weir("rescale", "page-uv", "4")
    stack.wait_for_job("rows to cross all four", lambda job: len(hosts(job)) == 4)
    stack.weir("rescale", "page-uv", "2")


def test_down_and_up_keeps_jobs(stack: Stack) -> None:
    other = page_uv_job({"connector": "generator", "rate": 10}, name="other")
    other["sinks"] = {"out": {"input": "uv", "connector": "stdout"}}
    (stack.folder / "my-job.yaml").write_text(json.dumps(other))
    canceled = stack.shell(shown(ROOT / "docs/deployment.md", "submit /dev/stdin")).strip()
    stack.weir("cancel", canceled)
    before = stack.wait_for_job("page-uv")
    token = (stack.folder / ".weir-token").read_text()
    stack.compose("down")
    stack.up()
    after = stack.wait_for_job("page-uv to come back")
    assert after["checkpoints"]["restored"] >= before["checkpoints"]["latest"]
    states = {job["id"]: job["state"] for job in stack.report("list")}
    assert states == {before["id"]: "RUNNING", canceled: "CANCELED"}
    assert (stack.folder / ".weir-token").read_text() == token
    stack.check_output()


@pytest.mark.parametrize("mount", ["/var/lib/weir:mode=0755", "/var/lib/weir:uid=10001"])
def test_wrong_volume(stack: Stack, mount: str) -> None:
    """A TaskManager has a folder of its own there: one of root's, and one that it may write to."""
    stray = run(
        *("docker", "run", "--rm", "--detach", "--network=weir_default", f"--tmpfs={mount}"),
        *("--volume=weir_token:/run/weir", IMAGE, "taskmanager", "--id=stray", "--slots=99"),
        *("--jobmanager=jobmanager:6123", "--token-file=/run/weir/token", "--allow-plaintext"),
    ).strip()
    try:
        wait_for("it to join", lambda: "stray" in stack.weir("taskmanagers"))
        file = stack.folder.parent.parent / "misplaced.yaml"
        job = page_uv_job({"connector": "generator", "rate": 10}, name="misplaced")
        job["sinks"] = {"out": {"input": "uv", "connector": "stdout"}}
        file.write_text(json.dumps(job))
        said = stack.weir("submit", file, status=1)
    finally:
        run("docker", "stop", stray)
    for words in ("/var/lib/weir/storage", "stray", "user id 10001"):
        assert words in said


def test_a_standby_takes_over(stack: Stack) -> None:
    before = stack.wait_for_job("page-uv")
    stack.compose("down")
    stack.files.append("--file=compose.ha.yaml")
    stack.jobmanagers = ["--jobmanager=127.0.0.1:6123,127.0.0.1:6124"]
    stack.up()
    for victim in ("jobmanager", "standby"):  # So the leader is killed, whichever it is.
        stack.wait_for_job("page-uv")
        stack.compose("kill", victim)
        assert stack.wait_for_job(f"page-uv to run without {victim}")["id"] == before["id"]
        stack.compose("start", victim)
    stack.check_output()
