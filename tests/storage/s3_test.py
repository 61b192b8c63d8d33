"""S3 as AWS documents that it may behave, played by a proxy in front of MinIO."""

import json
import random
import threading
from collections.abc import Iterator
from urllib.parse import quote
from xml.sax.saxutils import escape

import pytest

from harness import Cluster, Json, Weir, free_address, wait_for
from harness.jobs import copy_job, file_sink
from harness.storage import Bucket, Server
from harness.storage_proxy import (
    LATE_FAILURES,
    Answer,
    Forward,
    Request,
    StorageProxy,
    TemporaryKeys,
    bad_answer,
    error,
)
from harness.waiting import PATIENCE_S


@pytest.fixture
def bucket(s3: Server) -> Bucket:
    return Bucket(s3)


@pytest.fixture
def aws(weir: Weir, s3: Server) -> Iterator[StorageProxy]:
    with StorageProxy(s3.env["AWS_ENDPOINT_URL"], s3.env) as proxy:
        weir.env |= s3.env | {"AWS_ENDPOINT_URL": f"http://{proxy.address}"}
        yield proxy


def counting_job(bucket: Bucket, **keys: object) -> Json:
    columns = {"n": {"type": "int", "sequence": True, "max": 999_999}}
    source = {"connector": "generator", "columns": columns, **keys}
    return copy_job(source, sinks={"out": file_sink("views", f"{bucket.url}/out")})


def run_command(weir: Weir, bucket: Bucket, **keys: object) -> list[str]:
    job = weir.write("job.yaml", counting_job(bucket, **keys))
    return ["run", job, "--storage", f"{bucket.url}/storage"]


def numbers(bucket: Bucket, *folders: str) -> list[int]:
    return sorted(row["n"] for folder in folders for row in bucket.committed(folder))


@pytest.mark.parametrize("step", ["copy", "publication"])
def test_a_success_without_a_result_is_none(
    weir: Weir, aws: StorageProxy, bucket: Bucket, step: str
) -> None:
    failures = list(LATE_FAILURES)
    failed: set[str] = set()

    def fail_once_for_each_file(request: Request, forward: Forward) -> Answer:
        chosen = request.is_copy if step == "copy" else request.publishes
        if not chosen or not failures or request.path in failed:
            return forward(request)
        failed.add(request.path)
        return failures.pop(0)

    aws.rule = fail_once_for_each_file
    weir.run(*run_command(weir, bucket, rows=300, rate=1000), "-p", "4")
    assert not failures
    assert numbers(bucket, "out") == list(range(300))


def test_a_large_upload_that_s3_drops_is_begun_anew(
    weir: Weir, aws: StorageProxy, bucket: Bucket
) -> None:
    dropped: set[str] = set()

    def drop_each_once(request: Request, forward: Forward) -> Answer:
        if not request.is_completion or request.path in dropped:
            return forward(request)
        dropped.add(request.path)
        forward(Request("DELETE", request.target, {}, b""))
        return Answer(200)

    aws.rule = drop_each_once
    job = counting_job(bucket, rows=20)
    job["checkpoint"]["interval"] = "1h"
    job["sources"]["views"]["columns"]["pad"] = {"type": "string", "values": ["x" * 900_000]}
    weir.run("run", weir.write("job.yaml", job))
    assert len(dropped) == 2  # The pending file, and its commit.
    assert numbers(bucket, "out") == list(range(20))


def test_bad_answers_of_every_kind_lose_and_repeat_nothing(
    weir: Weir, aws: StorageProxy, bucket: Bucket
) -> None:
    chance = random.Random(1)
    failed: set[tuple[str, str]] = set()

    def fail_some_once(request: Request, forward: Forward) -> Answer:
        if (request.method, request.target) in failed or chance.random() > 0.3:
            return forward(request)
        failed.add((request.method, request.target))
        return bad_answer(request, forward, chance)

    aws.rule = fail_some_once
    weir.run(*run_command(weir, bucket, rows=300, rate=200), "-p", "2")
    assert len(failed) > 10
    assert numbers(bucket, "out") == list(range(300))
    assert [path for path in bucket.files("out") if "/part-" not in path] == []


