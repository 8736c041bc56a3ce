"""The content of a report, the same for the terminal and for the page."""

import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import PureWindowsPath
from typing import NamedTuple

from headroom.cache.journal import Shortened
from headroom.ccr import balance
from headroom.ccr.balance import Amount, dollars, tokens
from headroom.reports.savings import BY_RESULT, Savings, ratio, share
from headroom.reports.tally import UNKNOWN, Fold, Row
from headroom.reports.words import counted, money, number, percent, short_number

NO_TRAFFIC = "Headroom has no record of a request to a model"
FIRST_STEPS = {
    "headroom enable": "turns Headroom on for all your agents.",
    "headroom wrap claude": "runs one session through Headroom. Codex, Gemini CLI and others work the same way.",
    "headroom replay": "estimates the saving on the conversations that you have already had.",
    "headroom doctor": "checks the setup, if requests should have come by now.",
}
_PARTS = {
    "prompt_and_tools": "Prompt and tools",
    "old_results": "Old tool results",
    "reasoning": "Earlier reasoning",
    "calls": "The model's own calls",
    "messages": "Earlier messages",
    "undivided_history": "History, not broken down",
    "new_input": "New input",
    "output": "Output",
    "side_requests": "Side requests and compaction",
    "headroom_requests": "Headroom's own requests",
    "never_cached": "History with no caching",
    "miss_pause": "Cache misses: a pause",
    "miss_model": "Cache misses: a changed model",
    "miss_tools": "Cache misses: the client changed its tools",
    "miss_system": "Cache misses: the client changed its system prompt",
    "miss_history": "Cache misses: the client changed its history",
    "miss_headroom": "Cache misses: Headroom",
    "miss_other": "Cache misses: cause unknown",
}
_LEVERS = {
    "views": "Views of tool results",
    "folds": "Folds",
    "refreshes": "Refreshes",
    "hidden_rounds": "Hidden rounds",
    "tool": "The retrieve tool",
    "forfeited_prefix": "A forfeited shared prefix",
    "edits": "Cache misses from joining or resetting",
}
_EFFECTS = {
    "folded_results": "old results left out",
    "folded_reasoning": "earlier reasoning that went with them",
    "fold_misses": "warm caches given up",
    "misses_avoided": "misses avoided",
    "refreshes_sent": "requests sent",
    "rounds_sent": "requests sent",
    "rounds_read_again": "read again later",
}
_FOLD_CAUSES = {
    "pause": "after a pause",
    "model": "new model",
    "prefix": "new prefix",
    "carried": "costly to carry",
    "tool": "to add the retrieve tool",
    "clearing": "the provider began to clear results",
}
_ESTIMATES = (
    "The parts of a prompt and what Headroom removed or added are estimates, counted with o200k_base and scaled to the "
    "provider's counts, and so is the net saving. A result counts in each request that holds it, at the cache price "
    "that would have applied.",
    "Prices are list prices from genai-prices. A subscription or a discount is billed otherwise.",
)
_MEASURED = (
    "The bill, hidden rounds, refreshes and the cache hit rate come from the provider's own usage figures. "
    "Extra turns that a shortened or folded result may have cost the agent cannot be seen here."
)
REPLAYED = "A replay cannot show how the model would have behaved. Each extra turn would make the saving smaller."
FOLDS_DROP_REASONING = (
    "A fold frees tokens by putting stubs in place of old results, which the model can retrieve. "
    "Where earlier reasoning is bound to the history, it goes with the fold and does not come back."
)
LARGEST = "Largest results, by tokens removed"
_ID_CHARS = 8
_NAME_CHARS = 50
_MOST_PERIODS = 31


class Table(NamedTuple):
    title: str
    columns: Sequence[str]  # the first holds names, and the others figures
    rows: Sequence[Sequence[str]]  # one whose name starts with a space explains the row above it
    total: Sequence[str] = ()
    bars: Sequence[float] = ()  # for each row, a size to draw
    tone: str = "gain"  # of the bars above zero
    note: str = ""


