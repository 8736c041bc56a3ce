"""Tables as text: separated values, boxes drawn by SQL shells and Markdown, and aligned columns."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from headroom.transforms.compression_summary import note
from headroom.transforms.smart_crusher.columns import Column
from headroom.transforms.smart_crusher.selection import Selector
from headroom.transforms.smart_crusher.signals import spread

_SAMPLE_LINES, _MAX_TITLE_LINES, _MIN_ROWS = 48, 12, 8
_RULE = re.compile(r"[\s|+:\u2500-\u257f=-]*+")
_NUMBER = re.compile(r"[-+]?\d[\d.,]*")
_LABEL = re.compile(r"(?!.*(?:\d:\d\d|\d{4}-\d\d-|[{};=]|\.py|://))\W{0,3}(?:\d{0,3}[^\W\d].{0,60})?")
_CODE = re.compile(r"""\s*(?:[\[({]|//|/\*|INSERT\b|0x\w+,)|.*(?:[{(\[]|\)[;,]?|[}\]][;,]?)\s*$""")
_BAR = re.compile(r"(?<!\\)[|│┃║]")

type _Split = Callable[[Sequence[str]], Iterator[tuple[list[str], int]]]


@dataclass(frozen=True)
class _Format:
    split: _Split  # yields the cells of each record, and the number of lines that it takes
    width: int
    start: int  # the line of the header, or of the first row
    has_header: bool
    is_boxed: bool = False


def _is_rule(line: str) -> bool:
    return bool(_RULE.fullmatch(line)) and any(stroke * 3 in line for stroke in "-=─━═")


def _is_header(cells: list[str]) -> bool:
    named = [cell for cell in cells if cell]
    labels = sum(bool(_LABEL.fullmatch(cell[:100])) for cell in named)
    return len(set(named)) == len(named) >= max(2, len(cells) - 2) and labels == len(named)


def _separated(separator: str) -> _Split:
    def split(lines: Sequence[str]) -> Iterator[tuple[list[str], int]]:
        start = 0
        while start < len(lines):
            reader, done = csv.reader((lines[n] for n in range(start, len(lines))), delimiter=separator, strict=True), 0
            try:
                for cells in reader:
                    yield cells, reader.line_num - done
                    done = reader.line_num
            except csv.Error:  # a stray quote or a record cut short: shown as it stands
                yield [], reader.line_num - done
            start += reader.line_num

    return split


def _boxed(lines: Sequence[str]) -> Iterator[tuple[list[str], int]]:
    for line in lines:
        yield [] if _is_rule(line) else [cell.strip() for cell in _BAR.split(line)], 1


def _unpadded(line: str) -> str:
    """Indentation inside a cell stays, because it can show nesting."""
    cells = (cell.rstrip().removeprefix(" ") for cell in _BAR.split(line))
    return "|".join(cell.lstrip() if _NUMBER.match(cell.lstrip()) else cell for cell in cells)


def _aligned(starts: list[int]) -> _Split:
    spans = list(pairwise([0, *starts, None]))

    def split(lines: Sequence[str]) -> Iterator[tuple[list[str], int]]:
        for line in lines:
            if _is_rule(line) or len(line.rstrip()) <= starts[(len(starts) - 1) // 2]:
                yield [], 1
            elif "".join([line[start - 1 : start] for start in starts]).strip():
                yield line.strip().split(None, len(starts)), 1  # a wide value has pushed the others aside
            else:
                yield [line[start:stop].strip() for start, stop in spans], 1

    return split


def _delimited_format(lines: list[str], split: _Split, is_boxed: bool) -> _Format | None:
    records = list(split(lines))
    widths = Counter(len(cells) for cells, _ in records if len(cells) > 1)
    width, rows = widths.most_common(1)[0] if widths else (0, 0)
    first = next((n for n, (cells, _) in enumerate(records) if len(cells) == width), 0)
    if rows < _MIN_ROWS or first > _MAX_TITLE_LINES or 5 * rows < 4 * sum(bool(cells) for cells, _ in records[first:]):
        return None
    body = [cells for cells, _ in records[first:] if len(cells) == width]
    has_header = _is_header([cell.strip("\ufeff ") for cell in body[0]])
    numeric = any(all(_NUMBER.fullmatch(cells[n].strip()) for cells in body[1:9]) for n in range(width))
    if has_header and (numeric or (width > 2 and (is_boxed or not any(c.startswith(" ") for c in body[0])))):
        is_table = is_boxed or not _CODE.match(lines[first]) or numeric
    else:
        terse = sum(len(cell) for cells in body for cell in cells) < 16 * width * len(body)
        is_table = width > 2 and numeric and terse and all(cells[0].strip() and cells[-1].strip() for cells in body[:8])
        is_table = is_table and not any(_CODE.match(line[:400]) or line[:1].isspace() for line in lines[first:][:8])
    return _Format(split, width, sum(span for _, span in records[:first]), has_header, is_boxed) if is_table else None


def _aligned_format(lines: list[str]) -> _Format | None:
    for start, header in enumerate(lines[: min(_MAX_TITLE_LINES, len(lines) - _MIN_ROWS)]):
        is_ruled, words = _is_rule(lines[start + 1]), header.split()
        if "  " not in header.strip() or len(words) > 40 or not all(_LABEL.fullmatch(word[:100]) for word in words):
            continue
        body = [line for line in lines[start + 1 :] if line.strip() and not _is_rule(line)]
        starts = _column_starts(header, body)
        rows = [cells for cells, _ in _aligned(starts)(body)] if starts else []
        rows = [cells for cells in rows if len(cells) == len(starts) + 1 and cells[0]]
        if len(rows) < max(_MIN_ROWS, 0.8 * len(body)):
            continue
        numeric = any(all(_NUMBER.fullmatch(cells[n]) for cells in rows[:8]) for n in range(len(starts) + 1))
        if is_ruled or (len(starts) > 1 and (header.isupper() or header.istitle() or numeric)):
            return _Format(_aligned(starts), len(starts) + 1, start, has_header=True)
    return None


def _column_starts(header: str, body: list[str]) -> list[int]:
    """Between two words of the header, the last place where nearly every line has a space."""
    starts = []
    for space in re.finditer(r"(?<=\S) +(?=\S)", header.rstrip()):
        for position in range(space.end() - 1, space.start() - 1, -1):
            blank = sum(line[position : position + 1].strip() == "" for line in body)
            if 10 * blank >= 9 * len(body):
                if any(line[position : space.end() + 12].strip() for line in body) or len(space[0]) > 1:
                    starts.append(position + 1)
                break
    return starts


def _detect(sample: str) -> _Format | None:
    lines = sample.splitlines(keepends=True)[:_SAMPLE_LINES] if "\f" not in sample else []
    text = "".join(lines)
    if len(lines) < _MIN_ROWS:
        return None
    found = [
        _delimited_format(lines, _separated(separator), False) for separator in "\t;," if text.count(separator) > 8
    ]
    if len(_BAR.findall(text)) > _MIN_ROWS:
        found.insert(0, _delimited_format(lines, _boxed, True))
    formats = [candidate for candidate in found if candidate]
    return max(formats, key=lambda candidate: (candidate.has_header, candidate.width), default=None) or _aligned_format(
        lines
    )


def looks_like_table(sample: str) -> bool:
    return _detect(sample) is not None


def view(text: str, selector: Selector) -> str | None:
    table = _detect(text[:40_000])
    if not table:
        return None
    lines = (
        re.findall(r"[^\n]*\n|[^\n]+", text)
        if len(text) < 1_000_000
        else [m[0] for m in re.finditer(r"[^\n]*\n|[^\n]+", text)]
    )
    rows: list[list[str]] = []
    spans: list[tuple[int, int]] = []
    position = table.start
    for cells, length in table.split(lines[table.start :]):
        if len(cells) == table.width:
            rows.append(cells)
            spans.append((position, position + length))
        position += length
    if len(rows) < _MIN_ROWS:
        return None
    names = [f"column {n + 1}" for n in range(table.width)]
    if table.has_header:
        names = [cell.strip("\ufeff ") or name for cell, name in zip(rows.pop(0), names, strict=True)]
        spans.pop(0)
    columns = (Column(name, [cells[n] for cells in rows], range(len(rows))) for n, name in enumerate(names))
    row_chars = sum(len(" ".join(cells)) for cells in spread(rows, 20)) // min(20, len(rows))
    selection = selector.select(columns, len(rows), "row", row_chars * len(rows))
    if not (selection.omits or table.is_boxed):
        return None

    def shown(start: int, stop: int) -> list[str]:
        if table.is_boxed:
            return [
                _unpadded(line) + "\n" if len(_BAR.findall(line)) == table.width - 1 else line
                for line in lines[start:stop]
                if not _is_rule(line)
            ]
        return lines[start:stop]

    out = [f"{line}\n" for line in selection.summary]
    if table.is_boxed:
        out.insert(0, note("table shown without its padding and rules") + "\n")
    kept, position, hidden = set(selection.kept), 0, 0
    for n, (start, stop) in enumerate(spans):
        between = shown(position, start) if start > position else []
        if hidden and (between or n in kept):
            out += [f"{mark}\n" for mark in selection.gaps(n - hidden, n)]
            hidden = 0
        out += between
        if n in kept:
            out += shown(start, stop)
        else:
            hidden += 1
        position = stop
    return "".join(out + shown(position, len(lines)))
