"""Everything that rests on mitmproxy's internals: writing to a client's open stream, and a replay that can be ended."""

import asyncio
import time
from collections.abc import Callable, Iterator
from typing import Any

from mitmproxy import ctx, http
from mitmproxy.addons.clientplayback import ReplayHandler
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layers.http import HttpLayer, HttpStream, SendHttp
from mitmproxy.proxy.layers.http._events import RequestProtocolError, ResponseData

_POLL_S = 0.2


class _Writer:
    """Stands in for the layer that asked for a wake-up."""

    def __init__(self, command: SendHttp) -> None:
        self._command = command

    def handle_event(self, _event: events.Event) -> Iterator[commands.Command]:
        yield self._command


class ClientStream:
    """The reply stream of a flow, which stays open while its `response` hook runs."""

    def __init__(self, flow: http.HTTPFlow, context: Context) -> None:
        """`context` is the one that `next_layer` last saw for the client's connection."""
        self._flow = flow
        self._layers = context.layers

    def _find(self) -> tuple[HttpLayer, HttpStream] | None:
        layers = (layer for layer in self._layers if isinstance(layer, HttpLayer))
        streams = ((layer, stream) for layer in layers for stream in layer.streams.values())
        return next(((layer, stream) for layer, stream in streams if getattr(stream, "flow", None) is self._flow), None)

    @property
    def is_open(self) -> bool:
        found = self._find()
        hung_up = found is None or any(isinstance(e, RequestProtocolError) for e in found[1]._paused_event_queue)
        return self._flow.client_conn.connected and not hung_up

    async def write(self, data: bytes) -> None:
        proxyserver: Any = ctx.master.addons.get("proxyserver")
        handler = proxyserver.connections.get(self._flow.client_conn.id)
        if not data or handler is None or not self.is_open or (found := self._find()) is None:
            return
        inner, stream = found
        wakeup = commands.RequestWakeup(0)
        for index, outer in enumerate(self._layers[: self._layers.index(inner)]):
            if isinstance(outer, HttpLayer):
                outer.command_sources[wakeup] = self._layers[index + 1]
        writer: Any = _Writer(SendHttp(ResponseData(stream.stream_id, data), self._flow.client_conn))
        inner.command_sources[wakeup] = writer
        await handler.server_event(events.Wakeup(wakeup))


async def replay(flow: http.HTTPFlow, wanted: Callable[[], bool]) -> None:
    """Send a flow through mitmproxy's own connections. It ends early if it stalls, or is no longer `wanted`."""
    handler = ReplayHandler(flow, ctx.options)
    running = asyncio.ensure_future(handler.replay())
    while not (await asyncio.wait([running], timeout=_POLL_S))[0]:
        watchdog = handler.timeout_watchdog
        if not wanted() or time.time() - watchdog.last_activity > watchdog.timeout:
            for transport in handler.transports.values():
                if transport.handler:
                    transport.handler.cancel("the hidden round was abandoned")
            await asyncio.wait([running], timeout=10 * _POLL_S)
            running.cancel()
            return
