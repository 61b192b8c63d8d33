"""Savepoints, updates and rescaling, with real processes."""

import copy
import json
import shutil
import signal
from pathlib import Path

import pytest

from harness import Cluster, Json, Weir
from harness.jobs import NEVER, counts, expected_counts, file_sink, page_uv_job, random_views, view

VIEWS = random_views(seed=11, count=3000, minutes=30)
EXPECTED = expected_counts(VIEWS)
SOURCE = {"connector": "file", "path": "views.jsonl", "format": "json"}
WATCHED = SOURCE | {"watch": True}
CLOSING = view(86_400, page="closing")  # Closes every window of VIEWS.


def append(weir: Weir, views: list[Json]) -> None:
    with (weir.folder / "views.jsonl").open("a") as file:
        file.write("".join(json.dumps(row) + "\n" for row in views))


def start(cluster: Cluster, plan: Json, rows: int = 1000) -> str:
    """Submits `plan`, and waits until it has read the first of VIEWS."""
    append(cluster.weir, VIEWS[:rows])
    job = cluster.submit(plan)
    cluster.wait_for_counts(job, read=rows)
    return job


def start_flowing(cluster: Cluster, **keys: object) -> str:
    """Submits a job that takes its time over VIEWS, and waits for its first output."""
    append(cluster.weir, VIEWS)
    job = cluster.submit(page_uv_job(WATCHED | {"rate": 1200}, **keys))
    cluster.weir.wait_for_rows("out", 1)
    return job


def assert_ends_exactly(cluster: Cluster, job: str) -> None:
    append(cluster.weir, [CLOSING])
    cluster.wait_for_counts(job, read=len(VIEWS) + 1, written=len(EXPECTED))
    cluster.checkpoint(job)
    cluster.run("cancel", job)
    assert counts(cluster.weir.committed("out")) == EXPECTED
    assert not list((cluster.weir.folder / "out").glob(".*"))


def wait_for_parallelism(cluster: Cluster, job: str, parallelism: int) -> Json:
    return cluster.wait_for_status(
        job,
        f"parallelism {parallelism}",
        lambda now: now["state"] == "RUNNING" and now["parallelism"] == parallelism,
    )


def fates(weir: Weir, plan: Json, savepoint: str) -> dict[str, str]:
    """What `check --from` says, by NAME and NAME.COLUMN."""
    report = weir.run("check", weir.write("edited.yaml", plan), "--from", savepoint, "--json")
    found = {}
    for operator in json.loads(report.stdout)["operators"]:
        found[operator["name"]] = operator["fate"]
        found |= {f"{operator['name']}.{c['name']}": c["fate"] for c in operator["columns"]}
    return found


def test_a_stopped_job_resumes_from_its_moved_savepoint(weir: Weir, cluster: Cluster) -> None:
    cluster.add_taskmanagers(2)
    job = start_flowing(cluster, parallelism=2)
    savepoint = cluster.run("stop", job, "--to", "saved").stdout.strip()
    assert cluster.status(job)["state"] == "FINISHED"
    stored = json.loads(weir.run("inspect", savepoint, "--json").stdout)
    assert stored["sinks"][0]["counts"]["written"] == len(weir.committed("out")) < len(EXPECTED)
    assert not list((weir.folder / "out").glob(".*"))

    moved = Path(savepoint).rename(weir.folder / "moved")
    shutil.rmtree(cluster.storage / "jobs" / job)
    (weir.folder / "out").rename(weir.folder / "taken")
    job = cluster.submit(page_uv_job(WATCHED), "--from", "moved")
    assert list((moved / "state").iterdir())
    shutil.rmtree(moved)
    cluster.wait_until_running(job)
    cluster.kill_host(job)
    append(weir, [CLOSING])
    cluster.wait_until_running(job, restarts=1)
    cluster.wait_for_counts(job, written=len(EXPECTED))
    cluster.checkpoint(job)
    assert counts(weir.committed("taken") + weir.committed("out")) == EXPECTED
    assert "neither pending nor committed" not in weir.logs()


def test_a_savepoint_that_fails_or_is_damaged_is_named(weir: Weir, cluster: Cluster) -> None:
    cluster.add_taskmanagers(1)
    job = start(cluster, page_uv_job(WATCHED))
    assert "views.jsonl" in cluster.run("stop", job, "--to", "views.jsonl", status=1).stderr
    savepoint = Path(cluster.report("savepoint", job)["path"])
    append(weir, VIEWS[1000:])
    assert_ends_exactly(cluster, job)

    again = ["submit", "page-uv.yaml", "--from", str(savepoint)]
    assert "--allow-duplicates" in cluster.run(*again, status=1).stderr
    for file in (next((savepoint / "state").iterdir()), savepoint / "_metadata"):
        file.write_bytes(file.read_bytes()[:-1] + b"?")
        assert str(file) in cluster.run(*again, "--allow-duplicates", status=1).stderr
    assert len(list((cluster.storage / "jobs").iterdir())) == 1


