"""An original against what was sent for it: shared by mitmweb, the terminal and the HTML report."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from headroom.cache.compression_store import LIBRARY, CompressionStore, proxy_owner
from headroom.cache.ledger import Ledger
from headroom.cache.tables import ledger_table, originals_table
from headroom.ccr.engine import view_key
from headroom.ccr.results import decision_of
from headroom.config import HeadroomConfig
from headroom.jsontext import Json
from headroom.printable import one_line, printable
from headroom.proxy.history import Decision

GONE = "This text is not in the store: it has expired, was evicted or purged, or was never stored."

_GUTTER = re.compile(r" {0,8}\d{1,7}(?:[\t→]|[:|.] )")
_AFTER_ESCAPED_BREAK = re.compile(r"(?<=\\n)")
_LONG_LINE = 1_000  # probably a whole output inside a JSON string
_MATCHED_PAIRS = 20_000_000  # of lines; matching takes quadratic time at worst


class Run(NamedTuple):
    """Lines of the original, and what stands for them."""

    original: Sequence[str]
    sent: Sequence[str]
    kept: bool  # the same lines on both sides, line numbers aside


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

    def runs(self) -> list[Run]:
        """Both texts in full, made printable."""
        original, sent = _lines(self.original), _lines(self.sent)
        if self.original is None or self.sent is None or len(original) * len(sent) > _MATCHED_PAIRS:
            return [Run(original, sent, kept=True)]  # nothing is marked, since nothing is known
        matcher = difflib.SequenceMatcher(None, list(map(_bare, original)), list(map(_bare, sent)))
        return [Run(original[a:b], sent[c:d], edit == "equal") for edit, a, b, c, d in matcher.get_opcodes()]

    def lines(self) -> Iterator[str]:
        """Both texts, one after the other. Each line of theirs is indented, so none can pass for a heading."""
        runs = self.runs()
        yield "Sent to the model (+ marks what Headroom wrote or changed)"
        yield from (f"{' ' if run.kept else '+'} {line}" for run in runs for line in run.sent)
        yield ""
        yield "Original (- marks what was left out or changed)"
        yield from (f"{' ' if run.kept else '-'} {line}" for run in runs for line in run.original)


def _lines(text: str | None) -> list[str]:
    lines = printable(GONE if text is None else text.replace("\r\n", "\n")).removesuffix("\n").split("\n")
    return [part for line in lines for part in (_AFTER_ESCAPED_BREAK.split(line) if len(line) > _LONG_LINE else [line])]


def _bare(line: str) -> str:
    return line[gutter.end() :] if (gutter := _GUTTER.match(line)) else line


class Archive:
    """Reads one proxy user's results from the store. Every method may raise StoreError."""

    def __init__(self, config: HeadroomConfig, user: str = "") -> None:
        self._ledger = Ledger(ledger_table(config))
        self._originals = CompressionStore(originals_table(config))
        self._owners = [proxy_owner(user)] if user else [proxy_owner(""), LIBRARY]

    def comparison(self, hash_: str) -> Comparison | None:
        """With the first view that was made of this original."""
        original = self.original(hash_)
        for owner in self._owners:
            if (link := self._entry(view_key(owner, hash_))) and (entry := self._entry(link["key"])):
                return Comparison.of(link["tool"], decision_of(entry), original)
        return None if original is None else Comparison("", "", hash_, 0, 0, original)

    def original(self, hash_: str) -> str | None:
        return self._originals.get(hash_, self._owners)

    def sent(self, key: str) -> str | None:
        return decision_of(self._entry(key)).text

    def _entry(self, key: str) -> Json:
        found = self._ledger.read([key])
        if found.error:
            raise found.error
        return found.entries.get(key, {})
