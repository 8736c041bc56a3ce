"""A table in a SQLite file.

Reads and writes never expire anything, and an entry is served for as long as it is there. Now and then a write starts
a thread that removes what is old, or beyond the size limit, in steps so small that no request notices them.

A clock can be wrong, so the file holds two of its readings: the `latest`, and one that is `trusted` because the clock
was seen again a day or more after it. Nothing expires by a later time than the trusted one, or is dated earlier.
"""

import contextlib
import itertools
import sqlite3
import sys
import threading
import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from headroom.cache.database import Database
from headroom.cache.tables import LIFETIME_S, StoreError

_HOUR_S = 3600
_DAY_S = 24 * _HOUR_S
_BATCH = 500  # keys in one statement
_TIDY_BYTES = 4_000_000  # written between two rounds of tidying
_WRITE_BYTES = 12_000  # the pages that any write changes
_STEP_ROWS = 50
_STEP_BYTES = 500_000
_STEP_PAUSE_S = 0.01
_AT_EXIT_S = 0.2  # how long tidying may keep a short command from ending

# `Cache` has the layout of the diskcache library. `raw` and `mode` are 1 for plain bytes, and no other row is read.
_SCHEMA = """
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS Cache (
        rowid INTEGER PRIMARY KEY, key BLOB, raw INTEGER, store_time REAL, expire_time REAL, access_time REAL,
        access_count INTEGER DEFAULT 0, tag BLOB, size INTEGER DEFAULT 0, mode INTEGER DEFAULT 0, filename TEXT,
        value BLOB
    );
    CREATE UNIQUE INDEX IF NOT EXISTS Cache_key_raw ON Cache (key, raw);
    CREATE INDEX IF NOT EXISTS Cache_expire_time ON Cache (expire_time);
    CREATE TABLE IF NOT EXISTS Clock (trusted REAL, latest REAL);
"""
_BY_USE = "CREATE INDEX IF NOT EXISTS Cache_access_time ON Cache (access_time)"
_START_CLOCK = """
    INSERT INTO Clock
    SELECT min(:now, coalesce((SELECT store_time FROM Cache ORDER BY rowid DESC LIMIT 1), :now)), :now
    WHERE NOT EXISTS (SELECT * FROM Clock)
"""
_PLAIN = "mode = 1 AND typeof(value) = 'blob'"
_INSERT = """
    INSERT INTO Cache (raw, mode, store_time, access_time, expire_time, key, value) VALUES {rows}
    ON CONFLICT (key, raw) DO UPDATE SET
        mode = 1, filename = NULL, value = excluded.value,
        access_time = excluded.access_time, expire_time = excluded.expire_time
    WHERE {replaces}
"""
_WITNESSED = """
    SELECT rowid, store_time, (SELECT store_time FROM Cache WHERE rowid = ?) FROM Cache ORDER BY rowid DESC LIMIT 1
"""


