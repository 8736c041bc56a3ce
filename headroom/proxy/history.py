"""What the pipeline knows of a conversation, whatever its wire format."""

from dataclasses import dataclass, field

from headroom.providers.base import Output
from headroom.text.clients import ToolCall


def call_answered_by(output: Output) -> ToolCall:
    """Where the request lacks the call, only its id and perhaps its name are known."""
    call = output.call
    return ToolCall(call.id, call.name, call.input) if call else ToolCall(output.call_id, output.name, {})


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
    refers_to: tuple[str, ...] = ()  # keys of the calls and results that the view points at, also through others
    hops: int = 0  # the most references that must be followed to reach one of its lines
    spans: tuple[int, ...] = ()  # for each reference: its output, its first row, and the row after its last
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
