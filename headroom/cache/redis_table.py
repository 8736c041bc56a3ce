"""A table on a Valkey or Redis server, for instances that serve the same conversations."""

import contextlib
import itertools
import re
import secrets
import threading
import time
import zlib
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from headroom.cache.tables import FORMAT, LIFETIME_S, StoreError, UnconfirmedError
from headroom.config import ConfigError

try:
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry
except ImportError:
    _INSTALL = "`pip install '.[redis]'` or `pipx install --force '.[redis]'`"
    raise ConfigError(f"store needs the redis extra: run {_INSTALL} in Headroom's source folder") from None

_WAIT_S = 1.0
_PROBE_S = 0.1
_EVICTABLE_LIFETIME_S = 7 * 24 * 3600  # shorter, so that a full server under volatile-ttl drops these first


class RedisTable:
    """A server that restarts or fails over can come back empty, or without its last writes.

    So each write also replaces a key of our own, the witness, with a new one. While that stands, so does all before it.
    """

    def __init__(self, url: str, name: str, evictable: bool) -> None:
        # One retry replaces a connection that the server closed while it was idle.
        retry = Retry(NoBackoff(), 1, (redis.ConnectionError,))
        self._server = redis.Redis.from_url(url, socket_timeout=_WAIT_S, socket_connect_timeout=_WAIT_S, retry=retry)
        self._prefix = f"headroom:{FORMAT}:{name}:"
        self._lifetime_s = _EVICTABLE_LIFETIME_S if evictable else LIFETIME_S
        self._was_reached = False  # by the last command
        self._prober: threading.Thread | None = None  # runs while the server is silent, so that no request waits
        self._has_witness = False
        self._witnesses = (self._new_witness(), self._new_witness())  # the last one confirmed, and the next
        self._losses = 0
        self._witnessing = threading.Lock()

    def get(self, keys: Collection[str]) -> dict[str, bytes]:
        with self._errors():
            return _present(keys, self._server.mget([self._prefix + key for key in keys]) if keys else [])

    def add(self, entries: Mapping[str, bytes]) -> dict[str, bytes]:
        batch = self._server.pipeline()
        for key, value in entries.items():
            batch.set(self._prefix + key, _packed(value), ex=self._lifetime_s, nx=True, get=True)
        held = _present(entries, self._witnessed(batch))
        return {key: value for key, value in held.items() if value != entries[key]}

    def put(self, entries: Mapping[str, bytes]) -> None:
        batch = self._server.pipeline()
        for key, value in entries.items():
            batch.set(self._prefix + key, _packed(value), ex=self._lifetime_s)
        self._witnessed(batch)

    def touch(self, keys: Collection[str]) -> None:
        batch = self._server.pipeline()
        for key in keys:
            batch.expire(self._prefix + key, self._lifetime_s)
        self._witnessed(batch)

    def starting_with(self, prefix: str, most: int) -> list[str]:
        pattern = re.sub(r"[][*?\\]", r"\\\g<0>", self._prefix + prefix) + "*"
        with self._errors():
            keys = {key.decode() for key in self._server.scan_iter(pattern, count=10_000)}
        return sorted(key.removeprefix(self._prefix) for key in keys)[:most]

    def losses(self) -> int:
        with self._witnessing, self._errors():
            if self._has_witness and not self._server.exists(*self._witnesses):
                self._has_witness = False
                self._losses += 1
            return self._losses

    def clear(self) -> int:
        """Remove every entry, and return how many there were."""
        entries = 0
        with self._errors():
            for keys in itertools.batched(self._server.scan_iter(f"{self._prefix}*", count=1000), 1000):
                self._server.unlink(*keys)
                entries += sum(b":witness:" not in key for key in keys)
        return entries

    def _new_witness(self) -> str:
        return f"{self._prefix}witness:{secrets.token_hex(8)}"

    def _witnessed(self, batch: Any) -> list[Any]:
        """Run a batch as one transaction, and return its answers."""
        with self._witnessing, self._errors():
            following = self._witnesses[1]
            batch.unlink(*self._witnesses)  # the next one too stands if a write landed unconfirmed
            batch.set(following, b"", ex=LIFETIME_S)
            *answers, stood, _ = batch.execute()
            if self._has_witness and not stood:
                self._losses += 1
            self._has_witness = True
            self._witnesses = (following, self._new_witness())
            return list(answers)

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        if self._prober and self._prober.is_alive():
            raise StoreError("the store's server does not answer")
        try:
            yield
        except (redis.TimeoutError, redis.ConnectionError) as error:
            kind = UnconfirmedError if self._was_reached else StoreError
            self._was_reached = False
            if isinstance(error, redis.TimeoutError):
                self._prober = threading.Thread(target=self._probe, name="headroom-probe", daemon=True)
                self._prober.start()
            raise kind(f"the store's server: {error}") from None
        except redis.RedisError as error:
            # The text of an error in a batch quotes the command, and so the content.
            cause = str(error).rpartition("caused error: ")[2]
            raise StoreError(f"the store's server: {cause}") from None
        self._was_reached = True

    def _probe(self) -> None:
        """Returns once the server answers or refuses a write. One that fails over may answer reads long before."""
        with contextlib.suppress(redis.RedisError):
            while True:
                with contextlib.suppress(redis.TimeoutError):
                    self._server.unlink(self._new_witness())
                    return
                time.sleep(_PROBE_S)


def _packed(value: bytes) -> bytes:
    return zlib.compress(value, level=1)  # the server keeps it in memory


def _present(keys: Collection[str], values: list[Any]) -> dict[str, bytes]:
    present: dict[str, bytes] = {}
    for key, value in zip(keys, values, strict=True):
        with contextlib.suppress(zlib.error):  # a damaged entry is a missing one
            present |= {key: zlib.decompress(value)} if value is not None else {}
    return present
