"""The one model of the bill: what a request paid for, and what it would have cost without Headroom.

docs/savings.md explains the method. An `Amount` is dollars and tokens together, as one complex number, so that each
sum is written once and stays quick. A price is the amount for one token. A cache miss, being the difference of two
prices, then comes to dollars and no tokens.
"""

from collections import defaultdict

from headroom.cache.journal import Held, Record
from headroom.providers import prices
from headroom.providers.prices import Rates
from headroom.usage import Usage

type Amount = complex
type Lines = defaultdict[str, Amount]  # by part, and by effect
type Cuts = defaultdict[tuple[str, str], Amount]  # what views saved, by tool and interceptor

# What was paid for. The parts add up to the provider's usage.
MISSES = ("miss_pause", "miss_model", "miss_tools", "miss_system", "miss_history", "miss_headroom", "miss_other")
PARTS = (
    *("prompt_and_tools", "old_results", "reasoning", "calls", "messages", "undivided_history"),
    *("new_input", "output", "side_requests", "headroom_requests", "never_cached", *MISSES),
)
# What Headroom did to the bill: each lever's effects, of which a cost is negative. They add up to the net saving.
LEVERS = {
    "views": ("views",),
    "folds": ("folded_results", "folded_reasoning", "fold_misses"),
    "refreshes": ("misses_avoided", "refreshes_sent"),
    "hidden_rounds": ("rounds_sent", "rounds_read_again"),
    "tool": ("tool_definition",),
    "forfeited_prefix": ("forfeited_prefix",),
    "edits": ("edit_misses",),
}
EFFECTS = tuple(effect for effects in LEVERS.values() for effect in effects)

SIDE_KINDS = ("auxiliary", "compaction")  # requests for a title or a summary, which are no turn of a conversation

_TOKEN = 1j
_UNPRICED = Rates(0, 0, 0, 0, 0)


def dollars(amount: Amount) -> float:
    return amount.real


def tokens(amount: Amount) -> float:
    return amount.imag


def net(lines: dict[str, Amount]) -> Amount:
    return sum(lines.get(effect, 0j) for effect in EFFECTS)


def levers(lines: dict[str, Amount]) -> dict[str, Amount]:
    return {lever: sum(lines.get(effect, 0j) for effect in effects) for lever, effects in LEVERS.items()}


def billed(lines: dict[str, Amount]) -> Amount:
    return sum(lines.get(part, 0j) for part in PARTS)


def has_usage(record: Record) -> bool:
    """A request that only compacts has all its counts among the `extra` ones."""
    return any(usage.prompt or usage.extra for usage in record.rounds)


def rates_of(record: Record, usage: Usage) -> Rates | None:
    model = prices.of_model(
        usage.model or record.model, record.host, record.time, usage.prompt, usage.tier, usage.speed
    )
    return model.rates if model else None


def book(record: Record, lines: Lines, cuts: Cuts) -> Rates | None:
    """Add a request that has usage to the sums. Returns its first round's rates, if they are known."""
    first = record.rounds[0]
    known = rates_of(record, first)
    rates = known or _UNPRICED
    if record.refresh:
        paid = _cost(record, first)
        lines["headroom_requests"] += paid
        lines["refreshes_sent"] -= paid
        return known

    uncached = first.input + first.cache_write
    read = rates.cache_read + _TOKEN
    new = rates.of_uncached(first) / uncached + _TOKEN if uncached else read
    missed = uncached - record.newest if uncached > record.newest else 0  # of the history
    # Without Headroom, a token of the history would have cost `old`, and one before it `front`.
    old = front = read if first.cache_read else new
    if missed:
        old, front = _book_miss(record, rates, missed, read, new, lines)
    if record.kept_warm:
        old = rates.cache_write + _TOKEN
        rescued = max(0, first.cache_read - max(record.shared, record.forfeited))
        lines["misses_avoided"] += rescued * (old - read)

    views = 0j
    for_old = old * record.scale
    for cut in record.cuts:
        saved = for_old * cut.old
        if cut.new:
            saved += new * (record.scale * cut.new)
        cuts[cut.tool, cut.interceptor] += saved
        views += saved
    lines["views"] += views
    if record.freed or record.dropped:
        lines["folded_results"] += old * record.freed
        lines["folded_reasoning"] += old * record.dropped
    if record.definition:
        lines["tool_definition"] -= front * record.definition
    if record.carried or record.owed:
        lines["rounds_read_again"] -= old * record.carried
        lines["rounds_sent"] -= new * record.owed

    if record.kind in SIDE_KINDS:
        lines["side_requests"] += read * first.cache_read + new * (uncached - missed)
    else:
        lines["new_input"] += new * (uncached - missed)
        _book_reads(record.held, first.cache_read, read, lines)
    _book_output(record, rates, lines)
    return known


