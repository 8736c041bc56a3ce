"""Keeps the work done on a conversation's old turns, so that a request costs time only for its new ones.

Nothing here is needed for a right answer. A request that finds no checkpoint is worked out from the ledger alone, and
comes out the same.
"""

import contextlib
import threading
import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cachetools import LRUCache, TTLCache

from headroom import jsontext
from headroom.ccr.identity import Keys
from headroom.ccr.reading import Reading
from headroom.ccr.replies import Recorded
from headroom.ccr.sizes import Sizes
from headroom.jsontext import Json
from headroom.providers.base import Step, Wire
from headroom.proxy.history import History

if TYPE_CHECKING:
    from headroom.ccr.walk import Walk

_BYTES = 64_000_000
_BYTES_PER_ITEM = 3_000  # what Python adds to an item's text
_COPIED = {list, dict, set, History}
_BRANCHED = {Keys, Recorded, Sizes}
_IDLE_S = 3600
_SHORTEST = 3  # steps


@dataclass(frozen=True)
class Checkpoint:
    """Never changed: a request goes on from a `branch` of each part."""

    reading: Reading
    walk: "Walk | None"  # None where the conversation is left alone
    generation: int  # of the ledger


def branch[State](state: State) -> State:
    """A copy that can grow apart from the original. What its lists and tables hold is shared."""
    fields = vars(state).copy()
    for name, value in fields.items():
        if type(value) in _COPIED:
            fields[name] = value.copy()
        elif type(value) in _BRANCHED:
            fields[name] = branch(value)
    copied = object.__new__(type(state))
    copied.__dict__ = fields
    return copied


def settled(steps: Sequence[Step], before: int) -> int:
    """How many of these steps, which follow `before` others, the next request will repeat exactly.

    That is all before the model's last turn, or before an earlier one if a cache mark follows that: marks move on.
    """
    turns = [index for index, step in enumerate(steps) if step.from_model and before + index >= _SHORTEST]
    if len(turns) > 1 and b"cache_" in jsontext.encode([step.items for step in steps[turns[-2] : turns[-1]]]):
        turns.pop()
    return turns[-1] if turns else 0


class Memory:
    """Thread-safe."""

    def __init__(self) -> None:
        self._kept: TTLCache[Hashable, Checkpoint] = TTLCache(_BYTES, _IDLE_S, lambda: time.time(), _size)
        self._active: LRUCache[str, float] = LRUCache(1_000)
        self._lock = threading.Lock()

    def note_active(self, conversation: str, now: float) -> None:
        with self._lock:
            self._active[conversation] = now

    def last_active(self, conversation: str) -> float:
        """When a request of this conversation was last answered here. 0 if that is not known."""
        with self._lock:
            return self._active.get(conversation, 0.0)

    def recall(self, caller: Hashable, wire: Wire, items: list[Json], generation: int) -> Checkpoint | None:
        key = _key(caller, wire, items)
        with self._lock:
            known = self._kept.get(key)
        if known is None or known.generation != generation:
            return None
        count = len(known.reading.items)
        if count < len(items) and wire.from_model(items[count]) and items[:count] == known.reading.items:
            return known
        return None

    def keep(self, caller: Hashable, checkpoint: Checkpoint) -> None:
        key = _key(caller, checkpoint.reading.wire, checkpoint.reading.items)
        with self._lock, contextlib.suppress(ValueError):  # too large to keep
            self._kept[key] = checkpoint


def _key(caller: Hashable, wire: Wire, items: list[Json]) -> Hashable:
    """The model's first turn tells conversations apart well enough. Forks share a place, and take turns in it."""
    return caller, hash(jsontext.encode(next(filter(wire.from_model, items), None)))


def _size(checkpoint: Checkpoint) -> int:
    return 3 * checkpoint.reading.bytes + _BYTES_PER_ITEM * len(checkpoint.reading.items)
