"""The ledger's record of refreshes, which every instance reads to know whether a cache is still warm."""

import secrets

from headroom.cache.ledger import Ledger
from headroom.keys import digest


def note_refresh(ledger: Ledger, token: str, number: int, moment: float) -> bool:
    """Record refresh `number`, from 1, of a request. False if another instance has. Raises StoreError."""
    key = _key(token, number)
    entry = {"at": moment, "by": secrets.token_hex(8)}
    return ledger.record({key: entry})[key] == entry


def refreshed_at(ledger: Ledger, token: str) -> float:
    """When a request was last refreshed. 0 if it never was."""
    moment = 0.0
    number = 1
    while entry := ledger.read([_key(token, number)]).entries.get(_key(token, number)):
        moment = entry["at"]
        number += 1
    return moment


def _key(token: str, number: int) -> str:
    return digest(token, "refresh", str(number))
