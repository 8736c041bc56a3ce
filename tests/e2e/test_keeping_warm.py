"""Refreshes, through a real mitmdump whose clock the tests move."""

import json
import subprocess
import sys

import pytest

from headroom.ccr.warm.limits import INTERVAL_S
from tests.rig import ANTHROPIC, ClaudeCode, Proxy, Reply, Retrieve, Think, job_log, pass_time, shell
from tests.rig.proxy import ADDON

HOUR = 3600
LONG_TASK = "Here is the task. " * 4000  # most of the prompt, so that a refresh pays


@pytest.fixture(scope="module")
def warm(server, confdir, tmp_path_factory):
    """A test that shares it lets its pauses run out, and provokes a fault only with a model of its own."""
    folder = tmp_path_factory.mktemp("warm")
    with Proxy(server, folder, confdir=confdir, subscriptions=1, keep_warm_hosts="*.services.ai.azure.com") as running:
        yield running


@pytest.fixture
def begin(connect, provider):
    """Makes an agent like Claude Code, and has it take one turn."""

    def agent(via, reply="Done.", headers=None, url=None, parameters=None, **like):
        made = connect(ANTHROPIC, via=via, headers=headers, url=url, like=ClaudeCode(**like))
        made.parameters = parameters or {}
        provider.script([Think(), reply])
        made.ask(f"{LONG_TASK} {made.like.session}")
        return made

    return agent


def refreshed(provider):
    """The refreshes, as the session and the last words of each."""
    return [(each.headers["x-claude-code-session-id"], each.entries[-1].text[-8:]) for each in provider.refreshes]


def test_user_who_returns_after_18_minutes_finds_the_cache_warm(warm, begin, provider):
    agent = begin(warm)
    first = provider.last
    pass_time(18 * 60, provider, warm)
    assert [round((each.at - first.at) / INTERVAL_S, 1) for each in provider.refreshes] == [1, 2, 3]
    for refresh in provider.refreshes:
        assert refresh.body | {"max_tokens": 1024, "stream": True} == first.body
        assert refresh.headers["x-api-key"] == first.headers["x-api-key"]
    provider.script("Welcome back.")
    assert agent.ask("Go on.").usage.cache_read == first.usage.prompt
    pass_time(HOUR, provider, warm)
    assert len(provider.refreshes) == 6
    assert agent.send.key not in warm.log
    assert not [
        file for file in warm.home.rglob("*") if file.is_file() and agent.send.key.encode() in file.read_bytes()
    ]


def test_refresh_repeats_the_last_hidden_round(warm, begin, provider):
    agent = begin(warm, shell())
    provider.script([Think(), Retrieve(lines="1-3")], [Think(), shell()])
    agent.answer(job_log())
    last_round = provider.last
    assert len(last_round.results) == 2
    pass_time(500, provider, warm)
    assert [each.entries for each in provider.refreshes] == [last_round.entries]
    provider.script("Done.")
    assert agent.answer("ok").usage.cache_read == last_round.usage.prompt
    pass_time(HOUR, provider, warm)


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ({"login": True, "reply": shell("make")}, False),
        ({"interactive": False}, False),
        ({"interactive": False, "reply": shell("make")}, True),
        ({"kind": "subagent", "agent_id": "a1"}, False),
        ({"kind": "subagent", "agent_id": "a1", "reply": shell("make")}, True),
        ({"kind": "auxiliary"}, False),
        ({"headers": {"x-headroom": "off"}}, False),
        ({"url": "https://openrouter.ai/api/v1/messages"}, False),
        ({"url": "https://mine.services.ai.azure.com/anthropic/v1/messages"}, True),
        ({"model": "claude-of-no-known-price"}, False),
        ({"parameters": {"thinking": {"type": "enabled", "budget_tokens": 1024}}}, False),
    ],
    ids=str,
)
def test_who_is_refreshed(warm, begin, provider, keywords, expected):
    begin(warm, **keywords)
    pass_time(HOUR, provider, warm)
    assert bool(provider.refreshes) == expected
    assert not any(each.rejection for each in provider.requests)


def test_rewind_leaves_one_history_refreshing_and_side_requests_do_not_end_it(warm, begin, provider):
    agent = begin(warm)
    rewound = agent.fork()
    provider.script("One way.", "Another.", "A title.")
    agent.ask("Go left.")
    rewound.ask("Go right")
    side = rewound.fork()
    side.like.kind = "auxiliary"
    side.ask("Name it.")
    agent.send.client.post(f"{ANTHROPIC.endpoint}/count_tokens", json=agent.request(), headers=agent.like.headers)
    pass_time(HOUR, provider, warm)
    assert set(refreshed(provider)) == {(agent.like.session, "Go right")}


def test_compaction_ends_the_refreshing_of_the_old_history(warm, begin, provider):
    agent = begin(warm)
    agent.like.kind = "compaction"
    provider.script("A summary.")
    agent.ask("Sum it up.")
    pass_time(HOUR, provider, warm)
    assert not provider.refreshes


def test_late_refresh_is_not_sent_after_a_sleep(warm, begin, provider):
    begin(warm)
    pass_time(20, provider, warm, asleep=True)
    pass_time(HOUR, provider, warm)
    assert not provider.refreshes


