"""What the pipeline needs to know of all earlier turns, kept up to date so that no result has to walk them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

from headroom.proxy.history import History, Shown
from headroom.proxy.references import names, sources
from headroom.proxy.references.sources import Source
from headroom.text.clients import ToolCall

# References look this far back, which bounds both their time and this index's memory.
_MOST_SOURCES = 200
_MOST_LINES = 40_000


@dataclass(frozen=True, slots=True)
class Index:
    """Never changed, so the copies of a history can share one."""

    length: int = 0  # of the entries that it covers
    last: ToolCall | Shown | None = None
    visible_from: int = 0
    sources: Sequence[Source] = ()  # newest first
    lines: int = 0  # that they have together
    namesakes: names.Namesakes = field(default_factory=dict)
    disclosed: frozenset[str] = frozenset()


def of(history: History) -> Index:
    index = history.index
    if not isinstance(index, Index) or not _is_start_of(history, index):
        index = Index(visible_from=history.visible_from)
    if index.length < len(history.entries):
        index = _extended(index, history)
    history.index = index
    return index


def _is_start_of(history: History, index: Index) -> bool:
    last = history.entries[index.length - 1 : index.length]
    return bool(last) and last[0] is index.last and history.visible_from == index.visible_from


def _extended(index: Index, history: History) -> Index:
    namesakes = dict(index.namesakes)
    disclosed = index.disclosed
    for entry in history.entries[index.length :]:
        if isinstance(entry, ToolCall):
            for name in names.fitting(entry):
                namesakes[name] = (*namesakes.get(name, ()), entry)[: names.MOST_NAMESAKES + 1]
        elif entry.decision.disclosed:
            disclosed = disclosed.union(entry.decision.disclosed)
    new = history.entries[max(index.length, history.visible_from) :]
    newest, lines = _newest_sources(new, index)
    return Index(len(history.entries), history.entries[-1], history.visible_from, newest, lines, namesakes, disclosed)


def _newest_sources(new: Sequence[ToolCall | Shown], index: Index) -> tuple[list[Source], int]:
    """As many as the limits allow, and their lines."""
    newest: list[Source] = []
    lines = 0
    for source in chain.from_iterable(map(sources.sources_of, reversed(new))):
        newest.append(source)
        lines += len(source.page.hashes)
        if lines > _MOST_LINES or len(newest) > _MOST_SOURCES:
            break
    newest += index.sources
    lines += index.lines
    while lines > _MOST_LINES or len(newest) > _MOST_SOURCES:
        lines -= len(newest.pop().page.hashes)
    return newest, lines
