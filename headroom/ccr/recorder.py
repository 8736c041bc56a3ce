"""Writes the record of the reply to one request, after each of its rounds."""

from collections.abc import Sequence
from dataclasses import replace

from headroom import jsontext
from headroom.cache.ledger import Ledger
from headroom.ccr.identity import Keys
from headroom.ccr.replies import Reply
from headroom.ccr.rounds import Rounds
from headroom.jsontext import Json
from headroom.keys import digest
from headroom.providers.base import Step


class Recorder:
    def __init__(self, ledger: Ledger, owner: str, steps: Sequence[Step], keys: Keys) -> None:
        self._ledger, self._owner, self._keys = ledger, owner, keys
        self._values: dict[str, Json] = {}
        # A request may end in a turn of the model, which the reply continues. The client will keep the two as one.
        continued = steps[-1] if steps and steps[-1].from_model else Step(from_model=False, items=[])
        self._position = len(steps) - continued.from_model
        self._begun, self._lead = continued.parts, continued.items
        self._earlier_rounds: tuple[str, ...] = ()

    def continues(self, rounds: tuple[str, ...], last_turn: list[Json]) -> None:
        """The turn that the request ends in was itself spliced."""
        self._earlier_rounds, self._lead = rounds, last_turn

    def keep(self, value: Json) -> str:
        """A key for a value that is to be written with the reply."""
        key = digest(self._owner, "value", jsontext.dumps(value))
        self._values[key] = value
        return key

    def record(self, rounds: Rounds, alone: str, tool: str, stored: bool) -> None:
        """`stored` says that the next request may name this reply in place of a history."""
        turns = [*rounds.hidden, *([rounds.final] if rounds.final else [])]
        if turns and self._lead:
            turns[0] = replace(turns[0], items=[*self._lead, *turns[0].items])
        hidden = (*self._earlier_rounds, *(self.keep(turn.entry()) for turn in turns[: len(rounds.hidden)]))
        needs_final = rounds.final and not alone and (hidden or rounds.final.results or stored)
        final = self.keep(turns[-1].entry()) if needs_final else ""
        reply = Reply(alone, tool, hidden, final, complete=rounds.final is not None and not rounds.past[-1].paused)
        seen = [*self._begun, *(part for each in rounds.past for part in each.shown)]
        keys = self._keys.reply_ids(self._position, seen)
        if not alone or self._position > 1:  # many conversations open with the same greeting
            keys.append(self._keys.reply_content(self._position, seen))
        entries = {**self._values, **dict.fromkeys(keys, reply.entry())}
        if stored and rounds.final:
            first, last = rounds.past[0].id, rounds.past[-1].id
            chained = Reply(alone, tool, final=final, last_id=last).entry()
            entries |= dict.fromkeys(map(self._keys.named, (first, last)), chained)
        self._ledger.record_or_defer(entries)
