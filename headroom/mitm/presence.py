"""Tells Headroom's commands that this proxy runs, and on which ports."""

import contextlib
from pathlib import Path
from typing import Any

from mitmproxy import ctx
from mitmproxy.addonmanager import Loader

from headroom.cache import running


class Presence:
    name = "headroom-presence"

    def __init__(self) -> None:
        self._notes: list[Path] = []

    def load(self, loader: Loader) -> None:
        loader.add_option("started_as", str, "addon", "What `headroom status` calls this proxy.")

    def running(self) -> None:
        proxyserver: Any = ctx.master.addons.get("proxyserver")
        for port in {address[1] for address in proxyserver.listen_addrs()}:
            with contextlib.suppress(OSError):  # a proxy still works in a home that cannot be written
                self._notes.append(running.announce(port, ctx.options.started_as))

    def done(self) -> None:
        for note in self._notes:
            with contextlib.suppress(OSError):
                note.unlink()
