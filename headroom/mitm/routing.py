"""Who may connect, which connections are decrypted, and where a request that uses us as its base URL goes."""

import logging
import re
from urllib.parse import urlsplit

from mitmproxy import connection, http, tls
from mitmproxy.proxy import layer, layers, mode_specs
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layers.http import HttpStream

from headroom import providers
from headroom.config import HeadroomConfig
from headroom.mitm.hosts import Hosts, is_loopback

logger = logging.getLogger(__name__)

_ORIGIN_FORM = re.compile(rb"[A-Z]+ /")  # a request for us, where one for a proxy names a host
_PROXY_MODES = (mode_specs.RegularMode, mode_specs.UpstreamMode)
_VERSION = re.compile(r"/v\d+\w*(?=/|$)")


class Routing:
    name = "headroom-routing"

    def __init__(self) -> None:
        self.contexts: dict[str, Context] = {}  # by client connection
        self._base_url_clients: set[str] = set()
        self.use(HeadroomConfig())

    def use(self, config: HeadroomConfig) -> None:
        self._config, self._hosts = config, Hosts(config.hosts)

    def client_connected(self, client: connection.Client) -> None:
        local = is_loopback(client.peername[0]) or isinstance(client.proxy_mode, mode_specs.LocalMode)
        if not local and not self._config.allow_remote_clients:
            logger.warning("Headroom refused a client at %s: allow_remote_clients is off", client.peername[0])
            client.error = "Headroom accepts only clients on this machine."

    def client_disconnected(self, client: connection.Client) -> None:
        self.contexts.pop(client.id, None)
        self._base_url_clients.discard(client.id)

    def next_layer(self, nextlayer: layer.NextLayer) -> None:
        context = nextlayer.context
        self.contexts[context.client.id] = context
        if context.server.address is None:
            if isinstance(context.client.proxy_mode, _PROXY_MODES) and _ORIGIN_FORM.match(nextlayer.data_client()):
                self._base_url_clients.add(context.client.id)
        elif any(isinstance(each, HttpStream) for each in context.layers):  # inside a CONNECT tunnel
            host = context.server.address[0]
            if host not in self._hosts and not is_loopback(host):
                nextlayer.layer = layers.TCPLayer(context, ignore=True)

    def tls_clienthello(self, data: tls.ClientHelloData) -> None:
        address = data.context.server.address
        if address and not isinstance(data.context.client.proxy_mode, mode_specs.ReverseMode):
            data.ignore_connection |= not any(name in self._hosts for name in (address[0], data.client_hello.sni or ""))

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if flow.client_conn.id in self._base_url_clients and not flow.is_replay:
            self._send_upstream(flow.request)

    def is_llm(self, flow: http.HTTPFlow) -> bool:
        """A server on this machine counts, since Ollama, vLLM and LiteLLM run there."""
        client, request = flow.client_conn, flow.request
        if client.id in self._base_url_clients or isinstance(client.proxy_mode, mode_specs.ReverseMode):
            return True
        return request.host in self._hosts or (client.sni or "") in self._hosts or is_loopback(request.host)

    def _send_upstream(self, request: http.Request) -> None:
        upstream = urlsplit(self._upstream(request))
        prefix, path = upstream.path.rstrip("/"), request.path
        if _VERSION.search(prefix) and (version := _VERSION.match(path)):  # both name the API's version
            path = path[version.end() :]
        elif not prefix and path.startswith(("/chat/completions", "/responses", "/models")):
            prefix = "/v1"
        request.scheme, request.host = upstream.scheme, upstream.hostname or ""
        request.port = upstream.port or (443 if upstream.scheme == "https" else 80)
        request.host_header = upstream.netloc.rpartition("@")[2]
        request.path = prefix + path

    def _upstream(self, request: http.Request) -> str:
        endpoint = providers.endpoint_of(request.path)
        wire = endpoint.wire if endpoint else None
        if wire is providers.ANTHROPIC or (wire is None and "anthropic-version" in request.headers):
            return self._config.anthropic_url
        for_gemini = "x-goog-api-key" in request.headers or "key" in request.query or "/v1beta" in request.path
        if wire is providers.GEMINI or (wire is None and for_gemini):
            return self._config.gemini_url
        return self._config.openai_url
