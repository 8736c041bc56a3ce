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
_WIDE_NUMBER = re.compile(r"-?\d[\d.,:]*+\S{0,3}")
_LABEL = re.compile(
    r"(?!.*(?:\d:\d\d|\d{4}-\d\d-|[{};=]|\.py|/\w.*/))(?:[\"'#%_$@?]?\d{0,3}[^\W\d].{0,60}|[^\w(\[]{1,3})"
)
_CODE = re.compile(r"\s*+(?:[\[({]|//|/\*|0x\w+,|#[a-z]|.*, # |\w[\w. ]{0,60}\(.*\)[;,]?\s*$)")

type _Split = Callable[[Sequence[str]], Iterator[tuple[list[str], int]]]


@dataclass(frozen=True)
class Format:
    split: _Split  # yields the cells of each record, and the number of lines that it takes
    width: int
    start: int  # the line of the header, or of the first row
    names: list[str]  # empty without a header
    is_boxed: bool = False


def detect(lines: list[str]) -> Format | None:
    """The table that starts in the first few of these lines."""
    text = "".join(lines)
    splits = [_separated(separator) for separator in "\t;," if text.count(separator) > _MIN_ROWS]
    if sum(map(text.count, "|│┃║")) > _MIN_ROWS:
        splits.insert(0, _boxed)
    found = [table for split in splits if (table := _delimited_format(lines, split))]
    return max(found, key=lambda table: (bool(table.names), table.width)) if found else _aligned_format(lines)


def is_rule(line: str) -> bool:
    return bool(_RULE.fullmatch(line)) and any(stroke * 3 in line for stroke in "-=─━═")


def is_header(cells: list[str]) -> bool:
    names = [name for cell in cells if (name := cell.strip())]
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


def _aligned(starts: list[int]) -> _Split:
    spans = list(pairwise([0, *starts, None]))

    def split(line: str) -> list[str]:
        if len(line.rstrip()) <= starts[(len(starts) - 1) // 2] or is_rule(line):
            return []
        if "".join([line[start - 1 : start] for start in starts]).strip():
            return _with_wide_numbers(line, starts)
        return [line[start:stop].strip() for start, stop in spans]

    return lambda lines: ((split(line), 1) for line in lines)


def _with_wide_numbers(line: str, starts: list[int]) -> list[str]:
    """A number that is aligned to the right grows into the space on its left. No other word may cross a boundary."""
    moved = [line.rfind(" ", 0, start) + 1 if line[start - 1 : start].strip() else start for start in starts]
    cells = [line[start:stop].strip() for start, stop in pairwise([0, *moved, None])]
    crossing = (n for n, (old, new) in enumerate(zip(starts, moved, strict=True)) if old != new)
    return cells if all(cells[n] and _WIDE_NUMBER.fullmatch(cells[n + 1]) for n in crossing) else []


def _spaced(width: int, numeric: Sequence[int] = ()) -> _Split:
    """A word for each column but the last: for tables in which a wide value pushes the others aside."""

    def split(line: str) -> list[str]:
        cells = line.strip().split(None, width - 1)
        return cells if len(cells) == width and all(NUMBER.fullmatch(cells[n]) for n in numeric) else []

    return lambda lines: ((split(line), 1) for line in lines)


def _delimited_format(lines: list[str], split: _Split) -> Format | None:
    records = list(split(lines))
    widths = Counter(len(cells) for cells, _ in records if len(cells) > 1)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    # A spreadsheet pads its title to the width of the table.
    filled = (n for n, (cells, _) in enumerate(records) if len(cells) == width and sum(map(bool, cells)) > 1)
    first = next(filled, len(records))
    if first + 1 < len(records) and not is_header(records[first][0]) and len(below := records[first + 1][0]) == width:
        first += is_header(below) and all(below)  # the row above groups the columns
    rows = [cells for cells, _ in records[first:] if len(cells) == width]
    others = sum(len(cells) not in (0, width) for cells, _ in records[first : first + 2 * _MIN_ROWS + count // 2])
    if len(rows) < _MIN_ROWS or first > _MAX_TITLE_LINES or 4 * others > len(rows):
        return None
    start = sum(span for _, span in records[:first])
    if sum(bool(_CODE.match(line[:400])) for line in lines[start : start + _MIN_ROWS]) > _MIN_ROWS // 2:
        return None
    recurs = any(name and name == cell for cells in rows[1:4] for name, cell in zip(rows[0], cells, strict=True))
    # Records with a field to a line repeat their first label. A header may come again too, but whole and later.
    labelled = (cells for at, cells in enumerate(rows) if at and (cells != rows[0] or at < 2 * _MIN_ROWS))
    recurs = recurs or any(cells[0] and cells[0] == rows[0][0] for cells in labelled)
    has_header, numeric = is_header(rows[0]) and not recurs, _numeric_columns(rows[1:])
    if has_header:
        is_table = bool(numeric) or width > 2 or ", " not in lines[start]
        is_table = is_table and (split is _boxed or not lines[start][0].isspace() or bool(numeric))
    else:
        is_terse = sum(len(cell) for cells in rows for cell in cells) < 16 * width * len(rows)
        is_bare = all(cells[0] and cells[-1] for cells in rows[:_MIN_ROWS]) and not lines[start][0].isspace()
        is_table = width > 2 and bool(numeric) and is_terse and is_bare and ", " not in lines[start]
    return Format(split, width, start, rows[0] if has_header else [], split is _boxed) if is_table else None


def _aligned_format(lines: list[str]) -> Format | None:
    for start, header in enumerate(lines[: max(0, min(_MAX_TITLE_LINES, len(lines) - _MIN_ROWS))]):
        is_ruled, words = is_rule(lines[start + 1]) and len(lines[start + 1]) > 6, header.split()
        is_spaced = "  " in header.strip() or is_ruled
        if not is_spaced or len(words) > 40 or not all(_LABEL.fullmatch(word[:100]) for word in words):
            continue
        if not is_ruled and not any(map(str.isalpha, "".join(words[:2]))):
            continue
        body = [line for line in lines[start + 1 :] if line.strip() and not is_rule(line)]
        starts = _column_starts(header, body)
        rows = _rows(_aligned(starts), body) if starts else []
        numeric = _numeric_columns(rows)
        names = [header[left:right].strip() for left, right in pairwise([0, *starts, None])]
        table = Format(_aligned(starts), len(names), start, names)
        numeric_words = _numeric_columns(_rows(_spaced(len(words)), body))
        word_rows = _rows(by_words := _spaced(len(words), numeric_words), body)
        if len(numeric_words) > 1 and len(word_rows) * len(numeric_words) > len(rows) * len(numeric):
            rows, numeric, table = word_rows, numeric_words, Format(by_words, len(words), start, words)
        is_table = is_ruled or (table.width > 2 and (header.isupper() or header.istitle() or numeric))
        if is_table and len(rows) >= max(_MIN_ROWS, 0.7 * len(body)):
            return table
    return None


def _rows(split: _Split, lines: list[str]) -> list[list[str]]:
    return [cells for cells, _ in split(lines) if cells and cells[0]]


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
