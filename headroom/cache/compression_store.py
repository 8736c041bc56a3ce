"""The originals of shortened results, by hash."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from headroom.cache.tables import Table, originals_table
from headroom.config import HeadroomConfig, home
from headroom.keys import digest, hash_of
from headroom.text import wrappers

if TYPE_CHECKING:
    from headroom.cache.search import Fragment

LIBRARY = "library"
_MOST_MATCHES = 10


def proxy_owner(user: str) -> str:
    """The owner of what passes through the proxy. `user` is empty without proxy authentication."""
    return digest("proxy", user)


_THIS_USER = (LIBRARY, proxy_owner(""))


class UnknownHashError(KeyError):
    def __init__(self, hash_: str) -> None:
        super().__init__(hash_)

    def __str__(self) -> str:
        return (
            f"No original is stored under {self.args[0]!r}. Copy the 16 digits from a <<ccr:HASH>> marker, and use "
            "the HEADROOM_HOME that made it. If it has been evicted or purged, compress the text again."
        )


class CompressionStore:
    """Every method raises StoreError if the store cannot be reached."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def put(self, original: str, owner: str = LIBRARY) -> str:
        """Store a text, and return its hash."""
        return self.put_all([original], owner)[0]

    def put_all(self, originals: Iterable[str], owner: str) -> list[str]:
        named = {hash_of(original): original for original in originals}
        self._table.add({f"{owner} {hash_}": text.encode(errors="surrogatepass") for hash_, text in named.items()})
        return list(named)

    def get(self, hash_: str, owners: Sequence[str] = _THIS_USER) -> str | None:
        if not hash_.isascii():
            return None
        for stored in self._table.get([f"{owner} {hash_}" for owner in owners]).values():
            original = stored.decode(errors="surrogatepass")
            if hash_of(original) == hash_:
                return original
        return None

    def hashes_starting_with(self, prefix: str, owners: Sequence[str] = _THIS_USER) -> list[str]:
        """The first few, in order."""
        if not prefix.isascii():
            return []
        keys = (key for owner in owners for key in self._table.starting_with(f"{owner} {prefix}", _MOST_MATCHES))
        return sorted({key.rpartition(" ")[2] for key in keys})[:_MOST_MATCHES]

    def retrieve(self, hash: str, query: str | None = None) -> str:
        """The original, or with a query its best fragments. Raises UnknownHashError."""
        if (original := self.get(hash)) is None:
            raise UnknownHashError(hash)
        if not query:
            return original
        around = wrappers.find(original)
        return "\n".join(
            wrappers.enclosed(each.text, around, each.first_line - 1, each.last_line - 1, each.partial)
            for each in _search(original, query)
        )

    def search(self, hash: str, query: str) -> "list[Fragment]":
        """The records of an original that best match a query. Raises UnknownHashError."""
        return _search(self.retrieve(hash), query)


def _search(original: str, query: str) -> "list[Fragment]":
    from headroom.cache.search import search

    return search(original, query)


def get_compression_store(config: HeadroomConfig | None = None) -> CompressionStore:
    """The store that the settings name."""
    return CompressionStore(originals_table(config or _settings(home())))


@functools.lru_cache(maxsize=4)
def _settings(_home: Path) -> HeadroomConfig:
    return HeadroomConfig.load()
