"""The sums of a set of journal records, such as one day's."""

import functools
import heapq
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple, Self

from msgspec import Struct

from headroom.cache.journal import Folded, Record, Shortened
from headroom.ccr import balance
from headroom.ccr.balance import Amount
from headroom.reports.stakes import Stakes

UNKNOWN = "unknown"
LISTED = 8  # results, in each list of them
_ANSWERED = (101, 200)  # a WebSocket, or a reply
_SLOT_S = 900  # every time zone's hours begin on a quarter


class Labels(NamedTuple):
    """The rows in which a request counts."""

    hour: str  # local, as 2026-12-31 14:00
    client: str
    model: str
    project: str
    conversation: str


class Row(Struct, array_like=True, gc=False):
    """A set of requests, or of results. A set of results has only the line of views."""

    requests: int = 0
    priced: int = 0  # how many of those have usage and a price; for results, anything above 0 says that some do
    results: int = 0  # that were shortened
    retrieved: int = 0  # how many of those
    lines: dict[str, complex] = {}  # as in `balance`

    @property
    def net(self) -> Amount:
        return balance.net(self.lines)

    @property
    def billed(self) -> Amount:
        return balance.billed(self.lines)

    def add(self, other: Self) -> None:
        self.requests += other.requests
        self.priced += other.priced
        self.results += other.results
        self.retrieved += other.retrieved
        lines = self.lines
        for name, amount in other.lines.items():
            lines[name] = lines.get(name, 0j) + amount


class Fold(Struct, array_like=True, gc=False):
    time: float
    labels: Labels
    fold: Folded


class Marked(Struct, array_like=True, gc=False):
    """A shortened result, and where it came up."""

    time: float
    conversation: str
    result: Shortened


class Retrieval(Struct, array_like=True, gc=False):
    time: float
    labels: Labels
    hash: str


class Tally(Struct):
    """It holds plain data alone, so that it can be stored."""

    rows: dict[str, dict[str, Row]]  # by what they are grouped by, and by name
    counts: dict[str, dict[str, int]]  # by what they count, and by name
    stakes: dict[str, Stakes]  # by client
    last_seen: dict[str, float]  # by client
    started: dict[str, Labels]  # by conversation: those of its first request
    folds: list[Fold]
    retrievals: list[Retrieval]
    largest: list[Shortened]
    marked: list[Marked]  # those that have a hash, and so can be retrieved


def removed(result: Shortened) -> int:
    return result.before - result.after


def largest(results: Iterable[Shortened]) -> list[Shortened]:
    """The same view of the same original is listed once."""
    candidates = heapq.nlargest(10 * LISTED, results, key=removed)
    return list({(each.hash or each.name or each.key, each.before, each.after): each for each in candidates}.values())[
        :LISTED
    ]


