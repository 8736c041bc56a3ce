"""The user's processes that hold a proxy's address, and would break if it ended."""

import contextlib
import ctypes
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator

import psutil

_PR_SET_CHILD_SUBREAPER = 36


def own_processes() -> Iterator[psutil.Process]:
    """This user's, but for the one that asks."""
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            if pid != os.getpid() and process.uids().real == os.getuid():
                yield process


def variables(process: psutil.Process) -> dict[str, str]:
    """Those that it started with. Empty if it hides or has overwritten them, as ssh-agent and many servers do."""
    with contextlib.suppress(psutil.Error, OSError):
        return process.environ()
    return {}


def arguments(process: psutil.Process) -> list[str]:
    with contextlib.suppress(psutil.Error, OSError):
        return process.cmdline()
    return []


def is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def with_ids(pids: Collection[int]) -> list[psutil.Process]:
    return [process for process in own_processes() if process.pid in pids]


def find(ports: Collection[int], heirs: Iterable[psutil.Process] = ()) -> list[psutil.Process]:
    """Those whose variables name one of these ports, and the `heirs`, which are known to hold one anyway."""
    # http://127.0.0.1:8787/v1
    address = re.compile(rf"(127\.0\.0\.1|localhost):({'|'.join(map(str, ports))})\b")
    found = [each for each in own_processes() if ports and address.search(" ".join(variables(each).values()))]
    return [process for process in dict.fromkeys([*found, *heirs]) if is_alive(process)]


def names(processes: Iterable[psutil.Process]) -> str:
    """Such as "tmux: server (812), bash (813)"."""
    found: dict[str, int] = {}
    for process in processes:
        with contextlib.suppress(psutil.Error):
            found.setdefault(process.name(), process.pid)
    return ", ".join(f"{name} ({pid})" for name, pid in found.items())


def adopt_orphans() -> None:
    """From now on, daemons that our children start remain our descendants. Only Linux can do that."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def unreadable_descendants() -> list[psutil.Process]:
    return [each for each in psutil.Process().children(recursive=True) if is_alive(each) and not variables(each)]
