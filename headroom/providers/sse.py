"""Server-sent events, from chunks that may be cut anywhere."""

import functools
import re
from dataclasses import dataclass

from headroom import jsontext
from headroom.jsontext import Json

# The blank line after an event, however the server ends its lines: "data: {}\r\n\r\n"
_END = re.compile(rb"\n\r?\n|\r\r")
_LONGEST_END = 3


@dataclass
class Event:
    raw: bytes  # with the blank line that ends it

    @functools.cached_property
    def data(self) -> bytes:
        if self.raw.lstrip().startswith(b"{"):  # how Gemini sends an error in mid-stream
            return self.raw
        return b"\n".join(line[5:].strip() for line in self.raw.splitlines() if line.startswith(b"data:"))

    @functools.cached_property
    def json(self) -> Json:
        """Empty for a comment, and for data that is no JSON object."""
        try:
            parsed = jsontext.loads(self.data)
        except ValueError:
            return {}
        return parsed if isinstance(parsed, dict) else {}


class Parser:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, chunk: bytes) -> list[Event]:
        searched = max(0, len(self._buffer) - _LONGEST_END)
        self._buffer += chunk
        ends = [match.end() for match in _END.finditer(self._buffer, searched)]
        events = [Event(bytes(self._buffer[start:end])) for start, end in zip([0, *ends], ends, strict=False)]
        del self._buffer[: ends[-1] if ends else 0]
        return events

    def end(self) -> list[Event]:
        """A last event that lacks its blank line. One that was cut short is dropped, as a client would."""
        last = Event(bytes(self._buffer).rstrip() + b"\n\n")
        self._buffer.clear()
        return [last] if last.json or last.data == b"[DONE]" else []


def data(payload: Json) -> bytes:
    return b"data: " + jsontext.encode(payload) + b"\n\n"


def named(payload: Json) -> bytes:
    return f"event: {payload['type']}\n".encode() + data(payload)
