"""What a request's headers say about who sent it, and about what we may do with it."""

import re
from urllib.parse import unquote

from mitmproxy import http

from headroom.cache.compression_store import proxy_owner
from headroom.ccr.engine import Caller
from headroom.config import HeadroomConfig
from headroom.keys import digest
from headroom.mitm import logins
from headroom.mitm.heads import Head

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


def is_signed(head: Head) -> bool:
    """Whether a signature or a checksum covers the body."""
    if head.headers.get("authorization", "").startswith("AWS4-") or "X-Amz-Signature=" in head.path:
        return True
    return not head.headers.keys().isdisjoint(_INTEGRITY_HEADERS)


def is_claude_code(head: Head) -> bool:
    return "x-claude-code-session-id" in head.headers or head.headers.get("user-agent", "").startswith("claude-cli")


def caller_of(flow: http.HTTPFlow, head: Head, config: HeadroomConfig, opted_out: bool = False) -> Caller:
    headers = head.headers
    login = logins.login_of(flow, head)
    user, _ = flow.metadata.get("proxyauth", ("", ""))
    secrets = [headers.get(name, "") for name in _CREDENTIALS]
    secrets.append(flow.request.query.get("key", "") if "key=" in head.path else "")
    barred = ""
    if login and not config.subscriptions:
        barred = f"it uses a {login} subscription login; {SUBSCRIPTIONS_SWITCH}"
    return Caller(
        owner=proxy_owner(user),
        credential=digest(*secrets),
        login=login,
        barred=barred,
        hold=barred or (f"it has the {OPT_OUT_HEADER} header" if opted_out else ""),
        host=head.host,
        model=model_in_path(head.path),
        user_agent=headers.get("user-agent", ""),
        session=session_of(head),
        agent=headers.get("x-claude-code-agent-id", ""),
        betas=headers.get("anthropic-beta", ""),
        kind=kind_of(head),
    )


def model_in_path(path: str) -> str:
    found = _MODEL_IN_PATH.search(unquote(path.partition("?")[0]))
    return found[1] if found else ""


def session_of(head: Head) -> str:
    return next((head.headers[name] for name in _SESSIONS if name in head.headers), "")


def kind_of(head: Head) -> str:
    headers = head.headers
    if stated := headers.get("x-claude-code-request-class"):
        return stated
    if "compaction" in headers.get("x-interaction-type", ""):
        return "compaction"
    if _CODEX_COMPACTION.search(headers.get("x-codex-turn-metadata", "")):
        return "compaction"
    return "" if headers.keys().isdisjoint(_SUBAGENTS) else "subagent"


def take_opt_out(head: Head) -> bool:
    """Remove our header from the request, and say whether it opts out."""
    if OPT_OUT_HEADER not in head.headers:
        return False
    del head.request.headers[OPT_OUT_HEADER]
    return head.headers[OPT_OUT_HEADER].strip().lower() not in ("on", "1", "true", "yes")


def falls_back_to_http(head: Head) -> bool:
    """Whether this client sends its request over HTTP once a WebSocket is refused. An SDK would fail instead."""
    signs = " ".join([*head.headers, *(head.headers.get(name, "") for name in ("user-agent", "originator"))]).lower()
    if "codex" in signs or "copilot" in signs or "chatgpt-account-id" in signs:
        return True
    return logins.plan_at_host(head) in ("ChatGPT", "Copilot")
