"""Huge inputs in pieces. One long call into C would hold the interpreter's lock, and so stop every live stream."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from itertools import batched

_CHARS, _ITEMS = 500_000, 20_000


def slices(text: str) -> Iterator[str]:
    """Pieces that end where lines do."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _CHARS) + 1 or len(text)
        yield text[start:end]
        start = end


def tally[Item: Hashable](items: Iterable[Item]) -> Counter[Item]:
    counts = Counter[Item]()
    for batch in batched(items, _ITEMS):
        counts.update(batch)
    return counts
