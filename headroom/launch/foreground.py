"""Runs a command so that shells and supervisors cannot tell that we stand in between."""

import contextlib
import os
import resource
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn

_KEYS = {signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP}  # a terminal sends these to the command as well as to us
_PASSED_ON = _KEYS | {signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGCONT}
_AWAITED = _PASSED_ON | {signal.SIGCHLD}


def run(command: Sequence[str], environment: Mapping[str, str], on_child_event: Callable[[], None]) -> int:
    """The command's exit code, or minus the signal that killed it. Raises OSError if it cannot start.

    Signals stay blocked afterwards, so that a second Ctrl-C does not cut our own ending short.
    """
    signal.signal(signal.SIGCHLD, lambda *_: None)  # macOS discards it otherwise
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
    pid = os.posix_spawnp(command[0], list(command), environment, setsigmask=mask, setsigdef=ignored_by_python)
    while True:
        number, already_has_it = _next_signal(pid)
        if number != signal.SIGCHLD:
            if not already_has_it:
                os.kill(pid, number)
            continue
        if (status := _news_of(pid)) is None:
            on_child_event()
        elif not os.WIFSTOPPED(status):
            return os.waitstatus_to_exitcode(status)
        elif _is_foreground_job() and signal.SIGCONT not in signal.sigpending():
            _suffer(os.WSTOPSIG(status))  # the shell takes the terminal back only when we stop too


def _news_of(pid: int) -> int | None:
    """Its wait status, if it has ended or stopped. Other children, such as adopted orphans, are reaped on the way."""
    status = None
    with contextlib.suppress(ChildProcessError):
        while (changed := os.waitpid(-1, os.WNOHANG | os.WUNTRACED))[0]:
            if changed[0] == pid:
                status = changed[1]
    return status


def exit_like(code: int) -> NoReturn:
    """End as the command did. A shell stops a loop only if its child really died of the Ctrl-C."""
    if code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # ours would overwrite the command's
        _suffer(-code)
    sys.exit(code if code >= 0 else 128 - code)


def _next_signal(pid: int) -> tuple[int, bool]:
    """The signal, and whether it went to our whole process group: from the terminal, or from the command itself."""
    if sys.platform == "darwin":  # it does not say who sent a signal
        number = signal.sigwait(_AWAITED)
        return number, number in _KEYS and _is_foreground_job()
    info = signal.sigwaitinfo(_AWAITED)
    return info.si_signo, info.si_pid == pid or (info.si_signo in _KEYS and info.si_code > 0)  # > 0: the kernel


def _is_foreground_job() -> bool:
    with contextlib.suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _suffer(number: int) -> None:
    with contextlib.suppress(OSError):  # SIGKILL and SIGSTOP have no other action
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)  # while still blocked, so that it merges with one that is waiting
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.pthread_sigmask(signal.SIG_UNBLOCK, [number]))
