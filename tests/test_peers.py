"""Who is behind a connection, by each of the three ways to find out."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from headroom import peers

NOBODY = 65534
CLIENT = """
import os, socket, sys
import encodings.idna  # the other user may not be able to read this Python
os.setuid(int(sys.argv[3]))
with socket.create_connection((sys.argv[1], int(sys.argv[2]))):
    sys.stdin.read()
"""
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become a second user")


@pytest.fixture(params=["netlink", "proc", "own processes"])
def way(request, monkeypatch):
    if request.param == "own processes":
        monkeypatch.setattr(peers, "_LINUX", False)
    elif not Path("/proc/net/tcp").exists():
        pytest.skip("needs Linux")
    else:
        unused = "_listed_in_proc" if request.param == "netlink" else "_asked_of_kernel"
        monkeypatch.setattr(peers, unused, lambda *ends: None)
    return request.param


@pytest.fixture
def connect():
    """Starts a client process, and gives it with the two addresses as the server sees them."""
    started = []

    def connect(uid, listen="127.0.0.1", call="127.0.0.1"):
        family = socket.AF_INET6 if ":" in listen else socket.AF_INET
        try:
            server = socket.create_server((listen, 0), family=family, dualstack_ipv6=listen.startswith("::ffff"))
        except (OSError, ValueError):
            pytest.skip(f"cannot listen on {listen}")
        with server:
            command = [sys.executable, "-S", "-c", CLIENT, call, str(server.getsockname()[1]), str(uid)]
            client = subprocess.Popen(command, stdin=subprocess.PIPE)
            accepted, address = server.accept()
        started.append((client, accepted))
        return client, (address, accepted.getsockname())

    yield connect
    for client, accepted in started:
        client.stdin.close()
        client.wait()
        accepted.close()


@pytest.mark.parametrize(
    ("listen", "call"),
    [("127.0.0.1", "127.0.0.1"), ("::1", "::1"), ("::ffff:127.0.0.1", "127.0.0.1"), ("127.0.0.1", "::ffff:127.0.0.1")],
)
def test_our_own_client_is_found(way, connect, listen, call):
    client, ends = connect(os.geteuid(), listen, call)
    assert peers.user_of(*ends) == os.geteuid()
    assert peers.process_of(*ends).pid == client.pid


@as_root
def test_another_user_is_not_taken_for_us(way, connect):
    _, ends = connect(NOBODY)
    assert peers.user_of(*ends) == (None if way == "own processes" else NOBODY)


def test_a_closed_connection_is_nobodys(way, connect):
    client, ends = connect(os.geteuid())
    client.communicate()
    assert peers.user_of(*ends) is None
    assert peers.process_of(*ends) is None


def test_a_listener_on_the_clients_port_is_not_the_client(way):
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        assert peers.user_of(one.getsockname(), other.getsockname()) is None
