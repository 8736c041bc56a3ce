"""Finds runs of lines that already stand in the request, and says where."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, compress, count

from headroom.proxy import sources
from headroom.proxy.history import History
from headroom.proxy.rows import Rows
from headroom.proxy.sources import Source, Visible
from headroom.transforms.compression_summary import line_range, reference

NAME = "references"

_CANDIDATES = 12  # places tried for one line
_LEAST_CHARS = 90  # a shorter run costs about what its reference would
_LEAST_CHARS_OF_OTHER_CODE = 130  # code that merely equals other code is easier to read in place
_ANCHOR_CHARS = 8
_ANCHOR_REACH = 6  # lines
_EFFORT = 4_000  # attempts for one text, each of which may scan a source
_SIGN_WORDS = {ord("+"): "added ", ord("-"): "removed ", ord(" "): "context ", 0: ""}


@dataclass(frozen=True, slots=True)
class Reference:
    start: int
    end: int
    mark: str
    key: str  # of the entry that it points at; empty where that is the text itself


@dataclass(frozen=True, slots=True)
class _Repeat:
    """The rows from `start` to `end` equal the source's from `position`."""

    start: int
    end: int
    source: Source
    position: int


def find(rows: Rows, path: str, escaped: bool, history: History) -> list[Reference]:
    """`path` is the file that the text shows, if it shows just one."""
    return list(_Finder(rows, sources.index(rows, "", path, escaped), Visible(history)).find())


