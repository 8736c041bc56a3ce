"""Reading and editing the JSON of requests and replies, whose fields may have any shape."""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

from headroom.jsontext import Json

UNREADABLE = (AttributeError, LookupError, TypeError, ValueError)  # what a shape that we do not know raises


def texts(holder: Json, slot: str, kinds: Sequence[str] = ("text",)) -> Iterator[tuple[Json, str]]:
    """Where the texts of a content field are: it is a string, or a list of typed parts."""
    content = holder.get(slot)
    if isinstance(content, str):
        yield holder, slot
    elif isinstance(content, list):
        for part in objects(content):
            if part.get("type") in kinds and isinstance(part.get("text"), str):
                yield part, "text"


def objects(value: object) -> list[Json]:
    """The objects in a field that should be a list of them."""
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def field_of(value: object, name: str) -> Any:
    """A field of what should be an object."""
    return value.get(name) if isinstance(value, dict) else None


def count_of(value: object, name: str) -> int:
    """A count of tokens. Servers also send null, or a float."""
    count = field_of(value, name)
    if isinstance(count, (int, float)) and math.isfinite(count):
        return int(count)
    return 0


def tier_of(stated: object) -> str:
    """A service tier or a speed, which is empty for the ordinary one. Vertex writes ON_DEMAND_FLEX for "flex"."""
    tier = str(stated or "").lower().removeprefix("on_demand").strip("_")
    if tier in ("auto", "default", "standard") or tier.endswith("unspecified"):
        return ""
    return tier


def merge_results(entries: list[Json], results: Mapping[int, Json], is_result: Sequence[bool]) -> None:
    """Insert each result at its call's position among the results that `entries` already holds."""
    places = [index for index, flag in enumerate(is_result) if flag]
    end = places[-1] + 1 if places else 0
    for inserted, (position, result) in enumerate(sorted(results.items())):
        theirs = position - inserted
        entries.insert((places[theirs] if theirs < len(places) else end) + inserted, result)


def other_parts(content: object, text_kinds: Sequence[str], media_kinds: Sequence[str]) -> tuple[list[Json], bool]:
    """The media in a content field, and whether it holds anything that is neither that nor text."""
    parts = [part for part in objects(content) if part.get("type") not in text_kinds]
    media = [part for part in parts if part.get("type") in media_kinds]
    return media, len(media) < len(parts)


def without(entry: Json, names: Container[str]) -> Json:
    return {name: value for name, value in entry.items() if name not in names}


def add_to_counts(counts: object, names: Sequence[str], tokens: int) -> None:
    """Raise those of the named counts that an object has."""
    for name in names:
        if isinstance(counts, dict) and isinstance(counts.get(name), int):
            counts[name] += tokens