def tally(records: Iterable[Record]) -> Tally:
    adder = _Adder()
    groups: defaultdict[tuple[float, str, str, str, str], list[Record]] = defaultdict(list)
    for record in records:
        conversation = record.session or record.conversation
        groups[record.time // _SLOT_S, record.client, record.model, record.project, conversation].append(record)
    hours: defaultdict[tuple[str, ...], list[Record]] = defaultdict(list)
    # A side request states no project, but its conversation does.
    projects = {conversation: project for *_, project, conversation in groups if project and conversation}
    for (slot, client, model, project, conversation), members in groups.items():
        hours[_hour(slot), client, model, project or projects.get(conversation, ""), conversation] += members
    for key, members in hours.items():
        adder.add(Labels(*(name or UNKNOWN for name in key)), members)
    return adder.finish()


@functools.lru_cache(maxsize=128)
def _hour(slot: float) -> str:
    return time.strftime("%Y-%m-%d %H:00", time.localtime(slot * _SLOT_S))


class _Adder:
    def __init__(self) -> None:
        self._rows: defaultdict[str, defaultdict[str, Row]] = defaultdict(lambda: defaultdict(Row))
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._stakes: defaultdict[str, Stakes] = defaultdict(Stakes)
        self._last_seen: defaultdict[str, float] = defaultdict(float)
        self._started: dict[str, Labels] = {}
        self._folds: list[Fold] = []
        self._retrievals: list[Retrieval] = []
        self._results: dict[str, Marked] = {}  # by key; a request that is tried again lists its results again
        self._cuts: balance.Cuts = defaultdict(complex)

    def add(self, labels: Labels, records: list[Record]) -> None:
        """All of these records have the same labels."""
        known = len(self._results)
        for record in records:
            for result in record.shortened:
                if result.key not in self._results:
                    self._results[result.key] = Marked(record.time, labels.conversation, result)
        row = self._book(labels, records)
        row.results = len(self._results) - known
        for by, name in zip(Labels._fields, labels, strict=True):
            self._rows[by][name].add(row)
        if row.requests:
            latest = max([record.time for record in records if not record.refresh])
            self._last_seen[labels.client] = max(self._last_seen[labels.client], latest)
        self._started[labels.conversation] = min(labels, self._started.get(labels.conversation, labels))  # by hour

    def _book(self, labels: Labels, records: list[Record]) -> Row:
        lines: balance.Lines = defaultdict(complex)
        row = Row(lines=lines)
        cache_read = prompt = undivided = 0
        for record in records:
            size = 0
            for usage in record.rounds:
                size += usage.input + usage.cache_read + usage.cache_write
                cache_read += usage.cache_read
            prompt += size
            rates = balance.book(record, lines, self._cuts) if size or balance.has_usage(record) else None
            if rates and (record.held or record.refresh):
                self._stakes[labels.client].add(record, rates)
            if record.refresh:
                continue
            row.requests += 1
            if rates:
                row.priced += 1
            else:
                self._note_unpriced(labels, record, size)
            if record.definition and size and not record.held:
                undivided += 1
            is_plain = len(record.rounds) == 1 and not (record.retrieved or record.fold or record.kept_warm)
            if record.reason or record.failures or not is_plain:
                self._note_events(labels, record)
        refreshes = len(records) - row.requests
        self._counts["totals"].update(cache_read=cache_read, prompt=prompt, undivided=undivided, refreshes=refreshes)
        return row

    def _note_unpriced(self, labels: Labels, record: Record, size: int) -> None:
        if balance.has_usage(record):
            self._counts["unpriced"][labels.model] += 1
            self._counts["totals"]["unpriced_tokens"] += size
        elif record.status in _ANSWERED:
            self._counts["totals"]["unmetered"] += 1

    def _note_events(self, labels: Labels, record: Record) -> None:
        if record.reason:
            self._counts["left_alone" if record.left_alone else "saved_nothing"][record.reason] += 1
        for name, count in record.failures.items():
            self._counts["failures"][name] += count
        self._counts["totals"]["returns"] += record.kept_warm
        self._counts["totals"]["hidden_rounds"] += len(record.rounds[1:])
        for hash_ in record.retrieved:
            self._counts["retrievals"][hash_] += 1
            self._retrievals.append(Retrieval(record.time, labels, hash_))
        if record.fold and record.rounds:
            self._folds.append(Fold(record.time, labels, record.fold))

    def finish(self) -> Tally:
        results = [each.result for each in self._results.values()]
        kinds = Counter(map(attrgetter("tool", "interceptor"), results))
        for kind in dict.fromkeys([*kinds, *self._cuts]):
            saved = self._cuts[kind]
            row = Row(priced=int(balance.dollars(saved) != 0), results=kinds[kind], lines={"views": saved})
            for by, name in zip(("tool", "interceptor"), kind, strict=True):
                self._rows[by][name or UNKNOWN].add(row)
        return Tally(
            rows={by: dict(rows) for by, rows in self._rows.items()},
            counts={what: dict(counter) for what, counter in self._counts.items()},
            stakes=dict(self._stakes),
            last_seen=dict(self._last_seen),
            started=self._started,
            folds=self._folds,
            retrievals=self._retrievals,
            largest=largest(results),
            marked=[each for each in self._results.values() if each.result.hash],
        )
