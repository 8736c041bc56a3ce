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


class Table(Protocol):
    """Every method may raise StoreError. An entry expires some time after it was last written or touched."""

    def get(self, keys: Collection[str]) -> dict[str, bytes]: ...

    def add(self, entries: Mapping[str, bytes]) -> dict[str, bytes]:
        """Write the entries whose keys are free. Returns what the other keys already hold."""

    def put(self, entries: Mapping[str, bytes]) -> None: ...

    def touch(self, keys: Collection[str]) -> None: ...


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
    for level in reversed([folder, *folder.parents]):
        if not level.exists():
            level.mkdir(mode=0o700, exist_ok=True)
