"""A record may take several lines. One that is shown without its first would seem to belong to another."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

from headroom.transforms.lines import shapes
from headroom.transforms.lines.fold import Fold

_SHORT = 8  # lines
_SAMPLE = 40


def followers(lines: list[str], groups: Iterable[list[int]]) -> set[int]:
    """Where lines of one group come at a fixed short distance, each heads a record. These are the other lines."""
    found: set[int] = set()
    for numbers in sorted(groups):
        first, size = numbers[0], numbers[1] - numbers[0]
        if first not in found and 1 < size <= _SHORT and not all(map(shapes.has_time, lines[first : first + 2])):
            heads = [number for number, following in pairwise(numbers) if following - number == size]
            if 10 * len(heads) >= 8 * len(numbers):
                found.update(head + step for head in (*heads, numbers[-1]) for step in range(1, size))
    return found


def complete(fold: Fold) -> None:
    """Shows the first line of each record that is shown in part, and all of a short one."""
    lines = fold.lines
    stamps = Counter(map(_is_stamped, lines[:: len(lines) // _SAMPLE | 1]))
    is_log = 8 * stamps[True] > stamps[False]

    def goes_on(number: int) -> bool:
        is_head = number + 1 in fold.followers
        return number in fold.followers or (is_log and not is_head and not _is_stamped(lines[number]))

    pairs = enumerate(pairwise(fold.kinds)) if is_log or fold.followers else ()
    start, searched = 0, -1
    for number in [at + (below is None) for at, (above, below) in pairs if (above is None) != (below is None)]:
        start = next((n for n in range(number, searched, -1) if not goes_on(n)), start)
        searched = number
        stop = next((n for n in range(number + 1, start + _SHORT + 1) if n == len(lines) or not goes_on(n)), start + 1)
        fold.show(n for n in range(start, stop) if n not in fold.settled)


def _is_stamped(line: str) -> bool:
    return shapes.is_stamped(shapes.bare(line))
