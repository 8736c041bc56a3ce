"""A conversation that has already happened, as the requests that it made."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from headroom import tokens
from headroom.cache.journal import Billed
from headroom.jsontext import Json
from headroom.providers.base import Part, Traits, Wire, read_steps
from headroom.proxy.history import ToolResult
from headroom.text.clients import ToolCall


@dataclass
class PastResult:
    result: ToolResult
    for_program: bool


type Entry = ToolCall | PastResult | str  # a text is what the user wrote
type Key = tuple[int, str, int]  # a result's place in the history, a name, and a hash of its text

_TOLERANCE = 0.8  # a provider's tokenizer may count a little less than ours


@dataclass(kw_only=True)
class PastRequest:
    wire: Wire
    history: list[Entry]
    id: str = ""  # of its reply; a resumed or forked conversation repeats it in another file
    time: float = 0.0
    client: str = ""
    host: str = ""
    model: str = ""
    usage: Billed = field(default_factory=Billed)
    newest: int | None = None  # tokens since the request before, if known
    traits: Traits = field(default_factory=lambda: Traits(has_tools=True))

    def key(self, place: int, entry: PastResult) -> Key:
        """Where calls have no ids, the opening words tell the conversations of one file apart."""
        return place, entry.result.call.id or str(self.history[0]), hash(entry.result.text)


class Thread:
    """A history that grows by items in one wire format."""

    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self.entries: list[Entry] = []
        self._parts: list[Part] = []
        self._calls: dict[int, ToolCall] = {}  # by the id() of its part

    def add(self, items: Iterable[Json]) -> None:
        for step in read_steps(self.wire, list(items), self._parts):
            if step.compacts:
                self.entries = []
            for part in (part for part in step.parts if part.kind == "call"):
                self._parts.append(part)
                self._calls[id(part)] = call = ToolCall(part.id, part.name, part.input)
                self.entries.append(call)
            for output in step.outputs:
                call = self._calls.get(id(output.call)) or ToolCall(output.call_id, output.name, {})
                for_program = output.for_program or bool(output.call and output.call.for_program)
                self.entries.append(PastResult(ToolResult(call, output.text, output.is_error), for_program))
            self.entries += step.asked


class Reading(NamedTuple):
    usage: Billed  # the request's own, unless that cannot be right
    newest: int
    old: Sequence[Key]
    new: Sequence[Key]


class Meter:
    """Works out which results each request of one file paid for."""

    def __init__(self) -> None:
        self._sizes: dict[Key, int] = {}
        self._prompt = 0
        self._trusted = True

    def read(self, request: PastRequest) -> Reading:
        sizes, usage = self._sizes, request.usage
        results = {request.key(n, each): each for n, each in enumerate(request.history) if isinstance(each, PastResult)}
        old, new = [key for key in results if key in sizes], [key for key in results if key not in sizes]
        sizes.update({key: tokens.estimate(results[key].result.text) for key in new})
        old_size, new_size = (sum(sizes[key] for key in keys) for keys in (old, new))
        self._trusted &= usage.prompt >= new_size * _TOLERANCE or not usage.prompt
        if not usage.prompt or (not self._trusted and usage.prompt < (old_size + new_size) * _TOLERANCE):
            usage = Billed(cache_read=old_size, cache_write=new_size + 1, output=usage.output)
        # Clients clear old results without a word in their files. What the prompt had no room for was not in it.
        start, room = len(old), usage.prompt - new_size
        while start and (room := room - sizes[old[start - 1]]) >= 0:
            start -= 1
        growth, self._prompt = usage.prompt - self._prompt, usage.prompt
        return Reading(usage, request.newest or (growth if growth > 0 else usage.prompt), old[start:], new)
