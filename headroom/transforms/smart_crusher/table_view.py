"""A table with selected rows only. Titles, footers and all other lines that are not rows stay where they are."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from headroom.transforms.compression_summary import note
from headroom.transforms.smart_crusher.columns import Column
from headroom.transforms.smart_crusher.selection import Selection, Selector
from headroom.transforms.smart_crusher.signals import spread
from headroom.transforms.smart_crusher.table_formats import (
    BAR,
    NUMBER,
    SAMPLE_LINES,
    Format,
    detect,
    is_header,
    is_rule,
)

_MAX_TABLES = 16
_MAX_STRAY_LINES = 4  # more in a row end a table


@dataclass
class _Table:
    lines: list[str]
    format: Format
    rows: list[list[str]] = field(default_factory=list)
    spans: list[tuple[int, int]] = field(default_factory=list)  # the lines of each row

    def read(self) -> None:
        position, strays, after_break = self.format.start, 0, False
        for cells, length in self.format.split(self.lines[position:]):
            if len(cells) == self.format.width and any(cells):
                if after_break and len(self.rows) > 1 and is_header(cells) and not is_header(self.rows[-1]):
                    return
                self.rows.append(cells)
                self.spans.append((position, position + length))
                strays, after_break = 0, False
            else:
                line = self.lines[position]
                strays, after_break = strays + bool(line.strip(" \t\r\n,;") and not is_rule(line)), True
                if strays > _MAX_STRAY_LINES:
                    return
            position += length

    def select(self, selector: Selector) -> Selection:
        names = [f"column {n + 1}" for n in range(self.format.width)]
        if self.format.has_header and self.spans[0][0] == self.format.start:
            names = [cell.strip("\ufeff ") or name for cell, name in zip(self.rows.pop(0), names, strict=True)]
            self.spans.pop(0)
        rows = self.rows
        columns = (Column(name, [cells[n] for cells in rows], range(len(rows))) for n, name in enumerate(names))
        sample = [len(", ".join(cells)) for cells in spread(rows, 20)]
        return selector.select(columns, len(rows), "row", sum(sample) * len(rows) // max(1, len(sample)))

    def write(self, selection: Selection) -> Iterator[str]:
        """The text up to the end of the last row."""
        yield from self.lines[: self.format.start - (self.format.start > 0 and self._is_border(self.format.start - 1))]
        if self.format.is_boxed:
            yield note("table shown without its padding and rules") + "\n"
        yield from (f"{line}\n" for line in selection.summary)
        kept, position, hidden = set(selection.kept), self.format.start, 0
        for row, (start, stop) in enumerate(self.spans):
            between = self._shown(position, start) if start > position else []
            if hidden and (between or row in kept):
                yield from (f"{mark}\n" for mark in selection.gaps(row - hidden, row))
                hidden = 0
            yield from between
            if row in kept:
                yield from self._shown(start, stop)
            else:
                hidden += 1
            position = stop

    @property
    def end(self) -> int:
        stop = self.spans[-1][1]
        return stop + self._is_border(stop)

    def _is_border(self, line: int) -> bool:
        return self.format.is_boxed and line < len(self.lines) and is_rule(self.lines[line])

    def _shown(self, start: int, stop: int) -> list[str]:
        if not self.format.is_boxed:
            return self.lines[start:stop]
        lines = (self.lines[n] for n in range(start, stop) if not self._is_border(n) or _holds_dashes(self.lines[n]))
        return [_unpadded(line) if len(BAR.findall(line)) == self.format.width - 1 else line for line in lines]


def _holds_dashes(line: str) -> bool:
    """Whether what looks like a rule is a row whose cells are dashes."""
    return "   " in line.strip()


def _unpadded(line: str) -> str:
    """Text keeps its indentation inside a cell, which can show nesting."""
    cells = (cell.rstrip().removeprefix(" ") for cell in BAR.split(line))
    return "|".join(cell.lstrip() if NUMBER.match(cell.lstrip()) else cell for cell in cells) + "\n"


def _lines(text: str) -> Iterator[str]:
    yield from io.StringIO(text, newline="")


def looks_like_table(sample: str) -> bool:
    return detect(list(islice(_lines(sample), SAMPLE_LINES))) is not None


def view(text: str, selector: Selector) -> str | None:
    lines, pieces = list(_lines(text)), []
    for _ in range(_MAX_TABLES):
        if not (found := detect(lines[:SAMPLE_LINES])):
            break
        table = _Table(lines, found)
        table.read()
        if len(table.rows) < 2:
            break
        pieces += list(table.write(table.select(selector)))
        lines = lines[table.end :]
    return "".join(pieces + lines)
