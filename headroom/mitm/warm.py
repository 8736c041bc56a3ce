"""Keeps the provider's cache warm through a pause: one timer for each conversation, and the sending of refreshes."""

import asyncio
import functools
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

from cachetools import LRUCache
from mitmproxy import connection, http

from headroom import jsontext, providers
from headroom.cache.tables import StoreError, ledger_table
from headroom.ccr.conversation import Conversation
from headroom.ccr.engine import Engine
from headroom.ccr.warm import policy, warmth
from headroom.ccr.warm.limits import LIFETIME_S
from headroom.ccr.warm.policy import Keeper, Pause
from headroom.config import HeadroomConfig
from headroom.keys import digest
from headroom.mitm import bodies, splice
from headroom.mitm.journal import Journal
from headroom.mitm.relay import Relay
from headroom.mitm.warm_clients import Clients
from headroom.providers import anthropic_replies
from headroom.providers.fields import UNREADABLE, field_of
from headroom.usage import Usage

logger = logging.getLogger(__name__)

REFRESHES = "headroom_refreshes"  # in a refresh's metadata: the id of the client's flow that it repeats
_HELD_BYTES = 100_000_000
_CONVERSATIONS = 2_000
_PATIENCE_S = 60
_NOTE_S = 60  # a rewind can hide that a conversation was elsewhere, so its arrival is noted again this often
_OWN_HEADERS = ("idempotency-key", "x-client-request-id")  # they name one request, so a refresh must not repeat them


@dataclass
class _Watch:
    """A conversation, from its newest request until the pause after that is over."""

    name: str
    engine: Engine
    flow_id: str
    interactive: bool
    earlier: Pause | None  # the one that this request ended
    pause: Pause | None = None
    timer: asyncio.TimerHandle | None = None


class _Held(NamedTuple):
    """A request as it was sent. Its flow can still be edited, and would keep the reply and the metadata alive."""

    client: connection.Client
    address: connection.Address | None
    state: Any  # of the request. To copy that would leave a cycle that keeps the whole conversation in memory


class _Visit(NamedTuple):
    """A conversation's newest request to this instance."""

    connection: str = ""
    token: str | None = None
    noted: float = 0.0  # when the other instances were last told that the conversation is here


