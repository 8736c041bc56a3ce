"""A conversation that has already happened, as the requests that it made."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from headroom import jsontext, tokens
from headroom.jsontext import Json
from headroom.providers.base import Wire
from headroom.usage import Usage

_SAMPLE_CHARS = 100

# Fields of a history's items that are no text for the model: framing, reasoning and images.
_NO_TEXT = {
    *("type", "role", "id", "call_id", "tool_use_id", "cache_control"),
    *("thinking", "summary", "signature", "encrypted_content", "thoughtSignature"),
    *("source", "image_url", "inlineData", "file_data"),
}


@dataclass(frozen=True, kw_only=True)
class Origin:
    """What a request's headers said, or would have said, of who sent it."""

    wire: Wire
    client: str
    host: str
    user_agent: str = ""
    session: str = ""
    project: str = ""
    kind: str = ""  # as in `Caller`
    login: str = ""
    betas: str = ""


@dataclass(kw_only=True)
class PastRequest:
    """Items that two requests share are the same objects, and are never changed once their file has been read."""

    origin: Origin
    thread: str  # the same for the requests that go on from one another
    history: list[Json]
    reply: list[Json] = field(default_factory=list)  # as items of a history
    parameters: Json | None = None  # the request less its history, where the file has it
    id: str = ""  # a resumed or forked conversation repeats it in another file
    reply_id: str = ""  # by which a later request may name a history that the provider holds
    model: str = ""
    time: float = 0.0  # when it was sent
    answered: float = 0.0
    usage: Usage = field(default_factory=Usage)
    cache_seconds: int = 0  # the lifetime that it asked of Anthropic's cache; 0 for none, and with other providers


def texts_of(items: Sequence[Json]) -> Iterator[str]:
    """The newest first."""
    return jsontext.strings(items, skipping=_NO_TEXT)


def size_of(items: Sequence[Json]) -> int:
    """In o200k_base. It leaves out images and reasoning, whose size cannot be told from their bytes."""
    return sum(map(size, texts_of(items)))


@functools.lru_cache(maxsize=2_048)
def size(text: str) -> int:
    """From a small sample, since the errors of many texts cancel out."""
    return tokens.estimate(text, _SAMPLE_CHARS)
