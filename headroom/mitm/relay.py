"""Carries a provider's reply to the client, through any hidden rounds.

The first round is the client's own flow. mitmproxy streams it through `_filter`, which feeds each event to the splice
and passes on what the client may see. The closing events are withheld, so the client's stream stays open.

When that round has ended, mitmproxy calls the `response` hook and waits for it. If the model called our tool, the
relay sends the grown request as a flow of its own, filters that reply in the same way, and writes it into the
client's open stream. After the last round come the closing events, and the hook returns.

A reply that is not streamed is joined in the same way, and put in the flow as one body.

A second try, after a 400 that may be our fault, is a replay too. It starts before the client has seen any header, so
its status and headers can take the place of the refusal's, and its body follows as that of a hidden round would.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable

from mitmproxy import connection, http

from headroom import jsontext
from headroom.ccr.conversation import Conversation
from headroom.ccr.rounds import GAVE_UP, Next
from headroom.mitm import bodies, splice, workers
from headroom.mitm.restate import Restater
from headroom.providers import sse
from headroom.providers.fields import UNREADABLE, objects

logger = logging.getLogger(__name__)

PARENT = "headroom_parent"  # in a hidden round's metadata: the id of the client's flow
_KEEPALIVE_S = 5.0
_TURN_STATE = "x-codex-turn-state"  # keeps the requests of one turn on one server


def _is_encoded(response: http.Response) -> bool:
    return bool(response.headers.get("content-encoding", "identity") != "identity")


def _stream_through(response: http.Response, filter_: Callable[[bytes], list[bytes]]) -> None:
    response.stream = filter_
    if response.headers.pop("content-length", None) and response.is_http11:
        response.headers["transfer-encoding"] = "chunked"


class Relay:
    """One client flow. The addon calls `begin` on the headers of it and of its replays, then `finish` or `abort`."""

    def __init__(self, flow: http.HTTPFlow, conversation: Conversation, client: splice.ClientStream) -> None:
        self.flow = flow
        self.conversation = conversation
        self.rounds = conversation.start_rounds()
        self.replays: list[http.HTTPFlow] = []
        self.client = client
        self._restater = Restater(conversation)
        self._second_try: asyncio.Task[None] | None = None
        self._replay_began = asyncio.Event()
        self._parser = sse.Parser()
        self._live = False  # whether the client's reply has begun
        self._received: list[bytes] = []  # of the round under way
        self._sent: list[bytes] = []
        self._first_reply: object = None  # parsed, where it was not streamed
        self._outbox: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._last_sent = time.monotonic()

    def begin(self, flow: http.HTTPFlow) -> None:
        response = flow.response
        assert response
        self._restater.headers(response)
        filtered = response.status_code == 200 and self._is_events(response) and not _is_encoded(response)
        if flow is not self.flow:
            if self._second_try and not self._replay_began.is_set():
                self._live = filtered
            response.stream = self._from_replay if filtered and self._live else False
            self._replay_began.set()
        elif self._restater.reads_error(response):
            response.stream = False
        elif not self.conversation.spliced or response.status_code != 200:
            response.stream = self._copy
        elif filtered:
            self._live = True
            _stream_through(response, self._filter)
        else:
            response.stream = False

    async def begin_again(self) -> bool:
        """In place of `begin`, for a refused request whose body has been changed. Returns whether it is accepted."""
        refusal = self.flow.response
        assert refusal
        copy = self._flow_like_first()
        copy.comment = f"Headroom: second try of flow {self.flow.id}"
        self.replays.append(copy)
        self._second_try = asyncio.create_task(splice.replay(copy, lambda: self.client.is_open))
        began = asyncio.create_task(self._replay_began.wait())
        await asyncio.wait([began, self._second_try], return_when=asyncio.FIRST_COMPLETED)
        began.cancel()
        if self._live and copy.response:
            refusal.status_code = copy.response.status_code
            refusal.reason = copy.response.reason
            refusal.headers = copy.response.headers.copy()
            refusal.headers.pop("transfer-encoding", None)
            refusal.headers["content-length"] = "0"  # which `_stream_through` turns into this connection's framing
            _stream_through(refusal, lambda chunk: [])
        return copy.response is not None and copy.response.status_code == 200

    async def _end_second_try(self, sending: asyncio.Task[None]) -> None:
        await self._pump_during(sending)
        copy = self.replays.pop()  # it is the first round, and no hidden one
        if self._live:
            return
        if copy.response and not copy.error:
            self._replace_response(copy.response)
        else:
            self._replace_response(self._unreachable(copy))

    def _is_events(self, response: http.Response) -> bool:
        kind = response.headers.get("content-type", "")
        if "event-stream" in kind:
            return True
        asked = self.conversation.request.get("stream") is True or self.flow.request.query.get("alt") == "sse"
        return asked and "json" not in kind  # ChatGPT's backend names no type

    def _copy(self, chunk: bytes) -> bytes:
        self._received.append(chunk)
        return chunk

    def _filter(self, chunk: bytes) -> list[bytes]:
        self._received.append(chunk)
        data = self._spliced(self._parser.feed(chunk) if chunk else self._parser.end())
        if chunk and not data and time.monotonic() - self._last_sent > _KEEPALIVE_S:
            data = self.conversation.wire.keepalive  # the provider is talking, so the client must not time out
        if not data:
            return []  # an empty chunk would end the reply
        self._sent.append(data)
        self._last_sent = time.monotonic()
        return [data]

    def _from_replay(self, chunk: bytes) -> list[bytes]:
        for data in self._filter(chunk):
            self._outbox.put_nowait(data)
        if not chunk and (response := self.replays[-1].response):  # `-w` saves this flow before we go on
            response.data.content = b"".join(self._received)
        return []

    def _spliced(self, events: Iterable[sse.Event]) -> bytes:
        out: list[bytes] = []
        for event in events:
            try:
                out += self.rounds.splice.feed(event)
            except UNREADABLE as error:
                logger.warning("Headroom met an event of an unknown shape (%s)", type(error).__name__)
                if not (self.rounds.tool_name and self.rounds.tool_name.encode() in event.raw):
                    out.append(event.raw)
        return self._restater.events(b"".join(out))

    async def finish(self) -> None:
        """The first round has ended. Returns when the client has its whole reply."""
        try:
            if self._second_try:
                await self._end_second_try(self._second_try)
            await self._finish()
        finally:
            self._outbox.put_nowait(None)
            await self._pump()

    async def _finish(self) -> None:
        response = self.flow.response
        assert response
        if response.stream and not self._live:
            response.data.content = b"".join(self._received)
        if response.status_code != 200:
            self._restater.error(response)
            return
        if self.conversation.spliced or self._live:
            await self._run_rounds(response)
        elif self._take_buffered(response):
            self._end_round()
            await workers.run(self.conversation.settle, self.rounds)

    async def abort(self) -> None:
        """The client or the provider hung up in the first round. The client may keep what it has."""
        if self.flow.response and self.flow.response.status_code == 200 and self._received:
            if not self._live and not _is_encoded(self.flow.response):
                self._spliced(self._parser.feed(b"".join(self._received)))
            self._end_round()
            self.rounds.splice.round.finished = False
            await workers.run(self.conversation.settle, self.rounds)

    async def _run_rounds(self, first: http.Response) -> None:
        if not self._live and not self._take_buffered(first):
            return
        try:
            self._conclude(first, await self._until_last_round())
        except Exception:
            logger.exception("Headroom could not finish a reply")
            self._conclude(first, self._error(502, "Headroom could not finish this reply. Its log has the cause."))

    async def _until_last_round(self) -> http.Response | None:
        """Returns the error that the reply ends with, if any."""
        while True:
            self._end_round()
            last = self.rounds.splice.round
            broke_off = not (last.finished or last.failed)
            match await workers.run(self.conversation.settle, self.rounds):
                case Next.GIVE_UP:
                    return self._error(400, GAVE_UP)  # a status that clients do not retry
                case Next.CLOSE if broke_off and (self.replays or self._second_try or last.hidden):
                    return self._error(502, "The provider's reply broke off.")
                case Next.CLOSE:
                    return None
            if failure := await self._replay():
                return failure

    async def _replay(self) -> http.Response | None:
        if not self.client.is_open:
            return self._error(499, "The client hung up.")
        copy = await workers.run(self._next_flow)
        self.replays.append(copy)
        self._parser = sse.Parser()
        self._received = []
        await self._pump_during(splice.replay(copy, lambda: self.client.is_open))
        response = copy.response
        if response and response.stream:
            response.data.content = b"".join(self._received)
            return None
        if response is None or copy.error:
            return self._unreachable(copy)
        if response.status_code != 200:
            self._restater.error(response)
            return response
        if not self._take_buffered(response):
            return self._error(502, "The provider's reply cannot be read.")
        return None

    def _flow_like_first(self) -> http.HTTPFlow:
        copy = http.HTTPFlow(self.flow.client_conn.copy(), connection.Server(address=self.flow.server_conn.address))
        copy.request = self.flow.request.copy()
        copy.request.headers.pop("idempotency-key", None)  # it would bring back the first round's reply
        copy.is_replay = "request"
        copy.metadata[PARENT] = self.flow.id
        return copy

    def _next_flow(self) -> http.HTTPFlow:
        copy = self._flow_like_first()
        copy.request.content = self.conversation.encoded()
        if "x-initiator" in copy.request.headers:  # Copilot bills what a user asks for, and no user asked for this
            copy.request.headers["x-initiator"] = "agent"
        if self.flow.response and (state := self.flow.response.headers.get(_TURN_STATE)):
            copy.request.headers.setdefault(_TURN_STATE, state)
        copy.comment = f"Headroom: hidden round {len(self.replays) + 1} of flow {self.flow.id}"
        return copy

    def _take_buffered(self, response: http.Response) -> bool:
        """Feed the splice a round that was not filtered as it came. Returns whether it could be read."""
        try:
            body = response.content or b""
            if self._is_events(response):
                self._emit(self._spliced([*self._parser.feed(body), *self._parser.end()]))
            elif self._live:
                return False
            elif isinstance(reply := jsontext.loads(body), list) and self.conversation.wire.streams_as_array:
                self._emit(self._spliced(sse.Event(sse.data(chunk)) for chunk in objects(reply)))
            else:
                if not self.replays:
                    self._first_reply = reply
                self.rounds.splice.feed_whole(reply)
        except UNREADABLE as error:
            logger.warning("Headroom passes on a reply that it cannot read (%s)", type(error).__name__)
            return False
        return True

    def _end_round(self) -> None:
        self._emit(b"".join(self.rounds.splice.end_round()))

    def _emit(self, data: bytes) -> None:
        if data:
            self._sent.append(data)
            self._outbox.put_nowait(data)

    async def _pump_during(self, replay: Awaitable[None]) -> None:
        pump = asyncio.ensure_future(self._pump())
        try:
            await replay
        finally:
            self._outbox.put_nowait(None)
            await pump

    async def _pump(self) -> None:
        """Write the outbox to the client, up to a None. It runs during each replay, and once more at the end."""
        while (data := await self._outbox.get()) is not None:
            if self._live:
                await self.client.write(data)

    def _conclude(self, first: http.Response, failure: http.Response | None) -> None:
        joined = self.rounds.splice
        if self._live:
            if failure:
                self._emit(joined.fail(failure.status_code, failure.content or b""))
            else:
                self._emit(self._closing())
            first.data.content = b"".join(self._sent)  # for mitmweb and saved flows
        elif failure:
            self._replace_response(failure)
        elif self._is_events(first):
            first.content = b"".join([*self._sent, self._closing()])
        elif self._sent or any(joined.close()):
            events = sse.Parser().feed(b"".join([*self._sent, self._closing()]))
            first.content = jsontext.encode([event.json for event in events])
        else:
            whole = self._restater.payload(joined.whole())
            if whole != self._first_reply or self.replays:
                first.content = jsontext.encode(whole)

    def _closing(self) -> bytes:
        return self._restater.events(b"".join(self.rounds.splice.close()))

    def _replace_response(self, response: http.Response) -> None:
        assert self.flow.response
        version = self.flow.response.http_version
        self.flow.response = response.copy()
        self.flow.response.http_version = version

    def _unreachable(self, replay: http.HTTPFlow) -> http.Response:
        cause = replay.error.msg if replay.error else "no answer"
        return self._error(502, f"The provider could not be reached: {cause}")

    def _error(self, status: int, message: str) -> http.Response:
        return bodies.error_response(self.conversation.wire, status, message)
