"""A proxy process that belongs to one command, and never outlives it."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import click

from headroom.cache.tables import make_private

_START_S = 60
_STOP_S = 5
_RESTARTS = 5
_LOGS_KEPT = 20


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Sidecar:
    """`arguments` are mitmproxy's. Anyone on the machine can read them, so they hold no secret."""

    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str], home: Path) -> None:
        self._arguments, self._environment = arguments, environment
        self.log = home / "logs" / f"proxy-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
        self.pids: list[int] = []

    def __enter__(self) -> Self:
        make_private(self.log.parent)
        for old in sorted(self.log.parent.glob("proxy-*.log"), reverse=True)[_LOGS_KEPT - 1 :]:
            old.unlink(missing_ok=True)
        self._launch()
        with contextlib.ExitStack() as on_failure:
            on_failure.push(self)
            if not self._became_ready():
                ending = "\n".join(self.log.read_text(errors="replace").splitlines()[-8:])
                raise click.ClickException(f"The proxy did not start. Its log is {self.log}:\n{ending}")
            on_failure.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._lifeline.close()
        try:
            self._process.wait(_STOP_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def revive(self) -> None:
        """Start the proxy again, on the same ports, if it has died. The ledger lets conversations go on."""
        if self._process.poll() is not None and len(self.pids) <= _RESTARTS:
            self._lifeline.close()
            with contextlib.suppress(OSError):
                self._launch()

    def _launch(self) -> None:
        # The system closes our end of the lifeline when we die, even by kill -9.
        self._lifeline, other_end = socket.socketpair()
        with other_end, open(self.log, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600)) as log:
            self._process = subprocess.Popen(
                # -P: a folder named headroom in the agent's project must not be imported in our place.
                [sys.executable, "-P", "-u", "-m", "headroom.launch.serve", *self._arguments],
                env=self._environment,
                stdin=other_end.fileno(),
                stdout=log,
                stderr=log,
                start_new_session=True,  # out of reach of the terminal's Ctrl-C and Ctrl-Z
                preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, []),
            )
        self.pids.append(self._process.pid)

    def _became_ready(self) -> bool:
        self._lifeline.settimeout(_START_S)
        try:
            return bool(self._lifeline.recv(1))
        except OSError:
            return False
