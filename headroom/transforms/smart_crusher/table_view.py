"""A table with selected rows only. Titles, footers and all other lines that are not rows stay where they are."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from headroom.transforms.compression_summary import note
from headroom.transforms.slices import slices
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
        records = self.format.split(self.lines[position:])
        if self.format.names:
            position += next(records)[1]
        for cells, length in records:
            if len(cells) == self.format.width and any(cells):
                if after_break and len(self.rows) > 1 and is_header(cells) and not is_header(self.rows[-1]):
                    return
                self._add(cells, position, position + length)
                strays, after_break = 0, False
            else:
                line = self.lines[position]
                strays, after_break = strays + bool(line.strip(" \t\r\n,;") and not is_rule(line)), True
                if strays > _MAX_STRAY_LINES:
                    return
            position += length

    def _add(self, cells: list[str], start: int, stop: int) -> None:
        if self.format.is_boxed and self.spans and self.spans[-1][1] == start and self._continues_row(cells):
            self.rows[-1] = [f"{old[:400]} {new}".strip() for old, new in zip(self.rows[-1], cells, strict=True)]
            self.spans[-1] = (self.spans[-1][0], stop)
        else:
            self.rows.append(cells)
            self.spans.append((start, stop))

    def _continues_row(self, cells: list[str]) -> bool:
        """A box wraps a long value onto more lines, whose other cells are empty."""
        inner = cells[1:-1] if not self.rows[0][0] and not self.rows[0][-1] else cells
        return not inner[0] and 2 * inner.count("") >= len(inner)

    def select(self, selector: Selector) -> Selection:
        given = self.format.names or [""] * self.format.width
        names = [name.strip() or f"column {n + 1}" for n, name in enumerate(given)]
        rows = self.rows
        columns = (Column(name, [cells[n] for cells in rows], range(len(rows))) for n, name in enumerate(names))
        sample = [len(", ".join(cells)) for cells in spread(rows, 20)]
        return selector.select(columns, len(rows), "row", sum(sample) * len(rows) // max(1, len(sample)))

    def write(self, selection: Selection) -> Iterator[str]:
        """The text up to the end of the last row."""
        has_top_border = self.format.start > 0 and self._is_border(self.format.start - 1)
        yield from self.lines[: self.format.start - has_top_border]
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
        return [self._unpadded(n) for n in range(start, stop) if not self._is_border(n)]

    def _unpadded(self, number: int) -> str:
        """Text below the header keeps its indentation inside a cell, which can show nesting."""
        cells = [cell.rstrip().removeprefix(" ") for cell in BAR.split(self.lines[number])]
        if len(cells) != self.format.width:
            return self.lines[number]
        is_first = number == self.format.start
        return "|".join(cell.lstrip() if is_first or NUMBER.match(cell.lstrip()) else cell for cell in cells) + "\n"


def _lines(text: str) -> Iterator[str]:
    for piece in slices(text):
        yield from io.StringIO(piece, newline="")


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
