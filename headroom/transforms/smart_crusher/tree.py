"""YAML and XML are cut in place: each record that is shown keeps its own text."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby, pairwise
from typing import Any

from headroom.transforms.columns import Column
from headroom.transforms.smart_crusher.fields import columns_of
from headroom.transforms.smart_crusher.selection import MIN_ROWS, Selector

ITEM = "-"  # the name of a list's members


@dataclass(slots=True)
class Node:
    """A node's text runs from `start` to the start of its next sibling."""

    name: str
    start: int
    text: str = ""
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Node"] = field(default_factory=list)

    def value(self) -> Any:
        """The node as JSON would hold it."""
        if not self.children and not self.attributes:
            return self.text.strip()
        members: dict[str, list[Any]] = {}
        for child in self.children:
            members.setdefault(child.name, []).append(child.value())
        if members.keys() == {ITEM}:
            return members[ITEM]
        text = {"text": self.text.strip()} if self.text.strip() else {}
        return text | self.attributes | {name: found if found[1:] else found[0] for name, found in members.items()}


def _collections(node: Node) -> Iterator[list[Node]]:
    """Runs of siblings with one name, or all of them if they are like records under their ids."""
    children = node.children
    if len(children) >= MIN_ROWS and len({child.name for child in children}) == len(children):
        first_fields = [child.children[0].name for child in children if child.children]
        if 10 * len(first_fields) >= 9 * len(children) and len(set(first_fields)) <= 5:
            yield children
            return
    for _, run in groupby(children, key=lambda child: child.name):
        yield list(run)


def _columns(records: list[Node]) -> Iterator[Column]:
    rows = range(len(records))
    if records[0].name != records[1].name:
        yield Column("key", [record.name for record in records], rows)
    yield from columns_of([record.value() for record in records], rows)


def _edits(text: str, node: Node, selector: Selector) -> Iterator[tuple[int, int, str]]:
    """In order, the spans to replace and what stands in for each."""
    if node.text.strip():
        return  # running text with markup in it
    for records in _collections(node):
        if not selector.may_cut(len(records)):
            yield from chain.from_iterable(_edits(text, record, selector) for record in records if record.children)
            continue
        selection = selector.select(_columns(records), len(records), "item", records[-1].start - records[0].start)
        first = text[records[0].start : records[1].start]
        spacing = first[len(first.rstrip()) :]
        yield records[0].start, records[0].start, "".join(line + spacing for line in selection.summary)
        for before, row in pairwise(chain([-1], selection.kept)):
            if row > before + 1:
                marks = "".join(mark + spacing for mark in selection.gaps(before + 1, row))
                yield records[before + 1].start, records[row].start, marks
            yield from _edits(text, records[row], selector)


def cut(text: str, root: Node, selector: Selector) -> str:
    pieces = []
    position = 0
    for start, stop, marks in _edits(text, root, selector):
        pieces += [text[position:start], marks]
        position = stop
    return "".join([*pieces, text[position:]])
