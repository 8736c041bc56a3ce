"""List prices, from the data that ships with genai-prices."""

import contextlib
import functools
from datetime import UTC, datetime
from typing import Any, NamedTuple

from headroom.usage import Usage

_PERIOD_S = 1_800  # some prices change with the time of day
_TWELVE_HOURS = 2  # times the input price; genai-prices mentions this rate of OpenAI's, but has no field for it


class Rates(NamedTuple):
    """What one token of each kind costs, in dollars."""

    input: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    output: float

    def of_uncached(self, usage: Usage) -> float:
        short_lived = usage.cache_write - usage.cache_write_1h - usage.cache_write_12h
        plain = (usage.input + usage.cache_write_12h * _TWELVE_HOURS) * self.input
        return plain + short_lived * self.cache_write + usage.cache_write_1h * self.cache_write_1h

    def of(self, usage: Usage) -> float:
        """Its `extra` aside."""
        return self.of_uncached(usage) + usage.cache_read * self.cache_read + usage.output * self.output


class Model(NamedTuple):
    rates: Rates
    window: int  # in tokens; 0 if unknown


def of_model(name: str, host: str, now: float, size: int = 0, tier: str = "", speed: str = "") -> Model | None:
    """For a prompt of `size` tokens, in a service tier and at a speed. None if the model has no known price."""
    for start, model in _by_size(name, host, now // _PERIOD_S, tier, speed):
        if size > start:
            return model
    return None


@functools.lru_cache(maxsize=1_024)
def _by_size(name: str, host: str, period: float, tier: str, speed: str) -> list[tuple[int, Model]]:
    """The prices, each with the size above which it holds, the largest first."""
    listed = _listed(name, host)
    if listed is None:
        return []
    variant = {"service_tier": tier, "speed": speed} if tier or speed else None
    prices = listed.get_prices(datetime.fromtimestamp(period * _PERIOD_S, UTC), variant)
    if prices.input_mtok is None:
        return []
    write = prices.cache_write_mtok or prices.input_mtok
    read = prices.input_mtok if prices.cache_read_mtok is None else prices.cache_read_mtok
    kinds = (prices.input_mtok, read, write, prices.cache_write_1h_mtok or write, prices.output_mtok or 0)
    starts = {-1} | {step.start for price in kinds for step in getattr(price, "tiers", ())}
    return [
        (start, Model(Rates(*(_above(start, price) for price in kinds)), listed.context_window or 0))
        for start in sorted(starts, reverse=True)
    ]


def _above(size: int, price: Any) -> float:
    reached = [step.price for step in getattr(price, "tiers", ()) if size >= step.start]
    return float(reached[-1] if reached else getattr(price, "base", price)) / 1e6


@functools.lru_cache(maxsize=1_024)
def _listed(name: str, host: str) -> Any:
    from genai_prices import Usage, calc_price

    # Gateways put a route before a name, and Claude Code a window after it: bedrock/us.anthropic.claude-opus-5-5[1m].
    bare = name.rpartition("/")[2].partition("[")[0]
    places: list[tuple[str, dict[str, Any]]] = [
        (name, {"provider_api_url": f"https://{host}/"}),
        (bare, {}),  # behind a gateway, the price is that of the model's maker
        (bare, {"provider_id": "aws"}),  # Bedrock's names, also from a transcript or through another host
    ]
    for spelling, provider in places:
        with contextlib.suppress(LookupError, ValueError):
            return calc_price(Usage(input_tokens=0), spelling, **provider).model
    return None
