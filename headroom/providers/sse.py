"""Server-sent events, from chunks that may be cut anywhere."""

import re

from headroom import jsontext
from headroom.jsontext import Json

# The blank line after an event, however the server ends its lines: "data: {}\r\n\r\n"
_END = re.compile(rb"\n\r?\n|\r\r")
_LONGEST_END = 3


class Event:
    def __init__(self, raw: bytes) -> None:
        self.raw = raw  # with the blank line that ends it
        self.data = _data_in(raw)
        self.json = jsontext.object_in(self.data) or {}  # empty for a comment, and for data that is no JSON object


def _data_in(raw: bytes) -> bytes:
    if raw.lstrip().startswith(b"{"):  # how Gemini sends an error in mid-stream
        return raw
    return b"\n".join([line[5:].strip() for line in raw.splitlines() if line.startswith(b"data:")])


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
        if not self._buffer:
            return []
        last = Event(bytes(self._buffer).rstrip() + b"\n\n")
        self._buffer.clear()
        return [last] if last.json or last.data == b"[DONE]" else []


def data(payload: Json) -> bytes:
    return b"data: " + jsontext.encode(payload) + b"\n\n"


def named(payload: Json) -> bytes:
    return f"event: {payload['type']}\n".encode() + data(payload)
