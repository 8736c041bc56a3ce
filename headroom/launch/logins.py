"""Gives the service the passwords that stand only in the user's shell, without writing them to disk.

The record holds such a URL without its login. `headroom enable` writes the whole URL into a named pipe, and the service
keeps it in memory. After a reboot the service therefore waits for `headroom enable --start`.
"""

import contextlib
import io
import json
import os
from collections.abc import Mapping
from pathlib import Path

import msgspec

from headroom.cache import running
from headroom.launch import dependants, setup
from headroom.launch.setup import Setup
from headroom.urls import without_login


def among(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables whose URL holds a login."""
    urls = {name: url for name, url in variables.items() if name.upper().endswith(("_PROXY", "_URL", "_STORE"))}
    return {name: url for name, url in urls.items() if without_login(url) != url}


def _for(enabled: Setup, variables: Mapping[str, str]) -> dict[str, str]:
    """A login is only ever used for the server that it was given for."""
    wanted = {name: url for name, url in among(variables).items() if name in enabled.withheld}
    return {name: url for name, url in wanted.items() if without_login(url) == enabled.environment.get(name)}


def completed(enabled: Setup, variables: Mapping[str, str]) -> Setup:
    """The record, with the logins that `variables` have for it. The others stay `withheld`."""
    found = _for(enabled, variables)
    lacking = [name for name in enabled.withheld if name not in found]
    return msgspec.structs.replace(enabled, environment=enabled.environment | found, withheld=lacking)


def in_force() -> Setup | None:
    """The record, with the logins that the service's proxy works with. None unless Headroom is enabled."""
    enabled = setup.load()
    if enabled and enabled.withheld and (proxy := running.on_port(enabled.port)):
        for process in dependants.with_ids([proxy.pid]):
            return completed(enabled, dependants.variables(process))
    return enabled


def request(enabled: Setup) -> str:
    return (
        f"Headroom's service needs the password in {', '.join(enabled.withheld)}, which is not kept on disk. Run "
        "`headroom enable --start` in a shell that has it, or `headroom enable` if that variable has changed."
    )


def _pipe() -> Path:
    return setup.folder() / "logins"


def hand_over(enabled: Setup, variables: Mapping[str, str]) -> None:
    """Does nothing unless the service is listening."""
    if found := _for(enabled, variables):
        with contextlib.suppress(OSError), os.fdopen(os.open(_pipe(), os.O_WRONLY | os.O_NONBLOCK), "w") as pipe:
            pipe.write(f"{json.dumps(found)}\n")


class Inbox:
    """The service's end of the pipe."""

    def __init__(self) -> None:
        self._logins: dict[str, str] = {}
        self._reader: io.RawIOBase | io.BytesIO = io.BytesIO()
        with contextlib.suppress(OSError):  # some file systems have no pipes, and most users no password
            _pipe().unlink(missing_ok=True)
            os.mkfifo(_pipe(), 0o600)
            self._reader = io.FileIO(os.open(_pipe(), os.O_RDWR | os.O_NONBLOCK))

    def complete(self, enabled: Setup) -> Setup:
        for line in (self._reader.read() or b"").splitlines():
            with contextlib.suppress(msgspec.DecodeError):
                self._logins |= msgspec.json.decode(line, type=dict[str, str])
        return completed(enabled, self._logins)
