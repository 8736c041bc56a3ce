"""Decides what a fold takes, and whether it pays."""

from collections.abc import Sequence
from dataclasses import dataclass

from headroom.ccr.engine import Engine
from headroom.ccr.folds.records import Carried, Fold
from headroom.ccr.walk import Walk
from headroom.jsontext import Json
from headroom.providers import prices
from headroom.providers.prices import Rates
from headroom.proxy.history import Shown
from headroom.text import notes
from headroom.transforms.compression_summary import stub

RECENT_REPLIES = 12  # their results stay
# A young result is the likeliest to be wanted back. For a short one, or one that has been wanted before, a round would
# cost more than its stub has saved by then. So those stay for longer.
_PATIENT_REPLIES = 30
_SHORT_RESULT = 500  # tokens
LEAST_FREED = 5_000  # tokens; less is not worth the model's trouble
_STUB_TOKENS = 40
_USUAL_RESULT = 4_000  # tokens
_ROUND_WEIGHT = 1.5  # a retrieval costs the user time as well as money
_HOUR_S = 3600
_USUAL_RATES = Rates(input=1, cache_read=0.1, cache_write=1, cache_write_1h=1, output=5)


@dataclass(frozen=True)
class Costs:
    """Of one token of history."""

    read: float
    write: float


def costs_of(model: str, host: str, now: float, size: int, lifetime_s: int, assume: bool) -> Costs | None:
    """None if the model has no known price, unless the usual proportions are to be assumed."""
    known = prices.of_model(model, host, now, size)
    if known is None and not assume:
        return None
    rates = known.rates if known else _USUAL_RATES
    return Costs(rates.cache_read, rates.cache_write_1h if lifetime_s >= _HOUR_S else rates.cache_write)


def last_old_step(end: int) -> int:
    """In a history of `end` steps, the position of the last whose results may be folded."""
    return end - 2 * RECENT_REPLIES - 1


class Candidate:
    """The fold that could be made at the end of a walk. It leaves alone the steps up to position `after`."""

    def __init__(
        self, engine: Engine, walk: Walk, drops_reasoning: bool, with_media: bool = True, after: int = -1
    ) -> None:
        self._engine = engine
        self._walk = walk
        self._drops_reasoning = drops_reasoning
        self._with_media = with_media
        self._after = after
        self._sizes = walk.sizes
        self.results = self._choose()
        self._thoughts = walk.sizes.reasoning if drops_reasoning else []
        self.freed = sum(map(self._gain, self.results))
        self.reasoning = sum(tokens for _, tokens in self._thoughts)

    def frees(self, tokens: int) -> bool:
        return self.freed > 0 and self.freed + self.reasoning >= tokens

    def has_paid_for_itself(self, costs: Costs, stays_cached: int) -> bool:
        """Whether carrying all this has already cost as much as writing the rest to the cache again would.

        Nobody knows how long the conversation will go on. Waiting until then costs at most twice the best choice.
        """
        parts = [*((each.position, self._gain(each)) for each in self.results), *self._thoughts]
        carried = sum(tokens * self._cost_since(position, costs) for position, tokens in parts)
        rest = self._sizes.prompt - self.freed - self.reasoning - stays_cached
        return carried >= rest * (costs.write - costs.read)

    def fold(self, why: str, tool: Json | None = None) -> Fold:
        return Fold(
            why=why,
            stubs={each.key: stub(each.original.hash) for each in self.results},
            endings={each.key: each.ending for each in self.results if each.ending},
            drops_reasoning=self._drops_reasoning,
            tool=tool,
            freed=self.freed,
            reasoning=self.reasoning,
        )

    def learn(self) -> None:
        for each in self.results:
            self._engine.fold_lessons.saw(each.kind, cut=True)

    def _cost_since(self, position: int, costs: Costs) -> float:
        requests = (self._walk.position - position) // 2
        missed = sum(share for at, share in self._sizes.misses if at > position + 2)
        return requests * costs.read + missed * (costs.write - costs.read)

    def _gain(self, carried: Carried) -> int:
        return self._sizes.tokens(carried.chars - carried.ending) - _STUB_TOKENS

    def _choose(self) -> list[Carried]:
        """Newest first, so that whatever stays can keep in place what it points at."""
        recent = last_old_step(self._walk.position) + 1
        needed: set[str] = set()
        kept: set[str] = set()
        chosen: list[Carried] = []
        for carried in reversed(self._walk.carried):
            is_needed = carried.key in kept or any(each.key in needed for each in carried.shown)
            if self._after < carried.position < recent and not is_needed and self._may_go(carried):
                chosen.append(carried)
                continue
            kept.add(carried.key)  # where ids are counted, an older result can have the same key
            needed.update(_referred(carried.shown))
            if carried.rests_on and carried.position >= recent:
                kept.add(carried.rests_on.key)
        return [each for each in chosen if each.key not in kept]

    def _may_go(self, carried: Carried) -> bool:
        if carried.fixed or (carried.original.media and not self._with_media):
            return False
        # A view that refers would keep its source in place, however short it is itself.
        if not _referred(carried.shown) and not self._pays(carried):
            return False
        if carried.ours:
            return True
        call = carried.call
        return not self._engine.pipeline.excludes(call.name) and not notes.instructs(call, carried.original.text)

    def _pays(self, carried: Carried) -> bool:
        tokens = self._sizes.tokens(carried.chars)
        is_young = carried.position >= self._walk.position - 2 * _PATIENT_REPLIES
        if is_young and (carried.ours or tokens < _SHORT_RESULT):
            return False
        # The more a result says, the likelier it is to be wanted, and the round for it to read all else again.
        at_stake = self._sizes.prompt * min(tokens, _USUAL_RESULT) // _USUAL_RESULT
        return self._gain(carried) > _ROUND_WEIGHT * self._engine.fold_lessons.risk(carried.kind, tokens, at_stake)


def _referred(shown: Sequence[Shown]) -> list[str]:
    return [key for each in shown for key in each.decision.refers_to]
