"""Signing in, ACLs, and the properties that a job may give."""

import base64
import json
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness import Json, Weir
from harness.kafka import Kafka
from harness.kafka_jobs import (
    NUMBERS,
    numbered,
    numbers_in,
    numbers_out,
    reading_job,
    table,
    writing_job,
)

BOUNDED = {"format": "json", "scan.startup.mode": "earliest-offset"}
BOUNDED |= {"scan.bounded.mode": "latest-offset"}
SECURITY = "org.apache.kafka.common.security"


class TokenIssuer(BaseHTTPRequestHandler):
    """Gives the client `weir` a token for its secret, as an OIDC provider does."""

    def do_POST(self) -> None:
        def encoded(part: Json) -> str:
            return base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")

        form = self.rfile.read(int(self.headers["Content-Length"]))
        known = (
            self.headers["Authorization"] == "Basic " + base64.b64encode(b"weir:sesame").decode()
        )
        claims = {"sub": "weir", "iat": int(time.time()) - 60, "exp": int(time.time()) + 3600}
        body = json.dumps({"access_token": f"{encoded({'alg': 'none'})}.{encoded(claims)}."})
        self.send_response(200 if known and b"grant_type=client_credentials" in form else 401)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


@pytest.fixture
def token_url() -> Iterator[str]:
    with HTTPServer(("127.0.0.1", 0), TokenIssuer) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/token"
        server.shutdown()


def java_options(kafka: Kafka, properties: Json) -> Json:
    every = {"bootstrap.servers": kafka.about["sasl"], "security.protocol": "SASL_PLAINTEXT"}
    return {f"properties.{key}": value for key, value in (every | properties).items()}


@pytest.mark.parametrize("mechanism", ["SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_scram(weir: Weir, kafka: Kafka, mechanism: str) -> None:
    topic = kafka.topic()
    signed_in = kafka.signed_in("weir", mechanism)
    weir.run(
        "run", writing_job(weir, numbered(0, 3), NUMBERS, {"o": topic.sink("rows", **signed_in)})
    )
    weir.run("run", reading_job(weir, topic, end="latest", **signed_in))
    assert numbers_out(weir) == [0, 1, 2]


def test_oidc_in_the_words_of_both_clients(weir: Weir, kafka: Kafka, token_url: str) -> None:
    source, target = kafka.topic(), kafka.topic()
    source.send(numbered(0, 3))
    handler = f"{SECURITY}.oauthbearer.OAuthBearerLoginCallbackHandler"
    jaas = f'{SECURITY}.oauthbearer.OAuthBearerLoginModule required clientId="weir" '
    options = java_options(
        kafka,
        {
            "sasl.mechanism": "OAUTHBEARER",
            "sasl.oauthbearer.token.endpoint.url": token_url,
            "sasl.login.callback.handler.class": handler,
            "sasl.jaas.config": jaas + 'clientSecret="sesame";',
        },
    )
    script = table("t", "n INT", source, BOUNDED | options)
    script += table("o", "n INT", target, {"format": "json"} | options)
    weir.run("run", weir.write("job.sql", script + "INSERT INTO o SELECT n FROM t"))

    properties = {"security.protocol": "sasl_plaintext", "sasl.mechanism": "OAUTHBEARER"}
    oauth = {"method": "oidc", "token.endpoint.url": token_url, "client.id": "weir"}
    oauth["client.secret"] = "${secret:CLIENT_SECRET}"
    properties |= {f"sasl.oauthbearer.{key}": value for key, value in oauth.items()}
    job = reading_job(
        weir, target, end="latest", brokers=kafka.about["sasl"], properties=properties
    )
    weir.env["CLIENT_SECRET"] = "a-wrong-guess"
    refusal = weir.run("run", job, status=1).stderr
    assert "cannot sign in" in refusal and "a-wrong-guess" not in refusal
    weir.env["CLIENT_SECRET"] = "sesame"
    weir.run("run", job)
    assert numbers_out(weir) == [0, 1, 2]


def test_the_acls_of_the_manual_are_enough(weir: Weir, kafka: Kafka) -> None:
    topic = kafka.topic()
    progress, prefix = f"progress-{topic.name}", f"id-{topic.name}"
    guest = kafka.signed_in("guest")
    sink = topic.sink("rows", progress_topic=progress, transactional_id_prefix=prefix, **guest)
    job = writing_job(weir, numbered(0, 3), NUMBERS, {"out": sink})

    def refusal() -> str:
        return weir.run("run", job, status=1).stderr

    assert f"does not let this user see topic {topic.name}" in refusal()
    kafka.allow_guest("topic", topic.name, "Write", "Describe")
    kafka.allow_guest("topic", progress, "Read", "Write", "Describe")
    assert f"cannot create topic {progress}" in refusal()
    kafka.allow_guest("topic", progress, "Create")
    assert f"transactional id {prefix}" in refusal()
    kafka.allow_guest("transactional_id", prefix, "Write", "Describe")
    weir.run("run", job)
    assert numbers_in(topic) == [0, 1, 2]

    job = reading_job(weir, topic, end="latest", group=None, **guest)
    assert f"cannot read {topic.name} partition 0" in refusal()
    kafka.allow_guest("topic", topic.name, "Read")
    assert "warning" not in weir.run("run", job, "--storage", "storage").stderr
    assert numbers_out(weir) == [0, 1, 2]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("sasl.kerberos.kinit.cmd", "touch RAN"),
        ("sasl.kerberos.principal", "weir; touch RAN"),
        ("sasl.kerberos.keytab", "`touch RAN`"),
        ("sasl.kerberos.keytab", "${secret:KEYTAB}"),
        ("plugin.library.paths", "libz.so.1"),
        ("ssl.providers", "legacy"),
        ("ssl.engine.location", "libz.so.1"),
        ("test.mock.num.brokers", "1"),
    ],
)
def test_no_property_runs_code(weir: Weir, kafka: Kafka, key: str, value: str) -> None:
    weir.env["KEYTAB"] = "`touch RAN`"
    properties = {"security.protocol": "sasl_ssl", "sasl.mechanism": "GSSAPI", key: value}
    job = reading_job(weir, kafka.topic(), properties=properties)
    result = weir.run("run", job, status=None)
    assert not (weir.folder / "RAN").exists()
    assert result.status != 0 and f"the Kafka property `{key}`" in result.stderr


