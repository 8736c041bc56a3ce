"""JSON without its whitespace, with collections of like objects as tables, and with selected rows only."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from json.encoder import encode_basestring
from typing import Any

from headroom.transforms.columns import Column
from headroom.transforms.compression_summary import gap, note
from headroom.transforms.smart_crusher import json_reader
from headroom.transforms.smart_crusher.fields import MAX_FIELDS, columns_of, spell
from headroom.transforms.smart_crusher.selection import MAX_DEPTH, Selection, Selector

# below these, explaining a table costs more than it saves
_MIN_TABLE_ROWS = 3
_MIN_TABLE_KEY_CHARS = 250
_MAX_SPREAD_ITEMS = 8
_MIN_MAP_ENTRIES = 100
# A key that needs no quotes: body_mass
_BARE_KEY = re.compile(r"[^\W\d][\w-]*")
# Half of a pair, which UTF-8 cannot hold
_SURROGATE = re.compile("[\ud800-\udfff]")
_ABSENT = object()

type _Path = tuple[str | int, ...]


@dataclass
class _Layout:
    """Where the values of like objects go: into columns, or into the statement of what they all share."""

    columns: list[_Path] = field(default_factory=list)
    shared: dict[_Path, Any] = field(default_factory=dict)
    parents: set[_Path] = field(default_factory=set)
    holds_collections: bool = False

    def add(self, values: list[Any], path: _Path, count: int) -> None:
        if len(path) > MAX_DEPTH:
            raise RecursionError
        if path and len(values) == count and values.count(values[0]) == count:
            self.shared[path] = values[0]
            return
        containers = [members for value in values if (members := _members(value))]
        keys = Counter(chain.from_iterable(containers))
        if len({len(value) for value in values if type(value) is list and value}) > 1:
            keys.clear()  # in lists of several lengths, a position means nothing
        slots = len(keys) * (len(containers) if len(keys) < 3 else count)
        if not keys or (3 * keys.total() < slots and (path or 6 * keys.total() < slots)) or len(keys) > MAX_FIELDS:
            self.columns.append(path)
            self.holds_collections |= any(map(_is_long_list_of_objects, values))
            return
        self.parents.add(path)
        if len(containers) < len(values):
            self.columns.append(path)
        for key in keys:
            self.add([members[key] for members in containers if key in members], (*path, key), count)

    def cells(self, row: Any) -> Iterator[Any]:
        for path in self.columns:
            value = row
            for step in path:
                value = _members(value).get(step, _ABSENT)
            yield _ABSENT if path in self.parents and _members(value) else value


def _members(value: Any) -> dict[Any, Any]:
    """What a value can spread over columns: an object's members, or the objects in a short list."""
    if type(value) is dict:
        return value
    if type(value) is list and len(value) <= _MAX_SPREAD_ITEMS and all(type(item) is dict for item in value):
        return dict(enumerate(value))
    return {}


def _is_long_list_of_objects(value: Any) -> bool:
    return type(value) is list and len(value) > 2 * _MAX_SPREAD_ITEMS and type(value[0]) is dict


def _name(path: _Path) -> str:
    steps = (
        f"[{step}]" if isinstance(step, int) else "." + (step if _BARE_KEY.fullmatch(step) else encode_basestring(step))
        for step in path
    )
    return "".join(steps).removeprefix(".")


def _sublinks(members: dict[str, Any]) -> tuple[str, list[str]]:
    """The key of a link, and the keys of those that only add a path to it, as hypermedia APIs send by the dozen."""
    links = {key: value for key, value in members.items() if type(value) is str and value.startswith("http")}
    for base in ("url", "self", "href"):
        if base in links:
            keys = [key for key, link in links.items() if link.startswith(f"{links[base]}/") and " " not in link]
            return base, keys if len(keys) >= 3 else []
    return "", []


