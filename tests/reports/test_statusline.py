"""The line in Claude Code's status bar."""

import json
import re
import subprocess
import sys
import time

import pytest

from headroom.cache import running, sessions
from headroom.launch import setup
from headroom.reports import statusline

PORT = 8787


@pytest.fixture(autouse=True)
def outside_claude_code(monkeypatch):
    for name in ("CLAUDECODE", "ANTHROPIC_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def routed(monkeypatch):
    """Claude Code is pointed at a proxy that runs. Gives the note of its port."""
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{PORT}")
    return running.announce(PORT, "service")


def line(asked=None, requests=1):
    """`asked` is how many seconds from now Claude Code made its last request, if it has made one."""
    status = {"session_id": "one"}
    if asked is not None:
        status["prompt_cache"] = {"ttl": "5m", "expires_at": int(time.time() + asked) + 300, "requests": requests}
    return statusline.line(json.dumps(status).encode())


@pytest.mark.parametrize(
    ("noted", "expected"),
    [
        ({"saved_usd": 1234.5, "saved_tokens": 9}, "Headroom: saved $1,234.50"),
        ({"saved_usd": -0.031}, "Headroom: cost $0.03 extra"),
        ({"saved_usd": -0.001}, "Headroom: saved $0.00"),
        ({"saved_tokens": 12_000, "warm_until": 1}, "Headroom: saved 12,000 tokens | cache cold"),
        ({"alone": "it is\x1b[2J\nodd"}, "Headroom: left alone, since it is\\x1b[2J\\nodd"),
    ],
)
def test_it_gives_the_net_saving(routed, noted, expected):
    sessions.note("one", **noted)
    assert line(asked=0) == expected


@pytest.mark.parametrize(("seconds", "left"), [(290, "4"), (40, "<1"), (3590, "59")])
def test_it_says_how_long_the_cache_stays_warm(routed, seconds, left):
    sessions.note("one", warm_until=time.time() + seconds)
    assert re.search(rf" \| cache warm for {left} min, until \d\d:\d\d$", line(asked=0))


def test_a_reply_that_is_still_under_way_is_no_bypass(routed):
    assert "nothing of this conversation" in line() == line(asked=-20)
    sessions.note("one")
    assert "saved" in line(asked=30)


def test_it_warns_if_requests_go_around_a_proxy_that_is_named(routed):
    assert "bypasses" in line(asked=0, requests=2)


def test_it_warns_if_no_proxy_is_named(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://localhost:3128")
    assert "bypasses" in line()
    sessions.note("one")
    assert "saved" in line(asked=0)  # through a router of the user's, say
    assert "bypasses" in line(asked=30)
    monkeypatch.setenv("CLAUDECODE", "1")
    assert "bypasses" in line()


def test_it_warns_if_the_proxy_is_down(routed):
    sessions.note("one")
    with subprocess.Popen(["true"]) as ended:
        routed.write_text(json.dumps([PORT, ended.pid, 0, "service"]))
    assert "not running" in line()
    routed.unlink()
    setup.save(setup.Setup(port=PORT, manager="", environment={}))
    assert "not running" in line()


@pytest.mark.parametrize("given", [b"", b"\xff", b"[]", b"{}", b'{"session_id": "one", "prompt_cache": 7}'])
def test_other_input_is_named_as_such(given):
    assert "expected Claude Code's JSON" in statusline.line(given)


def test_the_command_imports_nothing_heavy():
    script = "import sys; from headroom.cli.entry import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", script, "statusline"]
    said, modules = subprocess.check_output(command, input='{"session_id": "one"}', text=True).splitlines()
    assert "bypasses" in said
    assert not {"click", "dataclasses", "platformdirs", "psutil", "typing", "headroom.config"} & set(modules.split())
