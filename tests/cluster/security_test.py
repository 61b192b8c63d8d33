"""Tokens, TLS, and secrets in jobs."""

import contextlib
import json
import os
import re
import socket
import ssl
import subprocess
import threading
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import grpc
import pytest

from harness import ROOT, Cluster, Weir, free_address, wait_for
from harness.jobs import copy_job, counts, expected_counts, page_uv_job, random_views
from harness.rpc import call, methods_of
from harness.web import Web

TOKEN = "correct-horse"
SERVING = b"\x08\x01"


@pytest.fixture(scope="module")
def pki(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder with NAME.pem and NAME.key for the authority `ca` and for each name below."""
    folder = tmp_path_factory.mktemp("pki")

    def openssl(arguments: str) -> None:
        subprocess.run(["openssl", *arguments.split()], cwd=folder, check=True, capture_output=True)

    new_key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for name in ("ca", "other-ca"):
        openssl(f"req -x509 {new_key} -subj /CN={name} -keyout {name}.key -out {name}.pem")
    for name, authority, host, days in (
        ("good", "ca", "IP:127.0.0.1", 2),
        ("expired", "ca", "IP:127.0.0.1", -1),
        ("misnamed", "ca", "DNS:elsewhere.test", 2),
        ("foreign", "other-ca", "IP:127.0.0.1", 2),
    ):
        openssl(
            f"req {new_key} -subj /CN=w -addext subjectAltName={host} -keyout {name}.key -out r"
        )
        openssl(
            f"x509 -req -in r -CA {authority}.pem -CAkey {authority}.key -copy_extensions copy "
            f"-days {days} -out {name}.pem"
        )
    return folder


def tls(pki: Path, name: str) -> list[str]:
    return [f"--tls-ca={pki}/ca.pem", f"--tls-cert={pki}/{name}.pem", f"--tls-key={pki}/{name}.key"]


def start_jobmanager(weir: Weir, *flags: str) -> str:
    address = free_address()
    weir.start("jobmanager", "--listen", address, *flags).wait_for_log("is listening")
    return address


def test_every_call_but_health_needs_the_token(weir: Weir) -> None:
    weir.env["WEIR_TOKEN"] = TOKEN
    cluster = Cluster(weir)
    cluster.add_taskmanagers(1)
    exchange = cluster.report("taskmanagers")[0]["address"]
    calls = [(cluster.address, name) for name in methods_of("Client", "Control", "Leader")]
    calls += [(exchange, name) for name in methods_of("Exchange")]
    assert len(calls) >= 14
    for address, method in calls:
        for token in ("", TOKEN[:-1], TOKEN + "x"):
            with pytest.raises(grpc.RpcError) as refusal:
                call(address, method, token)
            assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED, method
    assert call(cluster.address, "/weir.proto.LeaderService/Locate", TOKEN)
    for address in (cluster.address, exchange):
        assert call(address, "/grpc.health.v1.Health/Check") == SERVING


def test_a_request_over_the_limit_is_refused(cluster: Cluster) -> None:
    name_of_4_mib = b"\x0a\x80\x80\x80\x02" + b"x" * (4 << 20)
    with pytest.raises(grpc.RpcError, match=r"a request is at most 4\.0 MiB"):
        call(cluster.address, "/weir.proto.ClientService/GetJob", request=name_of_4_mib)


def test_the_ways_to_give_a_token(weir: Weir) -> None:
    file = weir.write("token", TOKEN + "\n")
    weir.env["WEIR_JOBMANAGER"] = start_jobmanager(weir, "--token-file", file)
    assert "needs a token; give it with --token-file" in weir.run("list", status=1).stderr
    weir.start("taskmanager").wait_for_log("needs a token")
    weir.start("taskmanager", "--token", "wrong").wait_for_log("refuses the token")
    weir.write(".weir-token", TOKEN)
    assert weir.run("taskmanagers", "--json").stdout.strip() == "[]"
    weir.env["WEIR_TOKEN"] = "wrong"
    assert "refuses the token" in weir.run("list", status=1).stderr
    weir.run("list", "--token-file", file)
    weir.run("list", "--token", TOKEN)
    assert TOKEN not in weir.logs()


def test_the_list_of_processes_shows_no_token(weir: Weir) -> None:
    for flags in (["--token", TOKEN], [f"--token={TOKEN}"]):
        daemon = weir.start("taskmanager", *flags, "--jobmanager", free_address())
        assert Web(daemon.url(), TOKEN).call("GET", "/metrics").status == 200
        shown = Path(f"/proc/{daemon.pid}/cmdline").read_text()
        assert "--jobmanager" in shown and TOKEN not in shown


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--token-file missing", "missing"),
        ("--token-file /dev/null", "is empty"),
        ("--token-file /dev/zero", "is over 1.0 MiB"),
        ("--token é", "ASCII"),
        ("--tls-cert @good.pem", "go together"),
        ("--tls-ca @ca.pem", "needs --tls-cert"),
        ("--tls-cert @good.pem --tls-key @good.key --tls-verify-clients", "needs --tls-ca"),
        ("--tls-cert @good.key --tls-key @good.key", "no certificate"),
        ("--tls-cert @good.pem --tls-key @good.pem", "no unencrypted key"),
        ("--tls-cert @good.pem --tls-key @ca.key", "not the key of the certificate"),
        ("--tls-cert @expired.pem --tls-key @expired.key", "the certificate expired at 2"),
        ("--tls-cert @misnamed.pem --tls-key @misnamed.key", "elsewhere.test, and not for 127."),
    ],
)
def test_a_daemon_refuses_bad_settings(weir: Weir, pki: Path, flags: str, complaint: str) -> None:
    words = [word.replace("@", f"{pki}/") for word in flags.split()]
    assert complaint in weir.run("taskmanager", *words, status=2).stderr


def test_a_job_survives_a_kill_under_mutual_tls(weir: Weir, pki: Path) -> None:
    weir.env |= {
        "WEIR_TOKEN": TOKEN,
        "WEIR_TLS_CA": f"{pki}/ca.pem",
        "WEIR_TLS_CERT": f"{pki}/good.pem",
        "WEIR_TLS_KEY": f"{pki}/good.key",
        "WEIR_TLS_VERIFY_CLIENTS": "true",
    }
    cluster = Cluster(weir)
    cluster.add_taskmanagers(3)
    views = random_views(seed=1, count=3000, minutes=30)
    weir.write("views.jsonl", "".join(json.dumps(row) + "\n" for row in views))
    source = {"connector": "file", "path": "views.jsonl", "rate": 1000}
    job = cluster.submit(page_uv_job(source, parallelism=2))
    cluster.wait_until_running(job)
    assert len(cluster.hosts(job)) == 2
    cluster.kill_host(job)
    cluster.wait_for_state(job, "FINISHED")
    assert counts(weir.committed("out")) == expected_counts(views)

    # The exchange is closed to plain text, and to TLS without a certificate.
    exchange = cluster.report("taskmanagers")[0]["address"]
    with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
        call(exchange, "/grpc.health.v1.Health/Check")
    del weir.env["WEIR_TLS_CERT"], weir.env["WEIR_TLS_KEY"]
    assert "demands a certificate" in weir.run("list", "--jobmanager", exchange, status=1).stderr


def test_a_failed_handshake_is_explained(weir: Weir, pki: Path) -> None:
    def complaint(address: str, *flags: str) -> str:
        return weir.run("list", "--jobmanager", address, *flags, status=1).stderr

    trust = f"--tls-ca={pki}/ca.pem"
    plain = start_jobmanager(weir)
    assert f"{plain} does not use TLS" in complaint(plain, trust)

    one_way = start_jobmanager(weir, *tls(pki, "good"))
    weir.run("list", "--jobmanager", one_way, trust)
    assert f"{one_way} uses TLS" in complaint(one_way)
    assert "is not trusted" in complaint(one_way, f"--tls-ca={pki}/other-ca.pem")
    weir.start("taskmanager", "--jobmanager", one_way).wait_for_log("uses TLS")

    misnamed = start_jobmanager(weir, *tls(pki, "misnamed"))
    assert "is for DNS:elsewhere.test, and not for 127.0.0.1" in complaint(misnamed, trust)

    mutual = start_jobmanager(weir, *tls(pki, "good"), "--tls-verify-clients")
    assert "demands a certificate" in complaint(mutual, trust)
    assert "refuses the certificate" in complaint(mutual, *tls(pki, "foreign"))


def test_a_certificate_that_expired_while_its_server_ran(weir: Weir, pki: Path) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pki / "expired.pem", pki / "expired.key")
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def shake_hands() -> None:
            for _ in range(10):
                with contextlib.suppress(OSError):
                    context.wrap_socket(listener.accept()[0], server_side=True).close()

        threading.Thread(target=shake_hands, daemon=True).start()
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        said = weir.run("list", "--jobmanager", address, f"--tls-ca={pki}/ca.pem", status=1).stderr
    assert "has a certificate that expired at 2" in said


@pytest.fixture
def public_host(weir: Weir) -> Iterator[str]:
    """Moves `weir` into a network namespace, and yields an address there that is not loopback."""
    script = "ip link set lo up && ip address add 192.0.2.1 dev lo && echo && exec cat"
    command = ["unshare", "--map-root-user", "--net", "sh", "-c", script]
    env = os.environ | {"PATH": os.environ["PATH"] + ":/usr/sbin"}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env
    ) as holder:
        if not (holder.stdout and holder.stdout.readline()):
            assert os.environ.get("CI") != "true", "no namespaces, and CI may not skip this test"
            pytest.skip("THIS MACHINE FORBIDS USER NAMESPACES")
        weir.wrapper = ["nsenter", f"-t{holder.pid}", "--user", "--net", "--preserve-credentials"]
        yield "192.0.2.1"


def test_open_door(weir: Weir, public_host: str) -> None:
    for daemon in ("jobmanager", "taskmanager"):
        for flag, host in product(("--listen", "--http"), ("0.0.0.0", "[::]", "0", public_host)):
            said = weir.run(daemon, flag, f"{host}:6123", status=2).stderr
            assert "--token-file" in said and "--insecure" in said

    weir.env["WEIR_JOBMANAGER"] = f"{public_host}:6123"
    token = ["--token", TOKEN]
    in_clear = [*token, "--allow-plaintext"]
    weir.start("jobmanager", "--listen", "0.0.0.0:6123", *in_clear).wait_for_log("is listening")
    weir.start("taskmanager", "--id", "member", "--listen", f"{public_host}:0", *in_clear)
    weir.start("taskmanager", "--id", "stranger").wait_for_log("needs a token")
    job = weir.write("job.yaml", page_uv_job({"connector": "generator", "rate": 10}))
    weir.write(".weir-token", TOKEN)  # It is for clusters on loopback alone.
    assert "needs a token" in weir.run("submit", job, status=1).stderr
    job = weir.run("submit", job, *token).stdout.strip()
    for command in ("status", "cancel"):
        assert "needs a token" in weir.run(command, job, status=1).stderr
    wait_for("the job to run", lambda: "RUNNING" in weir.run("list", *token).stdout)
    members = json.loads(weir.run("taskmanagers", "--json", *token).stdout)
    assert [member["id"] for member in members] == ["member"]

    door = f"{public_host}:7000"
    weir.start("jobmanager", f"--listen={door}", "--storage=b", "--insecure")
    wait_for("it", lambda: weir.run("list", "--jobmanager", door, status=None).status == 0)


def test_beyond_loopback_a_token_needs_tls(weir: Weir, pki: Path, public_host: str) -> None:
    weir.env["WEIR_TOKEN"] = TOKEN
    for daemon, flag in product(("jobmanager", "taskmanager"), ("--listen", "--http")):
        said = weir.run(daemon, flag, f"{public_host}:6123", status=2).stderr
        assert "--tls-cert" in said and "--allow-plaintext" in said

    weir.start("jobmanager", "--listen=0.0.0.0:6123", *tls(pki, "good")).wait_for_log("listening")
    weir.run("list", *tls(pki, "good"))
    weir.start("jobmanager", "--listen=0.0.0.0:7000", "--storage=b", "--insecure").url()
    del weir.env["WEIR_TOKEN"]
    assert "needs a token" in weir.run("list", "--jobmanager=127.0.0.1:7000", status=1).stderr
    no_token = weir.run("jobmanager", "--listen=0.0.0.0:7001", "--allow-plaintext", status=2)
    assert "--token-file" in no_token.stderr
    assert TOKEN not in weir.logs()


def test_the_compose_stack_keeps_its_token_out_of_the_log(weir: Weir) -> None:
    # The image's user is not known here.
    (weir.folder / weir.write("bin/chown", "#!/bin/sh\n")).chmod(0o755)
    env = {"PATH": f"{weir.folder}/bin:{os.environ['PATH']}", "DASHBOARD": "http://localhost:8081"}
    script = ["sh", f"{ROOT}/deploy/bin/weir-make-token", "token", "."]
    log = subprocess.check_output(script, cwd=weir.folder, env=env, text=True)
    assert "http://localhost:8081" in log and ".weir-token" in log
    assert (weir.folder / ".weir-token").read_text() not in log


def test_the_compose_files_publish_on_loopback_only() -> None:
    text = "".join(file.read_text() for file in (ROOT / "deploy").glob("compose*.yaml"))
    ports = "".join(re.findall(r"ports:.*\n((?: +- .*\n)+)", text)).split()[1::2]
    assert len(ports) >= text.count("ports:") > 0
    assert all(port.startswith("127.0.0.1:") for port in ports)
    assert "insecure" not in text.lower()


@pytest.mark.parametrize(
    "lines",
    [
        "properties: {sasl.password: sesame, sasl.usernam: ada}",
        "properties:\n      sasl.jaas.config: Login required password='sesame';",
        'properties:\n      ssl.key.pem: "one\n        sesame \\q"',
        "properties: {sasl.pasword: sesame}",
        "password: sesame",
    ],
)
def test_an_error_does_not_repeat_a_secret(weir: Weir, lines: str) -> None:
    source = "connector: kafka\n    brokers: 127.0.0.1:9\n    topic: t\n    columns: {n: bigint}"
    sinks = "sinks: {out: {input: in, connector: stdout}}"
    weir.write("job.yaml", f"name: j\nsources:\n  in:\n    {source}\n    {lines}\n{sinks}\n")
    said = weir.run("check", "job.yaml", status=2).stderr
    assert "job.yaml:" in said and "sesame" not in said


def test_a_brokers_address_holds_no_password(weir: Weir) -> None:
    source = {"connector": "kafka", "brokers": "ada:sesame@127.0.0.1:9", "topic": "t"}
    job = weir.write("job.yaml", copy_job(source | {"columns": {"n": "bigint"}}))
    said = weir.run("check", job, status=2).stderr
    assert "sasl.password" in said and "sesame" not in said
