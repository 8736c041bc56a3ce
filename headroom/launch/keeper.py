"""Keeps a proxy running for as long as anything needs it, and no longer.

`python -m headroom.launch.keeper LOG PORTS OPTIONS` does so as the `Child` of a `Sidecar`. The owner's last words are
the ids of the processes that hold the address without showing it.
"""

import contextlib
import os
import select
import sys
import time
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

import psutil

from headroom.launch import dependants
from headroom.launch.child import Child

PROXY = "headroom.launch.serve"

_TICK_S = 0.5
_RECHECK_S = 0.05
_LONGEST_WAIT_S = 10


class Keeper:
    def __init__(self, launch: Callable[[], Child], on_ready: Callable[[int], None] = lambda _: None) -> None:
        self._launch = launch
        self._on_ready = on_ready
        self._failures = 0
        self.proxy = launch()
        self.ready = self._await_start()

    def _await_start(self) -> bool:
        pids = self.proxy.proxies_ready()
        for pid in pids:
            self._on_ready(pid)
        self._failures = 0 if pids else self._failures + 1
        return bool(pids)

    def tend(self, *also: int) -> bool:
        """Wait a moment, and start the proxy again if it has ended. True if a descriptor in `also` can be read."""
        readable = select.select([self.proxy.line.fileno(), *also], [], [], _TICK_S)[0]
        if self.proxy.line.fileno() in readable:  # it says nothing after its start, so this is its end
            self.proxy.stop()
            time.sleep(min(self._failures, _LONGEST_WAIT_S))
            self.proxy = self._launch()
            self.ready = self._await_start()
        return any(each in readable for each in also)

    def linger(
        self, ports: Collection[int], heirs: Iterable[psutil.Process], until: Callable[[], bool] = lambda: False
    ) -> None:
        """Go on while any process holds the address. Looking at all processes costs more than watching a few."""
        holders = list(heirs)
        while not until():
            if not any(map(dependants.is_alive, holders)) and not (holders := self._holders(ports)):
                return
            self.tend()

    def _holders(self, ports: Collection[int]) -> list[psutil.Process]:
        ours = psutil.Process().children()
        for _ in range(2):  # a daemon that forks and exits can slip through one pass
            if found := [process for process in dependants.find(ports) if process not in ours]:
                return found
            time.sleep(_RECHECK_S)
        return []


def _report(pid: int) -> None:
    with contextlib.suppress(OSError):  # the owner has gone
        os.write(0, b"%d\n" % pid)


def _last_words() -> list[int]:
    with contextlib.suppress(OSError):
        return [int(pid) for pid in os.read(0, 65536).split()]
    return []


def main(log: str, ports: str, *arguments: str) -> None:
    keeper = Keeper(lambda: Child(PROXY, arguments, os.environ, Path(log)), _report)
    if keeper.ready:
        while not keeper.tend(0):
            pass
        keeper.linger([int(port) for port in ports.split()], dependants.with_ids(_last_words()))
    keeper.proxy.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
