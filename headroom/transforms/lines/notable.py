"""The values in one column of a template that a reader would want to see."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

ODD = 12  # more odd values than this are a column's ordinary spread
SERIES = 30  # fewer measurements than this are all worth reading

_MEASURE = re.compile(rb"[A-Za-z_:$+~]{0,24}(-?\d{1,15}(\.\d+)?(?:e[-+]?\d\d?)?)[^\d\s]{0,6}")
_CLOCK = re.compile(rb"(?:(?<=\d{4}:)|(?<![\d:]))(\d\d?):(\d\d):(\d\d)")
_SAMPLE = 200


def firsts[T](values: Sequence[T]) -> list[int]:
    """Where each different value first stands."""
    return sorted(dict(zip(reversed(values), range(len(values) - 1, -1, -1), strict=True)).values())


def notable(column: list[bytes]) -> Iterator[int]:
    """Positions of rare values, extremes, outliers, breaks in a count or in time, and points along a trend."""
    if column.count(column[0]) == len(column):
        return
    if clock := _CLOCK.search(column[0], 0, 40):
        yield from _pauses([word[clock.start() : clock.end()] for word in column])
        return
    if len(set(column[:_SAMPLE])) <= 20 and len(values := set(column)) <= min(20, max(2, len(column) // 6)):
        yield from _rare(column)
        yield from _arrivals_and_departures(column)
        if len(values) <= 6:
            yield from firsts(column)
            return
    if typical := _MEASURE.fullmatch(column[len(column) // 2]):
        yield from _measurements(column, typical)
    elif len({word[:3] for word in column[:_SAMPLE]}) <= 3:
        yield from _rare([word[:3] for word in column])  # such as an address from another network


def outliers(values: list[float], ordered: list[float]) -> list[int]:
    """Positions of the values that lie far outside the rest: all if they are few, else the farthest."""
    low, high = ordered[len(ordered) // 10], ordered[-1 - len(ordered) // 10]
    reach = 3 * (high - low) or abs(high) / 2
    floor, ceiling = max(low - reach, low / 10) if low > 0 else low - reach, high + reach
    if ordered[0] >= floor and ordered[-1] <= ceiling:
        return []
    above = sorted((at for at, value in enumerate(values) if value > ceiling), key=lambda at: -values[at])
    below = [at for at, value in enumerate(values) if value < floor]
    return (above if len(above) <= ODD else above[:5]) + (below if len(below) <= 3 else [])


def _rare(column: list[bytes]) -> list[int]:
    counts = Counter(column)
    usual = sum(count * count for count in counts.values()) / len(column)  # how many share a typical line's value
    odd = {value for value, count in counts.items() if count <= min(ODD, usual / 5)}
    found = [at for at, value in enumerate(column) if value in odd] if odd else []
    return found[: 3 * ODD]


def _arrivals_and_departures(column: list[bytes]) -> Iterator[int]:
    """Where a value that had been common stands for the last time, or one that will be stands for the first."""
    backwards = column[::-1]
    for value, count in Counter(column).items():
        before, after = column.index(value), backwards.index(value)
        usual = (len(column) - before - after) / count  # lines from one to the next
        if count >= ODD:
            yield from [before] * (before > 10 * usual) + [len(column) - 1 - after] * (after > 10 * usual)


def _pauses(clocks: list[bytes]) -> Iterator[int]:
    """Both sides of a silence far longer than is usual."""
    times = [found for clock in dict.fromkeys(clocks) if (found := _CLOCK.fullmatch(clock))]
    seconds = [int(time[1]) * 3600 + int(time[2]) * 60 + int(time[3]) for time in times]
    steps = [(after - before) % 86_400 for before, after in pairwise(seconds)]
    if len(steps) >= ODD:
        usual = sorted(steps)[len(steps) * 9 // 10]
        for at in [at for at, step in enumerate(steps) if 10 * usual < step < 43_200][:3]:
            after = clocks.index(times[at + 1][0])
            yield from (after - 1, after)


def _measurements(column: list[bytes], typical: re.Match[bytes]) -> Iterator[int]:
    prefix, unit = typical[0][: typical.start(1)], typical[0][typical.end(1) :]
    try:
        values = [float(word.removeprefix(prefix).removesuffix(unit)) for word in column]
    except ValueError:  # another unit, or no number at all
        yield from _rare([word.translate(None, b"0123456789.") for word in column])
        return
    ordered, is_decimal = sorted(values), bool(typical[2])
    yield from outliers(values, ordered)
    if is_decimal and not unit and len(values) < SERIES:
        yield from range(len(values))
    elif values == ordered and not is_decimal and not unit.strip(b":."):
        yield from _skips(values)
    else:
        yield values.index(ordered[-1])
        if is_decimal:
            yield values.index(ordered[0])
        if _drifts(values):
            yield from range(0, len(values), max(1, len(values) // 8))


def _skips(values: list[float]) -> Iterator[int]:
    """Both sides of a hole or a repeat in a count."""
    odd = [at for at, (before, after) in enumerate(pairwise(values)) if after - before != 1]
    if len(odd) <= min(5, len(values) // 20):
        yield from (at + step for at in odd for step in (0, 1))


def _drifts(values: list[float]) -> bool:
    size = min(len(values) // 4, _SAMPLE)
    early, late, trim = sorted(values[:size]), sorted(values[-size:]), size // 10
    return size >= 5 and (early[-1 - trim] < late[trim] or late[-1 - trim] < early[trim])
