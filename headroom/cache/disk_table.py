"""A table in a diskcache folder.

Reads and writes never expire anything, and an entry is served for as long as it is there. Now and then a write starts
a thread that removes what is old, or beyond the size limit, in steps so small that no request notices them.

A clock can be wrong, so the file holds two of its readings: the `latest`, and one that is `trusted` because the clock
was seen again a day or more after it. Nothing expires by a later time than the trusted one, or is dated earlier.
diskcache's own reads and writes believe the clock, and take one key at a time, so a few statements stand for them.
"""

import contextlib
import itertools
import sqlite3
import sys
import threading
import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from headroom.cache.database import Cache, Database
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

_SETTINGS = {
    "sqlite_mmap_size": 0,
    "sqlite_cache_size": -1000,  # kilobytes
    "sqlite_wal_autocheckpoint": 8000,  # only if tidying falls behind
    "sqlite_journal_size_limit": 8_000_000,
}
# A file that has no readings yet trusts the time of its newest entry.
_START_CLOCK = """
    INSERT OR IGNORE INTO Settings VALUES
    ('trusted', min(:now, coalesce((SELECT store_time FROM Cache ORDER BY rowid DESC LIMIT 1), :now))), ('latest', :now)
"""
_PLAIN = "mode = 1 AND typeof(value) = 'blob'"  # any other row, such as a pickle, was not written by Headroom
_AGED = f"expire_time < excluded.expire_time - {_HOUR_S}"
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
        eviction: dict[str, object] = {"eviction_policy": "none"}
        self._tidy_bytes = _TIDY_BYTES
        if size_limit is not None:
            eviction = {"eviction_policy": "least-recently-used", "size_limit": size_limit}
            self._tidy_bytes = min(_TIDY_BYTES, size_limit // 20)
        self._database = Database(folder, _SETTINGS | eviction)
        self._evicts = size_limit is not None
        self._witness: tuple[int, float] | None = None  # the newest row seen: if that stands, so do those before it
        self._losses = 0
        self._tidier: threading.Thread | None = None
        self._tidied_at = 0.0
        self._written = 0  # bytes, since then

    def get(self, keys: Collection[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = self._database.read(lambda connection: _select(connection, keys), if_blank={})
        if found and self._evicts:
            with contextlib.suppress(StoreError):
                self.touch(found)
        return found

    def add(self, entries: Mapping[str, bytes]) -> dict[str, bytes]:
        with self._database.opened() as cache:
            held = {}
            if self._insert(cache, entries, replaces=f"NOT ({_PLAIN})") < len(entries):
                held = _select(cache.connection, entries)
                self._renew(cache, held)
            self._look_for_loss(cache)
        return {key: value for key, value in held.items() if value != entries[key]}

    def put(self, entries: Mapping[str, bytes]) -> None:
        with self._database.opened() as cache:
            self._insert(cache, entries, replaces=f"NOT ({_PLAIN}) OR value != excluded.value OR {_AGED}")

    def touch(self, keys: Collection[str]) -> None:
        with self._database.opened() as cache:
            self._look_for_loss(cache)
            self._renew(cache, keys)

    def starting_with(self, prefix: str, most: int) -> list[str]:
        query = "SELECT key FROM Cache WHERE key >= ? AND key < ? ORDER BY key LIMIT ?"
        bounds = [prefix, prefix + chr(sys.maxunicode), most]
        return self._database.read(lambda connection: [key for [key] in connection.execute(query, bounds)], if_blank=[])

    def losses(self) -> int:
        with self._database.opened() as cache:
            self._look_for_loss(cache)
        return self._losses

    def _insert(self, cache: Cache, entries: Mapping[str, bytes], replaces: str) -> int:
        """Write all or none, and return how many rows changed."""
        now = max(time.time(), _trusted(cache))
        changed = 0
        with cache.transact() if len(entries) > _BATCH else contextlib.nullcontext():
            for batch in itertools.batched(entries.items(), _BATCH):
                rows = ",".join(["(1, 1, ?, ?, ?, ?, ?)"] * len(batch))
                values = [column for entry in batch for column in (now, now, now + LIFETIME_S, *entry)]
                changed += cache.connection.execute(_INSERT.format(rows=rows, replaces=replaces), values).rowcount
        self._written += _WRITE_BYTES + sum(map(len, entries.values()))
        self._tidy_if_due()
        return changed

    def _renew(self, cache: Cache, keys: Iterable[str]) -> None:
        now = max(time.time(), _trusted(cache))
        # Only eviction needs the exact order of use. Otherwise a row that was just renewed is not written again.
        before = now if self._evicts else now - _HOUR_S
        for batch in itertools.batched(keys, _BATCH):
            cache.connection.execute(
                f"UPDATE Cache SET access_time = ?, expire_time = ? WHERE +expire_time < ? AND {_among(batch)}",
                [now, now + LIFETIME_S, before + LIFETIME_S, *batch],
            )

    def _look_for_loss(self, cache: Cache) -> None:
        if self._evicts:  # entries go as a matter of course
            return
        rowid, stored = self._witness or (0, None)
        newest = cache.connection.execute(_WITNESSED, [rowid]).fetchone()
        if self._witness and (newest is None or newest[2] != stored):
            self._losses += 1
        self._witness = newest and newest[:2]

    def _tidy_if_due(self) -> None:
        due = self._written >= self._tidy_bytes or abs(time.time() - self._tidied_at) > _HOUR_S
        if due and not (self._tidier and self._tidier.is_alive()):
            self._tidier = threading.Thread(target=self._tidy, args=[self._written], name="headroom-tidy", daemon=False)
            self._tidied_at = time.time()
            self._written = 0
            with contextlib.suppress(RuntimeError):  # the process is ending
                self._tidier.start()

    def _tidy(self, written: int) -> None:
        started = time.monotonic()
        with contextlib.suppress(OSError):  # a later write tries again
            while True:
                if written >= _TIDY_BYTES:
                    self._database.checkpoint()
                    written = 0
                with self._database.opened(may_create=False) as cache:  # it may have been purged just now
                    has_more = cache.cull_some(_horizon(cache), _STEP_ROWS, min(_STEP_BYTES, self._tidy_bytes))
                is_awaited = not threading.main_thread().is_alive() and time.monotonic() - started > _AT_EXIT_S
                if not has_more or is_awaited:
                    return
                written += _TIDY_BYTES // 4  # each row frees pages all over the file, and others move into them
                time.sleep(_STEP_PAUSE_S)


def _trusted(cache: Cache) -> float:
    if not hasattr(cache, "trusted"):  # diskcache makes each setting an attribute
        cache.connection.execute(_START_CLOCK, {"now": time.time()})
        cache.reset("trusted")  # without a value, this reads the setting
    return float(cache.trusted)


def _horizon(cache: Cache) -> float:
    """Read the clock, and return the time by which entries expire."""
    now = time.time()
    cache.connection.execute(_START_CLOCK, {"now": now})
    latest = cache.reset("latest")
    if now >= latest + _DAY_S:
        cache.reset("trusted", latest)
    if not latest <= now < latest + _DAY_S:
        cache.reset("latest", now)
    return min(now, float(cache.reset("trusted")))


def _among(keys: Collection[str]) -> str:
    return f"raw = 1 AND key IN ({','.join('?' * len(keys))})"


def _select(connection: sqlite3.Connection, keys: Iterable[str]) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    for batch in itertools.batched(keys, _BATCH):
        found.update(connection.execute(f"SELECT key, value FROM Cache WHERE {_PLAIN} AND {_among(batch)}", batch))
    return found
