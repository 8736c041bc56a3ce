"""Finds runs of lines that already stand in the request, and says where."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, compress, count

from headroom.proxy import sources
from headroom.proxy.history import Shown
from headroom.proxy.rows import Rows
from headroom.proxy.sources import Entry, Source
from headroom.transforms.compression_summary import line_range, reference

NAME = "references"

_CANDIDATES = 12  # places tried for one line
_LEAST_CHARS = 130  # about twice a reference's own cost
_LEAST_CHARS_FROM_ANOTHER_FILE = 300
_ANCHOR_CHARS = 8
_ANCHOR_REACH = 6  # lines
_SIGN_WORDS = {ord("+"): "added ", ord("-"): "removed ", ord(" "): "context ", 0: ""}


@dataclass(frozen=True, slots=True)
class Reference:
    start: int
    end: int
    mark: str
    key: str  # of the entry that it points at


@dataclass(frozen=True, slots=True)
class _Repeat:
    """`length` rows from `start` equal the source's from `position`."""

    start: int
    length: int
    entry: Entry
    source: Source
    position: int


class Finder:
    """References for one text. `path` names the file that it shows, if it shows just one."""

    def __init__(self, rows: Rows, visible: list[tuple[Entry, Source]], path: str, escaped: bool) -> None:
        self._rows, self._visible = rows, visible
        self._file, self._escaped = sources.file_name(path), escaped
        self._hashes = list(map(hash, rows.texts))
        self._offsets = list(accumulate((len(text.strip()) + 1 for text in rows.texts), initial=0))

    def find(self) -> Iterator[Reference]:
        shingles = sources.shingles(self._rows.texts)
        places = self._places(set(shingles))
        done = 0
        for start in compress(count(), map(places.__contains__, shingles)):
            if start < done:
                continue
            repeats = [self._extend(start, *place) for place in places[shingles[start]]]
            repeats.sort(key=lambda repeat: -repeat.length)
            if found := next(filter(None, map(self._refer, repeats)), None):
                yield found
                done = found.end
            else:  # no shorter part of these would do either
                done = start + repeats[0].length // 2

    def _places(self, wanted: set[int]) -> dict[int, list[tuple[Entry, Source, int]]]:
        places = defaultdict(list[tuple[Entry, Source, int]])
        for entry, source in self._visible:
            # Escaped text would have to be decoded before an edit could quote it.
            if wanted.isdisjoint(source.shingles) or (source.escaped and not self._escaped):
                continue
            for position in compress(count(), map(wanted.__contains__, source.shingles)):
                known = places[source.shingles[position]]
                if len(known) < _CANDIDATES:
                    known.append((entry, source, position))
        return places

    def _extend(self, start: int, entry: Entry, source: Source, position: int) -> _Repeat:
        """As far as the lines are equal, and one mark can give their numbers and signs."""
        numbers, signs, hashes = self._rows.numbers, self._rows.signs, self._hashes
        number, step = numbers[start], bool(numbers[start])
        one_sign = copied_signs = True
        length = 0
        for here, there in zip(range(start, len(hashes)), range(position, len(source.hashes)), strict=False):
            if hashes[here] != source.hashes[there] or numbers[here] != number + step * length:
                break
            one_sign = one_sign and signs[here] == signs[start]
            copied_signs = copied_signs and signs[here] == source.signs[there]
            if not (one_sign or copied_signs):
                break
            length += 1
        if start + length == len(hashes) and length and not self._rows.lines[-1]:
            length -= 1  # what follows a final line break is no line
        return _Repeat(start, length, entry, source, position)

    def _refer(self, repeat: _Repeat) -> Reference | None:
        source, start, end = repeat.source, repeat.start, repeat.start + repeat.length
        elsewhere = self._file and source.path and sources.file_name(source.path) != self._file
        least = _LEAST_CHARS_FROM_ANOTHER_FILE if elsewhere else _LEAST_CHARS
        if self._offsets[end] - self._offsets[start] < least:
            return None
        rivals = [other for _, other in self._visible if other.label == source.label]
        if numbers := _numbers_there(repeat):
            clash = any(n in other.numbers for other in rivals if other is not source for n in numbers)
            same = self._rows.numbers[start] == numbers[0]
            place = "in" if same else f"{line_range(*numbers)} in"
        else:
            # The first and last lines stay, and the model finds the place by them.
            start, end = self._anchor(repeat) + 1, end - 1
            if start >= end or self._offsets[end] - self._offsets[start] < least:
                return None
            clash = any(self._differs(other, start - 1, end) for other in rivals if other is not source)
            place = "in"
        name = _name(repeat, rivals, clash)
        if not name:
            return None
        return Reference(start, end, reference(self._describe(start, end), f"{place} {name}"), repeat.entry.key)

    def _anchor(self, repeat: _Repeat) -> int:
        """The first row that stands only once in the source, or the end of the repeat."""
        for row in range(repeat.start, repeat.start + min(repeat.length, _ANCHOR_REACH)):
            distinct = self._offsets[row + 1] - self._offsets[row] > _ANCHOR_CHARS
            if distinct and repeat.source.hashes.count(self._hashes[row]) == 1:
                return row
        return repeat.start + repeat.length

    def _differs(self, other: Source, anchor: int, end: int) -> bool:
        """Whether the anchor also stands in another source, and leads to other lines there."""
        times = other.hashes.count(self._hashes[anchor])
        if times != 1:
            return times > 1
        first = other.hashes.index(self._hashes[anchor])
        there = slice(first, first + end - anchor)
        signs = self._rows.signs[anchor:end]
        return other.hashes[there].tolist() != self._hashes[anchor:end] or (
            len(set(signs[1:])) > 1 and other.signs[there] != signs
        )

    def _describe(self, start: int, end: int) -> str:
        if number := self._rows.numbers[start]:
            return line_range(number, number + end - start - 1)
        signs = set(self._rows.signs[start:end])
        word = _SIGN_WORDS[signs.pop()] if len(signs) == 1 else "diff "
        return f"{end - start} {word}line{'' if end - start == 1 else 's'}"


def _numbers_there(repeat: _Repeat) -> tuple[int, int] | None:
    """The repeat's first and last numbers in the source, where those say which lines are meant."""
    numbers = repeat.source.numbers
    first, last = numbers[repeat.position], numbers[repeat.position + repeat.length - 1]
    if repeat.source.path and first and last == first + repeat.length - 1 and numbers.count(first) == 1:
        return first, last
    return None


def _name(repeat: _Repeat, rivals: list[Source], clash: bool) -> str:
    """Tells the source from the others with its label, which come newest first. Empty if nothing does."""
    source, entry = repeat.source, repeat.entry
    if not clash:
        return f"earlier {source.label}"
    if source is rivals[0]:
        return f"latest {source.label}"
    if isinstance(entry, Shown) and entry.decision.hash:
        return f"{source.label} marked {entry.decision.hash[:4]}"
    return f"first {source.label}" if source is rivals[-1] else ""
