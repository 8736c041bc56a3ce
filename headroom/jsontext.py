"""JSON that survives a round trip: numbers keep their spelling, and lone surrogates stay.

msgspec does the work. What it would refuse or change goes through the slower standard library: a lone surrogate, which
a JavaScript client makes when it cuts a string; `NaN` and `Infinity`, which Python clients write; and `-0`.
"""

import json
import re
import secrets
import sys
from collections.abc import Container, Iterator
from typing import Any

import msgspec

Json = dict[str, Any]

_TAG = secrets.token_hex(12)
# "<tag>1.10": a number that was written as text, to keep its spelling
_TAGGED = re.compile(f'"{_TAG}([^"]+)"')
# [1, -0], but not "2026-03-04", "xargs -0 rm" or "@@ -0,0 +1 @@". It starts with a literal, which `re` finds quickly.
_MINUS_ZERO = re.compile(r"-0(?=\s*+[,\]}])(?:(?<=[:,\[]-0)|(?<=[:,\[\s]\s-0))")
_MINUS_ZERO_BYTES = re.compile(_MINUS_ZERO.pattern.encode())


class _Number(float):
    """A number that a float would spell differently, such as 1.10 or 1e400."""

    spelling: str


def _spelled(spelling: str) -> _Number:
    number = _Number(spelling)
    number.spelling = spelling
    return number


def _number(spelling: str) -> float:
    value = float(spelling)
    if repr(value) == spelling and "e" not in spelling:  # msgspec and Python write exponents differently
        return value
    return _spelled(spelling)


def _integer(spelling: str) -> float:
    if spelling == "-0" or len(spelling) > sys.int_info.str_digits_check_threshold:  # int() may refuse a longer one
        return _spelled(spelling)
    return int(spelling)


def _as_spelled(value: object) -> msgspec.Raw:
    if not isinstance(value, _Number):
        raise TypeError(f"{type(value).__name__} is not JSON")
    return msgspec.Raw(value.spelling.encode())


_DECODER = msgspec.json.Decoder(float_hook=_number)
_ENCODER = msgspec.json.Encoder(enc_hook=_as_spelled)


def loads(text: str | bytes) -> Any:
    """Raises ValueError for anything that is not JSON, or is nested too deeply to read."""
    minus_zero = _MINUS_ZERO.search(text) if isinstance(text, str) else _MINUS_ZERO_BYTES.search(text)
    if minus_zero:
        return _loads_slowly(text)
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return _loads_slowly(text)


def _loads_slowly(text: str | bytes) -> Any:
    try:
        return json.loads(text, parse_float=_number, parse_int=_integer, parse_constant=_spelled)
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None


def object_in(text: str | bytes) -> Json | None:
    """None unless the text is a JSON object."""
    try:
        parsed = loads(text)
    except ValueError:
        return None
    return parsed if isinstance(parsed, dict) else None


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
