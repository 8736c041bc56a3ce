"""A conversation that has already happened, as the requests that it made."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field

from headroom import tokens
from headroom.cache.journal import Billed
from headroom.jsontext import Json
from headroom.providers.base import Part, Traits, Wire, read_steps
from headroom.proxy.history import ToolCall, ToolResult


@dataclass
class PastResult:
    result: ToolResult
    for_program: bool

    @functools.cached_property
    def tokens(self) -> int:
        return tokens.estimate(self.result.text)


type Entry = ToolCall | PastResult | str  # a text is what the user wrote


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
            self.entries += [text for text in step.prompts if text.strip() and not text.lstrip().startswith("<")]
