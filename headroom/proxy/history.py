"""What the pipeline knows of a conversation, whatever its wire format."""

from dataclasses import dataclass, field, replace
from typing import Self

from headroom.providers.base import Output, Part, Result, Step
from headroom.text.clients import ToolCall


@dataclass(slots=True)
class ToolResult:
    call: ToolCall
    text: str  # as the client sent it, envelope included
    is_error: bool = False


@dataclass(frozen=True, slots=True)
class Decision:
    """The form in which a result is forwarded. The ledger stores its fields, so each is plain JSON."""

    text: str | None = None  # None forwards the result whole
    hash: str | None = None  # names the original; None where the view has no marker
    omits: bool = False  # whether any content can be had only by retrieval
    refers_to: tuple[str, ...] = ()  # keys of the calls and results that the view points at
    interceptors: tuple[str, ...] = ()  # names of the rewrites that made the view
    disclosed: tuple[str, ...] = ()  # progressive disclosure keys that have fired, each with its interceptor's name
    kind: str = ""  # the kind of tool and output, as TOIN groups them
    tokens_before: int = 0
    tokens_after: int = 0


@dataclass(slots=True)
class Shown:
    """An earlier result, as the model saw it."""

    key: str  # equal keys mean equal text and an equal view
    result: ToolResult
    decision: Decision

    @property
    def text(self) -> str:
        return self.result.text if self.decision.text is None else self.decision.text


@dataclass
class History:
    """Everything that stands before a new result in the request being forwarded, oldest first."""

    entries: list[ToolCall | Shown] = field(default_factory=list)
    visible_from: int = 0  # entries before this one lie behind a compaction
    request: str = ""  # what the user last wrote
    can_retrieve: bool = True  # if not, a view must hide nothing, stand alone and carry no marker
    can_refer: bool = True  # false where the provider may clear earlier results
    size: int = 0  # about how many tokens the request has, all of which a hidden round reads again
    index: object = None  # what `proxy.index` has worked out from the entries so far
    _calls: dict[int, tuple[Part, ToolCall]] = field(default_factory=dict)  # by the id() of the part, which it keeps

    def enter(self, step: Step) -> list[tuple[Output, ToolResult]]:
        """Take in a step's calls and the user's words. The caller adds each of its results once it has a form."""
        for part in step.parts:
            if part.kind == "call":
                call = ToolCall(part.id, part.name, part.input)
                self._calls[id(part)] = part, call
                self.entries.append(call)
        if step.compacts:
            self.visible_from = len(self.entries)
        if asked := step.asked:
            self.request = "\n".join(asked)
        return [(output, ToolResult(self.call_of(output), output.text, output.is_error)) for output in step.outputs]

    def call_of(self, result: Output | Result) -> ToolCall:
        """Where the request lacks the call, only its id and perhaps its name are known."""
        part = result.call
        if part is None:
            return ToolCall(result.call_id, result.name, {})
        if id(part) in self._calls:
            return self._calls[id(part)][1]
        return ToolCall(part.id, part.name, part.input)

    def copy(self) -> Self:
        """One that can grow apart from this one. The next request of a conversation goes on from such a copy."""
        return replace(self, entries=self.entries.copy(), _calls=self._calls.copy())
