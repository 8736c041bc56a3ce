"""JSON-like records as columns of text, one for each path to a scalar."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from headroom.transforms.columns import Column

MAX_FIELDS = 200  # an object with more keys is a map, whose keys are data

_FEW_KEYS = 24
_LITERALS = {None: "null", True: "true", False: "false"}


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
    if len(set(lengths)) == 1 and lengths[0] <= _FEW_KEYS and not name:
        for position in range(lengths[0]):
            yield from columns_of([items[position] for items in lists], rows, f"[{position}]")
        return
    yield Column(f"length of {name or 'list'}", list(map(str, lengths)), rows)
    yield from columns_of(list(chain.from_iterable(lists)), _owners(lists, rows), f"{name}[]")


def _object_columns(objects: Sequence[dict[str, Any]], rows: Sequence[int], name: str) -> Iterator[Column]:
    keys = Counter(chain.from_iterable(objects))
    prefix = f"{name}." if name else ""
    if len(keys) > _FEW_KEYS and (len(keys) > MAX_FIELDS or 8 * keys.total() < len(keys) * len(objects)):
        owners = _owners(objects, rows)
        yield Column(f"keys of {name or 'object'}", list(chain.from_iterable(objects)), owners)
        yield from columns_of([value for item in objects for value in item.values()], owners, f"{prefix}*")
        return
    for key, count in keys.items():
        owners = rows if count == len(rows) else [row for row, item in zip(rows, objects, strict=True) if key in item]
        yield from columns_of([item[key] for item in objects if key in item], owners, prefix + key)


def _owners(containers: Sequence[Iterable[Any]], rows: Sequence[int]) -> Sequence[int]:
    return [row for row, container in zip(rows, containers, strict=True) for _ in container]