class _Finder:
    """References for one text. `own` is that text as a source, since it may repeat itself."""

    def __init__(self, rows: Rows, own: Source, visible: Visible) -> None:
        self._rows, self._own, self._visible = rows, own, visible
        self._hashes = own.hashes.tolist()
        self._offsets = list(accumulate((len(text.strip()) + 1 for text in rows.texts), initial=0))
        self._attempts = 0

    def find(self) -> Iterator[Reference]:
        shingles = self._own.shingles
        places = self._places(set(shingles))
        done = 0
        for start, shingle in enumerate(shingles):
            if start < done:
                continue
            known = places[shingle]
            repeats = sorted((self._extend(start, *place) for place in known), key=lambda repeat: -repeat.end)
            if found := next(filter(None, map(self._refer, repeats)), None):
                yield found
                done = found.end
                for row in range(found.start, found.end):
                    self._own.hashes[row] = sources.UNSEEN
                continue
            if self._attempts > _EFFORT:
                return
            if repeats:
                done = min(repeats[0].end, start + _ANCHOR_REACH)
            if len(known) < _CANDIDATES:
                known.append((self._own, start))

    def _places(self, wanted: set[int]) -> defaultdict[int, list[tuple[Source, int]]]:
        places = defaultdict[int, list[tuple[Source, int]]](list)
        for source in self._visible.sources:
            # Escaped text would have to be decoded before an edit could quote it.
            if wanted.isdisjoint(source.shingles) or (source.escaped and not self._own.escaped):
                continue
            for position in compress(count(), map(wanted.__contains__, source.shingles)):
                known = places[source.shingles[position]]
                if len(known) < _CANDIDATES:
                    known.append((source, position))
        return places

    def _extend(self, start: int, source: Source, position: int) -> _Repeat:
        """As far as the lines are equal, and one mark can give their numbers and signs."""
        numbers, signs, hashes = self._rows.numbers, self._rows.signs, self._hashes
        number, step = numbers[start], bool(numbers[start])
        one_sign = copied_signs = True
        last = len(hashes) - (not self._rows.lines[-1])  # what follows a final line break is no line
        end = start
        for there in range(position, start if source is self._own else len(source.hashes)):
            if end == last or hashes[end] != source.hashes[there] or hashes[end] == sources.UNSEEN:
                break
            one_sign = one_sign and signs[end] == signs[start]
            copied_signs = copied_signs and signs[end] == source.signs[there]
            if numbers[end] != number + step * (end - start) or not (one_sign or copied_signs):
                break
            end += 1
        self._attempts += (end - start) // 100
        return _Repeat(start, end, source, position)

    def _refer(self, repeat: _Repeat) -> Reference | None:
        if not self._pays(repeat.source, repeat.start, repeat.end):
            return None
        self._attempts += 1
        return self._by_number(repeat) or self._as_whole(repeat) or self._by_anchor(repeat)

    def _pays(self, source: Source, start: int, end: int) -> bool:
        other_code = self._own.file and (source is self._own or source.file not in ("", self._own.file))
        return self._offsets[end] - self._offsets[start] >= (_LEAST_CHARS_OF_OTHER_CODE if other_code else _LEAST_CHARS)

    def _by_number(self, repeat: _Repeat) -> Reference | None:
        source, length = repeat.source, repeat.end - repeat.start
        first, last = source.numbers[repeat.position], source.numbers[repeat.position + length - 1]
        if not (source.file and first and last == first + length - 1 and source.numbers.count(first) == 1):
            return None
        rivals = self._visible.rivals(source)
        clash = any(first in rival.numbers or last in rival.numbers for rival in rivals)
        if source is self._own:
            return self._reference(repeat.start, repeat.end, source, f"{line_range(first, last)} above", clash)
        place = "in" if self._rows.numbers[repeat.start] == first else f"{line_range(first, last)} in"
        return self._reference(repeat.start, repeat.end, source, place, clash)

    def _as_whole(self, repeat: _Repeat) -> Reference | None:
        source = repeat.source
        if repeat.position or repeat.end - repeat.start != source.length:
            return None
        return self._reference(repeat.start, repeat.end, source, "all of", bool(self._visible.rivals(source)))

    def _by_anchor(self, repeat: _Repeat) -> Reference | None:
        """The first and last lines stay, and the model finds the place by them."""
        source = repeat.source
        ends_with_source = repeat.position + repeat.end - repeat.start >= source.length
        end = repeat.end if ends_with_source else repeat.end - 1
        for anchor in range(repeat.start, min(end, repeat.start + _ANCHOR_REACH)):
            if not self._pays(source, anchor + 1, end):
                break
            if self._offsets[anchor + 1] - self._offsets[anchor] <= _ANCHOR_CHARS or self._misleads(
                source, anchor, end
            ):
                continue
            clash = any(self._misleads(rival, anchor, end) for rival in self._visible.rivals(source))
            if found := self._reference(anchor + 1, end, source, "above" if source is self._own else "in", clash):
                return found
        return None

    def _misleads(self, source: Source, anchor: int, end: int) -> bool:
        """Whether the anchor also stands before other lines in this source."""
        hashes, signs = self._hashes[anchor:end], self._rows.signs[anchor + 1 : end]
        limit = anchor if source is self._own else len(source.hashes)
        at = -1
        with suppress(ValueError):
            for _ in range(_CANDIDATES):
                at = source.hashes.index(hashes[0], at + 1, limit)
                stop = min(limit, at + len(hashes))
                if source.hashes[at:stop].tolist() != hashes:
                    break
                if len(set(signs)) > 1 and source.signs[at + 1 : stop] != signs:
                    break
            return True
        return False

    def _reference(self, start: int, end: int, source: Source, place: str, clash: bool) -> Reference | None:
        if source is self._own:
            return Reference(start, end, reference(self._describe(start, end), place), "")
        name = self._visible.exact_name(source) if clash else f"earlier {source.label}"
        if not name:
            return None
        mark = reference(self._describe(start, end), f"{place} {name}")
        return Reference(start, end, mark, self._visible.key(source))

    def _describe(self, start: int, end: int) -> str:
        if number := self._rows.numbers[start]:
            return line_range(number, number + end - start - 1)
        signs = set(self._rows.signs[start:end])
        word = _SIGN_WORDS[signs.pop()] if len(signs) == 1 else "diff "
        return f"{end - start} {word}line{'' if end - start == 1 else 's'}"
