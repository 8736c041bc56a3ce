"""Which requests are rewritten, and which pass untouched: hosts, paths, logins and bodies."""

import json

import httpx2
import pytest

from tests.e2e.steps import begin, go_on, is_shortened, passes_untouched, retrieval_works
from tests.rig import ANTHROPIC, CHAT, GEMINI, RESPONSES, Agent, Call, Http, Proxy, Retrieve, job_log, shell

BEARER = {"authorization": "Bearer fake-token"}
VERTEX = "https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers"
BEDROCK = "https://bedrock-runtime.us-east-1.amazonaws.com/model/anthropic.claude-sonnet-5-5"
MANTLE = "https://bedrock-mantle.us-east-1.api.aws/anthropic/v1/messages"
AZURE = "https://team.openai.azure.com/openai"
CODE_ASSIST = "https://cloudcode-pa.googleapis.com/v1internal"
COPILOT = "https://api.individual.githubcopilot.com"

CLOUDS = {
    "Claude on Vertex": (ANTHROPIC, True, f"{VERTEX}/anthropic/models/claude-sonnet-5-5:streamRawPredict", BEARER),
    "Claude on Vertex, plain": (ANTHROPIC, False, f"{VERTEX}/anthropic/models/claude-sonnet-5-5:rawPredict", BEARER),
    "Foundry": (ANTHROPIC, True, "https://team.services.ai.azure.com/anthropic/v1/messages", {"api-key": "fake"}),
    "Bedrock Mantle": (ANTHROPIC, True, MANTLE, BEARER),
    "Claude on AWS": (ANTHROPIC, True, "https://aws-external-anthropic.us-east-1.api.aws/v1/messages", BEARER),
    "Azure Chat": (CHAT, True, f"{AZURE}/deployments/d/chat/completions?api-version=2026-01-01", {"api-key": "fake"}),
    "Azure Responses": (RESPONSES, True, f"{AZURE}/v1/responses", {"api-key": "fake"}),
    "OpenRouter": (CHAT, True, "https://openrouter.ai/api/v1/chat/completions", BEARER),
    "DeepSeek": (CHAT, True, "https://api.deepseek.com/chat/completions", BEARER),
    "Gemini on Vertex": (GEMINI, True, f"{VERTEX}/google/models/gemini-3.1-pro:streamGenerateContent?alt=sse", BEARER),
}
SUBSCRIPTIONS = {
    "Claude": (ANTHROPIC, True, f"{ANTHROPIC.endpoint}?beta=true", {"authorization": "Bearer sk-ant-oat01-fake"}),
    "ChatGPT": (RESPONSES, True, "https://chatgpt.com/backend-api/codex/responses", BEARER),
    "Google": (GEMINI, True, f"{CODE_ASSIST}:streamGenerateContent?alt=sse", BEARER),
    "Google, plain": (GEMINI, False, f"{CODE_ASSIST}:generateContent", BEARER),
    "Copilot Chat": (CHAT, True, f"{COPILOT}/chat/completions", BEARER),
    "Copilot Messages": (ANTHROPIC, True, f"{COPILOT}/v1/messages", BEARER),
    "Copilot Responses": (RESPONSES, True, f"{COPILOT}/responses", BEARER),
}


@pytest.fixture(scope="session")
def configured(server, confdir, tmp_path_factory):
    settings = {"subscriptions": 1, "hosts": "llm.example.com,*.corp.example", "excluded_tools": "mcp__docs__*"}
    with Proxy(server, tmp_path_factory.mktemp("configured"), confdir=confdir, **settings) as running:
        yield running


def routed(connect, route, via=None):
    wire, stream, url, headers = route
    agent = connect(wire, stream, via=via, url=url, headers=dict(headers))
    if url.startswith(CODE_ASSIST):
        agent.send.encode = lambda body: json.dumps(
            {"model": "gemini-3.1-pro", "project": "p", "request": body}
        ).encode()
    if url.startswith(VERTEX) and wire is ANTHROPIC:
        agent.prepare = lambda body: body.pop("model")
    return agent


@pytest.mark.parametrize("cloud", CLOUDS)
def test_clouds_and_compatible_servers_are_served(connect, provider, cloud):
    retrieval_works(routed(connect, CLOUDS[cloud]), provider)
    assert {request.url for request in provider.requests} == {CLOUDS[cloud][2]}


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_local_server_is_served_over_plain_http(connect, provider, server, stream, host):
    retrieval_works(connect(CHAT, stream, url=f"http://{host}:{server.plain_port}/v1/chat/completions"), provider)


def test_signed_request_passes_untouched(connect, provider):
    signature = {"authorization": "AWS4-HMAC-SHA256 Credential=FAKE/20260101/us-east-1/bedrock, Signature=00"}
    passes_untouched(connect(ANTHROPIC, url=MANTLE, headers=signature), provider)


@pytest.mark.parametrize(
    "url",
    [f"{BEDROCK}/invoke-with-response-stream", f"{ANTHROPIC.endpoint}/batches", "https://api.anthropic.com/api/event"],
)
def test_binary_stream_and_unknown_paths_pass_untouched(connect, provider, url):
    agent = connect(ANTHROPIC, sdk=False)
    begin(agent, provider)
    body = json.dumps(agent.request()).encode()
    assert agent.send.client.post(url, content=body, headers=BEARER).status_code == 200
    assert provider.last.raw == body


