"""Finds, for each piece of a view, the piece of the original that it shows.

A piece shows another if the two are equal, or if all its words come from the other: a table's row shows a JSON
record. Nothing here knows how a compressor writes. Views keep the original's order, so the pieces that have only one
possible source are placed first, and the others are looked for between those. That takes about linear time.
"""

import bisect
import enum
import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, islice
from typing import NamedTuple

from headroom.text import gutter

# <<36 lines omitted>>
_MARK = re.compile(r"<<[^<>]*>>")
# "name":   \"name\":
_KEY = re.compile(r'"[^"\n]{1,200}"\s*:')
# \n   \u00e9
_ESCAPE = re.compile(r"\\[nrt]|\\u([0-9a-fA-F]{4})")
_WORD = re.compile(r"\w+")

_FEW_PLACES = 8
_MOST_TRIES = 5_000


class Change(enum.StrEnum):
    KEPT = "kept"  # line numbers aside
    REFORMATTED = "reformatted"
    TRIMMED = "trimmed"  # sent without some of its values
    CHANGED = "changed"  # in the original: left out; in the view: written by Headroom


class Block(NamedTuple):
    """Pieces of the original and of the view, by index."""

    original: range
    sent: range
    change: Change


class Pair(NamedTuple):
    sent: int
    original: int


def align(original: Sequence[str], sent: Sequence[str]) -> list[Block]:
    """Blocks that cover both sides, in order."""
    blocks: list[Block] = []
    for matched in _Matcher(original, sent).blocks():
        for block in _with_frame_apart(matched, original, sent):
            if blocks and blocks[-1].change == block.change:
                blocks[-1] = _joined(blocks[-1], block)
            elif block.original or block.sent:
                blocks.append(block)
    return blocks


def _joined(first: Block, second: Block) -> Block:
    original = range(first.original.start, second.original.stop)
    return Block(original, range(first.sent.start, second.sent.stop), first.change)


def _with_frame_apart(block: Block, original: Sequence[str], sent: Sequence[str]) -> Iterator[Block]:
    """What stands around JSON's records is sent too, but joined into other lines:   {"total":3,"data":["""
    if block.change is not Change.CHANGED or not block.original or not block.sent:
        yield block
        return
    written = _squeezed("".join(_MARK.sub("", sent[index]) for index in block.sent))
    left = block.original
    start = left.start
    stop = left.stop
    while start < stop and (piece := _squeezed(original[start])) and written.startswith(piece):
        written = written.removeprefix(piece)
        start += 1
    while start < stop and (piece := _squeezed(original[stop - 1])) and written.endswith(piece):
        written = written.removesuffix(piece)
        stop -= 1
    if not written and not any(_MARK.search(sent[index]) for index in block.sent) and start == stop:
        yield block._replace(change=Change.REFORMATTED)
        return
    yield Block(range(left.start, start), range(block.sent.start, block.sent.start), Change.REFORMATTED)
    yield Block(range(start, stop), block.sent, Change.CHANGED)
    yield Block(range(stop, left.stop), range(block.sent.stop, block.sent.stop), Change.REFORMATTED)


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _unnumbered(lines: Sequence[str]) -> list[tuple[str, str]]:
    """Each line with and without its number. A view may have either."""
    bare = list(lines)
    for run in gutter.runs(lines):
        bare[run.start : run.end] = run.texts
    return list(zip(lines, bare, strict=True))


def _words(text: str) -> set[str]:
    if "\\" in text:
        text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else " ", text)
    return set(_WORD.findall(text)) - {"null"}  # a table leaves the cell empty


def _values(text: str) -> set[str]:
    return _words(_KEY.sub(" ", text))


