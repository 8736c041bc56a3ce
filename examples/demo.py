"""A short conversation through the real proxy to a stand-in provider. Needs no key and no network."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from headroom.tokens import count

LINES = [
    f"10:{n // 60:02}:{n % 60:02} INFO shipped order {7000 + n} to depot-{n % 5} in {40 + n * 7 % 31} ms"
    for n in range(600)
]
LINES[412] = "10:06:52 order 7412 is heavier than its truck may carry"
LOG = "\n".join(LINES)
seen_by_provider = []


class Provider(BaseHTTPRequestHandler):
    """A scripted model: it runs a command, retrieves one line of the output, and answers with that line."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        seen_by_provider.append(request)
        turn = len(seen_by_provider)
        block = {"type": "tool_use", "id": f"toolu_demo0000000{turn}"}
        if turn == 1:
            block |= {"name": "Bash", "input": {"command": "./ship-orders"}}
        elif turn == 2:
            hash_ = re.search(r"<<ccr:(\w+)>>", last_result(request))[1]
            block |= {"name": "headroom_retrieve", "input": {"hash": hash_, "query": "7123"}}
        else:
            depot = re.search(r"order 7123 to (\S+)", last_result(request))[1]
            block = {"type": "text", "text": f"Order 7412 was too heavy. Order 7123 went to {depot}."}
        stop = "end_turn" if block["type"] == "text" else "tool_use"
        usage = {"input_tokens": count(json.dumps(request)), "output_tokens": 20}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        reply = {"role": "assistant", "content": [block], "stop_reason": stop, "usage": usage}
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


def last_result(request):
    return request["messages"][-1]["content"][0]["content"]


def ask(port, messages):
    tools = [{"name": "Bash", "input_schema": {"type": "object"}}]
    body = json.dumps({"model": "demo", "max_tokens": 100, "tools": tools, "messages": messages}).encode()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}/v1/messages", body) as reply:
        return json.load(reply)["content"]


def start_proxy(folder, upstream):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("headroom"), "proxy", "--port", str(port), "--quiet"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HEADROOM_")}
    proxy = subprocess.Popen(command, env=environment | {"HEADROOM_HOME": folder, "HEADROOM_ANTHROPIC_URL": upstream})
    while proxy.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return proxy, port
        time.sleep(0.05)
    sys.exit("The proxy did not start.")


def main():
    provider = HTTPServer(("127.0.0.1", 0), Provider)
    threading.Thread(target=provider.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        proxy, port = start_proxy(folder, f"http://127.0.0.1:{provider.server_port}")
        try:
            messages = [{"role": "user", "content": "Ship the orders. What went wrong, and where did my order go?"}]
            call = ask(port, messages)
            result = {"type": "tool_result", "tool_use_id": call[0]["id"], "content": LOG}
            messages += [{"role": "assistant", "content": call}, {"role": "user", "content": [result]}]
            answer = ask(port, messages)
        finally:
            proxy.terminate()
            proxy.wait()
    view, retrieved = map(last_result, seen_by_provider[1:])
    sections = {
        f"Before: the agent's tool result, {len(LINES)} lines": "\n".join([*LINES[:3], "...", *LINES[-2:]]),
        "After: what the model was sent": view,
        "Retrieval: the model asked for order 7123, and Headroom answered in a hidden round": retrieved,
        "Reply: all that the agent saw": answer[0]["text"],
        "Tokens": f"{count(LOG):,} before, {count(view):,} after, and {count(retrieved):,} retrieved",
    }
    for title, text in sections.items():
        print(f"== {title}\n{text}\n")


if __name__ == "__main__":
    main()
