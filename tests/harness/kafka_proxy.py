"""A loopback proxy in front of the test broker, which can lose, damage or refuse messages."""

import contextlib
import socket
import struct
import threading
from collections.abc import Callable
from typing import Self

from harness.waiting import wait_for

# Kafka's numbers for kinds of request.
PRODUCE, CREATE_TOPICS, INIT_PRODUCER_ID, ADD_PARTITIONS, END_TXN = 0, 19, 22, 24, 26
POLICY_VIOLATION = 44


class KafkaProxy:
    """Clients stay on it, because it puts its own address in the broker's answers."""

    def __init__(self, broker: str) -> None:
        self._broker_port = int(broker.rpartition(":")[2])
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._port = self._listener.getsockname()[1]
        self.address = f"127.0.0.1:{self._port}"
        self._sockets: list[socket.socket] = []
        self._down = False
        self._trap: tuple[int, bytes, bool] | None = None
        self._sprung = threading.Event()
        self._damage: tuple[bytes, bytes] | None = None
        self._policy: tuple[bytes, bytes] | None = None
        threading.Thread(target=self._accept, daemon=True).start()

    def lose(self, kind: int, holding: str = "", *, only_answer: bool = False) -> None:
        """From now on, loses the requests of this kind that hold these words, or their answers."""
        self._sprung.clear()
        self._trap = (kind, holding.encode(), only_answer)

    def damage_once(self, right: bytes, wrong: bytes) -> None:
        """Puts `wrong` in the place of `right`, in the next answer that has it."""
        self._damage = (right, wrong)

    def refuse_topics(self, holding: str, reason: str) -> None:
        """Answers as a cluster whose policy forbids new topics with these words in the request."""
        self._policy = (holding.encode(), reason.encode())

    def wait_for_loss(self) -> None:
        wait_for("the proxy to lose a message", self._sprung.is_set)

    def go_down(self) -> None:
        self._down = True
        self._cut()

    def mend(self) -> None:
        """Cuts all connections, and from then on loses nothing."""
        self._cut()
        self._trap = None
        self._down = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._cut()
        for each in (self._listener, *self._sockets):
            each.close()

    def _cut(self) -> None:
        for each in list(self._sockets):
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                if self._down:
                    client.close()
                else:
                    self._join(client)

    def _join(self, client: socket.socket) -> None:
        broker = socket.create_connection(("127.0.0.1", self._broker_port))
        self._sockets += [client, broker]
        unanswered: set[bytes] = set()  # Correlation ids.

        def on_request(frame: bytes) -> bytes | None:
            kind = struct.unpack_from(">h", frame)[0]
            if kind == CREATE_TOPICS and self._policy and self._policy[0] in frame:
                client.sendall(_refusal(frame, self._policy[1]))
                return None
            trap = self._trap
            if not trap or kind != trap[0] or trap[1] not in frame:
                return frame
            if trap[2]:
                unanswered.add(frame[4:8])
                return frame
            self._sprung.set()
            return None

        def on_answer(frame: bytes) -> bytes | None:
            if frame[:4] in unanswered:
                self._sprung.set()
                return None
            if (damage := self._damage) and damage[0] in frame:
                self._damage = None
                self._sprung.set()
                frame = frame.replace(*damage, 1)
            return frame.replace(_place(self._broker_port), _place(self._port))

        for way in ((client, broker, on_request), (broker, client, on_answer)):
            threading.Thread(target=_relay, args=way, daemon=True).start()


def _refusal(request: bytes, reason: bytes) -> bytes:
    """The answer to a CreateTopics of version 2 to 4, for one topic."""
    name_at = 10 + struct.unpack_from(">h", request, 8)[0] + 4
    name = request[name_at : name_at + 2 + struct.unpack_from(">h", request, name_at)[0]]
    answer = request[4:8] + struct.pack(">ii", 0, 1) + name
    answer += struct.pack(">hh", POLICY_VIOLATION, len(reason)) + reason
    return struct.pack(">i", len(answer)) + answer


def _place(port: int) -> bytes:
    return b"127.0.0.1" + struct.pack(">i", port)


def _relay(
    source: socket.socket, target: socket.socket, change: Callable[[bytes], bytes | None]
) -> None:
    with contextlib.suppress(OSError, struct.error), source.makefile("rb") as stream:
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while head := stream.read(4):
            if (frame := change(stream.read(struct.unpack(">i", head)[0]))) is not None:
                target.sendall(head + frame)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)
