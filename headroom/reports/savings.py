"""The figures of a report, added up from journal records."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date, timedelta

from headroom.cache.journal import Record, Shortened
from headroom.ccr.balance import dollars, tokens
from headroom.printable import one_line
from headroom.reports import days, words
from headroom.reports.stakes import Stakes
from headroom.reports.tally import UNKNOWN, Fold, Labels, Marked, Retrieval, Row, Tally, largest, tally

BY_REQUEST = ("day", "client", "model", "conversation", "project")
BY_RESULT = ("tool", "interceptor")

_SWITCH = "HEADROOM_SUBSCRIPTIONS=1"
_MOSTLY = 0.9
_OF_TRAFFIC = {"it": "the traffic", "its": "the traffic's"}


class Savings:
    """`replayed` says that the records are of what would have been sent."""

    def __init__(self, records: Iterable[Record] = (), replayed: bool = False) -> None:
        self.replayed = replayed
        self.total = Row()
        self.stakes: defaultdict[str, Stakes] = defaultdict(Stakes)  # by client
        self.last_seen: dict[str, float] = {}  # by client
        self.started: dict[str, Labels] = {}  # by conversation
        self.folds: list[Fold] = []  # the newest first
        self.largest: list[Shortened] = []
        self.retrieved: dict[str, Shortened] = {}  # by hash
        self._rows: defaultdict[str, defaultdict[str, Row]] = defaultdict(lambda: defaultdict(Row))
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._sought: dict[str, list[Retrieval]] = {}  # of results that have not come up yet, by hash

        self.retrievals = self._counts["retrievals"]  # by hash
        self.left_alone = self._counts["left_alone"]  # by reason
        self.saved_nothing = self._counts["saved_nothing"]
        self.failures = self._counts["failures"]  # by interceptor
        self.unpriced = self._counts["unpriced"]  # requests, by model
        # "hidden_rounds", "refreshes", "returns" (to a cache that they kept), "unmetered" (replies with no usage),
        # and "undivided" (requests recorded without their parts).
        self.counts = self._counts["totals"]
        self.add(tally(records))

    def add(self, earlier: Tally) -> None:
        """Later days come first, so that a retrieval is known by the time that its result comes up."""
        for by, rows in earlier.rows.items():
            for name, row in rows.items():
                self._rows[by][name].add(row)
        for row in earlier.rows.get("client", {}).values():
            self.total.add(row)
        for what, counts in earlier.counts.items():
            self._counts[what].update(counts)
        for client, stakes in earlier.stakes.items():
            self.stakes[client].merge(stakes)
        self.last_seen = earlier.last_seen | self.last_seen
        self.started |= earlier.started
        self.folds += sorted(earlier.folds, key=lambda fold: -fold.time)
        self.largest = largest([*self.largest, *earlier.largest])
        for retrieval in earlier.retrievals:
            self._sought.setdefault(retrieval.hash, []).append(retrieval)
        candidates = [each for each in earlier.marked if each.result.hash in self._sought]
        for marked in sorted(candidates, key=lambda each: -each.time):
            self._claim_retrievals(marked)

    def _claim_retrievals(self, marked: Marked) -> None:
        """Many results can have one original. A retrieval is of the latest before it in its own conversation."""
        result = marked.result
        own = []
        others = []
        for each in self._sought[result.hash]:
            if each.time >= marked.time and marked.conversation in (each.labels.conversation, UNKNOWN):
                own.append(each)
            else:
                others.append(each)
        self._sought[result.hash] = others
        if own:
            self._count_retrieved(result, own[0].labels)

    def _count_retrieved(self, result: Shortened, labels: Labels) -> None:
        self.retrieved[result.hash] = result
        self.total.retrieved += 1
        for by, name in {**labels._asdict(), "tool": result.tool, "interceptor": result.interceptor}.items():
            self._rows[by][name or UNKNOWN].retrieved += 1

    @property
    def others_retrieved(self) -> int:
        """Results that were retrieved and not shortened, such as folded ones."""
        return len({(each.labels.conversation, each.hash) for sought in self._sought.values() for each in sought})

    @property
    def cache_hit_rate(self) -> float | None:
        return ratio(self.counts["cache_read"], self.counts["prompt"])

    @property
    def retrieval_rate(self) -> float | None:
        return ratio(self.total.retrieved, self.total.results)

    @property
    def answered(self) -> int:
        return self.total.priced + self.unpriced.total() + self.counts["unmetered"]

    @property
    def mostly_priced(self) -> bool:
        """Whether the money can stand for all of the traffic."""
        enough_tokens = self.counts["unpriced_tokens"] <= (1 - _MOSTLY) * self.counts["prompt"]
        return enough_tokens and self.total.priced >= _MOSTLY * self.answered

    @property
    def did_nothing(self) -> bool:
        return not self.total.results and not self.total.net

    @property
    def barred(self) -> int:
        """Requests that were left alone for their subscription login."""
        return sum(count for reason, count in self.left_alone.items() if _SWITCH in reason)

    def by(self, what: str) -> dict[str, Row]:
        """Periods in their order, conversations and projects with the largest bill first, and the rest by saving."""
        if what in ("day", "week"):
            periods: defaultdict[str, Row] = defaultdict(Row)
            for hour, row in self.by("hour").items():
                day = date.fromisoformat(hour.split()[0])
                periods[str(day if what == "day" else day - timedelta(day.weekday()))].add(row)
            return dict(periods)
        rows = sorted(self._rows[what].items(), key=lambda item: item[0])
        if what != "hour":
            sizes = {name: row.billed if what in ("conversation", "project") else row.net for name, row in rows}
            rows.sort(key=lambda item: (-dollars(sizes[item[0]]), -tokens(sizes[item[0]])))
        return dict(rows)


def of_journal(since: float = 0.0) -> Savings:
    """Raises StoreError."""
    savings = Savings()
    for day in days.tallies(since):
        savings.add(day)
    return savings


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole > 0 else None


def share(row: Row) -> float | None:
    """The net saving, of the bill that there would have been. In tokens where nothing has a price."""
    measure = dollars if row.priced else tokens
    return ratio(measure(row.net), measure(row.billed + row.net)) if row.billed else None


def summary(records: Iterable[Record]) -> str:
    """One sentence. Where nothing was shortened, it says why."""
    savings = Savings(records)
    total = savings.total
    if not total.requests:
        return "Headroom saw no requests to a model."
    requests = words.counted(total.requests, "request")
    if not total.results and not any(map(total.lines.get, ("views", "folded_results", "refreshes_sent"))):
        return one_line(f"Headroom shortened nothing in {requests}{_why_nothing(savings)}.")
    done = f"Headroom shortened {words.counted(total.results, 'result')} in {requests}"
    if savings.folds:
        done += f", folded {sum(each.fold.results for each in savings.folds):,} old ones"
    if not total.billed:
        return f"{done}. The provider reported no usage, so the saving is unknown."
    return f"{done}, and {verdict(savings)}."


def _why_nothing(savings: Savings) -> str:
    reasons = savings.left_alone or savings.saved_nothing
    if not reasons:
        return ""
    # A reason speaks of one request: "it holds no tool results", "its body is not JSON".
    subject, _, rest = reasons.most_common(1)[0][0].partition(" ")
    return f", since {_OF_TRAFFIC.get(subject, subject)} {rest}".rstrip()


def verdict(savings: Savings) -> str:
    """What follows "Headroom", such as "saved about $1.20 (12.0% of the bill)"."""
    total = savings.total
    would = "would have " if savings.replayed else ""
    if savings.did_nothing and savings.barred:
        return f"is off for subscription logins: set {_SWITCH} if your vendor's terms allow it"
    if savings.did_nothing and (total.billed or savings.left_alone):
        return f"{would}changed nothing{_why_nothing(savings)}"
    if not total.billed:
        return "has no usage figures to work out a saving from"
    net = dollars(total.net) if total.priced else tokens(total.net)
    size = words.money(abs(net)) if total.priced else f"{words.number(abs(net))} tokens"
    amount = f"{would}saved about {size}" if net >= 0 else f"{would}cost about {size} extra"
    percent = words.percent(abs(share(total) or 0))
    if not total.priced:
        return f"{amount} ({percent} of all tokens); no price is known for this traffic"
    if savings.mostly_priced:
        return f"{amount} ({percent} of the bill)"
    return f"{amount} on {total.priced:,} of {savings.answered:,} requests; the others have no known price"
