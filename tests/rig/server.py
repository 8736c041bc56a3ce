"""Serves a Provider on loopback: over TLS under any host name, with HTTP/1.1 and HTTP/2, and over plain HTTP."""

import asyncio
import contextlib
import functools
import ssl
import threading
import zlib

import trustme
from hypercorn.app_wrappers import ASGIWrapper
from hypercorn.asyncio.tcp_server import TCPServer
from hypercorn.asyncio.worker_context import WorkerContext
from hypercorn.config import Config

from tests.rig.provider import Provider, Request
from tests.rig.script import Pause


class Server:
    """Runs in a thread. Assign `provider` to change who answers. A WebSocket gets its own messages back."""

    def __init__(self, folder, provider=None):
        self.provider = provider or Provider()
        self.ca_file = folder / "provider-ca.pem"
        self._ca = trustme.CA()
        self._ca.cert_pem.write_to_path(self.ca_file)
        self._context = functools.cache(self._new_context)
        self._config = Config.from_mapping(keep_alive_timeout=3600, keep_alive_max_requests=10**9, errorlog=None)
        self._connections = set()
        self._ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self):
        self._thread.start()
        self._ready.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join(10)

    def _new_context(self, host):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["h2", "http/1.1"])
        context.sni_callback = lambda socket, name, _: setattr(socket, "context", self._context(name or "127.0.0.1"))
        self._ca.issue_cert(host).configure_cert(context)
        return context

    async def _serve(self):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        secure = await asyncio.start_server(self._connected, "127.0.0.1", ssl=self._context("127.0.0.1"))
        plain = await asyncio.start_server(self._connected, "127.0.0.1")
        self.tls_port, self.plain_port = (server.sockets[0].getsockname()[1] for server in (secure, plain))
        self._ready.set()
        await self._stop.wait()
        secure.close()
        plain.close()
        for transport in list(self._connections):
            transport.abort()

    async def _connected(self, reader, writer):
        # hypercorn's own `serve` gives the application no way to drop a connection.
        app = ASGIWrapper(functools.partial(self._app, writer.transport))
        self._connections.add(writer.transport)
        with contextlib.suppress(Exception, asyncio.CancelledError):  # peers are killed on purpose here
            await TCPServer(app, self._loop, self._config, WorkerContext(None), {}, reader, writer).run()
        self._connections.discard(writer.transport)

    async def _app(self, transport, scope, receive, send):
        headers = {name.decode(): value.decode() for name, value in scope["headers"]}
        query = f"?{scope['query_string'].decode()}" if scope["query_string"] else ""
        url = f"{scope['scheme']}://{headers['host']}{scope['path']}{query}"
        if scope["type"] == "websocket":
            self.provider.requests.append(Request(url, b"", headers))
            await _echo(receive, send)
        elif (body := await _body(receive)) is not None:
            response = self.provider.answer(Request(url, body, headers, scope["http_version"]))
            await _Sender(response, send, transport, "gzip" in headers.get("accept-encoding", "")).run()


async def _echo(receive, send):
    await receive()
    await send({"type": "websocket.accept"})
    while (message := await receive())["type"] == "websocket.receive":
        await send(message | {"type": "websocket.send"})


async def _body(receive):
    chunks = []
    while (message := await receive())["type"] == "http.request":
        chunks.append(message["body"])
        if not message["more_body"]:
            return b"".join(chunks)
    return None


class _Sender:
    """Sends one response, with the fault that its script asks for."""

    def __init__(self, response, send, transport, accepts_gzip):
        self.response, self.send, self.transport = response, send, transport
        self.fault = response.reply.fault
        self.gzip = zlib.compressobj(wbits=31) if response.reply.gzip and accepts_gzip else None

    async def run(self):
        before, after = self._split()
        early = self.fault and self.fault.at == "headers"
        how = await self._suffer() if early else None
        if how != "reset":
            await self._start()
            await self._write(before)
            how = how if early else await self._suffer()
        if how == "reset":
            await asyncio.sleep(0.02)  # lets what was written leave first
            self.transport.abort()
            return
        await self._write({None: after, "eof": [], "error": [self.response.error_event]}[how])
        await self.send({"type": "http.response.body", "body": self.gzip.flush() if self.gzip else b""})

    def _split(self):
        """What is sent before the fault, and what after."""
        phases, pieces = zip(*self.response.pieces, strict=True)
        if not self.fault or self.fault.at == "headers":
            return [], pieces
        if len(pieces) == 1:
            return [pieces[0][: len(pieces[0]) // 2]], [pieces[0][len(pieces[0]) // 2 :]]
        cut = 1 if self.fault.at == "start" else phases.index(self.fault.at) + (self.fault.at != "end")
        return pieces[:cut], pieces[cut:]

    async def _suffer(self):
        """How the response breaks off, if it does."""
        if not isinstance(self.fault, Pause):
            return self.fault and self.fault.how
        self.fault.reached.set()
        while not self.fault.resumed.is_set():
            await asyncio.sleep(0.005)
        return self.fault.then

    async def _start(self):
        headers = self.response.headers | ({"content-encoding": "gzip"} if self.gzip else {})
        if not self.gzip and not self.response.error_event and not self.response.reply.chunk:
            headers["content-length"] = str(len(self.response.content))
        encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
        await self.send({"type": "http.response.start", "status": self.response.status, "headers": encoded})

    async def _write(self, pieces):
        for piece in pieces:
            data = self.gzip.compress(piece) + self.gzip.flush(zlib.Z_SYNC_FLUSH) if self.gzip else piece
            size = self.response.reply.chunk or len(data) or 1
            for start in range(0, len(data), size):
                await self.send({"type": "http.response.body", "body": data[start : start + size], "more_body": True})
                await asyncio.sleep(0)
