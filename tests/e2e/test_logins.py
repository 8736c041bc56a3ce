"""Which requests count as a subscription's, and so need the user's consent."""

import base64
import json
import uuid

import pytest
from mitmproxy.test import tflow

from headroom.config import HeadroomConfig
from headroom.mitm import callers
from headroom.mitm.heads import Head
from tests.e2e.steps import passes_untouched, retrieval_works
from tests.rig import ANTHROPIC, CHAT, RESPONSES, RETRIEVE, Reply
from tests.rig.provider import Response

OPENAI = RESPONSES.endpoint
CLAUDE_ON_GOOGLE = "https://claude.googleapis.com/v1/projects/p/locations/global/workspaces/w/invoke/v1/messages"
OAUTH = {"anthropic-beta": "oauth-2025-04-20"}
SDK = {"user-agent": "Anthropic/Python 2.25.0"}
CLAUDE_CODE = {"user-agent": "claude-cli/2.1.358 (external, cli)", "x-app": "cli"} | OAUTH


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def claude_token():
    return bearer(f"sk-ant-oat01-fake{uuid.uuid4().hex}")


def jwt(claims):
    payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    return bearer(f"eyJhbGciOiJub25lIn0.{payload}.fake")


PLAN = jwt({"scope": "openid profile email offline_access resource.invoke chatgpt.tokens.use.direct"})
CASES = {
    "a key": ("", ANTHROPIC.endpoint, {"x-api-key": "fake"} | OAUTH),
    "an SDK with credentials of its own": ("", ANTHROPIC.endpoint, claude_token() | OAUTH | SDK),
    "Claude Code": ("Claude", ANTHROPIC.endpoint, claude_token() | CLAUDE_CODE),
    "Claude Code in a sandbox": ("Claude", ANTHROPIC.endpoint, bearer("stand-in") | CLAUDE_CODE),
    "an SDK that is handed a token": ("Claude", ANTHROPIC.endpoint, claude_token() | SDK),
    "an SDK posing as Claude Code": ("Claude", ANTHROPIC.endpoint, claude_token() | CLAUDE_CODE | SDK),
    "a plan's token as a key": ("Claude", ANTHROPIC.endpoint, {"x-api-key": "sk-ant-oat01-fake"}),
    "Claude on Google Cloud": ("", CLAUDE_ON_GOOGLE, bearer("ya29.fake") | CLAUDE_CODE),
    "an OpenAI key": ("", OPENAI, bearer("sk-proj-fake")),
    "a federated OpenAI workload": ("", OPENAI, jwt({"scope": "api.model.request"})),
    "Sign in with ChatGPT": ("ChatGPT", OPENAI, PLAN),
    "the same through a gateway": ("ChatGPT", "http://localhost:4000/v1/responses", PLAN),
    "Codex's token": ("ChatGPT", OPENAI, jwt({"https://api.openai.com/auth": {"chatgpt_account_id": "a"}})),
    "a token that cannot be read": ("ChatGPT", OPENAI, bearer("eyJfake")),
    "Entra ID": ("", "https://a.openai.azure.com/openai/v1/responses", jwt({"scp": "openid", "name": "chatgpt.x"})),
    "OpenCode Zen": ("", "https://opencode.ai/zen/v1/messages", {"x-api-key": "fake"}),
    "OpenCode Go": ("OpenCode Go", "https://opencode.ai/zen/go/v1/chat/completions", bearer("sk-fake")),
    "Copilot Enterprise": ("Copilot", "https://api.enterprise.githubcopilot.com/responses", bearer("fake")),
    "Copilot with data residency": ("Copilot", "https://copilot-api.acme.ghe.com/responses", bearer("fake")),
    "a host in capitals": ("ChatGPT", "https://ChatGPT.com./backend-api/codex/responses", bearer("fake")),
}


