"""Which Headroom proxies run. Each keeps a note in the home folder, named after its port."""

import contextlib
import json
import os
from pathlib import Path
from typing import NamedTuple

import psutil

from headroom.cache.tables import make_private
from headroom.config import home

_CLOCK_SLACK_S = 5  # the system's idea of when a process began moves a little with its clock


class Proxy(NamedTuple):
    port: int
    pid: int
    started: float
    kind: str  # "service", "wrap", "proxy", or "addon" in a plain mitmproxy


def announce(port: int, kind: str) -> Path:
    """Note that this process serves the port. Raises OSError."""
    path = home() / "ports" / str(port)
    make_private(path.parent)
    path.touch(mode=0o600)
    path.write_text(json.dumps([port, os.getpid(), psutil.Process().create_time(), kind]))
    return path


def proxies() -> list[Proxy]:
    """By port. The note of a proxy that was killed counts for nothing."""
    found = []
    for path in home().glob("ports/*"):
        with contextlib.suppress(OSError, ValueError, TypeError, psutil.Error):
            proxy = Proxy(*json.loads(path.read_bytes()))
            process = psutil.Process(proxy.pid)
            if abs(process.create_time() - proxy.started) < _CLOCK_SLACK_S and process.status() != psutil.STATUS_ZOMBIE:
                found.append(proxy)
    return sorted(found)


def on_port(port: int) -> Proxy | None:
    return next((proxy for proxy in proxies() if proxy.port == port), None)