@pytest.mark.parametrize("host", ["git.example.com", "api.anthropic.com.example.com", "llm.example.com"])
def test_other_hosts_are_tunnelled_undecrypted(proxy, provider, server, host):
    with proxy.client(trust=server.ca_file) as client:  # the proxy's own certificate would be refused
        passes_untouched(Agent(ANTHROPIC, Http(ANTHROPIC, client, f"https://{host}/v1/messages")), provider)


def test_llm_host_is_decrypted(proxy, provider, server):
    with proxy.client(trust=server.ca_file) as client, pytest.raises(httpx2.ConnectError, match=r"(?i)certificate"):
        client.get(ANTHROPIC.endpoint)


def test_other_plain_http_hosts_pass_untouched(connect, provider):
    passes_untouched(connect(CHAT, url="http://llm.example.com/v1/chat/completions"), provider)


@pytest.mark.parametrize(
    "origin", ["https://llm.example.com", "https://ai.corp.example", "http://llm.example.com:4000"]
)
def test_hosts_from_the_settings_are_served(connect, provider, configured, origin):
    retrieval_works(connect(CHAT, via=configured, url=f"{origin}/v1/chat/completions"), provider)


@pytest.mark.parametrize("login", SUBSCRIPTIONS)
def test_subscription_passes_untouched_by_default(connect, provider, login):
    passes_untouched(routed(connect, SUBSCRIPTIONS[login]), provider)


def test_subscription_user_is_told_of_the_switch_at_start_in_the_log_and_on_the_flow(connect, provider, start_proxy):
    proxy = start_proxy()
    proxy.logged("HEADROOM_SUBSCRIPTIONS=1")
    proxy.logged("NODE_EXTRA_CA_CERTS")
    start = len(proxy.log)
    passes_untouched(routed(connect, SUBSCRIPTIONS["Claude"], proxy), provider)
    proxy.logged("rig: comment .*HEADROOM_SUBSCRIPTIONS=1", start)
    proxy.logged("(?m)^(?!.*rig: comment).*HEADROOM_SUBSCRIPTIONS=1", start)


@pytest.mark.parametrize("login", SUBSCRIPTIONS)
def test_subscription_is_served_once_switched_on(connect, provider, configured, login):
    retrieval_works(routed(connect, SUBSCRIPTIONS[login], configured), provider)


def test_replay_is_not_billed_by_copilot_as_a_prompt_of_the_user(connect, provider, configured):
    agent = routed(connect, SUBSCRIPTIONS["Copilot Chat"], configured)
    agent.send.headers["x-initiator"] = "user"
    retrieval_works(agent, provider)
    assert [request.headers["x-initiator"] for request in provider.requests[1:3]] == ["user", "agent"]


def test_excluded_tools_results_go_whole(connect, provider, configured, wire):
    agent = connect(wire, via=configured, tools=("Bash", "mcp__docs__logs"))
    excluded, other = job_log(), job_log()
    provider.script([Call("mcp__docs__logs", {"input": "jobs"}), shell()], Retrieve(), "Done.")
    agent.start()
    agent.answer(excluded, other)
    assert provider.last.results[0] == excluded
    assert is_shortened(provider.last.results[1], other)
    go_on(agent, provider)


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (b"", {}),
        (b'{"messages": [', {}),
        (b"\xff\xfe\x00", {}),
        (b"[1, 2]", {}),
        (b'{"messages": 5, "input": 5, "contents": 5, "tools": 5}', {}),
        (b'{"messages": [null, 1], "input": [null, 1], "contents": [null, 1], "tools": [{}]}', {}),
        (b'{"messages": ' + b"[" * 5000 + b"]" * 5000 + b"}", {}),
        (b"not gzip", {"content-encoding": "gzip"}),
        (b"{}", {"content-encoding": "unheard-of"}),
    ],
    ids=["empty", "cut", "binary", "list", "numbers", "odd items", "deep", "false gzip", "unknown encoding"],
)
def test_body_that_we_cannot_read_reaches_the_provider_as_it_is(proxy, provider, wire, body, headers):
    start = len(proxy.log)
    with proxy.client() as client:
        answer = client.post(wire.url(False), content=body, headers=wire.auth("fake-key") | headers)
    assert provider.last.raw == body
    assert (answer.status_code, answer.json()) == (400, wire.error(400, provider.last.rejection))
    proxy.logged("rig: comment", start)  # which comes after our hooks
    assert "Addon error" not in proxy.log[start:]


def test_unknown_block_in_a_rewritten_conversation_passes_and_earlier_decisions_hold(connect, provider, wire):
    agent = connect(wire, sdk=False)
    begin(agent, provider)
    provider.script(Retrieve(), "Done.", "Fine.")
    agent.step()
    block = {"type": "hologram", "hologram": {"depth": 3}}
    agent.history.append({"role": "user", "parts" if wire is GEMINI else "content": [block]})
    agent.step()
    assert provider.last.body[wire.history][-1] == agent.history[-2]
    go_on(agent, provider)
