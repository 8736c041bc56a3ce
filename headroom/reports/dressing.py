"""Makes whole requests from a transcript, which lacks the prompt, the tools and the headers."""

import functools
import re

from headroom import jsontext, providers
from headroom.ccr.engine import Caller
from headroom.jsontext import Json
from headroom.reports.baseline import HOUR_S, Billed

_LATE_TOOLS = "mid-conversation-tool-changes-2026-07-01"
_FIRST_PARTY = "api.anthropic.com"
_ONE_TOKEN = " the"
# claude-opus-4-8   claude-sonnet-5   claude-haiku-4-5-20251001
_CLAUDE = re.compile(r"claude-([a-z]+)-(\d{1,2})(?:-(\d{1,2}))?\b")


def caller_of(billed: Billed) -> Caller:
    """One who has allowed Headroom to work under a subscription login, too."""
    request = billed.request
    origin = request.origin
    betas = origin.betas
    if request.parameters is None and origin.host == _FIRST_PARTY and _takes_late_tools(request.model):
        betas = _LATE_TOOLS
    return Caller(
        login=origin.login,
        host=origin.host,
        model=request.model,
        user_agent=origin.user_agent,
        session=origin.session,
        betas=betas,
        kind=origin.kind,
    )


def body_of(billed: Billed) -> Json:
    """A rewrite may change it. Its items are the client's own."""
    request = billed.request
    wire = request.origin.wire
    body: Json = jsontext.copy(request.parameters) if request.parameters else _parameters(billed)
    if wire is not providers.GEMINI:
        body["model"] = request.model
    if wire is providers.ANTHROPIC and request.cache_seconds:
        body["cache_control"] = {"type": "ephemeral", "ttl": "1h" if request.cache_seconds == HOUR_S else "5m"}
    wire.items(body)[:] = request.history
    return body


def _parameters(billed: Billed) -> Json:
    wire = billed.request.origin.wire
    parameters: Json = {wire.history_field: [], "store": False}
    wire.declare(parameters, wire.tool("shell", "Runs a command.", {"type": "object"}))
    if billed.request.origin.host == _FIRST_PARTY:  # Claude Code asks to share most of its prefix between users
        text = _filler(billed.shared or billed.prefix // 2)
        shared = {"type": "text", "text": text, "cache_control": {"type": "ephemeral", "scope": "global"}}
        parameters["system"] = [shared]
    return parameters


@functools.lru_cache(maxsize=8)
def _filler(tokens: int) -> str:
    return _ONE_TOKEN * min(tokens, 200_000)


def _takes_late_tools(model: str) -> bool:
    """Opus 4.8 was the first. Of the later models, Sonnet 5 does not."""
    found = _CLAUDE.search(model)
    if found is None:
        return False
    version = int(found[2]), int(found[3] or 0)
    return version >= (4, 8) and (found[1], version) != ("sonnet", (5, 0))
