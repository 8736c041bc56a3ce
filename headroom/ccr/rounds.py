"""The retrieval loop, with no I/O: the caller sends each request and feeds the splice with the reply."""

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self

from headroom.ccr import answers
from headroom.ccr.answers import Answer
from headroom.ccr.guard import Guard, refusal
from headroom.jsontext import Json
from headroom.providers.base import Part, Wire, among
from headroom.providers.splice import Round

MAX_ROUNDS = 5
GAVE_UP = (
    f"Headroom stopped this reply: the model went on calling its tool after {MAX_ROUNDS} retrievals and a warning."
)
_LIMIT = "The limit of retrievals for this turn is reached. Go on with what you have, and do not call this tool again."


@dataclass(frozen=True)
class Turn:
    """A turn as the provider made it, and our results by the position of their calls."""

    items: list[Json]
    results: dict[int, Json]
    answers: dict[int, Answer] = field(default_factory=dict)  # what the results were made from, until recorded

    def answered(self, wire: Wire) -> list[Json]:
        following: list[Json] = []
        wire.add_results(following, self.results)
        return [*self.items, *following]

    def entry(self) -> Json:
        return {"items": self.items, "results": [list(pair) for pair in self.results.items()]}

    @classmethod
    def of(cls, entry: Json) -> Self:
        return cls(entry["items"], dict(entry["results"]))


class Next(enum.Enum):
    REPLAY = enum.auto()  # send the request again: it has grown by a hidden round
    CLOSE = enum.auto()
    GIVE_UP = enum.auto()


class Rounds:
    """All the rounds of one request. `tool_name` is empty where the model does not have our tool."""

    def __init__(
        self,
        wire: Wire,
        request: Json,
        tool_name: str,
        find: Callable[[str], str | None],
        guard: Guard,
        media_of: Callable[[str], Sequence[Json]] = lambda hash_: (),
    ) -> None:
        self.wire = wire
        self.request = request
        self.tool_name = tool_name
        self._find = find
        self._guard = guard
        self._media_of = media_of
        self.splice = wire.splice(self)
        self.past: list[Round] = []
        self.hidden: list[Turn] = []
        self.final: Turn | None = None  # stays None if the last round broke off
        self.answers: list[Answer] = []

    def holds(self, name: str) -> bool:
        # Some servers stream a name in pieces.
        return (bool(self.tool_name) and self.tool_name.startswith(name)) or self._guard.watches(name)

    def hides(self, call: Part) -> bool:
        return self._is_ours(call) or self._guard.mark_in(call) is not None

    def settle(self) -> Next:
        """Answer the hidden calls of the round that has just ended. May read the store."""
        current = self.splice.round
        self.past.append(current)
        if not current.finished or current.failed:
            return Next.CLOSE
        superseded = self.wire.superseded(current.parts)
        parts = [part for part in current.parts if not among(part, superseded)]
        calls = [part for part in parts if part.kind == "call"]
        ours = {position: call for position, call in enumerate(calls) if among(call, current.hidden)}
        replay = bool(calls) and len(ours) == len(calls) and not current.cut
        if replay and len(self.hidden) > MAX_ROUNDS:
            return Next.GIVE_UP
        answered = {n: self._answer(call) for n, call in ours.items()}
        self.answers += answered.values()
        results = {n: self.wire.result(ours[n], each.text, each.is_error, each.media) for n, each in answered.items()}
        turn = Turn(self.wire.turn(parts, self.request), results, answered)
        if not replay:  # any results wait for the client's next request
            self.final = turn
            return Next.CLOSE
        self.hidden.append(turn)
        self.wire.extend(self.request, turn.answered(self.wire))
        self.wire.follow(self.request, current)
        self.splice.next_round()
        return Next.REPLAY

    def _is_ours(self, call: Part) -> bool:
        return bool(self.tool_name) and call.name == self.tool_name and not call.namespace

    def _answer(self, call: Part) -> Answer:
        if not self._is_ours(call):
            return Answer(refusal(self._guard.mark_in(call) or "a mark"), is_error=True)
        if len(self.hidden) >= MAX_ROUNDS:
            return Answer(_LIMIT, is_error=True)
        answer = answers.answer(call.input, self._find)
        return answer._replace(media=self._media_of(answer.hash)) if answer.whole else answer
