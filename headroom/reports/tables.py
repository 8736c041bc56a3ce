"""The content of a report, for the terminal, the HTML page and JSON."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from headroom.jsontext import Json
from headroom.reports import balance
from headroom.reports.savings import BY_RESULT, Account, Row, Savings
from headroom.reports.words import counted, money, number, percent

NO_TRAFFIC = "Headroom has no record of a request to a model"
FIRST_STEPS = {
    "headroom wrap claude": "runs an agent through Headroom. Codex, Gemini CLI and others work the same way.",
    "headroom replay": "estimates the saving on the conversations that you have already had.",
    "headroom doctor": "checks the setup, if requests should have come by now.",
}
_COSTS = {
    balance.DEFINITION: "The retrieve tool's definition",
    balance.ROUNDS: "Hidden rounds",
    balance.CARRIED: "Hidden rounds, read again later",
    balance.MISSES: "Cache misses put down to Headroom",
}
_ESTIMATES = (
    "The tokens that Headroom removed and added are estimates, counted with o200k_base, and so is the net saving. "
    "A result counts in each request that holds it, at the cache price that applied.",
    "Prices are list prices from genai-prices. A subscription or a discount is billed otherwise.",
)
_MEASURED = (
    "The bill, hidden rounds and the cache hit rate come from the provider's own usage figures. "
    "Extra turns that a shortened result may have cost the agent cannot be seen here."
)
REPLAYED = (
    "A replay cannot show how the model would have behaved. It assumes the same turns and no retrieval; "
    "each retrieval or extra turn would make the saving smaller."
)


class Table(NamedTuple):
    title: str
    columns: Sequence[str]  # the first holds names, and the others figures
    rows: Sequence[Sequence[str]]
    total: Sequence[str] = ()


def figures(savings: Savings) -> dict[str, str]:
    total = savings.total
    common = {"Requests": number(total.requests), "Results shortened": number(total.results)}
    retrieval = {} if savings.replayed else {"Retrieval rate": percent(savings.retrieval_rate)}
    bill = {"Bill with Headroom": money(total.dollars.billed)} if total.dollars else {}
    return common | retrieval | {"Cache hit rate": percent(savings.cache_hit_rate)} | bill


def accounts(savings: Savings) -> Table:
    tokens, dollars = savings.total.tokens, savings.total.dollars
    names = _COSTS | {balance.ROUNDS: f"{_COSTS[balance.ROUNDS]} ({savings.hidden_rounds:,})"}
    rows = [["Removed from tool results", number(tokens.removed), money(dollars.removed if dollars else None)]]
    for cost in [balance.DEFINITION] if savings.replayed else balance.COSTS:
        rows.append([names[cost], number(-tokens.costs[cost]), money(-dollars.costs[cost] if dollars else None)])
    net = ["Net saving", *_net(savings.total)[:2]]
    return Table("How it adds up", ["", "Tokens", "Money"], rows, net)


def breakdown(savings: Savings, by: str) -> Table:
    rows, title = savings.by(by), f"By {by}"
    if by not in BY_RESULT:
        columns = [by.capitalize(), "Requests", "Net tokens", "Net money", "Share"]
        return Table(title, columns, [[name, number(row.requests), *_net(row)] for name, row in rows.items()])
    cells = [
        [name, number(row.results), *[number(row.retrieved)] * (not savings.replayed), *_net(row)[:2]]
        for name, row in rows.items()
    ]
    columns = [by.capitalize(), "Results", *["Retrieved"] * (not savings.replayed), "Tokens", "Money"]
    return Table(f"{title}, before costs", columns, cells)


def profiles(each: Mapping[str, Savings]) -> Table:
    rows = [[name, number(savings.total.results), *_net(savings.total)] for name, savings in each.items()]
    return Table("By profile", ["Profile", "Results shortened", "Net tokens", "Net money", "Share"], rows)


def troubles(savings: Savings) -> list[Table]:
    counts = {
        ("Requests left alone", "Why", "Requests"): savings.left_alone,
        ("Requests with nothing shortened", "Why", "Requests"): savings.saved_nothing,
        ("Interceptor failures", "Interceptor", "Failures"): savings.failures,
    }
    return [
        Table(title, columns, [[name, number(count)] for name, count in counter.most_common()])
        for (title, *columns), counter in counts.items()
    ]


def notes(savings: Savings) -> Iterator[str]:
    yield REPLAYED if savings.replayed else _MEASURED
    yield from _ESTIMATES
    if savings.unpriced:
        requests = counted(savings.unpriced.total(), "request")
        yield f"No price is known for {', '.join(savings.unpriced)}, so money leaves out {requests}."
    if savings.unmetered:
        yield f"The provider reported no usage for {counted(savings.unmetered, 'request')}, which no sum includes."


def as_json(savings: Savings, by: str | None = None) -> Json:
    rows = {"by": by, "rows": [{"name": name, **_row(row)} for name, row in savings.by(by).items()]} if by else {}
    return {
        **_row(savings.total),
        "hidden_rounds": savings.hidden_rounds,
        "cache_hit_rate": savings.cache_hit_rate,
        "retrieval_rate": savings.retrieval_rate,
        "interceptor_failures": savings.failures,
        "left_alone": savings.left_alone,
        "nothing_shortened": savings.saved_nothing,
        "requests_without_price": savings.unpriced,
        "requests_without_usage": savings.unmetered,
        **rows,
        "notes": list(notes(savings)),
    }


def _net(row: Row) -> list[str]:
    dollars = row.dollars.net if row.dollars else None
    return [number(row.tokens.net), money(dollars), percent((row.dollars or row.tokens).share)]


def _row(row: Row) -> Json:
    counts = {"requests": row.requests, "results_shortened": row.results, "results_retrieved": row.retrieved}
    return {**counts, "tokens": _account(row.tokens, None), "usd": row.dollars and _account(row.dollars, 6)}


def _account(account: Account, digits: int | None) -> Json:
    amounts = {"net": account.net, "removed": account.removed, **account.costs, "billed": account.billed}
    share = account.share if account.billed else None
    return {name: round(amount, digits) for name, amount in amounts.items()} | {"net_share": share}
