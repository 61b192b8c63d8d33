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


def signed(
    env: dict[str, str], method: str, target: str, headers: dict[str, str]
) -> dict[str, str]:
    """`headers`, whose names are in lower case, and a signature for the S3 server in `env`."""
    path, _, query = target.partition("?")
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    headers = headers | {"host": urlsplit(env["AWS_ENDPOINT_URL"]).netloc}
    headers |= {"x-amz-content-sha256": "UNSIGNED-PAYLOAD", "x-amz-date": now}
    names = ";".join(sorted(headers))
    lines = "".join(f"{name}:{headers[name]}\n" for name in sorted(headers))
    canonical = "\n".join([method, path, query, lines, names, "UNSIGNED-PAYLOAD"])
    scope = f"{now[:8]}/us-east-1/s3/aws4_request"
    text = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(canonical.encode()).hexdigest()}"
    signature = f"AWS4{env['AWS_SECRET_ACCESS_KEY']}".encode()
    for part in [*scope.split("/"), text]:
        signature = hmac.digest(signature, part.encode(), "sha256")
    headers["authorization"] = (
        f"AWS4-HMAC-SHA256 Credential={env['AWS_ACCESS_KEY_ID']}/{scope}, "
        f"SignedHeaders={names}, Signature={signature.hex()}"
    )
    return headers


@dataclass
class Server:
    url: str
    env: dict[str, str]
    pids: list[int]
    gateway: str = ""  # The URL of an HttpFS in front of HDFS.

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
    def remove(self, path: str) -> None: ...

    def move(self, path: str, to: str) -> None:
        self.write(to, self.read(path))
        self.remove(path)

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

    def remove(self, path: str) -> None:
        (self.root / path).unlink()

    def move(self, path: str, to: str) -> None:
        (self.root / to).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).rename(self.root / to)

    def mode(self, path: str) -> int:
        return (self.root / path).stat().st_mode & 0o7777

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

    def remove(self, path: str) -> None:
        self._call("DELETE", path)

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
        headers = signed(self._env, method, f"{path}?{query}", {})
        return fetch(method, f"{endpoint}{path}?{query}", body, headers)


class HdfsFolder(Place):
    def __init__(self, server: Server, through_gateway: bool = False) -> None:
        self._name = name = f"test-{secrets.token_hex(4)}"
        self.url = f"{server.gateway if through_gateway else server.url}/{name}"
        self._root = f"http://{urlsplit(server.url).netloc}/webhdfs/v1/{name}"

    def write(self, path: str, contents: bytes) -> None:
        target = json.loads(self._call("PUT", path, "CREATE&overwrite=true&noredirect=true"))
        fetch("PUT", target["Location"], contents, {"Content-Type": "application/octet-stream"})

    def read(self, path: str) -> bytes:
        return self._call("GET", path, "OPEN")

    def remove(self, path: str) -> None:
        self._call("DELETE", path, "DELETE")

    def move(self, path: str, to: str) -> None:
        self._call("PUT", str(Path(to).parent), "MKDIRS")
        self._call("PUT", path, f"RENAME&renameoptions=NONE&destination=/{self._name}/{quote(to)}")

    def mode(self, path: str) -> int:
        return int(
            json.loads(self._call("GET", path, "GETFILESTATUS"))["FileStatus"]["permission"], 8
        )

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
