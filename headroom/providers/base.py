"""What the four wire formats have in common in a request."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Protocol

from headroom import jsontext
from headroom.jsontext import Json

if TYPE_CHECKING:
    from headroom.providers.paths import Paths
    from headroom.providers.splice import Round, Screen, Splice


@dataclass(slots=True)
class Part:
    """One piece of a model's turn."""

    kind: Literal["text", "reasoning", "call", "other"]
    raw: Json
    id: str = ""  # made by the provider: a call's id, or the signature of reasoning
    item_id: str = ""  # another name that the provider gave the part
    text: str = ""
    name: str = ""  # a call's tool, or the type of an "other" part
    arguments: Json | str = ""
    signed: bool = False  # whether it carries opaque reasoning
    for_program: bool = False  # a call whose result goes to code, not to the model
    namespace: str = ""  # of a call's tool, unless that is the default one

    @property
    def input(self) -> Json:
        """A call's arguments. Text that is no JSON object stands under "input"."""
        if isinstance(self.arguments, dict):
            return self.arguments
        parsed = jsontext.object_in(self.arguments or "{}")
        if parsed is None:
            return {"input": self.arguments}
        return parsed


def arguments_of(given: object) -> Json | str:
    """What a call has for arguments, as a Part holds it. A model may write any JSON there."""
    if isinstance(given, dict | str):
        return given
    return "" if given is None else jsontext.dumps(given)


def spelled_arguments(call: Part) -> str:
    """For a history that holds arguments as text. Some servers refuse any but an object's."""
    if isinstance(call.arguments, str) and jsontext.object_in(call.arguments) is not None:
        return call.arguments
    return jsontext.dumps(call.input)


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
    text: str = ""  # as the client sent it, also after `replace`

    def __post_init__(self) -> None:
        self.text = self.text or self.holder[self.slot]

    def replace(self, text: str) -> None:
        self.holder[self.slot] = text


@dataclass(slots=True)
class Result:
    """All that a tool gave back for one call."""

    raw: Json
    call_id: str
    name: str  # only where the format pairs results with calls by name
    outputs: list[Output]
    media: list[Json] = field(default_factory=list)  # images and files
    opaque: bool = False  # it also holds something else, which must stay
    call: Part | None = None  # set by `read_steps`


@dataclass(slots=True)
class Step:
    """A run of history items that come from the model, or a run that come from the client."""

    from_model: bool
    items: list[Json]
    parts: list[Part] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    prompts: list[str] = field(default_factory=list)
    compacts: bool = False  # the provider forgets what stands before this step
    results: list[Result] = field(default_factory=list)

    def add_result(self, result: Result) -> None:
        self.results.append(result)
        self.outputs += result.outputs

    @property
    def asked(self) -> list[str]:
        """What the user wrote. Clients put their own notes in tags."""
        return [text for text in self.prompts if text.strip() and not text.lstrip().startswith("<")]


@dataclass(frozen=True)
class Traits:
    """What a request's parameters allow. Each text is a reason, and empty where there is none."""

    has_tools: bool  # that the client runs
    untouchable: str = ""  # any change would break the request
    no_splice: str = ""  # we could not hide a call, so the model must not have our tool
    no_retrieval: str = ""  # the model cannot choose our tool on this turn
    clears: bool = False  # the provider may drop earlier results
    program_tools: frozenset[str] = frozenset()  # tools whose results are read by code
    stored: bool = False  # the server keeps the reply, so the next request may name it and send no history
    pinned: bool = False  # it bears a token that is good only with the history of the request before
    previous_reply: str = ""  # the id of the reply after which the server holds the history

    @property
    def no_hiding(self) -> str:
        """Why the model could not get back what a view leaves out."""
        return self.no_splice or self.no_retrieval or ("" if self.has_tools else "it has no tools")