def test_a_store_that_cannot_fence_is_refused(
    weir: Weir, aws: StorageProxy, bucket: Bucket
) -> None:
    def ignore_the_condition(request: Request, forward: Forward) -> Answer:
        request.headers.pop("if-none-match", None)
        return forward(request)

    aws.rule = ignore_the_condition
    run = run_command(weir, bucket, rows=10)
    for command in (run, ["jobmanager", "--listen", free_address(), *run[-2:]]):
        said = weir.run(*command, status=1).stderr
        assert f"{bucket.url}/storage" in said and "If-None-Match" in said
    assert bucket.files("storage") == bucket.files("out") == []


def test_a_file_that_is_taken_in_the_middle_of_its_commit_does_not_come_back(
    weir: Weir, aws: StorageProxy, bucket: Bucket
) -> None:
    published, killed = threading.Event(), threading.Event()

    def never_answer(request: Request, forward: Forward) -> Answer:
        answer = forward(request)
        if request.publishes and not killed.is_set():
            published.set()
            killed.wait(PATIENCE_S)
        return answer

    aws.rule = never_answer
    command = run_command(weir, bucket, rows=100)
    first = weir.start(*command)
    assert published.wait(PATIENCE_S)
    first.kill()
    killed.set()
    [visible] = [path for path in bucket.files("out") if "/part-" in path]
    bucket.move(visible, "taken/part")
    weir.run(*command)
    assert numbers(bucket, "taken", "out") == list(range(100))
    assert [path for path in bucket.files("out") if "/part-" not in path] == []


def test_a_gateway_that_times_out_does_not_say_that_the_commit_failed(
    weir: Weir, aws: StorageProxy, bucket: Bucket
) -> None:
    def complete_behind_a_time_out(request: Request, forward: Forward) -> Answer:
        answer = forward(request)
        if not request.publishes or bucket.files("taken"):
            return answer
        [visible] = [path for path in bucket.files("out") if "/part-" in path]
        bucket.move(visible, "taken/part")
        return Answer(504, b"<html>Gateway Time-out</html>")

    aws.rule = complete_behind_a_time_out
    weir.run(*run_command(weir, bucket, rows=100))
    assert bucket.files("taken")
    assert numbers(bucket, "taken", "out") == list(range(100))


@pytest.mark.parametrize("completes", [True, False], ids=["meanwhile", "never"])
def test_an_upload_whose_parts_are_missing_is_committed_once(
    weir: Weir, aws: StorageProxy, bucket: Bucket, completes: bool
) -> None:
    uploads: list[str] = []

    def miss_the_parts_of_the_first(request: Request, forward: Forward) -> Answer:
        if not request.publishes:
            return forward(request)
        uploads.append(request.query["uploadId"])
        if uploads[-1] != uploads[0] or (completes and len(uploads) > 1):
            return forward(request)
        if completes:
            forward(request)
        return error(400, "InvalidPart")

    aws.rule = miss_the_parts_of_the_first
    weir.run(*run_command(weir, bucket, rows=100))
    assert numbers(bucket, "out") == list(range(100))
    assert len(set(uploads)) == (1 if completes else 2)


def test_a_pending_object_that_is_gone_fails_the_restore_until_the_loss_is_accepted(
    weir: Weir, aws: StorageProxy, bucket: Bucket
) -> None:
    passing = aws.rule
    aws.rule = lambda request, forward: (
        error(403, "AccessDenied") if request.is_copy else forward(request)
    )
    command = run_command(weir, bucket, rows=100)
    weir.run(*command, status=1)
    aws.rule = passing
    [pending] = bucket.files("out")
    bucket.remove(pending)

    said = weir.run(*command, status=1).stderr
    assert f"{bucket.url}/{pending} was removed before it was committed" in said
    [intent] = [path for path in bucket.files("storage") if "/intents/" in path]
    assert f"remove {bucket.url}/{intent} to go on" in said
    bucket.remove(intent)
    weir.run(*command)


