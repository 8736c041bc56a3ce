"""Adds up journal records."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from headroom.cache.journal import Cut, Record, Shortened
from headroom.printable import one_line
from headroom.providers import prices
from headroom.reports import words
from headroom.reports.balance import COSTS, Balance, balance

UNKNOWN = "unknown"
BY_REQUEST: dict[str, Callable[[Record], str]] = {
    "day": lambda record: time.strftime("%Y-%m-%d", time.localtime(record.time)),
    "client": lambda record: record.client,
    "model": lambda record: record.model,
}
BY_RESULT: dict[str, Callable[[Cut | Shortened], str]] = {
    "tool": lambda each: each.tool,
    "interceptor": lambda each: each.interceptor,
}


@dataclass
class Account:
    """In dollars, or in tokens."""

    billed: float = 0.0
    removed: float = 0.0
    costs: dict[str, float] = field(default_factory=lambda: dict.fromkeys(COSTS, 0.0))

    @property
    def net(self) -> float:
        return self.removed - sum(self.costs.values())

    @property
    def share(self) -> float | None:
        """Of the bill that there would have been."""
        return _ratio(self.net, self.billed + self.net)

    def add(self, one: Balance, replayed: bool) -> None:
        self.removed += sum(one.removed)
        for name, cost in one.costs.items():
            self.costs[name] += cost
        # A replayed record holds the usage without Headroom.
        self.billed += one.billed - (one.net if replayed else 0)


@dataclass
class Row:
    """A set of requests, or of results. A set of results has no costs."""

    requests: int = 0
    results: int = 0  # that were shortened
    retrieved: int = 0  # how many of those
    tokens: Account = field(default_factory=Account)
    dollars: Account | None = None  # None while nothing in it has a price


class Savings:
    def __init__(self, records: Iterable[Record] = (), replayed: bool = False) -> None:
        self.replayed = replayed
        self.total = Row()
        self._rows: dict[str, dict[str, Row]] = {by: defaultdict(Row) for by in (*BY_REQUEST, *BY_RESULT)}
        self.results: dict[str, Shortened] = {}  # by key
        self.retrievals: Counter[str] = Counter()  # by hash
        self.left_alone: Counter[str] = Counter()  # by reason
        self.saved_nothing: Counter[str] = Counter()
        self.failures: Counter[str] = Counter()  # by interceptor
        self.unpriced: Counter[str] = Counter()  # requests, by model
        self.unmetered = 0  # replies that reported no usage
        self.hidden_rounds = 0
        self.timeline: list[tuple[float, float, float]] = []  # each request's time, net tokens and net dollars
        self._unretrieved: dict[str, list[Row]] = {}  # by hash: the rows that count the result
        self._cache_read = self._prompt = 0
        for record in records:
            self.add(record)

    @property
    def cache_hit_rate(self) -> float | None:
        return _ratio(self._cache_read, self._prompt)

    @property
    def retrieval_rate(self) -> float | None:
        return _ratio(self.total.retrieved, self.total.results)

    def by(self, what: str) -> dict[str, Row]:
        """Days in their order, and anything else with the largest saving first."""
        rows = sorted(self._rows[what].items())
        if what != "day":
            rows.sort(key=lambda item: (-(item[1].dollars or Account()).net, -item[1].tokens.net))
        return dict(rows)

    def add(self, record: Record) -> None:
        rows = [self.total, *(self._rows[by][name(record) or UNKNOWN] for by, name in BY_REQUEST.items())]
        for row in rows:
            row.requests += 1
        if record.reason:
            (self.left_alone if record.left_alone else self.saved_nothing)[record.reason] += 1
        self.failures.update(record.failures)
        self._count_results(record, rows)
        if any(usage.prompt for usage in record.rounds):
            self._settle(record, rows)
        elif record.status == 200 and not record.left_alone:
            self.unmetered += 1

    def _rows_of(self, each: Cut | Shortened) -> list[Row]:
        return [self._rows[by][name(each) or UNKNOWN] for by, name in BY_RESULT.items()]

    def _count_results(self, record: Record, rows: list[Row]) -> None:
        for result in record.shortened:
            if result.key not in self.results:
                self.results[result.key] = result
                self._unretrieved[result.hash] = counting = [*rows, *self._rows_of(result)]
                for row in counting:
                    row.results += 1
        for hash_ in record.retrieved:
            self.retrievals[hash_] += 1
            for row in self._unretrieved.pop(hash_, ()):
                row.retrieved += 1

    def _settle(self, record: Record, rows: list[Row]) -> None:
        self.hidden_rounds += len(record.rounds) - 1
        self._cache_read += sum(usage.cache_read for usage in record.rounds)
        self._prompt += sum(usage.prompt for usage in record.rounds)
        tokens = balance(record, [prices.TOKENS] * len(record.rounds))
        dollars = balance(record, rates) if (rates := prices.dollars(record)) else None
        if dollars is None:
            self.unpriced[record.model or UNKNOWN] += 1
        for row in rows:
            row.tokens.add(tokens, self.replayed)
            if dollars:
                row.dollars = row.dollars or Account()
                row.dollars.add(dollars, self.replayed)
        for index, cut in enumerate(record.cuts):
            for row in self._rows_of(cut):
                row.tokens.removed += tokens.removed[index]
                if dollars:
                    row.dollars = row.dollars or Account()
                    row.dollars.removed += dollars.removed[index]
        self.timeline.append((record.time, tokens.net, dollars.net if dollars else 0.0))


def summary(records: Iterable[Record]) -> str:
    """One sentence. Where nothing was shortened, it says why."""
    savings = Savings(records)
    total = savings.total
    if not total.requests:
        return "Headroom saw no requests to a model."
    requests = words.counted(total.requests, "request")
    if not total.tokens.removed and not total.results:
        reasons = savings.left_alone or savings.saved_nothing
        why = f", since {reasons.most_common(1)[0][0]}" if reasons else ""
        return one_line(f"Headroom shortened nothing in {requests}{why}.")
    done = f"Headroom shortened {words.counted(total.results, 'result')} in {requests}"
    if not total.tokens.billed:
        return f"{done}. The provider reported no usage, so the saving is unknown."
    return f"{done}, and {verdict(savings)}."


def verdict(savings: Savings) -> str:
    """Such as "saved about $1.20 (12.0% of the bill)"."""
    account = savings.total.dollars or savings.total.tokens
    if not account.billed and not account.removed:
        return "has no usage figures to work out a saving from"
    size = abs(account.net)
    amount = words.money(size) if savings.total.dollars else f"{words.number(size)} tokens"
    whole = "the bill" if savings.total.dollars else "all tokens"
    share = f" ({words.percent(abs(account.share))} of {whole})" if account.share is not None else ""
    would = "would have " * savings.replayed
    return f"{would}saved about {amount}{share}" if account.net >= 0 else f"{would}cost about {amount} extra{share}"


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole > 0 else None
