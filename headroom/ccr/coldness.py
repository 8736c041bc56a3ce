"""Whether the provider still has a conversation cached."""

import hashlib
from dataclasses import dataclass

from headroom import jsontext
from headroom.cache.ledger import Ledger
from headroom.ccr import warmth
from headroom.ccr.replies import Reply


def digests(prefix: dict[str, object]) -> dict[str, str]:
    return {part: hashlib.sha256(jsontext.encode(value)).hexdigest()[:16] for part, value in prefix.items()}


@dataclass(frozen=True)
class Coldness:
    why: str = ""  # "model", "prefix" or "pause"; empty if the cache is warm, or if nothing is known
    pause: float | None = None  # seconds since the request before
    changed: tuple[str, ...] = ()  # the parts of the client's prefix that differ from that request's


def since(before: Reply, model: str, prefix: dict[str, str], lifetime_s: int, now: float, ledger: Ledger) -> Coldness:
    if not before.at:
        return Coldness()
    pause = now - before.at
    changed = tuple(part for part, earlier in zip(prefix, before.prefix, strict=False) if prefix[part] != earlier)
    why = ""
    if model != before.model:
        why = "model"
    elif changed:
        why = "prefix"
    elif 0 < lifetime_s < pause and lifetime_s < now - warmth.refreshed_at(ledger, before.token):
        why = "pause"
    return Coldness(why, pause, changed)
