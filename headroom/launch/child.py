"""A process of Headroom's own, with a socket to its owner as standard input and a log as standard output.

The child writes the id of each proxy that is ready, on a line of its own. The system closes the owner's end when the
owner dies, even by kill -9, so the child always learns of that.
"""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from headroom.cache.tables import make_private

_START_S = 60
_STOP_S = 8
_LOG_BYTES = 1_000_000


def command(module: str, *arguments: str) -> list[str]:
    # -P: a folder named headroom in the agent's project must not be imported in our place.
    return [sys.executable, "-P", "-u", "-m", module, *arguments]


def end_of(log: Path) -> str:
    with contextlib.suppress(OSError):
        return "\n".join(log.read_text(errors="replace").splitlines()[-8:])
    return ""


class Child:
    def __init__(self, module: str, arguments: Sequence[str], environment: Mapping[str, str], log: Path) -> None:
        """Anyone on the machine can read `arguments`, so they hold no secret."""
        make_private(log.parent)
        self.line, other_end = socket.socketpair()
        with other_end, open(log, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
            if output.tell() > _LOG_BYTES:  # a proxy trims its own log, but not if it cannot start
                output.truncate(0)
            self._process = subprocess.Popen(
                command(module, *arguments),
                env=environment,
                stdin=other_end.fileno(),
                stdout=output,
                stderr=output,
                start_new_session=True,  # out of reach of the terminal's Ctrl-C and Ctrl-Z
                preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, []),
            )

    def is_running(self) -> bool:
        return self._process.poll() is None

    def proxies_ready(self, wait: bool = True) -> list[int]:
        """Those that it has reported since the last call. Empty if it has ended instead."""
        self.line.settimeout(_START_S if wait else 0)
        with contextlib.suppress(OSError):
            return [int(pid) for pid in self.line.recv(65536).split()]
        return []

    def tell(self, message: str) -> None:
        with contextlib.suppress(OSError):
            self.line.sendall(f"{message}\n".encode())

    def stop(self) -> None:
        self.line.close()
        try:
            self._process.wait(_STOP_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
