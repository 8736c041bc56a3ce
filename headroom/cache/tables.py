"""Named tables of bytes, on this machine or on a server that a team shares."""

import functools
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Protocol

from headroom.config import HeadroomConfig, home

FORMAT = "v1"
LIFETIME_S = 90 * 24 * 3600


class StoreError(OSError):
    """The store cannot be read or written just now. The message names the cause."""


class UnconfirmedError(StoreError):
    """The store fell silent after it was asked, so a write may have landed."""


class Table(Protocol):
    """Every method may raise StoreError. An entry expires some time after it was last written or touched."""

    def get(self, keys: Collection[str]) -> dict[str, bytes]: ...

    def add(self, entries: Mapping[str, bytes]) -> dict[str, bytes]:
        """Write the entries whose keys are free. Returns what the other keys hold, where that differs."""

    def put(self, entries: Mapping[str, bytes]) -> None: ...

    def touch(self, keys: Collection[str]) -> None: ...

    def starting_with(self, prefix: str, most: int) -> list[str]:
        """The first keys with a prefix, in order. It may search the whole table, so no request may wait for it."""

    def losses(self) -> int:
        """How often the table was found emptied or set back to before something that we had added or touched."""


class MemoryTable:
    """For work that must leave nothing behind."""

    def __init__(self) -> None:
        self._entries: dict[str, bytes] = {}

    def get(self, keys: Collection[str]) -> dict[str, bytes]:
        return {key: self._entries[key] for key in keys if key in self._entries}

    def add(self, entries: Mapping[str, bytes]) -> dict[str, bytes]:
        return {key: held for key, value in entries.items() if (held := self._entries.setdefault(key, value)) != value}

    def put(self, entries: Mapping[str, bytes]) -> None:
        self._entries.update(entries)

    def touch(self, keys: Collection[str]) -> None:
        """Nothing expires."""

    def starting_with(self, prefix: str, most: int) -> list[str]:
        return sorted(key for key in self._entries if key.startswith(prefix))[:most]

    def losses(self) -> int:
        return 0


def store_folder(base: Path | None = None) -> Path:
    return (base or home()) / f"store-{FORMAT}"


def local_table(name: str, base: Path | None = None) -> Table:
    return _table("", store_folder(base), name, None)


def ledger_table(config: HeadroomConfig, base: Path | None = None) -> Table:
    return _table(config.store, store_folder(base), "ledger", None)


def originals_table(config: HeadroomConfig, base: Path | None = None) -> Table:
    return _table(config.store, store_folder(base), "originals", config.store_size_mb * 1_000_000)


@functools.lru_cache(maxsize=16)
def _table(url: str, folder: Path, name: str, size_limit: int | None) -> Table:
    if url:
        from headroom.cache.redis_table import RedisTable

        return RedisTable(url, name, evictable=size_limit is not None)
    from headroom.cache.disk_table import DiskTable

    return DiskTable(folder / name, size_limit)


def make_private(folder: Path) -> None:
    """Create a folder, and any missing above it, for its owner alone."""
    if not folder.exists():
        make_private(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
