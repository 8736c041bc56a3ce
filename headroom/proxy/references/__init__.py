"""Finds runs of lines that already stand in the request, and says where."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, compress, count

from headroom import tokens
from headroom.proxy.references import sources
from headroom.proxy.references.sources import Source, Visible
from headroom.proxy.rows import Rows
from headroom.transforms.compression_summary import BUT_TIMINGS, THERE, TWIN, line_range, reference

NAME = "references"

# Tokens that a reference must save, for the trouble of following it.
_LEAST_GAIN = 7
_LEAST_GAIN_IN_OTHER_CODE = 10  # code that merely equals other code is easier to read in place
_LEAST_GAIN_IN_A_LINE_OR_TWO = 16
_CHANGE_OF_SOURCE = 6  # more, where the view has already named another
_SURE_GAIN = 600  # characters; a longer run is not counted
_LEAST_CHARS = 40
_SHORT_CHANGE = 160  # characters; what a diff changes is clearer in place
_WITHIN_SIGHT = 80  # lines; a place that was named longer ago is named again
_CANDIDATES = 12  # places tried for one line
_ANCHOR_CHARS = 6
_ANCHOR_REACH = 6  # lines
_LONGEST_VERDICT = 300  # characters
_EASY_TO_COUNT = 20  # lines
_EFFORT, _FAILED_ATTEMPT = 3_000, 3  # attempts for one text, each of which may scan a source
_DIFF_HEADING = "diff --git "
_HIT = re.compile(r"[\d,]*:|\d+-|--$")
_HITS_HEADING = re.compile(r"(?![\d,]*[:-])\S.*:|[^\s:]+:\d+:.*")
_SIGN_WORDS = {ord("+"): "added ", ord("-"): "removed ", ord(" "): "context ", 0: ""}


@dataclass(frozen=True, slots=True)
class Reference:
    start: int
    end: int
    mark: str
    keys: tuple[str, ...] = ()  # of the entries that it depends on; none where it points into the text itself
    hops: int = 1
    omits: bool = False  # the lines there have other timings


@dataclass(frozen=True, slots=True)
class Leeway:
    """What a reference may stand for, besides equal lines."""

    verdict: bool  # the last line, which in a command's output must stay
    opening: bool  # the first line, where many tools say how the call went
    timings: bool  # lines that differ only in how long a quick step took


@dataclass(frozen=True, slots=True)
class _Repeat:
    """The rows from `start` to `end` equal the source's from `position`."""

    start: int
    end: int
    source: Source
    position: int

    def part(self, start: int, end: int) -> "_Repeat":
        return _Repeat(start, end, self.source, self.position + start - self.start)

    @property
    def there(self) -> slice:
        return slice(self.position, self.position + self.end - self.start)


def find(text: sources.Text, visible: Visible, leeway: Leeway, taken: list[Reference]) -> list[Reference]:
    """`taken` are the references that the text has already."""
    finder = _Finder(text.rows, sources.index(text), visible, leeway, taken)
    return sorted([*taken, *finder.find()], key=lambda each: each.start)


def _last_row(rows: Rows, may_replace_verdict: bool) -> int:
    """Where references must end. A command's last words stay in place, even if they are the same as before."""
    end = len(rows.lines) - (not rows.lines[-1])  # what follows a final line break is no line
    last = next((row for row in reversed(range(end)) if rows.lines[row].strip()), 0)
    is_prose = not (rows.numbers[last] or rows.signs[last]) and len(rows.lines[last]) <= _LONGEST_VERDICT
    return last if is_prose and not may_replace_verdict else end


def _before_heading(lines: list[str], start: int, end: int) -> int:
    """A file's name stays if any of its hits or hunks do, or they would seem to belong to the file before."""
    following = lines[end] if end < len(lines) else ""
    is_hit = bool(_HIT.match(following)) or following.endswith(TWIN)
    if not following or following.startswith(_DIFF_HEADING):
        return end
    for row in range(end - 1, start, -1):
        if lines[row].startswith(_DIFF_HEADING) or (is_hit and _HITS_HEADING.fullmatch(lines[row])):
            return row
    return end


