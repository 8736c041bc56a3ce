"""Whether the provider still has a conversation cached."""

import hashlib
import threading
from dataclasses import dataclass

from cachetools import LRUCache, cached

from headroom import jsontext
from headroom.ccr.engine import Engine
from headroom.ccr.replies import Reply
from headroom.ccr.warm import warmth


def digests(prefix: dict[str, object]) -> dict[str, str]:
    return {part: _digest(jsontext.encode(value)) for part, value in prefix.items()}


# A prefix comes again with every request. It is known by its hash, so that it is not kept alive.
@cached(LRUCache[int, str](1_000), key=hash, lock=threading.Lock())
def _digest(encoded: bytes) -> str:
    return hashlib.sha256(encoded).hexdigest()[:16]


@dataclass(frozen=True)
class Coldness:
    why: str = ""  # "model", "prefix" or "pause"; empty if the cache is warm, or if nothing is known
    pause: float | None = None  # seconds since the request before
    changed: tuple[str, ...] = ()  # the parts of the client's prefix that differ from that request's


def since(before: Reply, model: str, prefix: dict[str, str], lifetime_s: int, now: float, engine: Engine) -> Coldness:
    if not before.at:
        return Coldness()
    pause = now - before.at
    changed = tuple(part for part, earlier in zip(prefix, before.prefix, strict=False) if prefix[part] != earlier)
    why = ""
    if model != before.model:
        why = "model"
    elif changed:
        why = "prefix"
    elif 0 < lifetime_s < pause and lifetime_s < now - _last_use(before, engine):
        why = "pause"
    return Coldness(why, pause, changed)


def _last_use(before: Reply, engine: Engine) -> float:
    """A refresh renews the cache. So does a side request, or a turn that the user has since rewound."""
    return max(warmth.refreshed_at(engine.ledger, before.token), engine.memory.last_active(before.conversation))
