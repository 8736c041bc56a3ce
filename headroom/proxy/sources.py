"""The texts that the model can see in a request, indexed by line."""

import threading
from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import PureWindowsPath

from cachetools import LRUCache

from headroom.proxy import clients, envelopes, rows, shell
from headroom.proxy.history import History, Shown, ToolCall
from headroom.proxy.rows import Rows

SHINGLE_CHARS = 80  # a shorter repeat would not pay for its reference
LONGEST_TEXT = 1_000_000  # characters

_CACHE_BYTES = 24_000_000
_BYTES_PER_LINE, _BYTES_PER_SOURCE = 21, 900
_NEWEST_LINES = 150_000
_ARGUMENT_DEPTH = 4


@dataclass(frozen=True, slots=True, eq=False)
class Source:
    """One visible text. It holds hashes, never the text itself."""

    label: str  # what the model knows it as
    path: str  # where it is one file's content
    escaped: bool  # it stands in a JSON string
    hashes: "array[int]"
    shingles: "array[int]"
    numbers: "array[int]"
    signs: bytes


Entry = ToolCall | Shown

_cache: LRUCache[object, tuple[Source, ...]] = LRUCache(
    _CACHE_BYTES, lambda found: _BYTES_PER_SOURCE + sum(len(source.hashes) * _BYTES_PER_LINE for source in found)
)
_lock = threading.Lock()


def shingles(texts: list[str]) -> list[int]:
    """For each line, a hash of the text that starts there."""
    joined = "\n".join(texts)
    starts = accumulate(map(len, texts[:-1]), initial=0)
    return [hash(joined[start + index : start + index + SHINGLE_CHARS]) for index, start in enumerate(starts)]


def visible(history: History) -> list[tuple[Entry, Source]]:
    """Newest first."""
    found: list[tuple[Entry, Source]] = []
    lines = 0
    for entry in reversed(history.entries[history.visible_from :]):
        for source in _of_result(entry) if isinstance(entry, Shown) else _of_call(entry):
            found.append((entry, source))
            lines += len(source.hashes)
        if lines > _NEWEST_LINES:
            break
    return found


def _of_result(shown: Shown) -> tuple[Source, ...]:
    if not SHINGLE_CHARS < len(shown.text) <= LONGEST_TEXT:
        return ()
    call = shown.result.call

    def index() -> Iterator[Source]:
        action = clients.describe(call)
        read = rows.read if shown.decision.text is None else rows.read_view
        for envelope in envelopes.unwrap_each(shown.text):
            yield _source(read(envelope.body, action.gutters), _label(call, action), action.path, envelope.escaped)

    return _cached((shown.key, call.name, len(shown.text)), index)


def _of_call(call: ToolCall) -> tuple[Source, ...]:
    texts = tuple(_long_strings(call.input, _ARGUMENT_DEPTH))
    if not texts:
        return ()

    def index() -> Iterator[Source]:
        edits = clients.describe(call).edits
        for field, text in texts:
            label = f"{call.name} call" if len(texts) == 1 else f"{call.name} {field}"
            yield _source(rows.read(text, ()), label, edits[0] if len(edits) == 1 else "", escaped=False)

    return _cached((call.name, hash(texts), str(call.input.get("file_path"))), index)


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


def _cached(key: object, index: Callable[[], Iterator[Source]]) -> tuple[Source, ...]:
    with _lock:
        found = _cache.get(key)
    if found is None:
        found = tuple(index())
        with _lock:
            _cache[key] = found
    return found


def _source(seen: Rows, label: str, path: str, escaped: bool) -> Source:
    # A mark stands for other text, so no repeat may run through one.
    hashes = array("q", [0 if text.startswith("<<") else hash(text) for text in seen.texts])
    numbers = array("I", seen.numbers)
    return Source(label, path, escaped, hashes, array("q", shingles(seen.texts)), numbers, bytes(seen.signs))


def file_name(path: str) -> str:
    return PureWindowsPath(path).name  # it knows both kinds of slash


def _label(call: ToolCall, action: clients.Action) -> str:
    if action.path:
        return f"read of {file_name(action.path)}"
    return f"{shell.parse(action.command).program[:40] or call.name} output"
