"""Finds the passages of a new output that already stand in the request, and spells the marks for them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, count

from headroom import tokens
from headroom.proxy.index import Index
from headroom.proxy.numbering import Rows
from headroom.proxy.references import names, sources
from headroom.proxy.references.names import Name
from headroom.proxy.references.sources import Source
from headroom.text import envelopes, wrappers
from headroom.text.clients import Action, ToolCall
from headroom.transforms.compression_summary import MARK, line_range, reference

_FEWEST_TOKENS = 60
_FEWEST_LINES = 4
_SURELY_ENOUGH = 1_000  # characters, which need not be counted in tokens
_ANCHOR_CHARS = 6  # a shorter line is hard to find
_ANCHOR_REACH = 20  # lines
_MOST_COPIES = 50  # of an anchor
_EASY_TO_COUNT = 20  # lines
_MOST_SOURCES = 16  # for one output
_MOST_PLACES = 6  # for one line
_EFFORT = 20  # comparisons for each line, which keeps repetitive text from taking time by the square
# diff --git a/x b/x, ==> x.log <== or Job 17:
_HEADING = re.compile(r"diff --git |==> |\w.*:\r?$")


@dataclass(frozen=True, slots=True)
class Reference:
    start: int
    end: int
    mark: str
    keys: tuple[str, ...]  # of the entries that it needs; none where it points into this output


@dataclass(frozen=True, slots=True)
class _Match:
    """The rows from `start` to `end` equal those that lie `shift` further down in the source."""

    start: int
    end: int
    source: Source | None  # None is this output
    shift: int


class Finder:
    """The references for one output."""

    def __init__(self, rows: Rows, call: ToolCall, action: Action, index: Index, escaped: bool) -> None:
        self._rows = rows
        self._call = call
        self._is_file = bool(action.path)
        self._index = index
        self._escaped = escaped
        self._hashes = sources.hashes_of(rows.texts)
        self._fixed = _fixed_rows(rows)
        # Views share many marks, which lead to no passage.
        self._seeds = sources.seeds_of(text for row, text in enumerate(rows.texts) if row not in self._fixed)
        self._last = _last_row(rows, action)
        self._hidden: set[int] = set()
        self._own_numbers = sources.telling(rows.numbers) if action.path else ()
        self._rows_in: dict[Source | None, dict[int, list[int]]] = {None: _rows_of(self._hashes, self._seeds)}
        self._names: dict[Source | None, Name] = {None: Name("earlier in this output", ())}
        self._blocks: dict[Source, list[Source]] = {}
        self._found: list[Reference] = []

    def find(self, original: str) -> list[Reference]:
        """`original` is the tool's own output, of which the rows may be a view."""
        places = self._places()
        if found := self._all_of(hash(original)):
            return [found]
        if not places and all(len(rows) == 1 for rows in self._rows_in[None].values()):
            return []  # no long line stands anywhere twice
        done = 0  # rows before this one are settled
        effort = _EFFORT * len(self._hashes)
        for row, hash_ in enumerate(self._hashes):
            if hash_ not in self._seeds or row in self._hidden:
                continue
            known = places[hash_]
            if row >= done and known and effort > 0:
                matches = [self._match(row, done, source, there - row) for source, there in known]
                effort -= sum(match.end - match.start for match in matches)
                done = self._settle(sorted(matches, key=lambda match: match.start - match.end))
            if len(known) < _MOST_PLACES and row not in self._hidden:
                known.append((None, row))
        return self._found

    def _places(self) -> defaultdict[int, list[tuple[Source | None, int]]]:
        """Where each long line stands in the sources that share most with this output."""
        # Escaped text would have to be decoded before an edit could quote it.
        usable = [each for each in self._index.sources if self._escaped or not each.page.escaped]
        shared = [(each, both) for each in usable if (both := self._seeds & each.page.seeds)]
        shared.sort(key=lambda pair: -len(pair[1]))
        places = defaultdict[int, list[tuple[Source | None, int]]](list)
        for source, both in shared[:_MOST_SOURCES]:
            name = names.of_source(source, self._call, self._index.namesakes, self._index.sources)
            if name is None:
                continue
            suffix = ", without the diff signs" if source.page.unsigned else ""
            self._names[source] = Name(f"in {name.words}{suffix}", name.keys)
            self._rows_in[source] = _rows_of(source.page.hashes, both)
            for hash_, rows in self._rows_in[source].items():
                places[hash_] += [(source, there) for there in rows[: _MOST_PLACES - len(places[hash_])]]
        return places

    def _match(self, row: int, done: int, source: Source | None, shift: int) -> _Match:
        theirs = source.page.hashes if source else self._hashes
        numbers = self._rows.numbers

        def agrees(at: int) -> bool:
            there = at + shift
            if at >= self._last or at in self._fixed:
                return False
            if not 0 <= there < len(theirs) or theirs[there] != self._hashes[at]:
                return False
            if source is None and (there >= row or there in self._hidden):
                return False
            # The numbers must go on through a passage, or be absent from all of it.
            return numbers[at] == (numbers[row] + at - row if numbers[row] else 0)

        start = end = row
        while end < len(self._hashes) and agrees(end):
            end += 1
        earliest = done if source else max(done, end + shift)
        while end > row and start > earliest and agrees(start - 1):
            start -= 1
        return _Match(start, end, source, shift)

    def _settle(self, matches: list[_Match]) -> int:
        """Refers to the first match that will do, the longest first. Returns the row to go on from."""
        for match in matches:
            if match.end - match.start < _FEWEST_LINES:
                break
            if found := self._by_number(match) or self._by_anchor(match):
                self._found.append(found)
                self._hidden.update(range(found.start, found.end))
                return found.end
        return matches[0].end

    def _all_of(self, whole: int) -> Reference | None:
        """A command's lines keep their verdict, so this is for a file, or data on a line or two."""
        length = len(self._hashes)
        if self._fixed or not (self._is_file or length <= _FEWEST_LINES):
            return None
        for source, name in self._names.items():
            if source is None or source.page.whole != whole:
                continue
            if not any(block.page.seeds for block in self._blocks_beside(source)):
                mark = reference("", f"all of {name.words.removeprefix('in ')}")
                return Reference(0, length, mark, name.keys) if self._is_long(0, length) else None
        return None

    def _by_number(self, match: _Match) -> Reference | None:
        numbers = self._numbers_of(match.source)
        end = self._before_last_heading(match.start, match.end)
        if not numbers or end <= match.start:
            return None
        there = numbers[match.start + match.shift : end + match.shift]
        first = there[0]
        last = there[-1]
        if 0 in there or last - first != len(there) - 1:
            return None
        place = self._names[match.source].words
        number = self._rows.numbers[match.start]
        if number != first:
            place = f"{line_range(first, last)} {place}"
        own = line_range(number, number + last - first) if number else ""
        return self._reference(match.start, end, reference(own, place), match.source)

    def _by_anchor(self, match: _Match) -> Reference | None:
        end = match.end
        # The last line of a long passage stays, for the model to see where it ends. The output's own last line will do.
        if end - match.start > _EASY_TO_COUNT and end != self._last:
            end -= 1
        end = self._before_last_heading(match.start, end)
        for anchor in range(match.start, end - _FEWEST_LINES)[:_ANCHOR_REACH]:
            if self._shows_place(anchor, end, match.source):
                mark = reference(f"{end - anchor - 1} lines", self._names[match.source].words)
                return self._reference(anchor + 1, end, mark, match.source)
        return None

    def _reference(self, start: int, end: int, mark: str, source: Source | None) -> Reference | None:
        if end - start >= _FEWEST_LINES and self._is_long(start, end):
            return Reference(start, end, mark, self._names[source].keys)
        return None

    def _is_long(self, start: int, end: int) -> bool:
        passage = "\n".join(self._rows.lines[start:end])
        if len(passage) >= _SURELY_ENOUGH or len(passage.split()) >= _FEWEST_TOKENS:
            return True
        return tokens.count(passage) >= _FEWEST_TOKENS

    def _numbers_of(self, source: Source | None) -> Sequence[int]:
        """Empty unless each number means one line there."""
        if source is None:
            return self._own_numbers
        if any(block.page.numbers for block in self._blocks_beside(source)):
            return ()
        return source.page.numbers

    def _shows_place(self, anchor: int, end: int, source: Source | None) -> bool:
        """Whether this line is easy to find in the source, and is never followed there by other lines than here."""
        hash_ = self._hashes[anchor]
        if hash_ not in self._seeds or len(self._rows.texts[anchor].strip()) < _ANCHOR_CHARS:
            return False
        if source and any(hash_ in block.page.seeds for block in self._blocks_beside(source)):
            return False
        copies = self._rows_in[source][hash_][: _MOST_COPIES + 1]
        if source is None:
            copies = [row for row in copies if row < anchor]
        theirs = source.page.hashes if source else self._hashes
        limit = len(theirs) if source else anchor
        passage = self._hashes[anchor:end]
        agree = (theirs[row : min(row + len(passage), limit)] == passage for row in copies)
        return len(copies) <= _MOST_COPIES and all(agree)

    def _blocks_beside(self, source: Source) -> list[Source]:
        """What its name fits as well: other blocks of its result, and other views of its original."""
        if source not in self._blocks:
            self._blocks[source] = [each for each in self._index.sources if sources.share_a_name(each, source)]
        return self._blocks[source]

    def _before_last_heading(self, start: int, end: int) -> int:
        """The lines that stay keep their heading, or they would seem to belong to the one before."""
        if not self._is_file:
            for row in range(min(end, len(self._hashes) - 1), start, -1):
                if _HEADING.match(self._rows.lines[row]):
                    return row
        return end


def _rows_of(hashes: Sequence[int], wanted: frozenset[int]) -> dict[int, list[int]]:
    rows = defaultdict[int, list[int]](list)
    for row in compress(count(), map(wanted.__contains__, hashes)):
        rows[hashes[row]].append(row)
    return rows


def _fixed_rows(rows: Rows) -> set[int]:
    """Those that no reference may stand for: a wrapper's edges, marks, and a client's word that it has cut the text."""
    text = "\n".join(rows.lines)
    fixed = {*wrappers.edges(text), *envelopes.lines_of_cuts(text)}
    if "<<" in text:
        fixed.update(row for row, line in enumerate(rows.lines) if "<<" in line and MARK.search(line))
    return fixed


def _last_row(rows: Rows, action: Action) -> int:
    """Where references must end. A command's last line stays, since it is often its verdict."""
    if action.path:
        return sources.ended_lines(rows, action)
    return next((row for row in reversed(range(len(rows.texts))) if rows.texts[row].strip()), 0)
