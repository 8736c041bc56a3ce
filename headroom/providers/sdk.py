"""Between plain JSON and the official SDKs' objects, which are all pydantic models."""

from collections.abc import Iterable, Mapping
from typing import Any

from headroom import jsontext
from headroom.jsontext import Json


def plain(value: Any) -> Any:
    """A copy in which each SDK object is a dict, spelled as on the wire."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude=_private(value), exclude_none=True, warnings=False)
    if isinstance(value, Mapping):
        return {key: plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    return value


def _private(value: Any) -> dict[Any, Any]:
    """The fields that an SDK adds for its user and never sends, in the form that `model_dump` takes."""
    members: Iterable[tuple[Any, Any]] = ()
    if isinstance(value, list):
        members = enumerate(value)
    elif hasattr(value, "model_dump"):
        members = value
    nested = {name: fields for name, member in members if (fields := _private(member))}
    return nested | dict.fromkeys(getattr(value, "__api_exclude__", None) or (), True)


def plain_messages(messages: Iterable[Any]) -> list[Json]:
    """Gemini's SDK also takes a bare string for a user's message."""
    copies = [
        plain({"role": "user", "parts": [{"text": each}]} if isinstance(each, str) else each) for each in messages
    ]
    for index, copy in enumerate(copies):
        if not isinstance(copy, dict):
            raise TypeError(f"message {index} is of type {type(copy).__name__}: expected a dict or an SDK's object")
    return copies


def like(original: Any, changed: Json) -> Any:
    """A changed copy, in the type of its original."""
    if not hasattr(original, "model_validate_json"):
        return changed
    try:
        return original.model_validate_json(jsontext.encode(changed))
    except ValueError:  # Anthropic's and OpenAI's SDKs build replies without validating them
        return original.model_construct(**changed)
