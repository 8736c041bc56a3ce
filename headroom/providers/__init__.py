"""The wire formats. No I/O and no policy."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from headroom.jsontext import Json
from headroom.providers.anthropic import Anthropic
from headroom.providers.base import Wire
from headroom.providers.fields import field_of, objects
from headroom.providers.gemini import Gemini
from headroom.providers.openai_chat import OpenAIChat
from headroom.providers.openai_responses import OpenAIResponses

ANTHROPIC: Wire = Anthropic()
CHAT: Wire = OpenAIChat()
RESPONSES: Wire = OpenAIResponses()
GEMINI: Wire = Gemini()

# Every format, under the name that the library's users give it. Where two could claim a message, the earlier does.
WIRES = {"anthropic": ANTHROPIC, "openai": CHAT, "google": GEMINI, "openai-responses": RESPONSES}


class Endpoint(NamedTuple):
    wire: Wire
    replies: bool = True  # false where the answer is no turn of the model, as for a token count


def endpoint_of(path: str) -> Endpoint | None:
    """The format goes by the path, since one host can serve several."""
    return _endpoint_at(path.partition("?")[0].replace("%3A", ":").rstrip("/"))


@functools.lru_cache(maxsize=64)
def _endpoint_at(path: str) -> Endpoint | None:
    for wire in WIRES.values():
        if wire.side_paths and wire.side_paths.search(path):
            return Endpoint(wire, replies=False)
        if wire.paths.search(path):
            return Endpoint(wire)
    return None


def wire_of(messages: Sequence[Json]) -> Wire:
    """The format of a bare list of messages. Those that every format would write alike are read as Anthropic's."""
    for message in objects(list(messages)):
        for wire in WIRES.values():
            if wire.claims(message):
                return wire
    return ANTHROPIC


def wire_named(provider: str, *samples: Json) -> Wire:
    """The format that a library user means. OpenAI has two, so any messages, tools or replies at hand decide."""
    if provider not in WIRES:
        raise ValueError(f"provider is one of {', '.join(WIRES)}, not {provider!r}")
    if provider == "openai" and any(map(_is_of_responses, samples)):
        return RESPONSES
    return WIRES[provider]


def _is_of_responses(sample: Json) -> bool:
    return "output" in sample or "call_id" in sample or (sample.get("type") == "function" and "name" in sample)


def creates_thread(request: Json) -> bool:
    """Whether a Messages request asks the provider to hold the history from now on."""
    return bool(field_of(request.get("thread"), "type") == "create")
