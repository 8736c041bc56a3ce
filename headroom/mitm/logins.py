"""Whether a request is paid for by a subscription, whose vendor may forbid a proxy that changes requests.

Most hosts serve only one kind of customer. OpenAI's serves both, and its tokens say which they are for. Anthropic's
serves both with tokens that look alike: workload identity federation is API use, yet its tokens and headers are those
of a Claude plan. There a request counts as a subscription's unless there is evidence of API use.
"""

import base64
import re
from collections.abc import Callable, Mapping

from cachetools import LRUCache
from mitmproxy import http

from headroom import jsontext
from headroom.keys import digest
from headroom.mitm.heads import Head
from headroom.providers import hosts
from headroom.providers.fields import field_of

_IS_API_TOKEN = "headroom_api_token"  # in a flow's metadata, where Anthropic has shown which kind its token is
_CLAUDE_TOKEN = "sk-ant-oat"
# {"access_token": "sk-ant-oat01-AbC_d", "expires_in": 600}
_ISSUED = re.compile(rb'"access_token"\s*:\s*"([^"]+)"')
# Anthropic/Python 2.25.0, AsyncAnthropic/Python 2.25.0, Anthropic/JS 1.4.0
_SDK = re.compile(r"(Async)?Anthropic\w*/")
# "text": "You are Claude Code, ...", but not where a tool result quotes that
_CLAUDE_CODE_PROMPT = re.compile(rb'"You are (?<!\\"You are )(Claude Code|a Claude agent)')
_OPENAI_ACCOUNT = "https://api.openai.com/auth"


def _token(headers: Mapping[str, str]) -> str:
    given = headers.get("authorization") or headers.get("x-api-key", "")
    return given.rpartition(" ")[2]


def plan_at_host(head: Head) -> str:
    """The vendor, if this address serves only subscriptions."""
    return hosts.plan_at(head.request.host, head.path) or hosts.plan_at(head.host, head.path)


def login_of(flow: http.HTTPFlow, head: Head) -> str:
    """The vendor of the subscription. Empty for API use."""
    if vendor := plan_at_host(head):
        return vendor
    if _has_claude_token(head) and not flow.metadata.get(_IS_API_TOKEN, _is_sdk_credential(head)):
        return "Claude"
    if "chatgpt-account-id" in head.headers or _has_chatgpt_token(head):
        return "ChatGPT"
    return ""


def _has_oauth_beta(head: Head) -> bool:
    return "oauth-" in head.headers.get("anthropic-beta", "")


def _has_claude_token(head: Head) -> bool:
    """A sandbox may give its agent a stand-in for the token, and then only the beta tells."""
    token = _token(head.headers)
    if token.startswith(_CLAUDE_TOKEN):
        return True
    if "authorization" not in head.headers or token.startswith("sk-ant-api"):
        return False
    return _has_oauth_beta(head) and not hosts.is_cloud(head.host)


def _is_sdk_credential(head: Head) -> bool:
    """An official SDK adds the beta to a token that it got itself. Users of a plan's token pose as Claude Code."""
    headers = head.headers
    if not _SDK.match(headers.get("user-agent", "")) or not _has_oauth_beta(head):
        return False
    if "x-claude-code-session-id" in headers or "x-app" in headers or "claude-code-" in headers["anthropic-beta"]:
        return False
    return not _CLAUDE_CODE_PROMPT.search(head.request.raw_content or b"")


def _has_chatgpt_token(head: Head) -> bool:
    """A plan's token is a JWT that names a ChatGPT scope or account. A federated workload's is one that does not."""
    token = _token(head.headers)
    if not token.startswith("eyJ"):
        return False
    at_openai = hosts.is_openai(head.host)
    try:
        claims = dict(jsontext.loads(base64.urlsafe_b64decode(token.split(".")[1] + "==")))
    except (IndexError, TypeError, ValueError):
        return at_openai
    scopes = " ".join(jsontext.strings([claims.get("scope"), claims.get("scp")])).split()
    if field_of(claims.get(_OPENAI_ACCOUNT), "chatgpt_account_id"):
        return True
    return any(scope.startswith("chatgpt.") or (at_openai and scope == "openid") for scope in scopes)


class Logins:
    """Learns which of Anthropic's tokens are for API use, from its own answers. Only digests are kept, in memory."""

    name = "headroom-logins"

    def __init__(self) -> None:
        self._is_api: LRUCache[str, bool] = LRUCache(10_000)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if self._is_api and (known := self._is_api.get(digest(_token(flow.request.headers)))) is not None:
            flow.metadata[_IS_API_TOKEN] = known

    def request(self, flow: http.HTTPFlow) -> None:
        if _is_federation(flow.request):
            flow.request.headers["accept-encoding"] = "identity"

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        response = flow.response
        if not response or response.status_code != 200:
            return
        if _is_federation(flow.request):
            response.stream = self._watcher()
        elif (token := _token(flow.request.headers)).startswith(_CLAUDE_TOKEN):
            # A plan has one limit for everything, and the API has one for each thing.
            if any(name.lower().startswith("anthropic-ratelimit-unified-") for name in response.headers):
                self._is_api[digest(token)] = False
            elif "anthropic-ratelimit-requests-limit" in response.headers:
                self._is_api.setdefault(digest(token), True)

    def _watcher(self) -> Callable[[bytes], bytes]:
        """Notes the token before the client has all of it, and leaves no copy in the flow."""
        received = bytearray()

        def watch(chunk: bytes) -> bytes:
            received.extend(chunk)
            if issued := _ISSUED.search(received):
                self._is_api[digest(issued[1].decode(errors="replace"))] = True
            return chunk

        return watch


def _is_federation(request: http.Request) -> bool:
    """Whether a workload is exchanging its identity for a token."""
    return request.path.endswith("/v1/oauth/token") and b"jwt-bearer" in (request.raw_content or b"")
