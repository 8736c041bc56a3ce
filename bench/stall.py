"""How long another agent's live stream stands still while a huge result goes through the proxy."""

import subprocess
import sys
import time

from bench import network
from bench.report import against, amount, show
from bench.samples import KINDS, numbered, sample
from bench.sessions import Session
from tests.rig import ANTHROPIC, Server

_MOST_MS = 100
_CASES = dict.fromkeys(("log", "JSON", "CSV", "YAML", "source"), 20_000_000) | {"JSON on one line": 2_000_000}


def run(folder):
    rows = []
    with (
        Server(folder, network.Provider()) as server,
        network.bare(server, folder) as bare,
        network.with_headroom(server, folder) as ours,
    ):
        _measure(ours, _exchange("log", 10_000))  # imports and the vocabulary
        for kind, size in _CASES.items():
            exchange = _exchange(kind, size)
            (bare_ms, *_), (our_ms, *rest) = _measure(bare, exchange), _measure(ours, exchange)
            rows.append([f"{kind}, {amount(size)}", bare_ms, against(our_ms, _MOST_MS), *rest])
    columns = ["", "bare, ms", "Headroom, ms", "its own turn, ms", "forwarded %"]
    show("Longest delay of another stream's events", columns, rows, f"! marks a delay above {_MOST_MS} ms.")


def _exchange(kind, size):
    session, text = Session(ANTHROPIC, size + len(kind)), sample(kind, size)
    if kind == "source":
        work = "Read", {"file_path": "/repo/app.py"}, numbered(text)[:size]
    else:
        work = "Bash", {"command": KINDS[kind].command}, text
    session.advance(work, signed=False)
    return session.exchanges(1)[0]


def _measure(proxy, exchange):
    command, provider = [sys.executable, "-m", "bench.ticker", str(proxy.port)], proxy.server.provider
    with (
        proxy.client() as client,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as ticker,
    ):
        assert ticker.stdout.readline(), "the other stream did not start"
        provider.received, started = 0, time.perf_counter()
        network.send(client, ANTHROPIC, *exchange)
        turn_ms = 1000 * (time.perf_counter() - started)
        time.sleep(0.2)  # what the proxy does after a turn counts too
        return float(ticker.communicate()[0]), turn_ms, 100 * provider.received / len(exchange[0])
