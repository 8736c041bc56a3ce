"""When to keep Anthropic's five-minute cache warm. It has no clock and sends nothing: the caller does both.

    pause = Pause.after(conversation, ...)        # when a reply has ended
    while due := keeper.due(pause):               # the caller waits until then, unless the client comes back
        if keeper.wants(pause, now, request):
            keeper.answered(pause, now, status, usage)    # having sent `refresh_of(request)`
    keeper.ended(pause, now, back)

A refresh costs one read of the prompt. It wins the price of writing the prompt again, if the client returns in time.
"""

import re
import threading
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Self

from headroom import jsontext, tokens
from headroom.cache.tables import Table
from headroom.ccr.conversation import Conversation
from headroom.ccr.engine import Caller
from headroom.ccr.warm.limits import DAILY_LOSS, INTERVAL_S, LIFETIME_S
from headroom.ccr.warm.records import Balance, Odds, Stop
from headroom.config import HeadroomConfig, host_in
from headroom.jsontext import Json
from headroom.providers import ANTHROPIC, prices
from headroom.providers.fields import field_of
from headroom.usage import Usage

HOST = "api.anthropic.com"
_LATEST_S = 5  # after it was due; a refresh that came after the cache had gone would pay to write it all
NEARLY_ALL = 0.95
_OUTAGE_S = 3600
_DAY_S = 24 * 3600
_PASSING_STATUSES = (0, 401, 403, 408, 429)  # as with a 5xx, they say nothing about refreshes. 0 is no answer

# claude-cli/2.1.358 (external, cli)
_INTERACTIVE = re.compile(r"claude-cli/\S+ \(external, cli[,)]")


def refresh_of(request: Json) -> Json:
    """The request that reads the same prompt, and has the model write nothing."""
    refresh = request | {"max_tokens": 0}
    refresh.pop("stream", None)
    ANTHROPIC.unpin(refresh)
    return refresh


def _can_refresh(request: Json) -> bool:
    """The provider refuses `max_tokens: 0` beside any of these."""
    return not (
        request.get("compaction")
        or field_of(request.get("thinking"), "type") == "enabled"
        or field_of(request.get("output_config"), "format")
        or field_of(request.get("tool_choice"), "type") in ("any", "tool")
    )


def applies_to(conversation: Conversation) -> bool:
    """Whether the settings allow refreshes for a request like this."""
    caller = conversation.caller
    config = conversation.engine.config
    if not config.keep_warm_minutes or conversation.wire is not ANTHROPIC or caller.login:
        return False
    hosts = [HOST, *map(host_in, config.keep_warm_hosts)]
    return any(fnmatchcase(caller.host.lower(), host) for host in hosts)


def is_interactive(caller: Caller) -> bool:
    """Whether a person reads this conversation, and may type more."""
    return caller.kind == "main" and bool(_INTERACTIVE.match(caller.user_agent))


def fault_in(usage: Usage, cached: int) -> str:
    """What is wrong with the usage of a refresh, after a request that left `cached` tokens in the cache."""
    # A reply that used the provider's own tools has counted its prompt several times.
    expected = min(cached, usage.prompt) or cached
    if usage.cache_read < NEARLY_ALL * expected:
        return f"a refresh read only {usage.cache_read:,} of {expected:,} tokens from the cache"
    if usage.output:
        return "the model wrote a reply to a refresh"
    return ""


@dataclass(kw_only=True)
class Pause:
    """The time after a reply. It holds neither the conversation nor a credential."""

    token: str
    owner: str
    host: str
    model: str
    kind: str  # pauses of one kind share their odds
    open_call: bool
    asked: float  # when the client's request came
    started: float  # when the last round was sent, which is when the cache's lifetime began
    usage: Usage  # of that round
    shares_prefix: bool  # whether other users keep the start of the prompt warm anyway
    step: int = 0  # how many refreshes have come due
    refreshes: int = 0  # how many of those were made
    cost: float = 0.0  # of one refresh, in dollars
    gain: float = 0.0  # if the client returns in time

    @classmethod
    def after(
        cls, conversation: Conversation, sent: Json, usage: Usage, *, open_call: bool, started: float
    ) -> Self | None:
        """None where nothing is ever refreshed. `sent`, `usage` and `started` are those of the last round."""
        caller = conversation.caller
        if not applies_to(conversation) or conversation.alone or caller.hold or caller.kind == "compaction":
            return None
        if conversation.cache_seconds != LIFETIME_S or not _can_refresh(sent):
            return None
        if not usage.cache_read + usage.cache_write:
            return None
        if not open_call and not is_interactive(caller):
            return None
        client = caller.user_agent.partition("/")[0]
        return cls(
            token=conversation.token,
            owner=caller.owner,
            host=caller.host,
            model=conversation.model,
            kind=f"{client} {caller.kind} {'call' if open_call else 'turn'}",
            open_call=open_call,
            asked=conversation.now,
            started=started,
            usage=usage,
            shares_prefix=not conversation.forfeited,
        )

    @property
    def cached(self) -> int:
        return self.usage.cache_read + self.usage.cache_write

    @property
    def warm_until(self) -> float:
        return self.time_of(self.refreshes) + LIFETIME_S

    def time_of(self, step: int) -> float:
        return self.started + step * INTERVAL_S

    def is_late(self, now: float) -> bool:
        return not -_LATEST_S <= now - self.time_of(self.step) <= _LATEST_S


