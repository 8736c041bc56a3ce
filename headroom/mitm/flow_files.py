"""Reads requests to models, and their replies, from flows that have ended."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mitmproxy import exceptions, http, io

from headroom import jsontext, providers
from headroom.ccr.engine import Caller
from headroom.ccr.tool_injection import TOOL_NAME
from headroom.config import HeadroomConfig
from headroom.jsontext import Json
from headroom.mitm import bodies, callers, marks
from headroom.mitm.heads import Head
from headroom.mitm.journal import client_of, model_of
from headroom.providers import sse
from headroom.providers.base import Part, Wire, read_steps
from headroom.providers.fields import UNREADABLE, objects
from headroom.providers.splice import Round


@dataclass(frozen=True)
class Exchange:
    time: float
    client: str
    caller: Caller
    model: str
    wire: Wire
    request: Json
    reply: Round
    rewritten: bool  # by Headroom


class _HidesNothing:
    tool_name = ""

    def holds(self, name: str) -> bool:
        return False

    def hides(self, call: Part) -> bool:
        return False


def wire_of(flow: http.HTTPFlow) -> Wire | None:
    """None unless a model has answered this flow."""
    endpoint = providers.endpoint_of(flow.request.path)
    answered = flow.request.method == "POST" and flow.response and flow.response.status_code == 200
    return endpoint.wire if endpoint and endpoint.replies and answered else None


def reply_of(wire: Wire, response: http.Response) -> Round:
    """Empty where the body was not kept. Raises one of UNREADABLE."""
    splice, body = wire.splice(_HidesNothing()), response.content or b""
    if body.lstrip().startswith(b"{"):
        splice.feed_whole(jsontext.loads(body))
        return splice.round
    if body.lstrip().startswith(b"["):  # a Gemini stream that is one JSON array
        body = b"".join(map(sse.data, objects(jsontext.loads(body))))
    parser = sse.Parser()
    for event in [*parser.feed(body), *parser.end()]:
        list(splice.feed(event))
    list(splice.end_round())
    return splice.round


def read(path: Path) -> Iterator[tuple[Exchange | None, int]]:
    """Each exchange, and the bytes read so far. None stands for a damaged flow, or for the rest of a cut file."""
    with path.open("rb") as file:
        try:
            for flow in io.FlowReader(file).stream():
                if isinstance(flow, http.HTTPFlow) and (wire := wire_of(flow)):
                    yield _exchange(flow, wire), file.tell()
        except (exceptions.FlowReadException, MemoryError, OverflowError, *UNREADABLE):  # a damaged length is huge
            yield None, file.tell()


def _exchange(flow: http.HTTPFlow, wire: Wire) -> Exchange | None:
    request = flow.request
    assert flow.response
    try:
        body, _ = bodies.read_json(request)
        reply = reply_of(wire, flow.response)
        read_steps(wire, wire.items(body))
        declared = TOOL_NAME in jsontext.strings(body.get("tools")) or TOOL_NAME in wire.tool_names(body)
    except UNREADABLE:
        return None
    head = Head(request)
    return Exchange(
        time=request.timestamp_start,
        client=client_of(head),
        caller=callers.caller_of(flow, head, HeadroomConfig()),
        model=model_of(request, body),
        wire=wire,
        request=body,
        reply=reply,
        rewritten=declared or marks.is_rewritten(flow),
    )
