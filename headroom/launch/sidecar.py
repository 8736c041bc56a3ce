"""A proxy for one command. It ends with the command, unless a process that inherited its address lives on."""

import contextlib
import os
import socket
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Self

import click
import psutil

from headroom.launch import dependants
from headroom.launch.child import Child, end_of

_LOGS_KEPT = 20
_REVIVALS = 5
_STRAGGLERS_S = 0.5  # an agent's helpers end a moment after it


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Sidecar:
    """`arguments` are mitmproxy's, and `ports` are those that other processes are told of."""

    def __init__(
        self, arguments: Sequence[str], environment: Mapping[str, str], home: Path, ports: Collection[int] = ()
    ) -> None:
        self.log = home / "logs" / f"proxy-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
        self.pids: list[int] = []  # of the proxy, and of each that took its place
        self.stays_for: list[psutil.Process] = []
        self._revivals = 0
        self._ports = ports
        self._environment = environment
        self._arguments = [str(self.log), " ".join(map(str, ports)), "--set=started_as=wrap", *arguments]

    def __enter__(self) -> Self:
        for old in sorted(self.log.parent.glob("proxy-*.log"), reverse=True)[_LOGS_KEPT - 1 :]:
            old.unlink(missing_ok=True)
        self._launch()
        self.pids += self._keeper.proxies_ready()
        if not self.pids:
            self._keeper.stop()
            raise click.ClickException(f"The proxy did not start. Its log is {self.log}:\n{end_of(self.log)}")
        return self

    def __exit__(self, *_: object) -> None:
        self.pids += self._keeper.proxies_ready(wait=False)
        heirs = dependants.unreadable_descendants() if self._ports else []
        deadline = time.monotonic() + _STRAGGLERS_S
        while (holders := dependants.find(self._ports, heirs)) and time.monotonic() < deadline:
            time.sleep(0.05)
        self.stays_for = holders
        if holders:
            self._keeper.tell(" ".join(str(heir.pid) for heir in heirs))
        else:
            self._keeper.stop()

    def revive(self) -> None:
        """The keeper starts a dead proxy again, and this a dead keeper. The ledger lets conversations go on."""
        if not self._keeper.is_running() and self._revivals < _REVIVALS:
            self._revivals += 1
            self._keeper.stop()
            with contextlib.suppress(OSError):
                self._launch()
                self.pids += self._keeper.proxies_ready()

    def _launch(self) -> None:
        self._keeper = Child("headroom.launch.keeper", self._arguments, self._environment, self.log)
