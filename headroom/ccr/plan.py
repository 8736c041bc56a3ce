"""All that decides how one request's history is forwarded."""

import bisect
import functools
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from headroom.ccr.folds.records import Fold
from headroom.ccr.replies import Reply
from headroom.jsontext import Json


class Terms(NamedTuple):
    """Two requests with equal terms forward their common steps alike."""

    has_tool: bool = True
    offers: bool = False  # our tool is deferred, so the history must offer it
    restores: bool = True  # hidden rounds are put back
    joined: str = ""
    folds: tuple[str, ...] = ()


class InForce(NamedTuple):
    fold: Fold
    before: int  # the position from which it changes nothing


@dataclass(kw_only=True)
class Plan:
    keys: Callable[[int], Sequence[str]]  # of a step's outputs
    terms: Terms = field(default_factory=Terms)
    model: str = ""
    request: Json = field(default_factory=dict)
    folds: Sequence[InForce] = ()
    start: int = 0  # steps before this one go as the client has them
    replies: Mapping[int, Reply] = field(default_factory=dict)
    values: Mapping[str, Json] = field(default_factory=dict)
    newest: int = 0  # the position of the client's last step
    adopts: bool = True  # no step has been forwarded before
    decides: bool = True  # results that have no form yet get one
    can_retrieve: bool = True
    can_refer: bool = True
    program_tools: Container[str] = ()

    def reply_at(self, position: int) -> Reply | None:
        return self.replies.get(position) if position >= self.start else None

    def is_undecided(self, position: int) -> bool:
        """Whether a result here that has no entry has never been forwarded in its present form."""
        if not self.decides:
            return False
        # Each result before a reply that we relayed has an entry, unless the client has since changed its text.
        reply = self.replies.get(position + 1)
        return self.adopts or position == self.newest or (reply is not None and not reply.alone)

    def had_tool(self, position: int) -> bool:
        """Whether the request that first held this step had our tool. If not, its results never get a marker."""
        reply = self.replies.get(position + 1)
        if reply is None and position < self.newest:
            later = self._recorded[bisect.bisect(self._recorded, position) :][:1]
            reply = self.replies[later[0]] if later else None
        return self.terms.has_tool and (reply is None or reply.has_tool)

    def folds_over(self, position: int) -> list[Fold]:
        return [each.fold for each in self.folds if position < each.before]

    @functools.cached_property
    def _recorded(self) -> list[int]:
        return sorted(self.replies)
