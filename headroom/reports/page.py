"""The HTML report: one file, with no script and nothing to fetch."""

import heapq
import os
import stat
from pathlib import Path
from typing import NamedTuple

import jinja2

from headroom.cache.journal import Shortened
from headroom.ccr.balance import dollars, tokens
from headroom.ccr.comparison import LEGEND, Comparison, Run
from headroom.printable import printable
from headroom.reports import tables, words
from headroom.reports.advice import advice
from headroom.reports.report import Report
from headroom.reports.savings import Savings, verdict
from headroom.reports.tally import LISTED

_CHARS = 200_000  # of each text; the page must stay small enough to open
_FOLD_LINES = 3
_ROWS = 10


class Example(NamedTuple):
    result: Shortened
    runs: list[Run]
    retrievals: int
    is_cut: bool


def render(report: Report) -> str:
    savings = report.savings
    retrieved = heapq.nlargest(LISTED, savings.retrieved.values(), key=lambda result: savings.retrievals[result.hash])
    lists = {tables.LARGEST: savings.largest, "Most retrieved results": retrieved}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("headroom.reports", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        report=report,
        savings=savings,
        verdict=verdict(savings),
        tone=_tone(savings),
        advice=advice(savings),
        lists={title: [_example(report, result) for result in results] for title, results in lists.items()},
        legend=LEGEND,
        tables=tables,
        words=words,
        fold=_FOLD_LINES,
        rows=_ROWS,
    )


def write(path: Path, page: str) -> None:
    """For its owner alone, since it quotes tool output. Raises OSError."""
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):  # it may have been there before, with another mode
            os.fchmod(file.fileno(), 0o600)
        file.write(page.encode())


def _tone(savings: Savings) -> str:
    """The headline has a colour only where its figure stands for the whole bill."""
    total = savings.total
    net = dollars(total.net) if total.priced else tokens(total.net)
    if not net or (total.priced and not savings.mostly_priced):
        return ""
    return "gain" if net > 0 else "loss"


def _example(report: Report, result: Shortened) -> Example:
    texts = report.find(result) or Comparison(result.tool, result.interceptor, result.hash, result.before, result.after)
    return Example(result, texts.runs(_CHARS), report.savings.retrievals[result.hash], texts.is_longer_than(_CHARS))
