"""The HTML report: one file, with no script and nothing to fetch."""

import heapq
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import jinja2

from headroom.cache.journal import Shortened
from headroom.ccr.comparison import Comparison, Run
from headroom.printable import printable
from headroom.reports import tables, words
from headroom.reports.chart import chart_of
from headroom.reports.savings import Savings, verdict

LISTED = 8
_CHARS = 200_000  # of each text; the page must stay small enough to open
_FOLD_LINES = 3


class Example(NamedTuple):
    comparison: Comparison
    runs: list[Run]
    retrievals: int
    is_cut: bool


def removed(result: Shortened | Comparison) -> int:
    return result.before - result.after


def render(
    savings: Savings,
    find: Callable[[Shortened], Comparison | None],
    period: str = "",
    leading: Sequence[tables.Table] = (),
    remarks: Sequence[str] = (),
) -> str:
    """`find` gives the texts of a result. `leading` are tables to put first, and `remarks` further notes."""
    results = savings.results.values()
    by_hash = {result.hash: result for result in reversed(results)}
    retrieved = [by_hash[hash_] for hash_, _ in savings.retrievals.most_common() if hash_ in by_hash][:LISTED]
    lists = {"Largest results": heapq.nlargest(LISTED, results, key=removed)}
    if not savings.replayed:
        lists["Most retrieved results"] = retrieved
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("headroom.reports", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        savings=savings,
        period=period,
        verdict=verdict(savings),
        chart=chart_of(savings),
        leading=leading,
        remarks=remarks,
        lists={title: list(_examples(savings, listed, find)) for title, listed in lists.items()},
        tables=tables,
        words=words,
        fold=_FOLD_LINES,
    )


def write(path: Path, page: str) -> None:
    """For its owner alone, since it quotes tool output. Raises OSError."""
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):  # it may have been there before, with another mode
            os.fchmod(file.fileno(), 0o600)
        file.write(page.encode())


def _examples(
    savings: Savings, results: Sequence[Shortened], find: Callable[[Shortened], Comparison | None]
) -> Iterator[Example]:
    for result in results:
        found = find(result)
        whole = found or Comparison(result.tool, result.interceptor, result.hash, result.before, result.after)
        original, sent = (text and text[:_CHARS] for text in (whole.original, whole.sent))
        shown = replace(whole, original=original, sent=sent)
        yield Example(shown, shown.runs(), savings.retrievals[result.hash], is_cut=shown != whole)
