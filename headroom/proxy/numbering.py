"""Thins line numbers to one mark every 12 to 25 lines, and reads such a view back."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from headroom.text import gutter
from headroom.transforms.compression_summary import LINE_NUMBER, line_number

NAME = "line-numbers"

_NEAREST = 12
_FARTHEST = 25
_SHORTEST_RUN = 4


@dataclass(slots=True)
class Rows:
    """A text's lines, each parted from its number."""

    lines: list[str]  # as written
    texts: list[str]  # without the number
    numbers: list[int]  # 0 where a line has none


def read(text: str, gutters: Collection[gutter.Gutter]) -> Rows:
    lines = text.split("\n")
    rows = Rows(lines, list(lines), [0] * len(lines))
    for run in gutter.runs(lines, gutters):
        if run.number and len(run.texts) >= _SHORTEST_RUN:
            rows.texts[run.start : run.end] = run.texts
            rows.numbers[run.start : run.end] = range(run.number, run.number + len(run.texts))
    return rows


def read_view(view: str) -> Rows:
    """A thinned view as the model reads it: the number marks are gone, and each line under one has its number."""
    lines: list[str] = []
    numbers: list[int] = []
    number = last = 0
    for line in view.split("\n"):
        if line.startswith("<<"):
            if mark := LINE_NUMBER.fullmatch(line):
                number = int(mark[1])
                last = int(mark[2] or 0)
                continue
            if not last:  # any other mark ends the count
                number = 0
        lines.append(line)
        numbers.append(number)
        number = 0 if number in (0, last) else number + 1
    return Rows(lines, lines, numbers)


def thinned(rows: Rows, start: int, end: int) -> Iterator[str]:
    """The lines from `start` to `end`. The line at `end`, if there is one, will be a mark."""
    numbers = rows.numbers
    while start < end:
        if not numbers[start]:
            yield rows.lines[start]
            start += 1
            continue
        stop = start + 1
        while stop < end and numbers[stop] == numbers[stop - 1] + 1:
            stop += 1
        only_line_break_follows = stop == len(numbers) - 1 and not rows.lines[stop]
        yield from _marked(rows, start, stop, ends_plainly=stop == end or only_line_break_follows or numbers[stop] > 0)
        start = stop


def _marked(rows: Rows, start: int, end: int, ends_plainly: bool) -> Iterator[str]:
    while start < end:
        stop = _next_mark(rows.texts, start, end)
        block = rows.texts[start:stop]
        # A range shows where numbered lines give way to other output, or that a line like a mark is the file's own.
        if (stop == end and not ends_plainly) or any(text.startswith("<<") for text in block):
            yield line_number(rows.numbers[start], rows.numbers[stop - 1])
        else:
            yield line_number(rows.numbers[start])
        yield from block
        start = stop


def _next_mark(texts: list[str], start: int, end: int) -> int:
    if end - start <= _FARTHEST:
        return end
    # Code is least often copied across a top-level boundary: a blank line, and then the least indented one.
    places = range(start + _FARTHEST, start + _NEAREST - 1, -1)
    after_blank = [i for i in places if not texts[i - 1].strip() and texts[i].strip()]
    return min(after_blank, key=lambda i: len(texts[i]) - len(texts[i].lstrip()), default=places[0])
