"""A company's network for the real `headroom` command: a forward proxy, behind which every host is the stand-in."""

import base64
import contextlib
import os
import socket
import socketserver
import sys
import threading
from pathlib import Path
from urllib.parse import quote

HEADROOM = str(Path(sys.executable).with_name("headroom"))
PASSWORD = "p@ss:word/1"


class CompanyProxy(socketserver.ThreadingTCPServer):
    """Wants a password, and tunnels only to port 443, as Squid does. `seen` has each accepted request's first words."""

    daemon_threads = True

    def __init__(self, upstream, tls=None):
        super().__init__(("127.0.0.1", 0), None)
        self.upstream, self.tls, self.seen = upstream, tls, []
        self.url = f"http{'s' * bool(tls)}://staff:{quote(PASSWORD, safe='')}@127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, client, _address):
        client = self.tls.wrap_socket(client, server_side=True) if self.tls else client
        with client, client.makefile("rb", buffering=0) as reader:
            head = b"".join(iter(lambda: reader.readline() or b"\r\n", b"\r\n"))
            method, target, rest = head.split(b" ", 2)
            if base64.b64encode(f"staff:{PASSWORD}".encode()) not in head:
                return client.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
            tunnel = method == b"CONNECT"
            if not (target.endswith(b":443") if tunnel else target.startswith(b"http://")):
                return client.sendall(b"HTTP/1.1 403 Forbidden\r\n\r\n")
            self.seen.append(f"{method.decode()} {target.decode()}")
            port = self.upstream.tls_port if tunnel else self.upstream.plain_port
            with socket.create_connection(("127.0.0.1", port)) as server:
                if tunnel:
                    client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    server.sendall(b"%s /%s %sconnection: close\r\n\r\n" % (method, target.split(b"/", 3)[3], rest))
                threading.Thread(target=_copy, args=[client, server], daemon=True).start()
                return _copy(server, client)


def _copy(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


def environment_for(company, home):
    """A user's variables. Nothing leaves this machine, since every connection goes to the company's proxy."""
    return {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(home),
        "HEADROOM_HOME": str(home / "headroom"),
        "HTTPS_PROXY": company.url,
        "HTTP_PROXY": company.url,
        "SSL_CERT_FILE": str(company.upstream.ca_file),
    }
