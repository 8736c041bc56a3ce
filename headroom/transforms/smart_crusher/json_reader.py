"""Finds the JSON in a text. Numbers are read as the bytes of their spelling, so that none is rounded or respelt."""

import json
import re
from typing import Any

_MAX_FAILURES = 40  # each costs a pass over the text
# {"id, [{, or [12 at the start of a line
_START = re.compile(r'\{\s{0,200}+"|\[(?:\s{0,200}+[\[{"]|(?<=^\[)\s{0,200}+[-\d])', re.MULTILINE)
# What parts two values: white space, and at most one comma
_BETWEEN = re.compile(r"\s*+,?\s*+")
# The ": 7 of "id": 7
_MEMBER = re.compile(r'"\s?: ?(?:["\[{\d-]|true|false|null)')
# A line of indented JSON: "id": 7, or }, or 1, 2, 3
_LINE = re.compile(r'\s*+(?:[\]}"]|[\[{]\s*+(?:[\[\]{}"]|$)|\[?(?:(?:-?[\d.eE+-]++|true|false|null)[\], ]*+)*+\s*+$)')
# The "rows = " of rows = [{
_CODE_BEFORE = re.compile(r"(?:[=(,\w\]]|[=(,] |return )\Z")


class DuplicateKeyError(Exception):
    """A view could show only one of the values."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # Being Python, this hook also lets other threads run during a long parse.
    members = dict(pairs)
    if len(members) < len(pairs):
        raise DuplicateKeyError
    return members


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=str.encode, parse_int=str.encode, parse_constant=str.encode
)


def looks_like_json(sample: str) -> bool:
    start = ("{" in sample or "[" in sample) and _START.search(sample)
    if not start:
        return False
    before = sample[: start.start()]
    lines = sample[start.start() :].split("\n", 60)[:60]
    if before.strip():
        is_rich = len(_MEMBER.findall(sample)) >= 5 or before.endswith("\n")
        if not is_rich or _CODE_BEFORE.search(before[-8:]) or 2 * len(before) > len(sample):
            return False
    others = [line for line in lines[1:] if not _LINE.match(line[:200])]
    return 4 * sum(map(len, others)) < sum(map(len, lines))


def read(text: str) -> list[str | list[Any]]:
    """The text as runs of JSON values and the text around them.

    A container that was cut short stays text, and the whole values inside it are found.
    """
    parts: list[str | list[Any]] = []
    taken = position = failures = 0
    while failures < _MAX_FAILURES and (match := _START.search(text, position)):
        start = match.start()
        try:
            value, position = _DECODER.raw_decode(text, start)
        except ValueError:
            failures += 1
            position = start + 1
            continue
        if parts and isinstance(parts[-1], list) and _BETWEEN.fullmatch(text, taken, start):
            parts[-1].append(value)
        else:
            parts += [text[taken:start], [value]]
        taken = position
    return [*parts, text[taken:]]
