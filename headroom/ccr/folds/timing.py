"""When a request may bring a fold, and where the ledger holds it until a reply's record names it."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from headroom.cache.ledger import Ledger
from headroom.cache.tables import StoreError
from headroom.ccr.folds.choice import LEAST_FREED, RECENT_REPLIES, Candidate, costs_of
from headroom.ccr.folds.records import Fold
from headroom.ccr.reading import Reading
from headroom.ccr.replies import Reply
from headroom.ccr.walk import Walk
from headroom.jsontext import Json
from headroom.keys import digest
from headroom.text import notes

if TYPE_CHECKING:
    from headroom.ccr.conversation import Conversation

logger = logging.getLogger(__name__)

_SIDE_REQUESTS = ("compaction", "auxiliary")


@dataclass(frozen=True)
class FoldPlace:
    """After the last reply. Every request that follows that reply finds it, whatever the user's words are."""

    ledger: Ledger
    reading: Reading
    key: str

    @classmethod
    def of(cls, ledger: Ledger, reading: Reading, made: Reply) -> Self | None:
        position = len(reading.steps) - 1
        if position < 1 or reading.steps[position].from_model:
            return None
        return cls(ledger, reading, digest(reading.keys.trail(position), "fold", made.joined, *made.folds))

    def recorded(self) -> Fold | None:
        entry = self.ledger.read([self.key]).entries.get(self.key)
        return None if entry is None or self._is_revoked() else Fold.of(entry)

    def record(self, fold: Fold) -> Fold | None:
        """The fold that stands here now, which may be another instance's. None if there can be none."""
        if self._is_revoked():
            return None
        try:
            return Fold.of(self.ledger.record({self.key: fold.entry()})[self.key])
        except StoreError as error:
            logger.warning("Headroom cannot write to its store, so it does not fold: %s", error)
            return None

    def revoke(self) -> None:
        self.ledger.record_or_defer({self._revocation: {}})

    def _is_revoked(self) -> bool:
        return bool(self.ledger.read([self._revocation]).entries)

    @property
    def _revocation(self) -> str:
        return digest(self.key, "revoked")


def due_fold(
    conversation: "Conversation", walk: Walk, place: FoldPlace, may_try: Callable[[], bool], tool: Callable[[], Json]
) -> Fold | None:
    """The fold to make now, if any. `tool` gives the definition, for a conversation that is still without it."""
    reading = place.reading
    mends = _what_to_mend(conversation, walk)
    if not (mends or reading.at_users_turn) or not _is_ordinary(conversation, reading) or walk.owed:
        return None
    parts = (part for step in reading.steps for part in step.parts if part.kind == "reasoning")
    bound = any(conversation.wire.binds(part, conversation.model) for part in parts)
    if bound and not reading.at_users_turn:  # an open turn needs its reasoning
        return None
    if mends:
        fold: Fold | None = Fold(why=mends, drops_reasoning=bound, writes_out=conversation.traits.clears)
    else:
        fold = _paying_fold(conversation, walk, reading.recorded.replies, bound, tool)
    return fold if fold and may_try() else None


def _is_ordinary(conversation: "Conversation", reading: Reading) -> bool:
    """Compactions, side requests and warm-ups replay folds, and never make one."""
    request = conversation.request
    if conversation.caller.kind in _SIDE_REQUESTS or request.get("max_tokens") == 0 or request.get("compaction"):
        return False
    traits = conversation.traits
    return not (traits.pinned or traits.previous_reply or notes.asks_for_summary(reading.steps[-1].prompts))


def _what_to_mend(conversation: "Conversation", walk: Walk) -> str:
    """A reason to edit the history whether or not that pays."""
    if conversation.traits.clears and walk.refers:  # the provider may now clear what a reference points at
        return "clearing"
    return "tool" if conversation.unmended else ""


def _paying_fold(
    conversation: "Conversation", walk: Walk, replies: Mapping[int, Reply], bound: bool, tool: Callable[[], Json]
) -> Fold | None:
    config = conversation.engine.config
    if not config.folds or config.profile == "lossless" or conversation.hold or conversation.traits.no_hiding:
        return None
    if conversation.traits.stored:  # the next request might name this reply, and bring no original with it
        return None
    if not conversation.cache_seconds or walk.position <= 2 * RECENT_REPLIES:
        return None
    # A tool that is declared now forfeits the shared prefix, so the fold has to make up for that too.
    waits = conversation.tool_waits
    if conversation.definition is None and not (waits and conversation.cold):
        return None
    # While the cache is warm, what stands before the last fold's reach is still in it, and is worth leaving so.
    after = -1 if conversation.cold else conversation.settled_step
    candidate = Candidate(conversation.engine, walk, drops_reasoning=bound, after=after)
    if not candidate.frees(LEAST_FREED + (conversation.shared if waits else 0)):
        return None
    model = conversation.model
    host = conversation.caller.host
    assume = bool(config.cache_minutes)
    costs = costs_of(model, host, conversation.now, walk.sizes.prompt, conversation.cache_seconds, assume)
    if costs is None:
        return None
    if not conversation.cold and not candidate.has_paid_for_itself(costs, _stays_cached(conversation, walk, replies)):
        return None
    candidate.learn()
    return candidate.fold(conversation.cold or "carried", tool() if waits else None)


def _stays_cached(conversation: "Conversation", walk: Walk, replies: Mapping[int, Reply]) -> int:
    """The tokens that a fold in a warm cache leaves in place: the prefix, and the history up to the last fold's reach.

    A provider may not keep that part apart. If an earlier fold has shown so, only the prefix counts.
    """
    sizes = walk.sizes
    made = [(fold, before, replies.get(before)) for fold, before in conversation.in_force]
    for fold, _, reply in made[1:]:
        if fold.why == "carried" and reply and reply.read <= sizes.prefix:
            return sizes.prefix
    if conversation.settled_step < 0:
        return sizes.prefix
    _, before, reply = made[-1]
    recent = sizes.tokens(sizes.chars_after[before - 1] - sizes.chars_after[conversation.settled_step])
    return max(sizes.prefix, reply.prompt - recent) if reply else sizes.prefix
