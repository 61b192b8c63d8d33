"""A cluster of two brokers, the second of which loses what it had acknowledged."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import ROOT, Weir
from harness.jobs import copy_job, file_sink
from harness.kafka import Kafka, Topic
from harness.kafka_jobs import NUMBERS, numbered, numbers_in, numbers_out, reading_job, writing_job

# A broker that was killed can come back only once its session has run out.
HASTY = ["--set=broker.session.timeout.ms=6000", "--set=broker.heartbeat.interval.ms=250"]


def control(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, ROOT / "scripts" / "kafka", *arguments], check=True)


@pytest.fixture(scope="module")
def pair(kafka: Kafka, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Kafka]:
    folder = tmp_path_factory.mktemp("kafka")
    control("start", folder / "first", *HASTY)
    control("start", folder / "second", "--join", folder / "first", *HASTY)
    yield Kafka(folder / "first" / "broker.json", {"log_level": 0})
    for name in ("second", "first"):
        control("stop", folder / name)


def test_the_progress_topic_is_replicated_like_the_data(weir: Weir, pair: Kafka) -> None:
    target = Topic(pair, "replicated")
    target.create(1, {"min.insync.replicas": "2"}, brokers=[1, 2])
    weir.run("run", writing_job(weir, numbered(0, 2), NUMBERS, {"out": target.sink("rows")}))
    assert numbers_in(target) == [0, 1]
    progress = pair.admin.list_topics().topics["_weir_progress"]
    assert sorted(progress.partitions[0].replicas) == [1, 2]
    assert Topic(pair, "_weir_progress").config()["min.insync.replicas"] == "2"


def test_a_topic_of_the_same_name_in_another_cluster(weir: Weir, kafka: Kafka, pair: Kafka) -> None:
    here = kafka.topic()
    there = pair.topic(name=here.name)
    here.send(numbered(0, 10))
    there.send(numbered(100, 130))
    run = weir.start("run", reading_job(weir, here), "--storage", "storage")
    weir.wait_for_rows("out", 10)
    run.terminate()
    failure = weir.run("run", reading_job(weir, there), "--storage", "storage", status=1).stderr
    assert "offset 10 is gone" in failure and "another cluster" in failure
    assert numbers_out(weir) == [*range(10)]


def test_a_log_that_was_cut_and_has_grown_again(weir: Weir, pair: Kafka) -> None:
    second = pair.folder.parent / "second"
    cut, whole = Topic(pair, "cut"), Topic(pair, "whole")
    for topic in (cut, whole):
        topic.create(1, brokers=[2])
        topic.send(numbered(0, 10))
    kept_bytes = cut.segment(second).stat().st_size
    for topic in (cut, whole):
        topic.send(numbered(10, 20))

    def command(name: str, topic: Topic, on_missing: str = "fail") -> list[str]:
        source = topic.source(columns=NUMBERS, on_missing_offset=on_missing)
        job = copy_job(source, sinks={"out": file_sink("views", name)})
        return ["run", weir.write(f"{name}.yaml", job), "--storage", f"storage-{name}"]

    jobs = {"stopped": cut, "running": cut, "unharmed": whole, "resumed": whole}
    runs = {name: weir.start(*command(name, topic)) for name, topic in jobs.items()}
    for name in runs:
        weir.wait_for_rows(name, 20)
    for name in ("stopped", "resumed"):
        runs[name].terminate()
    runs["running"].signal(signal.SIGSTOP)
    control("kill", second)
    os.truncate(cut.segment(second), kept_bytes)
    control("restart", second)
    for topic in (cut, whole):
        topic.send(numbered(100, 130))
    runs["running"].signal(signal.SIGCONT)

    for run in (runs["running"], weir.start(*command("stopped", cut))):
        result = run.wait()
        assert result.status == 1 and "the log was cut at offset 10" in result.stderr
    weir.start(*command("stopped", cut, "skip"))
    weir.start(*command("resumed", whole))
    for name in ("stopped", "unharmed", "resumed"):
        weir.wait_for_rows(name, 50)
        assert numbers_out(weir, name) == [*range(20), *range(100, 130)]
    assert numbers_out(weir, "running") == [*range(20)]
