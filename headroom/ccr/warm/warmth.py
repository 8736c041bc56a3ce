"""What all instances know about keeping warm: each refresh, and which of them each conversation last came to."""

import secrets

from headroom.cache.ledger import Ledger
from headroom.cache.tables import Table
from headroom.keys import digest

_INSTANCE = secrets.token_hex(8).encode()


def note_refresh(ledger: Ledger, token: str, number: int, moment: float) -> bool:
    """Record refresh `number`, from 1, of a request. False if another instance has. Raises StoreError."""
    key = _key(token, "refresh", number)
    entry = {"at": moment, "by": secrets.token_hex(8)}
    return ledger.record({key: entry})[key] == entry


def note_failure(ledger: Ledger, token: str, number: int) -> None:
    """Take back a refresh that was recorded, and then not sent or not accepted."""
    ledger.record_or_defer({_key(token, "refresh failed", number): {}})


def refreshed_at(ledger: Ledger, token: str) -> float:
    """When a request was last refreshed. 0 if it never was."""
    moment = 0.0
    number = 1
    while True:
        sent = _key(token, "refresh", number)
        failed = _key(token, "refresh failed", number)
        entries = ledger.read([sent, failed]).entries
        if sent not in entries or failed in entries:
            return moment
        moment = entries[sent]["at"]
        number += 1


def note_arrival(table: Table, conversation: str) -> None:
    """A conversation has come to this instance. That can change, so it goes past the ledger to its table."""
    table.put({digest(conversation, "instance"): _INSTANCE})


def has_moved(table: Table, conversation: str) -> bool:
    """Whether the conversation has since gone on through another instance. Raises StoreError."""
    found = table.get([digest(conversation, "instance")])
    return any(instance != _INSTANCE for instance in found.values())


def _key(token: str, what: str, number: int) -> str:
    return digest(token, what, str(number))
