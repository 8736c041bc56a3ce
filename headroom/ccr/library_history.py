"""A history that a program hands to the library. No reply is seen, so the ledger holds its folds by their place."""

import contextlib
import threading
from collections.abc import Mapping

from cachetools import LRUCache

from headroom import jsontext
from headroom.cache.compression_store import LIBRARY
from headroom.ccr.engine import Caller, Engine
from headroom.ccr.folds.choice import Candidate
from headroom.ccr.folds.records import Fold, Original
from headroom.ccr.identity import Keys
from headroom.ccr.plan import InForce, Plan
from headroom.ccr.reading import is_users_turn
from headroom.ccr.results import Results
from headroom.ccr.walk import Walk
from headroom.jsontext import Json
from headroom.keys import digest
from headroom.providers.base import Wire, read_steps

# Folded originals never go to disk. Each call of `compress` brings those of its history back here.
_folded: LRUCache[str, str] = LRUCache(256_000_000, len)
_lock = threading.Lock()


def hold_folded(originals: Mapping[str, Original]) -> None:
    with _lock, contextlib.suppress(ValueError):  # too large to keep
        _folded.update({hash_: original.text for hash_, original in originals.items()})


def folded_text(hash_: str) -> str | None:
    with _lock:
        return _folded.get(hash_)


class LibraryHistory:
    def __init__(self, engine: Engine, setup: str, wire: Wire, items: list[Json]) -> None:
        self._engine = engine
        self._setup = setup
        self._wire = wire
        self._items = items
        self._keys = Keys(LIBRARY)

    def walk(self) -> Walk:
        self._engine.ledger.check()
        self._keys = Keys(LIBRARY)
        self._keys.add(read_steps(self._wire, jsontext.copy(self._items)))
        end = len(self._keys.steps)
        places = {self._place(n): n for n in range(end) if is_users_turn(self._keys.steps, n)}
        recorded = self._engine.ledger.read(places).entries
        folds = [InForce(Fold.of(recorded[key]), position) for key, position in places.items() if key in recorded]
        plan = Plan(keys=self._result_keys().__getitem__, folds=folds, newest=end - 1)
        walk = Walk(self._wire, plan.terms)
        walk.advance(self._keys, end, plan, Results(self._engine, Caller()))
        return walk

    def fold(self, walk: Walk, model: str) -> bool:
        """Record a fold at the end of the history, if one may stand there. Returns whether it did."""
        config = self._engine.config
        steps = self._keys.steps
        if not config.folds or config.profile == "lossless" or not is_users_turn(steps, len(steps) - 1):
            return False
        parts = (part for step in steps for part in step.parts if part.kind == "reasoning")
        bound = any(self._wire.binds(part, model) for part in parts)
        candidate = Candidate(self._engine, walk, drops_reasoning=bound, with_media=False)  # `retrieve` gives text
        if not candidate.frees(1):
            return False
        self._engine.ledger.record_or_defer({self._place(len(steps) - 1): candidate.fold("asked").entry()})
        return True

    def _place(self, position: int) -> str:
        return digest(self._keys.trail(position + 1), "fold")

    def _result_keys(self) -> list[list[str]]:
        """Each setup has its own decisions. But a result that the model has answered keeps the form it first had."""
        ledger = self._engine.ledger
        keyed = [self._keys.results(position) for position in range(len(self._keys.steps))]
        every = [key for step_keys in keyed for key in step_keys]
        known = ledger.read([*every, *(digest(key, self._setup) for key in every)]).entries
        if new := {key: {"setup": self._setup} for key in every if key not in known}:
            known |= ledger.record_or_defer(new)

        def slot(key: str, answered: bool) -> str:
            own = digest(key, self._setup)
            return digest(key, known[key]["setup"]) if answered and own not in known else own

        return [[slot(key, position < len(keyed) - 1) for key in step_keys] for position, step_keys in enumerate(keyed)]
