"""How the rest of the addon hears what became of each request."""

import asyncio
from collections.abc import Callable
from typing import Protocol

from mitmproxy import http

from headroom.ccr.conversation import Conversation
from headroom.mitm.relay import Relay


class Listener(Protocol):
    """Is told what became of each request to a model. Called on the event loop, so it must be quick."""

    def left_alone(self, flow: http.HTTPFlow, reason: str) -> None: ...

    def rewritten(self, flow: http.HTTPFlow, conversation: Conversation) -> None: ...

    def finished(self, relay: Relay) -> None: ...


def after_sending[*Arguments](work: Callable[[*Arguments], object], *arguments: *Arguments) -> None:
    """For a hook to call. mitmproxy may send only on the loop's next pass, so the work waits for the one after that."""
    loop = asyncio.get_running_loop()
    loop.call_soon(loop.call_soon, work, *arguments)


class Afterwards:
    """Tells a listener once the request, or the end of the reply, is on its way. It must not change the flow."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    def left_alone(self, flow: http.HTTPFlow, reason: str) -> None:
        after_sending(self._listener.left_alone, flow, reason)

    def rewritten(self, flow: http.HTTPFlow, conversation: Conversation) -> None:
        after_sending(self._listener.rewritten, flow, conversation)

    def finished(self, relay: Relay) -> None:
        after_sending(self._listener.finished, relay)