class _Writer:
    def __init__(self, selector: Selector) -> None:
        self._selector = selector

    def value(self, value: Any, depth: int, inline: bool = False) -> str:
        if type(value) is str:
            return encode_basestring(value)
        if type(value) not in (dict, list):
            return spell(value)
        if depth > MAX_DEPTH:
            raise RecursionError
        if type(value) is list:
            return f"[{self.collection(value, None, depth + 1, inline)}]"
        if _is_map(value):
            return f"{{{self.collection(list(value.values()), list(value), depth + 1, inline)}}}"
        base, hidden = self._hidden_links(value)
        parallel = self._parallel_lists(value)
        members = [
            f"{encode_basestring(key)}:{parallel.get(key) or self.value(item, depth + 1, inline)}"
            for key, item in value.items()
            if key not in hidden
        ]
        if hidden:
            self._selector.omitted = True
            members.append(gap(len(hidden), "key", f"links below {base}"))
        return f"{{{','.join(members)}}}"

    def _parallel_lists(self, members: dict[str, Any]) -> dict[str, str]:
        """Lists of scalars with one length are the columns of a table, so they keep the same positions."""
        lists = {k: v for k, v in members.items() if type(v) is list and self._selector.may_cut(len(v))}
        lists = {key: items for key, items in lists.items() if not {dict, list} & set(map(type, items))}
        count, together = Counter(map(len, lists.values())).most_common(1)[0] if lists else (0, 0)
        if together < 2:
            return {}
        lists = {key: items for key, items in lists.items() if len(items) == count}
        columns = (column for key, items in lists.items() for column in columns_of(items, range(count), key))
        selection = self._selector.select(columns, count, "item")
        written = {}
        for key, items in lists.items():
            written[key] = f"[{self._items(items, None, selection, 0, inline=True)}]"
            selection = replace(selection, summary=[])
        return written

    def _hidden_links(self, members: dict[str, Any]) -> tuple[str, set[str]]:
        if len(members) < 4 or not self._selector.may_sample:
            return "", set()
        base, keys = _sublinks(members)
        return base, {key for key in keys if not self._selector.names(key)}

    def collection(self, items: list[Any], keys: list[str] | None, depth: int, inline: bool, comma: str = ",") -> str:
        """The inside of a list, or of a map with these keys."""
        layout = None if inline else _table_layout(items)
        columns = _columns(items, keys)
        if layout:  # which states the constants itself
            varying = (column for column in columns if len(column.counts) > 1 or len(column.cells) != len(items))
            return self._table(items, keys, layout, self._selector.select(varying, len(items), "row"), depth)
        return self._items(items, keys, self._selector.select(columns, len(items), "item"), depth, inline, comma)

    def _items(
        self, items: list[Any], keys: list[str] | None, selection: Selection, depth: int, inline: bool, comma: str = ","
    ) -> str:
        if selection.omits and not inline and type(items[0]) in (dict, list):
            comma = comma.rstrip("\n") + "\n"
        steps = (
            step if isinstance(step, str) else _key(keys, step) + self.value(items[step], depth, inline)
            for step in selection.walk()
        )
        return "".join(selection.summary) + ("\n" if selection.summary and "\n" in comma else "") + comma.join(steps)

    def _table(
        self, items: list[Any], keys: list[str] | None, layout: _Layout, selection: Selection, depth: int
    ) -> str:
        def write(value: Any) -> str:
            return "" if value is _ABSENT else self.value(value, depth, inline=True)

        base, links = self._hidden_links(items[0])
        if links and all(self._hidden_links(item) == (base, links) for item in items):
            layout.columns = [path for path in layout.columns if path[0] not in links]
            self._selector.omitted = True
        else:
            links = set()
        rows = {n: list(map(write, layout.cells(items[n]))) for n in selection.kept}
        header = list(map(_name, layout.columns))
        legend = f"{len(items)} JSON objects as a table: field names, then a row each"
        if keys:
            legend += ", after its key"
        if any(len(path) > 1 for path in chain(layout.columns, layout.shared)):
            legend += "; a.b is b inside a"
        if any("" in row for row in rows.values()):
            legend += "; empty means absent"
        lines = ["", note(legend)]
        if layout.shared:
            shared = ",".join(f"{_name(path)}={write(value)}" for path, value in layout.shared.items())
            lines.append(f"{note('in every row')} {shared}")
        if links:
            lines.append(gap(len(links), "field", f"links below {base}"))
        lines += [*selection.summary, ",".join(header)]
        lines += (
            step if isinstance(step, str) else _key(keys, step) + ",".join(rows[step]) for step in selection.walk()
        )
        return "\n".join([*lines, ""])


def _key(keys: list[str] | None, row: int) -> str:
    return f"{encode_basestring(keys[row])}:" if keys else ""


def _columns(items: Sequence[Any], keys: list[str] | None) -> Iterator[Column]:
    if keys:
        yield Column("key", keys, range(len(keys)))
    yield from columns_of(items, range(len(items)))


def _is_map(members: dict[str, Any]) -> bool:
    """Whether an object is a collection of like values under their ids, rather than one record."""
    if len(members) < _MIN_TABLE_ROWS or len(types := set(map(type, members.values()))) > 1:
        return False
    if types == {dict}:
        fields = Counter(chain.from_iterable(members.values()))
        return bool(fields) and 5 * max(fields.values()) >= 4 * len(members)
    if len(members) < _MIN_MAP_ENTRIES:
        return False
    # Named texts, such as settings or translations, each say something of their own.
    return types != {str} or bool(Column("", list(members.values()), range(len(members))).series)


def _table_layout(items: list[Any]) -> _Layout | None:
    if len(items) < _MIN_TABLE_ROWS or not all(type(item) is dict and item for item in items):
        return None
    if len(items) < 20 and sum(len(key) + 3 for item in items[1:] for key in item) < _MIN_TABLE_KEY_CHARS:
        return None
    layout = _Layout()
    layout.add(items, (), len(items))
    return None if layout.holds_collections or layout.columns in ([], [()]) else layout


def view(text: str, selector: Selector) -> str | None:
    parts = json_reader.read(text)
    if 2 * sum(len(part) for part in parts if isinstance(part, str)) > len(text):
        return None
    writer = _Writer(selector)

    def write(values: list[Any]) -> str:
        return writer.value(values[0], 1) if len(values) == 1 else writer.collection(values, None, 1, False, "\n")

    shown = "".join(part if isinstance(part, str) else _SURROGATE.sub(_escape, write(part)) for part in parts)
    return shown.lstrip("\n")


def _escape(surrogate: re.Match[str]) -> str:
    return f"\\u{ord(surrogate[0]):04x}"
