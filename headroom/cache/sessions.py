"""A small file for each of a client's sessions, so that a status line can say at once how that session is doing.

`headroom statusline` imports this, and has no time even for pathlib, typing or dataclasses.
"""

import contextlib
import fcntl
import json
import os
import time

from headroom.keys import digest
from headroom.places import home_folder

FOLDER = "sessions-v1"
_LIFETIME_S = 30 * 24 * 3600
_MOST_BYTES = 65_536
_KEPT_ANYWAY = 200  # the newest, so that a wrong clock removes none that is in use


class Session:
    def __init__(
        self,
        noted: float = 0,
        saved_usd: float | None = None,
        saved_tokens: int = 0,
        warm_until: float = 0,
        alone: str = "",
    ) -> None:
        self.noted = float(noted)  # when a request last ended
        self.saved_usd = None if saved_usd is None else float(saved_usd)  # net; None while no price is known
        self.saved_tokens = int(saved_tokens)
        self.warm_until = float(warm_until)  # when the main conversation's cache expires; 0 if unknown
        self.alone = str(alone)  # why the main conversation is left alone


def read(session_id: str, home: os.PathLike[str] | None = None) -> Session | None:
    try:
        with open(_file(session_id, home), "rb", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            return _parse(file.read())
    except OSError:
        return None


def _parse(content: bytes) -> Session | None:
    try:
        return Session(**json.loads(content.decode()))
    except (TypeError, ValueError):
        return None


def note(
    session_id: str,
    *,
    saved_usd: float | None = None,
    saved_tokens: int = 0,
    warm_until: float | None = None,
    alone: str | None = None,
    home: os.PathLike[str] | None = None,
) -> None:
    """Add a request's saving to its session's. What is None stays as it was. Raises OSError."""
    descriptor = _open(_file(session_id, home))
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        before = os.read(descriptor, _MOST_BYTES)
        session = _parse(before) or Session()
        session.noted = time.time()
        session.saved_tokens += saved_tokens
        if saved_usd is not None:
            session.saved_usd = (session.saved_usd or 0.0) + saved_usd
        if warm_until is not None:
            session.warm_until = warm_until
        if alone is not None:
            session.alone = alone
        # In place, since replacing or truncating a file makes ext4 write it out at once, which takes a millisecond.
        os.pwrite(descriptor, json.dumps(vars(session)).encode().ljust(len(before)), 0)
    finally:
        os.close(descriptor)


def _open(path: str) -> int:
    try:
        return os.open(path, os.O_RDWR)
    except FileNotFoundError:
        _make_room(os.path.dirname(path))
        return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)


def _file(session_id: str, home: os.PathLike[str] | None) -> str:
    return os.path.join(home or home_folder(), FOLDER, f"{digest(session_id)}.json")


def _make_room(folder: str) -> None:
    from pathlib import Path

    from headroom.cache.tables import make_private

    make_private(Path(folder))
    files = [file for file in os.scandir(folder) if file.name.endswith(".json")]
    if len(files) <= _KEPT_ANYWAY:
        return
    with contextlib.suppress(FileNotFoundError):  # another proxy is doing the same
        ages = sorted((time.time() - file.stat().st_mtime, file.path) for file in files)
        for age, path in ages[_KEPT_ANYWAY:]:
            if age > _LIFETIME_S:
                os.remove(path)
