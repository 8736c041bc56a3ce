"""A small agent for any format. It keeps a transcript as real clients do, and leaves I/O to a `send` function."""

import copy
import json
import uuid
from dataclasses import dataclass

from tests.rig.formats.base import TOOLS, Usage, decode_events
from tests.rig.provider import Request, read_entries


class Failed(Exception):
    """The request ended in an error that a client can see. `status` is None if the connection broke."""

    def __init__(self, status, body, headers=None):
        super().__init__(status, body)
        self.status, self.body, self.headers = status, str(body), headers or {}


@dataclass
class Turn:
    """A reply, as the client understood it."""

    entries: list
    usage: Usage | None
    whole: dict

    @property
    def text(self):
        return "".join(entry.text for entry in self.entries if entry.kind == "text")

    @property
    def calls(self):
        return [entry for entry in self.entries if entry.kind == "call"]


class Agent:
    """`send(body, stream)` returns the whole reply. After a failure, `step` sends the same request again."""

    def __init__(self, wire, send, stream=False, tools=tuple(TOOLS), chained=False, like=None):
        self.wire, self.send, self.stream, self.tools = wire, send, stream, tools
        self.chained = chained  # Responses only: leave the history to the server, with previous_response_id
        self.like = like  # a ClaudeCode. Its headers go into `send.headers`
        self.parameters = {}  # added to each request
        self.prepare = None  # a function that changes each request in place
        self.history = []
        self.turn = None
        self._held = 0

    def start(self):
        """Ask for something that no other conversation has asked for."""
        return self.ask(f"Run the jobs of batch {uuid.uuid4().hex} and tell me how they went.")

    def ask(self, text):
        self.history.append(self.wire.user(text))
        return self.step()

    def answer(self, *outputs):
        """Give the results of the last turn's calls."""
        self.add_results(*outputs)
        return self.step()

    def add_results(self, *outputs):
        self.history += self.wire.results(list(zip(self.turn.calls, outputs, strict=True)))

    def request(self):
        body = self.wire.request(self.history[self._held :], self.tools, self.stream) | self.parameters
        if self.chained:
            body |= {"store": True} | ({"previous_response_id": self.turn.whole["id"]} if self.turn else {})
        if self.like:
            self.like.dress(body := copy.deepcopy(body))
        if self.prepare:
            self.prepare(body := copy.deepcopy(body))
        return body

    def step(self):
        if self.like and hasattr(self.send, "headers"):
            self.send.headers.update(self.like.headers)
        whole = self.send(self.request(), self.stream)
        items = self.wire.turn(whole)
        self.history += items
        self._held = len(self.history) if self.chained else 0
        self.turn = Turn(read_entries(self.wire, items), self.wire.usage(whole), whole)
        return self.turn

    def fork(self):
        other = copy.copy(self)
        other.like = copy.copy(self.like)
        other.history = copy.deepcopy(self.history)
        return other


def read_reply(wire, stream, status, content, headers=None):
    """The whole reply in a response. Raises Failed for an error, and AssertionError for a malformed stream."""
    if status != 200:
        raise Failed(status, content.decode(errors="replace"), headers)
    if not stream:
        return _unwrapped(json.loads(content))
    events = [(name, _unwrapped(data)) for name, data in decode_events(content)]
    for name, data in events:
        if name in ("error", "response.failed") or (isinstance(data, dict) and data.get("error")):
            raise Failed(status, json.dumps(data), headers)
    return wire.assemble(events)


def _unwrapped(data):
    return data["response"] if isinstance(data, dict) and "traceId" in data else data


def in_process(wire, provider):
    """A `send` that goes straight to a Provider."""

    def send(body, stream):
        response = provider.answer(Request(wire.url(stream), json.dumps(body).encode(), dict(send.headers)))
        return read_reply(wire, stream, response.status, response.content, response.headers)

    send.headers = {}
    return send
