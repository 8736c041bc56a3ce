"""What all the rows hold, so that a reader can tell whether the omitted ones matter. It states only what is certain."""

import re
from collections.abc import Sequence
from decimal import Decimal

from headroom.transforms.columns import MISSING, Column, notes

_MOST_RANGES = 16
_MOST_SPARSE = 8
# -12 or 0.25, but not 007
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,40})(?:\.([0-9]{1,40}))?")
# 2031-05-06, or 2031-05-06T08:00:12Z: as text, these sort by time
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|\+00:00)?)?")


def summarise(columns: Sequence[Column], count: int, shown: int, unit: str, was_cut: bool) -> list[str]:
    """Where the client has cut the text, these may not be all the rows."""
    counted = [f"{column.name}: {counts}" for column in columns if (counts := column.counted())]
    ranges = [f"{column.name}: {span}" for column in columns if not column.is_category and (span := _range(column))]
    sparse = [f"{each.name}: in {having} {unit}s" for each in columns if (having := _having(each)) < count]
    scope = f"these {count}, not of any that the client cut" if was_cut else f"all {count}"
    facts = counted + sparse[:_MOST_SPARSE] + ranges[:_MOST_RANGES]
    return notes(f"{shown} of {count} {unit}s shown. Summary of {scope}", facts)


def _having(column: Column) -> int:
    """How many records have this field. An error's own fields are often the only sign of it."""
    return len(set(column.rows))


def _range(column: Column) -> str:
    """Empty unless every value that is present can be read in one way only."""
    values = [value for value in column.counts if value not in MISSING]
    if len(values) < 2:
        return ""
    if _are_numbers(values):
        span = f"{min(values, key=Decimal)} to {max(values, key=Decimal)}"
    elif all(map(_ISO_TIME.fullmatch, values)) and len({(len(value), value[10:11]) for value in values}) == 1:
        span = f"{min(values)} to {max(values)}"
    else:
        return ""
    blanks = sum(column.counts[blank] for blank in MISSING)
    return f"{span}, and {blanks} without a value" if blanks else span


def _are_numbers(values: list[str]) -> bool:
    """1.204 beside 987 may be over a thousand, and 1.10 or 1.14 beside 1.9 may be a later version."""
    fractions = set()
    for value in values:
        if not (number := _NUMBER.fullmatch(value)):
            return False
        fractions.add(number[1] or "")
    lengths = set(map(len, fractions))
    is_padded = any(len(fraction) > 1 and fraction.endswith("0") for fraction in fractions)
    if lengths == {1, 2} and not any(len(fraction) > 1 and fraction.startswith("0") for fraction in fractions):
        return not is_padded and all(end(values, key=Decimal) == end(values, key=_as_version) for end in (min, max))
    return len(lengths) == 1 or (lengths != {0, 3} and not is_padded)


def _as_version(value: str) -> list[int]:
    return list(map(int, value.split(".")))
