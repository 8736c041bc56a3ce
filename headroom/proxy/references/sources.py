"""The texts that the model can see in a request, indexed by line, and the names by which it can find them."""

import re
import threading
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, batched, compress, count
from pathlib import PureWindowsPath

from cachetools import LRUCache

from headroom.proxy import rows
from headroom.proxy.history import History, Shown
from headroom.proxy.rows import Rows
from headroom.text import clients, envelopes, shell
from headroom.text.clients import ToolCall
from headroom.transforms.compression_summary import MARK
from headroom.transforms.lines import folders

SHINGLE_CHARS = 60  # a shorter repeat would not pay for its reference
UNSEEN = 0  # in place of a line's hash: a mark stands there, so no repeat may run through it

EARLIER = "earlier"  # starts a name that fits every source with that label
MOST_HOPS = 4  # references that the model may have to follow to reach a line

_IN_PLACE = frozenset({"references", "line-numbers", "folders"})  # rewrites that keep the original's lines apart
_LONGEST_TEXT, _MOST_LINES = 1_000_000, 25_000
_CACHE_BYTES = 24_000_000
_BYTES_PER_LINE, _BYTES_PER_SOURCE = 26, 900
_NEWEST_LINES = 150_000
_ARGUMENT_DEPTH = 4
# How long a step took, if it was under ten seconds: "in 135ms", "(0.05s)", or a last column after a tab.
_TIMING = re.compile(r"(?m)(?: in | \(|\t)(?:\d{1,4}(?:\.\d{1,9})? ?ms|\d\.\d{1,9} ?s)(?=[).,]|\r?$)")
# In such a line, a time may be a setting or the very thing that is tested.
_SET_TIME = re.compile(
    r"(?i)(?<![\w/.-])(?:retr[yi]|again\b|wait|sleep|delay|back.?off|expir|time.?out|timed|deadline|interval|ttl|limit|next"
    r"|expect|want|got\b|actual|assert|error)|\w_(?:timeout|delay|interval|ttl)\b"
)
_HASH_DIGITS = 4
_ORDINALS = ("first", "second", "third", "fourth")


@dataclass(frozen=True, slots=True)
class Text:
    rows: Rows
    label: str = ""  # what the model knows it as
    path: str = ""  # where it is one file's content
    escaped: bool = False  # it stands in a JSON string
    referred: tuple[range, ...] = ()  # the rows for which references stand


@dataclass(frozen=True, slots=True, eq=False)
class Source:
    """A `Text` as hashes, which take little memory."""

    label: str
    file: str
    escaped: bool
    length: int  # in lines, not counting what follows a final line break
    hashes: array[int]  # of each line; in a command's output, without its timings
    exact: array[int]  # with them
    shingles: array[int]  # for each line, a hash of the text that starts there
    numbers: array[int]
    signs: bytes
    referred: bytes  # 1 for each line that stands there only as part of a reference


def fits(text: str) -> bool:
    """Whether a text is long enough to be worth indexing, and short enough for that to be quick."""
    size = len(text)
    return SHINGLE_CHARS < size <= _LONGEST_TEXT and (size <= _MOST_LINES or text.count("\n") <= _MOST_LINES)


def index(text: Text) -> Source:
    seen = text.rows
    joined = "\n".join(seen.texts)
    exact = hashes = _hashes(seen.texts)
    referred = bytearray(len(exact))
    for span in text.referred:
        referred[span.start : span.stop] = b"\1" * len(referred[span.start : span.stop])
    lines = seen.texts
    if not text.path and (untimed := _TIMING.sub(_without_timing, joined)) != joined:
        joined, lines = untimed, untimed.split("\n")
        hashes = _hashes(lines)
        for row in compress(count(), referred):  # the place referred to may show other timings
            exact[row] = exact[row] if exact[row] == hashes[row] else UNSEEN
    starts = accumulate((len(line) + 1 for line in lines[:-1]), initial=0)
    return Source(
        text.label,
        file_name(text.path),
        text.escaped,
        len(lines) - (not lines[-1]) if lines else 0,
        hashes,
        exact,
        array("q", [hash(joined[start : start + SHINGLE_CHARS]) for start in starts]),
        array("I", seen.numbers),
        bytes(seen.signs),
        bytes(referred),
    )


def _without_timing(timing: re.Match[str]) -> str:
    before = timing.string[max(0, timing.start() - 60) : timing.start()].rpartition("\n")[2]
    return timing[0] if _SET_TIME.search(before) else "\0"


def _hashes(lines: list[str]) -> array[int]:
    return array("q", [UNSEEN if line.endswith(">>") and MARK.search(line) else hash(line) or 1 for line in lines])


def file_name(path: str) -> str:
    return PureWindowsPath(path).name  # it knows both kinds of slash


