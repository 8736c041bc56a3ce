"""Both ends of a live stream through a proxy, in a process of their own: python -m bench.ticker PROXY_PORT

Prints a line once the stream flows. When its input closes, it prints the longest delay of an event, in ms.
"""

import http.client
import json
import re
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

_PERIOD_S = 0.01
_TOOL = {"name": "Bash", "input_schema": {"type": "object"}}
_REQUEST = {"model": "m", "stream": True, "tools": [_TOOL], "messages": [{"role": "user", "content": "Count."}]}
_done = threading.Event()


class _Model(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")
        self._send("message_start", message={"id": "msg_ticker", "role": "assistant", "content": [], "usage": {}})
        self._send("content_block_start", index=0, content_block={"type": "text", "text": ""})
        while not _done.wait(_PERIOD_S):
            self._send("content_block_delta", index=0, delta={"type": "text_delta", "text": f"@{time.monotonic()}"})

    def _send(self, kind, **fields):
        self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode())


def main(proxy_port):
    model = HTTPServer(("127.0.0.1", 0), _Model)
    threading.Thread(target=model.handle_request, daemon=True).start()
    threading.Thread(target=lambda: (sys.stdin.read(), _done.set()), daemon=True).start()
    client = http.client.HTTPConnection("127.0.0.1", proxy_port)
    client.request("POST", f"http://127.0.0.1:{model.server_port}/v1/messages", json.dumps(_REQUEST))
    stamps = (found[1] for line in client.getresponse() if (found := re.search(rb"@([\d.]+)", line)))
    next(stamps)
    print("flowing", flush=True)
    print(1000 * max(time.monotonic() - float(stamp) for stamp in stamps))


if __name__ == "__main__":
    main(int(sys.argv[1]))
