"""Who may call the HTTP port, and how much they may send."""

import contextlib
import json
import socket
import ssl
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import Cluster, Weir, free_address
from harness.jobs import VIEW_COLUMNS, copy_job
from harness.waiting import PATIENCE_S
from harness.web import Web

JSON = {"Content-Type": "application/json"}
JOB = copy_job({"connector": "generator", "columns": VIEW_COLUMNS})
JOB["sinks"]["out"] = {"input": "views", "connector": "stdout"}
SUBMISSION = json.dumps({"text": json.dumps(JOB)}).encode()


def start(weir: Weir, daemon: str, *flags: str) -> str:
    where = "--listen" if daemon == "jobmanager" else "--jobmanager"
    return weir.start(daemon, where, free_address(), *flags).url()


def connect(url: str) -> socket.socket:
    return socket.create_connection(("127.0.0.1", urlsplit(url).port or 0), PATIENCE_S)


@pytest.mark.parametrize("daemon", ["jobmanager", "taskmanager"])
def test_all_but_health_and_the_page_needs_the_token(weir: Weir, daemon: str) -> None:
    url = start(weir, daemon, "--token", "sesame")
    paths = ["/metrics"]
    if daemon == "jobmanager":
        paths += ["/api/v1/jobmanager", "/api/v1/jobs", "/overview", "/v1/taskmanagers"]
        assert Web(url).call("GET", "/").status == 200
        assert Web(url).call("POST", "/api/v1/jobs", SUBMISSION, JSON).status == 401
        assert Web(url, "sesame").get("/api/v1/jobs") == []
    for path in paths:
        assert "a token is needed" in Web(url).call("GET", path).error(401)
        assert "wrong" in Web(url, "sesam").call("GET", path).error(401)
        assert Web(url, "sesame").call("GET", path, headers={"Host": "any.test"}).status == 200
    assert Web(url).call("GET", "/healthz").status == 200


@pytest.mark.parametrize("daemon", ["jobmanager", "taskmanager"])
def test_it_does_not_listen_beyond_loopback_without_a_token(weir: Weir, daemon: str) -> None:
    weir.env["WEIR_JOBMANAGER"] = free_address()
    refusal = weir.run(daemon, "--listen", "127.0.0.1:0", "--http", "0.0.0.0:0", status=2).stderr
    assert "0.0.0.0:0" in refusal and "--insecure" in refusal


def test_another_sites_page_can_neither_drive_nor_read(weir: Weir) -> None:
    web = Web(start(weir, "jobmanager", "--http-names", "weir.test"))
    for foreign in (
        {"Origin": "http://evil.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        # Its own name, pointed at this machine.
        {"Host": "evil.test", "Origin": "http://evil.test", "Sec-Fetch-Site": "same-origin"},
        {"Host": "127.0.0.1.evil.test"},
    ):
        assert web.call("POST", "/api/v1/jobs", SUBMISSION, JSON | foreign).status == 403, foreign
        assert web.call("GET", "/api/v1/jobs", headers=foreign).status == 403, foreign
    for kind in ("text/plain", "text/plain; application/json", "multipart/form-data", ""):
        assert web.call("POST", "/api/v1/jobs", SUBMISSION, {"Content-Type": kind}).status == 415
    asked = web.call("OPTIONS", "/api/v1/jobs", headers={"Origin": "http://evil.test"})
    assert (asked.status, asked.headers["Access-Control-Allow-Origin"]) == (405, None)
    assert web.get("/api/v1/jobs") == []

    for host in ("localhost:9000", "[::1]:9000", "WEIR.test"):
        own = {"Host": host, "Origin": f"http://{host}"}
        assert web.call("POST", "/api/v1/check", SUBMISSION, JSON | own).status == 200
    page = web.call("GET", "/").headers
    assert "frame-ancestors 'none'" in page["Content-Security-Policy"]
    assert page["X-Content-Type-Options"] == "nosniff"


def test_a_request_has_its_limits(cluster: Cluster) -> None:
    web = Web(cluster.jobmanager.url())
    padded = SUBMISSION.ljust(2 << 20)
    assert web.call("POST", "/api/v1/check", padded, JSON).status == 200
    assert "at most 2" in web.call("POST", "/api/v1/check", padded + b" ", JSON).error(413)
    assert web.call("POST", "/api/v1/check", iter([padded, b" "]), JSON).status == 413
    promise = JSON | {"Content-Length": str(1 << 40)}
    assert web.call("POST", "/api/v1/check", None, promise).status == 413
    with contextlib.suppress(ConnectionError):
        assert web.call("GET", "/healthz", headers={"X-Long": "x" * 40_000}).status == 431

    with contextlib.ExitStack() as idlers:
        for _ in range(100):
            idlers.enter_context(connect(web.url)).sendall(b"GET /he")
        assert web.call("GET", "/healthz").status == 200
        assert cluster.jobmanager.terminate().status == 0


def test_connections_beyond_the_limit_are_closed(cluster: Cluster) -> None:
    url = cluster.jobmanager.url()
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(connect(url)) for _ in range(300)]
        answers = []
        for connection in connections:
            with contextlib.suppress(ConnectionError):
                connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
                answers.append(connection.recv(12))
        assert answers.count(b"HTTP/1.1 200") == 128


