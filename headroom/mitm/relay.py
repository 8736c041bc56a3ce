"""Carries a provider's reply to the client, through any hidden rounds."""

import asyncio
import logging
import time
from collections.abc import Iterable

from mitmproxy import connection, http

from headroom import jsontext
from headroom.ccr.conversation import Conversation
from headroom.ccr.rounds import GAVE_UP, Next
from headroom.mitm import bodies, splice, workers
from headroom.providers import GEMINI, sse
from headroom.providers.fields import UNREADABLE, objects

logger = logging.getLogger(__name__)

PARENT = "headroom_parent"  # in a hidden round's metadata: the id of the client's flow
_KEEPALIVE_S = 5.0
_TURN_STATE = "x-codex-turn-state"  # keeps the requests of one turn on one server


def _is_encoded(response: http.Response) -> bool:
    return bool(response.headers.get("content-encoding", "identity") != "identity")


class Relay:
    """One client flow. The addon calls `begin` on the headers of it and of its replays, then `finish` or `abort`."""

    def __init__(self, flow: http.HTTPFlow, conversation: Conversation, client: splice.ClientStream) -> None:
        self.flow, self.conversation = flow, conversation
        self.rounds = conversation.start_rounds()
        self.replays: list[http.HTTPFlow] = []
        self._client = client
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
        filtered = response.status_code == 200 and self._is_events(response) and not _is_encoded(response)
        if flow is not self.flow:
            response.stream = self._from_replay if filtered and self._live else False
        elif not self.conversation.spliced or response.status_code != 200:
            response.stream = self._copy
        elif filtered:
            self._live, response.stream = True, self._filter
            if response.headers.pop("content-length", None) and response.is_http11:
                response.headers["transfer-encoding"] = "chunked"
        else:
            response.stream = False

    def _is_events(self, response: http.Response) -> bool:
        kind = response.headers.get("content-type", "")
        asked = self.conversation.request.get("stream") is True or self.flow.request.query.get("alt") == "sse"
        return "event-stream" in kind or (asked and "json" not in kind)  # ChatGPT's backend names no type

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
        return b"".join(out)

    async def finish(self) -> None:
        """The first round has ended. Returns when the client has its whole reply."""
        response = self.flow.response
        assert response
        if response.stream and not self._live:
            response.data.content = b"".join(self._received)
        if response.status_code != 200:
            return
        if self.conversation.spliced:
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
        pump = asyncio.ensure_future(self._pump())
        try:
            self._conclude(first, await self._until_last_round())
        except Exception:
            logger.exception("Headroom could not finish a reply")
            self._conclude(first, self._error(502, "Headroom could not finish this reply. Its log has the cause."))
        finally:
            self._outbox.put_nowait(None)
            await pump

    async def _until_last_round(self) -> http.Response | None:
        """Returns the error that the reply ends with, if any."""
        while True:
            self._end_round()
            last = self.rounds.splice.round
            match await workers.run(self.conversation.settle, self.rounds):
                case Next.GIVE_UP:
                    return self._error(400, GAVE_UP)  # a status that clients do not retry
                case Next.CLOSE if not (last.finished or last.failed) and (self.replays or last.hidden):
                    return self._error(502, "The provider's reply broke off.")
                case Next.CLOSE:
                    return None
            if failure := await self._replay():
                return failure

    async def _replay(self) -> http.Response | None:
        if not self._client.is_open:
            return self._error(499, "The client hung up.")
        copy = await workers.run(self._next_flow)
        self.replays.append(copy)
        self._parser, self._received = sse.Parser(), []
        await splice.replay(copy, lambda: self._client.is_open)
        response = copy.response
        if response and response.stream:
            response.data.content = b"".join(self._received)
            return None
        if response is None or copy.error:
            return self._error(
                502, f"The provider could not be reached: {copy.error.msg if copy.error else 'no answer'}"
            )
        if response.status_code != 200:
            return response
        return None if self._take_buffered(response) else self._error(502, "The provider's reply cannot be read.")

    def _next_flow(self) -> http.HTTPFlow:
        copy = http.HTTPFlow(self.flow.client_conn.copy(), connection.Server(address=self.flow.server_conn.address))
        copy.request = self.flow.request.copy()
        copy.request.content = jsontext.encode(self.conversation.request)
        copy.request.headers.pop("idempotency-key", None)  # it would bring back the first round's reply
        if "x-initiator" in copy.request.headers:  # Copilot bills what a user asks for, and no user asked for this
            copy.request.headers["x-initiator"] = "agent"
        if self.flow.response and (state := self.flow.response.headers.get(_TURN_STATE)):
            copy.request.headers.setdefault(_TURN_STATE, state)
        copy.is_replay = "request"
        copy.metadata[PARENT] = self.flow.id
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
            elif isinstance(reply := jsontext.loads(body), list) and self.conversation.wire is GEMINI:  # a stream
                self._emit(self._spliced(sse.Event(sse.data(chunk)) for chunk in objects(reply)))
            else:
                self._first_reply = self._first_reply if self.replays else reply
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

    async def _pump(self) -> None:
        while (data := await self._outbox.get()) is not None:
            if self._live:
                await self._client.write(data)

    def _conclude(self, first: http.Response, failure: http.Response | None) -> None:
        joined = self.rounds.splice
        if self._live:
            self._emit(
                joined.fail(failure.status_code, failure.content or b"") if failure else b"".join(joined.close())
            )
            first.data.content = b"".join(self._sent)  # for mitmweb and saved flows
        elif failure:
            self.flow.response = failure.copy()
            self.flow.response.http_version = first.http_version
        elif self._is_events(first):
            first.content = b"".join([*self._sent, *joined.close()])
        elif self._sent or any(joined.close()):
            events = sse.Parser().feed(b"".join([*self._sent, *joined.close()]))
            first.content = jsontext.encode([event.json for event in events])
        elif (whole := joined.whole()) != self._first_reply or self.replays:
            first.content = jsontext.encode(whole)

    def _error(self, status: int, message: str) -> http.Response:
        return bodies.error_response(self.conversation.wire, status, message)
