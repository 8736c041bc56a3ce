"""Helpers for texts of many lines."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from itertools import filterfalse, groupby, islice

from headroom.transforms.compression_summary import gap

SHORTEST_GAP = 90  # characters; a mark in place of fewer saves next to nothing

_SLICE = 200_000  # characters
_WINDOWS = 5
_WINDOW_CHARS = 1_000
_WINDOW_LINES = 6
_WIDTH = 400


def with_gaps(lines: Sequence[str], hidden: Mapping[int, str]) -> str:
    """`hidden` says, by its index, what each line to be left out is."""
    view: list[str] = []
    for what, numbers in groupby(range(len(lines)), key=hidden.get):
        run = [lines[number] for number in numbers]
        if what is not None and sum(map(len, run)) >= SHORTEST_GAP:
            run = [gap(len(run), detail=what)]
        view += run
    return "\n".join(view)


def is_diff_or_document(text: str) -> bool:
    """The model may copy from either, so they stay as they are, whatever they quote."""
    return ("@" in text and "\n@@ " in text) or ("`" in text and "\n```" in text)


def hold_for[Line](share: float, test: Callable[[Line], object], lines: Sequence[Line]) -> bool:
    """Whether at least this share of the lines pass. Most texts are of another kind, so it stops once too many fail."""
    may_fail = len(lines) - math.ceil(share * len(lines))
    return next(islice(filterfalse(test, lines), may_fail, None), None) is None


@functools.lru_cache(maxsize=1)  # several compressors look at it in turn
def sample(text: str) -> Sequence[str]:
    """The starts of a few lines from each of several evenly spread places. None is blank."""
    lines = text[:_WINDOW_CHARS].split("\n", _WINDOW_LINES)[:_WINDOW_LINES]
    for start in range(_WINDOW_CHARS, len(text), len(text) // _WINDOWS + 1):
        lines += text[start : start + _WINDOW_CHARS].split("\n", _WINDOW_LINES)[1:-1]
    return [line[:_WIDTH].rstrip() for line in lines if line.strip()]


def rewrite_in_slices(text: str, rewrite: Callable[[str], list[str]], size: int = _SLICE) -> str:
    """One long call into C would hold up every live stream. `rewrite` is given whole lines, and returns their view."""
    parts: list[str] = []
    start = 0
    while start <= len(text):
        stop = text.find("\n", start + size) % (len(text) + 1)
        parts += rewrite(text[start:stop])
        start = stop + 1
    return "\n".join(parts)
