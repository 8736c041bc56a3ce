"""Which rows and fields the user's request and the tool call speak of."""

import math
import operator
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, product

from headroom.transforms import question
from headroom.transforms.base import Context
from headroom.transforms.smart_crusher.columns import Column
from headroom.transforms.smart_crusher.signals import FEW, extremes, spread

_MAX_QUESTION_CHARS, _MAX_CELL_CHARS, _MAX_ROWS = 4_000, 400, 60
_HAS_UNSPACED = re.compile(f"[{question.UNSPACED}]")
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[^\W_a-z]+")
_IDENTIFIER = re.compile(r"(?:^|[\W_])(?:id|ID|PID|ts|timestamp)$|[a-z]Id$")
_COUNTS = {"two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "eight": 8, "ten": 10, "twenty": 20}
_COUNT = rf"(\d\d?|{'|'.join(_COUNTS)})"
_TOP = re.compile(rf"\b(?:top|bottom)[ -]{_COUNT}\b|\b{_COUNT} (?:\w{{1,20}}st|most)\b", re.IGNORECASE | re.ASCII)
_LIMIT = re.compile(
    r"(?:[<>]=?|\b(?:over|under|above|below|than|least|most|exceed\w{0,3})) ?\W?(\d[\d,]{0,20}(?:\.\d+)?)"
)
_DIGIT = re.compile(r"(?<=[^\W\d] )\d(?![\w%]|[.,:-]\d)")  # as in "shelf 7"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE = re.compile(
    rf"\b(?:(\d\d?)(?:st|nd|rd|th|\.)? (?:of )?)?((?i:{'|'.join(_MONTHS)}))(?:uary|ruary|ch|il|e|y|ust|t?ember|ober)?\b"
    r"(?: (\d\d?)(?:st|nd|rd|th)?\b)?(?:,? (\d{4})\b)?",
    re.ASCII,
)


