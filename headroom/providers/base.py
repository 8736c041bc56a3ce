"""What the four wire formats have in common."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal, Protocol

from headroom import jsontext
from headroom.jsontext import Json
from headroom.providers.sse import Event


@dataclass(slots=True)
class Part:
    """One piece of a model's turn."""

    kind: Literal["text", "reasoning", "call", "other"]
    raw: Json
    id: str = ""  # made by the provider: a call's id, or the signature of reasoning
    text: str = ""
    name: str = ""
    arguments: Json | str = ""
    signed: bool = False  # whether it carries opaque reasoning
    for_program: bool = False  # a call whose result goes to code, not to the model

    @property
    def input(self) -> Json:
        """A call's arguments. Text that is no JSON object stands under "input"."""
        if isinstance(self.arguments, dict):
            return self.arguments
        try:
            parsed = jsontext.loads(self.arguments or "{}")
        except ValueError:
            parsed = None
        return parsed if isinstance(parsed, dict) else {"input": self.arguments}


@dataclass(slots=True)
class Output:
    """One text of a tool result, and its place in the request."""

    holder: Json
    slot: str
    call_id: str
    name: str = ""  # only where the format pairs results with calls by name
    is_error: bool = False
    for_program: bool = False
    call: Part | None = None  # set by `read_steps`

    @property
    def text(self) -> str:
        return str(self.holder[self.slot])

    def replace(self, text: str) -> None:
        self.holder[self.slot] = text


@dataclass(slots=True)
class Step:
    """A run of history items that come from the model, or a run that come from the client."""

    from_model: bool
    items: list[Json]
    parts: list[Part] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    prompts: list[str] = field(default_factory=list)
    compacts: bool = False  # the provider forgets what stands before this step


@dataclass(frozen=True)
class Traits:
    """What a request's parameters allow. Each text is a reason, and empty where there is none."""

    has_tools: bool
    untouchable: str = ""  # any change would break the request
    no_splice: str = ""  # we could not hide a call, so the model must not have our tool
    no_retrieval: str = ""  # the model cannot choose our tool on this turn
    clears: bool = False  # the provider may drop earlier results
    previous_reply: str = ""  # the id of the reply after which the server holds the history


@dataclass(frozen=True)
class Usage:
    """The tokens of one round. The three kinds of input do not overlap."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # the part of cache_write that is kept for an hour
    output: int = 0


@dataclass
class Round:
    """One reply of the provider, as far as it has arrived."""

    parts: list[Part] = field(default_factory=list)
    hidden: list[Part] = field(default_factory=list)  # the calls among them that the client was not shown
    id: str = ""
    usage: Usage = Usage()
    finished: bool = False  # its closing event came, and no error
    cut: bool = False  # the model was stopped, by a token limit or a filter


class Screen(Protocol):
    """Decides which calls the client may see."""

    def holds(self, name: str) -> bool:
        """Whether a call to this tool must be complete before any of it is passed on."""

    def hides(self, call: Part) -> bool: ...


class Splice(Protocol):
    """Joins the rounds of one exchange into the single reply that the client gets."""

    round: Round

    def next_round(self) -> None: ...

    def feed(self, event: Event) -> Iterable[bytes]:
        """What the client gets at once. Hidden calls and the closing events are withheld."""

    def end_round(self) -> Iterable[bytes]:
        """The provider's stream has ended. Returns what the client gets, closing events aside."""

    def close(self) -> Iterable[bytes]:
        """The closing events, after the last round."""

    def fail(self, status: int, body: bytes) -> bytes:
        """The event that ends a stream with this error response."""

    def feed_whole(self, reply: Json) -> None:
        """Take in a round that was not streamed."""

    def whole(self) -> Json:
        """The reply to a request that does not stream."""


class Wire(Protocol):
    """One API's shapes. A method that changes a request does so in place."""

    name: str
    keepalive: bytes  # what a stream may carry while there is nothing to say

    def items(self, request: Json) -> list[Json]:
        """The request's own history list."""

    def from_model(self, item: Json) -> bool: ...

    def read(self, item: Json, step: Step) -> None:
        """Add what one history item holds to its step."""

    def traits(self, request: Json) -> Traits: ...

    def tool(self, name: str, description: str, schema: Json) -> Json:
        """A tool's definition."""

    def tool_names(self, request: Json) -> Iterator[str]: ...

    def declare(self, request: Json, tool: Json) -> None: ...

    def undeclare(self, request: Json, name: str) -> None: ...

    def turn(self, parts: Sequence[Part], request: Json) -> list[Json]:
        """The history items for a model's turn."""

    def result(self, call: Part, text: str, is_error: bool) -> Json: ...

    def add_results(self, items: list[Json], results: Mapping[int, Json]) -> None:
        """Merge results, by the position of their calls, into the items that follow a turn."""

    def carry_cache_marks(self, old: Sequence[Json], new: Sequence[Json]) -> None:
        """Put the client's cache breakpoints on the items that take the place of its own."""

    def extend(self, request: Json, items: list[Json]) -> None:
        """Append a hidden round."""

    def splice(self, screen: Screen) -> Splice: ...

    def error(self, status: int, message: str) -> Json:
        """The body of an error response."""


def read_steps(wire: Wire, items: Sequence[Json]) -> list[Step]:
    """A history as steps, with each result paired to its call."""
    steps: list[Step] = []
    calls: dict[str, Part] = {}
    unnamed: list[Part] = []
    for from_model, run in groupby(items, wire.from_model):
        step = Step(from_model, list(run))
        for item in step.items:
            wire.read(item, step)
        if from_model:
            unnamed = [part for part in step.parts if part.kind == "call"]
            calls.update((call.id, call) for call in unnamed if call.id)
        repeated = len({call.id for call in unnamed}) < len(unnamed)
        for output in step.outputs:
            output.call = None if repeated else calls.get(output.call_id)
            if output.call is None:
                output.call = _take(unnamed, output)
        steps.append(step)
    return steps


def _take(calls: list[Part], output: Output) -> Part | None:
    """Where ids are missing or repeat, results answer calls in order."""
    for index, call in enumerate(calls):
        if call.name == output.name or (call.id and call.id == output.call_id):
            return calls.pop(index)
    return None


def texts(holder: Json, slot: str, kinds: Sequence[str] = ("text",)) -> Iterator[tuple[Json, str]]:
    """Where the texts of a content field are: it is a string, or a list of typed parts."""
    content = holder.get(slot)
    if isinstance(content, str):
        yield holder, slot
    elif isinstance(content, list):
        yield from ((part, "text") for part in content if part.get("type") in kinds and "text" in part)


def merge_results(entries: list[Json], results: Mapping[int, Json], is_result: Sequence[bool]) -> None:
    """Insert each result at its call's position among the results that `entries` already holds."""
    places = [index for index, flag in enumerate(is_result) if flag]
    end = places[-1] + 1 if places else 0
    for inserted, (position, result) in enumerate(sorted(results.items())):
        theirs = position - inserted
        entries.insert((places[theirs] if theirs < len(places) else end) + inserted, result)


def error_of(body: bytes) -> Any:
    """The "error" field of an error response, if it has one."""
    try:
        parsed = jsontext.loads(body)
    except ValueError:
        return None
    return parsed.get("error") if isinstance(parsed, dict) and isinstance(parsed.get("error"), dict) else None
