"""The texts that the model can see in a request, indexed by line, and the names by which it can find them."""

import threading
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import PureWindowsPath

from cachetools import LRUCache

from headroom.proxy import clients, envelopes, rows, shell
from headroom.proxy.history import History, Shown, ToolCall
from headroom.proxy.rows import Rows

SHINGLE_CHARS = 70  # a shorter repeat would not pay for its reference
LONGEST_TEXT = 1_000_000  # characters
UNSEEN = 0  # in place of a line's hash: a mark stands there, so no repeat may run through it

_CACHE_BYTES = 24_000_000
_BYTES_PER_LINE, _BYTES_PER_SOURCE = 21, 900
_NEWEST_LINES = 150_000
_ARGUMENT_DEPTH = 4
_ORDINALS = ("first", "second", "third", "fourth")


@dataclass(frozen=True, slots=True, eq=False)
class Source:
    """One text. It holds hashes, never the lines themselves."""

    label: str  # what the model knows it as
    file: str  # the file's name, where the text is one file's content
    escaped: bool  # it stands in a JSON string
    length: int  # in lines, not counting what follows a final line break
    hashes: array[int]
    shingles: array[int]  # for each line, a hash of the text that starts there
    numbers: array[int]
    signs: bytes


def index(seen: Rows, label: str, path: str, escaped: bool) -> Source:
    joined = "\n".join(seen.texts)
    starts = accumulate((len(text) + 1 for text in seen.texts[:-1]), initial=0)
    return Source(
        label,
        file_name(path),
        escaped,
        len(seen.texts) - (not seen.texts[-1]) if seen.texts else 0,
        array("q", [UNSEEN if "<<" in text and text.endswith(">>") else hash(text) or 1 for text in seen.texts]),
        array("q", [hash(joined[start : start + SHINGLE_CHARS]) for start in starts]),
        array("I", seen.numbers),
        bytes(seen.signs),
    )


def file_name(path: str) -> str:
    return PureWindowsPath(path).name  # it knows both kinds of slash


class Visible:
    """The sources of one request, newest first."""

    def __init__(self, history: History) -> None:
        self._entries: dict[Source, ToolCall | Shown] = {}
        self._by_label = defaultdict[str, list[Source]](list)
        self._complete = True
        lines = 0
        for entry in reversed(history.entries[history.visible_from :]):
            for source in _of_result(entry) if isinstance(entry, Shown) else _of_call(entry):
                self._entries.setdefault(source, entry)
                self._by_label[source.label].append(source)
                lines += len(source.hashes)
            if lines > _NEWEST_LINES:
                self._complete = False
                break
        self.sources = self._entries.keys()

    def key(self, source: Source) -> str:
        return self._entries[source].key

    def rivals(self, source: Source) -> list[Source]:
        """The others that the model knows by the same label."""
        return [other for other in self._by_label.get(source.label, ()) if other is not source]

    def exact_name(self, source: Source) -> str:
        """Tells a result from its rivals. Empty if nothing does."""
        entry, alike = self._entries[source], self._by_label[source.label]
        if not isinstance(entry, Shown) or any(self._entries[other] is entry for other in self.rivals(source)):
            return ""
        if source is alike[0]:
            return f"previous {source.label}"
        place = alike[::-1].index(source)
        if place == 0 and self._complete:
            return f"first {source.label}"
        if entry.decision.hash:
            return f"{source.label} marked {entry.decision.hash[:4]}"
        return f"{_ORDINALS[place]} {source.label}" if place < len(_ORDINALS) and self._complete else ""


_cache: LRUCache[object, tuple[Source, ...]] = LRUCache(
    _CACHE_BYTES, lambda found: sum(_BYTES_PER_SOURCE + len(source.hashes) * _BYTES_PER_LINE for source in found)
)
_lock = threading.Lock()


def _cached(key: object, build: Callable[[], Iterator[Source]]) -> tuple[Source, ...]:
    with _lock:
        found = _cache.get(key)
    if found is None:
        found = tuple(build())
        with _lock:
            _cache[key] = found
    return found


def _of_result(shown: Shown) -> tuple[Source, ...]:
    call = shown.result.call

    def build() -> Iterator[Source]:
        action = clients.describe(call)
        program = shell.parse(action.command).program[:40]
        label = f"read of {file_name(action.path)}" if action.path else f"{program or call.name} output"
        read = rows.read if shown.decision.text is None else rows.read_view
        for part in envelopes.unwrap_each(shown.text if len(shown.text) <= LONGEST_TEXT else ""):
            yield index(read(part.body, action.gutters), label, action.path, part.escaped)

    return _cached((shown.key, call.name, len(shown.text)), build)


def _of_call(call: ToolCall) -> tuple[Source, ...]:
    texts = tuple(_long_strings(call.input, _ARGUMENT_DEPTH))
    if not texts:
        return ()

    def build() -> Iterator[Source]:
        edits = clients.describe(call).edits
        path = edits[0] if len(edits) == 1 else ""
        for field, text in texts:
            detail = field if len(texts) > 1 else f"of {file_name(path)}" if path else "call"
            yield index(rows.read(text, ()), f"{call.name} {detail}", path, escaped=False)

    return _cached((call.id, call.name, hash(texts)), build)


def _long_strings(value: object, depth: int, field: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            if isinstance(inner, str):
                if SHINGLE_CHARS < len(inner) <= LONGEST_TEXT and "\n" in inner:
                    yield str(name), inner
            elif depth:
                yield from _long_strings(inner, depth - 1, name)
    elif isinstance(value, list):
        for inner in value:
            yield from _long_strings({field: inner}, depth)