class Visible:
    """The sources that stand before the result of `call`, newest first."""

    def __init__(self, history: History, call: ToolCall) -> None:
        self._entries: dict[Source, ToolCall | Shown] = {}
        self._by_label = defaultdict[str, list[Source]](list)
        self._complete = True
        lines = 0
        self._compacted = {entry.key for entry in history.entries[: history.visible_from]}
        for entry in reversed(history.entries[history.visible_from :]):
            if isinstance(entry, Shown) and entry.result.call is call:
                continue  # another block of the same result, which no name would find
            for source in _indexed(entry):
                self._entries.setdefault(source, entry)
                self._by_label[source.label].append(source)
                lines += len(source.hashes)
            if lines > _NEWEST_LINES:
                self._complete = False
                break
        self.sources = self._entries.keys()

    def can_follow(self, source: Source) -> bool:
        """Whether a reference may point at lines that this source has only by its own references."""
        entry = self._entries.get(source)
        made = entry.decision if isinstance(entry, Shown) else None
        return not made or (made.hops < MOST_HOPS and self._compacted.isdisjoint(made.refers_to))

    def chain(self, source: Source, start: int, end: int) -> tuple[tuple[str, ...], int]:
        """The keys of the entries that must stand for these lines to be found, and how many hops that takes."""
        entry = self._entries[source]
        if isinstance(entry, Shown) and 1 in source.referred[start:end]:
            return (entry.key, *entry.decision.refers_to), entry.decision.hops + 1
        return (entry.key,), 1

    def rivals(self, source: Source) -> list[Source]:
        """The others that the model knows by the same label."""
        return [other for other in self._by_label.get(source.label, ()) if other is not source]

    def numbers_clash(self, source: Source, lines: Iterable[tuple[int, int]]) -> bool:
        """Whether a rival shows other text under any of these line numbers, each given with its line's hash."""
        wanted = dict(lines)
        return any(
            wanted.get(number, hash_) != hash_
            for rival in self.rivals(source)
            if not wanted.keys().isdisjoint(rival.numbers)
            for number, hash_ in zip(rival.numbers, rival.hashes, strict=True)
        )

    def name(self, source: Source, clash: bool) -> str:
        """Where a rival could be taken for the source, a name that tells them apart. Empty if there is none."""
        if not clash:
            return f"{EARLIER} {source.label}"
        entry = self._entries[source]
        if not isinstance(entry, Shown):
            newest, *others = (self._entries[each] for each in self._by_label[source.label])
            return f"previous {source.label}" if newest is entry and not any(each is entry for each in others) else ""
        # A result can come in several blocks, and the model counts it once.
        results = [
            (other, each) for other in self._by_label[source.label] if isinstance(each := self._entries[other], Shown)
        ]
        if any(
            each.result.call is entry.result.call and other is not source and other.length for other, each in results
        ):
            return ""
        calls = list(dict.fromkeys(id(each.result.call) for _, each in reversed(results)))
        place = calls.index(id(entry.result.call))
        if place == len(calls) - 1:
            return f"previous {source.label}"
        marks = [(each.decision.hash or "")[:_HASH_DIGITS] for _, each in results]
        mark = (entry.decision.hash or "")[:_HASH_DIGITS]
        if mark and marks.count(mark) == 1 and not (place == 0 and self._complete):
            return f"{source.label} marked ccr:{mark}"
        return f"{_ORDINALS[place]} {source.label}" if place < len(_ORDINALS) and self._complete else ""


_cache: LRUCache[object, tuple[Source, ...]] = LRUCache(
    _CACHE_BYTES, lambda found: sum(_BYTES_PER_SOURCE + len(source.hashes) * _BYTES_PER_LINE for source in found)
)
_lock = threading.Lock()


def texts_of(entry: ToolCall | Shown) -> Iterator[Text]:
    """What the model sees of an entry, or can piece together by following its references."""
    if isinstance(entry, ToolCall):
        strings = list(_long_strings(entry.input, _ARGUMENT_DEPTH))
        edits = clients.describe(entry).edits
        path = edits[0] if len(edits) == 1 else ""
        for field, text in strings:
            detail = field if len(strings) > 1 else f"of {file_name(path)}" if path else "call"
            patches = clients.patches_in(text) if clients.ESCAPED_PATCH in text else ""
            yield Text(rows.read(patches or text, ()), f"{entry.name} {detail}", path, escaped=bool(patches))
        return
    call, made = entry.result.call, entry.decision
    is_original = made.text is None or (bool(made.spans) and _IN_PLACE.issuperset(made.interceptors))
    text = entry.result.text if is_original else entry.text
    parts = envelopes.unwrap_each(text if fits(text) else "")
    for at, (part, action) in enumerate(zip(parts, clients.describe_each(call, len(parts)), strict=True)):
        program = shell.parse(action.command).program[:40]
        label = f"read of {file_name(action.path)}" if action.path else f"{program or call.name} output"
        if is_original:
            spans = tuple(range(start, end) for output, start, end in batched(made.spans, 3) if output == at)
            yield Text(rows.read(part.body, action.gutters), label, action.path, part.escaped, spans)
        else:
            yield Text(rows.read_view(folders.restored(part.body), action.gutters), label, action.path, part.escaped)


def _indexed(entry: ToolCall | Shown) -> tuple[Source, ...]:
    call = entry.result.call if isinstance(entry, Shown) else entry
    if call is entry and not any(_long_strings(call.input, _ARGUMENT_DEPTH)):
        return ()
    # Quicker than the call's own key, which every request would have to work out again.
    key = (
        entry.key if isinstance(entry, Shown) else "",
        call.id,
        call.name,
        hash(tuple(map(str, call.input.values()))),
    )
    with _lock:
        found = _cache.get(key)
    if found is None:
        found = tuple(map(index, texts_of(entry)))
        with _lock, suppress(ValueError):  # too large to keep
            _cache[key] = found
    return found


def _long_strings(value: object, depth: int, field: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            if isinstance(inner, str):
                if ("\n" in inner or clients.ESCAPED_PATCH in inner) and fits(inner):
                    yield str(name), inner
            elif depth:
                yield from _long_strings(inner, depth - 1, name)
    elif isinstance(value, list):
        for inner in value:
            yield from _long_strings({field: inner}, depth)
