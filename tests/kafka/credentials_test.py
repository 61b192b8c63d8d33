"""Which credentials a job can get at, and where its own are stored."""

import json
from pathlib import Path

from harness import Cluster, Json, Weir
from harness.jobs import copy_job, table
from harness.kafka import Kafka, Topic
from harness.web import Web


def signed_in(kafka: Kafka, password: str) -> Json:
    properties = {
        "security.protocol": "sasl_plaintext",
        "sasl.mechanism": "PLAIN",
        "sasl.username": kafka.about["user"],
        "sasl.password": password,
    }
    return {"brokers": kafka.about["sasl"], "properties": properties}


def reading_job(kafka: Kafka, topic: Topic, password: str) -> Json:
    return copy_job(topic.source(columns={"n": "bigint"}, **signed_in(kafka, password)))


def files_with(folder: Path, text: str) -> list[str]:
    found = []
    for file in folder.rglob("*"):
        try:
            if file.is_file() and text.encode() in file.read_bytes():
                found.append(file.name)
        except FileNotFoundError:
            continue  # The job has swept it.
    return found


def test_only_the_plan_holds_a_password(weir: Weir, cluster: Cluster, kafka: Kafka) -> None:
    password = kafka.about["password"]
    topic, copies = kafka.topic(), kafka.topic()
    job = reading_job(kafka, topic, password)
    job["sinks"]["copies"] = copies.sink("views", format="json", **signed_in(kafka, password))
    cluster.add_taskmanagers(2)
    first = cluster.submit(job)

    def copy_row(n: int) -> None:
        topic.send([{"n": n}])
        weir.wait_for_rows("out", n)

    copy_row(1)
    cluster.kill_host(first)
    copy_row(2)
    cluster.jobmanager.kill()
    cluster.start_jobmanager()
    copy_row(3)
    savepoint = cluster.run("stop", first).stdout.strip()
    assert files_with(Path(savepoint), password) == []

    second = cluster.submit(job, "--from", savepoint)
    copy_row(4)
    cluster.run("cancel", second)
    rows = [{"n": n} for n in (1, 2, 3, 4)]
    assert sorted(weir.committed("out"), key=lambda row: row["n"]) == rows
    assert [json.loads(message.value()) for message in copies.read()] == rows
    assert {name.split("-")[0] for name in files_with(cluster.storage, password)} == {"plan"}


def test_a_job_cannot_use_the_daemons_own_secrets(weir: Weir, kafka: Kafka) -> None:
    # Each holds the broker's password, so a job that got hold of one would be accepted.
    password = kafka.about["password"]
    file = str(weir.folder / weir.write("password", password + "\n"))
    own = ["WEIR_TOKEN", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "https_proxy"]
    weir.env |= dict.fromkeys([*own, "ALIAS"], password)
    weir.env |= dict.fromkeys(["AWS_WEB_IDENTITY_TOKEN_FILE", "COPY_FILE"], file)
    weir.env["WEIR_VERBOSE"] = "true"
    cluster = Cluster(weir)
    web = Web(cluster.jobmanager.url(), password)
    topic = kafka.topic()

    def refusal(variable: str) -> str:
        text = json.dumps(reading_job(kafka, topic, variable))
        reply = web.try_post("/api/v1/jobs", text=text, file=f"{weir.folder}/job.yaml")
        assert reply.status in (400, 409) and password not in reply.text, variable
        return reply.text

    for name in [*own, "AWS_WEB_IDENTITY_TOKEN", "WEIR_TLS_KEY", "WEIR_ETCD_PASSWORD", "WEIR_ETCD"]:
        assert "daemons' own" in refusal(f"${{secret:{name}}}")
        # The planner sees no secret in this, but the client that connects does.
        assert "daemons' own" in refusal(f"$${{secret:{name}}}")
        assert "is not set" in refusal(f"${{{name}}}")
    for name in ("ALIAS", "COPY"):
        assert "daemon's own" in refusal(f"${{secret:{name}}}")
    script = table("t", "n BIGINT", "/${WEIR_TOKEN}") + "SELECT * FROM t;"
    assert "is not set" in web.try_post("/api/v1/check", text=script, file="job.sql").error(400)
    assert cluster.report("list") == [] and password not in weir.logs()


def test_a_job_cannot_read_the_daemons_own_files(weir: Weir, kafka: Kafka) -> None:
    token = weir.folder / weir.write("token", "sesame\n")
    (weir.folder / "link").symlink_to(token)
    weir.env["WEIR_TOKEN_FILE"] = str(token)
    cluster = Cluster(weir)
    cluster.add_taskmanagers(1)
    for path in ("token", "link"):
        source = {"connector": "file", "path": path, "format": "csv", "header": False}
        job = weir.write("job.yaml", copy_job(source | {"columns": {"line": "string"}}))
        assert "own credentials" in cluster.run("submit", job, "--wait", status=1).stderr
    assert not weir.committed("out")

    properties = {"security.protocol": "ssl", "ssl.key.location": str(token)}
    job = weir.write(
        "job.yaml", copy_job(kafka.topic().source(columns={"n": "int"}, properties=properties))
    )
    assert "own credentials" in cluster.run("submit", job, status=1).stderr
