"""Where a request goes that uses the proxy as its base URL."""

import re
from urllib.parse import urlsplit

from mitmproxy import connection, http
from mitmproxy.proxy import layer, mode_specs

from headroom import providers
from headroom.config import HeadroomConfig

_ORIGIN_FORM = re.compile(rb"[A-Z]+ /")  # a request for us, where one for a proxy names a host
_PROXY_MODES = (mode_specs.RegularMode, mode_specs.UpstreamMode)
_VERSION = re.compile(r"/v\d+\w*(?=/|$)")


class BaseUrl:
    name = "headroom-base-url"

    def __init__(self) -> None:
        self.clients: set[str] = set()  # the connections that use us so
        self._config: HeadroomConfig | None = None

    def use(self, config: HeadroomConfig) -> None:
        self._config = config

    def next_layer(self, nextlayer: layer.NextLayer) -> None:
        client = nextlayer.context.client
        server = nextlayer.context.server
        undirected = server.address is None and isinstance(client.proxy_mode, _PROXY_MODES)
        if undirected and _ORIGIN_FORM.match(nextlayer.data_client()):
            self.clients.add(client.id)

    def client_disconnected(self, client: connection.Client) -> None:
        self.clients.discard(client.id)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if self._config and flow.client_conn.id in self.clients and not flow.is_replay:
            _redirect(flow.request, _upstream(flow.request, self._config))


def _upstream(request: http.Request, config: HeadroomConfig) -> str:
    if endpoint := providers.endpoint_of(request.path):
        return str(getattr(config, endpoint.wire.url_setting))
    if "anthropic-version" in request.headers:
        return config.anthropic_url
    if "x-goog-api-key" in request.headers or "key" in request.query or "/v1beta" in request.path:
        return config.gemini_url
    return config.openai_url


def _redirect(request: http.Request, url: str) -> None:
    upstream = urlsplit(url)
    prefix = upstream.path.rstrip("/")
    path = request.path
    if _VERSION.search(prefix) and (version := _VERSION.match(path)):  # both name the API's version
        path = path[version.end() :]
    elif not prefix and path.startswith(("/chat/completions", "/responses", "/models")):
        prefix = "/v1"
    request.scheme = upstream.scheme
    request.host = upstream.hostname or ""
    request.port = upstream.port or (443 if upstream.scheme == "https" else 80)
    request.host_header = upstream.netloc.rpartition("@")[2]
    request.path = prefix + path
