"""List prices, from the data that ships with genai-prices."""

import contextlib
import functools
from datetime import UTC, datetime
from typing import Any, NamedTuple

from headroom.cache.journal import Billed, Record

_PERIOD_S = 1_800  # some prices change with the time of day


class Rates(NamedTuple):
    """What one token of each kind counts for."""

    input: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    output: float

    def of_uncached(self, usage: Billed) -> float:
        short_lived = usage.cache_write - usage.cache_write_1h
        return usage.input * self.input + short_lived * self.cache_write + usage.cache_write_1h * self.cache_write_1h

    def of_prompt(self, usage: Billed) -> float:
        return self.of_uncached(usage) + usage.cache_read * self.cache_read

    def for_new_text(self, usage: Billed) -> float:
        """What this round paid, on average, for a token that was not in the cache."""
        uncached = usage.input + usage.cache_write
        return self.of_uncached(usage) / uncached if uncached else self.cache_read


TOKENS = Rates(1, 1, 1, 1, 1)


def dollars(record: Record) -> list[Rates] | None:
    """The rates of each round, which go by its size. None if the model has no known price."""
    known = _known(record.model, record.host, int(record.time // _PERIOD_S))
    if known is None or (prices := known.model_price).input_mtok is None:
        return None
    return [_rates(prices, usage.prompt) for usage in record.rounds]


class Model(NamedTuple):
    rates: Rates  # in dollars
    window: int  # in tokens; 0 if unknown


def of_model(name: str, host: str, now: float, size: int = 0) -> Model | None:
    """For a prompt of `size` tokens. None if the model has no known price."""
    model = _known(name, host, int(now // _PERIOD_S))
    if model is None or model.model_price.input_mtok is None:
        return None
    return Model(_rates(model.model_price, size), model.model.context_window or 0)


def _rates(prices: Any, size: int) -> Rates:
    write = prices.cache_write_mtok or prices.input_mtok
    read = prices.input_mtok if prices.cache_read_mtok is None else prices.cache_read_mtok
    kinds = (prices.input_mtok, read, write, prices.cache_write_1h_mtok or write, prices.output_mtok or 0)
    return Rates(*(_at(price, size) for price in kinds))


def _at(price: Any, size: int) -> float:
    reached = [tier.price for tier in getattr(price, "tiers", ()) if size > tier.start]
    return float(reached[-1] if reached else getattr(price, "base", price)) / 1e6


@functools.lru_cache(maxsize=1_024)
def _known(model: str, host: str, period: int) -> Any:
    from genai_prices import Usage, calc_price

    when = datetime.fromtimestamp(period * _PERIOD_S, UTC)
    for url in (f"https://{host}/", None):  # behind a gateway, the price is that of the model's maker
        with contextlib.suppress(LookupError, ValueError):
            return calc_price(Usage(input_tokens=0), model, provider_api_url=url, genai_request_timestamp=when)
    return None
