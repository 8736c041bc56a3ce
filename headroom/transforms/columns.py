"""One field of many records: the values in it that stand out, and how often each occurs.

A table's column, a path in JSON and one word of a log's lines are all such fields. Here a wrong guess at a value's type
only shows a row too many or too few. What a view states about a field is in `counted`, which guesses nothing.
"""

import heapq
import math
import operator
import re
import string
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from itertools import chain, compress, filterfalse, pairwise

from headroom.transforms.compression_summary import note
from headroom.transforms.question import FEW

MISSING = frozenset({"", "null", "NULL", "None", "NA", "N/A", "n/a", "NaN", "nan", "-", "<none>", "\\N"})
MOST_FAILURES = 60  # of one kind; fewer are all shown, and more are counted
# ERROR, "3 failed", KeyError; but not "0 errors", "Errors: 0" or src/error.py
ALARM = re.compile(
    r"(?i:(?<![\w/.-])(?<![ ,(]0 )"
    r"(?:errors?|err!|fail(?:ed|ure|s)?|fatal|panic\w*|critical|denied|refused|not ok|timed out|traceback)"
    r"(?![\w/-]|[:=] ?0(?:[,; ]|$)))|[a-z](?:Error|Exception)\b|[✕✖✗✘]"
)

_MOST_CATEGORIES = 16
_MOST_EXAMPLES = 6
_MOST_USUAL = 3
_MOST_UNITS = 4
_MOST_REPEATS = 3
_MOST_BREAKS = 6
_SAMPLE = 200
_SHAPE_SAMPLE = 4 * _MOST_CATEGORIES
_VALUE_CHARS = 80
_NOTE_CHARS = 560
_NUMERALS = b"0123456789.,+-"
_ALPHANUMERIC = f"{string.ascii_letters}{string.digits} _-".encode() + bytes(range(128, 256))
_OTHER_BYTES = bytes(set(range(256)) - set(b"0123456789.-\0"))
_LOOK_ALIKES = str.maketrans('<>"\\', "‹›”∖")
# The time in 06/May/2031:08:00:12, with the rest of that value
_CLOCK = re.compile(r"(\d\d?):(\d\d):(\d\d)(?!:)[^\0]*+")
# The "Köln" and "Hbf" of "Köln Hbf 12"
_WORD = re.compile(r"\b[^\W\d_]{2,}\b")


def spread[T](items: Sequence[T], limit: int) -> Sequence[T]:
    """At most `limit` items, evenly spaced, with both ends."""
    if len(items) <= limit:
        return items
    return [*items[: -1 : math.ceil(len(items) / (limit - 1))], items[-1]]


def quotable(value: str) -> str:
    """With look-alikes for the characters that a mark cannot hold."""
    return value.translate(_LOOK_ALIKES)


def notes(opening: str, facts: Iterable[str]) -> list[str]:
    """As few marks as hold them all."""
    lines = [opening]
    for fact in facts:
        if len(lines[-1]) + len(fact) < _NOTE_CHARS:
            lines[-1] += f" | {fact}"
        else:
            lines += (f"summary, continued: {part}" for part in textwrap.wrap(fact, _NOTE_CHARS))
    return [note(quotable(line)) for line in lines]


