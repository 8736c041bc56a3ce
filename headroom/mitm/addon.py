"""The hooks that take each LLM request through a conversation and its reply through a relay."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from mitmproxy import addonmanager, connection, exceptions, http
from mitmproxy.proxy import layer
from mitmproxy.proxy.context import Context

from headroom import providers
from headroom.ccr.conversation import Conversation
from headroom.ccr.engine import Caller, Engine
from headroom.ccr.reading import LeaveAlone
from headroom.config import ConfigError, HeadroomConfig
from headroom.mitm import bodies, callers, options, startup, workers
from headroom.mitm.heads import Head
from headroom.mitm.listeners import Listener
from headroom.mitm.preparation import SecondTry, ThreadRefused, prepare
from headroom.mitm.relay import PARENT, Relay
from headroom.mitm.splice import ClientStream

logger = logging.getLogger(__name__)


class Configured(Protocol):
    """Is given the settings at start-up, and whenever they change."""

    def use(self, config: HeadroomConfig) -> None: ...


class Headroom:
    name = "headroom"

    def __init__(
        self, is_llm: Callable[[http.HTTPFlow], bool], configured: Sequence[Configured], listeners: Sequence[Listener]
    ) -> None:
        self._is_llm = is_llm
        self._configured = configured
        self._listeners = listeners
        self._contexts: dict[str, Context] = {}  # by client connection
        self._engine: Engine | None = None
        self._relays: dict[str, Relay] = {}  # by the id of the client's flow
        self._second_tries: dict[str, SecondTry] = {}

    def load(self, loader: addonmanager.Loader) -> None:
        options.declare(loader)

    def configure(self, updated: set[str]) -> None:
        if not any(name.startswith(options.PREFIX) for name in updated):
            return
        try:
            self.reload()
        except ConfigError as error:
            if self._engine:
                raise exceptions.OptionsError(str(error)) from None
            logger.error("Headroom cannot start: %s", error)  # mitmproxy exits on an error logged during start-up

    def reload(self) -> None:
        """Read the settings again. Raises ConfigError, and then changes nothing."""
        engine = Engine(options.load())
        if self._engine and self._engine.config.store == engine.config.store:
            engine.ledger = self._engine.ledger  # it may hold entries that are not written yet
        for addon in self._configured:
            addon.use(engine.config)
        self._engine = engine

    def running(self) -> None:
        startup.tune()
        if self._engine:
            startup.greet(self._engine.config)

    def done(self) -> None:
        if self._engine:
            self._engine.ledger.flush()

    def next_layer(self, nextlayer: layer.NextLayer) -> None:
        self._contexts[nextlayer.context.client.id] = nextlayer.context

    def client_disconnected(self, client: connection.Client) -> None:
        self._contexts.pop(client.id, None)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if flow.live and not flow.response and not flow.is_replay and not self._is_llm(flow):
            flow.request.stream = True

    async def request(self, flow: http.HTTPFlow) -> None:
        if not flow.live or flow.is_replay or flow.response or not self._engine or not self._is_llm(flow):
            return
        request = flow.request
        head = Head(request)
        signed = callers.is_signed(head)
        caller = callers.caller_of(flow, head, self._engine.config, opted_out=not signed and callers.take_opt_out(head))
        if (endpoint := providers.endpoint_of(head.path)) is None:
            if request.method == "POST" and request.host.startswith("bedrock-runtime."):
                self._left_alone(flow, "Bedrock's own endpoints answer with a binary event stream")
        elif head.headers.get("upgrade", "").lower() == "websocket":
            self._websocket(flow, head, endpoint, caller)
        elif request.method == "POST" and signed:
            self._left_alone(flow, "a signature covers its body")
        elif request.method == "POST":
            await self._converse(self._engine, flow, endpoint, caller)

    def _websocket(self, flow: http.HTTPFlow, head: Head, endpoint: providers.Endpoint, caller: Caller) -> None:
        if not endpoint.wire.has_websocket or not callers.falls_back_to_http(head):
            self._left_alone(flow, "it uses a WebSocket")
        elif caller.barred:
            self._left_alone(flow, caller.barred)
        else:
            flow.response = bodies.error_response(endpoint.wire, 426, "Headroom needs whole requests over HTTP.")

    async def _converse(
        self, engine: Engine, flow: http.HTTPFlow, endpoint: providers.Endpoint, caller: Caller
    ) -> None:
        as_sent = flow.request.raw_content
        try:
            conversation = await workers.run(prepare, engine, flow.request, endpoint, caller)
        except LeaveAlone as reason:
            self._left_alone(flow, str(reason))
            return
        except ThreadRefused as refusal:
            flow.response = bodies.error_response(endpoint.wire, 400, str(refusal))
            return
        self._announce(flow, conversation)
        if endpoint.replies and (context := self._contexts.get(flow.client_conn.id)):
            if conversation.spliced:
                flow.request.headers["accept-encoding"] = "identity"
            self._relays[flow.id] = Relay(flow, conversation, ClientStream(flow, context))
            if conversation.novelties:
                self._second_tries[flow.id] = SecondTry(conversation, as_sent, endpoint)

    def _announce(self, flow: http.HTTPFlow, conversation: Conversation) -> None:
        if conversation.alone:
            self._left_alone(flow, conversation.alone)
        else:
            for listener in self._listeners:
                listener.rewritten(flow, conversation)

    def _left_alone(self, flow: http.HTTPFlow, reason: str) -> None:
        for listener in self._listeners:
            listener.left_alone(flow, reason)

    def responseheaders(self, flow: http.HTTPFlow) -> Awaitable[None] | None:
        assert flow.response
        relay = self._relays.get(flow.metadata.get(PARENT, flow.id))
        second_try = self._second_tries.pop(flow.id, None)
        if relay and second_try and flow.response.status_code == 400:
            return self._try_again(relay, second_try)
        if relay:
            relay.begin(flow)
        elif flow.live:
            flow.response.stream = True
        if second_try and flow.response.status_code == 200:
            return workers.run(second_try.first.accepted)
        return None

    async def _try_again(self, refused: Relay, second_try: SecondTry) -> None:
        flow = refused.flow
        conversation = await workers.run(second_try.prepare, flow.request)
        if conversation is None:
            refused.begin(flow)
            return
        self._announce(flow, conversation)
        relay = self._relays[flow.id] = Relay(flow, conversation, refused.client)
        if await relay.begin_again():
            await workers.run(second_try.succeeded, flow.request.host)

    async def response(self, flow: http.HTTPFlow) -> None:
        if relay := self._relays.get(flow.id):
            try:
                await relay.finish()
            finally:
                self._release(relay)

    async def error(self, flow: http.HTTPFlow) -> None:
        if relay := self._relays.get(flow.id):
            try:
                await relay.abort()
            finally:
                self._release(relay)

    def _release(self, relay: Relay) -> None:
        del self._relays[relay.flow.id]
        self._second_tries.pop(relay.flow.id, None)
        for listener in self._listeners:
            listener.finished(relay)
        del relay.rounds.splice  # the two refer to each other, which would keep the request until the collector runs
        for flow in (relay.flow, *relay.replays):
            if flow.response:  # a filter would keep the whole conversation alive for as long as mitmweb has the flow
                flow.response.stream = bool(flow.response.stream)
