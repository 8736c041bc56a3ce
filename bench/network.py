"""A real mitmdump, with or without Headroom, in front of a provider that answers at once."""

import json

from bench.sessions import USAGE, reply_parts
from tests.rig import FORMATS, Proxy
from tests.rig.formats.base import encode_event
from tests.rig.provider import Response

_REPLY_HEADER = "x-bench-reply"
_STREAMED = {"stream_options": {"include_usage": True}}


class Provider:
    """Gives the reply that a header asks for. The rig's own would spend longer on a request than the proxy does."""

    def __init__(self):
        self.received = 0  # bytes

    def answer(self, request):
        self.received += len(request.raw)
        name, reply = json.loads(request.headers[_REPLY_HEADER])
        wire = next(wire for wire in FORMATS if wire.name == name)
        events = wire.events(wire.whole(reply[0], reply_parts(*reply), USAGE, {}), _STREAMED)
        pieces = [(phase, encode_event(event, data)) for phase, event, data in events]
        return Response(200, {"content-type": "text/event-stream"}, pieces, error_event=b"chunked")


def with_headroom(server, folder, **settings):
    return Proxy(server, folder, options={"flow_detail": 0}, **settings)


def bare(server, folder):
    """It streams replies too, as Headroom does."""
    (script := folder / "stream.py").write_text("def responseheaders(flow):\n    flow.response.stream = True\n")
    return Proxy(server, folder, options={"flow_detail": 0}, scripts=[script])


def send(client, wire, body, reply):
    headers = {"content-type": "application/json", _REPLY_HEADER: json.dumps([wire.name, reply])}
    client.post(wire.url(True), content=body, headers=headers | wire.auth("fake-key")).raise_for_status()