class KeepWarm:
    """A listener, and an addon that must come after Headroom. All that may wait is done in a thread of its own."""

    name = "headroom-keep-warm"

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._watches: dict[str, _Watch] = {}  # the oldest first
        # Only these hold a credential. When they are too many, the oldest goes without its refreshes.
        self._held: LRUCache[str, _Held] = LRUCache(_HELD_BYTES, getsizeof=_size)
        self._clients = Clients()
        self._visits: LRUCache[str, _Visit] = LRUCache(_CONVERSATIONS)
        self._on_screen = ""  # the interactive conversation that came last
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="headroom-warm")
        self._tasks: set[asyncio.Task[None]] = set()

    def use(self, config: HeadroomConfig) -> None:
        for watch in list(self._watches.values()):
            if watch.engine.config != config:
                self._forget(watch)

    def left_alone(self, flow: http.HTTPFlow, reason: str) -> None:
        pass

    def rewritten(self, flow: http.HTTPFlow, conversation: Conversation) -> None:
        endpoint = providers.endpoint_of(flow.request.path)
        if not (endpoint and endpoint.replies and policy.applies_to(conversation)):
            return
        name = _name_of(conversation)
        earlier = None
        if previous := self._watches.get(name):
            earlier = previous.pause or previous.earlier  # this may be a second try
            self._forget(previous)
        elif len(self._watches) >= _CONVERSATIONS:
            self._forget(next(iter(self._watches.values())))

        interactive = policy.is_interactive(conversation.caller)
        self._watches[name] = _Watch(name, conversation.engine, flow.id, interactive, earlier)
        self._note_whereabouts(name, flow.client_conn, conversation, interactive)

    def _note_whereabouts(
        self, name: str, client: connection.Client, conversation: Conversation, interactive: bool
    ) -> None:
        """Only where they have changed, since to wake the thread costs time."""
        last = self._visits.get(name, _Visit())
        has_stayed = last.token == conversation.follows and abs(conversation.now - last.noted) < _NOTE_S
        self._visits[name] = _Visit(client.id, conversation.token, last.noted if has_stayed else conversation.now)
        if client.id != last.connection or (interactive and name != self._on_screen):
            self._later(self._clients.saw, client, name, interactive)
        if interactive:
            self._on_screen = name
        if not has_stayed and (conversation.follows or conversation.caller.session):
            self._later(warmth.note_arrival, ledger_table(conversation.engine.config), name)

    def finished(self, relay: Relay) -> None:
        conversation = relay.conversation
        if not policy.applies_to(conversation):
            return
        watch = self._watches.get(_name_of(conversation))
        if watch is None:
            return
        if watch.flow_id != relay.flow.id:
            if conversation.alone and watch.pause:  # the conversation has gone on without us
                self._forget(watch)
            return
        if watch.earlier:
            self._learn_from_return(watch, watch.earlier, relay)

        sent = relay.replays[-1] if relay.replays else relay.flow
        watch.pause = _pause_after(relay, sent)
        held = _Held(sent.client_conn, sent.server_conn.address, sent.request.get_state())
        if watch.pause is None or _size(held) > _HELD_BYTES:
            self._forget(watch)
            return
        self._held[watch.name] = held
        self._set_timer(watch, watch.pause)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        if flow.response and REFRESHES in flow.metadata:
            flow.response.stream = False

    def done(self) -> None:
        for watch in list(self._watches.values()):
            self._forget(watch)

    def _learn_from_return(self, watch: _Watch, pause: Pause, relay: Relay) -> None:
        conversation = relay.conversation
        if conversation.now - pause.started > LIFETIME_S:
            back = conversation.follows == pause.token and conversation.cold not in ("model", "prefix")
            read = relay.rounds.past[0].usage.cache_read if relay.rounds.past else None
            self._later(_keeper(watch.engine).ended, pause, conversation.now, back, read)

    def _set_timer(self, watch: _Watch, pause: Pause) -> None:
        keeper = _keeper(watch.engine)
        loop = asyncio.get_running_loop()
        due = keeper.due(pause)
        if due is not None and watch.name in self._held:
            watch.timer = loop.call_later(due - time.time(), self._start_refresh, watch, pause)
        else:  # what is left is to see whether the client comes back
            self._held.pop(watch.name, None)
            watch.timer = loop.call_later(keeper.horizon(pause) + 1 - time.time(), self._end, watch, pause, False)

    def _end(self, watch: _Watch, pause: Pause, back: bool) -> None:
        self._forget(watch)
        self._later(_keeper(watch.engine).ended, pause, time.time(), back, None)

    def _forget(self, watch: _Watch) -> None:
        if watch.timer:
            watch.timer.cancel()
        if self._is_current(watch):
            del self._watches[watch.name]
            self._held.pop(watch.name, None)

    def _is_current(self, watch: _Watch) -> bool:
        return self._watches.get(watch.name) is watch

    def _start_refresh(self, watch: _Watch, pause: Pause) -> None:
        task = asyncio.ensure_future(self._refresh(watch, pause))
        self._tasks.add(task)  # the loop keeps only a weak reference
        task.add_done_callback(self._tasks.discard)

    async def _refresh(self, watch: _Watch, pause: Pause) -> None:
        try:
            left = await self._wait_for(self._clients.has_left, watch.name, watch.interactive)
            moved = await self._wait_for(warmth.has_moved, ledger_table(watch.engine.config), watch.name)
            if not self._is_current(watch):
                return
            if left or moved:
                self._end(watch, pause, back=moved)
                return
            if held := self._held.get(watch.name):
                await self._decide_and_send(watch, pause, held)
        except Exception as error:
            _warn(error)
            self._forget(watch)
        if self._is_current(watch):
            self._set_timer(watch, pause)

    async def _decide_and_send(self, watch: _Watch, pause: Pause, held: _Held) -> None:
        flow = await self._wait_for(_claim, watch.engine, pause, held)
        if flow is None:
            return
        started = time.time()
        if not self._is_current(watch) or pause.is_late(started):
            self._later(_withdraw, watch.engine, pause)
            return
        flow.metadata[REFRESHES] = watch.flow_id
        await splice.replay(flow, lambda: time.time() < started + _PATIENCE_S)
        status, usage = _outcome(flow)
        if status:
            self._journal.refreshed(pause.token, usage, status, started)
        await self._wait_for(_settle, watch.engine, pause, status, usage)

    async def _wait_for[*Arguments, Result](
        self, work: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        return await asyncio.wrap_future(self._thread.submit(work, *arguments))

    def _later[*Arguments](self, work: Callable[[*Arguments], object], *arguments: *Arguments) -> None:
        self._thread.submit(work, *arguments).add_done_callback(lambda done: _warn(done.exception()))


@functools.lru_cache(maxsize=1)
def _keeper(engine: Engine) -> Keeper:
    return Keeper(engine.learning, engine.config)


def _name_of(conversation: Conversation) -> str:
    """An agent of Claude Code keeps its name through a rewind and a compaction, which both end its old history."""
    caller = conversation.caller
    if caller.session and caller.kind != "auxiliary" and (caller.agent or caller.kind in ("main", "compaction")):
        return digest(caller.owner, "session", caller.session, caller.agent)
    return digest(caller.owner, "conversation", conversation.id, caller.kind)


def _pause_after(relay: Relay, sent: http.HTTPFlow) -> Pause | None:
    if not relay.rounds.past or not sent.response or sent.response.status_code != 200:
        return None
    last = relay.rounds.past[-1]
    return Pause.after(
        relay.conversation,
        relay.rounds.request,
        last.usage,
        open_call=last.finished and any(part.kind == "call" for part in last.shown),
        started=sent.request.timestamp_start,
    )


def _size(held: _Held) -> int:
    return len(held.state["content"] or b"")


def _claim(engine: Engine, pause: Pause, held: _Held) -> http.HTTPFlow | None:
    """The refresh that is due, if it pays and no other instance has sent it."""
    keeper = _keeper(engine)
    request = http.Request.from_state(dict(held.state))
    sent, _ = bodies.read_json(request)
    if not keeper.wants(pause, time.time(), sent):
        return None
    claimed = False
    try:
        claimed = warmth.note_refresh(engine.ledger, pause.token, pause.step, time.time())
    finally:
        if not claimed:
            keeper.withdrawn(pause, time.time())
    if not claimed:
        return None
    flow = http.HTTPFlow(held.client.copy(), connection.Server(address=held.address))
    flow.is_replay = "request"
    flow.request = request
    flow.request.content = jsontext.encode(policy.refresh_of(sent))
    flow.request.headers["accept"] = "application/json"
    for name in _OWN_HEADERS:
        flow.request.headers.pop(name, None)
    return flow


def _withdraw(engine: Engine, pause: Pause) -> None:
    warmth.note_failure(engine.ledger, pause.token, pause.step)
    _keeper(engine).withdrawn(pause, time.time())


def _outcome(flow: http.HTTPFlow) -> tuple[int, Usage]:
    """The status, which is 0 if no answer came, and the usage."""
    if flow.response is None or flow.error:
        return 0, Usage()
    try:
        usage = anthropic_replies.usage_of(field_of(jsontext.loads(flow.response.content or b""), "usage") or {})
    except UNREADABLE:
        usage = Usage()
    return flow.response.status_code, usage


def _settle(engine: Engine, pause: Pause, status: int, usage: Usage) -> None:
    if not usage.cache_read + usage.cache_write:
        warmth.note_failure(engine.ledger, pause.token, pause.step)
    stop = _keeper(engine).answered(pause, time.time(), status, usage)
    if stop is None:
        logger.info("Headroom: %s: kept %s tokens warm, for $%.3f", pause.host, f"{usage.cache_read:,}", pause.cost)
        return
    until = time.strftime("%Y-%m-%d %H:%M", time.localtime(stop.until))
    logger.warning("Headroom: %s: %r is not kept warm until %s, since %s", pause.host, pause.model, until, stop.reason)


def _warn(error: BaseException | None) -> None:
    if error:  # only the store's message is known to quote nothing of a request
        cause = error if isinstance(error, StoreError) else type(error).__name__
        logger.warning("Headroom could not keep a cache warm: %s", cause)