def figures(savings: Savings) -> dict[str, str]:
    total = savings.total
    found = {}
    if total.priced:
        which = "" if savings.mostly_priced else ", where priced"
        if savings.did_nothing:
            found[f"Bill at list prices{which}"] = money(dollars(total.billed))
        else:
            found[f"Bill with Headroom{which}"] = money(dollars(total.billed))
            found["Without it"] = money(dollars(total.billed + total.net))
    found["Requests"] = number(total.requests)
    found["Results shortened"] = number(total.results)
    found["Retrieval rate"] = percent(savings.retrieval_rate)
    found["Cache hit rate"] = percent(savings.cache_hit_rate)
    return found


def paid_for(savings: Savings) -> Table:
    total = savings.total
    size = dollars if total.priced else tokens
    parts = {name: amount for name in balance.PARTS if (amount := total.lines.get(name))}
    rows = [
        [_PARTS[name], *_amount(amount, total), percent(ratio(size(amount), size(total.billed)))]
        for name, amount in parts.items()
    ]
    title = "What would have been paid for" if savings.replayed else "What was paid for"
    last = ["The bill", *_amount(total.billed, total), percent(1)]
    return Table(title, ["", "Tokens", "Money", "Share"], rows, last, list(map(size, parts.values())), tone="paid")


def levers(savings: Savings) -> Table:
    total = savings.total
    counts = savings.counts
    size = dollars if total.priced else tokens
    times = {"folds": len(savings.folds), "refreshes": counts["refreshes"], "hidden_rounds": counts["hidden_rounds"]}
    times["misses_avoided"] = counts["returns"]

    def row(words: str, name: str, amount: Amount) -> list[str]:
        return [f"{words} ({times[name]:,})" if name in times else words, *_amount(amount, total)]

    rows = []
    bars = []
    for lever, amount in balance.levers(total.lines).items():
        if amount or lever != "edits":
            rows.append(row(_LEVERS[lever], lever, amount))
            bars.append(size(amount))
        effects = [effect for effect in balance.LEVERS[lever] if total.lines.get(effect)]
        if len(effects) > 1:
            rows += [row(f"  {_EFFECTS[effect]}", effect, total.lines[effect]) for effect in effects]
            bars += [0 for _ in effects]
    title = "What Headroom would have saved and cost" if savings.replayed else "What Headroom saved and cost"
    return Table(title, ["", "Tokens", "Money"], rows, ["Net saving", *_amount(total.net, total)], bars)


def breakdown(savings: Savings, by: str, most: int | None = None) -> Table:
    """Rows beyond `most` are added up in one."""
    found = list(savings.by(by).items())
    rows = [(_label(savings, by, name), row) for name, row in found[:most]]
    if others := found[len(rows) :]:
        rest = Row()
        for _, row in others:
            rest.add(row)
        rows.append((f"{len(others):,} more", rest))
    if by in BY_RESULT:
        cells = [[name, number(row.results), number(row.retrieved), *_amount(row.net, row)] for name, row in rows]
        return Table(
            f"Views by {by}, before costs", [by.capitalize(), "Results", "Retrieved", "Tokens", "Money"], cells
        )
    cells = [[name, number(row.requests), *_outcome(row)] for name, row in rows]
    return Table(f"By {by}", [by.capitalize(), "Requests", "Bill", "Net saving", "Share"], cells)


def timeline(savings: Savings) -> Table:
    """The shortest periods of which there are few enough to list."""
    period = "day"
    form = "%a %d %b"
    if len(savings.by("day")) > _MOST_PERIODS:
        period = "week"
        form = "From %d %b %Y"
    elif len(savings.by("day")) <= 2 and len(savings.by("hour")) <= _MOST_PERIODS:
        period = "hour"
        form = "%d %b %H:%M"
    rows = savings.by(period)
    size = dollars if savings.total.priced else tokens
    cells = [[datetime.fromisoformat(name).strftime(form), *_outcome(row)] for name, row in rows.items()]
    bars = [size(row.net) for row in rows.values()]
    return Table(f"Net saving by {period}", [period.capitalize(), "Bill", "Net saving", "Share"], cells, bars=bars)


