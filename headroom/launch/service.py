"""The always-on service: `python -m headroom.launch.service HOME`.

It keeps one proxy on the port that `headroom enable` recorded. When that record or Headroom's code changes, the proxy
makes way for a new one as soon as no request is open. Once the record is gone, the service stays for the processes
that still hold its address, and then ends.
"""

import contextlib
import fcntl
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil

import headroom
from headroom.config import ConfigError, home
from headroom.launch import dependants, logins, setup, trust
from headroom.launch.child import Child
from headroom.launch.keeper import PROXY, Keeper
from headroom.launch.setup import Setup

_CODE_CHECK_S = 3
_LOGIN_CHECK_S = 0.2


def log() -> Path:
    return home() / "logs/service.log"


def _lock_file() -> Path:
    return setup.folder() / "pid"


def process() -> psutil.Process | None:
    """The service, which is the parent of its proxy."""
    with contextlib.suppress(OSError, ValueError, psutil.Error), _lock_file().open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return psutil.Process(int(lock.read()))
    return None


def has_proxy() -> bool:
    """Whether it has a proxy that runs or is starting. It has none while it waits for a password."""
    with contextlib.suppress(psutil.Error):
        return bool((service := process()) and service.children())
    return False


def refresh_bundles(enabled: Setup) -> None:
    """Bring the bundles up to date with the CA and the system's roots. Agents' settings name them, so names stay."""
    trust.create_authority()
    for name, bundle in trust.client_variables(enabled.environment).items():
        draft = setup.bundle(name).with_suffix(f".{os.getpid()}")
        Path(shutil.copy(bundle, draft)).replace(setup.bundle(name))


def _code() -> list[tuple[Path, float]]:
    """Changes with any upgrade, whether by an installer or by git."""
    with contextlib.suppress(OSError):
        return [(path, path.stat().st_ctime) for path in sorted(Path(headroom.__file__).parent.rglob("*.py"))]
    return []


def _new_code_loads() -> bool:
    """An upgrade may be half done, or Headroom uninstalled. The old proxy is then better than none."""
    check = [sys.executable, "-P", "-c", f"import {PROXY}, headroom.mitm.script"]
    with contextlib.suppress(OSError):
        return subprocess.run(check, capture_output=True).returncode == 0
    return False


class _Service:
    def __init__(self, enabled: Setup, inbox: logins.Inbox) -> None:
        self._wanted = enabled
        self._inbox = inbox
        self._checked = time.monotonic()
        self._keeper = Keeper(self._launch)

    def _launch(self) -> Child:
        self._serving = self._wanted
        self._code = self._code_seen = _code()
        with contextlib.suppress(OSError):  # on a full disk, those that are there will do
            refresh_bundles(self._serving)
        arguments = [
            f"--listen-port={self._serving.port}",
            "--set=started_as=service",
            f"--set=last_good_settings={setup.folder() / 'settings.json'}",
            *(f"--set=gateway_hosts={host}" for host in self._serving.hosts),
        ]
        inherited = {name: value for name, value in os.environ.items() if name not in setup.recorded(os.environ)}
        return Child(PROXY, arguments, inherited | self._serving.environment | {"HEADROOM_HOME": str(home())}, log())

    def run(self) -> None:
        while self._is_enabled():
            while self._is_enabled():
                if not self._serving.serves_like(self._wanted) or self._was_upgraded():
                    self._keeper.proxy.tell("make way")
                    self._serving = self._wanted
                self._keeper.tend()
            self._keeper.linger([self._serving.port], dependants.with_ids(setup.heirs()), until=self._is_enabled)
        self._keeper.proxy.stop()

    def _is_enabled(self) -> bool:
        with contextlib.suppress(ConfigError, OSError):  # a damaged record is no reason to strand the agents
            if (enabled := setup.load()) is None:
                return False
            if not (whole := self._inbox.complete(enabled)).withheld:
                self._wanted = whole
        return True

    def _was_upgraded(self) -> bool:
        if time.monotonic() - self._checked < _CODE_CHECK_S:
            return False
        self._checked = time.monotonic()
        before = self._code_seen
        self._code_seen = _code()
        if not before or before != self._code_seen or before == self._code:
            return False
        self._code = before
        return _new_code_loads()


def _with_logins(inbox: logins.Inbox) -> Setup | None:
    """The record, once it is whole, or None once it is gone. A proxy without its login could only fail each request."""
    while (enabled := setup.load()) and (enabled := inbox.complete(enabled)).withheld:
        time.sleep(_LOGIN_CHECK_S)
    return enabled


def main(home_folder: str) -> None:
    os.environ["HEADROOM_HOME"] = home_folder
    if setup.load() is None:
        return
    os.chdir(home())
    with open(_lock_file(), "a", opener=lambda path, flags: os.open(path, flags, 0o600)) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            sys.exit("Headroom's service is already running.")
        lock.truncate(0)
        print(os.getpid(), file=lock, flush=True)
        inbox = logins.Inbox()
        if enabled := _with_logins(inbox):
            _Service(enabled, inbox).run()
        setup.remove_folder()


if __name__ == "__main__":
    main(*sys.argv[1:])
