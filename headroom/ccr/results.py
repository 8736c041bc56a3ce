"""Gives each tool result in a request its form: the recorded one, or a new one that is recorded first."""

import dataclasses
import logging
from collections.abc import Collection, Container, Sequence

import msgspec

from headroom.cache.tables import StoreError
from headroom.ccr.engine import Caller, Engine
from headroom.jsontext import Json
from headroom.keys import digest
from headroom.providers.base import Output, Step
from headroom.proxy.history import Decision, History, Shown, ToolResult
from headroom.text.clients import ToolCall

logger = logging.getLogger(__name__)

_WHOLE = Decision()
_DEFAULTS = dataclasses.asdict(_WHOLE)


def _entry(decision: Decision) -> Json:
    return {name: value for name, default in _DEFAULTS.items() if (value := getattr(decision, name)) != default}


def decision_of(entry: Json) -> Decision:
    return msgspec.convert(entry, Decision) if entry else _WHOLE


class Results:
    """Rewrites the outputs of one request in place.

    `has_tool` says whether the conversation has our tool at all; `history.can_retrieve`, whether this turn can use it.
    """

    def __init__(self, engine: Engine, caller: Caller, history: History, has_tool: bool) -> None:
        self._engine, self._caller, self._history, self._has_tool = engine, caller, history, has_tool
        self.shown: list[Shown] = []
        self.fresh: list[Shown] = []  # those decided for this request
        self.program_tools: Container[str] = ()
        self.trouble = ""  # why the store could not be written
        self._entries: dict[str, Json] = {}
        self._standing: set[str] = set()
        self._calls: dict[str, list[ToolCall]] = {}

    def rewrite(self, steps: Sequence[Step], keyed: Sequence[Sequence[str]], undecided: Collection[int]) -> None:
        """A result with no entry is decided now if its step is among `undecided`. Any other went whole."""
        if not self._look_up([key for step_keys in keyed for key in step_keys]):
            undecided = sorted(undecided)[-1:]  # older results may have entries that cannot be read just now
        for position, step in enumerate(steps):
            known = len(self._history.entries)
            results = self._history.enter(step)
            for call in self._history.entries[known:]:
                assert isinstance(call, ToolCall)
                self._calls.setdefault(call.id, []).append(call)
            for (output, result), key in zip(results, keyed[position], strict=True):
                shown = self._form(key, result, position in undecided and not self._for_program(output))
                if shown.decision.text is not None:
                    output.replace(shown.decision.text)
                self.shown.append(shown)
                self._standing.add(shown.key)
                self._history.entries.append(shown)
        self._engine.refill(self._caller, self.shown)

    def _for_program(self, output: Output) -> bool:
        call = output.call
        return output.for_program or (call is not None and (call.for_program or call.name in self.program_tools))

    def _form(self, key: str, result: ToolResult, may_decide: bool) -> Shown:
        while True:
            if key not in self._entries:
                if not may_decide:
                    return Shown(key, result, _WHOLE)
                self._decide(key, result)
            decision = decision_of(self._entries[key])
            if self._holds(decision):
                return Shown(key, result, decision)
            # The client has changed what the view needs. Forks that have not keep the first decision.
            key, may_decide = digest(key, "again"), True
            self._look_up([key])

    def _holds(self, decision: Decision) -> bool:
        return (self._has_tool or not decision.hash) and all(map(self._stands, decision.refers_to))

    def _stands(self, key: str) -> bool:
        return key in self._standing or any(call.key == key for call in self._calls.get(key.rpartition(" ")[0], ()))

    def _look_up(self, keys: Sequence[str]) -> bool:
        """Returns whether the store could be read."""
        found = self._engine.ledger.read(keys)
        self._entries |= found.entries
        return found.error is None

    def _decide(self, key: str, result: ToolResult) -> None:
        ledger = self._engine.ledger
        if not self.trouble:
            decision = _WHOLE if self._caller.hold else self._engine.pipeline.shorten(result, self._history)
            shown = Shown(key, result, decision if self._holds(decision) else _WHOLE)
            try:
                beside = self._engine.store(self._caller, shown) if shown.decision.hash else {}
                self._entries[key] = ledger.record({key: _entry(shown.decision), **beside})[key]
            except StoreError as error:
                self.trouble = str(error)
                logger.warning("Headroom cannot write to its store, so new results go whole: %s", error)
            else:
                self.fresh.append(Shown(key, result, decision_of(self._entries[key])))
                return
        self._entries[key] = {}
        ledger.defer({key: {}})
