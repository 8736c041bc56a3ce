"""What one request saved and cost, against the same request without Headroom."""

from collections.abc import Sequence
from typing import NamedTuple

from headroom.cache.journal import Record
from headroom.providers.prices import Rates

DEFINITION, ROUNDS, CARRIED, MISSES = COSTS = ("tool_definition", "hidden_rounds", "rounds_read_again", "cache_misses")


class Balance(NamedTuple):
    billed: float
    removed: list[float]  # for each of the record's cuts
    costs: dict[str, float]

    @property
    def net(self) -> float:
        return sum(self.removed) - sum(self.costs.values())


def balance(record: Record, rates: Sequence[Rates]) -> Balance:
    """`rates` has one entry for each round, of which there is at least one."""
    first, rate = record.rounds[0], rates[0]
    new_price = rate.for_new_text(first)
    history = max(0, first.prompt - record.newest)
    missed = max(0, history - first.cache_read)
    # A provider that charges for writes caches only when asked to. The others may always have cached.
    spoiled = record.edited and (first.cache_write > 0 or rate.cache_write == rate.input)
    if spoiled:  # without us the history might have come from the cache, so assume that it would have
        old_price, misses = rate.cache_read, missed * (new_price - rate.cache_read)
    elif first.cache_read:
        old_price, misses = rate.cache_read + (new_price - rate.cache_read) * missed / max(1, history), 0.0
    else:
        old_price, misses = new_price, 0.0

    rounds = list(zip(rates, record.rounds, strict=True))
    ordinary = rate.of_prompt(first) + rates[-1].output * record.rounds[-1].output
    billed = sum(each.of_prompt(usage) + each.output * usage.output for each, usage in rounds)
    costs = {
        DEFINITION: record.definition * (rate.cache_read if first.cache_read or spoiled else new_price),
        ROUNDS: billed - ordinary + record.owed * new_price,
        CARRIED: record.carried * old_price,
        MISSES: misses,
    }
    return Balance(billed, [cut.old * old_price + cut.new * new_price for cut in record.cuts], costs)
