"""JSON bodies: reading a request's within a limit, and making an error response."""

import io
from collections.abc import Callable
from typing import Any

from mitmproxy import http

from headroom import jsontext
from headroom.jsontext import Json
from headroom.providers.base import Wire

MAX_BODY_BYTES = 100_000_000  # providers accept about a third of this


def read_json(request: http.Request, loads: Callable[[bytes], Any] = jsontext.loads) -> tuple[Json, int]:
    """The body and its size once decoded. Raises ValueError with the reason why there is none to work on."""
    body = request.raw_content or b""
    if encoding := request.headers.get("content-encoding"):
        body = _decode(body, encoding)
    if len(body) > MAX_BODY_BYTES:
        raise ValueError(f"its body is larger than {MAX_BODY_BYTES // 1_000_000} MB")
    try:
        parsed = loads(body)
    except ValueError as error:
        raise ValueError(f"its body is not JSON ({getattr(error, 'reason', error)})") from None
    if not isinstance(parsed, dict):
        raise ValueError("its body is not a JSON object")
    return parsed, len(body)


def error_response(wire: Wire, status: int, message: str) -> http.Response:
    body = jsontext.encode(wire.error(status, message))
    return http.Response.make(status, body, {"content-type": "application/json"})


def _decode(body: bytes, encoding: str) -> bytes:
    import urllib3  # mitmproxy's own decoders take no limit

    decoder = urllib3.HTTPResponse(io.BytesIO(body), {"content-encoding": encoding}, preload_content=False)
    try:
        return decoder.read(MAX_BODY_BYTES + 1)
    except urllib3.exceptions.HTTPError:
        raise ValueError("its body does not match its content-encoding") from None
