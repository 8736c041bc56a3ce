"""Headroom's fixed port, and who has it."""

import contextlib
import errno
import os
import socket

import psutil

from headroom.cache import running
from headroom.launch import dependants

DEFAULT = 8787

_HOLDERS = {
    "service": "Headroom's service (see `headroom status`)",
    "wrap": "the proxy of a `headroom wrap`",
    "proxy": "a running `headroom proxy`",
    "addon": "Headroom, in mitmproxy",
}
_STRANGER = "another program"
_COMMANDS = {"headroom", "headroom.launch.serve", "headroom_addon.py"}


def problem(host: str, port: int) -> str:
    """Why a server cannot listen there, if it cannot."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            return f"Headroom cannot listen on {host}:{port}: {error.strerror}."
        return f"Port {port} is in use by {_holder(port)}."
    return ""


def is_anothers(port: int) -> bool:
    return problem("127.0.0.1", port).endswith(f"{_STRANGER}.")


def _holder(port: int) -> str:
    if proxy := running.on_port(port):
        return f"{_HOLDERS.get(proxy.kind, 'Headroom')}, process {proxy.pid}"
    for process in psutil.process_iter():  # one with another home folder keeps no note in ours
        if _COMMANDS & set(map(os.path.basename, dependants.arguments(process))) and _listens(process, port):
            return f"a running Headroom, process {process.pid}"
    return _STRANGER


def _listens(process: psutil.Process, port: int) -> bool:
    with contextlib.suppress(psutil.Error):
        return any(each.status == psutil.CONN_LISTEN and each.laddr.port == port for each in process.net_connections())
    return False
