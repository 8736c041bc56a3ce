"""Records of any format as columns of text: the form in which rows are judged and summarised."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain
from typing import Any

from headroom.transforms.slices import tally

MISSING = frozenset({"", "null", "NULL", "None", "NA", "N/A", "n/a", "NaN", "nan", "-", "<none>", "\\N"})
MAX_CATEGORIES = 24
MAX_FIELDS = 200  # an object with more keys is a map, whose keys are data

_MAX_NUMBER_CHARS = 40
_LITERALS = {None: "null", True: "true", False: "false"}
_QUANTITY = re.compile(
    r"([$€£¥]?) ?([-+−]?\d[\d.,' \u00a0\u202f]*?) ?([^\W\d_]{0,3}|[a-zA-Zµ]{1,6}/[a-z]{1,3}|[%$€£¥])(?: \(.*\))?"
)
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-|-([$€£¥].+)")
_FIRST_DIGIT = re.compile(r"(?=\d)")
# By the mark that groups thousands.
_NUMBERS = {
    ",": re.compile(r"[-+−]?(?:\d+|\d{1,3}(?:[,' \u00a0\u202f]\d{2,3})*[,' \u00a0\u202f]\d{3})(?:\.\d+)?"),
    ".": re.compile(r"[-+−]?(?:\d+|\d{1,3}(?:[.' \u00a0\u202f]\d{3})+)(?:,\d+)?"),
}
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Series:
    """The cells of a column that can be ordered against each other: numbers in one unit, or times."""

    cells: Sequence[str]
    rows: Sequence[int]
    values: Sequence[float]
    is_time: bool = False


@dataclass(frozen=True)
class Column:
    """Cell n belongs to row `rows[n]`. A row may have several cells, from a nested list, or none."""

    name: str
    cells: Sequence[str]
    rows: Sequence[int]

    @cached_property
    def counts(self) -> Counter[str]:
        return tally(self.cells)

    @cached_property
    def is_category(self) -> bool:
        return 1 < len(self.counts) <= min(MAX_CATEGORIES, len(self.cells) // 3)

    @cached_property
    def series(self) -> list[Series]:
        """One for each unit. Empty unless nearly all the values are quantities or times."""
        spellings = [cell for cell in self.counts if cell not in MISSING]
        if len(spellings) < 2:
            return []
        is_time = bool(_DATE.match(spellings[len(spellings) // 2]))
        units = {"": _read(spellings, _seconds)} if is_time else _quantities(spellings)
        unread = sum(self.counts[cell] for cell in set(spellings).difference(*units.values()))
        if unread > len(self.cells) // 10 or len(units) > 6:
            return []
        return [self._series(values, is_time) for values in units.values() if values]

    def _series(self, values: dict[str, float], is_time: bool) -> Series:
        cells, rows = self.cells, self.rows
        if len(values) < len(self.counts):
            rows = [row for row, cell in zip(rows, cells, strict=True) if cell in values]
            cells = [cell for cell in cells if cell in values]
        numbers = [values[cell] for cell in cells]
        if len(values) > 8 and math.isclose(2 * numbers[-1], sum(numbers), rel_tol=0.0001):  # a row of totals
            return Series(cells[:-1], rows[:-1], numbers[:-1])
        return Series(cells, rows, numbers, is_time)

    def rows_by_value(self, values: Iterable[str]) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {value: [] for value in values}
        if found:
            for row, cell in zip(self.rows, self.cells, strict=True):
                if cell in found:
                    found[cell].append(row)
        return found


def _seconds(spelling: str) -> float:
    time = datetime.fromisoformat(spelling)
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def _read(spellings: list[str], parse: Callable[[str], float]) -> dict[str, float]:
    values = {}
    for spelling in spellings:
        try:
            values[spelling] = parse(spelling)
        except ValueError:
            continue
    return values


def _quantities(spellings: list[str]) -> dict[str, dict[str, float]]:
    """Values by unit and spelling. Units are never converted: `m` is minutes, metres or thousandths."""
    is_dotted = _has_dots_between_thousands(spellings)
    if max(map(len, spellings)) <= _MAX_NUMBER_CHARS and not is_dotted:
        for parse in (int, float):  # int first, because a float cannot tell long ids apart
            try:
                values: dict[str, float] = {spelling: parse(spelling) for spelling in spellings}
            except ValueError:
                continue
            if math.isfinite(sum(values.values())):
                return {"": values}
    short = [spelling for spelling in spellings if len(spelling) <= _MAX_NUMBER_CHARS]
    sample = [match[2] for match in map(_QUANTITY.fullmatch, map(_signed, short[:: len(short) // 16 + 1])) if match]
    fits = {mark: sum(bool(pattern.fullmatch(digits)) for digits in sample) for mark, pattern in _NUMBERS.items()}
    grouping = "." if is_dotted else max(fits, key=fits.__getitem__)
    if 3 * fits[grouping] < min(16, len(spellings)):
        return {}
    plain = str.maketrans({",": ".", "−": "-"} | dict.fromkeys(f"{grouping}' \u00a0\u202f"))
    units: dict[str, dict[str, float]] = defaultdict(dict)
    for spelling in short:
        if (match := _QUANTITY.fullmatch(_signed(spelling))) and _NUMBERS[grouping].fullmatch(match[2]):
            units[match[1] + match[3]][spelling] = float(match[2].translate(plain))
    return units


def _signed(spelling: str) -> str:
    """Accounts write -5 as (5) or 5-, and -$5 is read as $-5."""
    match = _NEGATIVE.fullmatch(spelling)
    return _FIRST_DIGIT.sub("-", "".join(match.groups("")), count=1) if match else spelling


def _has_dots_between_thousands(spellings: list[str]) -> bool:
    """As in 987 beside 1.234. Three decimals would be written in every number, or vary in length."""
    has_hundreds = any(len(spelling) == 3 and spelling.isdigit() for spelling in spellings[:200])
    return has_hundreds and "." in "".join(spellings) and all(map(_NUMBERS["."].fullmatch, spellings))


def spell(value: str | bytes | bool | None) -> str:
    """A scalar as text. Numbers are held as the bytes of their spelling."""
    if isinstance(value, str):
        return value
    return value.decode() if isinstance(value, bytes) else _LITERALS[value]


def columns_of(values: Sequence[Any], rows: Sequence[int], name: str = "") -> Iterator[Column]:
    """A column for each path to a scalar in these JSON-like values."""
    types = set(map(type, values))
    if not types & {dict, list}:
        if types:
            yield Column(name or "value", values if types == {str} else list(map(spell, values)), rows)
        if {str, bytes} <= types:
            yield Column(f"type of {name}", ["text" if type(v) is str else "not text" for v in values], rows)
        return
    if {dict, list} <= types:  # XML cannot tell one element from a list of one
        values = [[value] if type(value) is dict else value for value in values]
    pairs = list(zip(values, rows, strict=True))
    for kinds, split in (({dict}, _object_columns), ({list}, _list_columns), (types - {dict, list}, columns_of)):
        if part := [pair for pair in pairs if type(pair[0]) in kinds]:
            yield from split([value for value, _ in part], [row for _, row in part], name)


def _list_columns(lists: Sequence[list[Any]], rows: Sequence[int], name: str) -> Iterator[Column]:
    lengths = list(map(len, lists))
    if len(set(lengths)) == 1 and lengths[0] <= MAX_CATEGORIES and not name:
        for position in range(lengths[0]):
            yield from columns_of([items[position] for items in lists], rows, f"[{position}]")
        return
    yield Column(f"length of {name or 'list'}", list(map(str, lengths)), rows)
    yield from columns_of(list(chain.from_iterable(lists)), _owners(lists, rows), f"{name}[]")


def _object_columns(objects: Sequence[dict[str, Any]], rows: Sequence[int], name: str) -> Iterator[Column]:
    keys = tally(chain.from_iterable(objects))
    prefix = f"{name}." if name else ""
    if len(keys) > MAX_CATEGORIES and (len(keys) > MAX_FIELDS or 8 * keys.total() < len(keys) * len(objects)):
        owners = _owners(objects, rows)
        yield Column(f"keys of {name or 'object'}", list(chain.from_iterable(objects)), owners)
        yield from columns_of([value for item in objects for value in item.values()], owners, f"{prefix}*")
        return
    for key, count in keys.items():
        owners = rows if count == len(rows) else [row for row, item in zip(rows, objects, strict=True) if key in item]
        yield from columns_of([item[key] for item in objects if key in item], owners, prefix + key)


def _owners(containers: Sequence[Iterable[Any]], rows: Sequence[int]) -> Sequence[int]:
    return [row for row, container in zip(rows, containers, strict=True) for _ in container]
