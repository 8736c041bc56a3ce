"""Puts the provider's own turns in place of the client's copy of a spliced reply.

Clients join, trim and re-serialise what they get, so their copy says only what they have removed on purpose.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from headroom.ccr.identity import squeezed
from headroom.ccr.rounds import Turn
from headroom.jsontext import Json
from headroom.providers.base import Part, Step, Wire, read_steps


@dataclass
class Restored:
    hidden: list[Json]  # the hidden rounds, each with its results
    last: list[Json]
    owed: dict[int, Json]  # our results for the last turn, by the position of their calls


def parts_of(wire: Wire, turn: Turn) -> list[Part]:
    return [part for step in read_steps(wire, turn.items) for part in step.parts]


def restore(
    wire: Wire, request: Json, step: Step, rounds: Sequence[Turn], final: Turn | None, with_reasoning: bool
) -> Restored:
    """`final` is None where the last round never ended; the client's own copy of that round then stands."""
    recorded = [parts_of(wire, turn) for turn in [*rounds, *([final] if final else [])]]
    copy = _ClientCopy(wire, step.parts, [part for parts in recorded for part in parts])
    items: list[Json] = []
    for turn, parts in zip(rounds, recorded, strict=False):
        for part in parts:
            if part.kind != "call":
                copy.take(part)
        items += Turn(wire.turn(parts, request, with_reasoning), turn.results).answered(wire)
    last, owed = copy.last_turn(recorded[-1], final.results) if final else (copy.rest, {})
    hidden_count = len(items)
    turn_items = wire.turn(last, request, with_reasoning)
    items += turn_items
    if turn_items:
        wire.carry_over(step.items, items)
    return Restored(items[:hidden_count], items[hidden_count:], owed)


class _ClientCopy:
    """The parts of the client's turn that no recorded part has accounted for yet."""

    def __init__(self, wire: Wire, parts: Sequence[Part], recorded: Sequence[Part]) -> None:
        self._wire = wire
        named = {part.item_id: part for part in recorded if part.item_id}
        self.rest = [named.get(part.item_id, part) if part.kind == "other" else part for part in parts]

    def take(self, part: Part) -> bool:
        """Whether the client has this part."""
        if part.kind == "text":
            return self._take_text(squeezed(part.text))
        for index, theirs in enumerate(self.rest):
            if (theirs.kind, theirs.name) == (part.kind, part.name) and part.id in ("", theirs.id):
                theirs.arguments = part.arguments  # later results may refer to what the model sees
                del self.rest[index]
                return True
        return False

    def _take_text(self, wanted: str) -> bool:
        texts = [part for part in self.rest if part.kind == "text"]
        if not "".join(squeezed(part.text) for part in texts).startswith(wanted):
            return False
        remaining = len(wanted)
        for part in texts:
            if not remaining:
                break
            index = next(n for n, each in enumerate(self.rest) if each is part)
            if (size := len(squeezed(part.text))) <= remaining:
                del self.rest[index]
                remaining -= size
            else:
                visible = [n for n, character in enumerate(part.text) if not character.isspace()]
                self.rest[index] = self._wire.text(part.text[visible[remaining - 1] + 1 :])
                remaining = 0
        return True

    def last_turn(self, parts: Sequence[Part], results: dict[int, Json]) -> tuple[list[Part], dict[int, Json]]:
        kept: list[Part] = []
        owed: dict[int, Json] = {}
        dropped_reasoning: list[Part] = []
        position = 0
        for part in parts:
            result = results.get(position) if part.kind == "call" else None
            position += part.kind == "call"
            if result is not None:
                owed[sum(each.kind == "call" for each in kept)] = result
                kept.append(part)
            elif self.take(part):
                kept.append(part)
            elif part.kind == "text":  # cut short or edited by the user
                kept += self._pop("text")
            elif part.kind != "call":
                kept.append(part)
                dropped_reasoning += [part] if part.kind == "reasoning" else []
        # Reasoning that is left over is the client's merger of what was recorded.
        kept += [part for part in self.rest if part.kind in ("call", "other") or part.text.strip()]
        while kept and any(kept[-1] is part for part in dropped_reasoning):  # it led to nothing that remains
            kept.pop()
        return kept, owed

    def _pop(self, kind: str) -> list[Part]:
        popped = [part for part in self.rest if part.kind == kind]
        self.rest = [part for part in self.rest if part.kind != kind]
        return popped