@pytest.mark.parametrize("folder", ["savepoint-3f1c2a-9be47d01c5aa", "chk-7"])
def test_what_flink_saved_is_told_from_damage(weir: Weir, folder: str) -> None:
    metadata = weir.write(f"{folder}/_metadata", bytes.fromhex("4960672d 00000004") + bytes(40))
    append(weir, VIEWS)
    job = weir.write("job.yaml", page_uv_job(WATCHED))
    for command in (["run", job, "--from", folder], ["inspect", metadata]):
        error = weir.run(*command, status=1).stderr
        assert f"{folder} is a savepoint or checkpoint of Apache Flink" in error


def test_edited_job(weir: Weir, cluster: Cluster) -> None:
    cluster.add_taskmanagers(1)
    base = page_uv_job(WATCHED)
    base["operators"]["uv"]["aggregate"]["total"] = "sum(char_length(user_id))"
    savepoint = cluster.run("stop", start(cluster, base)).stdout.strip()
    base["sources"]["views"]["watch"] = False
    append(weir, VIEWS[1000:])

    def with_window(**keys: object) -> Json:
        plan = copy.deepcopy(base)
        plan["operators"]["uv"] |= keys
        return plan

    aggregates = base["operators"]["uv"]["aggregate"]
    filtered = with_window(where="page_id <> 'health'")
    with_sink = filtered | {"sinks": {"added": file_sink("uv", "added"), **base["sinks"]}}
    widened = with_window(aggregate=aggregates | {"top": "max(user_id)"})
    changed = with_window(aggregate=aggregates | {"total": "max(char_length(user_id))"})
    resized = with_window(window={"type": "sliding", "size": "6m", "slide": "1m"})
    renamed = base | {"operators": {"pv": base["operators"]["uv"]}}
    renamed["sinks"] = {"out": file_sink("pv")}

    kept = dict.fromkeys(["views", "uv", "uv.uv", "uv.pv", "uv.total", "out"], "KEPT")
    lost = kept | dict.fromkeys(["uv", "uv.uv", "uv.pv", "uv.total"], "UNUSABLE")
    fresh = dict.fromkeys(["pv", "pv.uv", "pv.pv", "pv.total"], "NEW")
    assert fates(weir, filtered, savepoint) == kept
    assert fates(weir, with_sink, savepoint) == kept | {"added": "NEW"}
    for plan, expected, reason in [
        (widened, lost | {"uv.top": "NEW"}, "the job now has [max(user_id)"),
        (changed, lost, "it was sum(char_length(user_id))"),
        (resized, lost, "stored for [size 5m], and the job now has [size 6m]"),
        (renamed, lost | fresh, "`state_name: uv`"),
    ]:
        assert fates(weir, plan, savepoint) == expected
        refusal = cluster.run("submit", "edited.yaml", "--from", savepoint, status=1).stderr
        assert reason in refusal
        assert "--allow-dropped-state" in refusal

    regrouped = weir.write("edited.yaml", base | {"key_groups": 64})
    result = weir.run("run", regrouped, "--from", savepoint, "--allow-dropped-state", status=1)
    assert "128 key groups, and the job now has 64" in result.stderr

    renamed["operators"] = {"pv": base["operators"]["uv"] | {"state_name": "uv"}}
    assert set(fates(weir, renamed, savepoint).values()) == {"KEPT"}

    cluster.submit(with_sink, "--from", savepoint, "--wait")
    assert counts(weir.committed("out")) == EXPECTED
    resized["sinks"] = {"out": file_sink("uv", "resized")}
    cluster.submit(resized, "--from", savepoint, "--allow-dropped-state", "--wait")
    assert counts(weir.committed("resized")) == expected_counts(VIEWS[1000:], size_minutes=6)


def test_rescale(weir: Weir, cluster: Cluster) -> None:
    cluster.add_taskmanagers(2, slots=4)
    plan = page_uv_job(WATCHED, checkpoint={"interval": NEVER})
    savepoint = cluster.run("stop", start(cluster, plan)).stdout.strip()
    refusal = cluster.run("submit", "page-uv.yaml", "--from", savepoint, "-p", "129", status=2)
    assert "129" in refusal.stderr
    assert "128" in refusal.stderr

    append(weir, VIEWS[1000:2000])
    job = cluster.submit(plan, "--from", savepoint, "-p", "8")
    assert cluster.wait_for_counts(job, read=2000)["parallelism"] == 8
    checkpoint = cluster.report("checkpoints", job, "--trigger")["path"]
    cluster.run("cancel", job)

    append(weir, VIEWS[2000:])
    weir.write("rest.yaml", page_uv_job(SOURCE))
    weir.run("run", "rest.yaml", "--from", checkpoint, "-p", "3")
    assert counts(weir.committed("out")) == EXPECTED


