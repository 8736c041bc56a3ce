"""The user and the process at the other end of a TCP connection within this machine.

TCP does not say who called, but the caller's socket is in this machine's kernel too. Linux tells anyone who owns a
socket. macOS only lets us list the sockets of our own processes, so there every other user is unknown.
"""

import collections
import contextlib
import ipaddress
import os
import socket
import struct
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import psutil

_LINUX = sys.platform == "linux"

# See sock_diag(7). A question is an nlmsghdr, an inet_diag_req_v2 and the socket's addresses.
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_REQUEST = 1
_HEADER = struct.Struct("=IHHII")  # length, type, flags, sequence, sender
_QUESTION = struct.Struct("=BBxxI")  # family, protocol, states
_ADDRESSES = struct.Struct("!HH16s16sIII")  # two ports, two hosts, interface, cookie
_ANSWER = struct.Struct("=xB62xII")  # of inet_diag_msg: state, uid, inode
_ANY = 0xFFFFFFFF
_LISTENING = 10

# A client opens many connections, so the search starts with those that it found last.
_recent_pids: collections.deque[int] = collections.deque(maxlen=16)


class _End(NamedTuple):
    host: ipaddress.IPv4Address | ipaddress.IPv6Address
    port: int

    @classmethod
    def at(cls, address: Sequence[Any]) -> Self:
        host = ipaddress.ip_address(address[0])
        return cls(getattr(host, "ipv4_mapped", None) or host, address[1])


class _Socket(NamedTuple):
    uid: int
    inode: int


def user_of(client: Sequence[Any], server: Sequence[Any]) -> int | None:
    """The id of the user who holds the connection from `client` to `server`, each a (host, port, ...), if known."""
    if _LINUX:
        found = _linux_socket(_End.at(client), _End.at(server))
        return found.uid if found else None
    return os.geteuid() if process_of(client, server) else None


def process_of(client: Sequence[Any], server: Sequence[Any]) -> psutil.Process | None:
    """The process that holds the connection, if it is still open and we may look into that process.

    The first search for a process takes milliseconds, so keep it off the event loop.
    """
    ends = (_End.at(client), _End.at(server))
    found = _linux_socket(*ends) if _LINUX else None
    if _LINUX and not found:
        return None
    for pid in _likeliest_pids():
        with contextlib.suppress(OSError, psutil.Error):  # it has ended, or is someone else's
            if _has_open(pid, found.inode) if found else _is_ours_and_connects(pid, *ends):
                if pid not in _recent_pids:
                    _recent_pids.appendleft(pid)
                return psutil.Process(pid)
    return None


def _likeliest_pids() -> Iterator[int]:
    yield from _recent_pids.copy()
    yield from reversed(psutil.pids())


def _has_open(pid: int, inode: int) -> bool:
    for descriptor in list(os.scandir(f"/proc/{pid}/fd")):
        with contextlib.suppress(FileNotFoundError):  # closed since it was listed
            if os.readlink(descriptor) == f"socket:[{inode}]":  # noqa: PTH115 (a Path would triple the time)
                return True
    return False


def _is_ours_and_connects(pid: int, client: _End, server: _End) -> bool:
    process = psutil.Process(pid)
    if process.uids().effective != os.geteuid():
        return False
    connected = (each for each in process.net_connections("tcp") if each.raddr)
    return any(_End.at(each.laddr) == client and _End.at(each.raddr) == server for each in connected)


def _linux_socket(client: _End, server: _End) -> _Socket | None:
    found = _asked_of_kernel(client, server) or _listed_in_proc(client, server)
    # A socket that was closed has no inode, and claims to be root's whoever opened it.
    return found if found and found.inode else None


def _asked_of_kernel(client: _End, server: _End) -> _Socket | None:
    """One lookup in a hash table, however many sockets there are. Some sandboxes and kernels do not offer it."""
    family = socket.AF_INET if client.host.version == 4 else socket.AF_INET6
    question = _QUESTION.pack(family, socket.IPPROTO_TCP, _ANY)
    question += _ADDRESSES.pack(client.port, server.port, client.host.packed, server.host.packed, 0, _ANY, _ANY)
    header = _HEADER.pack(_HEADER.size + len(question), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(header + question)
            answer = kernel.recv(1024, socket.MSG_DONTWAIT)
    except OSError:
        return None
    if _HEADER.unpack_from(answer)[1] != _SOCK_DIAG_BY_FAMILY:
        return None
    state, uid, inode = _ANSWER.unpack_from(answer, _HEADER.size)
    # If the connection is gone, the kernel offers whatever listens on its port.
    return None if state == _LISTENING else _Socket(uid, inode)


def _listed_in_proc(client: _End, server: _End) -> _Socket | None:
    port = f":{client.port:04X} "
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with contextlib.suppress(OSError), Path(table).open() as lines:
            #  7: 0100007F:D2F0 0100007F:2253 01 00000000:00000000 00:00000000 00000000  1000  0 48211 ...
            for fields in (line.split() for line in lines if port in line):
                if _end_in_proc(fields[1]) == client and _end_in_proc(fields[2]) == server:
                    return _Socket(int(fields[7]), int(fields[9]))
    return None


def _end_in_proc(text: str) -> _End:
    host, port = text.split(":")
    words = (int(host[start : start + 8], 16) for start in range(0, len(host), 8))
    return _End.at((b"".join(word.to_bytes(4, sys.byteorder) for word in words), int(port, 16)))
