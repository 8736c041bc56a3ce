"""Puts the provider's own turns in place of the client's copy of a spliced reply.

A reply with hidden rounds reaches the client as one turn, without our calls. The provider saw several turns with our
results between them, and its cache and signatures hold only if it gets exactly those again. The ledger has them.

The client's copy cannot serve, since clients join texts, trim them and serialise arguments anew. It is read for one
thing only: what the client has removed on purpose. So each recorded part is ticked off against the copy. A hidden
round comes back whole, for the provider has answered it. The last round loses a call that the client dropped, and takes
the client's text where the user cut or edited it. What is left of the copy then, such as the rest of a reply that was
continued, goes at the end.

Reasoning is judged turn by turn. A client whose reasoning is refused strips it from one block on, or strips all, and
tries again; putting any back would have the retry refused too. So a turn keeps its reasoning up to the last block that
the client still has. A gap before that block is filled, since only a client that merges replies leaves one.

If the last round called both our tool and the client's, our results are still owed. They join the client's own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from headroom.ccr.identity import squeezed
from headroom.ccr.rounds import Turn
from headroom.jsontext import Json
from headroom.providers.base import Part, Step, Wire, among, read_steps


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
    """`final` is None where the last round never ended; the client's own copy of that round then stands.

    `with_reasoning` is false where the client has none so far, or none may be sent.
    """
    hidden_parts = [parts_of(wire, turn) for turn in rounds]
    final_parts = parts_of(wire, final) if final else []
    recorded = [part for parts in (*hidden_parts, final_parts) for part in parts]
    copy = _ClientCopy(wire, step.parts, recorded)
    stripped = copy.stripped(recorded)

    def items_of(parts: Sequence[Part]) -> list[Json]:
        kept = [part for part in parts if not among(part, stripped)]
        if with_reasoning and (len(kept) == len(parts) or _reasoning(kept)):
            return wire.turn(kept, request)
        return wire.turn(parts, request, with_reasoning=False)

    hidden: list[Json] = []
    for turn, parts in zip(rounds, hidden_parts, strict=True):
        for part in parts:
            if part.kind != "call":
                copy.take(part)
        hidden += Turn(items_of(parts), turn.results).answered(wire)
    last_parts = copy.rest
    owed: dict[int, Json] = {}
    if final:
        last_parts, owed = copy.last_turn(final_parts, final.results)
    items = [*hidden, *items_of(last_parts)]
    if len(items) > len(hidden):
        wire.carry_over(step.items, items)
    return Restored(items[: len(hidden)], items[len(hidden) :], owed)


def _reasoning(parts: Sequence[Part]) -> list[Part]:
    return [part for part in parts if part.kind == "reasoning"]


def _same_reasoning(ours: Part, theirs: Part) -> bool:
    """Reasoning with no signature has nothing to be told apart by."""
    return ours.id in ("", theirs.id) or (bool(ours.item_id) and ours.item_id == theirs.item_id)


class _ClientCopy:
    """The parts of the client's turn that no recorded part has accounted for yet."""

    def __init__(self, wire: Wire, parts: Sequence[Part], recorded: Sequence[Part]) -> None:
        self._wire = wire
        named = {part.item_id: part for part in recorded if part.item_id}
        superseded = wire.superseded(parts)
        self.rest: list[Part] = []
        for part in parts:
            if among(part, superseded) and part.kind != "call":  # a call that the client kept has its result coming
                continue
            if part.kind == "other" and part.item_id in named:  # the client refers to it by its id
                self.rest.append(named[part.item_id])
            else:
                self.rest.append(part)

    def stripped(self, recorded: Sequence[Part]) -> list[Part]:
        """The recorded reasoning that the client has removed on purpose. Ask before anything is taken."""
        ours = _reasoning(recorded)
        theirs = _reasoning(self.rest)
        if self._wire.joins_reasoning:
            # Some clients keep reasoning only for a turn with calls, and the hidden rounds had calls.
            if theirs or not any(part.kind == "call" for part in self.rest):
                return []
            return [part for part in ours if part.signed]
        if not all(any(_same_reasoning(part, each) for part in ours) for each in theirs):
            return []  # it has merged them, or has a round that was not recorded
        superseded = self._wire.superseded(recorded)  # a client drops these because the provider tells it to
        stripped = []
        for part in reversed(ours):
            if among(part, superseded) or any(_same_reasoning(part, each) for each in theirs):
                break
            stripped.append(part)
        return stripped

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
            size = len(squeezed(part.text))
            if size <= remaining:
                del self.rest[index]
                remaining -= size
            else:
                visible = [n for n, character in enumerate(part.text) if not character.isspace()]
                self.rest[index] = self._wire.text(part.text[visible[remaining - 1] + 1 :])
                remaining = 0
        return True

    def last_turn(self, parts: Sequence[Part], results: dict[int, Json]) -> tuple[list[Part], dict[int, Json]]:
        """The last round as it is to be sent, and our results by the position that their calls have in that."""
        calls = [part for part in parts if part.kind == "call"]
        result_of = {id(call): results[position] for position, call in enumerate(calls) if position in results}
        kept: list[Part] = []
        missing: list[Part] = []
        for part in parts:
            if id(part) in result_of or self.take(part):
                kept.append(part)
            elif part.kind == "text":  # cut short or edited by the user
                kept += self._pop_texts()
            elif part.kind != "call":
                kept.append(part)
                missing.append(part)
        # Reasoning that is left over is the client's merger of what was recorded.
        kept += [part for part in self.rest if part.kind in ("call", "other") or part.text.strip()]
        while kept and among(kept[-1], _reasoning(missing)):  # it led to nothing that remains
            kept.pop()
        kept_calls = [part for part in kept if part.kind == "call"]
        return kept, {n: result_of[id(call)] for n, call in enumerate(kept_calls) if id(call) in result_of}

    def _pop_texts(self) -> list[Part]:
        texts = [part for part in self.rest if part.kind == "text"]
        self.rest = [part for part in self.rest if part.kind != "text"]
        return texts
