"""Two ways for an Agent to send over HTTP: as bare JSON, or through the vendor's official SDK."""

import json
import ssl
import uuid

import httpx2

from tests.rig.agent import Failed, read_reply
from tests.rig.formats import GEMINI
from tests.rig.provider import read_entries


class Http:
    """Posts each request as it is. `received` holds the latest response's body, as far as it has come."""

    def __init__(self, wire, client, url=None, headers=None, key=None):
        self.wire, self.client, self.url = wire, client, url
        self.key = key or f"fake-key-{uuid.uuid4().hex}"
        self.headers = headers or {}  # with a credential among them, the key is not sent
        self.encode = lambda body: json.dumps(body).encode()
        self.sent, self.received, self.response = b"", bytearray(), None

    def __call__(self, body, stream):
        self.sent, self.received = self.encode(body), bytearray()
        auth = {} if {"authorization", "api-key"} & set(self.headers) else self.wire.auth(self.key)
        headers = {"content-type": "application/json"} | auth | self.headers
        try:
            with self.client.stream("POST", self.url or self.wire.url(stream), content=self.sent, headers=headers) as r:
                self.response = r
                for chunk in r.iter_bytes():
                    self.received += chunk
        except httpx2.TransportError as error:
            raise Failed(None, repr(error)) from error
        return read_reply(self.wire, stream, r.status_code, bytes(self.received), r.headers)


class Sdk(Http):
    """Sends through the official SDK. A stream must satisfy both that SDK and our own stricter reader."""

    def __init__(self, wire, client, headers=None, key=None):
        super().__init__(wire, client, headers=headers, key=key)
        client.event_hooks = {"request": [self._on_request], "response": [self._on_response]}

    def __call__(self, body, stream):
        self.response, self.received = None, bytearray()
        try:
            whole = _SDKS[self.wire.name](self.client, self.key, body, stream)
        except Exception as error:
            if isinstance(error.__cause__ or error, httpx2.TransportError):
                raise Failed(None, repr(error)) from error
            if self.response is not None:
                self._read(stream)  # raises Failed if the proxy or the provider reported an error
            raise
        strict = self._read(stream)
        assert self._understood(whole) == self._understood(strict)
        return whole

    def _read(self, stream):
        return read_reply(self.wire, stream, self.response.status_code, bytes(self.received), self.response.headers)

    def _understood(self, whole):
        return read_entries(self.wire, self.wire.turn(whole)), self.wire.usage(whole)

    def _on_request(self, request):
        request.headers.update(self.headers)
        self.sent = request.read()

    def _on_response(self, response):
        chunks = response.iter_bytes

        def recorded(*arguments):
            self.received.clear()
            for chunk in chunks(*arguments):
                self.received += chunk
                yield chunk

        self.response, response.iter_bytes = response, recorded


# Each SDK takes a second or so to import, so that waits until it is used.


def _anthropic(client, key, body, stream):
    import anthropic

    messages = anthropic.Anthropic(api_key=key, http_client=client, max_retries=0).messages
    body = {name: value for name, value in body.items() if name != "stream"}
    if not stream:
        return messages.create(**body).to_dict()
    with messages.stream(**body) as events:
        return events.get_final_message().to_dict(exclude_none=True)


def _openai(client, key):
    import openai

    return openai.OpenAI(api_key=key, http_client=client, max_retries=0)


def _chat(client, key, body, stream):
    from openai.lib.streaming.chat import ChatCompletionStreamState

    reply = _openai(client, key).chat.completions.create(**body)
    if not stream:
        return reply.to_dict()
    state = ChatCompletionStreamState()
    for chunk in reply:
        state.handle_chunk(chunk)
    return state.get_final_completion().to_dict(exclude_none=True)


def _responses(client, key, body, stream):
    responses = _openai(client, key).responses
    if not stream:
        return responses.create(**body).to_dict()
    with responses.stream(**{name: value for name, value in body.items() if name != "stream"}) as events:
        return events.get_final_response().to_dict(exclude_none=True, warnings=False)


def _gemini(client, key, body, stream):
    from google import genai

    # With a verify setting of its own, the SDK does not spend 50 ms on loading certificates that it will not use.
    unused = {"verify": _NO_TRUST, "ssl": _NO_TRUST}
    options = genai.types.HttpOptions(httpx_client=client, client_args=unused, async_client_args=unused)
    sdk = genai.Client(api_key=key, vertexai=False, http_options=options)
    settings = {name: value for name, value in body.items() if name not in ("contents", "generationConfig")}
    settings |= body.get("generationConfig", {}) | {"automaticFunctionCalling": {"disable": True}}
    arguments = {
        "model": GEMINI.endpoint.rpartition("/")[2],
        "contents": [genai.types.Content.model_validate_json(json.dumps(content)) for content in body["contents"]],
        "config": genai.types.GenerateContentConfig.model_validate(settings),
    }
    replies = sdk.models.generate_content_stream(**arguments) if stream else [sdk.models.generate_content(**arguments)]
    return GEMINI.assemble([("", reply.model_dump(mode="json", by_alias=True, exclude_none=True)) for reply in replies])


_NO_TRUST = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_SDKS = {"anthropic": _anthropic, "chat": _chat, "responses": _responses, "gemini": _gemini}
