"""Metrics and health, of a leader, a standby and a TaskManager."""

import json

import pytest

from harness import Cluster, Weir, free_address, wait_for
from harness.etcd import ElectedCluster, Etcd, find_etcd
from harness.jobs import NEVER, START_MS, copy_job, page_uv_job, view
from harness.prometheus import scrape
from harness.web import Web


def test_both_daemons_tell_of_a_job(weir: Weir, cluster: Cluster) -> None:
    cluster.add_taskmanagers(1)
    weir.write("views.jsonl", "".join(json.dumps(view(n)) + "\n" for n in (0, 1, 2)))
    source = {"connector": "file", "path": "views.jsonl", "watch": True}
    plan = page_uv_job(source, name='say "\\n"} é', checkpoint={"interval": NEVER})
    cluster.run("cancel", cluster.submit(plan))  # Two of one name must not give a series twice.
    job = cluster.submit(plan)
    cluster.wait_for_counts(job, read=3)
    cluster.checkpoint(job)
    label = r'job_name="say \"\\n\"} é"'

    series = scrape(Web(cluster.jobmanager.url()))
    assert {
        "weir_jobmanager_leader": 1,
        "weir_cluster_taskmanagers": 1,
        "weir_cluster_free_slots": 0,
        f'weir_job_state{{{label},state="RUNNING"}}': 1,
        f'weir_job_state{{{label},state="CANCELED"}}': 0,
        f"weir_job_checkpoints_completed_total{{{label}}}": 1,
        f'weir_job_rows_total{{{label},kind="read"}}': 3,
        f'weir_operator_rows_in_total{{{label},operator="uv"}}': 3,
    }.items() <= series.items()
    watermark = series[f'weir_operator_watermark_timestamp_seconds{{{label},operator="uv"}}']
    assert watermark == pytest.approx(START_MS / 1000 + 2, abs=0.01)
    assert series["process_resident_memory_bytes"] > 1 << 20

    series = scrape(Web(cluster.taskmanagers["tm-1"].url()))
    assert series["weir_taskmanager_registered"] == 1
    assert series[f'weir_subtask_rows_out_total{{{label},operator="views",subtask="0"}}'] == 3


def test_files_that_are_passed_over_are_counted(weir: Weir, cluster: Cluster) -> None:
    for name in ("a.json", "_b.json", "_c.json"):
        weir.write(f"in/{name}", '{"n": 1}\n')
    cluster.add_taskmanagers(1, slots=2)
    source = {"connector": "file", "path": "in", "watch": True, "columns": {"n": "int"}}
    cluster.wait_for_counts(cluster.submit(copy_job(source), "-p", "2"), read=1)
    name = 'weir_operator_skipped_files{job_name="copy",operator="views"}'
    wait_for("the count", lambda: scrape(Web(cluster.jobmanager.url())).get(name) == 2)


def test_a_taskmanager_is_alive_before_it_is_ready(weir: Weir) -> None:
    address = free_address()
    web = Web(weir.start("taskmanager", "--jobmanager", address).url())
    assert web.call("GET", "/healthz").text == "ok\n"
    assert web.call("GET", "/readyz").status == 503
    assert web.call("GET", "/api/v1/jobs").status == 404
    weir.start("jobmanager", "--listen", address)
    wait_for("it to be ready", lambda: web.call("GET", "/readyz").status == 200)


def test_a_standby_points_to_the_leader(weir: Weir) -> None:
    binary = find_etcd()
    if binary is None:
        pytest.skip("ETCD IS MISSING; to see why, run: scripts/etcd")
    with Etcd(binary) as etcd:
        cluster = ElectedCluster(weir, etcd.url)
        leader, standby = cluster.jobmanager.url(), Web(cluster.standby.url())
        assert "Unless the two are one" not in cluster.standby.stderr()
        assert standby.call("GET", "/healthz").status == 200
        assert standby.call("GET", "/readyz").status == 503
        assert scrape(standby)["weir_jobmanager_leader"] == 0
        assert standby.get("/api/v1/jobmanager")["leader_url"] == leader
        for path in ("/api/v1/jobs", "/overview"):
            reply = standby.call("GET", path)
            assert leader in reply.error(503)
            assert reply.headers["Weir-Leader"] == leader

        cluster.jobmanager.terminate()
        wait_for("it to be ready", lambda: standby.call("GET", "/readyz").status == 200)
        assert standby.get("/api/v1/jobs") == []