@pytest.mark.parametrize(
    ("properties", "needed"),
    [
        ({"ssl.ca.location": "ca.pem"}, "security.protocol"),
        ({"sasl.mechanism": "PLAIN"}, "security.protocol"),
        ({"security.protocol": "SSL", "sasl.mechanism": "PLAIN"}, "SASL_SSL"),
        ({"security.protocol": "SASL_PLAINTEXT", "ssl.ca.location": "ca.pem"}, "SSL"),
        ({"security.protocol": "SASL_SSL", "sasl.username": "weir"}, "sasl.mechanism"),
    ],
)
def test_protection_that_would_not_be_given_is_refused(
    weir: Weir, kafka: Kafka, properties: Json, needed: str
) -> None:
    topic = kafka.topic()
    options = {f"properties.{key}": value for key, value in properties.items()}
    for job in (
        reading_job(weir, topic, properties=properties),
        weir.write("job.sql", table("t", "n INT", topic, BOUNDED | options) + "SELECT n FROM t"),
    ):
        refusal = weir.run("check", job, status=2).stderr
        assert f"{job}:" in refusal and "would have no effect" in refusal and needed in refusal


def test_versions_of_tls_are_kept_to_or_refused(weir: Weir, kafka: Kafka) -> None:
    topic = kafka.topic()

    def check(protocol: str, versions: str, status: int) -> str:
        options = {"properties.security.protocol": protocol}
        options["properties.ssl.enabled.protocols"] = versions
        script = table("t", "n INT", topic, BOUNDED | options) + "SELECT n FROM t"
        return weir.run("check", weir.write("job.sql", script), status=status).stderr

    assert "cannot leave out TLSv1.2" in check("SSL", "TLSv1.3", 2)
    assert "would have no effect" in check("PLAINTEXT", "TLSv1.2,TLSv1.3", 2)
    assert not check("SSL", "TLSv1.2,TLSv1.3", 0)
