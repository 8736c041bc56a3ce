"""Sends the proxy's own connections through a company's proxy.

mitmproxy's upstream mode knows no NO_PROXY and shows the password among its options. Tunnels, decrypted requests and
hidden rounds all open their connections with `asyncio.open_connection`, so the way out is chosen there.
"""

import asyncio
import base64
import functools
import logging
import ssl
from contextvars import ContextVar
from typing import Any, Protocol
from urllib.parse import SplitResult, unquote, unquote_to_bytes

from mitmproxy import connection, ctx, http
from mitmproxy.net.http import url
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from headroom.providers.hosts import is_loopback
from headroom.urls import address_of, port_of

logger = logging.getLogger(__name__)

type Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_HANDSHAKE_S = 60
# The proxy for the connection that this task opens next, and whether to ask it for a tunnel.
_route: ContextVar[tuple[SplitResult, bool] | None] = ContextVar("route", default=None)


class Company(Protocol):
    proxies: dict[str, SplitResult]  # by the scheme that they carry

    def proxy_for(self, scheme: str, host: str, port: int) -> SplitResult | None: ...


class Egress:
    name = "headroom-egress"

    def __init__(self, company: Company) -> None:
        self._company = company
        self._tunnelling: set[str] = set()  # client connections that sent CONNECT
        self._direct = asyncio.open_connection

    def running(self) -> None:
        proxyserver: Any = ctx.master.addons.get("proxyserver")
        own_ports = {address[1] for address in proxyserver.listen_addrs()}
        chosen_by_hand = any(mode.startswith("upstream:") for mode in ctx.options.mode)
        for scheme, proxy in list(self._company.proxies.items()):
            # A shell profile that points agents at us sets the variable for us too.
            if chosen_by_hand or (is_loopback(proxy.hostname or "") and port_of(proxy) in own_ports):
                del self._company.proxies[scheme]
            else:
                logger.info("Headroom reaches %s hosts through %s", scheme, address_of(proxy))
        if self._company.proxies:
            self._direct = asyncio.open_connection
            asyncio.open_connection = self._open  # type: ignore[assignment]

    def http_connect(self, flow: http.HTTPFlow) -> None:
        self._tunnelling.add(flow.client_conn.id)

    def client_disconnected(self, client: connection.Client) -> None:
        self._tunnelling.discard(client.id)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        """Proxies take plain HTTP as a request for a whole URL, and often refuse a tunnel for it."""
        request = flow.request
        if request.scheme != "http" or flow.client_conn.id in self._tunnelling:
            return
        proxy = self._company.proxy_for("http", request.host, request.port)
        if proxy and _speaks_http(proxy):
            request.authority = url.hostport("http", request.host, request.port)
            request.headers.update(_login(proxy))

    def server_connect(self, data: ServerConnectionHookData) -> None:
        tunnel = data.server.tls or data.client.id in self._tunnelling
        address = data.server.address
        proxy = self._company.proxy_for("https" if tunnel else "http", *address[:2]) if address else None
        _route.set((proxy, tunnel) if proxy else None)

    async def _open(self, host: str, port: int, **options: Any) -> Streams:
        if (route := _route.get()) is None:
            return await self._direct(host, port, **options)
        _route.set(None)  # the connection to the proxy itself is direct
        proxy, tunnel = route
        try:
            async with asyncio.timeout(_HANDSHAKE_S):
                if not _speaks_http(proxy):
                    return await _through_socks(proxy, host, port)
                streams = await self._to_proxy(proxy, options)
                return await _tunnel(streams, proxy, host, port) if tunnel else streams
        except (OSError, EOFError, asyncio.LimitOverrunError) as error:
            raise OSError(f"the proxy {address_of(proxy)} failed: {error or type(error).__name__}") from None

    async def _to_proxy(self, proxy: SplitResult, options: dict[str, Any]) -> Streams:
        reader, writer = await self._direct(proxy.hostname, port_of(proxy), **options)
        if proxy.scheme == "https":
            await writer.start_tls(_trust(ctx.options.ssl_verify_upstream_trusted_ca), server_hostname=proxy.hostname)
            writer.write_eof = writer.close  # type: ignore[method-assign]  # asyncio's TLS cannot half close
        return reader, writer


@functools.cache
def _trust(bundle: str) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=bundle)


def _speaks_http(proxy: SplitResult) -> bool:
    return proxy.scheme.startswith("http")


def _login(proxy: SplitResult) -> dict[str, str]:
    if not proxy.username:
        return {}
    secret = base64.b64encode(unquote_to_bytes(f"{proxy.username}:{proxy.password or ''}")).decode()
    return {"Proxy-Authorization": f"Basic {secret}"}


async def _tunnel(streams: Streams, proxy: SplitResult, host: str, port: int) -> Streams:
    reader, writer = streams
    target = f"[{host}]:{port}" if ":" in host else f"{host.encode('idna').decode()}:{port}"
    headers = "".join(f"{name}: {value}\r\n" for name, value in ({"Host": target} | _login(proxy)).items())
    try:
        writer.write(f"CONNECT {target} HTTP/1.1\r\n{headers}\r\n".encode())
        status = (await reader.readuntil(b"\r\n\r\n")).splitlines()[0].partition(b" ")[2]
        if not status.startswith(b"2"):
            raise OSError(f"it answered {status.decode('ascii', 'replace')!r}")
    except BaseException:
        writer.close()
        raise
    return streams


async def _through_socks(proxy: SplitResult, host: str, port: int) -> Streams:
    from python_socks import ProxyError, ProxyType
    from python_socks.async_.asyncio.v2 import Proxy

    kind = ProxyType.SOCKS5 if proxy.scheme.startswith("socks5") else ProxyType.SOCKS4
    login = unquote(proxy.username or ""), unquote(proxy.password or "")
    try:
        socks = Proxy(kind, proxy.hostname or "", port_of(proxy), *login, rdns=proxy.scheme != "socks4")
        stream = await socks.connect(host, port)
    except ProxyError as error:
        raise OSError(str(error)) from None
    return stream.reader, stream.writer
