"""A table on a Valkey or Redis server, for instances that serve the same conversations."""

import contextlib
import time
import zlib
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from headroom.cache.tables import FORMAT, LIFETIME_S, StoreError
from headroom.config import ConfigError

try:
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry
except ImportError:
    raise ConfigError('store needs the redis extra: run pip install ".[redis]" in Headroom\'s folder') from None

_WAIT_S = 1.0
_REST_S = 5.0  # after a wait in vain, so that not every request waits
_EVICTABLE_LIFETIME_S = 7 * 24 * 3600  # shorter, so that a full server under volatile-ttl drops these first


class RedisTable:
    def __init__(self, url: str, name: str, evictable: bool) -> None:
        # One retry replaces a connection that the server closed while it was idle.
        retry = Retry(NoBackoff(), 1, (redis.ConnectionError,))
        self._server = redis.Redis.from_url(url, socket_timeout=_WAIT_S, socket_connect_timeout=_WAIT_S, retry=retry)
        self._prefix = f"headroom:{FORMAT}:{name}:"
        self._lifetime_s = _EVICTABLE_LIFETIME_S if evictable else LIFETIME_S
        self._silent_until = 0.0

    def get(self, keys: Collection[str]) -> dict[str, bytes]:
        with self._batch() as batch:
            for key in keys:
                batch.get(self._prefix + key)
            return _present(keys, batch.execute())

    def add(self, entries: Mapping[str, bytes]) -> dict[str, bytes]:
        with self._batch() as batch:
            for key, value in entries.items():
                batch.set(self._prefix + key, _packed(value), ex=self._lifetime_s, nx=True, get=True)
            return _present(entries, batch.execute())

    def put(self, entries: Mapping[str, bytes]) -> None:
        with self._batch() as batch:
            for key, value in entries.items():
                batch.set(self._prefix + key, _packed(value), ex=self._lifetime_s)
            batch.execute()

    def touch(self, keys: Collection[str]) -> None:
        with self._batch() as batch:
            for key in keys:
                batch.expire(self._prefix + key, self._lifetime_s)
            batch.execute()

    def clear(self) -> int:
        """Remove every entry, and return how many there were."""
        with self._batch() as batch:
            for key in self._server.scan_iter(f"{self._prefix}*", count=1000):
                batch.unlink(key)
            return sum(batch.execute())

    @contextlib.contextmanager
    def _batch(self) -> Iterator[Any]:
        if time.monotonic() < self._silent_until:
            raise StoreError("the store's server does not answer")
        try:
            with self._server.pipeline() as batch:
                yield batch
        except redis.RedisError as error:
            if isinstance(error, redis.TimeoutError):
                self._silent_until = time.monotonic() + _REST_S
            # The text of an error in a batch quotes the command, and so the content.
            cause = str(error).rpartition("caused error: ")[2]
            raise StoreError(f"the store's server: {cause}") from None


def _packed(value: bytes) -> bytes:
    return zlib.compress(value, level=1)  # the server keeps it in memory


def _present(keys: Collection[str], values: list[bytes | None]) -> dict[str, bytes]:
    present: dict[str, bytes] = {}
    for key, value in zip(keys, values, strict=True):
        with contextlib.suppress(zlib.error):  # a damaged entry is a missing one
            present |= {key: zlib.decompress(value)} if value is not None else {}
    return present
