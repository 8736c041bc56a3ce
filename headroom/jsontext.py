"""JSON that survives a round trip: numbers keep their spelling, and lone surrogates stay.

msgspec does the work. It refuses a lone surrogate, which a JavaScript client makes when it cuts a string, so such a
text goes through the slower standard library.
"""

import json
import re
import secrets
from collections.abc import Container, Iterator
from typing import Any

import msgspec

Json = dict[str, Any]

_TAG = secrets.token_hex(12)
_TAGGED = re.compile(f'"{_TAG}([^"]+)"')


class _Number(float):
    """A number that a float would spell differently, such as 1.10 or 1e400."""

    spelling: str


def _number(spelling: str) -> float:
    if repr(value := float(spelling)) == spelling:
        return value
    number = _Number(spelling)
    number.spelling = spelling
    return number


def _as_spelled(value: object) -> msgspec.Raw:
    if not isinstance(value, _Number):
        raise TypeError(f"{type(value).__name__} is not JSON")
    return msgspec.Raw(value.spelling.encode())


_DECODER = msgspec.json.Decoder(float_hook=_number)
_ENCODER = msgspec.json.Encoder(enc_hook=_as_spelled)


def loads(text: str | bytes) -> Any:
    """Raises ValueError for anything that is not JSON, or is nested too deeply to read."""
    try:
        try:
            return _DECODER.decode(text)
        except ValueError:
            return json.loads(text, parse_float=_number)
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None


def encode(value: object) -> bytes:
    try:
        return _ENCODER.encode(value)
    except UnicodeEncodeError:
        tagged = msgspec.to_builtins(value, enc_hook=lambda number: _TAG + number.spelling)
        text = json.dumps(tagged, ensure_ascii=False, separators=(",", ":"))
        # Python's escape for a lone surrogate is also JSON's.
        return _TAGGED.sub(r"\1", text).encode(errors="backslashreplace")


def dumps(value: object) -> str:
    return encode(value).decode()


def copy(value: Any) -> Any:
    """New objects and lists around the same texts."""
    if isinstance(value, dict):
        return {name: inner if type(inner) is str else copy(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [copy(inner) for inner in value]
    return value


def strings(value: object, skipping: Container[str] = ()) -> Iterator[str]:
    """Every text in a value, however deep, in no particular order. `skipping` names fields to pass over."""
    pending = [value]
    while pending:
        match pending.pop():
            case str() as text:
                yield text
            case dict() as mapping:
                pending += [inner for name, inner in mapping.items() if name not in skipping]
            case list() | tuple() as entries:
                pending += entries