def flow_to(url, headers, body=None):
    flow = tflow.tflow()
    flow.request.url = url
    flow.request.headers.update(headers)
    flow.request.text = json.dumps(body)
    return flow


def caller_of(flow):
    return callers.caller_of(flow, Head(flow.request), HeadroomConfig())


@pytest.mark.parametrize("case", CASES)
def test_each_kind_of_credential_is_judged(case):
    vendor, url, headers = CASES[case]
    caller = caller_of(flow_to(url, headers))
    assert (caller.login, bool(caller.barred)) == (vendor, bool(vendor))


@pytest.mark.parametrize(("system", "vendor"), [("You are Claude Code.", "Claude"), ('Say "You are Claude Code".', "")])
def test_sdk_that_borrows_claude_codes_prompt_is_a_subscription(system, vendor):
    flow = flow_to(ANTHROPIC.endpoint, claude_token() | OAUTH | SDK, {"system": system})
    assert caller_of(flow).login == vendor


def test_headers_count_in_any_case_and_however_often_they_come():
    flow = flow_to(ANTHROPIC.endpoint, {"Authorization": "Bearer stand-in", "Anthropic-Beta": "one"})
    flow.request.headers.add("ANTHROPIC-BETA", OAUTH["anthropic-beta"])
    caller = caller_of(flow)
    assert (caller.login, caller.betas) == ("Claude", "one, oauth-2025-04-20")


def test_sdk_under_a_chatgpt_plan_keeps_its_websocket():
    assert not callers.falls_back_to_http(Head(flow_to(OPENAI, PLAN).request))


@pytest.mark.parametrize(
    ("wire", "url"), [(ANTHROPIC, CLAUDE_ON_GOOGLE), (CHAT, "https://opencode.ai/zen/v1/chat/completions")], ids=str
)
def test_api_hosts_are_served(connect, provider, wire, url):
    retrieval_works(connect(wire, url=url, headers=bearer("fake")), provider)


@pytest.mark.parametrize("case", ["Sign in with ChatGPT", "Copilot with data residency"])
def test_plans_pass_untouched_and_the_user_is_told(connect, provider, proxy, case):
    vendor, url, headers = CASES[case]
    start = len(proxy.log)
    passes_untouched(connect(RESPONSES, url=url, headers=headers), provider)
    proxy.logged(f"rig: comment .*a {vendor} subscription", start)


def test_token_that_federation_issued_is_api_use_whoever_sends_it(connect, provider, proxy):
    import anthropic

    token = f"sk-ant-oat01-fake{uuid.uuid4().hex}"
    issued = json.dumps({"access_token": token, "token_type": "Bearer", "expires_in": 600}).encode()
    answer = provider.answer
    provider.answer = lambda request: Response(200, {}, [("", issued)], Reply(chunk=20))
    with proxy.client() as client:
        exchange = anthropic.WorkloadIdentityCredentials(
            identity_token_provider=lambda: "a.b.c", federation_rule_id="r", organization_id="o", http_client=client
        )
        assert exchange().token == token
    provider.answer = answer

    retrieval_works(connect(ANTHROPIC, sdk=False, headers=bearer(token) | CLAUDE_CODE), provider)
    assert token not in proxy.log
    passes_untouched(connect(ANTHROPIC, sdk=False, headers=claude_token() | CLAUDE_CODE), provider)


@pytest.mark.parametrize(
    ("client", "limit", "is_api"),
    [(CLAUDE_CODE, "requests-limit", True), (CLAUDE_CODE, "unified-status", False), (SDK, "unified-status", False)],
)
def test_the_limits_in_a_reply_settle_what_a_token_is(connect, provider, client, limit, is_api):
    headers = claude_token() | OAUTH | client
    provider.script(Reply("Hello.", headers={f"anthropic-ratelimit-{limit}": "50"}), "Hello.")
    for _ in range(2):
        connect(ANTHROPIC, sdk=False, headers=headers).start()
    assert (RETRIEVE in provider.last.tools) == is_api
