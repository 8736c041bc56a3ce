"""What was sent to providers. The first write to a key wins, so an entry never changes and can be kept in memory.

The store has the last word, since it is all that instances have in common. If it loses entries, each instance forgets
what it remembers, and conversations reset once. To mend the store from memory would edit them again with each instance.
"""

import contextlib
import logging
import secrets
import threading
import time
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

from cachetools import LRUCache

from headroom import jsontext
from headroom.cache.tables import StoreError, Table, UnconfirmedError
from headroom.jsontext import Json

logger = logging.getLogger(__name__)

_MEMORY_BYTES = 12_000_000
_ENTRY_OVERHEAD = 600  # what Python adds to an entry's text
_RENEW_S = 24 * 3600
_RETRY_S = 0.1  # another instance may get the next turn, and needs the entries by then
_GATHER_S = 0.4  # after a loss, for the entries that other instances kept during the outage
_BATCH, _MOST_UNWRITTEN = 50, 100_000  # entries
_LATE_WRITES = "late writes"  # this key's value changes with each, since others may have gone on without the entry


class _Cached(NamedTuple):
    entry: Json
    size: int
    renewed: float


class Found(NamedTuple):
    entries: dict[str, Json]  # shared with other callers: never change one
    error: StoreError | None  # if set, a key that is missing may still have an entry


class Ledger:
    """Call `check` as each request begins. What was concluded from reads holds for as long as `generation` stays."""

    def __init__(self, table: Table) -> None:
        self.generation = 0
        self._table = table
        self._memory: LRUCache[str, _Cached] = LRUCache(_MEMORY_BYTES, getsizeof=lambda cached: cached.size)
        self._unwritten: dict[str, Json] = {}
        self._wrote_late = False  # and the other instances have yet to be told
        self._retry: threading.Timer | None = None
        self._losses: int | None = None
        self._gathered = 0.0  # by the monotonic clock
        self._late_writes: bytes | None = None
        self._began = time.time()  # this generation
        self._lock = threading.Lock()

    def check(self) -> None:
        """Ask the store whether our memory still holds. While it cannot say, memory is the best that we have."""
        with contextlib.suppress(StoreError):
            self._write_backlog()
        with contextlib.suppress(StoreError):
            self._forget_what_is_lost()
            if (wait_s := self._gathered - time.monotonic()) > 0:
                time.sleep(wait_s)  # or the reset would be followed by another as they land
            late_writes = self._table.get([_LATE_WRITES]).get(_LATE_WRITES)
            with self._lock:
                is_old = abs(time.time() - self._began) > _RENEW_S  # only a read renews an entry
                if late_writes != self._late_writes or is_old:
                    self._begin_generation()
                self._late_writes = late_writes

    def read(self, keys: Iterable[str]) -> Found:
        entries: dict[str, Json] = {}
        missing: list[str] = []
        stale: dict[str, Json] = {}
        oldest = time.time() - _RENEW_S
        with self._lock:
            generation = self.generation
            for key in keys:
                if key in self._unwritten:
                    entries[key] = self._unwritten[key]
                elif (cached := self._memory.get(key)) is None:
                    missing.append(key)
                elif cached.renewed <= oldest:  # a full server may have dropped it since
                    stale[key] = cached.entry
                else:
                    entries[key] = cached.entry
        try:
            stored = self._table.get([*missing, *stale]) if missing or stale else {}
        except StoreError as error:
            return Found(entries | stale, error if missing else None)
        if stored:
            with contextlib.suppress(StoreError):  # the next day's use renews them
                self._table.touch(stored)
        return Found(entries | self._remember(stored, generation), None)

    def record(self, entries: Mapping[str, Json]) -> dict[str, Json]:
        """Write durably, and return what each key now holds. Raises StoreError if nothing was written.

        A write that may have landed counts as done, and is repeated until the store confirms it. To go on without it
        would set this request against every later one that finds the entry.
        """
        self._write_backlog()
        try:
            winners = self._write(entries)
        except UnconfirmedError as error:
            return self._keep(entries, error)
        return {key: winners.get(key, entry) for key, entry in entries.items()}

    def record_or_defer(self, entries: Mapping[str, Json]) -> dict[str, Json]:
        try:
            return self.record(entries)
        except StoreError as error:
            return self._keep(entries, error)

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

    def _keep(self, entries: Mapping[str, Json], error: StoreError) -> dict[str, Json]:
        logger.warning("Headroom cannot write to its store, and keeps a record in memory until it can: %s", error)
        self.defer(entries)
        return dict(entries)

    def _forget_what_is_lost(self) -> None:
        losses = self._table.losses()
        with self._lock:
            if self._losses is not None and losses > self._losses:
                logger.warning("Headroom's store has lost entries. Conversations that need them reset.")
                self._memory.clear()
                self._begin_generation()
                self._gathered = time.monotonic() + _GATHER_S
            self._losses = max(losses, self._losses or 0)

    def _begin_generation(self) -> None:
        self.generation += 1
        self._began = time.time()

    def _write_backlog(self) -> None:
        while self._unwritten:
            with self._lock:
                batch = dict(islice(self._unwritten.items(), _BATCH))
            winners = self._write(batch)
            with self._lock:
                self._wrote_late = True
                for key in batch:
                    self._unwritten.pop(key, None)
                if winners != batch:
                    self._begin_generation()
        if self._wrote_late:
            self._table.put({_LATE_WRITES: secrets.token_bytes(8)})
            self._wrote_late = False

    def _write(self, entries: Mapping[str, Json]) -> dict[str, Json]:
        generation = self.generation
        ours = {key: jsontext.encode(entry) for key, entry in entries.items()}
        return self._remember(ours | self._table.add(ours), generation)

    def _remember(self, stored: Mapping[str, bytes], generation: int) -> dict[str, Json]:
        """`generation` is the one in which the store was asked."""
        entries: dict[str, Json] = {}
        for key, value in stored.items():
            try:
                entries[key] = dict(jsontext.loads(value))
            except (TypeError, ValueError):
                logger.warning("Headroom's ledger has a damaged entry, and goes on without it")
                continue
            size = len(value) + _ENTRY_OVERHEAD
            with self._lock:
                if size <= _MEMORY_BYTES and generation == self.generation:
                    self._memory[key] = _Cached(entries[key], size, time.time())
        return entries
