"""Finds runs of lines that already stand in the request, and says where."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, compress, count, groupby

from headroom.proxy import sources
from headroom.proxy.clients import Action
from headroom.proxy.rows import Rows
from headroom.proxy.sources import Source, Text, Visible
from headroom.transforms.compression_summary import line_range, reference

NAME = "references"

_CANDIDATES = 12  # places tried for one line
_LEAST_CHARS = 90  # a shorter run costs about what its reference would
_LEAST_CHARS_OF_OTHER_CODE = 130  # code that merely equals other code is easier to read in place
_ANCHOR_CHARS = 8
_ANCHOR_REACH = 6  # lines
_LONGEST_VERDICT = 300  # characters
_EASY_TO_COUNT = 8  # lines
_EFFORT, _FAILED_ATTEMPT = 1_500, 5  # attempts for one text, each of which may scan a source
_FEWEST_HITS, _MOST_HITS = 3, 60
_HIT = re.compile(r"([1-9][0-9]{0,7}):(.*)")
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


def find(text: Text, action: Action, visible: Visible) -> list[Reference]:
    ends_in_verdict = action.role not in ("read", "search") and not action.path
    found = list(_Finder(text.rows, sources.index(text), visible, _last_row(text.rows, ends_in_verdict)).find())
    if ":" in action.gutters:
        covered = {row for each in found for row in range(each.start - 1, each.end + 1)}  # anchors too
        found += _hits_in_files_read(text, covered, visible)
    return sorted(found, key=lambda each: each.start)


def _last_row(rows: Rows, ends_in_verdict: bool) -> int:
    """Where references must end. A command's last words stay in place, even if they are the same as before."""
    end = len(rows.lines) - (not rows.lines[-1])  # what follows a final line break is no line
    last = next((row for row in reversed(range(end)) if rows.lines[row].strip()), 0)
    is_prose = not (rows.numbers[last] or rows.signs[last]) and len(rows.lines[last]) <= _LONGEST_VERDICT
    return last if ends_in_verdict and is_prose else end


def _hits_in_files_read(text: Text, covered: set[int], visible: Visible) -> Iterator[Reference]:
    """Search hits that stand, under the same numbers, in a file that the model has read."""
    rows = text.rows
    hits = {
        (int(hit[1]), hash(hit[2])): row
        for row, line in enumerate(rows.lines)
        if not rows.numbers[row] and row not in covered and (hit := _HIT.fullmatch(line))
    }
    hashes = {hash_ for _, hash_ in hits}
    for source in visible.sources:
        if not source.file or hashes.isdisjoint(source.hashes) or (source.escaped and not text.escaped):
            continue
        shown = sorted((hits[hit], hit) for hit in hits.keys() & zip(source.numbers, source.hashes, strict=True))
        for _, pairs in groupby(enumerate(shown), key=lambda pair: pair[1][0] - pair[0]):
            run = dict(pair for _, pair in pairs)
            numbers = [number for number, _ in run.values()]
            if (
                not _FEWEST_HITS <= len(run) <= _MOST_HITS
                or sum(len(rows.lines[row]) for row in run) < 2 * _LEAST_CHARS
            ):
                continue
            if name := visible.name(source, visible.numbers_clash(source, numbers)):
                mark = reference(f"hits at L{','.join(map(str, numbers))}", f"in {name}")
                yield Reference(min(run), max(run) + 1, mark, visible.key(source))
                for taken in run.values():
                    del hits[taken]


class _Finder:
    """References for one text. `own` is that text as a source, since it may repeat itself."""

    def __init__(self, rows: Rows, own: Source, visible: Visible, last: int) -> None:
        self._rows, self._own, self._visible, self._last = rows, own, visible, last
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
        end = start
        for there in range(position, start if source is self._own else len(source.hashes)):
            if end >= self._last or hashes[end] != source.hashes[there] or hashes[end] == sources.UNSEEN:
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
        found = self._by_number(repeat) or self._as_whole(repeat) or self._by_anchor(repeat)
        self._attempts += 1 if found else _FAILED_ATTEMPT
        return found

    def _pays(self, source: Source, start: int, end: int) -> bool:
        other_code = self._own.file and (source is self._own or source.file != self._own.file)
        return self._chars(start, end) >= (_LEAST_CHARS_OF_OTHER_CODE if other_code else _LEAST_CHARS)

    def _by_number(self, repeat: _Repeat) -> Reference | None:
        source, length = repeat.source, repeat.end - repeat.start
        first, last = source.numbers[repeat.position], source.numbers[repeat.position + length - 1]
        if not (source.file and first and last == first + length - 1 and source.numbers.count(first) == 1):
            return None
        if source is self._own:
            place = f"{line_range(first, last)} above"
        elif name := self._visible.name(source, self._visible.numbers_clash(source, range(first, last + 1))):
            place = (
                f"in {name}" if self._rows.numbers[repeat.start] == first else f"{line_range(first, last)} in {name}"
            )
        else:
            return None
        return self._reference(repeat.start, repeat.end, source, place, by_anchor=False)

    def _as_whole(self, repeat: _Repeat) -> Reference | None:
        source = repeat.source
        if source is self._own or repeat.position or repeat.end - repeat.start != source.length:
            return None
        name = self._visible.name(source, clash=bool(self._visible.rivals(source)))
        return self._reference(repeat.start, repeat.end, source, f"all of {name}", by_anchor=False) if name else None

    def _by_anchor(self, repeat: _Repeat) -> Reference | None:
        """The first line stays, for the model to find the place by, and so does the last line of a long run."""
        source, length = repeat.source, repeat.end - repeat.start
        end_is_plain = length <= _EASY_TO_COUNT or repeat.position + length >= source.length - 1
        end = repeat.end if end_is_plain else repeat.end - 1
        for anchor in range(repeat.start, min(end, repeat.start + _ANCHOR_REACH)):
            if not self._pays(source, anchor + 1, end):
                break
            if self._chars(anchor, anchor + 1) <= _ANCHOR_CHARS or self._misleads(source, anchor, end):
                continue
            if source is self._own:
                return self._reference(anchor + 1, end, source, "earlier in this result", by_anchor=True)
            clash = any(self._misleads(rival, anchor, end) for rival in self._visible.rivals(source))
            if name := self._visible.name(source, clash):
                return self._reference(anchor + 1, end, source, f"in {name}", by_anchor=True)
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

    def _reference(self, start: int, end: int, source: Source, place: str, by_anchor: bool) -> Reference:
        # Numbers in a mark with an anchor would be taken for the source's.
        if (number := self._rows.numbers[start]) and not by_anchor:
            lines = line_range(number, number + end - start - 1)
        else:
            signs = set(self._rows.signs[start:end])
            word = _SIGN_WORDS[signs.pop()] if len(signs) == 1 else "diff "
            lines = f"{end - start} {word}line{'' if end - start == 1 else 's'}"
        return Reference(start, end, reference(lines, place), "" if source is self._own else self._visible.key(source))

    def _chars(self, start: int, end: int) -> int:
        return self._offsets[end] - self._offsets[start]
