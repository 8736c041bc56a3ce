"""One diskcache folder that threads and processes share, and that may be locked, damaged or removed at any time."""

import contextlib
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import diskcache
from diskcache.core import DBNAME

from headroom.cache.tables import StoreError, make_private

logger = logging.getLogger(__name__)

_WAIT_S = 1.0
_BRIEF_WAIT_S = 0.01
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class _NoFiles(diskcache.Disk):  # type: ignore[misc]
    def remove(self, file_path: str) -> None:
        """Every value is in the database, where it is written atomically. A row that names a file is not ours."""


class Cache(diskcache.Cache):  # type: ignore[misc]
    """Read values through `connection`: `get` would unpickle whatever someone has put in the file.

    All threads take turns on that one connection. Each further one would find its cache void after every write.
    """

    def __init__(self, folder: Path, connection: sqlite3.Connection, settings: Mapping[str, object]) -> None:
        self.connection = connection
        # diskcache would set the page size too late, and wait a minute for a lock. This fails first.
        connection.executescript("PRAGMA page_size = 2048; PRAGMA auto_vacuum = FULL")
        # The triggers keep `len`, which nothing asks for, at the price of one more page in every write.
        connection.setconfig(sqlite3.SQLITE_DBCONFIG_ENABLE_TRIGGER, False)
        super().__init__(folder, disk=_NoFiles, **settings)

    @property
    def _con(self) -> sqlite3.Connection:
        return self.connection

    def cull_some(self, now: float, most_rows: int, most_bytes: int) -> bool:
        """One short step of `cull`, by the given time. Returns whether there may be more to remove."""
        with self._transact() as (sql, cleanup):
            for _ in range(most_rows):
                changes = self.connection.total_changes
                self._cull(now, sql, cleanup, limit=1)
                if self.connection.total_changes == changes:
                    return False
                [free_pages] = sql("PRAGMA freelist_count").fetchone()
                if free_pages * self._page_size >= most_bytes:
                    break
        return True


class Database:
    def __init__(self, folder: Path, settings: Mapping[str, object]) -> None:
        self._file = folder / DBNAME
        self._settings = settings
        self._cache: Cache | None = None
        self._inode = 0
        self._wait_s = _WAIT_S
        self._lock = threading.Lock()
        self._pid = os.getpid()

    @contextlib.contextmanager
    def opened(self, may_create: bool = True) -> Iterator[Cache]:
        """Each statement commits by itself. Raises StoreError."""
        if self._pid != os.getpid():  # neither a connection nor a lock can cross a fork
            self._pid = os.getpid()
            self._lock = threading.Lock()
            self._close()
        if not self._lock.acquire(timeout=3 * _WAIT_S):
            raise StoreError(f"{self._file} is busy")
        try:
            cache = self._open(may_create)
            changes = cache.connection.total_changes
            yield cache
            if self._wait_s < _WAIT_S and cache.connection.total_changes != changes:
                self._set_wait(_WAIT_S)
        except (diskcache.Timeout, sqlite3.Error, OSError) as error:
            # The cause hides behind diskcache's Timeout, and behind its rollback, which fails on a full disk.
            cause = error.__context__ if isinstance(error.__context__, sqlite3.Error) else error
            self._recover(getattr(cause, "sqlite_errorcode", 0) & 0xFF)
            raise StoreError(f"{self._file}: {cause}") from None
        finally:
            self._lock.release()

    def read[Result](self, reader: Callable[[sqlite3.Connection], Result], if_blank: Result) -> Result:
        """diskcache writes when it opens, but a full, locked or read-only store still holds past decisions."""
        with contextlib.suppress(StoreError), self.opened() as cache:
            return reader(cache.connection)
        try:
            if not self._file.exists() or not self._file.stat().st_size:
                return if_blank
            has_log = self._file.with_name(f"{DBNAME}-wal").exists()
            with self._second_connection("mode=ro" if has_log else "immutable=1") as connection:
                return reader(connection)
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"{self._file}: {error}") from None

    def checkpoint(self) -> None:
        """Move the log into the file. That waits for the disk, but keeps nobody else waiting."""
        with contextlib.suppress(sqlite3.Error), self._second_connection("mode=rw") as connection:
            for _ in range(3):  # the log starts afresh only if none of it is left, and each pass is shorter
                connection.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def _second_connection(self, mode: str) -> contextlib.closing[sqlite3.Connection]:
        return contextlib.closing(sqlite3.connect(f"{self._file.absolute().as_uri()}?{mode}", _WAIT_S, uri=True))

    def _open(self, may_create: bool) -> Cache:
        if self._cache is not None and self._inode == _inode_of(self._file):
            return self._cache
        if not may_create:
            raise FileNotFoundError("it is not open")
        if self._cache is not None:
            logger.warning("Headroom's store was removed: %s. Conversations that used it reset.", self._file)
            self._close()
        make_private(self._file.parent)
        if not self._file.exists():
            self._file.touch(mode=0o600)  # SQLite gives its side files the same mode
        self._inode = _inode_of(self._file)
        connection = sqlite3.connect(self._file, self._wait_s, isolation_level=None, check_same_thread=False)
        try:
            self._cache = Cache(self._file.parent, connection, self._settings)
        except BaseException:
            connection.close()  # while a read-only one stays open, SQLite makes every later one read-only too
            raise
        self._set_wait(_WAIT_S)
        return self._cache

    def _close(self) -> None:
        if self._cache is not None:
            self._cache.connection.close()
        self._cache = None

    def _set_wait(self, wait_s: float) -> None:
        """Once a wait for the lock has been in vain, nothing waits long again until a write has succeeded."""
        self._wait_s = wait_s
        if self._cache is not None:
            self._cache.connection.execute(f"PRAGMA busy_timeout = {int(wait_s * 1000)}")

    def _recover(self, code: int) -> None:
        if code == sqlite3.SQLITE_BUSY:
            self._set_wait(_BRIEF_WAIT_S)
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
