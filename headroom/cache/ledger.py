"""What was sent to providers. The first write to a key wins, so an entry never changes and can be kept in memory."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterable, Mapping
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


class _Cached(NamedTuple):
    entry: Json
    size: int
    renewed: float


class Found(NamedTuple):
    entries: dict[str, Json]  # shared with other callers: never change one
    error: StoreError | None  # if set, a key that is missing may still have an entry


class Ledger:
    def __init__(self, table: Table) -> None:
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
        with self._lock:
            unwritten = dict(self._unwritten)
        ours = _encoded({**entries, **unwritten})
        taken = self._table.add(ours)
        # An unwritten entry has been acted on, so here it outranks whatever another instance wrote meanwhile.
        winners = self._remember(ours | {key: value for key, value in taken.items() if key not in unwritten})
        with self._lock:
            for key in unwritten:
                self._unwritten.pop(key, None)
        return {key: winners.get(key, entry) for key, entry in entries.items()}

    def defer(self, entries: Mapping[str, Json]) -> None:
        """Keep entries in memory until they can be written."""
        with self._lock:
            for key, entry in entries.items():
                if key not in self._memory:
                    self._unwritten.setdefault(key, entry)
            if self._retry is None:
                self._retry = threading.Timer(_RETRY_S, self.flush)
                self._retry.daemon = True
                self._retry.start()

    def flush(self) -> None:
        with self._lock:
            self._retry = None
        if self._unwritten:
            try:
                self.record({})
            except StoreError:
                self.defer({})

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
