"""A table in a diskcache folder, safe for several threads and processes."""

import contextlib
import logging
import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import diskcache
from diskcache.core import DBNAME, MODE_RAW

from headroom.cache.tables import LIFETIME_S, StoreError, make_private

logger = logging.getLogger(__name__)

_WAIT_S = 1.0
_CULL_BYTES = 1_000_000
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class _BytesOnly(diskcache.Disk):  # type: ignore[misc]
    """Never pickles, and keeps every value in the database, where it is written atomically."""

    def store(self, value: bytes, read: bool, key: object = None) -> tuple[int, int, None, bytes]:
        return 0, MODE_RAW, None, value

    def fetch(self, mode: int, filename: str | None, value: object, read: bool) -> bytes:
        if mode != MODE_RAW or not isinstance(value, bytes):
            raise OSError("not written by Headroom")  # diskcache reports a miss
        return value

    def remove(self, file_path: str) -> None:
        """A row that names a file was not written by Headroom."""


class _Cache(diskcache.Cache):  # type: ignore[misc]
    def __init__(self, folder: Path, settings: Mapping[str, Any]) -> None:
        try:
            super().__init__(folder, _WAIT_S, _BytesOnly, **settings)
        except BaseException:
            self.close()  # while one read-only connection stays open, SQLite makes every later one read-only too
            raise


class DiskTable:
    def __init__(self, folder: Path, size_limit: int | None) -> None:
        self._file = folder / DBNAME
        self._settings: dict[str, Any] = {"sqlite_mmap_size": 0, "sqlite_cache_size": 256, "cull_limit": 0}
        if size_limit is None:
            self._settings |= {"eviction_policy": "none"}
        else:
            self._settings |= {"eviction_policy": "least-recently-used", "size_limit": size_limit}
        self._cache: diskcache.Cache | None = None
        self._cull_interval = _CULL_BYTES if size_limit is None else min(_CULL_BYTES, size_limit // 20)
        self._until_cull = 0
        self._inode = 0
        self._was_locked = False
        self._opening = threading.Lock()
        self._writing = threading.Lock()  # SQLite's own wait for a lock sleeps for milliseconds

    def get(self, keys: Collection[str]) -> dict[str, bytes]:
        try:
            with self._errors():
                cache = self._open()
                return {key: value for key in keys if (value := cache.get(key)) is not None}
        except StoreError:
            with self._errors():
                return self._get_without_writing(keys)

    def add(self, entries: Mapping[str, bytes]) -> dict[str, bytes]:
        with self._transaction(sum(map(len, entries.values()))) as cache:
            taken = {}
            for key, value in entries.items():
                if not cache.add(key, value, expire=LIFETIME_S):
                    if (held := cache.get(key)) is None:  # not written by Headroom
                        cache.set(key, value, expire=LIFETIME_S)
                    else:
                        taken[key] = held
            return taken

    def put(self, entries: Mapping[str, bytes]) -> None:
        with self._transaction(sum(map(len, entries.values()))) as cache:
            for key, value in entries.items():
                cache.set(key, value, expire=LIFETIME_S)

    def touch(self, keys: Collection[str]) -> None:
        with self._transaction() as cache:
            for key in keys:
                cache.touch(key, expire=LIFETIME_S)

    @contextlib.contextmanager
    def _transaction(self, size: int = 0) -> Iterator[diskcache.Cache]:
        if not self._writing.acquire(timeout=3 * _WAIT_S):
            raise StoreError(f"{self._file} is busy")
        try:
            with self._errors():
                cache = self._open()
                if self._was_locked:
                    self._wait_for_lock()
                with cache.transact():
                    yield cache
                self._until_cull -= size
                if self._until_cull <= 0:  # diskcache's own check on every write costs as much as the write
                    self._until_cull = self._cull_interval
                    with contextlib.suppress(diskcache.Timeout, sqlite3.Error):  # the write itself has succeeded
                        cache.cull()
        finally:
            self._writing.release()

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except diskcache.Timeout:
            self._was_locked = True
            raise StoreError(f"{self._file} is locked or read-only") from None
        except (sqlite3.Error, OSError) as error:
            # SQLite rolls back by itself on a full disk; diskcache's own rollback then fails and hides the cause.
            cause = error.__context__ if isinstance(error.__context__, sqlite3.Error) else error
            if getattr(cause, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
                self._set_aside()
            raise StoreError(f"{self._file}: {cause}") from None

    def _open(self) -> diskcache.Cache:
        with self._opening:
            if self._cache is not None and self._inode != _inode_of(self._file):
                logger.warning("Headroom's store was removed: %s. Conversations that used it may reset.", self._file)
                self._cache = None
            if self._cache is None:
                make_private(self._file.parent)
                self._file.touch(mode=0o600)  # SQLite gives its side files the same mode
                self._wait_for_lock()  # diskcache would wait a minute
                self._cache = _Cache(self._file.parent, self._settings)
                self._inode = _inode_of(self._file)
            return self._cache

    def _wait_for_lock(self) -> None:
        """Once a wait has been in vain, nothing waits again until the lock has been seen free."""
        wait_s, self._was_locked = 0 if self._was_locked else _WAIT_S, True
        with contextlib.closing(sqlite3.connect(self._file, timeout=wait_s)) as probe:
            probe.execute("BEGIN IMMEDIATE")
        self._was_locked = False

    def _get_without_writing(self, keys: Collection[str]) -> dict[str, bytes]:
        """diskcache writes when it opens, but a full, locked or read-only store still holds past decisions."""
        if not self._file.exists() or not self._file.stat().st_size:
            return {}
        mode = "mode=ro" if self._file.with_name(f"{DBNAME}-wal").exists() else "immutable=1"
        query = "SELECT key, value FROM Cache WHERE key = ? AND raw = 1 AND mode = ? AND typeof(value) = 'blob'"
        with contextlib.closing(sqlite3.connect(f"{self._file.as_uri()}?{mode}", _WAIT_S, uri=True)) as database:
            return dict(row for key in keys for row in database.execute(query, (key, MODE_RAW)))

    def _set_aside(self) -> None:
        folder = self._file.parent
        with self._opening, contextlib.suppress(OSError):
            self._cache = None
            kept = folder.rename(folder.with_name(f"{folder.name}.damaged-{time.time_ns()}"))
            logger.warning("Headroom's store was damaged, and is kept as %s. Conversations that used it reset.", kept)


def _inode_of(file: Path) -> int:
    try:
        return file.stat().st_ino
    except FileNotFoundError:
        return 0
