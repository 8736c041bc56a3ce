"""Reads a table: separated values, a box as SQL shells and Markdown draw it, or aligned columns.

Lines are a table only if every one between its header and its last row parses. Whatever is less certain is left to
the compressor for logs, which needs no columns.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise, product

# A cell's border, unless Markdown has escaped it: a | b
BAR = re.compile(r"(?<!\\)[|│┃║]")
# -1,204.50, $12 or 45%
NUMBER = re.compile(r"[-+$€£]?\d[\d.,]*%?")

_MIN_ROWS = 8
_MOST_TITLE_LINES = 6
_MOST_FOOTER_LINES = 3
_SAMPLE_LINES = 30
# +----+----+
_RULE = re.compile(r"(?=[\s|+:\u2500-\u257f=-]*+$).*[-=─━═]{3}")
# "Body Mass (g)", "%CPU" or "#"; but no time, path or code
_LABEL = re.compile(r"(?!.*(?:\d:\d\d|[{};=]|\.py|/\w.*/))(?:[\"'#%_$@?]?\d{0,3}[^\W\d].{0,60}|[^\w(\[]{1,3})")

# 7,oak,12.50: three or more bare cells with a number among them, which neither a log nor source is likely to have
_DATA_ROW = re.compile(r"(?=.*[,;\t]-?\d)(?!.*, )\w[^,;\t(]*+(?:[,;\t][^,;\t(]*+)+[,;\t][^,;\t(\s][^,;\t(]*+")

type _Split = Callable[[str], list[str]]


@dataclass(frozen=True)
class Table:
    header: int | None  # its line
    names: list[str]
    rows: dict[int, list[str]]  # by line
    is_boxed: bool
    ends_in_broken_row: bool  # a line below the rows has most of their cells


def is_rule(line: str) -> bool:
    return not line[:1].isalnum() and bool(_RULE.match(line))


def read(lines: list[str]) -> Table | None:
    """The table that these lines are, apart from a title and a footer. None of them is blank."""
    numbers = [number for number, line in enumerate(lines) if not is_rule(line)]
    starts = range(min(_MOST_TITLE_LINES, len(numbers) - _MIN_ROWS))
    for has_header, start in product((True, False), starts):
        part = numbers[start:]
        if not has_header and not _DATA_ROW.fullmatch(lines[part[0]], 0, 1_000):
            continue
        for split in _splits([lines[number] for number in part]):
            # A few lines first, since most texts are no table.
            table = _parse(lines, part[:_SAMPLE_LINES], split, has_header) and _parse(lines, part, split, has_header)
            # Without a header, the first line may be what the client's cut has left of a row.
            above = [split(lines[number]) for number in numbers[0 if has_header else 1 : start]]
            if table and all(2 * sum(map(bool, cells)) <= len(table.names) for cells in above):  # a title, and no row
                return table
    return None


def _parse(lines: list[str], numbers: list[int], split: _Split, has_header: bool) -> Table | None:
    names = split(lines[numbers[0]])
    if not has_header:
        names = [f"column {n}" for n, _ in enumerate(names, 1)]
    if not _is_header(names):
        return None
    body = numbers[has_header:]
    rows = {number: split(lines[number]) for number in body}
    widest_footer = 0
    for number in reversed(body[-_MOST_FOOTER_LINES:]):  # a footer, or what the client's cut has left of a row
        is_short = 2 * len(lines[number].strip()) <= len(lines[body[0]].strip()) + 20
        if len(rows[number]) >= len(names) or not (rows[number] or is_short):
            break
        widest_footer = max(widest_footer, len(rows.pop(number)))
    if len(rows) < _MIN_ROWS or any(len(cells) != len(names) for cells in rows.values()):
        return None
    # Among rows with numbers, one of labels alone heads another table.
    worded = Counter(not any(map(NUMBER.match, cells)) and _is_header(cells) for cells in rows.values())
    if 0 < 4 * worded[True] < worded[False] or names in rows.values():
        return None
    if split is _boxed and any(not any(cells[:2]) for cells in rows.values()):  # a value that wraps onto more lines
        return None
    return Table(numbers[0] if has_header else None, names, rows, split is _boxed, 2 * widest_footer > len(names))


def _is_header(cells: list[str]) -> bool:
    names = [name for cell in cells if (name := cell.strip())]
    return len(set(names)) >= max(2, len(cells) - 3) and all(_LABEL.fullmatch(name, 0, 100) for name in names)


def _splits(lines: list[str]) -> Iterator[_Split]:
    """The ways in which the first of these lines could be parted into names."""
    header = lines[0]
    if BAR.search(header):
        yield _boxed
    for separator in "\t;,":
        if separator in header and not header[0].isspace() and not header.rstrip().endswith(";"):
            yield _separated(separator)
    words = header.split()
    if "  " in header.strip() and _is_header(words):
        yield _aligned(lines)
        yield _worded(header, lines[1])


def _boxed(line: str) -> list[str]:
    return [cell.strip() for cell in BAR.split(line)]


def _separated(separator: str) -> _Split:
    def split(line: str) -> list[str]:
        try:
            return next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:  # a stray quote, or a record that goes on in the next line
            return []

    return split


def _aligned(lines: list[str]) -> _Split:
    """A column starts after each place between two of the header's words where every row has a space."""
    body = lines[1:-_MOST_FOOTER_LINES]
    starts = []
    # The spaces before each word but the first
    for space in re.finditer(r"(?<=\S) ++(?=\S)", lines[0][:1_000]):
        places = (at for at in reversed(range(*space.span())) if not any(line[at : at + 1].strip() for line in body))
        place = next(places, None)
        if place is None and len(space[0]) > 1:
            return lambda line: []
        if place is not None and any(line[place : space.end() + 2].strip() or len(space[0]) > 1 for line in body):
            starts.append(place)

    def split(line: str) -> list[str]:
        if len(starts) < 2 or len(line.rstrip()) <= starts[0] or any(line[at : at + 1].strip() for at in starts):
            return []
        return [line[start:stop].strip() for start, stop in pairwise([0, *starts, None])]

    return split


def _worded(header: str, first_row: str) -> _Split:
    """A word for each column but the last: for tables of figures, like ps's, where a wide one pushes others aside."""
    width = len(header.split())
    numeric = [at for at, word in enumerate(first_row.split()[:width]) if NUMBER.fullmatch(word)]

    def split(line: str) -> list[str]:
        cells = line.strip().split(None, width - 1)
        fits = len(cells) == width and all(NUMBER.match(cells[at]) for at in numeric)
        return cells if line is header or (fits and 3 * len(numeric) >= max(6, width)) else []

    return split
