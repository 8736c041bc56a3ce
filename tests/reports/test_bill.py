"""`headroom savings` against the stand-in's own bill for the same day of work, with and without the proxy."""

import uuid

import pytest

from headroom import tokens
from headroom.cache import journal, sessions
from tests.reports.traffic import Day, bill, records
from tests.rig import (
    ANTHROPIC,
    Agent,
    ClaudeCode,
    Provider,
    Retrieve,
    Think,
    eventually,
    in_process,
    job_log,
    shell,
    source_file,
)
from tests.rig.formats.base import Entry


@pytest.fixture
def compare(start_proxy, connect, provider, headroom):
    """Plays a story twice. Checks the report's bill and its net saving, and returns the report."""

    def play(story, like=None, **settings):
        like = like or {}
        direct = Provider()
        story(Day(Agent(ANTHROPIC, in_process(ANTHROPIC, direct), like=ClaudeCode(**like)), direct))
        proxy = start_proxy(subscriptions=True, **settings)
        provider.refuses.clear()
        day = Day(connect(ANTHROPIC, via=proxy, like=ClaudeCode(**like)), provider, proxy)
        story(day)
        records(len(direct.requests) + len(provider.refreshes))

        report = headroom.json("savings", "--by", "project")
        usd = report["usd"]
        assert usd["billed"] == pytest.approx(bill(provider), abs=1e-5)
        assert sum(usd["paid_for"].values()) == pytest.approx(usd["billed"], abs=1e-5)
        assert sum(usd["levers"].values()) == pytest.approx(usd["net"], abs=1e-5)
        assert usd["net"] == pytest.approx(bill(direct) - bill(provider), rel=0.06, abs=0.003 * bill(direct))
        assert abs(usd["net"]) > 0.01 * bill(direct)
        for_status_line = pytest.approx(usd["net"], abs=1e-5)
        eventually(lambda: sessions.read(day.agent.like.session).saved_usd == for_status_line, "the session's saving")
        assert report["rows"][0]["name"].startswith("/home/dev/")
        return report

    return play


def test_a_fold_after_a_pause_with_its_reasoning(compare):
    def story(day):
        day.work(22)
        day.pause(4_000)
        day.work(3)

    report = compare(story, {"login": True})
    [fold] = report["folds"]
    assert fold["why"] == "pause"
    assert fold["reasoning_tokens_dropped"] == pytest.approx(23 * Day.THOUGHT, rel=0.1)
    paid = report["usd"]["paid_for"]
    assert paid["miss_pause"] > 0 == paid["miss_other"] == paid["miss_headroom"]
    assert paid["old_results"] > paid["reasoning"] > paid["calls"] > 0


@pytest.mark.parametrize("lost", [False, True], ids=["warm", "lost anyway"])
def test_a_fold_that_breaks_the_cache_pays_for_it_unless_that_was_lost_anyway(compare, lost):
    def story(day):
        day.work(36)
        if lost:
            day.provider.cache.clear()
        day.work(14)

    report = compare(story, {"login": True, "own_prompt": "Working directory: /home/dev/shop\n" + source_file(200)})
    assert [fold["why"] for fold in report["folds"]] == ["carried"]
    paid = report["usd"]["paid_for"]
    assert (paid["miss_other"] > 0, paid["miss_headroom"] > 0) == (lost, not lost)


def test_refreshes_that_a_return_follows_and_those_that_none_does(compare):
    def story(day):
        day.work(6)
        day.pause(600)
        day.work(1)
        day.pause(3_600)

    report = compare(story)
    assert report["refreshes"] > 2
    assert report["returns_after_refreshes"] == 1
    assert report["usd"]["levers"]["refreshes"] == pytest.approx(report["usd"]["net"], rel=0.1)


def test_a_return_after_the_last_refresh_has_run_out_avoided_no_miss(compare):
    def story(day):
        day.work(6)
        day.pause(3_000)
        day.work(1)

    report = compare(story)
    assert report["refreshes"] > 0 == report["returns_after_refreshes"]
    assert report["usd"]["levers"]["refreshes"] < 0


def test_views_and_a_hidden_round_on_a_model_that_counts_more_tokens(compare, monkeypatch):
    monkeypatch.setattr(Entry, "tokens", property(lambda entry: round(1.4 * tokens.count(entry.text + entry.rest))))

    def story(day):
        day.provider.script([Think(), shell()], [Think(), shell("make test")])
        day.agent.start()
        day.agent.answer(job_log(30))  # it goes whole, and shows how the stand-in counts such text
        for number in range(4):
            if day.proxies and number == 2:
                day.provider.script([Think(), Retrieve(query="pallet")])
            day.provider.script([Think(), shell("make test")])
            day.agent.answer(job_log(seed=number))

    report = compare(story)
    assert report["usd"]["levers"]["hidden_rounds"] < 0 < report["usd"]["levers"]["views"]
    assert report["largest_results"][0]["name"] == "make test"


def test_a_shared_prefix_that_our_tool_forfeits(compare):
    def story(day):
        day.work(24)
        for _ in range(3):
            day.pause(4_000)
            day.work(0)

    report = compare(story, {"login": True, "late_tools": False})
    shared = max(record.forfeited for record in journal.read())
    assert shared == pytest.approx(4_500, rel=0.15)
    assert report["usd"]["levers"]["forfeited_prefix"] == pytest.approx(-3 * shared * 7.8e-6, rel=0.01)


def test_an_agents_request_for_a_title_is_a_side_request_of_its_project(start_proxy, connect, provider, headroom):
    proxy = start_proxy()
    like = ClaudeCode(kind="", own_prompt="Working directory: /home/ana/shop")
    provider.script("A title", "Done.")
    connect(
        ANTHROPIC, via=proxy, tools=(), like=ClaudeCode(kind="", own_prompt="Name it.", session=like.session)
    ).start()
    connect(ANTHROPIC, via=proxy, like=like).start()
    records(2)
    [row] = headroom.json("savings", "--by", "project")["rows"]
    title = provider.requests[0].usage
    assert (row["name"], row["tokens"]["paid_for"]["side_requests"]) == ("/home/ana/shop", title.prompt + title.output)


def test_each_miss_has_its_cause_also_where_headroom_is_off(start_proxy, connect, provider, headroom):
    proxy = start_proxy()
    provider.refuses.clear()
    provider.bound = False
    day = Day(connect(ANTHROPIC, via=proxy, like=ClaudeCode(login=True)), provider, proxy)
    day.work(2)
    changes = {
        "pause": lambda: day.pause(4_000),
        "model": lambda: setattr(day.agent.like, "model", "claude-opus-5-5"),
        "system": lambda: setattr(day.agent.like, "own_prompt", uuid.uuid4().hex),
        "tools": lambda: setattr(day.agent, "tools", day.agent.tools[1:]),
        "other": provider.cache.clear,
    }
    for done, (cause, change) in enumerate(changes.items(), 1):
        change()
        provider.script("Done.")
        day.agent.ask("Go on.")
        records(3 + done)
        paid = headroom.json("savings")["usd"]["paid_for"]
        assert paid[f"miss_{cause}"] > 0
        assert sum(name.startswith("miss_") for name, amount in paid.items() if amount) == done
    assert "HEADROOM_SUBSCRIPTIONS=1" in headroom.json("savings")["headline"]
