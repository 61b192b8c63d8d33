"""A proxy in front of MinIO or HDFS, which answers as those, or AWS, may on a bad day."""

import contextlib
import http.client
import random
import re
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self
from urllib.parse import parse_qsl, unquote, urlsplit

from harness.storage import signed
from harness.weir import LOOPBACK

SIGNED_HEADERS = ("x-amz-copy", "x-amz-meta", "if-", "range")


@dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str]  # The names are in lower case.
    body: bytes

    @property
    def path(self) -> str:
        return unquote(self.target.partition("?")[0])

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))

    @property
    def is_copy(self) -> bool:
        return "x-amz-copy-source" in self.headers

    @property
    def is_completion(self) -> bool:
        return self.method == "POST" and "uploadId" in self.query

    @property
    def publishes(self) -> bool:
        """Whether it is the one that makes a file of a sink visible."""
        if self.query.get("op") == "RENAME":
            return "/part-" in self.query["destination"]
        whole_copy = self.is_copy and "uploadId" not in self.query
        return "/part-" in self.path and (self.is_completion or whole_copy)


@dataclass
class Answer:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


Forward = Callable[[Request], Answer]
Rule = Callable[[Request, Forward], Answer | None]  # None hangs up.


def error(status: int, code: str) -> Answer:
    return Answer(status, f"<Error><Code>{code}</Code><Message>Made up</Message></Error>".encode())


# S3 sends the status of a copy or a completion first, and then spaces while it works.
LATE_FAILURES = [
    Answer(200),
    Answer(200, b'<?xml version="1.0" encoding="UTF-8"?>\n  '),
    Answer(200, b"<CopyObjectResult><ETag>1"),
    error(200, "InternalError"),
]


def bad_answer(request: Request, forward: Forward, chance: random.Random) -> Answer:
    """One of the failures that AWS documents for such a request."""
    choices = [error(503, "SlowDown"), error(500, "InternalError"), error(400, "RequestTimeout")]
    if "if-none-match" in request.headers:
        choices += [error(409, "ConditionalRequestConflict")] * 2
    if request.is_copy or request.is_completion:
        choices += LATE_FAILURES
    if request.method == "HEAD":  # Its answer has no body to say more.
        return Answer(503)
    answer = chance.choice(choices)
    if answer.status in (200, 500) and chance.random() < 0.5:
        forward(request)
    return answer


class StorageProxy:
    """Passes each request to `rule`. With `s3_env`, it signs what it forwards with those keys."""

    def __init__(
        self, target: str, s3_env: dict[str, str] | None = None, host: str = LOOPBACK
    ) -> None:
        self.rule: Rule = lambda request, forward: forward(request)
        self._target = urlsplit(target).netloc
        self._s3_env = s3_env
        serve = self._serve

        class Handler(BaseHTTPRequestHandler):
            def handle_any(self) -> None:
                with contextlib.suppress(OSError, http.client.HTTPException):
                    serve(self)

            do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_any

        class Listener(ThreadingHTTPServer):
            request_queue_size = 128

        self._server = Listener((host, 0), Handler)
        self.address = f"{host}:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _serve(self, handler: BaseHTTPRequestHandler) -> None:
        headers = {name.lower(): value for name, value in handler.headers.items()}
        length = int(headers.get("content-length", 0))
        body = handler.rfile.read(length)
        if len(body) < length:
            return
        answer = self.rule(Request(handler.command, handler.path, headers, body), self._forward)
        if answer is None:
            return
        handler.send_response_only(answer.status)
        for name, value in ({"content-length": str(len(answer.body))} | answer.headers).items():
            handler.send_header(name, value)
        handler.end_headers()
        if handler.command != "HEAD":
            handler.wfile.write(answer.body)

    def _forward(self, request: Request) -> Answer:
        headers = request.headers
        if self._s3_env:
            kept = {name: text for name, text in headers.items() if name.startswith(SIGNED_HEADERS)}
            headers = signed(self._s3_env, request.method, request.target, kept)
        with contextlib.closing(http.client.HTTPConnection(self._target, timeout=30)) as connection:
            connection.request(request.method, request.target, request.body, headers)
            response = connection.getresponse()
            found = {name.lower(): value for name, value in response.getheaders()}
            dropped = ["transfer-encoding"] + ["content-length"] * (request.method != "HEAD")
            kept = {name: value for name, value in found.items() if name not in dropped}
            return Answer(response.status, response.read(), kept)


class TemporaryKeys:
    """A rule that takes only the keys that it has issued, until they expire. It is also an STS."""

    ROLE = "arn:aws:iam::123456789012:role/weir"

    def __init__(self, lifetime_s: int = 3600) -> None:
        self.identity = secrets.token_hex(16)  # The web identity token that is good now.
        self.lifetime_s = lifetime_s  # What STS says. Keys expire only when they are told to.
        self.issued: list[dict[str, str]] = []
        self.refusals = 0
        self._expired = 0

    def issue(self) -> dict[str, str]:
        names = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
        self.issued.append({name: secrets.token_hex(12) for name in names})
        return self.issued[-1]

    def expire(self) -> None:
        self._expired = len(self.issued)

    def __call__(self, request: Request, forward: Forward) -> Answer:
        if request.path == "/":
            return self._assume_role(dict(parse_qsl(request.body.decode())))
        used = re.findall(r"Credential=(\w+)/", request.headers["authorization"])[0]
        for number, keys in enumerate(self.issued):
            if keys["aws_access_key_id"] != used:
                continue
            if keys["aws_session_token"] != request.headers.get("x-amz-security-token"):
                return error(400, "InvalidToken")
            if number >= self._expired:
                return forward(request)
            self.refusals += 1
            return error(400, "ExpiredToken")
        return error(403, "InvalidAccessKeyId")

    def _assume_role(self, form: dict[str, str]) -> Answer:
        wanted = {
            "Action": "AssumeRoleWithWebIdentity",
            "Version": "2011-06-15",
            "RoleArn": self.ROLE,
        }
        if not wanted.items() <= form.items() or not form.get("RoleSessionName"):
            return error(400, "ValidationError")
        if form["WebIdentityToken"] != self.identity:
            return error(400, "InvalidIdentityToken")
        key, secret, token = self.issue().values()
        end = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + self.lifetime_s))
        text = f"""<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
            <SessionToken>{token}</SessionToken><SecretAccessKey>{secret}</SecretAccessKey>
            <Expiration>{end}</Expiration><AccessKeyId>{key}</AccessKeyId>
            </Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"""
        return Answer(200, text.encode())
