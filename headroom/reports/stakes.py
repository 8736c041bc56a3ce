"""What other settings would have cost one client, request by request. `advice` draws the conclusions."""

from typing import Self

from msgspec import Struct

from headroom.cache.journal import Record
from headroom.providers.prices import Rates

FIVE_MINUTES = 300
HOUR = 3_600


class Toolset(Struct, array_like=True):
    """One list of tools, over the requests that declared it."""

    sizes: dict[str, int] = {}  # in o200k_base's tokens, by tool
    requests: int = 0
    scale: float = 0.0  # the sum of those requests' scales
    price: float = 0.0  # of one such token, in all those requests
    shared: float = 0.0  # dollars saved by finding this list cached when nothing else was


class Stakes(Struct, array_like=True):
    """Each amount is the dollars that a change would have saved, and may be negative."""

    longer_cache: float = 0.0  # an hour's, in place of five minutes'
    long_pauses: int = 0  # between those two lifetimes
    shorter_cache: float = 0.0
    any_cache: float = 0.0  # where the client asks for none
    requests: int = 0
    toolsets: dict[str, Toolset] = {}
    called: set[str] = set()

    def add(self, record: Record, rates: Rates) -> None:
        # Clients set the lifetime for the main conversation, and choose it themselves under a subscription.
        if record.kind in ("", "main") and not record.login and rates.cache_write_1h > rates.cache_write:
            self._weigh_lifetime(record, rates)
        if record.refresh:
            return
        self.requests += 1
        self.called.update(record.called)
        usage = record.rounds[0]
        if not usage.cache_read and not usage.cache_write and not record.lifetime and rates.cache_write > rates.input:
            reused = usage.input - record.newest if record.cold != "start" and record.pause <= FIVE_MINUTES else 0
            self.any_cache += usage.input * (rates.input - rates.cache_write)
            self.any_cache += reused * (rates.cache_write - rates.cache_read)
        if record.toolset:
            self._weigh_tools(record, rates)

    def _weigh_lifetime(self, record: Record, rates: Rates) -> None:
        usage = record.rounds[0]
        written = sum(each.cache_write for each in record.rounds)
        surcharge = rates.cache_write_1h - rates.cache_write
        between = FIVE_MINUTES < record.pause <= HOUR
        self.long_pauses += between
        if record.refresh:
            self.longer_cache += rates.of(usage)
        elif record.lifetime == FIVE_MINUTES:
            # A fold needs the miss, and goes on saving after it. So such a miss is not counted as avoidable.
            avoidable = between and record.cold == "pause" and not record.fold
            rewritten = max(0, usage.cache_write - record.newest) if avoidable else 0
            self.longer_cache += rewritten * (rates.cache_write - rates.cache_read) - (written - rewritten) * surcharge
        elif record.lifetime == HOUR:
            lost = usage.cache_read if between else 0
            self.shorter_cache += written * surcharge - lost * (rates.cache_write - rates.cache_read)

    def _weigh_tools(self, record: Record, rates: Rates) -> None:
        usage = record.rounds[0]
        toolset = self.toolsets.get(record.toolset)
        if toolset is None:
            toolset = self.toolsets[record.toolset] = Toolset()
        toolset.sizes = record.tools or toolset.sizes
        toolset.requests += 1
        toolset.scale += record.scale
        # Tools stand first in a prompt.
        toolset.price += record.scale * (
            rates.cache_read if usage.cache_read else rates.of_uncached(usage) / usage.prompt
        )
        if record.cold and record.held and usage.cache_write:
            written = rates.of_uncached(usage) / (usage.input + usage.cache_write)
            toolset.shared += min(usage.cache_read, record.held.prefix) * (written - rates.cache_read)

    def merge(self, other: Self) -> None:
        self.longer_cache += other.longer_cache
        self.long_pauses += other.long_pauses
        self.shorter_cache += other.shorter_cache
        self.any_cache += other.any_cache
        self.requests += other.requests
        self.called |= other.called
        for name, theirs in other.toolsets.items():
            ours = self.toolsets.setdefault(name, Toolset())
            ours.sizes = ours.sizes or theirs.sizes
            ours.requests += theirs.requests
            ours.scale += theirs.scale
            ours.price += theirs.price
            ours.shared += theirs.shared
