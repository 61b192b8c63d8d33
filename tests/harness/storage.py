"""Places to keep files in, seen through clients that share no code with Weir's."""

import contextlib
import hashlib
import hmac
import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlsplit
from xml.etree import ElementTree

from harness.waiting import PATIENCE_S
from harness.weir import LOOPBACK, ROOT, Json

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(method: str, url: str, body: bytes | None, headers: dict[str, str]) -> bytes:
    with DIRECT.open(
        urllib.request.Request(url, body, headers, method=method), None, PATIENCE_S
    ) as r:
        return bytes(r.read())


@dataclass
class Server:
    url: str
    env: dict[str, str]
    pids: list[int]

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        try:
            for pid in self.pids:
                os.kill(pid, signal.SIGSTOP)
            yield
        finally:
            for pid in self.pids:
                os.kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def serve(kind: str, folder: Path | None = None, host: str = LOOPBACK) -> Iterator[Server | None]:
    """Runs the `s3` or the `hdfs` server. Gives None if it cannot be fetched and may be skipped.

    Its data outlives it only in a `folder` that the caller gives.
    """
    with tempfile.TemporaryDirectory(prefix=f"weir-{kind}-") as scratch:
        command = [sys.executable, str(ROOT / "scripts" / "storage"), "serve", kind]
        command += [str(folder or scratch), "--host", host]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as script:
            assert script.stdout
            line = script.stdout.readline()
            assert line or script.wait() == 77, f"the {kind} server did not start"
            yield Server(**json.loads(line)) if line else None


class Place(ABC):
    """A folder of one test's own."""

    url: str

    @abstractmethod
    def write(self, path: str, contents: bytes) -> None:
        """Replaces any file that is there."""

    @abstractmethod
    def read(self, path: str) -> bytes: ...

    @abstractmethod
    def files(self, folder: str) -> list[str]:
        """The paths of all files below `folder`."""

    def committed(self, folder: str) -> list[Json]:
        """The rows that a JSON file sink has made visible."""
        visible = [path for path in self.files(folder) if not Path(path).name.startswith(".")]
        return [json.loads(line) for path in visible for line in self.read(path).splitlines()]


class Folder(Place):
    def __init__(self, root: Path) -> None:
        self.root = root
        self.url = str(root)

    def write(self, path: str, contents: bytes) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(contents)

    def read(self, path: str) -> bytes:
        return (self.root / path).read_bytes()

    def files(self, folder: str) -> list[str]:
        return [
            str(Path(parent, name).relative_to(self.root))
            for parent, _, names in os.walk(self.root / folder)
            for name in names
        ]


class Bucket(Place):
    def __init__(self, server: Server) -> None:
        self._env = server.env
        self._bucket = f"test-{secrets.token_hex(4)}"
        self.url = f"s3://{self._bucket}"
        self._call("PUT", "")

    def write(self, path: str, contents: bytes) -> None:
        self._call("PUT", path, body=contents)

    def read(self, path: str) -> bytes:
        return self._call("GET", path)

    def files(self, folder: str) -> list[str]:
        query = f"list-type=2&prefix={quote(folder + '/', safe='')}"
        found: list[str] = []
        while True:
            after = f"&start-after={quote(found[-1], safe='')}" if found else ""
            page = ElementTree.fromstring(self._call("GET", "", query + after))
            found += [key.text or "" for key in page.findall(".//{*}Key")]
            if page.findtext("{*}IsTruncated") != "true":
                return found

    def _call(self, method: str, key: str, query: str = "", body: bytes | None = None) -> bytes:
        endpoint, path = self._env["AWS_ENDPOINT_URL"], quote(f"/{self._bucket}/{key}")
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        headers = {"host": urlsplit(endpoint).netloc}
        headers |= {"x-amz-content-sha256": "UNSIGNED-PAYLOAD", "x-amz-date": now}
        names, lines = ";".join(headers), "".join(f"{k}:{v}\n" for k, v in headers.items())
        canonical = "\n".join([method, path, query, lines, names, "UNSIGNED-PAYLOAD"])
        scope = f"{now[:8]}/us-east-1/s3/aws4_request"
        text = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(canonical.encode()).hexdigest()}"
        signature = f"AWS4{self._env['AWS_SECRET_ACCESS_KEY']}".encode()
        for part in [*scope.split("/"), text]:
            signature = hmac.digest(signature, part.encode(), "sha256")
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={self._env['AWS_ACCESS_KEY_ID']}/{scope}, "
            f"SignedHeaders={names}, Signature={signature.hex()}"
        )
        return fetch(method, f"{endpoint}{path}?{query}", body, headers)


class HdfsFolder(Place):
    def __init__(self, server: Server) -> None:
        name = f"test-{secrets.token_hex(4)}"
        self.url = f"{server.url}/{name}"
        self._root = f"http://{urlsplit(server.url).netloc}/webhdfs/v1/{name}"

    def write(self, path: str, contents: bytes) -> None:
        target = json.loads(self._call("PUT", path, "CREATE&overwrite=true&noredirect=true"))
        fetch("PUT", target["Location"], contents, {"Content-Type": "application/octet-stream"})

    def read(self, path: str) -> bytes:
        return self._call("GET", path, "OPEN")

    def files(self, folder: str) -> list[str]:
        try:
            listing = json.loads(self._call("GET", folder, "LISTSTATUS"))
        except urllib.error.HTTPError as error:
            if error.code != 404:
                raise
            return []
        found = []
        for entry in listing["FileStatuses"]["FileStatus"]:
            path = f"{folder}/{entry['pathSuffix']}"
            found += self.files(path) if entry["type"] == "DIRECTORY" else [path]
        return found

    def _call(self, method: str, path: str, operation: str) -> bytes:
        return fetch(method, f"{self._root}/{quote(path)}?op={operation}&user.name=weir", None, {})
