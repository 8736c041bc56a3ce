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
    """Groups by their word in one place."""

    parts: list[list[Group]]  # one for each word that is common in this place
    rest: list[Group]
    by_name: bool


def joined(groups: list[Group]) -> Iterator[list[int]]:
    """Splits lines of one length by the word that varies least, until half their words are fixed and the rest names."""
    words = zip(*(group.words for group in groups), strict=True)
    varying = [at for at, column in enumerate(words) if len(set(column)) > 1]
    is_template = 2 * len(varying) <= len(groups[0].words)
    total = _count(groups)
    splits = [_split(groups, at) for at in varying]
    splits = [split for split in splits if 10 * _count(split.rest) < 9 * total]  # the others find next to nothing
    best = min(splits, key=lambda split: (split.by_name, len(split.parts)), default=None)
    if is_template and (not best or best.by_name):
        yield sorted(chain.from_iterable(group.numbers for group in groups))
        return
    rest = groups
    if best:
        for part in best.parts:
            yield from joined(part)
        rest = best.rest
    if best and rest and not is_template:
        yield from joined(rest)
    else:  # the exceptions to a template, or lines with little in common
        yield from (group.numbers for group in rest)


def _split(groups: list[Group], at: int) -> _Split:
    by_word = defaultdict(list)
    for group in groups:
        by_word[group.words[at]].append(group)
    parts = [part for part in by_word.values() if _count(part) >= ROUTINE]
    rest = [group for part in by_word.values() if _count(part) < ROUTINE for group in part]
    return _Split(parts, rest, by_name=len(parts) >= _MANY_NAMES or 5 * _count(rest) > _count(groups))


def _count(groups: list[Group]) -> int:
    return sum(len(group.numbers) for group in groups)
