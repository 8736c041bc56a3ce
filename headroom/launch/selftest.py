"""Sends one conversation through a real proxy process, to a stand-in model on loopback, in a throwaway home."""

import http.client
import json
import os
import re
import ssl
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from headroom.launch import trust
from headroom.launch.sidecar import Sidecar, free_ports

_PATIENCE_S = 30
_LINES = [f"10:{n // 60:02}:{n % 60:02} INFO worker-{n % 4} finished job {7000 + n} in {n % 9} ms" for n in range(400)]
_REQUEST = {
    "model": "self-test",
    "max_tokens": 100,
    "tools": [{"name": "Bash", "input_schema": {"type": "object"}}],
    "messages": [
        {"role": "user", "content": "Run the jobs."},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {"command": "./jobs"}}],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_1", "content": "\n".join(_LINES)}]},
    ],
}


class SelfTestError(Exception):
    pass


class _Model(BaseHTTPRequestHandler):
    """Asks for the original of a shortened result, and then repeats what it was given."""

    def do_POST(self) -> None:
        messages = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]
        newest = json.dumps(messages[-1])
        block: dict[str, Any] = {"type": "text", "text": newest if len(messages) > 3 else ""}
        if len(messages) == 3 and (marker := re.search(r"<<ccr:(\w+)>>", newest)):
            block = {"type": "tool_use", "id": "toolu_2", "name": "headroom_retrieve", "input": {"hash": marker[1]}}
        reason = "tool_use" if block["type"] == "tool_use" else "end_turn"
        reply = {"id": f"msg_{len(messages)}", "type": "message", "role": "assistant", "stop_reason": reason}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply | {"content": [block], "usage": {"output_tokens": 1}}).encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


def run() -> None:
    """Raises SelfTestError, ClickException, OSError or HTTPException."""
    with tempfile.TemporaryDirectory() as folder, ThreadingHTTPServer(("127.0.0.1", 0), _Model) as model:
        threading.Thread(target=model.serve_forever, args=[0.05], daemon=True).start()
        foreign = re.compile(r"HEADROOM_.*|.*_proxy", re.IGNORECASE)  # the other checks look at these
        environment = {name: value for name, value in os.environ.items() if not foreign.fullmatch(name)} | {
            "HEADROOM_HOME": folder,
            "HEADROOM_HOSTS": "localhost",
            "HEADROOM_ANTHROPIC_URL": f"http://127.0.0.1:{model.server_port}",
        }
        [port] = free_ports(1)
        try:
            with Sidecar([f"--listen-port={port}", "--set=connection_strategy=lazy"], environment, Path(folder)):
                _shake_hands(port, model.server_port, trust.certificate_file(Path(folder)))
                _converse(port)
        finally:
            model.shutdown()


def _shake_hands(port: int, model_port: int, certificate: Path) -> None:
    context = ssl.create_default_context(cafile=certificate)
    tunnel = http.client.HTTPSConnection("127.0.0.1", port, timeout=_PATIENCE_S, context=context)
    tunnel.set_tunnel("localhost", model_port)
    tunnel.connect()
    tunnel.close()


def _converse(port: int) -> None:
    client = http.client.HTTPConnection("127.0.0.1", port, timeout=_PATIENCE_S)
    client.request("POST", "/v1/messages", json.dumps(_REQUEST), {"content-type": "application/json"})
    response = client.getresponse()
    reply = response.read().decode()
    client.close()
    if response.status != 200:
        raise SelfTestError(f"the proxy answered {response.status}: {reply[:200]}")
    if not all(line in reply for line in _LINES):
        raise SelfTestError("a long log was not shortened, or its original did not come back")
