"""An original against what was sent for it: shared by mitmweb, the terminal and the HTML report."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from headroom.cache.compression_store import LIBRARY, proxy_owner
from headroom.ccr.engine import Engine, view_key
from headroom.ccr.results import decision_of
from headroom.proxy.history import Shown

# Control characters other than tab and line feed, those that reorder text, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MATCHED_LINES = 5_000  # matching takes quadratic time at worst


class Run(NamedTuple):
    """Lines that both texts have, or lines of the original and what stands for them."""

    original: Sequence[str]
    sent: Sequence[str]

    @property
    def same(self) -> bool:
        return self.original == self.sent


@dataclass(frozen=True)
class Comparison:
    """A text is None where the store no longer has it."""

    tool: str
    interceptors: Sequence[str]
    hash: str
    before: int
    after: int
    original: str | None = None
    sent: str | None = None

    @classmethod
    def of(cls, shown: Shown) -> "Comparison":
        decision, result = shown.decision, shown.result
        sizes = decision.tokens_before, decision.tokens_after
        return cls(result.call.name, decision.interceptors, decision.hash or "", *sizes, result.text, decision.text)

    @property
    def title(self) -> str:
        sizes = f"{self.before:,} -> {self.after:,} tokens"
        parts = [self.tool or "unknown tool", " + ".join(self.interceptors), self.hash or "no marker", sizes]
        return one_line(" | ".join(parts))

    def runs(self) -> list[Run]:
        """Both texts in full, made printable."""
        original, sent = (printable(text or "").split("\n") for text in (self.original, self.sent))
        if max(len(original), len(sent)) > _MATCHED_LINES:
            return [Run(original, sent)]
        edits = difflib.SequenceMatcher(None, original, sent).get_opcodes()
        return [Run(original[start:end], sent[first:last]) for _, start, end, first, last in edits]

    def diff(self) -> Iterator[str]:
        """Every line: after "-" if it was left out, after "+" if Headroom wrote it."""
        for run in self.runs():
            if run.same:
                yield from (f"  {line}" for line in run.sent)
            else:
                yield from (f"+ {line}" for line in run.sent)
                yield from (f"- {line}" for line in run.original)


def printable(text: str) -> str:
    """Text that cannot act on a terminal: an escape character reads \\x1b."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def stored(engine: Engine, hash_: str, owner: str = proxy_owner("")) -> Comparison | None:
    """The first view made of an original. Raises StoreError."""
    original = engine.originals.get(hash_, [owner, LIBRARY])
    for each in (owner, LIBRARY):
        link = engine.ledger.read([view_key(each, hash_)])
        if link.error:
            raise link.error
        for view in link.entries.values():
            for decision in map(decision_of, engine.ledger.read([view["key"]]).entries.values()):
                sizes = decision.tokens_before, decision.tokens_after
                return Comparison(view["tool"], decision.interceptors, hash_, *sizes, original, decision.text)
    return None if original is None else Comparison("", (), hash_, 0, 0, original)
