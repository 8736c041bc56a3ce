"""Each command as a process, from its start to its end."""

import json
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil

from bench.report import against, amount, show
from bench.samples import sample
from bench.sessions import Session
from headroom import Headroom
from headroom.cache import journal
from headroom.config import home
from headroom.usage import Usage
from tests.rig import ANTHROPIC, free_port

HEADROOM = str(Path(sys.executable).with_name("headroom"))
_HELP_MS = 150
# A child's peak memory starts at its parent's, so a small process starts the command.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
pid = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_OPEN, 1, os.devnull, 1, 0)])
_, status, used = os.wait4(pid, 0)
peak = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
print(1000 * (time.perf_counter() - started), 1000 * (used.ru_utime + used.ru_stime), peak)
sys.exit(bool(status))
"""


def run(folder):
    caption = f"! marks a --help slower than {_HELP_MS} ms."
    show("Commands", ["", "wall ms", "CPU ms", "peak MB"], _rows(folder), caption)


def _rows(folder):
    def headroom(*arguments):
        return _measure(HEADROOM, *arguments)

    yield "python, for comparison", *min(_measure(sys.executable, "-c", "") for _ in range(5))
    for statement in ("import headroom", "from headroom import compress"):
        yield statement, *min(_measure(sys.executable, "-c", statement) for _ in range(3))
    wall, *rest = min(headroom("--help") for _ in range(5))
    yield "--help", against(wall, _HELP_MS), *rest
    yield "doctor, in a new home", *headroom("doctor", "--port", free_port())
    yield "proxy, until ready", *min(_proxy() for _ in range(2))
    yield "wrap -- true", *min(headroom("wrap", "--", shutil.which("true")) for _ in range(2))
    for size in (100_000, 1_000_000):
        (log := folder / "app.log").write_text(sample("log", size))
        yield f"compress, {amount(size)}", *headroom("compress", log)
        hash_ = Headroom().compress_text(log.read_text())[1]["ccr_hash"]
        yield f"retrieve, {amount(size)}", *headroom("retrieve", hash_)
        yield f"retrieve --query, {amount(size)}", *headroom("retrieve", hash_, "--query", "cache shard")
        yield f"show, {amount(size)}", *headroom("show", hash_)
        yield f"replay, {amount(size)}", *headroom("replay", _transcript(folder, size))
    for count in (500, 270_000):
        _fill_journal(count)
        yield f"savings, {count:,} requests, the first time", *headroom("savings")
        yield f"savings, {count:,} requests", *headroom("savings")
        yield f"savings --html, {count:,} requests", *headroom("savings", "--html", folder / "savings.html")
    yield "purge", *headroom("purge", "--yes")


def _environment():
    """Without the user's proxies, certificates and agents."""
    return {"HEADROOM_HOME": str(home()), "HOME": str(home().parent), "PATH": str(Path(sys.executable).parent)}


def _measure(*command):
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(launch, env=_environment(), stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert not done.returncode, f"{command} failed: {done.stderr}"
    return tuple(map(float, done.stdout.split()))


def _proxy():
    started = time.perf_counter()
    with psutil.Popen([HEADROOM, "proxy", "-p", "0"], env=_environment(), stdout=subprocess.PIPE, text=True) as proxy:
        try:
            assert any("is ready" in line for line in proxy.stdout), "the proxy did not start"
            return (
                1000 * (time.perf_counter() - started),
                1000 * sum(proxy.cpu_times()[:2]),
                proxy.memory_info()[0] / 1e6,
            )
        finally:
            proxy.kill()


def _transcript(folder, size):
    """As Claude Code keeps a conversation."""
    rows = [
        {"type": message["role"], "message": message | {"id": f"msg_{n}", "model": "claude-sonnet-4-5"}}
        for n, message in enumerate(Session(ANTHROPIC, 0, size).history)
    ]
    (path := folder / "session.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return path


def _fill_journal(count):
    """Requests over all the time that the journal keeps, with only the fields that version 0.1 wrote."""
    shutil.rmtree(journal.folder(), ignore_errors=True)
    rng = random.Random(count)
    period = 89 * 86_400
    rewrites = [("Read", "line-numbers"), ("Read", "references"), ("Bash", "logs"), ("Grep", "search")]
    for n in range(count):
        before, (tool, name) = rng.randrange(800, 9_000), rng.choice(rewrites)
        record = journal.Record(
            time=time.time() - period * n / count,
            client=rng.choice(("Claude Code", "opencode")),
            host="api.anthropic.com",
            model=rng.choice(("claude-sonnet-4-5", "claude-haiku-4-5")),
            status=200,
            rounds=[Usage(9, rng.randrange(150_000), before, 0, rng.randrange(900))],
            cuts=[journal.Cut(*each, rng.randrange(9_000), before // 3 * (each[1] == name)) for each in rewrites],
            shortened=[journal.Shortened(f"{n:032x}", f"{n:016x}", tool, name, before, before - before // 3)],
            definition=300,
            newest=before,
        )
        journal.append(record)
