"""What a request's headers say about who sent it, and about what we may do with it."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from mitmproxy import http

from headroom.cache.compression_store import proxy_owner
from headroom.ccr.engine import Caller
from headroom.config import HeadroomConfig
from headroom.keys import digest
from headroom.mitm import logins

OPT_OUT_HEADER = "x-headroom"
SUBSCRIPTIONS_SWITCH = "set HEADROOM_SUBSCRIPTIONS=1 if your vendor's terms allow it"

_CREDENTIALS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_INTEGRITY_HEADERS = ("content-md5", "content-digest", "digest", "repr-digest", "signature", "x-amz-content-sha256")
_SESSIONS = ("x-claude-code-session-id", "session-id", "x-opencode-session-id", "x-client-session-id")
_SUBAGENTS = ("x-claude-code-agent-id", "x-openai-subagent", "x-opencode-parent-session-id", "x-parent-agent-id")
# {"request_kind":"compaction"}
_CODEX_COMPACTION = re.compile(r'"request_kind": ?"compaction"')
# /v1beta/models/gemini-4-neon:generateContent, /model/anthropic.claude-opus-5-6/invoke
_MODEL_IN_PATH = re.compile(r"/models?/([^/]+?)(?::\w+|/[\w-]+)$")


def _present(request: http.Request, names: Iterable[str]) -> list[str]:
    """Those of these headers that it has. mitmproxy would search all its headers for each one that it lacks."""
    sent = {name.lower() for name, _ in request.headers.fields}
    return [name for name in names if name.encode() in sent]


def is_signed(request: http.Request) -> bool:
    """Whether a signature or a checksum covers the body."""
    if request.headers.get("authorization", "").startswith("AWS4-") or "X-Amz-Signature=" in request.path:
        return True
    return bool(_present(request, _INTEGRITY_HEADERS))


def is_claude_code(request: http.Request) -> bool:
    headers = request.headers
    return "x-claude-code-session-id" in headers or headers.get("user-agent", "").startswith("claude-cli")


def caller_of(flow: http.HTTPFlow, config: HeadroomConfig, opted_out: bool) -> Caller:
    request = flow.request
    login = logins.login_of(flow)
    user, _ = flow.metadata.get("proxyauth", ("", ""))
    secrets = [*(request.headers.get(name, "") for name in _CREDENTIALS), request.query.get("key", "")]
    barred = ""
    if login and not config.subscriptions:
        barred = f"it uses a {login} subscription login; {SUBSCRIPTIONS_SWITCH}"
    return Caller(
        owner=proxy_owner(user),
        credential=digest(*secrets),
        login=login,
        barred=barred,
        hold=barred or (f"it has the {OPT_OUT_HEADER} header" if opted_out else ""),
        host=request.pretty_host,
        model=model_in_path(request),
        session=session_of(request),
        betas=request.headers.get("anthropic-beta", ""),
        kind=kind_of(request),
    )


def model_in_path(request: http.Request) -> str:
    found = _MODEL_IN_PATH.search(unquote(request.path.partition("?")[0]))
    return found[1] if found else ""


def session_of(request: http.Request) -> str:
    return next((request.headers[name] for name in _present(request, _SESSIONS)), "")


def kind_of(request: http.Request) -> str:
    headers = request.headers
    if stated := headers.get("x-claude-code-request-class"):
        return str(stated)
    if "compaction" in headers.get("x-interaction-type", ""):
        return "compaction"
    if _CODEX_COMPACTION.search(headers.get("x-codex-turn-metadata", "")):
        return "compaction"
    return "subagent" if _present(request, _SUBAGENTS) else ""


def take_opt_out(request: http.Request) -> bool:
    """Remove our header, and say whether it opts out."""
    value = request.headers.pop(OPT_OUT_HEADER, None)
    return value is not None and value.strip().lower() not in ("on", "1", "true", "yes")


def falls_back_to_http(request: http.Request) -> bool:
    """Whether this client sends its request over HTTP once a WebSocket is refused. An SDK would fail instead."""
    signs = " ".join([*request.headers, *(request.headers.get(name, "") for name in ("user-agent", "originator"))])
    signs = signs.lower()
    if "codex" in signs or "copilot" in signs or "chatgpt-account-id" in signs:
        return True
    return logins.plan_at_host(request) in ("ChatGPT", "Copilot")
