"""One line about a Claude Code session, from what Claude Code says of it and what the proxy has noted.

The whole command has 50 ms, of which Python takes half. So nothing here may import pathlib, typing, click or psutil.
"""

import json
import os
import re
import time

from headroom.cache import sessions
from headroom.places import home_folder
from headroom.printable import one_line
from headroom.reports import words

_BYPASSED = "Headroom: WARNING, this conversation bypasses it. Run `headroom status`"
_DOWN = "Headroom: WARNING, the proxy is not running. Run `headroom status`"
_ROUTES = ("https_proxy", "HTTPS_PROXY", "ANTHROPIC_BASE_URL")
# http://ada:password@127.0.0.1:8787/v1
_LOCAL_PORT = re.compile(r"(?:^|[/@])(?:127\.0\.0\.1|localhost|\[::1]):(\d+)")
_LIFETIMES_S = {"5m": 300, "1h": 3600}
_ROUNDING_S = 2  # between Claude Code's time for a request and ours
_LONGEST_REPLY_S = 600  # the proxy notes a request only when its reply has ended


def line(given: bytes) -> str:
    """`given` is the JSON that Claude Code passes to a status line."""
    try:
        status = json.loads(given)
        session = sessions.read(status["session_id"])
        cache = status.get("prompt_cache") or {}  # absent until this run's first reply
        last_request = 0.0
        if cache.get("expires_at") and cache.get("ttl") in _LIFETIMES_S:
            last_request = cache["expires_at"] - _LIFETIMES_S[cache["ttl"]]
        requests = int(cache.get("requests") or 0)
    except (AttributeError, LookupError, TypeError, ValueError):
        return "Headroom: expected Claude Code's JSON, with a session_id, on standard input"
    if warning := _warning(session, last_request, requests):
        return warning
    if session is None:
        return "Headroom: on, but nothing of this conversation has come through yet"
    if session.alone:
        return one_line(f"Headroom: left alone, since {session.alone}")
    return " | ".join(filter(None, [f"Headroom: {_saving(session)}", _warmth(session)]))


def _warning(session: sessions.Session | None, last_request: float, requests: int) -> str:
    """`last_request` and `requests` are by Claude Code's count, and 0 where it gives none."""
    ports = [int(found[1]) for name in _ROUTES if (found := _LOCAL_PORT.search(os.environ.get(name, "")))]
    missed = last_request > (session.noted if session else 0) + _ROUNDING_S
    if any(map(_is_served, ports)):  # NO_PROXY or a gateway can still lead around us
        overdue = missed and time.time() > last_request + _LONGEST_REPLY_S
        return _BYPASSED if overdue or (session is None and requests > 1) else ""
    if any(map(_is_ours, ports)):
        return _DOWN
    # Before a resumed conversation's first request only the variables can tell, and only if they are Claude Code's.
    about_to_miss = not last_request and "CLAUDECODE" in os.environ
    return _BYPASSED if session is None or missed or about_to_miss else ""


def _is_served(port: int) -> bool:
    """A quick form of `running.on_port`."""
    try:
        with open(_port_note(port), "rb") as note:
            os.kill(json.load(note)[1], 0)
    except (OSError, LookupError, TypeError, ValueError):
        return False
    return True


def _is_ours(port: int) -> bool:
    """Whether a proxy that was killed had the port, or the service should have it."""
    if os.path.exists(_port_note(port)):
        return True
    try:
        with open(os.path.join(home_folder(), "service", "setup.json"), "rb") as setup:
            return bool(json.load(setup)["port"] == port)
    except (OSError, LookupError, TypeError, ValueError):
        return False


def _port_note(port: int) -> str:
    return os.path.join(home_folder(), "ports", str(port))


def _saving(session: sessions.Session) -> str:
    if session.saved_usd is None:
        net: float = session.saved_tokens
        amount = f"{words.number(abs(net))} tokens"
    else:
        net = round(session.saved_usd, 2)
        amount = f"${abs(net):,.2f}"
    return f"saved {amount}" if net >= 0 else f"cost {amount} extra"


def _warmth(session: sessions.Session) -> str:
    if not session.warm_until:
        return ""
    left = session.warm_until - time.time()
    if left <= 0:
        return "cache cold"
    # The time of day stays true however seldom the line is drawn.
    until = time.strftime("%H:%M", time.localtime(session.warm_until))
    return f"cache warm for {int(left // 60) or '<1'} min, until {until}"