class Keeper:
    """Thread-safe. All but `due` and `horizon` read the table, and may raise StoreError."""

    def __init__(self, table: Table, config: HeadroomConfig) -> None:
        self._table = table
        self._limit_s = 60 * config.keep_warm_minutes
        self._lock = threading.Lock()

    def due(self, pause: Pause) -> float | None:
        """When to ask `wants` next. None once the time is up, or a refresh has been left out."""
        if pause.refreshes < pause.step or pause.step >= self._steps(pause):
            return None
        return pause.time_of(pause.step + 1)

    def horizon(self, pause: Pause) -> float:
        """After this, no refresh could have helped, so there is nothing more to learn from the pause."""
        return pause.time_of(self._steps(pause)) + LIFETIME_S

    def _steps(self, pause: Pause) -> int:
        return max(0, int((pause.asked + self._limit_s - pause.started) // INTERVAL_S))

    def wants(self, pause: Pause, now: float, sent: Json) -> bool:
        """Decide on the refresh that is due, and book its cost."""
        pause.step += 1
        if pause.is_late(now) or not _price(pause, now, sent):
            return False
        with self._lock:
            if now < Stop.load(self._table, pause.host, pause.model).until or not self._pays(pause):
                return False
            if Balance.today(self._table, pause.owner, now).dollars - pause.cost < -DAILY_LOSS:
                return False
            self._book(pause.owner, now, -pause.cost)
        return True

    def _pays(self, pause: Pause) -> bool:
        """A refresh is worth its own chance of a return, and also that of the later ones, which need it."""
        odds = Odds.load(self._table, pause.kind)
        worth = 0.0
        for step in range(self._steps(pause), pause.step - 1, -1):
            chance = odds.chance(step, pause.open_call)
            worth = max(0.0, chance * pause.gain + (1 - chance) * worth - pause.cost)
        return worth > 0

    def withdrawn(self, pause: Pause, now: float) -> None:
        """The refresh that was wanted was not sent after all."""
        with self._lock:
            self._book(pause.owner, now, pause.cost)

    def answered(self, pause: Pause, now: float, status: int, usage: Usage) -> Stop | None:
        """Check a refresh. Returns the stop that it has caused, if any."""
        fault = fault_in(usage, pause.cached)
        if status != 200:
            fault = f"a refresh was answered with {status}" if status else "a refresh got no answer"
        with self._lock:
            rates = _rates(pause, now)
            if rates and status:  # with no answer, the provider may still have billed it
                self._book(pause.owner, now, pause.cost - rates.of(usage))
            stop = Stop.load(self._table, pause.host, pause.model)
            if not fault:
                pause.refreshes += 1
                if stop.faults and stop.until < now:
                    Stop().save(self._table, pause.host, pause.model)
                return None
            if stop.until < now:  # several refreshes may have been under way
                stop = _longer(stop, fault, status, now)
                stop.save(self._table, pause.host, pause.model)
        return stop

    def ended(self, pause: Pause, now: float, back: bool, read: int | None = None) -> None:
        """Learn from a pause. `back` says that the client went on from it; `read` is what that found in the cache."""
        steps = range(1, self._steps(pause) + 1)
        needed = [step for step in steps if now > pause.time_of(step - 1) + LIFETIME_S]
        if not needed:
            return
        with self._lock:
            odds = Odds.load(self._table, pause.kind)
            for step in needed:
                odds.learn(step, pause.open_call, back and now <= pause.time_of(step) + LIFETIME_S)
            odds.save(self._table, pause.kind)
            if back and pause.refreshes and now <= pause.warm_until:
                self._book(pause.owner, now, _gain(pause, read))

    def _book(self, owner: str, now: float, dollars: float) -> None:
        balance = Balance.today(self._table, owner, now)
        balance.dollars += dollars
        balance.save(self._table, owner)


def _rates(pause: Pause, now: float) -> prices.Rates | None:
    usage = pause.usage
    model = prices.of_model(pause.model, pause.host, now, usage.prompt, usage.tier, usage.speed)
    return model.rates if model else None


def _price(pause: Pause, now: float, sent: Json) -> bool:
    """Set the pause's cost and gain. False if the model has no known price, so that no limit could be kept."""
    rates = _rates(pause, now)
    if rates is None:
        return False
    shared_blocks = ANTHROPIC.shared_prefix(sent) if pause.shares_prefix else []
    shared = sum(tokens.count(text) for text in jsontext.strings(shared_blocks))
    pause.cost = rates.of(Usage(input=pause.usage.input, cache_read=pause.cached))
    pause.gain = (pause.cached - shared) * (rates.cache_write - rates.cache_read)
    return True


def _gain(pause: Pause, read: int | None) -> float:
    if read is not None and read < NEARLY_ALL * pause.cached:
        return 0.0
    return pause.gain


def _longer(stop: Stop, fault: str, status: int, now: float) -> Stop:
    """An outage stops refreshes for an hour. A real fault does so for a day, and twice as long each time after."""
    if status in _PASSING_STATUSES or status >= 500:
        return Stop(fault, now + _OUTAGE_S, stop.faults)
    return Stop(fault, now + _DAY_S * 2**stop.faults, stop.faults + 1)
