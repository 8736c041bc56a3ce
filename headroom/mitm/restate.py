"""A reply speaks of the request that the provider got. This makes it speak of the one that the client sent."""

from mitmproxy import http

from headroom import jsontext
from headroom.ccr.conversation import Conversation
from headroom.jsontext import Json
from headroom.providers import sse
from headroom.providers.paths import Paths


class Restater:
    """Translates places in the history, and gives the size of the client's history once it needs to know that."""

    def __init__(self, conversation: Conversation) -> None:
        self._wire = conversation.wire
        self._unreported = conversation.unreported
        self._paths: Paths | None = None
        if not conversation.alone and conversation.changed and conversation.client_items:
            forwarded = self._wire.items(conversation.request)
            self._paths = Paths(self._wire, forwarded, conversation.walk.origins, conversation.client_items)

    def headers(self, response: http.Response) -> None:
        for name in self._wire.path_headers:
            if self._paths and name in response.headers:
                response.headers[name] = self._paths.translated(response.headers[name])

    def reads_error(self, response: http.Response) -> bool:
        return self._paths is not None and response.status_code == 400

    def error(self, response: http.Response) -> None:
        if self._paths and self.reads_error(response):
            text = (response.get_content(strict=False) or b"").decode(errors="surrogateescape")
            translated = self._paths.translated(text)
            if translated != text:
                response.content = translated.encode(errors="surrogateescape")

    def payload(self, given: Json) -> Json:
        """A whole reply, or one of its events."""
        payload: Json = jsontext.copy(given)
        if self._unreported:
            self._wire.overstate(payload, self._unreported)
        if self._paths:
            self._wire.translate_paths(payload, self._paths)
        return payload

    def events(self, data: bytes) -> bytes:
        """`data` is whole events. Few of them have anything to restate, so the rest are not parsed again."""
        if (self._unreported and b'"usage' in data) or (self._paths and b'"path"' in data):
            return b"".join(map(self._event, sse.Parser().feed(data)))
        return data

    def _event(self, event: sse.Event) -> bytes:
        payload = self.payload(event.json)
        if payload == event.json:
            return event.raw
        if b"event:" in event.raw.partition(b"data:")[0]:
            return sse.named(payload)
        return sse.data(payload)
