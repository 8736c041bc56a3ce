"""The view of a conversation that all four formats are read into, and helpers that they share."""

import base64
import hashlib
import json
from dataclasses import dataclass, field

IMAGE_TOKENS = 1500  # whatever its size in bytes
SYSTEM = "You are a careful engineer."
TOOLS = {
    "Bash": {"command": {"type": "string"}},
    "Read": {"file_path": {"type": "string"}},
    "Write": {"file_path": {"type": "string"}, "content": {"type": "string"}},
}


class Rejected(Exception):
    """The provider answers 400, with this reason."""


@dataclass
class Entry:
    """One block of the model's context. Two are equal if a provider would read them alike."""

    kind: str  # tool, system, user, result; and from the model: text, reasoning, call, other
    text: str = ""
    id: str = ""
    name: str = ""
    rest: str = ""  # other fields that the model sees
    mark: dict | None = field(default=None, compare=False)  # a cache breakpoint
    message: int = field(default=0, compare=False)
    images: tuple = ()  # the digest of each one in it

    @property
    def from_model(self):
        return self.kind in ("text", "reasoning", "call", "other")

    @property
    def tokens(self):
        return (len(self.text) + len(self.rest)) // 4 + 1 + IMAGE_TOKENS * len(self.images)

    @property
    def identity(self):
        fields = (self.kind, self.text, self.id, self.name, self.rest, *self.images)
        return "\0".join(fields).encode(errors="surrogatepass")


@dataclass
class Image:
    """A tool's output that is a picture, with some words before it."""

    png: bytes = field(repr=False)
    caption: str = "The screen:"

    @property
    def data(self):
        return base64.b64encode(self.png).decode()


@dataclass
class Usage:
    prompt: int  # all of the input, cached or not
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    written_for_an_hour: int = field(default=0, compare=False)  # a part of cache_write


class Format:
    """One API, without I/O.

    The provider's side: `preamble` and `entries` read a request, `whole` builds a reply and `events` streams it.
    The client's side: `request`, `user` and `results` build a request, `assemble` reads a stream strictly, and
    `turn` and `usage` read a reply.
    """

    history = "messages"
    results_in_one_message = False
    reasoning_must_return = True
    binds_reasoning = False  # whether the real provider holds reasoning to the history before it

    def __repr__(self):
        return self.name

    def streams(self, path, body):
        return bool(body.get("stream"))

    def check(self, body, entries):
        """Raise Rejected if the request breaks a rule that only this format has."""

    def load_tools(self, request):
        """Put each deferred tool among the request's entries, where the history offers it."""

    def url(self, stream):
        return self.endpoint

    def auth(self, key):
        return {"authorization": f"Bearer {key}"}

    def error(self, status, message):
        return {"error": {"message": message, "type": "api_error", "param": None, "code": str(status)}}

    def error_event(self, message):
        return None, self.error(500, message)


def require(condition, reason):
    if not condition:
        raise Rejected(reason)


def canonical(value, without=()):
    if isinstance(value, dict):
        value = {key: item for key, item in value.items() if item is not None and key not in without}
    return json.dumps(value, sort_keys=True) if value else ""


def canonical_arguments(arguments):
    try:
        return json.dumps(json.loads(arguments) if isinstance(arguments, str) else arguments, sort_keys=True)
    except ValueError:
        return arguments


def spelled(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def schema(name):
    properties = TOOLS.get(name, {"input": {"type": "string"}})
    return {"type": "object", "properties": properties, "required": list(properties)}


def text_of(content):
    """The text of a string, or of a list of parts. Parts that are neither text nor image stand as JSON."""
    if isinstance(content, list):
        parts = [part for part in content if not _is_image(part)]
        return "".join(part.get("text") or part.get("stdout") or canonical(part) for part in parts)
    return content or ""


def images_of(content):
    if not isinstance(content, list):
        return ()
    images = [canonical(part, ["cache_control"]) for part in content if _is_image(part)]
    return tuple(hashlib.sha256(image.encode()).hexdigest() for image in images)


def _is_image(part):
    return part.get("type") in ("image", "input_image", "image_url") or "inlineData" in part


def halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def encode_event(name, data, newline="\n"):
    lines = [f"event: {name}"] if name else []
    lines.append(f"data: {spelled(data)}")
    return (newline.join(lines) + newline * 2).encode(errors="backslashreplace")


def decode_events(stream):
    """The (name, data) pairs of a whole event stream."""
    *blocks, rest = stream.decode().replace("\r\n", "\n").split("\n\n")
    assert not rest.strip(), f"the stream ends inside an event: {rest!r}"
    events = []
    for block in blocks:
        fields = [line.partition(":")[::2] for line in block.split("\n") if line and not line.startswith(":")]
        if fields:
            data = "\n".join(value.removeprefix(" ") for key, value in fields if key == "data")
            events.append((dict(fields).get("event", "").strip(), data if data == "[DONE]" else json.loads(data)))
    return events
