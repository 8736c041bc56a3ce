"""What all the rows hold, in a few notes, so that a reader can tell whether the omitted ones matter."""

from collections.abc import Sequence
from decimal import Decimal

from headroom.transforms.compression_summary import note
from headroom.transforms.smart_crusher.columns import MISSING, Column, Series
from headroom.transforms.smart_crusher.relevance import Interest

_MAX_COLUMNS, _MAX_NOTE_CHARS, _MAX_VALUE_CHARS = 24, 560, 70
_MAX_NOTES = 4
_LOOK_ALIKES = str.maketrans('<>"\\', "‹›”∖")


def summarise(columns: Sequence[Column], count: int, shown: int, unit: str, interest: Interest) -> list[str]:
    ranked = sorted(columns, key=lambda c: (len(c.counts) == 1, not interest.names(c.name), c.name.count(".")))
    lines = [f"{shown} of {count} {unit}s shown: ends, extremes, rarities and matches. Summary of all {count}"]
    for column in ranked[:_MAX_COLUMNS]:
        facts = f"{_clip(column.name)}: {_describe(column, count, interest.names(column.name))}"
        if not any(column.counts):
            continue
        if len(lines[-1]) + len(facts) < _MAX_NOTE_CHARS:
            lines[-1] += f" | {facts}"
        else:
            lines.append(facts)
    return [note(line) for line in lines[:_MAX_NOTES]]


def _describe(column: Column, count: int, is_named: bool) -> str:
    counts = column.counts
    if column.series and not (column.is_category and len(counts) <= 8):
        parts = [_range(series) for series in column.series]
        if is_named and len(column.series) == 1:
            parts += _totals(column.series[0])
        parts += [f"{_clip(blank)} ×{counts[blank]}" for blank in sorted(MISSING & counts.keys())]
    elif len(counts) == len(column.cells) > 3:
        parts = ["all distinct"]
    else:
        parts = _frequencies(column, is_named)
    if len(column.cells) != count and (absent := count - len(set(column.rows))):
        parts.append(f"absent from {absent}")
    return ", ".join(parts)


def _frequencies(column: Column, is_named: bool) -> list[str]:
    counts = column.counts
    in_full = column.is_category or (is_named and 3 * len(counts) <= len(column.cells))
    room = _MAX_NOTE_CHARS - 140 if in_full else 100
    parts = []
    for value, times in counts.most_common(40 if in_full else 3):
        part = f"{_clip(value)} ×{times}"
        room -= len(part) + 2
        if room < 0 or (times == 1 and not column.is_category and len(counts) > 3):
            break
        parts.append(part)
    if rest := len(counts) - len(parts):
        parts.append(f"{rest} {'other' if parts else 'distinct'} value{'s' * (rest > 1)}")
    return parts


def _range(series: Series) -> str:
    low, high = (series.cells[series.values.index(pick(series.values))] for pick in (min, max))
    return low if low == high else f"{low} to {high}"


def _totals(series: Series) -> list[str]:
    """Only for plain numbers, which add up exactly."""
    try:
        total = sum(map(Decimal, series.cells), Decimal())
    except ArithmeticError:
        return []
    is_read_alike = all(float(cell) == value for cell, value in zip(series.cells[:200], series.values, strict=False))
    if not is_read_alike or len(total.as_tuple().digits) > 18:
        return []
    return [f"sum {total}", f"mean {Decimal(f'{total / len(series.cells):.6g}').normalize():f}"]


def quotable(value: str) -> str:
    """With look-alikes for the characters that a mark cannot hold."""
    return value.translate(_LOOK_ALIKES)


def _clip(value: str) -> str:
    half = _MAX_VALUE_CHARS // 2
    return quotable(value if len(value) <= _MAX_VALUE_CHARS else f"{value[:half]}…{value[-half:]}") or "(empty)"