class Column:
    def __init__(self, name: str, cells: Sequence[str], rows: Sequence[int]) -> None:
        """Cell n belongs to row `rows[n]`. A row may have several cells, from a nested list, or none."""
        self.name = name
        self.cells = cells
        self.rows = rows
        self.counts = Counter(cells)
        # It has few values. A clock that has barely moved does not count.
        self.is_category = 1 < len(self.counts) <= min(_MOST_CATEGORIES, len(cells) // 3) and not self._is_clock

    @property
    def _is_clock(self) -> bool:
        return bool(_CLOCK.search(self.cells[0], 0, _VALUE_CHARS))

    def counted(self) -> str:
        """Each of a few values with its count, or else those that most cells have. Empty if there are none."""
        if 2 * (len(self.counts) - 1) > len(self.cells):
            return ""
        common = self.counts.most_common(None if self.is_category else _MOST_USUAL)
        if not self.is_category:
            common = [(value, count) for value, count in common if 10 * count > len(self.cells)]
        others = len(self.cells) - sum(count for _, count in common)
        if not self.is_category and (self._is_clock or not 0 < others < len(self.cells) / 2):
            return ""
        parts = []
        for value, count in common:
            if len(value) > _VALUE_CHARS:
                value = f"{value[: _VALUE_CHARS // 2]}…{value[-_VALUE_CHARS // 2 :]}"
            parts.append(f"{value or '(empty)'} ×{count}")
        if others:
            parts.append(f"others ×{others}")
        return ", ".join(parts)

    def rows_by_value(self, values: Collection[str]) -> Collection[list[int]]:
        if not values:
            return ()
        found: dict[str, list[int]] = {value: [] for value in values}
        for at in compress(range(len(self.cells)), map(found.__contains__, self.cells)):
            found[self.cells[at]].append(self.rows[at])
        return found.values()

    def odd_rows(self, are_alike: bool = False) -> list[int]:
        """Those with a rare or outlying value, or a failure, and both sides of a break in a sequence.

        `are_alike` says that the values differ only in numbers, which spares the search for odd words.
        """
        counts = self.counts
        if len(counts) < 2:
            return []
        odd = self._rare() + self.duplicates() if len(counts) < len(self.cells) else []
        breaks: list[str] = []
        for series in self.series:
            if len(counts) > _MOST_CATEGORIES:
                odd += [value for value in self.outliers(series) if counts[value] <= FEW]
            breaks += _breaks(series)
        if not are_alike:
            odd += self._odd_shapes() + self._rare_words()
        if self.is_category:
            odd += [value for value, count in counts.items() if count <= MOST_FAILURES and ALARM.search(value)]
        found: list[int] = []
        for rows in self.rows_by_value(odd):
            found += rows if len(rows) <= MOST_FAILURES else spread(rows, 2)
        for rows in self.rows_by_value(breaks):
            found += spread(rows, 2)
        return found

    def telling_rows(self, depth: int = 1) -> list[int]:
        """The first and last with each of a few values; or else the `depth` highest and lowest, and a trend."""
        if self.is_category and len(self.counts) <= _MOST_EXAMPLES:
            return list(self._examples())
        values = [value for series in self.series for value in _extremes(series, depth) + _trend(series)]
        return [self.rows[self.cells.index(value)] for value in dict.fromkeys(values)]

    def _examples(self) -> Iterator[int]:
        backwards = self.cells[::-1]
        for value, count in self.counts.items():
            yield self.rows[self.cells.index(value)]
            if count > 1:
                yield self.rows[-1 - backwards.index(value)]

    def _rare(self) -> list[str]:
        """The exceptions among values that repeat."""
        counts = self.counts
        total = len(self.cells)
        if 3 * len(counts) > total or self._is_clock:
            return []
        usual = sum(count * count for count in counts.values()) / total  # how many rows share a typical row's value
        rare = [value for value, count in counts.items() if count <= min(FEW, usual / 5)]
        if 2 * usual < total and len(counts) > _MOST_CATEGORIES and self.series:
            return []  # that a measurement occurs once says nothing
        return sorted(rare, key=counts.__getitem__)[:FEW]

    def outliers(self, series: dict[str, float], reach: float = 3) -> list[str]:
        """All if they are few, else the farthest."""
        sample = [series[cell] for cell in spread(self.cells, _SAMPLE) if cell in series]
        far = _far(series, series.values(), sample, reach)
        return far if len(far) <= FEW // 2 else far[:2] + far[-5:]

    @cached_property
    def series(self) -> list[dict[str, float]]:
        """The values that can be ordered, for each unit apart: `m` may be minutes, metres or thousandths."""
        if self.cells[0].startswith("/"):  # a number in a path names something, and measures nothing
            return []
        if len(self._by_shape) > _MOST_UNITS:
            return []
        return [series for values in self._by_shape if len(values) > 1 and (series := _ordered(values))]

    @cached_property
    def _by_shape(self) -> list[list[str]]:
        return self._grouped(_NUMERALS)

    def _grouped(self, ignored: bytes) -> list[list[str]]:
        """The values by what is left of them without these characters. Empty if that varies as much as they do."""
        sampled = set(_without(spread(self.cells, _SHAPE_SAMPLE), ignored))
        if len(sampled) > _MOST_CATEGORIES:
            return []
        values = list(self.counts)
        if not self.counts.keys().isdisjoint(MISSING):
            values = list(filterfalse(MISSING.__contains__, values))
        if values and len(sampled) == 1 and len(self.cells) <= _SHAPE_SAMPLE:  # the sample was all of them
            return [values]
        shapes = _without(values, ignored)
        if len(set(shapes)) == 1:
            return [values]
        groups = defaultdict(list)
        for value, shape in zip(values, shapes, strict=False):
            groups[shape].append(value)
        return list(groups.values())

    def _odd_shapes(self) -> list[str]:
        """A few values with another unit, other words or other punctuation than most, and a few blanks."""
        groups = [*(self._by_shape or self._grouped(_ALPHANUMERIC)), sorted(MISSING & self.counts.keys())]
        most = min(FEW, len(self.counts) // 10)
        odd = (value for values in sorted(groups, key=len) if len(values) <= most for value in values)
        return [value for value in odd if self.counts[value] <= FEW][: FEW // 2]

    def duplicates(self) -> list[str]:
        """Repeats among values that are otherwise unique."""
        if not 0 < len(self.cells) - len(self.counts) <= min(_MOST_REPEATS, len(self.cells) // FEW):
            return []
        return [value for value, count in self.counts.items() if count > 1]

    def _rare_words(self) -> list[str]:
        """In text with a small vocabulary, the values that use other words."""
        if self._by_shape:  # which has told them apart already
            return []
        sample = _WORD.findall(" ".join(value[:_VALUE_CHARS] for value in spread(list(self.counts), _SAMPLE // 2)))
        if 3 * len(set(sample)) >= len(sample):
            return []
        words = {value: set(_WORD.findall(value, 0, _VALUE_CHARS)) for value in self.counts}
        uses = Counter(chain.from_iterable(words.values()))
        odd = [value for value, own in words.items() if self.counts[value] <= FEW and 1 in map(uses.get, own)]
        return odd if len(odd) <= FEW // 2 else []


def _without(values: Iterable[str], unwanted: bytes) -> list[bytes]:
    return "\0".join(values).encode(errors="replace").translate(None, unwanted).split(b"\0")


def _ordered(values: list[str]) -> dict[str, float]:
    """A number for each value, by the first reading that fits them all."""
    readings: list[Callable[[], Iterable[float]]] = [
        lambda: map(float, values),
        lambda: map(datetime.timestamp, map(datetime.fromisoformat, values)),
        lambda: _times_of_day(values),
        lambda: map(float, _without(values, _OTHER_BYTES)),  # $1,204.50, 45ms
    ]
    for read in readings:
        try:
            series = dict(zip(values, read(), strict=True))
        except (ValueError, OverflowError):
            continue
        return series if math.isfinite(sum(series.values())) else {}
    return {}


def _times_of_day(values: list[str]) -> list[float]:
    if not _CLOCK.search(values[0], 0, _VALUE_CHARS):
        raise ValueError(values[0])
    clocks = _CLOCK.findall("\0".join(values))
    return [int(hour) * 3600 + int(minute) * 60 + int(second) for hour, minute, second in clocks]


def _far[Key](keys: Iterable[Key], values: Collection[float], sample: Sequence[float], reach: float) -> list[Key]:
    """The keys of what lies over `reach` times the spread of the sample outside it, from low to high."""
    if len(sample) < 8:
        return []
    ordered = sorted(sample)
    lower = ordered[len(ordered) // 4]
    upper = ordered[3 * len(ordered) // 4]
    low = lower - reach * (upper - lower)
    high = upper + reach * (upper - lower)
    if 0 < lower < 3 * ordered[len(ordered) // 20]:
        low = max(low, lower / 10)  # a collapse towards zero is never many spreads out
    if not values or low <= min(values) <= max(values) <= high:
        return []
    far = {key: value for key, value in zip(keys, values, strict=True) if not low <= value <= high}
    return sorted(far, key=far.__getitem__)


def _extremes(series: dict[str, float], depth: int) -> list[str]:
    highest = heapq.nlargest(depth, series, key=series.__getitem__)
    lowest = heapq.nsmallest(depth, series, key=series.__getitem__)
    return list(chain.from_iterable(zip(highest, lowest, strict=True)))


def _breaks(series: dict[str, float]) -> list[str]:
    """Both sides of a hole, a silence or a step back, in values that otherwise move evenly."""
    if len(series) < FEW:
        return []
    numbers = list(series.values())
    sample = spread(numbers, _SAMPLE)
    rises = sum(map(operator.lt, sample, sample[1:]))
    if 10 * min(rises, len(sample) - 1 - rises) > len(sample):
        return []
    steps = list(map(operator.sub, numbers[1:], numbers))
    far = _far(pairwise(series), steps, spread(steps, _SAMPLE), reach=20)
    return list(chain.from_iterable(far)) if len(far) <= _MOST_BREAKS else []


def _trend(series: dict[str, float]) -> list[str]:
    """Points along a measurement that drifts, such as a loss in training."""
    values = list(series)
    if len(values) < 8 or "." not in values[-1] or ":" in values[-1]:
        return []
    numbers = list(series.values())
    early = sorted(numbers[: len(values) // 4])
    late = sorted(numbers[-len(values) // 4 :])
    trim = len(early) // 10
    drifts = early[-1 - trim] < late[trim] or late[-1 - trim] < early[trim]
    return list(spread(values, 8)) if drifts else []