def _book_miss(
    record: Record, rates: Rates, missed: int, read: Amount, new: Amount, lines: Lines
) -> tuple[Amount, Amount]:
    """Returns what a token of the history, and one of the tools, would have cost without Headroom."""
    first = record.rounds[0]
    # A provider that charges for writes caches only when asked to. The others may always have cached.
    caches = bool(first.cache_write or first.cache_read) or rates.cache_write == rates.input
    # A cache that was cold anyway, or warm only through us, was not ours to break.
    broken = caches and bool(record.edited or record.fold) and not record.cold and not record.kept_warm
    is_side = record.kind in SIDE_KINDS
    forfeited = 0
    if record.forfeited > first.cache_read:
        forfeited = min(missed, record.forfeited - first.cache_read)
        lines["forfeited_prefix"] -= (new - read) * forfeited
        lines["side_requests" if is_side else "miss_headroom"] += new * forfeited
    if is_side:
        lines["side_requests"] += new * (missed - forfeited)
    else:
        lines["miss_headroom" if broken else _part_of_miss(record, caches)] += new * (missed - forfeited)
    if broken:
        lines["fold_misses" if record.fold else "edit_misses"] -= (new - read) * (missed - forfeited)
        return read, read
    if not first.cache_read:
        return new, new
    history = first.cache_read + missed - (record.held.prefix if record.held else 0)
    if missed >= history:
        return new, read
    return read + (new - read) * (missed / history), read


def _book_reads(held: Held | None, count: int, price: Amount, lines: Lines) -> None:
    """The prefix stands first, so it is read first. The history's parts are mixed, and share the rest."""
    if held is None:
        lines["undivided_history"] += price * count
        return
    history = held.results + held.reasoning + held.calls + held.messages
    prefix = held.prefix if history and held.prefix < count else count
    lines["prompt_and_tools"] += prefix * price
    if count > prefix:
        each = price * ((count - prefix) / history)
        lines["old_results"] += held.results * each
        lines["reasoning"] += held.reasoning * each
        lines["calls"] += held.calls * each
        lines["messages"] += held.messages * each


def _part_of_miss(record: Record, caches: bool) -> str:
    if record.held is None:
        return "undivided_history"
    if record.cold == "start":  # nothing was lost: the prefix is new
        return "prompt_and_tools"
    if not caches:
        return "never_cached"
    part = f"miss_{record.cold}"
    return part if part in MISSES else "miss_other"


def _book_output(record: Record, rates: Rates, lines: Lines) -> None:
    """The last round's output is the reply. All that earlier rounds add to one ordinary exchange is ours."""
    price = rates.output + _TOKEN
    reply = price * record.rounds[-1].output
    lines["side_requests" if record.kind in SIDE_KINDS else "output"] += reply
    if len(record.rounds) > 1:
        hidden = sum(_cost(record, usage) for usage in record.rounds[1:])
        hidden += price * record.rounds[0].output - reply
        lines["headroom_requests"] += hidden
        lines["rounds_sent"] -= hidden
    for usage in record.rounds:
        for extra in usage.extra:
            lines["side_requests"] += _cost(record, extra)


def _cost(record: Record, usage: Usage) -> Amount:
    rates = rates_of(record, usage) or _UNPRICED
    return complex(rates.of(usage), usage.prompt + usage.output)
