"""What the stand-in model says in one round, and what goes wrong while it does."""

import random
import re
import string
import threading
from dataclasses import dataclass, field

RETRIEVE = "headroom_retrieve"
MARKER = re.compile(r"<<ccr:([0-9a-f]{16})>>")
PATIENCE = 60  # seconds until a wait counts as a hang; no passing test waits this long


@dataclass
class Think:
    """Signed reasoning."""

    text: str = "Let me think."
    id: str = ""  # the signature, which the provider makes


@dataclass
class Say:
    text: str


@dataclass
class Call:
    name: str
    arguments: dict | str = field(default_factory=dict)  # text is sent as it is, where the format allows that
    id: str | None = None  # None: the provider makes one


def shell(command=None, id=None):
    """By default a program that never ran before, so that nothing Headroom has learnt applies to its output."""
    return Call("Bash", {"command": command or f"./jobs-{''.join(random.choices(string.ascii_lowercase, k=12))}"}, id)


class Retrieve:
    """A call to Headroom's tool, for one of the markers in the request: by default the newest."""

    def __init__(self, marker=-1, id=None, **arguments):
        self.marker, self.id, self.arguments = marker, id, arguments

    def call(self, hashes):
        if "hash" in self.arguments:
            return Call(RETRIEVE, self.arguments, self.id)
        if not hashes:
            raise LookupError("the script retrieves, but the request holds no marker")
        return Call(RETRIEVE, {"hash": hashes[self.marker], **self.arguments}, self.id)


# Before the response's headers; after the first event of the reply, of its text, of a call; before its closing events.
# In a reply that is not streamed, all but the first mean the middle of the body.
PHASES = ("headers", "start", "text", "call", "end")


@dataclass
class Break:
    """The reply stops at a phase: with a TCP "reset", a clean "eof", or the format's "error" event."""

    at: str
    how: str = "reset"


class Pause:
    """The reply stands still at a phase until the test calls `resume`, or leaves the `with` block."""

    def __init__(self, at, then=None):
        self.at, self.then = at, then  # `then` is a way to break instead of going on
        self.reached, self.resumed = threading.Event(), threading.Event()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.resume()

    def wait(self):
        assert self.reached.wait(PATIENCE), f"no reply came as far as {self.at!r}"

    def resume(self):
        self.resumed.set()


class Reply:
    """One round. A string among the parts is text; a status other than 200 gives that API's error body."""

    def __init__(self, *parts, status=200, headers=None, fault=None, chunk=None, crlf=False, gzip=False):
        self.parts = [Say(part) if isinstance(part, str) else part for part in parts]
        self.status = status
        self.headers = headers or {}
        self.fault = fault  # a Break or a Pause
        self.chunk = chunk  # bytes for each write; None writes one event at a time
        self.crlf = crlf
        self.gzip = gzip  # if the request accepts it
