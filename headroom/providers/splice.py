"""What the four wire formats have in common in a reply: its rounds, and how they are joined into one."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

from headroom import jsontext
from headroom.jsontext import Json
from headroom.providers.base import Part, Wire, among
from headroom.providers.fields import field_of
from headroom.providers.gate import Gate
from headroom.providers.sse import Event, data
from headroom.usage import Usage


@dataclass
class Round:
    """One reply of the provider, as far as it has arrived."""

    parts: list[Part] = field(default_factory=list)
    hidden: list[Part] = field(default_factory=list)  # the calls among them that the client was not shown
    id: str = ""
    usage: Usage = field(default_factory=Usage)
    context: int = 0  # the size of the last prompt. Usage adds up several where the server ran tools of its own
    container: str = ""  # where the server ran code, which keeps its files
    finished: bool = False  # its closing event came
    failed: bool = False  # the client has been passed an error event
    cut: bool = False  # it stopped for a reason other than having finished or called a tool, so the client must hear
    paused: bool = False  # the next reply will continue this turn

    @property
    def shown(self) -> list[Part]:
        return [part for part in self.parts if not among(part, self.hidden)]

    def add(self, part: Part, screen: "Screen") -> bool:
        """Take in a complete part. Returns whether the client may see it."""
        self.parts.append(part)
        if part.kind == "call" and screen.hides(part):
            self.hidden.append(part)
            return False
        return True

    def count(self, usage: Usage) -> None:
        self.usage = usage
        self.context = usage.prompt


class Screen(Protocol):
    """Decides which calls the client may see."""

    @property
    def tool_name(self) -> str:
        """The tool that the client did not declare, if there is one."""

    def holds(self, name: str) -> bool:
        """Whether a call to this tool must be complete before any of it is passed on."""

    def hides(self, call: Part) -> bool: ...


class Splice(ABC):
    """Joins the rounds of one exchange into the single reply that the client gets."""

    def __init__(self, wire: Wire, screen: Screen) -> None:
        self._wire = wire
        self._screen = screen
        self._gate: Gate[Any] = Gate()
        self._earlier: list[Round] = []
        self._start_round()

    def _start_round(self) -> None:
        self.round = Round()
        self._reply: Json = {}

    def next_round(self) -> None:
        self._earlier.append(self.round)
        self._gate.next_round()
        self._start_round()

    @property
    def hides_anything(self) -> bool:
        return bool(self._earlier or self.round.hidden)

    def _shown(self) -> list[Part]:
        return [part for each in [*self._earlier, self.round] for part in each.shown]

    @abstractmethod
    def feed(self, event: Event) -> Iterable[bytes]:
        """What the client gets at once. Hidden calls and the closing events are withheld."""

    def end_round(self) -> Iterable[bytes]:
        """The provider's stream has ended. Returns what the client gets, closing events aside."""
        return []

    @abstractmethod
    def close(self) -> Iterable[bytes]:
        """The closing events, after the last round."""

    def fail(self, status: int, body: bytes) -> bytes:
        """The event that ends a stream with this error response."""
        return data({"error": self._error_in(status, body)})

    def _error_in(self, status: int, body: bytes) -> Json:
        try:
            error = field_of(jsontext.loads(body), "error")
        except ValueError:
            error = None
        made: Json = self._wire.error(status, f"The provider answered with status {status}.")["error"]
        return error if isinstance(error, dict) else made

    @abstractmethod
    def feed_whole(self, reply: Json) -> None:
        """Take in a round that was not streamed."""

    @abstractmethod
    def whole(self) -> Json:
        """The reply to a request that does not stream: the last round itself, if nothing in it must change."""
