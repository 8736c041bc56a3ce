"""Which traffic is for a model. The rest is tunnelled, and never decrypted."""

from mitmproxy import http, tls
from mitmproxy.proxy import layer, layers, mode_specs
from mitmproxy.proxy.layers.http import HttpStream

from headroom.config import HeadroomConfig
from headroom.mitm.base_url import BaseUrl
from headroom.providers.hosts import Hosts, is_loopback


class Interception:
    name = "headroom-interception"

    def __init__(self, base_url: BaseUrl) -> None:
        self._base_url = base_url
        self._hosts = Hosts(())

    def use(self, config: HeadroomConfig) -> None:
        self._hosts = Hosts(config.hosts)

    def next_layer(self, nextlayer: layer.NextLayer) -> None:
        context = nextlayer.context
        if context.server.address and any(isinstance(each, HttpStream) for each in context.layers):  # after CONNECT
            host = context.server.address[0]
            if host not in self._hosts and not is_loopback(host):
                nextlayer.layer = layers.TCPLayer(context, ignore=True)

    def tls_clienthello(self, data: tls.ClientHelloData) -> None:
        address = data.context.server.address
        if address and not isinstance(data.context.client.proxy_mode, mode_specs.ReverseMode):
            data.ignore_connection |= not any(name in self._hosts for name in (address[0], data.client_hello.sni or ""))

    def is_llm(self, flow: http.HTTPFlow) -> bool:
        """A server on this machine counts, since Ollama, vLLM and LiteLLM run there."""
        client = flow.client_conn
        request = flow.request
        if client.id in self._base_url.clients or isinstance(client.proxy_mode, mode_specs.ReverseMode):
            return True
        return request.host in self._hosts or (client.sni or "") in self._hosts or is_loopback(request.host)
