"""JSON that survives a round trip: numbers keep their spelling, and lone surrogates stay."""

import json
import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

_TAG = secrets.token_hex(12)
_TAGGED = re.compile(f'"{_TAG}([^"]+)"')


@dataclass(frozen=True)
class _Number:
    """A number that a float would spell differently, such as 1.10 or 1e400."""

    spelling: str

    def __str__(self) -> str:
        return self.spelling


def _number(spelling: str) -> float | _Number:
    value = float(spelling)
    return value if repr(value) == spelling else _Number(spelling)


def loads(text: str | bytes) -> Any:
    """Raises ValueError for anything that is not JSON, or is nested too deeply to read."""
    try:
        return json.loads(text, parse_float=_number)
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None


def dumps(value: object) -> str:
    spelled: list[_Number] = []

    def tag(number: object) -> str:
        if not isinstance(number, _Number):
            raise TypeError(f"{type(number).__name__} is not JSON")
        spelled.append(number)
        return _TAG + number.spelling

    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=tag, check_circular=False)
    return _TAGGED.sub(r"\1", text) if spelled else text


def encode(value: object) -> bytes:
    # Python's escape for a lone surrogate is also JSON's.
    return dumps(value).encode(errors="backslashreplace")


def strings(value: object) -> Iterator[str]:
    """Every text in a value, however deep, in no particular order."""
    pending = [value]
    while pending:
        match pending.pop():
            case str() as text:
                yield text
            case dict() as mapping:
                pending += mapping.values()
            case list() | tuple() as entries:
                pending += entries
