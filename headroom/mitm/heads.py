"""A request's address and headers, read in one go. mitmproxy would search all its headers for each one that we want."""

import functools

from mitmproxy import http
from mitmproxy.net.http import url


class Head:
    def __init__(self, request: http.Request) -> None:
        self.request = request
        self.path = request.path
        # As the client names it, though it may have connected to a bare address.
        self.host = _host_in(request.host_header or "") or request.host
        self.headers: dict[str, str] = {}  # by their names in lower case
        for raw_name, raw_value in request.headers.fields:
            name = raw_name.lower().decode(errors="surrogateescape")
            value = raw_value.decode(errors="surrogateescape")
            self.headers[name] = f"{self.headers[name]}, {value}" if name in self.headers else value


@functools.lru_cache(maxsize=64)
def _host_in(authority: str) -> str:
    return url.parse_authority(authority, check=False)[0]
