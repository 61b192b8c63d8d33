"""A cut really parts two hosts, and no others."""

import multiprocessing
import os
import socket
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import pytest

from faults.network import Host, Network

SEND = "import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b'%s', ('%s', %d))"


def datagrams_that_arrive() -> list[str] | None:
    """Runs in a process of its own, which stays in the namespace."""
    try:
        network = Network()
    except OSError:
        return None
    service, parted, other = network.service_host(), network.daemon_host(), network.daemon_host()
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind((service.ip, 0))
        receiver.settimeout(90)

        def send(host: Host, text: str) -> None:
            program = SEND % (text, *receiver.getsockname())
            subprocess.run([*host.wrapper, sys.executable, "-c", program], check=True)

        send(parted, "before")
        arrived = [receiver.recv(100)]
        mend = network.cut(parted, [service])
        send(parted, "during")
        send(other, "other")
        arrived.append(receiver.recv(100))
        mend()
        send(parted, "after")
        arrived.append(receiver.recv(100))
    return [datagram.decode() for datagram in arrived]


def test_a_cut_drops_packets_until_it_is_mended() -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        arrived = pool.submit(datagrams_that_arrive).result()
    if arrived is None:
        assert os.environ.get("CI") != "true", "no namespaces, and CI may not skip this test"
        pytest.skip("THIS MACHINE FORBIDS NETWORK NAMESPACES")
    assert arrived == ["before", "other", "after"]