def profiles(each: Mapping[str, Savings]) -> Table:
    rows = [[name, number(savings.total.results), *_outcome(savings.total)] for name, savings in each.items()]
    return Table("By profile", ["Profile", "Results shortened", "Bill", "Net saving", "Share"], rows)


def folds(listed: Sequence[Fold], title: str) -> Table:
    rows = []
    for each in listed:
        fold = each.fold
        when = time.strftime("%d %b %H:%M", time.localtime(each.time))
        name = f"{when}, {_conversation(each.labels.conversation, each.labels.project)}"
        figures = [number(fold.results), short_number(fold.freed), short_number(fold.reasoning)]
        rows.append([f"{name}: {_FOLD_CAUSES.get(fold.why, fold.why)}", *figures])
    return Table(title, ["When, where and why", "Results", "Freed", "Reasoning"], rows, note=FOLDS_DROP_REASONING)


def largest(results: Sequence[Shortened]) -> Table:
    rows = [[name_of(each), each.hash, number(each.before), number(each.after)] for each in results]
    return Table(LARGEST, ["Result", "Hash", "Tokens", "Sent"], rows)


def name_of(result: Shortened) -> str:
    tool = result.tool or UNKNOWN
    name = result.name
    if len(name) > _NAME_CHARS:  # a path says most at its end, and a command at its start
        name = f"{name[:_NAME_CHARS]}…" if " " in name else f"…{name[-_NAME_CHARS:]}"
    return f"{tool}: {name}" if name else tool


def troubles(savings: Savings) -> list[Table]:
    counts = {
        ("Requests left alone", "Why", "Requests"): savings.left_alone,
        ("Requests with nothing shortened", "Why", "Requests"): savings.saved_nothing,
        ("Interceptor failures", "Interceptor", "Failures"): savings.failures,
    }
    return [
        Table(title, columns, [[name, number(count)] for name, count in counter.most_common()])
        for (title, *columns), counter in counts.items()
        if counter
    ]


def notes(savings: Savings) -> Iterator[str]:
    if savings.unpriced:
        requests = counted(savings.unpriced.total(), "request")
        yield f"No price is known for {', '.join(savings.unpriced)}, so money leaves out {requests}."
    if count := savings.counts["unmetered"]:
        yield f"Headroom saw no usage for {counted(count, 'request')}, which no sum includes."
    if count := savings.counts["undivided"]:
        yield (
            f"An earlier version recorded {counted(count, 'request')}, without the parts of the history or any "
            "shared prefix that was forfeited. Their saving may be too high."
        )
    yield REPLAYED if savings.replayed else _MEASURED
    yield from _ESTIMATES


def _amount(amount: Amount, row: Row) -> list[str]:
    return [short_number(tokens(amount)), money(dollars(amount) if row.priced else None)]


def _outcome(row: Row) -> list[str]:
    """The bill, the net saving and its share."""
    if row.priced:
        return [money(dollars(row.billed)), money(dollars(row.net)), percent(share(row))]
    return [*(f"{short_number(tokens(amount))} tokens" for amount in (row.billed, row.net)), percent(share(row))]


def _label(savings: Savings, by: str, name: str) -> str:
    if by != "conversation" or name == UNKNOWN:
        return name
    first = savings.started[name]
    return f"{datetime.fromisoformat(first.hour):%d %b}, {_conversation(name, first.project)}"


def _conversation(name: str, project: str) -> str:
    short = name[:_ID_CHARS]
    if project == UNKNOWN:
        return short
    folder = PureWindowsPath(project).name  # it takes either slash, and the agent may have run on any system
    return f"{folder or project} {short}"
