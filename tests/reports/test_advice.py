"""Each piece of advice, and the traffic on which it must not be given."""

import pytest

from headroom.cache import journal
from headroom.cache.journal import Cut, Folded, Held, Shortened
from headroom.reports.advice import advice
from headroom.reports.savings import Savings
from headroom.usage import Usage
from tests.reports.traffic import record

K = 1_000
TOOLS = {"Bash": 2 * K, "Workflow": 13 * K, "Tiny": 200}


def turns(count, **fields):
    usual = {
        "client": "Claude Code",
        "rounds": [Usage(cache_read=100 * K, cache_write=K)],
        "held": Held(prefix=20 * K, results=80 * K),
        "newest": K,
        "lifetime": 300,
        "pause": 20,
    }
    return [record(**usual | fields) for _ in range(count)]


def missed(count, **fields):
    usage = Usage(cache_read=20 * K, cache_write=81 * K)
    return turns(count, **{"rounds": [usage], "cold": "pause", "pause": 1_800} | fields)


def given(*groups):
    found = advice(Savings(each for group in groups for each in group))
    return {each.setting: pytest.approx(each.dollars) for each in found}


def test_ordinary_traffic_gets_none():
    assert given(turns(100, toolset="a", tools=TOOLS, called=["Bash", "Workflow"]), missed(5, pause=7_200)) == {}


def test_a_large_tool_that_was_never_called(headroom):
    records = turns(1, toolset="a", tools=TOOLS, called=["Bash"]) + turns(99, toolset="a")
    assert given(records) == {'"permissions": {"deny": ["Workflow"]}': 100 * 13 * K * 0.2e-6}
    for each in records:
        journal.append(each)
    text = headroom("savings")
    assert "About $0.26: Claude Code never called Workflow, which costs 13,000 tokens a request." in text
    assert '"permissions": {"deny": ["Workflow"]}   in ~/.claude/settings.json' in text
    assert headroom.json("savings")["advice"][0]["usd"] == 0.26


def test_no_tool_is_named_on_too_little_evidence_or_where_the_shared_prefix_is_worth_more():
    fields = {"toolset": "a", "tools": TOOLS, "called": ["Bash"]}
    assert given(turns(20, **fields), turns(20)) == {}
    assert given(turns(100, **fields), turns(1, toolset="b", called=["Workflow"])) == {}
    assert given(turns(100, **fields), missed(3, pause=7_200, **fields)) == {}


@pytest.mark.parametrize(
    ("client", "tool", "setting"),
    [
        ("Claude Code", "mcp__jira", '"permissions": {"deny": ["mcp__jira"]} in ~/.claude/settings.json'),
        ("Codex", "mcp__jira", "enabled = false under [mcp_servers.jira] in ~/.codex/config.toml"),
        ("Codex", "spawn_agent", None),
        ("Gemini CLI", "web_fetch", '"tools": {"exclude": ["web_fetch"]} in ~/.gemini/settings.json'),
        ("opencode", "task", '"tools": {"task": false} in opencode.json'),
    ],
)
def test_each_client_has_its_own_setting_for_a_tool(client, tool, setting):
    found = advice(Savings(turns(100, client=client, toolset="a", tools={tool: 13 * K})))
    assert next((f"{each.setting} {each.where}" for each in found), None) == setting


def test_an_hours_cache_is_advised_net_of_its_dearer_writes():
    saved = 10 * 80 * K * (5 - 0.2) - 110 * K * (8 - 5)
    assert given(turns(100), missed(10)) == {"CLAUDE_CODE_PROMPT_CACHE_TTL=1h": saved * 1e-6}
    assert given(turns(100), missed(10), missed(20, pause=7_200)) == {}
    assert given(turns(100), missed(10, kind="subagent")) == {}


def test_five_minutes_are_advised_to_one_who_never_pauses_and_pays_by_the_token():
    hour = {"lifetime": 3_600, "rounds": [Usage(cache_read=100 * K, cache_write=K, cache_write_1h=K)]}
    assert given(turns(100, **hour)) == {"CLAUDE_CODE_PROMPT_CACHE_TTL=5m": 0.3}
    assert given(turns(100, **hour), turns(1, pause=600, **hour)) == {}
    assert given(turns(100, login=True, **hour)) == {}


def test_a_client_that_asks_for_no_cache():
    records = turns(50, client="Anthropic", lifetime=0, rounds=[Usage(input=101 * K)])
    assert given(records) == {'"cache_control": {"type": "ephemeral", "ttl": "5m"}': 50 * (100 * 3.8 - 1) / K}


def test_headroom_advises_against_its_own_levers_where_they_lose():
    refreshes = turns(10, refresh=True, rounds=[Usage(cache_read=100 * K)])
    assert given(turns(100), refreshes) == {"keep_warm_minutes: 0": 0.2}
    assert given(turns(100), refreshes, turns(1, kept_warm=True)) == {}

    assert given(turns(100), missed(1, cold="", pause=9, fold=Folded("carried", 9, 0, 0))) == {"folds: false": 0.384}

    retrieval = {
        "shortened": [Shortened("key", "hash", "Grep", "search", 9, 1)],
        "cuts": [Cut("Grep", "search", 0, 2 * K)],
        "retrieved": ["hash"],
        "rounds": [Usage(cache_read=100 * K, cache_write=K), Usage(cache_write=100 * K)],
    }
    assert given(turns(100), turns(1, **retrieval)) == {'excluded_tools: ["Grep"]': 0.49}


def test_only_the_three_largest_are_given():
    groups = [turns(100, client=f"client {n}", toolset="a", tools={f"tool{n}": n * 20 * K}) for n in range(1, 5)]
    assert list(given(*groups)) == ['["tool4"]', '["tool3"]', '["tool2"]']