class Interest:
    """The words of a request and its call."""

    def __init__(self, context: Context) -> None:
        self._keep_fields = context.keep_fields
        self._request = context.request[:_MAX_QUESTION_CHARS]
        self._text = question.text_of(context)

    @cached_property
    def _terms(self) -> list[str]:
        digits = _DIGIT.findall(_TOP.sub("", self._request))[:4]
        return list(dict.fromkeys([*islice(_dates(self._text), 8), *map(_stem, question.words(self._text)), *digits]))

    def names(self, field: str) -> bool:
        """Whether the request, or an earlier retrieval, names this field."""
        if field in self._keep_fields or field.rpartition(".")[2] in self._keep_fields:
            return True
        parts = [_stem(part) for part in _NAME_PART.findall(field[:_MAX_CELL_CHARS]) if len(part) > 2]
        return any(term.startswith(part) for part in parts for term in self._terms)

    def ranked(self, columns: Sequence[Column]) -> Iterator[int]:
        """The top and bottom of the measures that the request may mean, and the rows past a number that it gives."""
        measures = [column for column in columns if not column.is_category and not _IDENTIFIER.search(column.name)]
        measures = [column for column in measures if column.series and not column.series[0].is_time]
        named = [column for column in measures if self.names(column.name)]
        asked = [_COUNTS.get(word.lower()) or int(word) for word in chain(*_TOP.findall(self._request)) if word]
        depth = min(FEW, max(asked, default=5 if named else 3 if len(measures) < 3 else 1))
        limits = [float(number.replace(",", "")) for number in _LIMIT.findall(self._request)[:4]]
        for series in (series for column in (named or measures)[:4] for series in column.series):
            for limit, is_past in product(limits, (operator.ge, operator.le)):
                rows = [row for row, value in zip(series.rows, series.values, strict=True) if is_past(value, limit)]
                yield from rows if len(rows) <= FEW else ()
            yield from extremes(series, depth)

    def hits(self, columns: Sequence[Column]) -> dict[str, set[int]]:
        """The rows that each term matches."""
        hits: dict[str, set[int]] = defaultdict(set)
        for column in columns:
            found = list(self._matches(column))
            rows = column.rows_by_value(value for _, value in found)
            for term, value in found:
                hits[term].update(rows[value])
        return hits

    def rows(self, columns: Sequence[Column], count: int) -> Iterator[int]:
        """All rows that a selective term matches; for a broad term, what stands out among its rows."""
        matches = sorted((rows for rows in self.hits(columns).values() if len(rows) < count), key=len)
        scores: dict[int, float] = defaultdict(float)
        for rows in matches:
            weight = math.log(count / len(rows))
            for row in rows:
                scores[row] += weight
        if not scores:
            return
        top = max(scores.values())
        best = {row for row, score in scores.items() if score == top}
        if len(best) <= 3:
            yield from (row + step for row in best for step in (-1, 1) if 0 <= row + step < count)
        room, broad = _MAX_ROWS, 0
        for rows in [best, *(rows for rows in matches if rows != best)]:
            if len(rows) <= min(FEW, room):
                room -= len(rows)
                yield from rows
            elif (broad := broad + 1) <= 3:
                yield from spread(sorted(rows), 2)
                yield from _extremes_among(rows, columns)
                yield from islice(self._minorities_among(rows, columns), FEW)

    def _minorities_among(self, rows: set[int], columns: Sequence[Column]) -> Iterator[int]:
        for column in columns:
            if column.is_category and self.names(column.name):
                groups = [rows.intersection(group) for group in column.rows_by_value(column.counts).values()]
                yield from chain.from_iterable(group for group in sorted(groups, key=len)[:-1] if len(group) <= FEW)

    def _matches(self, column: Column) -> Iterator[tuple[str, str]]:
        """Each term with each value that it matches."""
        lowered = {value: value[:_MAX_CELL_CHARS].lower() for value in column.counts}
        everything = "\n".join(lowered.values())
        for term in (term for term in self._terms if term in everything):
            for value in [value for value, text in lowered.items() if term in text and _has_word(text, term)]:
                yield term, value
                if _stem(lowered[value]) == term:
                    yield f"={term}", value  # a whole value outranks a part of one
        if column.is_category:  # an inflected word, as Japanese for Japan
            for (value, text), term in product(lowered.items(), filter(str.isalpha, self._terms)):
                if len(term) > len(text) > 3 and term.startswith(text):
                    yield term, value
        if _HAS_UNSPACED.search(self._text):
            yield from ((v, v) for v in column.counts if len(v) > 1 and not v.isascii() and v in self._text)


def _dates(text: str) -> Iterator[str]:
    """Dates in words, as data would spell them."""
    for day_before, month, day_after, year in _DATE.findall(text):
        day = day_before or day_after
        if day or year:
            yield month.lower()
            yield f"{year}-{_MONTHS.index(month.lower()) + 1:02}{f'-{int(day):02}' if day else ''}".lstrip("-")


def _stem(word: str) -> str:
    word = word.lower()
    return word[:-1] if len(word) > 4 and word.endswith("s") else word


def _has_word(text: str, term: str) -> bool:
    """A long term may stand anywhere in a word, a shorter one must start it, a number must be all of it."""
    start = text.find(term)
    while start >= 0:
        before, after = text[max(start - 1, 0) : start], text[start + len(term) : start + len(term) + 1]
        if term[0].isdigit():
            if not (before.isdigit() or (after.isdigit() and len(term) < 7)):
                return True
        elif len(term) > 5 or not (before.isalpha() or (len(term) < 4 and after.isalpha())):
            return True
        start = text.find(term, start + 1)
    return False


def _extremes_among(rows: set[int], columns: Sequence[Column]) -> Iterator[int]:
    for series in [series for column in columns if not column.is_category for series in column.series][:6]:
        yield from extremes(series, among=[n for n, row in enumerate(series.rows) if row in rows])
