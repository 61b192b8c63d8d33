"""Calls to a daemon's HTTP port."""

import http.client
import json
import ssl
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from harness.waiting import PATIENCE_S


@dataclass(frozen=True)
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str

    def json(self) -> Any:
        assert self.headers["Content-Type"] == "application/json"
        return json.loads(self.text)

    def error(self, status: int) -> str:
        """The message of a refusal that must have this status."""
        assert self.status == status, self.text
        [message] = self.json()["errors"]
        return str(message)


class Web:
    def __init__(
        self,
        url: str,
        token: str = "",
        tls: ssl.SSLContext | None = None,
        patience_s: float = PATIENCE_S,
    ) -> None:
        self.url = url
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._tls = tls
        self._patience_s = patience_s

    def call(
        self,
        method: str,
        path: str,
        body: bytes | Iterable[bytes] | None = None,
        headers: dict[str, str] | None = None,
    ) -> Reply:
        address = urlsplit(self.url).netloc
        connection = (
            http.client.HTTPSConnection(address, timeout=self._patience_s, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(address, timeout=self._patience_s)
        )
        try:
            connection.request(method, path, body, self._headers | (headers or {}))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def get(self, path: str) -> Any:
        reply = self.call("GET", path)
        assert reply.status == 200, reply.text
        return reply.json()

    def try_post(self, path: str, **body: Any) -> Reply:
        headers = {"Content-Type": "application/json"}
        return self.call("POST", path, json.dumps(body).encode(), headers)

    def post(self, path: str, **body: Any) -> Any:
        reply = self.try_post(path, **body)
        assert reply.status in (200, 201), reply.text
        return reply.json()
