"""An original against what was sent for it: shared by mitmweb, the terminal and the HTML report."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from headroom.cache.compression_store import LIBRARY, CompressionStore, proxy_owner
from headroom.cache.journal import Shortened
from headroom.cache.ledger import Ledger
from headroom.cache.tables import Table, ledger_table, originals_table
from headroom.ccr.alignment import Change, align
from headroom.ccr.engine import view_key
from headroom.ccr.pieces import pieces_of
from headroom.ccr.results import decision_of
from headroom.config import HeadroomConfig
from headroom.jsontext import Json
from headroom.printable import one_line, printable
from headroom.proxy.history import Decision

GONE = "This text is not in the store: it has expired, was evicted or purged, or was never stored."
LEGEND = {
    Change.CHANGED: "left out of the original, or written by Headroom",
    Change.REFORMATTED: "sent in another form",
    Change.TRIMMED: "sent in part",
}

_KEY_DIGITS = 32
_SIGNS = {Change.KEPT: " ", Change.REFORMATTED: "~", Change.TRIMMED: "*"}


class Run(NamedTuple):
    """Lines of the original, and what stands for them."""

    original: Sequence[str]
    sent: Sequence[str]
    change: Change

    @property
    def kept(self) -> bool:
        return self.change is Change.KEPT


@dataclass(frozen=True)
class Comparison:
    """A text is None where it can no longer be had."""

    tool: str
    interceptor: str
    hash: str
    before: int
    after: int
    original: str | None = None
    sent: str | None = None

    @classmethod
    def of(cls, tool: str, decision: Decision, original: str | None) -> Self:
        sizes = decision.tokens_before, decision.tokens_after
        return cls(tool, " + ".join(decision.interceptors), decision.hash or "", *sizes, original, decision.text)

    @property
    def title(self) -> str:
        sizes = f"{self.before:,} -> {self.after:,} tokens" if self.before else ""
        return one_line(" | ".join(filter(None, (self.tool, self.interceptor, self.hash or "no marker", sizes))))

    def is_longer_than(self, limit: int) -> bool:
        return max(len(self.original or ""), len(self.sent or "")) > limit

    def runs(self, limit: int | None = None) -> list[Run]:
        """Both texts, printable, with JSON cut into its records. Past `limit` characters, runs show their start."""
        if self.original is None or self.sent is None:  # nothing is marked, since nothing is known
            runs = [Run(_lines([_printable(self.original)]), _lines([_printable(self.sent)]), Change.KEPT)]
        else:
            original, sent = pieces_of(_printable(self.original), _printable(self.sent))
            runs = [
                Run(_lines(original[n] for n in block.original), _lines(sent[n] for n in block.sent), block.change)
                for block in align(original, sent)
            ]
        if limit is None or not self.is_longer_than(limit):
            return runs
        return list(_abridged(runs, limit))

    def lines(self) -> Iterator[str]:
        """Both texts, one after the other. Each line of theirs is indented, so none can pass for a heading."""
        runs = self.runs()
        changes = {run.change for run in runs}
        others = "".join(f", {_SIGNS[each]} {LEGEND[each]}" for each in LEGEND if each in _SIGNS and each in changes)
        yield f"Sent to the model (+ written by Headroom{others})"
        yield from (f"{_SIGNS.get(run.change, '+')} {line}" for run in runs for line in run.sent)
        yield ""
        yield f"Original (- left out{others})"
        yield from (f"{_SIGNS.get(run.change, '-')} {line}" for run in runs for line in run.original)


def _printable(text: str | None) -> str:
    return printable(GONE if text is None else text.replace("\r\n", "\n"))


def _lines(pieces: Iterable[str]) -> list[str]:
    return [line for piece in pieces for line in piece.split("\n")]


def _abridged(runs: Sequence[Run], limit: int) -> Iterator[Run]:
    """Short runs stay whole and long ones share the rest, so that a view's last rows still stand beside theirs."""
    sizes = sorted(max(_size(run.original), _size(run.sent)) for run in runs)
    room = share = limit
    for done, size in enumerate(sizes):
        share = room // (len(sizes) - done)
        room -= min(size, share)
    for run in runs:
        yield Run(_start(run.original, share), _start(run.sent, share), run.change)


def _size(lines: Sequence[str]) -> int:
    return sum(map(len, lines)) + len(lines)


def _start(lines: Sequence[str], room: int) -> Sequence[str]:
    if _size(lines) <= room:
        return lines
    start = "\n".join(lines)[:room].split("\n")
    if len(start) > 1:
        start.pop()  # it was cut
    return [*start, f"[{_size(lines) - _size(start):,} more characters]"]


class Archive:
    """Reads one proxy user's results from the store. Every method may raise StoreError."""

    def __init__(
        self, config: HeadroomConfig, user: str = "", *, ledger: Table | None = None, originals: Table | None = None
    ) -> None:
        """A table given replaces the store's."""
        self._table = ledger or ledger_table(config)
        self._ledger = Ledger(self._table)
        self._originals = CompressionStore(originals or originals_table(config))
        self._owners = [proxy_owner(user)] if user else [proxy_owner(""), LIBRARY]

    def comparison(self, result: Shortened) -> Comparison:
        """One original can have several views, as when a file is read twice."""
        texts = self.original(result.hash), self.sent(result.key)
        return Comparison(result.tool, result.interceptor, result.hash, result.before, result.after, *texts)

    def views(self, hash_: str, journalled: Iterable[Shortened]) -> list[Comparison]:
        """Each different view of an original, oldest first. The journal knows all that the proxy has sent."""
        original = self.original(hash_)
        tools: dict[str, str] = {}  # by ledger key
        for owner in self._owners:
            if link := self._entry(view_key(owner, hash_)):
                tools[link["key"]] = link["tool"]
        if original is None and not tools:
            return []  # the journal also lists other users' results
        for result in journalled:
            tools.setdefault(self._whole(result.key), result.tool)
        views: dict[str | None, Comparison] = {}
        for key, tool in tools.items():
            if entry := self._entry(key):
                view = Comparison.of(tool, decision_of(entry), original)
                views.setdefault(view.sent, view)
        return list(views.values()) or [Comparison("", "", hash_, 0, 0, original)]

    def hashes(self, start: str) -> list[str]:
        return self._originals.hashes_starting_with(start, self._owners)

    def original(self, hash_: str) -> str | None:
        return self._originals.get(hash_, self._owners)

    def sent(self, key: str) -> str | None:
        return decision_of(self._entry(self._whole(key))).text

    def _whole(self, key: str) -> str:
        """Version 0.1 wrote only the first half of a key into its journal."""
        if len(key) >= _KEY_DIGITS:
            return key
        return next(iter(self._table.starting_with(key, 1)), key)

    def _entry(self, key: str) -> Json:
        found = self._ledger.read([key])
        if found.error:
            raise found.error
        return found.entries.get(key, {})