class DiskTable:
    def __init__(self, folder: Path, size_limit: int | None) -> None:
        self._database = Database(folder / "cache.db", self._prepare)
        self._size_limit = size_limit
        self._trusted_time = 0.0
        self._witness: tuple[int, float] | None = None  # the newest row seen: if that stands, so do those before it
        self._losses = 0
        self._tidier: threading.Thread | None = None
        self._tidied_at = 0.0
        self._written = 0  # bytes, since then

    def get(self, keys: Collection[str]) -> dict[str, bytes]:
        try:
            with self._database.connected() as connection:
                found = _select(connection, keys)
        except StoreError:  # a full or read-only store still holds past decisions
            if self._database.is_blank:
                return {}
            with self._database.read_only() as connection:
                return _select(connection, keys)
        if found and self._size_limit is not None:
            with contextlib.suppress(StoreError):
                self.touch(found)
        return found

    def add(self, entries: Mapping[str, bytes]) -> dict[str, bytes]:
        with self._database.connected() as connection:
            held = {}
            if self._insert(connection, entries, replaces=f"NOT ({_PLAIN})") < len(entries):
                held = _select(connection, entries)
                self._renew(connection, held)
            self._look_for_loss(connection)
        return {key: value for key, value in held.items() if value != entries[key]}

    def put(self, entries: Mapping[str, bytes]) -> None:
        with self._database.connected() as connection:
            self._insert(connection, entries, replaces="true")

    def touch(self, keys: Collection[str]) -> None:
        with self._database.connected() as connection:
            self._look_for_loss(connection)
            self._renew(connection, keys)

    def starting_with(self, prefix: str, most: int) -> list[str]:
        with self._database.connected() as connection:
            query = "SELECT key FROM Cache WHERE key >= ? AND key < ? ORDER BY key LIMIT ?"
            return [key for [key] in connection.execute(query, [prefix, prefix + chr(sys.maxunicode), most])]

    def losses(self) -> int:
        with self._database.connected() as connection:
            self._look_for_loss(connection)
        return self._losses

    def _prepare(self, connection: sqlite3.Connection) -> None:
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'Clock'").fetchall():
            connection.executescript("PRAGMA page_size = 2048; PRAGMA auto_vacuum = FULL")  # for a new file only
            _switch_to_log(connection)
            connection.executescript(_SCHEMA)
            if self._size_limit is not None:
                connection.execute(_BY_USE)
            connection.execute(_START_CLOCK, {"now": time.time()})
            connection.execute("COMMIT")
        self._trusted_time = connection.execute("SELECT total(trusted) FROM Clock").fetchone()[0]

    def _now(self) -> float:
        return max(time.time(), self._trusted_time)

    def _insert(self, connection: sqlite3.Connection, entries: Mapping[str, bytes], replaces: str) -> int:
        """Write all or none, and return how many rows changed."""
        now = self._now()
        changed = 0
        with connection:  # commits, or rolls back
            if len(entries) > _BATCH:
                connection.execute("BEGIN IMMEDIATE")
            for batch in itertools.batched(entries.items(), _BATCH):
                rows = ",".join(["(1, 1, ?, ?, ?, ?, ?)"] * len(batch))
                values = [column for entry in batch for column in (now, now, now + LIFETIME_S, *entry)]
                changed += connection.execute(_INSERT.format(rows=rows, replaces=replaces), values).rowcount
        self._written += _WRITE_BYTES + sum(map(len, entries.values()))
        self._tidy_if_due()
        return changed

    def _renew(self, connection: sqlite3.Connection, keys: Iterable[str]) -> None:
        now = self._now()
        # Only eviction needs the exact order of use. Otherwise a row that was just renewed is not written again.
        before = now - _HOUR_S if self._size_limit is None else now
        for batch in itertools.batched(keys, _BATCH):
            connection.execute(
                f"UPDATE Cache SET access_time = ?, expire_time = ? WHERE +expire_time < ? AND {_among(batch)}",
                [now, now + LIFETIME_S, before + LIFETIME_S, *batch],
            )

    def _look_for_loss(self, connection: sqlite3.Connection) -> None:
        rowid, stored = self._witness or (0, None)
        newest = connection.execute(_WITNESSED, [rowid]).fetchone()
        if self._witness and (newest is None or newest[2] != stored):
            self._losses += 1
        self._witness = newest and newest[:2]

    def _tidy_if_due(self) -> None:
        interval = _TIDY_BYTES if self._size_limit is None else min(_TIDY_BYTES, self._size_limit // 20)
        due = self._written >= interval or abs(time.time() - self._tidied_at) > _HOUR_S
        if due and not (self._tidier and self._tidier.is_alive()):
            self._tidier = threading.Thread(target=self._tidy, args=[self._written], name="headroom-tidy", daemon=False)
            self._tidied_at = time.time()
            self._written = 0
            with contextlib.suppress(RuntimeError):  # the process is ending
                self._tidier.start()

    def _tidy(self, written: int) -> None:
        started = time.monotonic()
        with contextlib.suppress(OSError):  # a later write tries again
            while self._database.is_open:
                if written >= _TIDY_BYTES:
                    self._database.checkpoint()
                    written = 0
                with self._database.connected() as connection:
                    removed = self._expire_some(connection) or self._evict_some(connection)
                is_awaited = not threading.main_thread().is_alive() and time.monotonic() - started > _AT_EXIT_S
                if not removed or is_awaited:
                    return
                written += _TIDY_BYTES // 4  # each row frees pages all over the file, and others move into them
                time.sleep(_STEP_PAUSE_S)

    def _expire_some(self, connection: sqlite3.Connection) -> int:
        now = time.time()
        for trusted, latest in connection.execute("SELECT trusted, latest FROM Clock").fetchall():
            self._trusted_time = latest if now >= latest + _DAY_S else trusted
            if not latest <= now < latest + _DAY_S:
                connection.execute("UPDATE Clock SET trusted = ?, latest = ?", [self._trusted_time, now])
        horizon = min(now, self._trusted_time)
        return _delete_first(connection, f"WHERE expire_time < {horizon} ORDER BY expire_time", _STEP_BYTES)

    def _evict_some(self, connection: sqlite3.Connection) -> int:
        if self._size_limit is None:
            return 0
        [size] = connection.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()
        return _delete_first(connection, "ORDER BY access_time", min(_STEP_BYTES, size - self._size_limit))


def _switch_to_log(connection: sqlite3.Connection) -> None:
    """SQLite does not wait for its turn here, where processes that start together would meet."""
    for _ in range(20):
        with contextlib.suppress(sqlite3.OperationalError):
            connection.execute("PRAGMA journal_mode = WAL")
            return
        time.sleep(_STEP_PAUSE_S)
    connection.execute("PRAGMA journal_mode = WAL")


def _among(keys: Collection[str]) -> str:
    return f"raw = 1 AND key IN ({','.join('?' * len(keys))})"


def _select(connection: sqlite3.Connection, keys: Iterable[str]) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    for batch in itertools.batched(keys, _BATCH):
        found.update(connection.execute(f"SELECT key, value FROM Cache WHERE {_PLAIN} AND {_among(batch)}", batch))
    return found


def _delete_first(connection: sqlite3.Connection, selection: str, most_bytes: int) -> int:
    """Delete the first few rows of a selection, and return about how many bytes that freed."""
    sizes = connection.execute(f"SELECT coalesce(length(value), 0) + 100 FROM Cache {selection} LIMIT {_STEP_ROWS}")
    count = 0
    freed = 0
    for [size] in sizes.fetchall():
        if freed < most_bytes:
            count += 1
            freed += size
    if count:  # selected again, since another process may have renewed one meanwhile
        connection.execute(f"DELETE FROM Cache WHERE rowid IN (SELECT rowid FROM Cache {selection} LIMIT {count})")
    return freed
