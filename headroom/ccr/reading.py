"""The client's history as steps, with the record of each reply in it."""

import contextlib
from collections.abc import Iterator, Sequence

from headroom import jsontext
from headroom.ccr.identity import Keys, is_random
from headroom.ccr.replies import Recorded, Reply
from headroom.jsontext import Json
from headroom.providers.base import Part, Step, Wire, read_steps
from headroom.providers.fields import UNREADABLE
from headroom.text import notes


class LeaveAlone(Exception):
    """The request is to be forwarded as it is. The message says why, and reads well after "since"."""


@contextlib.contextmanager
def knowing_its_shape() -> Iterator[None]:
    """For code that does nothing but read a client's request. Anywhere else these errors are bugs of ours."""
    try:
        yield
    except (*UNREADABLE, RecursionError) as error:
        raise LeaveAlone(f"its body has a shape that Headroom does not know ({type(error).__name__})") from None


def is_users_turn(steps: Sequence[Step], position: int) -> bool:
    """Whether the user's words follow a finished reply here, with no call open."""
    if position < 1 or not steps[position].prompts or steps[position].results:
        return False
    return not any(part.kind == "call" for part in steps[position - 1].parts)


class Reading:
    """Grows by whole steps. The steps hold copies of the client's items, which a rewrite may then change."""

    def __init__(self, wire: Wire, keys: Keys, recorded: Recorded, pending: Sequence[Part] = ()) -> None:
        self.wire = wire
        self.keys = keys
        self.recorded = recorded
        self.items: list[Json] = []  # as the client sent them
        self.bytes = 0
        self.signed = False  # whether any turn carries opaque reasoning
        self._calls = list(pending)

    @property
    def steps(self) -> list[Step]:
        return self.keys.steps

    def parse(self, items: list[Json]) -> list[Step]:
        """The steps of items that follow those here. Raises LeaveAlone."""
        with knowing_its_shape():
            return read_steps(self.wire, jsontext.copy(items), self._calls)

    def extend(self, steps: Sequence[Step], history: list[Json], signs: Sequence[str]) -> None:
        """Take in the next steps of `history`. `signs` are as for `Keys.owned`. Raises LeaveAlone."""
        start = len(self.steps)
        with knowing_its_shape():
            self.keys.add(steps)
            self.keys.trail(len(self.steps))  # now, so that a checkpoint has it
        parts = [part for step in steps for part in step.parts]
        self._calls += [part for part in parts if part.kind == "call" and part.id]
        self.signed = self.signed or any(part.signed for part in parts)
        end = len(self.items) + sum(len(step.items) for step in steps)
        items = history[len(self.items) : end]
        self.items += items
        self.bytes += len(jsontext.encode(items))
        self.recorded.find(self.keys, start, signs)

    @property
    def next_position(self) -> int:
        """Where the reply will stand. A request may end in a turn of the model, which the reply continues."""
        return len(self.steps) - (bool(self.steps) and self.steps[-1].from_model)

    @property
    def last_turn(self) -> int | None:
        return next((n for n in reversed(range(len(self.steps))) if self.steps[n].from_model), None)

    @property
    def at_users_turn(self) -> bool:
        return is_users_turn(self.steps, len(self.steps) - 1)

    def went_on_without_us(self) -> bool:
        """Whether a provider made a turn, after the last recorded one, for a request that never came through here."""
        newest = self.recorded.newest or 0
        after = range(newest + 1, len(self.steps))
        # Clients also write turns of their own, such as a note that the user interrupted. Those have no ids.
        made = [n for n in after if any(part.signed or is_random(part.id) for part in self.steps[n].parts)]
        # Nor has plain text. But a client that went on without us had its reasoning refused, and has dropped it.
        if not made and not self.signed and self.recorded.replies.get(newest, Reply()).signed:
            made = [n for n in after if not all(notes.stands_for_reply(part.text) for part in self.steps[n].parts)]
        return bool(made) and not self.recorded.read(self.keys.results(made[-1] - 1))
