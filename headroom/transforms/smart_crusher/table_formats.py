"""Recognises tables: separated values, boxes drawn by SQL shells and Markdown, and aligned columns."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

SAMPLE_LINES = 48
BAR = re.compile(r"(?<!\\)[|│┃║]")
NUMBER = re.compile(r"[-+$€£]?\d[\d.,]*%?")

_MAX_TITLE_LINES, _MIN_ROWS = 12, 8
_RULE = re.compile(r"[\s|+:\u2500-\u257f=-]*+")
_LABEL = re.compile(r"(?!.*(?:\d:\d\d|\d{4}-\d\d-|[{};=]|\.py|://))\W{0,3}(?:\d{0,3}[^\W\d].{0,60})?")
_CODE = re.compile(r"\s*+(?:[\[({]|//|/\*|0x\w+,|\w[\w. ]{0,60}\(.*\)[;,]?\s*$)")

type _Split = Callable[[Sequence[str]], Iterator[tuple[list[str], int]]]


@dataclass(frozen=True)
class Format:
    split: _Split  # yields the cells of each record, and the number of lines that it takes
    width: int
    start: int  # the line of the header, or of the first row
    has_header: bool
    is_boxed: bool = False


def detect(lines: list[str]) -> Format | None:
    """The table that starts in the first few of these lines."""
    text = "".join(lines)
    splits = [_separated(separator) for separator in "\t;," if text.count(separator) > _MIN_ROWS]
    if sum(map(text.count, "|│┃║")) > _MIN_ROWS:
        splits.insert(0, _boxed)
    found = [table for split in splits if (table := _delimited_format(lines, split))]
    return max(found, key=lambda table: (table.has_header, table.width)) if found else _aligned_format(lines)


def is_rule(line: str) -> bool:
    return bool(_RULE.fullmatch(line)) and any(stroke * 2 in line for stroke in "-=─━═")


def is_header(cells: list[str]) -> bool:
    names = [name for cell in cells if (name := cell.strip("\ufeff "))]
    labels = sum(bool(_LABEL.fullmatch(name[:100])) for name in names)
    return len(set(names)) >= max(2, len(cells) - 3) and labels == len(names)


def _numeric_columns(rows: list[list[str]]) -> list[int]:
    columns = enumerate(zip(*rows[:10], strict=True))
    return [n for n, cells in columns if sum(bool(NUMBER.fullmatch(cell)) for cell in cells) >= 0.8 * len(cells)]


def _separated(separator: str) -> _Split:
    def split(lines: Sequence[str]) -> Iterator[tuple[list[str], int]]:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        done = 0
        while done < len(lines):
            try:
                cells = next(reader)
            except csv.Error:  # a stray quote, or a record that was cut short
                cells = []
            yield cells, reader.line_num - done
            done = reader.line_num

    return split


def _boxed(lines: Sequence[str]) -> Iterator[tuple[list[str], int]]:
    for line in lines:
        yield [] if is_rule(line) else [cell.strip() for cell in BAR.split(line)], 1


def _aligned(starts: list[int], numeric: Sequence[int] = ()) -> _Split:
    spans = list(pairwise([0, *starts, None]))

    def split(line: str) -> list[str]:
        if len(line.rstrip()) <= starts[(len(starts) - 1) // 2] or is_rule(line):
            return []
        if not "".join([line[start - 1 : start] for start in starts]).strip():
            return [line[start:stop].strip() for start, stop in spans]
        # Either a wide value has pushed the others aside, or this is no row.
        cells = line.strip().split(None, len(starts))
        fits = len(cells) == len(spans) and numeric and all(NUMBER.fullmatch(cells[n]) for n in numeric)
        return cells if fits else []

    return lambda lines: ((split(line), 1) for line in lines)


def _delimited_format(lines: list[str], split: _Split) -> Format | None:
    records = list(split(lines))
    widths = Counter(len(cells) for cells, _ in records if len(cells) > 1)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    # A spreadsheet pads its title to the width of the table.
    filled = (n for n, (cells, _) in enumerate(records) if len(cells) == width and sum(map(bool, cells)) > 1)
    first = next(filled, len(records))
    rows = [cells for cells, _ in records[first:] if len(cells) == width]
    others = sum(len(cells) not in (0, width) for cells, _ in records[first : first + 2 * _MIN_ROWS + count // 2])
    if len(rows) < _MIN_ROWS or first > _MAX_TITLE_LINES or 4 * others > len(rows):
        return None
    start = sum(span for _, span in records[:first])
    if sum(bool(_CODE.match(line[:400])) for line in lines[start : start + _MIN_ROWS]) > _MIN_ROWS // 2:
        return None
    has_header, numeric = is_header(rows[0]), _numeric_columns(rows[1:])
    if has_header:
        is_table = bool(numeric) or width > 2 or ", " not in lines[start]
        is_table = is_table and (split is _boxed or not lines[start][0].isspace() or bool(numeric))
    else:
        is_terse = sum(len(cell) for cells in rows for cell in cells) < 16 * width * len(rows)
        is_bare = all(cells[0] and cells[-1] for cells in rows[:_MIN_ROWS]) and not lines[start][0].isspace()
        is_table = width > 2 and bool(numeric) and is_terse and is_bare
    return Format(split, width, start, has_header, split is _boxed) if is_table else None


def _aligned_format(lines: list[str]) -> Format | None:
    for start, header in enumerate(lines[: max(0, min(_MAX_TITLE_LINES, len(lines) - _MIN_ROWS))]):
        is_ruled, words = is_rule(lines[start + 1]), header.split()
        is_spaced = "  " in header.strip() or is_ruled
        if not is_spaced or len(words) > 40 or not all(_LABEL.fullmatch(word[:100]) for word in words):
            continue
        body = [line for line in lines[start + 1 :] if line.strip() and not is_rule(line)]
        starts = _column_starts(header, body)
        rows = [cells for cells, _ in _aligned(starts)(body) if cells and cells[0]] if starts else []
        if len(rows) < max(_MIN_ROWS, 0.6 * len(body)):
            continue
        numeric = _numeric_columns(rows)
        if is_ruled or (len(starts) > 1 and (header.isupper() or header.istitle() or numeric)):
            return Format(_aligned(starts, numeric), len(starts) + 1, start, has_header=True)
    return None


def _column_starts(header: str, body: list[str]) -> list[int]:
    """Between each two words of the header, the place where the most lines have a space, if nearly all do."""
    starts = []
    for space in re.finditer(r"(?<=\S) ++(?=(\S+))", header[:1_000]):
        blanks = {n: sum(not line[n : n + 1].strip() for line in body) for n in range(*space.span())[-40:]}
        position = max(reversed(blanks), key=blanks.__getitem__)
        is_used = len(space[0]) > 1 or any(line[position : space.end(1)].strip() for line in body)
        if is_used and 10 * blanks[position] >= 8 * len(body):
            starts.append(position + 1)
    return starts
