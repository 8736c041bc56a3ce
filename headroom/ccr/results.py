"""Gives each tool result its form: the recorded one, or a new one that is recorded first."""

import dataclasses
import logging
from collections.abc import Callable, Iterable

import msgspec

from headroom.cache.tables import StoreError
from headroom.ccr.engine import Caller, Engine
from headroom.jsontext import Json
from headroom.keys import digest
from headroom.proxy.history import Decision, History, Shown, ToolResult

logger = logging.getLogger(__name__)

WHOLE = Decision()
_DEFAULTS = dataclasses.asdict(WHOLE)


def _entry(decision: Decision) -> Json:
    return {name: value for name, default in _DEFAULTS.items() if (value := getattr(decision, name)) != default}


def decision_of(entry: Json) -> Decision:
    return msgspec.convert(entry, Decision) if entry else WHOLE


class Results:
    """The ledger's decisions, for one request."""

    def __init__(self, engine: Engine, caller: Caller) -> None:
        self._engine = engine
        self._caller = caller
        self.entries: dict[str, Json] = {}
        self.fresh: list[Shown] = []  # those decided for this request
        self.unreadable = False  # if so, a result that seems to have no entry may have one
        self.trouble = ""  # why the store could not be written

    def look_up(self, keys: Iterable[str]) -> None:
        found = self._engine.ledger.read(keys)
        self.entries |= found.entries
        self.unreadable |= found.error is not None

    def form(
        self, key: str, result: ToolResult, history: History, holds: Callable[[Decision], bool], alias: str | None
    ) -> Shown:
        """`holds` says whether a view is true here. With `alias` None, a result that has no entry went whole.

        Otherwise it is decided now, and any other `alias` is a key that will lead to the decision.
        """
        while True:
            if key not in self.entries:
                if alias is None:
                    return Shown(key, result, WHOLE)
                self._decide(key, result, history, holds, alias)
            decision = decision_of(self.entries[key])
            if holds(decision):
                return Shown(key, result, decision)
            # What the view needs has gone. Forks that still have it keep the first decision.
            key = digest(key, "again")
            alias = ""
            self.look_up([key])

    def note(self, key: str, entry: Json) -> None:
        """Record a form that is no view."""
        self.entries |= self._engine.ledger.record_or_defer({key: entry})

    def original(self, key: str) -> str | None:
        """The text from which a result's view was made, if the store has it."""
        hash_ = decision_of(self.entries.get(key, {})).hash
        try:
            return self._engine.originals.get(hash_, [self._caller.owner]) if hash_ else None
        except StoreError:
            self.unreadable = True
            return None

    def refill(self, shown: Iterable[Shown]) -> None:
        self._engine.refill(self._caller, shown)

    def _decide(
        self, key: str, result: ToolResult, history: History, holds: Callable[[Decision], bool], alias: str
    ) -> None:
        ledger = self._engine.ledger
        if not self.trouble:
            decision = WHOLE if self._caller.hold else self._engine.pipeline.shorten(result, history)
            shown = Shown(key, result, decision if holds(decision) else WHOLE)
            try:
                entries = {key: _entry(shown.decision)}
                if shown.decision.hash:
                    entries |= self._engine.store(self._caller, shown)
                if alias and shown.decision.text is not None:
                    entries[alias] = {"key": key}
                self.entries[key] = ledger.record(entries)[key]
            except StoreError as error:
                self.trouble = str(error)
                logger.warning("Headroom cannot write to its store, so new results go whole: %s", error)
            else:
                self.fresh.append(Shown(key, result, decision_of(self.entries[key])))
                return
        self.entries[key] = {}
        ledger.defer({key: {}})