@pytest.mark.parametrize(
    ("path", "wanted"),
    [
        ("m", [0, 1, 2, 3, 4, 5]),
        ("m/*.json", [0, 1]),
        ("m/*/c.json", [2]),
        ("m/d", [3, 4]),
        ("m//b.json", [1]),
    ],
)
def test_keys_are_no_tree(weir: Weir, aws: StorageProxy, path: str, wanted: list[int]) -> None:
    """MinIO keeps objects in folders and cannot hold these keys, so the proxy answers alone."""
    keys = ["m/a.json", "m//b.json", "m/x///c.json", "m/d", "m/d/e", "m/f?g=\x01"]
    objects = {key: json.dumps({"n": n}).encode() for n, key in enumerate(keys)}
    objects |= {"m": b"", "m/": b"", "m/x": b""}

    def answer(request: Request, _: Forward) -> Answer:
        if "list-type" in request.query:
            prefix, delimited = request.query["prefix"], "delimiter" in request.query
            entries = set()
            for key in (key for key in objects if key.startswith(prefix)):
                name, slash, _rest = key.removeprefix(prefix).partition("/")
                entries.add(
                    f"<CommonPrefixes><Prefix>{prefix}{name}/</Prefix></CommonPrefixes>"
                    if slash and delimited
                    else f"<Contents><Key>{escape(key, {chr(1): '&#x1;'})}</Key>"
                    f"<Size>{len(objects[key])}</Size></Contents>"
                )
            return Answer(200, f"<ListBucketResult>{''.join(entries)}</ListBucketResult>".encode())
        contents = objects.get(request.path.removeprefix("/b/"))
        if contents is None:
            return error(404, "NoSuchKey")
        return Answer(200, contents, {"etag": quote(request.path)})

    aws.rule = answer
    source = {"connector": "file", "path": f"s3://b/{path}", "columns": {"n": "int"}}
    weir.run("run", weir.write("job.yaml", copy_job(source)))
    assert sorted(row["n"] for row in weir.committed("out")) == wanted


def without_keys(weir: Weir) -> None:
    del weir.env["AWS_ACCESS_KEY_ID"], weir.env["AWS_SECRET_ACCESS_KEY"]
    weir.env["AWS_SHARED_CREDENTIALS_FILE"] = "credentials"


def await_more_output(bucket: Bucket) -> None:
    def count() -> int:
        return sum("/part-" in path for path in bucket.files("out"))

    before = count()
    wait_for("more output", lambda: count() > before + 1)


def test_keys_that_expire_are_read_anew_from_their_file(
    weir: Weir, aws: StorageProxy, bucket: Bucket
) -> None:
    def renew() -> None:
        profile = "".join(f"{name} = {value}\n" for name, value in keys.issue().items())
        weir.write("credentials", f"[default]\n{profile}")

    aws.rule = keys = TemporaryKeys()
    without_keys(weir)
    renew()
    cluster = Cluster(weir, f"{bucket.url}/storage")
    cluster.add_taskmanagers(1)
    job = cluster.submit(counting_job(bucket, rate=100))
    await_more_output(bucket)

    keys.expire()
    wait_for("a request to fail", lambda: "ExpiredToken" in weir.logs())
    renew()
    await_more_output(bucket)
    assert "need renewing" in weir.logs()
    cluster.run("cancel", job)
    found = numbers(bucket, "out")
    assert found == list(range(len(found)))


def test_a_web_identity_is_exchanged_for_keys_whenever_they_run_out(
    weir: Weir, aws: StorageProxy, bucket: Bucket
) -> None:
    aws.rule = keys = TemporaryKeys()
    without_keys(weir)
    weir.env |= {"AWS_WEB_IDENTITY_TOKEN_FILE": "token", "AWS_ROLE_ARN": keys.ROLE}
    command = run_command(weir, bucket, rate=100)
    weir.write("token", "forged-token")
    said = weir.run(*command, status=1).stderr
    assert "InvalidIdentityToken" in said and "forged-token" not in said

    weir.write("token", keys.identity)
    running = weir.start(*command, "-v")
    await_more_output(bucket)
    assert len(keys.issued) == 1

    # The pod gets a new token, S3 refuses the keys before their time, and the next are short-lived.
    keys.identity, keys.lifetime_s = "second+token=", 2
    weir.write("token", keys.identity + "\n")
    keys.expire()
    wait_for("new keys", lambda: len(keys.issued) > 1)
    await_more_output(bucket)
    refusals, issued = keys.refusals, len(keys.issued)
    wait_for("keys to be renewed in time", lambda: len(keys.issued) > issued)
    assert keys.refusals == refusals

    said = running.terminate().stderr
    secrets = [keys.identity, *(value for each in keys.issued for value in each.values())]
    assert "restarting" not in said and not any(secret in said for secret in secrets)
    found = numbers(bucket, "out")
    assert found == list(range(len(found)))
