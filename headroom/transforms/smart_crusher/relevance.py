"""Which rows and fields the user's request and the tool call speak of."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain

from headroom.transforms.base import Context
from headroom.transforms.smart_crusher.columns import Column
from headroom.transforms.smart_crusher.signals import FEW, extremes, spread

_MAX_QUESTION_CHARS, _MAX_TERMS, _MAX_CELL_CHARS, _MAX_ROWS = 4_000, 48, 400, 60
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # scripts in which words run together
_LETTER = rf"[^\W{_UNSPACED}]"
_TERM = re.compile(rf"{_LETTER}+(?:[-./:@+]{_LETTER}+)*")
_HAS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[^\W_a-z]+")
_FILLER = frozenset(
    _TERM.findall(
        "the and for are was were what which who how why when where with that this these those from have has had does"
        " did not any all can you our out there their them they its into about than then tell show give find list check"
        " please many much most more some one should would could been being will just see look get need want use"
    )
)


class Interest:
    """The words of a request and its call."""

    def __init__(self, context: Context) -> None:
        self._keep_fields = context.keep_fields
        arguments = (str(value) for value in context.tool_input.values() if isinstance(value, str | int))
        sources = (context.request, context.command or " ".join(arguments))
        self._text = " ".join(source[:_MAX_QUESTION_CHARS] for source in sources)

    @cached_property
    def _terms(self) -> list[str]:
        words = [word for word in dict.fromkeys(_TERM.findall(self._text)) if word.lower() not in _FILLER]
        words = [word for word in words if len(word) > 2 or (len(word) == 2 and not word.islower())]
        words.sort(key=lambda word: word.isalpha() and word.islower())  # names and numbers first
        return list(dict.fromkeys(map(_stem, words[:_MAX_TERMS])))

    def names(self, field: str) -> bool:
        """Whether the request, or an earlier retrieval, names this field."""
        if field in self._keep_fields or field.rpartition(".")[2] in self._keep_fields:
            return True
        parts = [_stem(part) for part in _NAME_PART.findall(field[:_MAX_CELL_CHARS]) if len(part) > 2]
        return any(term.startswith(part) or part == term for part in parts for term in self._terms)

    def rows(self, columns: Sequence[Column], count: int) -> Iterator[int]:
        """All rows that a selective term matches; for a broad term, the extremes among its rows."""
        hits: dict[str, set[int]] = defaultdict(set)
        for column in columns:
            for term, rows in self._matches(column):
                hits[term].update(rows)
        matches = sorted((rows for rows in hits.values() if len(rows) < count), key=len)
        scores: dict[int, float] = Counter()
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

    def _matches(self, column: Column) -> Iterator[tuple[str, Iterator[int]]]:
        if len(column.counts) == 1 and len(column.cells) > FEW:
            return
        lowered = [value[:_MAX_CELL_CHARS].lower() for value in column.counts]
        everything = "\n".join(lowered)
        found: dict[str, list[str]] = defaultdict(list)
        for term in self._terms:
            if term in everything:
                for value, text in zip(column.counts, lowered, strict=True):
                    if term in text and _has_word(text, term):
                        found[term].append(value)
                        if _stem(text) == term:
                            found[f"={term}"].append(value)  # a whole value outranks a part of one
        if _HAS_UNSPACED.search(self._text):
            found |= {v: [v] for v in column.counts if len(v) > 1 and not v.isascii() and v in self._text}
        rows = column.rows_by_value(chain.from_iterable(found.values()))
        for term, values in found.items():
            yield term, chain.from_iterable(rows[value] for value in values)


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
