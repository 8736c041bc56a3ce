"""Net savings over time, as bars."""

import math
from collections import defaultdict
from datetime import datetime, timedelta
from typing import NamedTuple

from headroom.reports import words
from headroom.reports.savings import Savings

_MOST_BARS, _FEWEST_BARS = 48, 12
_MONDAY = datetime(2001, 1, 1)
_PERIODS = {
    "minute": timedelta(minutes=1),
    "ten minutes": timedelta(minutes=10),
    "hour": timedelta(hours=1),
    "day": timedelta(days=1),
    "week": timedelta(weeks=1),
    "four weeks": timedelta(weeks=4),
}


class Bar(NamedTuple):
    when: str
    amount: str
    height: float  # in percent of the chart's; negative for a loss


class Chart(NamedTuple):
    period: str
    bars: list[Bar]
    zero: float  # how far the baseline is from the bottom, in percent
    highest: str  # empty where that is the baseline
    lowest: str


def chart_of(savings: Savings) -> Chart | None:
    in_money = savings.total.dollars is not None
    spell = words.money if in_money else words.number
    points = [(datetime.fromtimestamp(at), dollars if in_money else tokens) for at, tokens, dollars in savings.timeline]
    if not points:
        return None
    span = max(points)[0] - min(points)[0]
    fitting = ((name, length) for name, length in _PERIODS.items() if span / length < _MOST_BARS)
    days = math.ceil(span / timedelta(days=_MOST_BARS))
    name, length = next(fitting, (f"{days} days", timedelta(days=days)))
    sums: dict[int, float] = defaultdict(float)
    for moment, amount in points:
        sums[(moment - _MONDAY) // length] += amount
    top, bottom = max(0, *sums.values()), min(0, *sums.values())
    scale = 100 / (top - bottom or 1)
    form = "%d %b %H:%M" if length < timedelta(days=1) else "%d %b %Y"
    slots = range(min(min(sums), max(sums) + 1 - _FEWEST_BARS), max(sums) + 1)
    bars = [Bar((_MONDAY + n * length).strftime(form).lstrip("0"), spell(sums[n]), sums[n] * scale) for n in slots]
    return Chart(name, bars, -bottom * scale, *(spell(edge) if edge else "" for edge in (top, bottom)))
