"""Decides which records of a collection are shown, whatever its format."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, combinations, islice, pairwise, product, zip_longest

from headroom.transforms import cuts, question
from headroom.transforms.base import Context
from headroom.transforms.columns import Column, quotable
from headroom.transforms.compression_summary import gap
from headroom.transforms.smart_crusher.summary import summarise

MIN_ROWS = 31  # a page of results is read row by row
MAX_DEPTH = 64

_MIN_CHARS = 2_000  # cutting less cannot pay for the risk of a retrieval
_HEAD = 3
_TAIL = 2
_FEWEST_ALIKE = 4  # records of one kind; fewer are all shown
_NAMED_DEPTH = 10  # how many of the highest and lowest values stay, in a field that the request names
_ROOM_CHARS = 30_000  # once the kept rows are this large, no more are added for being odd
_GAP_CHARS = 40  # rows shorter than this cost about as much as the mark that would replace them
_MOST_GROUPINGS = 3
_MAX_LABELS = 120
_MAX_LABEL_CHARS = 160
_GAP_DETAIL_CHARS = 500
_LABEL_FIELDS = ("title", "subject", "name", "key", "path", "file")
# The words of bodyMass or body_mass
_NAME_PART = re.compile(r"[A-Z]?[a-z]{3,}|[^\W_a-z]{3,}")
# A cell of eight words or more: Please raise the limit on line 12 to 30.
_SENTENCE = re.compile(r"(?<![^\t])(?:\S++ ++){7}[^\t]*+(?<=[.!?])")


@dataclass(frozen=True)
class Selection:
    count: int
    kept: Sequence[int]
    unit: str = "row"
    summary: list[str] = field(default_factory=list)
    labels: Sequence[str] = ()  # a name for each row, where gaps can afford to list what they hide

    @property
    def omits(self) -> bool:
        return len(self.kept) < self.count

    def gaps(self, start: int, stop: int) -> Iterator[str]:
        """The marks that stand for these rows."""
        if not self.labels:
            yield gap(stop - start, self.unit)
            return
        names: list[str] = []
        for label in self.labels[start:stop]:
            if sum(map(len, names)) + 2 * len(names) + len(label) > _GAP_DETAIL_CHARS:
                yield gap(len(names), self.unit, "; ".join(names))
                names = []
            names.append(quotable(label))
        yield gap(len(names), self.unit, "; ".join(names))

    def walk(self) -> Iterator[int | str]:
        """In order, the number of each kept row and the mark of each gap. The last row is always kept."""
        for before, row in pairwise(chain([-1], self.kept)):
            if row > before + 1:
                yield from self.gaps(before + 1, row)
            yield row


class Selector:
    """Selects from each collection in one text, and remembers what it met."""

    def __init__(self, context: Context, may_sample: bool, earlier: Sequence[str] = (), was_cut: bool = False) -> None:
        """`earlier` are the `records` of the run before. `was_cut` says that the client has cut the text."""
        self.may_omit = context.may_omit
        self.may_sample = may_sample and context.may_omit
        self.omitted = False
        self.records: list[str] = []
        self._context = context
        self._terms = question.terms(context)
        self._earlier = earlier
        self.was_cut = was_cut

    def may_cut(self, count: int) -> bool:
        return self.may_omit and count >= MIN_ROWS

    def names(self, name: str) -> bool:
        """Whether the request, or an earlier retrieval, names this field."""
        if not self._context.keep_fields.isdisjoint((name, name.rpartition(".")[2])):
            return True
        parts = tuple(part.lower().removesuffix("s") for part in _NAME_PART.findall(name, 0, 400))
        return any(term.startswith(parts) for term in self._terms)

    def select(self, source: Iterable[Column], count: int, unit: str, chars: int = 0) -> Selection:
        """`chars` is the rows' size as they would be shown; by default, that of their cells."""
        whole = Selection(count, range(count), unit)
        if not self.may_cut(count):
            return whole
        columns = sorted(source, key=lambda column: not self.names(column.name))
        records = _records(columns, count)
        self.records += records
        chars = chars or sum(map(len, records)) + count * len(columns)
        if chars < _MIN_CHARS:
            return whole
        kept = {*range(_HEAD), *range(count - _TAIL, count)}
        kept |= question.wanted(records, self._context)
        kept |= question.changed(records, self._earlier)
        if not self.may_sample:
            kept.update(_unlike_any_other(records))
        room = max(MIN_ROWS, _ROOM_CHARS * count // chars)
        kept.update(islice(_in_turns(self._odd(columns, count)), min(room, count // 3)))
        depth = max(1, _NAMED_DEPTH // max(1, sum(bool(column.series) for column in columns)))
        telling = (column.telling_rows(_NAMED_DEPTH if self.names(column.name) else depth) for column in columns)
        kept.update(islice(_in_turns(telling), min(room, count // 5)))
        for before, row in pairwise(sorted(kept)):
            if (row - before - 1) * chars < _GAP_CHARS * count:
                kept.update(range(before, row))
        if 3 * len(kept) > 2 * count:
            return whole
        self.omitted = True
        summary = summarise(columns, count, len(kept), unit, self.was_cut)
        return Selection(count, sorted(kept), unit, summary, _labels(columns, count, chars))

    def _odd(self, columns: list[Column], count: int) -> Iterator[Iterable[int]]:
        for column in columns:
            yield column.odd_rows()
            yield _lacking(column, count)
        categories = [column for column in columns if column.is_category]
        measures = [column for column in columns if column.series and not column.is_category]
        for category in categories[:_MOST_GROUPINGS]:
            yield from (self._odd_for_their_group(measure, category) for measure in measures[: 2 * _MOST_GROUPINGS])
        yield _rare_combinations(categories)
        yield _twins(columns, count)

    def _odd_for_their_group(self, measure: Column, category: Column) -> Iterator[int]:
        """Values that are ordinary for the table but not for their category; and the ends of one that was asked for."""
        group_of = dict(zip(category.rows, category.cells, strict=True))
        members = defaultdict(list)
        for row, cell in zip(measure.rows, measure.cells, strict=True):
            members[group_of.get(row, "")].append((cell, row))
        series = max(measure.series, key=len)
        for value, pairs in members.items():
            group = Column(measure.name, *zip(*pairs, strict=True))
            own = {cell: series[cell] for cell in group.counts if cell in series}
            odd = group.outliers(own, reach=5)[-3:]
            if own and len(value) > 2 and any(term.startswith(value.lower()) for term in self._terms):
                odd += [min(own, key=series.__getitem__), max(own, key=series.__getitem__)]
            yield from (rows[0] for rows in group.rows_by_value(odd))


def _in_turns(groups: Iterable[Iterable[int]]) -> Iterable[int]:
    """In a wide table every row stands out in some column, so the columns take turns."""
    return dict.fromkeys(chain.from_iterable(zip_longest(*groups, fillvalue=0)))


def _records(columns: list[Column], count: int) -> list[str]:
    """Each row's cells as one text."""
    cells: list[list[str]] = [[] for _ in range(count)]
    for column in columns:
        for row, cell in zip(column.rows, column.cells, strict=True):
            cells[row].append(cell)
    return list(map("\t".join, cells))


def _unlike_any_other(records: list[str]) -> Iterator[int]:
    """The first record of each kind, and all of a small kind. A sentence counts with its numbers."""
    kinds = defaultdict(list)
    for row, record in enumerate(records):
        kinds[cuts.masked(record), *_SENTENCE.findall(record)].append(row)
    for rows in kinds.values():
        yield from rows if len(rows) < _FEWEST_ALIKE else rows[:1]


def _lacking(column: Column, count: int) -> Iterable[int]:
    """The few rows that lack a field, or the few that have it."""
    present = set(column.rows)
    minority = sorted(present if 2 * len(present) < count else set(range(count)) - present)
    return minority if len(minority) <= question.FEW else minority[:1]


def _rare_combinations(categories: list[Column]) -> Iterator[int]:
    """Common values that almost never stand together, in a row or in an item of a list inside it."""
    for one, other in islice(combinations(categories, 2), question.FEW):
        if list(one.rows) != list(other.rows):
            continue
        pairs = list(zip(one.cells, other.cells, strict=True))
        odd = {
            pair
            for pair, seen in Counter(pairs).items()
            if seen <= 3 and one.counts[pair[0]] * other.counts[pair[1]] >= 6 * seen * len(pairs)
        }
        if 0 < len(odd) <= 4:
            yield from (row for row, pair in zip(one.rows, pairs, strict=True) if pair in odd)


def _twins(columns: list[Column], count: int) -> Iterable[int]:
    """The few rows that repeat another under a new id."""
    shared = [column.cells for column in columns if len(column.counts) < len(column.cells) == count]
    rest = Column("", list(map("\t".join, zip(*shared, strict=True))), range(count))
    return chain.from_iterable(rest.rows_by_value(rest.duplicates()))


def _labels(columns: list[Column], count: int, chars: int) -> Sequence[str]:
    """The column that names the rows, in a list short enough to be read, if names are a small part of it."""
    for word, column in product(_LABEL_FIELDS, columns if count <= _MAX_LABELS else ()):
        names_rows = column.name.lower().endswith(word) and list(column.rows) == list(range(count))
        if names_rows and not column.is_category and max(map(len, column.cells)) <= _MAX_LABEL_CHARS:
            return column.cells if 3 * sum(map(len, column.cells)) <= chars else ()
    return ()
