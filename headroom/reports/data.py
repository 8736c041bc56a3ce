"""A report as JSON. docs/savings.md lists the fields."""

from collections.abc import Callable

import msgspec

from headroom.ccr import balance
from headroom.ccr.balance import Amount, dollars, tokens
from headroom.jsontext import Json
from headroom.reports import tables
from headroom.reports.advice import advice
from headroom.reports.savings import Savings, ratio, verdict
from headroom.reports.tally import Row

_DIGITS = 6


def as_json(savings: Savings, by: str | None = None) -> Json:
    rows = {"by": by, "rows": [_named_row(savings, by, *each) for each in savings.by(by).items()]} if by else {}
    return {
        "headline": f"Headroom {verdict(savings)}.",
        **_row(savings.total),
        "hidden_rounds": savings.counts["hidden_rounds"],
        "refreshes": savings.counts["refreshes"],
        "returns_after_refreshes": savings.counts["returns"],
        "cache_hit_rate": savings.cache_hit_rate,
        "retrieval_rate": savings.retrieval_rate,
        "interceptor_failures": savings.failures,
        "left_alone": savings.left_alone,
        "nothing_shortened": savings.saved_nothing,
        "requests_without_price": savings.unpriced,
        "requests_without_usage": savings.counts["unmetered"],
        "advice": [
            {"usd": round(each.dollars, _DIGITS), "why": each.why, "setting": each.setting, "where": each.where}
            for each in advice(savings)
        ],
        "folds": [
            {
                "time": each.time,
                "conversation": each.labels.conversation,
                "project": each.labels.project,
                "why": each.fold.why,
                "results": each.fold.results,
                "tokens_freed": each.fold.freed,
                "reasoning_tokens_dropped": each.fold.reasoning,
            }
            for each in savings.folds
        ],
        "largest_results": list(map(msgspec.structs.asdict, savings.largest)),
        **rows,
        "notes": list(tables.notes(savings)),
    }


def _named_row(savings: Savings, by: str, name: str, row: Row) -> Json:
    if by != "conversation":
        return {"name": name, **_row(row)}
    first = savings.started[name]
    return {"name": name, "project": first.project, "client": first.client, "started": first.hour, **_row(row)}


def _row(row: Row) -> Json:
    return {
        "requests": row.requests,
        "results_shortened": row.results,
        "results_retrieved": row.retrieved,
        "tokens": _account(row, lambda amount: round(tokens(amount))),
        "usd": _account(row, lambda amount: round(dollars(amount), _DIGITS) + 0.0) if row.priced else None,
    }


def _account(row: Row, figure: Callable[[Amount], float]) -> Json:
    def total(*names: str) -> Amount:
        return sum(row.lines.get(name, 0j) for name in names)

    net = row.net
    billed = row.billed
    return {
        "net": figure(net),
        "billed": figure(billed),
        "net_share": ratio(figure(net), figure(billed + net)) if billed else None,
        "paid_for": {part: figure(row.lines.get(part, 0j)) for part in balance.PARTS},
        "levers": {lever: figure(amount) for lever, amount in balance.levers(row.lines).items()},
        # The same net saving by kind: the first less all the others.
        "removed": figure(total("views", "folded_results", "folded_reasoning")),
        "tool_definition": figure(-total("tool_definition")),
        "hidden_rounds": figure(-total("rounds_sent")),
        "rounds_read_again": figure(-total("rounds_read_again")),
        "cache_misses": figure(-total("edit_misses", "fold_misses", "forfeited_prefix", *balance.LEVERS["refreshes"])),
    }