CLIENT = """
import http.client, json, sys
for line in sys.stdin:
    port, body, headers = json.loads(line)
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("POST", "/v1/messages", json.dumps(body), headers)
    print(len(connection.getresponse().read()), flush=True)
"""


@pytest.mark.parametrize(("program", "kept"), [("claude", [1]), ("tunnel", [0, 1])])
def test_refreshing_follows_the_clients_process(warm, connect, provider, tmp_path, program, kept):
    """After /clear, Claude Code has a new session id. In any other process, two sessions may be two terminals."""
    (tmp_path / program).write_text(CLIENT)
    agents = [connect(ANTHROPIC, False, via=warm, like=ClaudeCode()) for _ in range(2)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, program], cwd=tmp_path, **pipes) as client:
        for agent in agents:
            provider.script("Done.")
            agent.history.append(ANTHROPIC.user(LONG_TASK))
            headers = agent.like.headers | ANTHROPIC.auth("fake-key")
            print(json.dumps([warm.port, agent.request(), headers]), file=client.stdin, flush=True)
            client.stdout.readline()
        pass_time(400, provider, warm)
    pass_time(HOUR, provider, warm)
    assert [session for session, _ in refreshed(provider)] == [agents[index].like.session for index in kept]


@pytest.mark.parametrize(
    ("model", "fault", "logged", "after_two_hours"),
    [
        ("claude-opus-5-5", lambda provider: provider.refuses.add("refresh"), "answered with 400", 0),
        ("claude-sonnet-5-5", lambda provider: provider.cache.clear(), "read only", 0),
        ("claude-sonnet-5-6", lambda provider: setattr(provider, "refresh_reply", Reply(status=529)), "529", 1),
    ],
)
def test_failed_refresh_ends_refreshing_for_its_model(warm, begin, provider, model, fault, logged, after_two_hours):
    begin(warm, model=model)
    fault(provider)
    pass_time(1200, provider, warm)
    warm.logged(f"'{model}' is not kept warm until .* since .*{logged}")
    begin(warm, model=model)
    pass_time(2 * HOUR, provider, warm)
    assert len(provider.refreshes) == 1

    provider.refuses.discard("refresh")
    provider.refresh_reply = Reply()
    begin(warm, model=model)
    begin(warm)
    pass_time(400, provider, warm)
    models = [each.body["model"] for each in provider.refreshes[1:]]
    assert (models.count(model), models.count("claude-opus-5-6")) == (after_two_hours, 1)
    pass_time(HOUR, provider, warm)


def test_in_a_team_only_the_instance_with_the_newest_request_refreshes(start_proxy, store, begin, connect, provider):
    one, other = (start_proxy(store=store.url) for _ in range(2))
    one.logged("paid requests .* up to 3 in a pause")
    agent = begin(one)
    rewound = agent.fork()
    provider.script("And more.")
    agent.send = connect(ANTHROPIC, via=other, key=agent.send.key, sdk=False).send
    agent.ask("Go on.")
    pass_time(HOUR, provider, one, other)
    assert refreshed(provider) == [(agent.like.session, "Go on.")] * 3

    provider.script("Another way, then.")
    rewound.ask("Again.")
    pass_time(HOUR, provider, one, other)
    assert refreshed(provider)[3:] == [(agent.like.session, "Again.")] * 3


def test_zero_minutes_turns_it_off(start_proxy, begin, provider):
    proxy = start_proxy(keep_warm_minutes=0)
    begin(proxy, shell())
    pass_time(HOUR, provider, proxy)
    assert not provider.refreshes
    assert "paid requests" not in proxy.log


def test_refresh_repeats_the_second_try(warm, begin, provider):
    agent = begin(warm, shell(), model="claude-fable-5-2")
    provider.refuses = {"late tool"}
    provider.script([Think(), "Done."])
    agent.answer(job_log())
    refused, accepted = provider.requests[-2:]
    assert refused.rejection
    pass_time(400, provider, warm)
    assert [(each.entries, each.rejection) for each in provider.refreshes] == [(accepted.entries, "")]
    pass_time(HOUR, provider, warm)


def test_oldest_request_gives_way_when_memory_is_short(start_proxy, begin, provider, tmp_path):
    small = tmp_path / "small.py"
    small.write_text("from headroom.mitm import warm\nwarm._HELD_BYTES = 200_000\n")
    proxy = start_proxy(scripts=[small, ADDON])
    agents = [begin(proxy) for _ in range(3)]
    pass_time(400, provider, proxy)
    assert {session for session, _ in refreshed(provider)} == {agent.like.session for agent in agents[1:]}


REDACTOR = """
import asyncio
def response(flow):
    asyncio.get_running_loop().call_later(100, flow.request.headers.set_all, "x-api-key", ["redacted"])
"""


def test_refresh_repeats_what_was_sent_although_the_flow_is_edited_later(start_proxy, begin, provider, tmp_path):
    redactor = tmp_path / "redactor.py"
    redactor.write_text(REDACTOR)
    proxy = start_proxy(scripts=[ADDON, redactor])
    begin(proxy)
    key = provider.last.headers["x-api-key"]
    pass_time(400, provider, proxy)
    assert [each.headers["x-api-key"] for each in provider.refreshes] == [key]
