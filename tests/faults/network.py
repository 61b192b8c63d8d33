"""Network namespaces for the daemons, and cuts between any two hosts.

The calling process moves into a namespace of its own, which has no way out. That is the router, and
the services listen there, each on its own address. Each daemon has a further namespace, joined to
the router by a veth pair. No namespace has a name, so all vanish with their processes.
"""

import ctypes
import itertools
import os
import subprocess
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.weir import LOOPBACK

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
LOCAL_RULE = 30_000  # The priority of local delivery. Cuts come before it.


@dataclass(frozen=True)
class Host:
    ip: str = LOOPBACK
    wrapper: list[str] = field(default_factory=list)  # Executes a command there.


class Loopback:
    """Every host is 127.0.0.1, so nothing can be cut."""

    def service_host(self) -> Host:
        return Host()

    def daemon_host(self) -> Host:
        return Host()


class Network(Loopback):
    """Make it before any thread starts. It raises OSError where namespaces are forbidden."""

    def __init__(self) -> None:
        _ip(["link show lo"])  # Without `ip`, there would be no loopback to fall back on.
        _enter_namespace()
        _ip(["link set lo up"])
        _ip(["link add probe type veth", "link del probe"])
        _ip([f"rule add priority {LOCAL_RULE} table local", "rule del priority 0"])
        Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
        self._numbers = itertools.count(1)
        self._priorities = itertools.cycle(range(1, LOCAL_RULE))
        self._holders: list[subprocess.Popen[bytes]] = []

    def service_host(self) -> Host:
        host = Host(f"10.0.0.{next(self._numbers)}")
        _ip([f"address add {host.ip}/32 dev lo"])
        return host

    def daemon_host(self) -> Host:
        # It keeps the namespace while a daemon restarts, and ends when its input does.
        command = ["unshare", "--net", "sh", "-c", "echo && exec cat"]
        holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._holders.append(holder)
        assert holder.stdout and holder.stdout.readline(), "a namespace could not be made"

        number = next(self._numbers)
        link, router = f"host{number}", f"10.0.{number}.1"
        host = Host(f"10.0.{number}.2", ["nsenter", f"--target={holder.pid}", "--net"])
        pair = f"link add {link} type veth peer name eth0 netns {holder.pid}"
        _ip([pair, f"address add {router}/24 dev {link}", f"link set {link} up"])
        inside = ["link set lo up", f"address add {host.ip}/24 dev eth0", "link set eth0 up"]
        _ip([*inside, f"route add default via {router}"], host.wrapper)
        return host

    def cut(self, host: Host, others: Iterable[Host]) -> Callable[[], None]:
        """Drops every packet between `host` and `others` in silence. Returns what mends that.

        This process still reaches every host, because it calls from the router's addresses.
        """
        ways = [way for other in others for way in ((host.ip, other.ip), (other.ip, host.ip))]
        rules = [f"priority {next(self._priorities)} from {a} to {b} blackhole" for a, b in ways]
        _ip(f"rule add {rule}" for rule in rules)
        return lambda: _ip(f"rule del {rule}" for rule in rules)


def _enter_namespace() -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    user, group = os.geteuid(), os.getegid()
    if libc.unshare(CLONE_NEWNET) == 0:
        return
    # In a user namespace, anybody is root enough.
    probe = ["unshare", "--map-root-user", "--net", "ip", "link", "set", "lo", "up"]
    _run(probe, "")  # There is no way back from one that turns out to grant nothing.
    if libc.unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"0 {user} 1")
    Path("/proc/self/gid_map").write_text(f"0 {group} 1")


def _ip(commands: Iterable[str], wrapper: Sequence[str] = ()) -> None:
    _run([*wrapper, "ip", "-batch", "-"], "".join(f"{command}\n" for command in commands))


def _run(command: list[str], text: str) -> None:
    env = os.environ | {"PATH": os.environ["PATH"] + ":/usr/sbin"}
    done = subprocess.run(command, input=text, env=env, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise OSError(f"{' '.join(command)}: {done.stderr.strip()}")
