"""Thins line numbers to one mark every 12 to 25 lines."""

from collections.abc import Iterator

from headroom.proxy.rows import Rows
from headroom.transforms.compression_summary import line_number

NAME = "line-numbers"

_NEAREST, _FARTHEST = 12, 25
_SHORTEST_RUN = 4


def thinned(rows: Rows, start: int, end: int) -> Iterator[str]:
    """The lines from `start` to `end`. The line at `end`, if there is one, will be a mark."""
    numbers = rows.numbers
    while start < end:
        stop = start + 1
        step = 1 if numbers[start] else 0
        while stop < end and numbers[stop] == numbers[stop - 1] + step:
            stop += 1
        if step and _in_long_run(numbers, start):
            is_last = stop == end or (stop == len(numbers) - 1 and not rows.lines[stop])
            yield from _marked(rows, start, stop, is_last or _in_long_run(numbers, stop))
        else:
            yield from rows.lines[start:stop]
        start = stop


def _in_long_run(numbers: list[int], index: int) -> bool:
    near = range(max(0, index - _SHORTEST_RUN + 1), min(len(numbers), index + _SHORTEST_RUN))
    return numbers[index] > 0 and sum(0 < numbers[i] == numbers[index] + i - index for i in near) >= _SHORTEST_RUN


def _marked(rows: Rows, start: int, end: int, ends_plainly: bool) -> Iterator[str]:
    while start < end:
        stop = _next_mark(rows.texts, start, end)
        block = rows.texts[start:stop]
        # A range shows where numbered lines give way to other output, or that a line like a mark is the file's own.
        ranged = (stop == end and not ends_plainly) or any(text.startswith("<<") for text in block)
        yield line_number(rows.numbers[start], rows.numbers[stop - 1] if ranged else None)
        yield from block
        start = stop


def _next_mark(texts: list[str], start: int, end: int) -> int:
    if end - start <= _FARTHEST:
        return end
    # Code is least often copied across a top-level boundary: a blank line, and then the least indented one.
    places = range(start + _FARTHEST, start + _NEAREST - 1, -1)
    after_blank = [i for i in places if not texts[i - 1].strip() and texts[i].strip()]
    return min(after_blank, key=lambda i: len(texts[i]) - len(texts[i].lstrip()), default=places[0])
