"""The definition of headroom_retrieve, and how a program that uses the library declares it."""

from collections.abc import Iterable
from typing import Any

from headroom import jsontext
from headroom.jsontext import Json
from headroom.providers import sdk, wire_named
from headroom.providers.base import Wire
from headroom.providers.fields import objects
from headroom.transforms.compression_summary import MARKER, NOTATION

TOOL_NAME = "headroom_retrieve"
INSTRUCTIONS = (
    f"Some tool results are shortened, and marked <<ccr:HASH>>. If you need what was left out, call {TOOL_NAME} "
    "with that hash, and with a query or lines where a part will do."
)


def definition(wire: Wire) -> Json:
    schema = {
        "type": "object",
        "properties": {
            "hash": {"type": "string"},
            "query": {"type": "string", "description": "Get only matching parts"},
            "lines": {"type": "string", "description": "A range: 10-50"},
        },
        "required": ["hash"],
    }
    return wire.tool(TOOL_NAME, NOTATION, schema)


def create_ccr_tool_definition(provider: str = "anthropic") -> Json:
    """For "anthropic", "openai", "openai-responses" or "google"."""
    return definition(wire_named(provider))


class CCRToolInjector:
    def __init__(self, provider: str = "anthropic", inject_system_instructions: bool = False) -> None:
        wire_named(provider)  # raises for an unknown one
        self.provider = provider
        self.inject_system_instructions = inject_system_instructions

    def process_request(
        self, messages: Iterable[Any], tools: Iterable[Any] | None = None, session_has_done_ccr: bool = False
    ) -> tuple[list[Any], list[Any] | None, bool]:
        """Returns the messages, the tools, and whether our tool was added. The inputs are not changed.

        A request with tools always gets ours, since adding it later would lose the cache. One without gets it
        once it holds a marker, or if `session_has_done_ccr`.
        """
        if isinstance(messages, str):
            raise TypeError("messages is a list of messages, not a str")
        given = list(messages)
        given_tools = None if tools is None else list(tools)
        items = sdk.plain_messages(given)
        request = {"tools": sdk.plain(given_tools or [])}
        wire = wire_named(self.provider, *items, *objects(request["tools"]))
        if not (given_tools or session_has_done_ccr or any(map(MARKER.search, jsontext.strings(items)))):
            return given, given_tools, False
        if self.inject_system_instructions and not any(INSTRUCTIONS in text for text in jsontext.strings(items)):
            given = _with_instructions(wire, given, items)
        if TOOL_NAME in (*wire.tool_names(request), *(tool.get("name") for tool in objects(request["tools"]))):
            return given, given_tools, False
        wire.declare(request, definition(wire))
        return given, request["tools"], True


def _with_instructions(wire: Wire, given: list[Any], items: list[Json]) -> list[Any]:
    has_system = bool(items) and items[0].get("role") in ("system", "developer")
    if not items or (wire.has_system_messages and not has_system):
        return [{"role": "system", "content": INSTRUCTIONS}, *given]
    # Anthropic and Gemini keep the system text outside the messages, so there the first message has to do.
    first = items[0]
    if "parts" in first:
        first["parts"].append({"text": INSTRUCTIONS})
    elif isinstance(first.get("content"), list):
        kind = "input_text" if any(part.get("type") == "input_text" for part in first["content"]) else "text"
        first["content"].append({"type": kind, "text": INSTRUCTIONS})
    else:
        first["content"] = f"{first.get('content') or ''}\n\n{INSTRUCTIONS}"
    return [sdk.like(given[0], first), *given[1:]]
