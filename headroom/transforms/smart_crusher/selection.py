"""The one mechanism that decides which records of a collection are shown, whatever its format."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise, zip_longest

from headroom.transforms.base import Context
from headroom.transforms.compression_summary import gap
from headroom.transforms.smart_crusher import signals
from headroom.transforms.smart_crusher.columns import Column
from headroom.transforms.smart_crusher.relevance import Interest
from headroom.transforms.smart_crusher.summary import quotable, summarise

MIN_ROWS = 31  # a page of results is read row by row
MAX_DEPTH = 64
MIN_CHARS = 2_000  # cutting less cannot pay for the risk of a retrieval

_HEAD, _TAIL = 3, 2
_MAX_PER_SIGNAL = 50
_ROOM_CHARS = 40_000  # once the kept rows are this large, no more are added for being odd
_GAP_CHARS = 40  # rows shorter than this cost about as much as the mark that would replace them
_MAX_LABELS, _MAX_LABEL_CHARS, _GAP_DETAIL_CHARS = 120, 160, 500
_LABEL_FIELDS = ("title", "subject", "name", "key", "path", "file")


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
    """Selects from each collection in one text, and remembers what it left out."""

    def __init__(self, context: Context, min_rows: int = MIN_ROWS) -> None:
        self.interest = Interest(context)
        self.may_omit = context.may_omit and context.profile != "lossless"
        self.omitted = False
        self._min_rows = min_rows

    def may_cut(self, count: int) -> bool:
        return self.may_omit and count >= self._min_rows

    def select(self, source: Iterable[Column], count: int, unit: str, chars: int | None = None) -> Selection:
        """`chars` is the rows' size as they would be shown; by default, that of their varying cells."""
        whole = Selection(count, range(count), unit)
        if not self.may_cut(count):
            return whole
        columns = list(source)
        if chars is None:
            chars = sum(sum(map(len, c.cells)) + 2 * len(c.cells) for c in columns if len(c.counts) > 1)
            chars = max(chars, 2 * count * len(columns))
        if chars < MIN_CHARS:
            return whole
        kept = self._notable(columns, count, room=max(MIN_ROWS, _ROOM_CHARS * count // chars))
        for before, row in pairwise(sorted(kept)):
            if (row - before - 1) * chars < _GAP_CHARS * count:
                kept.update(range(before, row))
        if 3 * len(kept) > 2 * count:
            return whole
        self.omitted = True
        summary = summarise(columns, count, len(kept), unit, self.interest)
        return Selection(count, sorted(kept), unit, summary, _labels(columns, count, chars, self.interest))

    def _notable(self, columns: list[Column], count: int, room: int) -> set[int]:
        named = [column for column in columns if self.interest.names(column.name)]
        columns = named + [column for column in columns if not self.interest.names(column.name)]
        measures = [series for column in columns if not column.is_category for series in column.series]
        kept = {*range(_HEAD), *range(count - _TAIL, count), *self.interest.rows(columns, count)}
        found: list[Iterable[Iterable[int]]] = [
            map(signals.rare_values, columns),
            map(signals.trouble, columns),
            (signals.missing(column, count) for column in columns),
            map(signals.duplicates, columns),
            map(signals.odd_shapes, columns),
            (signals.extremes(series) for column in columns for series in column.series),
            (signals.ties(series) for column in columns for series in column.series),
            [self.interest.ranked(columns)],
            map(signals.outliers, measures),
            map(signals.breaks, measures),
            [signals.group_outliers(columns, count), signals.rare_pairs(columns, count), signals.twins(columns, count)],
            [signals.group_extremes(named, count)],
        ]
        # In a wide table every row is odd in some column, so the signals take turns.
        for turn in islice(zip_longest(*map(_smallest_first, found), fillvalue=0), _MAX_PER_SIGNAL):
            if len(kept) < room:
                kept.update(turn)
        examples = chain.from_iterable(signals.examples(column, kept) for column in columns)
        kept.update(islice(examples, max(0, min(signals.FEW, room - len(kept)))))
        return kept


def _smallest_first(groups: Iterable[Iterable[int]]) -> Iterable[int]:
    lists = [list(group) for group in groups]
    lists.sort(key=len)
    return dict.fromkeys(chain.from_iterable(lists))


def _labels(columns: list[Column], count: int, chars: int, interest: Interest) -> Sequence[str]:
    """The column that names the rows, in a list short enough to be read, if names are a small part of it."""
    if count > _MAX_LABELS:
        return ()
    full = [column for column in columns if list(column.rows) == list(range(count)) and not column.series]
    candidates = [column for word in _LABEL_FIELDS for column in full if column.name.lower().endswith(word)]
    candidates += [column for column in full[:1] if not any(map(str.isdigit, column.cells[0]))]
    for column in candidates:
        if 10 * len(column.counts) >= 8 * count and max(map(len, column.cells)) <= _MAX_LABEL_CHARS:
            share = 6 if interest.hits([column]) else 3  # a reader who has named its rows needs the others less
            return column.cells if share * sum(map(len, column.cells)) <= chars else ()
    return ()
