"""Parses and encodes only the part of a request's history that the request before it did not have."""

import json
import re
import secrets
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

from headroom import jsontext
from headroom.jsontext import Json
from headroom.providers.base import Wire
from headroom.providers.fields import UNREADABLE

_PLACEHOLDER = secrets.token_hex(16)  # stands in a history for items that are not spelled out
_SPELLED_PLACEHOLDER = jsontext.encode(_PLACEHOLDER)

_SMALLEST = 30_000  # bytes; a smaller body is parsed in no time
_FEWEST_ITEMS = 6
_CHANGING_ITEMS = 4  # clients move their cache marks through the last few
_MOST_BODIES = 64
_MOST_BYTES = 16_000_000
_SCANNER = json.JSONDecoder(strict=False)
# The comma between two items:   },\n  {
_COMMA = re.compile(r"\s*,\s*")


class _History(NamedTuple):
    spelled: memoryview  # a body, from the start of the first item
    items: list[Json]
    ends: list[int]  # of each item, in `spelled`
    size: int = 0  # of the whole body, which `spelled` keeps alive
    lasting: memoryview = memoryview(b"")  # `spelled`, up to the items that may change

    def repeated_in(self, body: bytes, start: int) -> int:
        """How many of the items stand in a body that has what is `lasting` at `start`."""
        spelled = self.spelled
        count = len(self.items) - _CHANGING_ITEMS
        for begin, end in zip(self.ends[count - 1 :], self.ends[count:], strict=False):
            if not body.startswith(spelled[begin:end], start + begin):
                break
            count += 1
        return count


class RecentBodies:
    """Thread-safe. The items of a history are shared between requests, so they must never be changed."""

    def __init__(self) -> None:
        self._histories: list[_History] = []  # newest first
        self._lock = threading.Lock()

    def loads(self, body: bytes, wire: Wire) -> Any:
        """As `jsontext.loads`."""
        # "messages": [
        opening = len(body) >= _SMALLEST and re.search(rb'"%s"\s*:\s*\[\s*' % wire.history_field.encode(), body)
        if not opening:
            return jsontext.loads(body)
        start = opening.end()
        for known in self._histories:
            if body.startswith(known.lasting, start):
                return self._continued(body, start, wire, known, known.repeated_in(body, start))
        return self._continued(body, start, wire, _History(memoryview(b""), [], []), 0)

    def _continued(self, body: bytes, start: int, wire: Wire, known: _History, count: int) -> Any:
        skipped = known.ends[count - 1] if count else 0
        rest = body[start + skipped :]
        try:
            request = jsontext.loads(b"".join([body[:start], _SPELLED_PLACEHOLDER, b"" if count else b",", rest]))
            items: list[Any] = wire.items(request)
            if items.pop(0) != _PLACEHOLDER:
                raise LookupError("what was found is not the history")
            added = len(items)
            items[:0] = known.items[:count]
            if len(items) >= _FEWEST_ITEMS:
                ends = [*known.ends[:count], *(skipped + end for end in _ends(rest, added))]
                spelled = memoryview(body)[start:]
                lasting = spelled[: ends[-_CHANGING_ITEMS - 1]]
                self._keep(_History(spelled, list(items), ends, len(body), lasting), known)
        except (*UNREADABLE, RecursionError):
            return jsontext.loads(body)
        return request

    def _keep(self, history: _History, replaced: _History) -> None:
        with self._lock:
            kept = [history, *(each for each in self._histories if each is not replaced)][:_MOST_BODIES]
            while sum(each.size for each in kept) > _MOST_BYTES:
                kept.pop()
            self._histories = kept


def dumps(request: Json, wire: Wire, known: Sequence[Json], encoded: Sequence[bytes]) -> bytes:
    """As `jsontext.encode`. Where an item is still the one in `known`, its entry in `encoded` is used."""
    history: list[Any] = wire.items(request)
    items = history.copy()
    pairs = zip(items, known, encoded, strict=False)
    spelled = [spelling if item is earlier else jsontext.encode(item) for item, earlier, spelling in pairs]
    spelled += map(jsontext.encode, items[len(spelled) :])
    history[:] = [_PLACEHOLDER]
    try:
        before, _, after = jsontext.encode(request).partition(_SPELLED_PLACEHOLDER)
    finally:
        history[:] = items
    if not spelled:
        return before + after
    spelled[0] = before + spelled[0]  # so that a long history is copied only once
    spelled[-1] += after
    return b",".join(spelled)


def _ends(spelled: bytes, count: int) -> list[int]:
    """Where each of the first items ends. In Latin-1 a character is a byte, and JSON's own signs stay what they are."""
    text = spelled.decode("latin-1")
    ends = [0]
    for _ in range(count):
        comma = _COMMA.match(text, ends[-1])
        ends.append(_SCANNER.raw_decode(text, comma.end() if comma else ends[-1])[1])
    return ends[1:]