class _Finder:
    """References for one text. `own` is that text as a source, since it may repeat itself."""

    def __init__(self, rows: Rows, own: Source, visible: Visible, leeway: Leeway, taken: list[Reference]) -> None:
        self._rows, self._own, self._visible, self._last = rows, own, visible, _last_row(rows, leeway.verdict)
        for each in taken:
            self._hide(each)
        self._hashes, self._exact, self._leeway = own.hashes.tolist(), own.exact, leeway
        self._offsets = list(accumulate((len(text.strip()) + 1 for text in rows.texts), initial=0))
        self._attempts = 0
        self._taken = sorted(each.start for each in taken)
        self._named: tuple[Source | None, str, int] = (None, "", 0)  # the last mark's source, its name, and the row

    def find(self) -> Iterator[Reference]:
        shingles = self._own.shingles
        places = self._places(set(shingles))
        done = 0
        for start, shingle in enumerate(shingles):
            if start < done:
                continue
            known = places[shingle]
            repeats = sorted((self._extend(start, *place) for place in known), key=self._rank) if known else ()
            if found := next(filter(None, map(self._refer, repeats)), None):
                yield found
                done = found.end
                self._hide(found)
                continue
            if self._attempts > _EFFORT:
                return
            if repeats:
                done = min(repeats[0].end, start + _ANCHOR_REACH)
            if len(known) < _CANDIDATES:
                known.append((self._own, start))

    def _hide(self, found: Reference) -> None:
        for row in range(found.start, found.end):
            self._own.hashes[row] = sources.UNSEEN

    def _rank(self, repeat: _Repeat) -> tuple[int, bool, bool, bool]:
        """The longest first. Then one source for the whole view, the same file, and lines that are written out."""
        source = repeat.source
        other_file = source.file != self._own.file
        return -repeat.end, source is not self._named[0], other_file, 1 in source.referred[repeat.there]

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
        end, strict = start, source is self._own or not self._leeway.timings
        stop = start if source is self._own else source.length
        if not self._visible.can_follow(source):
            stop = source.referred.find(1, position, stop) % (stop + 1)
        for there in range(position, stop):
            if end >= self._last or hashes[end] != source.hashes[there] or hashes[end] == sources.UNSEEN:
                break
            if self._exact[end] != source.exact[there] and (strict or signs[end]):
                break
            one_sign = one_sign and signs[end] == signs[start]
            copied_signs = copied_signs and signs[end] == source.signs[there]
            if numbers[end] != number + step * (end - start) or not (one_sign or copied_signs):
                break
            end += 1
        self._attempts += (end - start) // 100
        return _Repeat(start, end, source, position)

    def _refer(self, repeat: _Repeat) -> Reference | None:
        if self._chars(repeat.start, repeat.end) < _LEAST_CHARS:
            return None
        found = self._by_number(repeat) or self._from_top(repeat) or self._by_anchor(repeat)
        self._attempts += 1 if found else _FAILED_ATTEMPT
        return found

    def _by_number(self, repeat: _Repeat) -> Reference | None:
        source, length = repeat.source, repeat.end - repeat.start
        first, last = source.numbers[repeat.position], source.numbers[repeat.position + length - 1]
        if not (source.file and first and last == first + length - 1 and source.numbers.count(first) == 1):
            return None
        lines = zip(range(first, last + 1), source.hashes[repeat.there], strict=True)
        name = "" if source is self._own else self._visible.name(source, self._visible.numbers_clash(source, lines))
        if source is not self._own and not name:
            return None
        place = self._place(repeat, name) if name else ""
        numbers = self._rows.numbers
        number = numbers[repeat.start]
        if number != first:
            place = f"{line_range(first, last)} {place}".rstrip()
        if not number:
            what = self._counted(repeat) if self._rows.signs[repeat.start] else ""
        elif number != first and self._is_other_code(source) and numbers[repeat.start - 1] == number - 1 > 0:
            what = ""  # its own numbers go on from the line above
        else:
            what = line_range(number, number + length - 1)
        return self._reference(repeat, what, place, name)

    def _from_top(self, repeat: _Repeat) -> Reference | None:
        """All of a source needs no anchor, and nor do two texts that start alike."""
        source = repeat.source
        is_whole = repeat.end - repeat.start == source.length
        if source is self._own or repeat.position or not (is_whole or (self._leeway.opening and not repeat.start)):
            return None
        repeat = repeat if is_whole else repeat.part(0, self._findable_end(repeat))
        name = self._visible.name(source, clash=bool(self._visible.rivals(source)))
        number = self._rows.numbers[repeat.start]
        what = line_range(number, number + repeat.end - repeat.start - 1) if number else self._counted(repeat)
        return self._reference(repeat, what, f"{'all' if is_whole else 'start'} of {name}", name) if name else None

    def _findable_end(self, repeat: _Repeat) -> int:
        """The last line of a long run stays, for the model to see where it ends."""
        is_plain = repeat.end - repeat.start <= _EASY_TO_COUNT or repeat.there.stop >= repeat.source.length - 1
        return _before_heading(self._rows.lines, repeat.start, repeat.end if is_plain else repeat.end - 1)

    def _by_anchor(self, repeat: _Repeat) -> Reference | None:
        """The first line stays, for the model to find the place by."""
        source, end = repeat.source, self._findable_end(repeat)
        for anchor in range(repeat.start, min(end, repeat.start + _ANCHOR_REACH)):
            rest = repeat.part(anchor + 1, end)
            if self._chars(rest.start, end) < _LEAST_CHARS:
                break
            hard_to_find = self._chars(anchor, anchor + 1) <= _ANCHOR_CHARS or source.referred[rest.position - 1]
            differs = self._exact[anchor] != source.exact[rest.position - 1]
            if hard_to_find or differs or self._misleads(source, anchor, end):
                continue
            if source is self._own:
                return self._reference(rest, self._counted(rest), "earlier in this result", "")
            clash = any(self._misleads(rival, anchor, end) for rival in self._visible.rivals(source))
            if name := self._visible.name(source, clash):
                return self._reference(rest, self._counted(rest), self._place(rest, name), name)
        return None

    def _misleads(self, source: Source, anchor: int, end: int) -> bool:
        """Whether the anchor also stands before other lines in this source."""
        hashes, signs = self._hashes[anchor:end], self._rows.signs[anchor + 1 : end]
        limit = anchor if source is self._own else source.length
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

    def _place(self, repeat: _Repeat, name: str) -> str:
        """The mark before must have named the same source, and as closely."""
        source, last_name, row = self._named
        near = repeat.start - row <= _WITHIN_SIGHT and bisect(self._taken, row - 1) == bisect(self._taken, repeat.start)
        exact = name == last_name or (last_name and not last_name.startswith(sources.EARLIER))
        return THERE if source is repeat.source and near and exact else f"in {name}"

    def _counted(self, repeat: _Repeat) -> str:
        signs, length = set(self._rows.signs[repeat.start : repeat.end]), repeat.end - repeat.start
        return f"{length} {_SIGN_WORDS[signs.pop()] if len(signs) == 1 else 'diff '}line{'s' * (length > 1)}"

    def _reference(self, repeat: _Repeat, what: str, place: str, name: str) -> Reference | None:
        start, end, source = repeat.start, repeat.end, repeat.source
        omits = self._exact[start:end] != source.exact[repeat.there]
        mark = reference(what, f"{place}, {BUT_TIMINGS}" if omits else place)
        if not self._pays(repeat, mark):
            return None
        if source is self._own:
            self._named = (self._named[0], "", end)
            return Reference(start, end, mark, omits=omits)
        self._named = (source, self._named[1] if place.endswith(THERE) else name, end)
        return Reference(start, end, mark, *self._visible.chain(source, repeat.there.start, repeat.there.stop), omits)

    def _pays(self, repeat: _Repeat, mark: str) -> bool:
        start, end, rows = repeat.start, repeat.end, self._rows
        if self._chars(start, end) <= _SHORT_CHANGE and any(sign in b"+-" for sign in rows.signs[start:end]):
            return False
        if self._chars(start, end) > _SURE_GAIN:
            return True
        gain = tokens.count("\n".join(rows.texts[start:end])) - tokens.count(mark)
        gain -= _CHANGE_OF_SOURCE * (repeat.source is not self._own and self._named[0] not in (None, repeat.source))
        if self._is_other_code(repeat.source):
            return gain >= (_LEAST_GAIN_IN_OTHER_CODE if end - start > 2 else _LEAST_GAIN_IN_A_LINE_OR_TWO)
        return gain >= _LEAST_GAIN

    def _is_other_code(self, source: Source) -> bool:
        return bool(self._own.file) and (source is self._own or source.file != self._own.file)

    def _chars(self, start: int, end: int) -> int:
        return self._offsets[end] - self._offsets[start]
