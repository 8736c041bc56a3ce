"""What was sent to providers. The first write to a key wins, so an entry never changes and can be kept in memory."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

from cachetools import LRUCache

from headroom import jsontext
from headroom.cache.tables import StoreError, Table
from headroom.jsontext import Json

logger = logging.getLogger(__name__)

_MEMORY_BYTES = 24_000_000
_ENTRY_OVERHEAD = 1_200  # what Python adds to an entry's text
_RENEW_S = 24 * 3600
_RETRY_S = 2.0
_BATCH, _MOST_UNWRITTEN = 50, 100_000  # entries


class _Cached(NamedTuple):
    entry: Json
    size: int
    renewed: float


class Found(NamedTuple):
    entries: dict[str, Json]  # shared with other callers: never change one
    error: StoreError | None  # if set, a key that is missing may still have an entry


class Ledger:
    def __init__(self, table: Table) -> None:
        self.generation = 0  # changes when what was read earlier can no longer be trusted
        self._table = table
        self._memory: LRUCache[str, _Cached] = LRUCache(_MEMORY_BYTES, getsizeof=lambda cached: cached.size)
        self._unwritten: dict[str, Json] = {}
        self._retry: threading.Timer | None = None
        self._lock = threading.Lock()

    def read(self, keys: Iterable[str]) -> Found:
        entries: dict[str, Json] = {}
        missing: list[str] = []
        stale: dict[str, Json] = {}
        oldest = time.time() - _RENEW_S
        with self._lock:
            for key in keys:
                if key in self._unwritten:
                    entries[key] = self._unwritten[key]
                elif (cached := self._memory.get(key)) is None:
                    missing.append(key)
                else:
                    entries[key] = cached.entry
                    if cached.renewed < oldest:
                        stale[key] = cached.entry
        try:
            stored = self._table.get(missing) if missing else {}
        except StoreError as error:
            return Found(entries, error)
        if used := self._remember(stored | _encoded(stale)):
            with contextlib.suppress(StoreError):  # the next day's use renews them
                self._table.touch(used)
        return Found(entries | used, None)

    def record(self, entries: Mapping[str, Json]) -> dict[str, Json]:
        """Write durably, and return what each key now holds. Raises StoreError."""
        self._write_backlog()
        winners = self._write(entries)
        return {key: winners.get(key, entry) for key, entry in entries.items()}

    def record_or_defer(self, entries: Mapping[str, Json]) -> dict[str, Json]:
        try:
            return self.record(entries)
        except StoreError as error:
            logger.warning("Headroom cannot write to its store, and keeps a record in memory until it can: %s", error)
            self.defer(entries)
            return dict(entries)

    def defer(self, entries: Mapping[str, Json]) -> None:
        """Keep entries in memory until they can be written."""
        with self._lock:
            for key, entry in entries.items():
                if key not in self._memory:
                    self._unwritten.setdefault(key, entry)
            while len(self._unwritten) > _MOST_UNWRITTEN:
                del self._unwritten[next(iter(self._unwritten))]
            if self._retry is None:
                self._retry = threading.Timer(_RETRY_S, self.flush)
                self._retry.daemon = True
                self._retry.start()

    def flush(self) -> None:
        with self._lock:
            self._retry = None
        try:
            self._write_backlog()
        except StoreError:
            self.defer({})

    def _write_backlog(self) -> None:
        while self._unwritten:
            with self._lock:
                batch = dict(islice(self._unwritten.items(), _BATCH))
            self._write(batch)
            with self._lock:
                for key in batch:
                    self._unwritten.pop(key, None)

    def _write(self, entries: Mapping[str, Json]) -> dict[str, Json]:
        ours = _encoded(entries)
        return self._remember(ours | self._table.add(ours))

    def _remember(self, stored: Mapping[str, bytes]) -> dict[str, Json]:
        entries: dict[str, Json] = {}
        for key, value in stored.items():
            try:
                entries[key] = dict(jsontext.loads(value))
            except (TypeError, ValueError):
                logger.warning("Headroom's ledger has a damaged entry, and goes on without it")
                continue
            if (size := len(value) + _ENTRY_OVERHEAD) <= _MEMORY_BYTES:
                with self._lock:
                    self._memory[key] = _Cached(entries[key], size, time.time())
        return entries


def _encoded(entries: Mapping[str, Json]) -> dict[str, bytes]:
    return {key: jsontext.encode(entry) for key, entry in entries.items()}
