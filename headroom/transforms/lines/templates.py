"""Joins the lines of a large log that differ only in names, such as users, hosts and routes."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

ROUTINE = 12  # entries; a kind with fewer is shown in full

_MANY_NAMES = 6  # where so many words take turns in one place, they are names


class Group(NamedTuple):
    """Lines with the same words."""

    words: list[bytes]
    numbers: list[int]


class _Split(NamedTuple):
    """A way to part groups, by their word in one place."""

    at: int
    common: list[bytes]  # the words that many lines have there
    lines: int  # that have one of them
    by_name: bool


def joined(groups: list[Group]) -> Iterator[list[int]]:
    """Splits lines of one length by the word that varies least, until half their words are fixed and the rest names."""
    words = zip(*(group.words for group in groups), strict=True)
    varying = [at for at, column in enumerate(words) if len(set(column)) > 1]
    is_template = 2 * len(varying) <= len(groups[0].words)
    total = sum(len(group.numbers) for group in groups)
    splits = [_split(groups, at, total) for at in varying if total >= ROUTINE]
    splits = [split for split in splits if 10 * split.lines > total]  # the others find next to nothing
    best = min(splits, key=lambda split: (split.by_name, len(split.common)), default=None)
    if is_template and (not best or best.by_name):
        yield sorted(chain.from_iterable(group.numbers for group in groups))
        return
    rest = groups
    if best:
        parts = defaultdict(list)
        for group in groups:
            parts[group.words[best.at]].append(group)
        for word in best.common:
            yield from joined(parts.pop(word))
        rest = list(chain.from_iterable(parts.values()))
    if best and rest and not is_template:
        yield from joined(rest)
    else:  # the exceptions to a template, or lines with little in common
        yield from (group.numbers for group in rest)


def _split(groups: list[Group], at: int, total: int) -> _Split:
    uses = defaultdict[bytes, int](int)
    for words, numbers in groups:
        uses[words[at]] += len(numbers)
    common = [word for word, count in uses.items() if count >= ROUTINE]
    lines = sum(map(uses.__getitem__, common))
    return _Split(at, common, lines, by_name=len(common) >= _MANY_NAMES or 5 * (total - lines) > total)
