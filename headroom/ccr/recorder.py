"""Writes the record of one request: a note when it is sent, and its reply after each round."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import msgspec

from headroom import jsontext
from headroom.cache.ledger import Ledger
from headroom.ccr.folds import sealed
from headroom.ccr.folds.records import Original
from headroom.ccr.reading import Reading
from headroom.ccr.replies import Reply, sent_keys
from headroom.ccr.rounds import Rounds
from headroom.jsontext import Json
from headroom.keys import digest
from headroom.providers.base import Step


def value_key(owner: str, value: Json) -> str:
    return digest(owner, "value", jsontext.dumps(value))


class Recorder:
    def __init__(self, ledger: Ledger, owner: str, reading: Reading, signs: Sequence[str]) -> None:
        """`signs` are as for `Keys.owned`."""
        self._ledger = ledger
        self._owner = owner
        self._keys = reading.keys
        self._replies = reading.recorded.replies
        self._signs = signs
        self._signed = reading.signed
        self._position = reading.next_position
        self._values: dict[str, Json] = {}
        self._earlier_rounds: tuple[str, ...] = ()
        # A request may end in a turn of the model, which the reply continues. The client will keep the two as one.
        continued = next(iter(reading.steps[self._position :]), Step(from_model=True, items=[]))
        self._begun = continued.parts
        self._lead = continued.items

    def sent_note(self, made: Reply, before: Reply) -> dict[str, Json]:
        """If the proxy is killed during the reply, the client may keep a part of it, which then has only this."""
        leaves_a_trace = self._position > 0 and self._keys.steps[self._position - 1].outputs  # each has an entry
        if not made.tool or (leaves_a_trace and made.is_made_like(before)):
            return {}
        return dict.fromkeys(sent_keys(self._keys, self._position, self._signs), made.entry())

    def blank_for_last_turn(self, made: Reply) -> dict[str, Json]:
        """For a last turn with no record. Another instance may yet write one, whose hidden rounds would be an edit."""
        last = self._position - 2
        if last <= 0 or last in self._replies:
            return {}
        blank = msgspec.structs.replace(made, complete=True)
        return dict.fromkeys(self._keys.reply_ids(last, self._keys.steps[last].parts), blank.entry())

    def continues(self, rounds: tuple[str, ...], last_turn: list[Json]) -> None:
        """The turn that the request ends in was itself spliced."""
        self._earlier_rounds = rounds
        self._lead = last_turn

    def record(self, rounds: Rounds, made: Reply, stored: bool, folded: Mapping[str, Original]) -> None:
        """`made` says how the request was made, and `stored` that the next may name this reply for its history."""
        turns = [*rounds.hidden, *filter(None, [rounds.final])]
        if turns and self._lead:
            turns[0] = replace(turns[0], items=[*self._lead, *turns[0].items])
        values = sealed.entries_of(turns, folded)
        hidden = (*self._earlier_rounds, *map(self._keep, values[: len(rounds.hidden)]))
        final = ""
        if rounds.final and not made.alone and (hidden or rounds.final.results or stored):
            final = self._keep(values[-1])
        first = rounds.past[0]
        last = rounds.past[-1]
        reply = msgspec.structs.replace(
            made,
            signed=self._signed,
            rounds=hidden,
            final=final,
            complete=rounds.final is not None and not last.paused,
            prompt=_count(last.context),
            output=_count(last.usage.output),
            read=_count(first.usage.cache_read),
        )
        seen = [*self._begun, *(part for each in rounds.past for part in each.shown)]
        keys = self._keys.reply_ids(self._position, seen)
        if not made.alone or self._position > 1:  # many conversations open with the same greeting
            keys += self._keys.owned(self._keys.reply_content(self._position, seen), self._position, self._signs)
        entries = self._values | dict.fromkeys(keys, reply.entry())
        if stored and rounds.final:
            chained = msgspec.structs.replace(reply, rounds=(), last_id=last.id).entry()
            entries |= dict.fromkeys(map(self._keys.named, (first.id, last.id)), chained)
        self._ledger.record_or_defer(entries)

    def _keep(self, value: Json) -> str:
        key = value_key(self._owner, value)
        self._values[key] = value
        return key


def _count(reported: object) -> int:
    return reported if isinstance(reported, int) else 0