class Wire(Protocol):
    """One API's shapes. A method may change a request and its lists, but never an item or a part that it is given."""

    name: str  # part of every ledger key, so it never changes
    paths: re.Pattern[str]  # of requests that the model answers
    side_paths: re.Pattern[str] | None = None  # of others that carry a history, such as token counts
    url_setting: str  # the setting that says where a request goes that has Headroom for its base URL
    history_field: str
    keepalive: bytes  # what a stream may carry while there is nothing to say
    path_headers: tuple[str, ...] = ()  # of a response, which name places in the history
    has_system_messages: bool = False  # whether the system text is a message of the history
    has_websocket: bool = False  # whether clients may try a WebSocket first
    streams_as_array: bool = False  # whether a stream may come as one JSON array of its events
    joins_reasoning: bool = False  # whether a turn has one place for its reasoning, so that clients join or drop some

    def claims(self, item: Json) -> bool:
        """Whether only this format would write this history item."""
        return False

    def items(self, request: Json) -> list[Json]:
        """The request's own history list."""
        items: list[Json] = request[self.history_field]
        return items

    def from_model(self, item: Json, after: Step | None = None) -> bool:
        """`after` is the step that stands before the item."""

    def read(self, item: Json, step: Step) -> None:
        """Add what one history item holds to its step."""

    def traits(self, request: Json) -> Traits: ...

    def tool(self, name: str, description: str, schema: Json) -> Json:
        """A tool's definition."""

    def placed(self, tool: Json, request: Json) -> Json:
        """A definition that also says where it goes among this request's tools. `declare` takes either kind."""
        return tool

    def tool_names(self, request: Json) -> Iterator[str]: ...

    def declare(self, request: Json, tool: Json) -> None: ...

    def undeclare(self, request: Json, name: str) -> None: ...

    def turn(self, parts: Sequence[Part], request: Json, with_reasoning: bool = True) -> list[Json]:
        """The history items for a model's turn."""

    def superseded(self, parts: Sequence[Part]) -> list[Part]:
        """The parts of a reply that the provider does not want back, since another model took over after them."""
        return []

    def text(self, text: str) -> Part: ...

    def result(self, call: Part, text: str, is_error: bool, media: Sequence[Json] = ()) -> Json: ...

    def fold(self, result: Result, stub: str) -> None:
        """Put a text in place of all that a result holds. This changes the result's item."""

    def binds(self, reasoning: Part, model: str) -> bool:
        """Whether an edit of the history before this reasoning makes it void."""
        return False

    def without_reasoning(self, items: Sequence[Json], request: Json) -> list[Json]:
        """A model's turn, less its reasoning."""
        parts = [part for step in read_steps(self, items) for part in step.parts]
        bare = self.turn(parts, request, with_reasoning=False)
        if bare:
            self.carry_over(items, bare)
        return bare

    def prefix(self, request: Json) -> dict[str, object]:
        """The "tools" and the "system" text, less whatever the provider's cache does not depend on."""

    def shared_prefix(self, request: Json) -> list[Json]:
        """What the client asks to have cached for all its users. Any change of the tools forfeits that."""
        return []

    def cache_seconds(self, request: Json, model: str) -> int:
        """How long the provider keeps this history cached. 0 if that is not known."""
        return 0

    def breakpoints_in(self, items: Sequence[Json]) -> int:
        """How many cache breakpoints these items have, where the API limits their number."""
        return 0

    def add_breakpoint(self, request: Json, index: int, in_history: int) -> None:
        """Have the history cached up to this item too, if a breakpoint is spare. It has `in_history` already."""
        return

    def takes_late_tools(self, betas: str) -> bool:
        """Whether a tool can be declared at no cost, and offered later with no edit."""
        return False

    def deferred(self, tool: Json) -> Json:
        """A tool that the model does not see until it is offered."""
        raise TypeError(f"{self.name} has no late tools")

    def offer(self, name: str) -> Json:
        """The item that offers a deferred tool. It stands after the client's turn."""
        raise TypeError(f"{self.name} has no late tools")

    def overstate(self, payload: Json, tokens: int) -> None:
        """Add cached tokens to the prompt size that a reply, or one of its events, reports."""

    def translate_paths(self, payload: Json, paths: "Paths") -> None:
        """Make each "path" in a reply, or in one of its events, name a place in the client's history."""
        return

    def add_results(self, items: list[Json], results: Mapping[int, Json]) -> None:
        """Merge results, by the position of their calls, into the items that follow a turn."""

    def carry_over(self, old: Sequence[Json], new: list[Json]) -> None:
        """Put what the client added to its copy of a turn, such as a cache breakpoint, on the turn's replacement."""

    def extend(self, request: Json, items: list[Json]) -> None:
        """Append a hidden round."""
        self.items(request).extend(items)

    def unpin(self, request: Json) -> None:
        """Remove the tokens that are good for one request only."""
        return

    def follow(self, request: Json, reply: "Round") -> None:
        """Make a request that has been answered fit to be sent again, its history aside."""
        self.unpin(request)

    def continue_after(self, request: Json, reply_id: str) -> None:
        """Where the server holds the history, name the reply that the request follows."""
        return

    def splice(self, screen: "Screen") -> "Splice": ...

    def error(self, status: int, message: str) -> Json:
        """The body of an error response."""


def among(part: Part, parts: Sequence[Part]) -> bool:
    """Whether this very part is there. Two calls of one turn can be equal."""
    return id(part) in map(id, parts)


def read_steps(wire: Wire, items: Sequence[Json], pending: Sequence[Part] = ()) -> list[Step]:
    """A history as steps, with each result paired to its call. `pending` are calls that only the server holds."""
    steps: list[Step] = []
    for item in items:
        last = steps[-1] if steps else None
        from_model = wire.from_model(item, last)
        if last is None or last.from_model != from_model:
            last = Step(from_model, [])
            steps.append(last)
        last.items.append(item)
        wire.read(item, last)
    calls = {call.id: call for call in pending}
    latest: list[Part] = []
    for step in steps:
        if step.from_model:
            latest = [part for part in step.parts if part.kind == "call"]
            calls.update((call.id, call) for call in latest if call.id)
        for result in step.results:
            result.call = _take(latest, result.call_id, result.name) or calls.get(result.call_id)
            for output in result.outputs:
                output.call = result.call
    return steps


def _take(calls: list[Part], call_id: str, name: str) -> Part | None:
    """Where ids are missing or repeat, results answer calls in order."""
    for index, call in enumerate(calls):
        by_id = bool(call.id and call_id)
        if (by_id and call.id == call_id) or (not by_id and call.name == name):
            return calls.pop(index)
    return None