class _Matcher:
    def __init__(self, original: Sequence[str], sent: Sequence[str]) -> None:
        self._original = _unnumbered(original)
        self._sent = sent
        self._equal: dict[str, list[int]] = defaultdict(list)
        for index, forms in enumerate(self._original):
            for form in set(forms):
                self._equal[form].append(index)

    def blocks(self) -> Iterator[Block]:
        left = right = 0
        for source, group in groupby(self._pairs(), key=lambda pair: pair.original):
            shown = [pair.sent for pair in group]
            yield Block(range(left, source), range(right, shown[0]), Change.CHANGED)
            left = source + 1
            right = shown[-1] + 1
            yield Block(range(source, left), range(shown[0], right), self._change(source, shown))
        yield Block(range(left, len(self._original)), range(right, len(self._sent)), Change.CHANGED)

    def _pairs(self) -> Iterator[Pair]:
        """In the order of both sides. Several sent pieces may show parts of one original."""
        end = Pair(len(self._sent), len(self._original))
        before = Pair(-1, -1)
        for anchor in [*_longest_ascent(list(self._certain())), end]:
            yield from self._between(before, anchor)
            if anchor is not end:
                yield anchor
            before = anchor

    def _change(self, source: int, shown: Sequence[int]) -> Change:
        if len(shown) == 1 and self._sent[shown[0]] in self._original[source]:
            return Change.KEPT
        # What every record has in common is stated once, elsewhere in the view.
        if _values(self._original[source][1]) <= self._sent_words:
            return Change.REFORMATTED
        return Change.TRIMMED

    def _certain(self) -> Iterator[Pair]:
        for index in range(len(self._sent)):
            if len(candidates := self._candidates(index)) <= _FEW_PLACES:
                places = [place for place in candidates if self._shows(index, place)]
                if len(places) == 1:
                    yield Pair(index, places[0])

    def _between(self, before: Pair, after: Pair) -> Iterator[Pair]:
        tail: list[Pair] = []  # what leads up to the next anchor belongs with it, and not with a like line far above
        while after.sent - 1 > before.sent and after.original - 1 > before.original:
            if not self._shows(after.sent - 1, after.original - 1):
                break
            after = Pair(after.sent - 1, after.original - 1)
            tail.append(after)
        start = before.original + 1
        for index in range(before.sent + 1, after.sent):
            candidates = self._candidates(index)
            ahead = range(bisect.bisect_left(candidates, start), bisect.bisect_left(candidates, after.original))
            for place in (candidates[position] for position in islice(ahead, _MOST_TRIES)):
                if self._shows(index, place):
                    yield Pair(index, place)
                    start = place + 1
                    break
        yield from reversed(tail)

    def _candidates(self, index: int) -> Sequence[int]:
        piece = self._sent[index]
        if piece in self._equal:
            return self._equal[piece]
        words = _words(_MARK.sub(" ", piece))
        return min((self._places.get(word, ()) for word in words), key=len, default=())

    def _shows(self, index: int, place: int) -> bool:
        piece = self._sent[index]
        if piece in self._equal:
            return piece in self._original[place]
        words = _words(_MARK.sub(" ", piece))
        source = self._original[place][0]
        if not words or not words <= _words(source):
            return False
        values = _values(source)  # a table's heading has the record's keys, and none of its values
        return 4 * len(words & values) >= len(values - self._common) and bool(words & values or not _values(piece))

    @functools.cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = defaultdict(list)
        for index, (piece, _) in enumerate(self._original):
            for word in _words(piece):
                places[word].append(index)
        return places

    @functools.cached_property
    def _common(self) -> set[str]:
        return {word for word, places in self._places.items() if 2 * len(places) > len(self._original)}

    @functools.cached_property
    def _sent_words(self) -> set[str]:
        return set(chain.from_iterable(map(_words, self._sent)))


def _longest_ascent(pairs: Sequence[Pair]) -> list[Pair]:
    """The most pairs that are in order on both sides, by patience sorting."""
    ends: list[Pair] = []
    previous: dict[Pair, Pair | None] = {}
    for pair in pairs:
        length = bisect.bisect_right(ends, pair.original, key=lambda end: end.original)
        previous[pair] = ends[length - 1] if length else None
        ends[length : length + 1] = [pair]
    ascent: list[Pair] = []
    link = ends[-1] if ends else None
    while link:
        ascent.append(link)
        link = previous[link]
    return ascent[::-1]
