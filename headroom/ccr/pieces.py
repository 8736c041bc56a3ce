"""Cuts a text into the pieces that a comparison marks: its lines, or the records of JSON however it is laid out.

No character is changed or moved, apart from the line breaks and blank space between two pieces of JSON.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

# {"id": 1}   [{"id": 1}]   ["a"]   at the start of a line
_JSON_START = re.compile(r'^[ \t]*(?=\{\s*"|\[\s*[{\["])', re.MULTILINE)
# What stands before a value in a list or an object:   ,   "name":
_BEFORE_VALUE = re.compile(r'\s*,?\s*(?:"(?:[^"\\]|\\.)*+"\s*:\s*)?')
# ,   and the end of its line
_AFTER_VALUE = re.compile(r"(?:\s*,)? *\n?")
# one\n|two   {"id":1},|{"id":2}   where a whole output stands in a JSON string, or JSON was cut short
_INNER_BREAK = re.compile(r"(?<=\\n)|(?<=\},)(?= ?\{)")

_LONG_LINE = 1_000
_SHORT_VALUE, _LONG_RECORD = 200, 8_000  # characters, white space aside
_FEWEST_RECORDS = 4
_DEEPEST = 12
_MOST_FAILURES = 200  # each takes time in step with the whole text

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)


class Span(NamedTuple):
    start: int
    end: int


def pieces_of(original: str, sent: str) -> tuple[list[str], list[str]]:
    """Both are cut by the rules that suit the original, so that what they share is cut alike."""
    is_data = 2 * sum(value.end - value.start for value in _json_values(original)) > len(original)
    cut = _records if is_data else _lines
    left = cut(original)
    right = cut(sent)
    if any(len(piece) > _LONG_LINE and not _is_record(piece) for piece in left):
        return _broken(left), _broken(right)
    return left, right


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _is_record(piece: str) -> bool:
    return len(piece) <= _LONG_RECORD and piece.rstrip(", ").endswith("}") and piece.count("\\n") < 10


def _broken(pieces: Sequence[str]) -> list[str]:
    return [part for piece in pieces for part in _INNER_BREAK.split(piece)]


def _records(text: str) -> list[str]:
    pieces: list[str] = []
    position = 0
    values = _json_values(text)
    for value in values:
        line_start = text.rfind("\n", position, value.start) + 1 or position
        pieces += _lines(text[position:line_start])
        position = line_start
        for cut in _cuts(text, value, is_record=len(values) >= _FEWEST_RECORDS, depth=0):
            pieces.append(text[position:cut].removesuffix("\n"))
            position = cut
    return pieces + _lines(text[position:])


def _json_values(text: str) -> list[Span]:
    values: list[Span] = []
    position = failures = 0
    while failures < _MOST_FAILURES and (found := _JSON_START.search(text, position)):
        try:
            position = _DECODER.raw_decode(text, found.end())[1]
            values.append(Span(found.end(), position))
        except (ValueError, RecursionError):
            position = found.end() + 1
            failures += 1
    return values


def _cuts(text: str, value: Span, is_record: bool, depth: int) -> Iterator[int]:
    """Where each piece of a value ends. A record stays in one piece, and so does anything short."""
    limit = _LONG_RECORD if is_record else _SHORT_VALUE
    if text[value.start] in "[{" and depth < _DEEPEST and _is_longer(text, value, limit):
        members = list(_members(text, value))
        are_records = len(members) >= _FEWEST_RECORDS and all(text[member.start] in "[{" for member in members)
        yield _past(text, value.start + 1)
        for member in members:
            yield from _cuts(text, member, are_records, depth + 1)
    yield _past(text, value.end)


def _is_longer(text: str, value: Span, limit: int) -> bool:
    return value.end - value.start > limit and sum(map(len, text[value.start : value.end].split())) > limit


def _members(text: str, container: Span) -> Iterator[Span]:
    position = container.start + 1
    while (start := _end_of(_BEFORE_VALUE, text, position)) < container.end - 1:
        position = _DECODER.raw_decode(text, start)[1]
        yield Span(start, position)


def _past(text: str, position: int) -> int:
    return _end_of(_AFTER_VALUE, text, position)


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    assert found  # both patterns match an empty text
    return found.end()