@pytest.mark.long
def test_a_request_that_trickles_is_cut_off(cluster: Cluster) -> None:
    with connect(cluster.jobmanager.url()) as slow, contextlib.suppress(ConnectionError):
        slow.settimeout(1)
        for _ in range(PATIENCE_S):
            slow.sendall(b"G")
            with contextlib.suppress(TimeoutError):
                if slow.recv(1) == b"":
                    return
        raise AssertionError("the connection is still open")


def test_a_jobs_secrets_are_not_shown(cluster: Cluster) -> None:
    web = Web(cluster.jobmanager.url())
    source = {
        "connector": "kafka",
        "brokers": "localhost:1",
        "topic": "views",
        "columns": VIEW_COLUMNS,
        "properties": {"security.protocol": "SASL_SSL", "sasl.password": "hunter2"},
    }
    text = json.dumps(JOB | {"sources": {"views": source}})
    assert "hunter2" not in json.dumps(web.post("/api/v1/check", text=text))
    mistaken = web.try_post("/api/v1/check", text=text.replace('"properties"', '"propertys"'))
    assert "hunter2" not in mistaken.error(400)
    in_address = web.try_post(
        "/api/v1/check", text=text.replace("localhost", "me:hunter2@localhost")
    )
    assert "hunter2" not in in_address.error(400)
    cut = b'{"text": "sasl.password: hunter2'
    assert "hunter2" not in web.call("POST", "/api/v1/check", cut, JSON).error(400)


def certify(folder: Path, name: str, authority: str | None = None) -> None:
    """Writes NAME.pem and NAME.key, for 127.0.0.1."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    command += f" -subj /CN={name} -out {name}.pem -keyout {name}.key"
    if authority:
        command += f" -CA {authority}.pem -CAkey {authority}.key"
        command += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize("mutual", [False, True], ids=["tls", "mutual"])
def test_tls(weir: Weir, mutual: bool) -> None:
    for name, authority in (("ca", None), ("server", "ca"), ("friend", "ca"), ("stranger", None)):
        certify(weir.folder, name, authority)
    flags = ["--tls-ca", "ca.pem", "--tls-cert", "server.pem", "--tls-key", "server.key"]
    url = start(weir, "jobmanager", *flags, *(["--tls-verify-clients"] if mutual else []))
    assert url.startswith("https://")

    def client(name: str | None) -> Web:
        context = ssl.create_default_context(cafile=weir.folder / "ca.pem")
        if name:
            context.load_cert_chain(weir.folder / f"{name}.pem", weir.folder / f"{name}.key")
        return Web(url, tls=context)

    assert client("friend").get("/api/v1/jobs") == []
    for other in (None, "stranger"):
        assert client(other).call("GET", "/api/v1/jobs").status == (403 if mutual else 200)
        assert client(other).call("GET", "/healthz").status == 200
    with pytest.raises(OSError):
        Web(url).call("GET", "/healthz")
