"""The wire formats. No I/O and no policy."""

import re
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
_PROVIDERS = {"anthropic": ANTHROPIC, "openai": CHAT, "openai-responses": RESPONSES, "google": GEMINI}


class Endpoint(NamedTuple):
    wire: Wire
    replies: bool = True  # false where the answer is no turn of the model, as for a token count


_ENDPOINTS = [
    (re.compile(pattern), endpoint)
    for pattern, endpoint in {
        r"/v1/messages/count_tokens$|/anthropic/models/count-tokens:rawPredict$": Endpoint(ANTHROPIC, replies=False),
        r"/v1/messages$|/anthropic/models/[^/]+:(streamR|r)awPredict$": Endpoint(ANTHROPIC),
        r"/chat/completions$": Endpoint(CHAT),
        r"/responses/(compact|input_tokens)$": Endpoint(RESPONSES, replies=False),
        r"/responses$": Endpoint(RESPONSES),
        r":countTokens$": Endpoint(GEMINI, replies=False),
        r":(streamG|g)enerateContent$": Endpoint(GEMINI),
    }.items()
]


def endpoint_of(path: str) -> Endpoint | None:
    """The format goes by the path, since one host can serve several."""
    path = path.partition("?")[0].replace("%3A", ":").rstrip("/")
    return next((endpoint for pattern, endpoint in _ENDPOINTS if pattern.search(path)), None)


def wire_of(messages: Sequence[Json]) -> Wire:
    """The format of a bare list of messages."""
    for message in objects(list(messages)):
        if "parts" in message:
            return GEMINI
        if message.get("role") in ("tool", "function") or message.get("tool_calls"):
            return CHAT
        if "role" not in message:
            return RESPONSES
    return ANTHROPIC


def wire_named(provider: str, *samples: Json) -> Wire:
    """The format that a library user means. OpenAI has two, so any messages, tools or replies at hand decide."""
    if provider not in _PROVIDERS:
        raise ValueError(f"provider is one of {', '.join(_PROVIDERS)}, not {provider!r}")
    is_responses = any(
        "output" in each or "call_id" in each or (each.get("type") == "function" and "name" in each) for each in samples
    )
    return RESPONSES if provider == "openai" and is_responses else _PROVIDERS[provider]


def creates_thread(request: Json) -> bool:
    """Whether a Messages request asks the provider to hold the history from now on."""
    return bool(field_of(request.get("thread"), "type") == "create")