def test_a_running_job_is_rescaled_up_and_down(cluster: Cluster) -> None:
    cluster.add_taskmanagers(2, slots=2)
    job = start_flowing(cluster)
    assert "need 5 slots, and can have 4" in cluster.run("rescale", job, "5", status=1).stderr
    for parallelism in (4, 2):
        status = cluster.report("rescale", job, str(parallelism))
        assert (status["parallelism"], len(status["tasks"])) == (parallelism, 2 * parallelism)
    assert_ends_exactly(cluster, job)
    assert cluster.status(job)["restarts"] == 0


def test_a_job_shrinks_and_grows_back(cluster: Cluster) -> None:
    cluster.add_taskmanagers(3)
    job = start_flowing(cluster, parallelism=3, min_parallelism=2)
    cluster.kill_host(job)
    assert wait_for_parallelism(cluster, job, 2)["wanted_parallelism"] == 3
    cluster.kill_host(job)
    cluster.wait_for_why(job, "needs 2 slots", "1 short")
    cluster.add_taskmanagers(1)
    wait_for_parallelism(cluster, job, 2)
    cluster.add_taskmanagers(1)
    assert wait_for_parallelism(cluster, job, 3)["restarts"] == 2
    assert_ends_exactly(cluster, job)


def test_slow_failover(weir: Weir, cluster: Cluster) -> None:
    cluster.jobmanager.kill()
    weir.env["WEIR_HEARTBEAT_TIMEOUT"] = "3s"
    cluster.start_jobmanager()
    cluster.add_taskmanagers(3, slots=2)
    job = start_flowing(cluster, parallelism=2)
    killed = cluster.kill_host(job)
    status = cluster.wait_until_running(job, restarts=1)
    assert "its connection closed" in status["recent_restarts"][0]["cause"]

    frozen = cluster.hosts(job)[0]
    cluster.taskmanagers[frozen].signal(signal.SIGSTOP)
    status = cluster.wait_until_running(job, restarts=2)
    assert "no heartbeat" in status["recent_restarts"][1]["cause"]
    assert not {killed, frozen} & set(cluster.hosts(job))
    cluster.taskmanagers[frozen].signal(signal.SIGCONT)
    cluster.wait_for_status(job, "it to register again", lambda _: frozen in cluster.registered())
    status = cluster.status(job)
    assert (status["restarts"], status["parallelism"]) == (2, 2)
    assert_ends_exactly(cluster, job)


def test_jobmanager_restart(weir: Weir, cluster: Cluster) -> None:
    cluster.add_taskmanagers(2, slots=2)
    job = start_flowing(cluster)
    for name, command in [("cancelled", "cancel"), ("stopped", "stop")]:
        cluster.submit(page_uv_job(WATCHED, name=name, sinks={"out": file_sink("uv", name)}))
        cluster.run(command, name)
    rescale = weir.start("rescale", job, "3", "--jobmanager", cluster.address)
    cluster.jobmanager.wait_for_log("deploying attempt 2")
    cluster.jobmanager.kill()
    rescale.wait()

    cluster.start_jobmanager()
    assert cluster.wait_until_running(job)["checkpoints"]["restored"]
    assert [one["state"] for one in cluster.report("list")] == ["RUNNING", "CANCELED", "FINISHED"]
    assert_ends_exactly(cluster, job)


def test_a_failed_update_leaves_the_old_job_running(weir: Weir, cluster: Cluster) -> None:
    cluster.add_taskmanagers(2)
    job = start_flowing(cluster, parallelism=2)
    good = page_uv_job(WATCHED | {"rate": 1200}, name="other", parallelism=2)
    good["sinks"] = {"added": file_sink("uv", "added"), **good["sinks"]}

    def with_source(path: str) -> Json:
        source = SOURCE | {"path": path, "columns": {"n": "int"}}
        sinks = {"numbers": file_sink("numbers", "out"), **good["sinks"]}
        return good | {"sources": good["sources"] | {"numbers": source}, "sinks": sinks}

    weir.write("bad.jsonl", '{"n": 1}\n{"n": "one"}\n')
    resized = copy.deepcopy(good)
    resized["operators"]["uv"]["window"]["size"] = "6m"
    for plan, status, reason in [
        (good | {"parallelizm": 2}, 2, "parallelizm"),
        (resized, 1, "--allow-dropped-state"),
        (with_source("missing.jsonl"), 1, "missing.jsonl"),
        (with_source("bad.jsonl"), 1, "failed before its first checkpoint"),
    ]:
        file = weir.write("update.yaml", plan)
        assert reason in cluster.run("update", job, file, status=status).stderr
        cluster.wait_until_running(job)

    updated = cluster.report("update", job, weir.write("update.yaml", good))
    assert (updated["id"], updated["name"], updated["restarts"]) == (job, "page-uv", 0)
    append(weir, [CLOSING])
    weir.wait_for_rows("out", len(EXPECTED))
    cluster.run("stop", job)
    assert counts(weir.committed("out")) == EXPECTED
    assert set(counts(weir.committed("added"))) <= set(EXPECTED)
    assert weir.committed("added")
    assert not list((weir.folder / "out").glob(".*"))
