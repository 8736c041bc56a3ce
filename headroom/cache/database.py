"""One SQLite file that several threads and processes share, and that may be locked, damaged or removed at any time."""

import contextlib
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from headroom.cache.tables import StoreError, make_private

logger = logging.getLogger(__name__)

_WAIT_S = 1.0
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_PRAGMAS = """
    PRAGMA synchronous = NORMAL;  -- a commit survives the process, and does not wait for the disk
    PRAGMA cache_size = -1000;  -- kilobytes
    PRAGMA wal_autocheckpoint = 8000;  -- only if `checkpoint` falls behind
    PRAGMA journal_size_limit = 8000000;
"""


class Database:
    """All threads take turns on one connection: each further one would find its cache void after every write."""

    def __init__(self, file: Path, prepare: Callable[[sqlite3.Connection], None]) -> None:
        """`prepare` is given each new connection."""
        self._file, self._prepare = file, prepare
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        self._was_locked = False
        self._lock = threading.Lock()
        self._pid = os.getpid()

    @property
    def is_open(self) -> bool:
        return self._connection is not None and self._inode == _inode_of(self._file)

    @contextlib.contextmanager
    def connected(self) -> Iterator[sqlite3.Connection]:
        """Each statement commits by itself. Raises StoreError."""
        if self._pid != os.getpid():  # neither a connection nor a lock can cross a fork
            self._pid = os.getpid()
            self._lock = threading.Lock()
            self._close()
        if not self._lock.acquire(timeout=3 * _WAIT_S):
            raise StoreError(f"{self._file} is busy")
        try:
            connection = self._open()
            changes = connection.total_changes
            yield connection
            if self._was_locked and connection.total_changes != changes:
                self._set_locked(False)
        except (sqlite3.Error, OSError) as error:
            self._recover(getattr(error, "sqlite_errorcode", 0) & 0xFF)
            raise StoreError(f"{self._file}: {error}") from None
        finally:
            self._lock.release()

    @contextlib.contextmanager
    def read_only(self) -> Iterator[sqlite3.Connection]:
        """For a file that `connected` cannot open, since that writes beside it. Raises StoreError."""
        has_log = self._file.with_name(f"{self._file.name}-wal").exists()
        try:
            with self._second_connection("mode=ro" if has_log else "immutable=1") as connection:
                yield connection
        except sqlite3.Error as error:
            raise StoreError(f"{self._file}: {error}") from None

    @property
    def is_blank(self) -> bool:
        try:
            return not self._file.exists() or not self._file.stat().st_size
        except OSError as error:
            raise StoreError(f"{self._file}: {error.strerror}") from None

    def checkpoint(self) -> None:
        """Move the log into the file. That waits for the disk, but keeps nobody else waiting."""
        with contextlib.suppress(sqlite3.Error), self._second_connection("mode=rw") as connection:
            for _ in range(3):  # the log starts afresh only if none of it is left, and each pass is shorter
                connection.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def _second_connection(self, mode: str) -> contextlib.closing[sqlite3.Connection]:
        return contextlib.closing(sqlite3.connect(f"{self._file.absolute().as_uri()}?{mode}", _WAIT_S, uri=True))

    def _open(self) -> sqlite3.Connection:
        if self._connection and not self.is_open:
            logger.warning("Headroom's store was removed: %s. Conversations that used it reset.", self._file)
            self._close()
        if self._connection is None:
            make_private(self._file.parent)
            if not self._file.exists():
                self._file.touch(mode=0o600)  # SQLite gives its side files the same mode
            self._inode = _inode_of(self._file)
            self._connection = sqlite3.connect(
                self._file, isolation_level=None, check_same_thread=False, cached_statements=32
            )
            try:
                self._set_locked(self._was_locked)
                self._connection.executescript(_PRAGMAS)
                self._prepare(self._connection)
            except BaseException:
                self._close()
                raise
        return self._connection

    def _close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _set_locked(self, locked: bool) -> None:
        """Once a wait has been in vain, nothing waits long again until a write has succeeded."""
        self._was_locked = locked
        if self._connection:
            self._connection.execute(f"PRAGMA busy_timeout = {10 if locked else int(_WAIT_S * 1000)}")

    def _recover(self, code: int) -> None:
        if code == sqlite3.SQLITE_BUSY:
            self._set_locked(True)
        elif code == sqlite3.SQLITE_READONLY:
            self._close()  # it would stay read-only, whatever became of the file
        elif code in _DAMAGE:
            self._close()
            self._set_aside()

    def _set_aside(self) -> None:
        folder = self._file.parent
        with contextlib.suppress(OSError):
            if self._inode == _inode_of(self._file):  # or another process has done so
                kept = folder.rename(folder.with_name(f"{folder.name}.damaged-{time.time_ns()}"))
                logger.warning(
                    "Headroom's store was damaged, and is kept as %s. Conversations that used it reset.", kept
                )


def _inode_of(file: Path) -> int:
    try:
        return file.stat().st_ino
    except FileNotFoundError:
        return 0
