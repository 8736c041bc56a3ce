"""What makes a row stand out from the others. Each function yields row numbers, and only a bounded few."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, combinations, islice, pairwise, product
from operator import eq

from headroom.transforms.slices import tally
from headroom.transforms.smart_crusher.columns import MISSING, Column, Series

FEW = 25  # so many rows of one kind are still worth showing in full

_SAMPLE = 400
_MAX_REPEATS = 5  # with no more than these, a column counts as unique
_PAIR_CELLS = 60_000  # bounds the work on pairs of columns
_TROUBLE = re.compile(
    r"(?<![a-z])(?:err(?:or)?|fail(?:ed|ure|ing)?|fatal|crit(?:ical)?|panic|exception|denied|timeout|warn(?:ing)?)\b"
    r"|^5\d\d$",
    re.IGNORECASE,
)
_NUMBERS = re.compile(r"[0-9a-f]*[0-9][0-9a-f]*")
_WORDS = re.compile(r"\w+")
_LETTERS = re.compile(r"[^\W\d]{2,}")
_SHAPE_CHARS = 80


def spread[T](items: Sequence[T], limit: int) -> Sequence[T]:
    """At most `limit` items, evenly spaced, with both ends."""
    if len(items) <= limit:
        return items
    return [items[n * (len(items) - 1) // max(limit - 1, 1)] for n in range(limit)]


def rare_values(column: Column) -> Iterator[int]:
    """The exceptions in a column whose values repeat, and an example of each category."""
    counts, total = column.counts, len(column.cells)
    if len(counts) < 2 or 3 * len(counts) > total:
        return
    if column.series and not column.is_category and 2 * max(counts.values()) < total:
        return  # measurements: that one occurs once says nothing
    usual = sum(count * count for count in counts.values()) / total  # how many rows share a typical row's value
    rare = sorted((value for value, count in counts.items() if 5 * count <= usual), key=counts.__getitem__)
    if len(rare) > FEW and 2 * usual < total:
        rare = rare[:5]  # a long tail, not exceptions
    room = FEW if 2 * usual > total else FEW // 2
    for rows in column.rows_by_value(rare[:FEW]).values():
        yield from rows if len(rows) <= room else spread(rows, 2)
        room -= len(rows) if len(rows) <= room else 0


def examples(column: Column, kept: set[int]) -> Iterator[int]:
    """A row for each category that no kept row shows."""
    if column.is_category and not column.series and len(column.counts) <= FEW // 2:
        yield from (rows[0] for rows in column.rows_by_value(column.counts).values() if kept.isdisjoint(rows))


def trouble(column: Column) -> Iterator[int]:
    """Failures that are too common to be rare."""
    if column.is_category:
        values = [value for value in column.counts if _TROUBLE.search(value[:_SHAPE_CHARS])]
        rows = sorted(chain.from_iterable(column.rows_by_value(values).values()))
        yield from spread(rows, FEW if len(rows) <= FEW else 6)


def missing(column: Column, count: int) -> Iterator[int]:
    """The few rows that lack a value, or the few that have one."""
    blank = MISSING & column.counts.keys()
    if not blank and column.rows == range(count):
        return
    filled = {row for row, cell in zip(column.rows, column.cells, strict=True) if cell not in blank}
    minority = sorted(filled if 2 * len(filled) < count else set(range(count)) - filled)
    yield from minority if len(minority) <= min(FEW, count // 6) else minority[:1]


def duplicates(column: Column) -> Iterator[int]:
    """Repeats in a column whose values are otherwise unique."""
    blanks = sum(column.counts[blank] - 1 for blank in MISSING & column.counts.keys())
    repeats = len(column.cells) - len(column.counts) - blanks
    if 0 < repeats <= min(_MAX_REPEATS, len(column.cells) // 25):
        repeated = (value for value, count in column.counts.items() if count > 1 and value not in MISSING)
        yield from chain.from_iterable(column.rows_by_value(repeated).values())


def odd_shapes(column: Column) -> Iterator[int]:
    """Text that breaks its column's pattern: another template, other punctuation, a far greater length."""
    if column.is_category or len(column.counts) < 2:
        return
    if column.series:
        strays = column.counts.keys() - MISSING - set(chain.from_iterable(series.cells for series in column.series))
        yield from spread(sorted(chain.from_iterable(column.rows_by_value(strays).values())), FEW // 2)
        return
    sample = spread(column.cells, 40)
    templates = Counter(_NUMBERS.sub("0", cell[:_SHAPE_CHARS]) for cell in sample)
    punctuation = Counter(_WORDS.sub("0", cell[:_SHAPE_CHARS]) for cell in sample)
    has_templates = 3 * len(templates) <= len(sample)
    if has_templates or 10 * max(punctuation.values()) >= 9 * len(sample):
        pattern = _NUMBERS if has_templates else _WORDS
        shapes = {value: pattern.sub("0", value[:_SHAPE_CHARS]) for value in column.counts}
        yield from rare_values(Column(column.name, [f"~{shapes[cell]}" for cell in column.cells], column.rows))
    if not has_templates:
        yield from _rare_words(column)
    longest = max(column.counts, key=len)
    if len(longest) > 4 * sorted(map(len, sample))[len(sample) * 3 // 4] + 20:
        yield column.rows[column.cells.index(longest)]


def _rare_words(column: Column) -> Iterator[int]:
    """In text with a small vocabulary, the values that use other words."""
    sample = Counter(_LETTERS.findall(" ".join(cell[:_SHAPE_CHARS] for cell in spread(column.cells, 60))))
    if 4 * len(sample) > sample.total():
        return
    words = {value: set(_LETTERS.findall(value[:_SHAPE_CHARS])) for value in column.counts}
    uses = tally(chain.from_iterable(words[cell] for cell in column.cells))
    unique = {word for word, count in uses.items() if count == 1}
    odd = heapq.nlargest(8, (v for v in words if words[v] & unique), key=lambda value: len(words[value] & unique))
    yield from chain.from_iterable(column.rows_by_value(odd).values())


def extremes(series: Series, depth: int = 1, among: Sequence[int] | None = None) -> Iterator[int]:
    """The rows with the `depth` lowest and highest values, of all cells or of those at the given positions."""
    positions = range(len(series.values)) if among is None else among
    for pick in (heapq.nlargest, heapq.nsmallest):
        yield from (series.rows[n] for n in pick(depth, positions, key=series.values.__getitem__))


def ties(series: Series) -> Iterator[int]:
    """All the rows that share the lowest or the highest value, if few do. Zero often means a kind of its own."""
    for extreme in (min(series.values), max(series.values)):
        if 1 < series.values.count(extreme) <= (FEW if extreme == 0 else 4):
            yield from (row for row, value in zip(series.rows, series.values, strict=True) if value == extreme)


def _far(values: Sequence[float], reach: float, limit: int) -> list[int]:
    """Positions of values that lie over `reach` interquartile ranges out: all if few, else the farthest."""
    sample = sorted(spread(values, _SAMPLE))
    lower, upper = sample[len(sample) // 4], sample[3 * len(sample) // 4]
    low, high = lower - reach * (upper - lower), upper + reach * (upper - lower)
    if lower > 0 and sample[len(sample) // 20] * 3 > lower:
        low = max(low, lower / 10)  # a collapse towards zero is never many ranges out
    if low <= min(values) and max(values) <= high:
        return []
    found: list[int] = []
    for side, pick in (
        ([n for n, value in enumerate(values) if value > high], heapq.nlargest),
        ([n for n, value in enumerate(values) if value < low], heapq.nsmallest),
    ):
        found += side if len(side) <= limit else pick(limit // 2, side, key=values.__getitem__)
    return found


def outliers(series: Series) -> Iterator[int]:
    yield from (series.rows[n] for n in _far(series.values, 3, 10))


def breaks(series: Series) -> Iterator[int]:
    """Both sides of a hole or a step back in a column that otherwise counts evenly."""
    steps = [after - before for before, after in pairwise(series.values[:41])]
    if 10 * min(sum(step > 0 for step in steps), sum(step < 0 for step in steps)) > len(steps):
        return  # it goes both up and down
    steps = [after - before for before, after in pairwise(series.values)]
    moves = [n for n, step in enumerate(steps) if step]
    if len(moves) >= FEW:
        odd = [moves[n] for n in _far([steps[n] for n in moves], 20, 4)]
        yield from chain.from_iterable(series.rows[n : n + 2] for n in odd)


def _affordable[T](pairs: Iterable[T], count: int) -> Iterator[T]:
    return islice(pairs, min(24, max(1, _PAIR_CELLS // count)))


def _groups(columns: Sequence[Column], count: int) -> Iterator[tuple[Series, Iterable[list[int]]]]:
    """For each category and each measure, the positions in the measure that share a value of the category."""
    categories = [column for column in columns if 1 < len(column.counts) <= len(column.cells) // 8]
    measures = [s for column in columns if not column.is_category for s in column.series if not s.is_time]
    for category, series in _affordable(product((c for c in categories if not c.series), measures), count):
        group_of = dict(zip(category.rows, category.cells, strict=True))
        groups: dict[str | None, list[int]] = defaultdict(list)
        for position, row in enumerate(series.rows):
            groups[group_of.get(row)].append(position)
        yield series, groups.values()


def group_outliers(columns: Sequence[Column], count: int) -> Iterator[int]:
    """Values that are ordinary for the table, but not for their category."""
    for series, groups in _groups(columns, count):
        found = [
            series.rows[positions[n]]
            for positions in groups
            if len(positions) >= 8
            for n in _far([series.values[position] for position in positions], 5, 2)
        ]
        yield from spread(found, 8)


def group_extremes(columns: Sequence[Column], count: int) -> Iterator[int]:
    """The lowest and highest of each category."""
    for series, groups in islice(_groups(columns, count), 2):
        for positions in islice(groups, FEW // 2):
            yield from extremes(series, among=positions)


def twins(columns: Sequence[Column], count: int) -> Iterator[int]:
    """The few rows that differ from another only in their ids and times."""
    alike = [
        column.cells
        for column in columns
        if len(column.counts) + _MAX_REPEATS < count == len(column.cells)
        and not any(series.is_time for series in column.series)
    ]
    if len(alike) > 1:
        yield from duplicates(Column("", ["\0".join(cells) for cells in zip(*alike, strict=True)], range(count)))


def rare_pairs(columns: Sequence[Column], count: int) -> Iterator[int]:
    """Common values that almost never stand together, in a row or in an item of a list inside it."""
    categories = [column for column in columns if column.is_category]
    aligned = ((one, other) for one, other in combinations(categories, 2) if _same_rows(one, other))
    for first, second in _affordable(aligned, count):
        pairs = list(zip(first.cells, second.cells, strict=True))
        odd = {
            (one, other)
            for (one, other), seen in tally(pairs).items()
            if seen <= 3 and first.counts[one] * second.counts[other] >= 6 * seen * len(pairs)
        }
        if 0 < len(odd) <= 4:
            yield from (row for row, pair in zip(first.rows, pairs, strict=True) if pair in odd)


def _same_rows(one: Column, other: Column) -> bool:
    return one.rows == other.rows or (len(one.rows) == len(other.rows) and all(map(eq, one.rows, other.rows)))
