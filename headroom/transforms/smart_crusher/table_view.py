"""A table with selected rows only. Titles, footers and all other lines that are not rows stay where they are."""

import re
from collections.abc import Iterator
from itertools import groupby

from headroom.transforms.columns import Column
from headroom.transforms.compression_summary import note
from headroom.transforms.smart_crusher import table_formats
from headroom.transforms.smart_crusher.selection import Selection, Selector
from headroom.transforms.smart_crusher.table_formats import BAR, NUMBER, Table

_SAMPLE_LINES = 30
# A line, and more where a cell in quotes goes on: 7,"held,<newline>see note",12
_RECORD = re.compile(r'((?:(?<![^,;\t\n])"(?:[^"]{1,5000}+|""){0,99}+"(?![^,;\t\r\n])|[^"\n]++|")*+)\n')


def looks_like_table(sample: str) -> bool:
    start = "\n".join(sample.split("\n", 2 * _SAMPLE_LINES)[:-1])
    return any(table_formats.read(list(block)[:_SAMPLE_LINES]) for _, block in _blocks(start))


def _blocks(text: str) -> Iterator[tuple[bool, Iterator[str]]]:
    """Runs of blank lines and of others."""
    records = text.split("\n")
    if '"' in text and any(record.count('"') % 2 for record in records):
        records = _RECORD.findall(f"{text}\n")
    return groupby(records, key=lambda line: bool(line.strip()))


def view(text: str, selector: Selector) -> str | None:
    shown: list[str] = []
    for is_filled, block in _blocks(text):
        lines = list(block)
        table = table_formats.read(lines) if is_filled else None
        if table and table.ends_in_broken_row and not selector.was_cut:
            table = None  # a summary would leave that row out
        shown += _write(lines, table, _select(table, selector)) if table else lines
    return "\n".join(shown)


def _select(table: Table, selector: Selector) -> Selection:
    rows = range(len(table.rows))
    cells = zip(*table.rows.values(), strict=True)
    columns = (Column(name, column, rows) for name, column in zip(table.names, cells, strict=True))
    return selector.select(columns, len(rows), "row")


def _write(lines: list[str], table: Table, selection: Selection) -> Iterator[str]:
    numbers = list(table.rows)

    def written(part: list[str]) -> list[str]:
        return [line for line in part if not (table.is_boxed and table_formats.is_rule(line))]

    def row(number: int) -> str:
        return _unpadded(lines[number], is_header=number == table.header) if table.is_boxed else lines[number]

    if not table.is_boxed and not selection.omits:
        yield from lines
        return
    yield from written(lines[: numbers[0] if table.header is None else table.header])
    if table.is_boxed:
        yield note("table shown without its padding and rules")
    yield from selection.summary
    if table.header is not None:
        yield row(table.header)
        yield from written(lines[table.header + 1 : numbers[0]])
    for step in selection.walk():
        yield step if isinstance(step, str) else row(numbers[step])
    yield from written(lines[numbers[-1] + 1 :])


def _unpadded(line: str, is_header: bool) -> str:
    """Text below the header keeps its indentation inside a cell, which can show nesting."""
    cells = [cell.rstrip().removeprefix(" ") for cell in BAR.split(line)]
    return "|".join(cell.lstrip() if is_header or NUMBER.match(cell.lstrip()) else cell for cell in cells)
