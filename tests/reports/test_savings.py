"""The model of the bill and the report, on records made by hand."""

import datetime
import json
import os
import subprocess
import sys
import time

import pytest

from headroom.cache import journal
from headroom.cache.journal import Cut, Folded, Held, Shortened
from headroom.ccr import balance
from headroom.launch import setup
from headroom.reports import days
from headroom.reports.savings import Savings, summary
from headroom.usage import Usage
from tests.reports.traffic import BARRED, record

M = 1_000_000
DAY = 86_400
OLD = [Cut("Bash", "logs", M, 0)]
NEW = [Cut("Bash", "logs", 0, M)]
RESULT = Shortened("key", "a" * 16, "Bash", "logs", M + 5, 5, "make test")
HELD = Held(prefix=2 * M, results=4 * M, reasoning=2 * M, calls=M, messages=M)
WARM = Usage(cache_read=10 * M, cache_write=M)
COLD = Usage(cache_read=2 * M, cache_write=9 * M)


def net(**fields):
    return balance.dollars(Savings([record(**fields)]).total.net)


def lines(names, *records):
    found = Savings(records).total.lines
    return pytest.approx({name: balance.dollars(found[name]) for name in names if found.get(name)})


def parts(**fields):
    return lines(balance.PARTS, record(held=HELD, newest=M, **fields))


def effects(**fields):
    return lines(balance.EFFECTS, record(held=HELD, newest=M, **fields))


@pytest.mark.parametrize(
    ("usage", "cuts", "dollars"),
    [
        (Usage(input=100), NEW, 4),
        (Usage(input=100), OLD, 4),
        (Usage(cache_read=900, cache_write=100), NEW, 5),
        (Usage(cache_read=900, cache_write=100, cache_write_1h=100), NEW, 8),
        (Usage(cache_read=900, cache_write=100, speed="fast"), NEW, 10),
        (Usage(cache_read=900, cache_write=100), OLD, 0.2),
        (Usage(cache_write=1000), OLD, 5),
        (Usage(cache_read=450, cache_write=550), OLD, 2.6),
    ],
)
def test_removed_tokens_count_at_the_cache_price_that_applied(usage, cuts, dollars):
    assert net(rounds=[usage], cuts=cuts, newest=100) == pytest.approx(dollars)
    assert net(rounds=[usage], cuts=cuts, newest=100, scale=1.5) == pytest.approx(1.5 * dollars)


def test_a_warm_prompt_is_divided_into_its_parts():
    expected = {"prompt_and_tools": 0.4, "old_results": 0.8, "reasoning": 0.4, "calls": 0.2, "messages": 0.2}
    assert parts(rounds=[Usage(0, 10 * M, M, 0, M)]) == expected | {"new_input": 5, "output": 20}


@pytest.mark.parametrize(
    ("cause", "part"),
    [
        *(({"cold": cold}, f"miss_{cold}") for cold in ("pause", "model", "tools", "system", "history")),
        ({}, "miss_other"),
        ({"edited": True}, "miss_headroom"),
        ({"edited": True, "cold": "pause"}, "miss_pause"),
        ({"fold": Folded("carried", 1, 0, 0)}, "miss_headroom"),
    ],
)
def test_a_miss_stands_under_its_cause(cause, part):
    assert parts(rounds=[COLD], **cause) == {"prompt_and_tools": 0.4, "new_input": 5, part: 40}


def test_side_requests_and_a_compaction_on_the_server_are_paid_for():
    assert parts(rounds=[Usage(input=M, output=M)], kind="auxiliary") == {"side_requests": 24}
    extra = (Usage(input=M), Usage(output=M, model="claude-sonnet-5-5"))
    assert parts(rounds=[Usage(input=M, extra=extra)]) == {"new_input": 4, "side_requests": 4 + 10}
    assert parts(rounds=[Usage(extra=extra)]) == {"side_requests": 4 + 10}


def test_a_fold_at_a_cold_moment_saves_a_write_and_then_reads():
    fold = Folded("pause", 30, 3 * M, M)
    out = {"freed": 3 * M, "dropped": M}
    assert effects(rounds=[COLD], cold="pause", fold=fold, **out) == {"folded_results": 15, "folded_reasoning": 5}
    assert effects(rounds=[WARM], **out) == {"folded_results": 0.6, "folded_reasoning": 0.2}


def test_a_fold_pays_for_the_warm_cache_that_it_breaks():
    fold = Folded("carried", 30, 3 * M, 0)
    assert effects(rounds=[COLD], fold=fold, freed=3 * M) == {"folded_results": 0.6, "fold_misses": -8 * 4.8}


def test_a_refresh_is_a_loss_until_the_client_returns():
    refresh = record(refresh=True, rounds=[Usage(cache_read=10 * M)])
    assert lines(balance.EFFECTS, refresh) == {"refreshes_sent": -2}
    assert Savings([refresh]).total.requests == 0
    back = record(rounds=[WARM], held=HELD, newest=M, kept_warm=True, shared=2 * M, cuts=OLD)
    assert lines(balance.EFFECTS, refresh, back) == {"refreshes_sent": -2, "misses_avoided": 8 * 4.8, "views": 5}


def test_a_forfeited_prefix_costs_whenever_it_has_to_be_written():
    assert effects(rounds=[WARM], forfeited=M) == {}
    cold = {"rounds": [Usage(cache_write=11 * M)], "cold": "pause", "forfeited": M}
    assert effects(**cold) == {"forfeited_prefix": -4.8}
    assert parts(**cold) == {"new_input": 5, "miss_headroom": 5, "miss_pause": 45}


def test_a_cache_miss_of_ours_and_two_retrievals_show_as_a_loss():
    hidden = Usage(cache_read=50_000, cache_write=2_000, output=100)
    records = [
        record(
            rounds=[Usage(cache_write=50_000, output=100), hidden, hidden],
            cuts=[Cut("Bash", "logs", 0, 3_000)],
            shortened=[RESULT],
            retrieved=[RESULT.hash] * 2,
            definition=150,
            newest=1_000,
            edited=True,
        ),
        record(rounds=[Usage(cache_read=54_000, cache_write=10)], definition=150, carried=4_000, owed=10, newest=10),
    ]
    assert lines(balance.EFFECTS, *records) == {
        "views": 3_000 * 5 / M,
        "tool_definition": -2 * 150 * 0.2 / M,
        "rounds_sent": -(2 * (50_000 * 0.2 + 2_000 * 5 + 100 * 20) + 10 * 5) / M,
        "rounds_read_again": -4_000 * 0.2 / M,
        "edit_misses": -49_000 * (5 - 0.2) / M,
    }
    savings = Savings(records)
    assert (savings.counts["hidden_rounds"], savings.retrieval_rate) == (2, 1)
    assert summary(records).startswith("Headroom shortened 1 result in 2 requests, and cost about $0.27 extra")


def test_no_miss_is_charged_where_nothing_asks_for_caching():
    assert net(rounds=[Usage(input=50_000)], cuts=OLD, edited=True) == pytest.approx(4)
    assert parts(rounds=[Usage(input=11 * M)]) == {"new_input": 4, "never_cached": 40}


def test_a_failed_try_saves_nothing_and_its_result_counts_once():
    fields = {"cuts": NEW, "shortened": [RESULT]}
    total = Savings([record(status=429, **fields), record(rounds=[Usage(input=9)], **fields)]).total
    assert (total.results, balance.dollars(total.net)) == (1, pytest.approx(4))


def test_the_headline_says_when_much_of_the_traffic_has_no_price(headroom):
    journal.append(record(model="home-made", rounds=[Usage(input=M)], cuts=NEW, shortened=[RESULT]))
    assert "saved about 1,000,000 tokens (50.0% of all tokens); no price is known" in headroom("savings")
    journal.append(record(rounds=[Usage(input=M)], cuts=NEW))
    journal.append(record(rounds=[Usage()]))
    text = headroom("savings")
    assert text.startswith("Headroom saved about $4.00 on 1 of 3 requests; the others have no known price.\n")
    assert "No price is known for home-made, so money leaves out 1 request." in text
    rows = headroom.json("savings", "--by", "model")["rows"]
    assert {row["name"]: row["usd"] and row["usd"]["net"] for row in rows} == {"claude-opus-5-5": 4, "home-made": None}
    for _ in range(20):
        journal.append(record(rounds=[Usage(input=M)], cuts=NEW))
    assert headroom("savings").startswith("Headroom saved about $84.00 (50.0% of the bill).\n")


def test_with_subscription_traffic_only_the_headline_is_the_switch(headroom):
    journal.append(record(left_alone=True, reason=BARRED, rounds=[WARM], held=HELD, newest=M))
    text = headroom("savings")
    assert "set HEADROOM_SUBSCRIPTIONS=1" in text.splitlines()[0]
    assert "Old tool results" in text
    assert "$0.00" not in text


@pytest.mark.parametrize(
    ("records", "sentence"),
    [
        ([], "Headroom saw no requests to a model."),
        (
            [record(reason="it holds no tool results")] * 2 + [record(left_alone=True, reason="it is\x1b signed")],
            "Headroom shortened nothing in 3 requests, since the traffic is\\x1b signed.",
        ),
        (
            [record(shortened=[RESULT], cuts=NEW, rounds=[Usage()])],
            "Headroom shortened 1 result in 1 request. The provider reported no usage, so the saving is unknown.",
        ),
        (
            [record(shortened=[RESULT], cuts=NEW, rounds=[Usage(input=3 * M)])],
            "Headroom shortened 1 result in 1 request, and saved about $4.00 (25.0% of the bill).",
        ),
    ],
)
def test_the_summary_is_one_true_sentence(records, sentence):
    assert summary(records) == sentence


@pytest.mark.parametrize("by", ["day", "client", "model", "conversation", "project", "tool", "interceptor"])
def test_each_breakdown_adds_up_to_the_total(headroom, by):
    codex = {"client": "Codex", "model": "gpt-5.5", "session": "first", "project": "/home/ana/shop"}
    journal.append(record(rounds=[Usage(input=9)], cuts=NEW, **codex))
    earlier = {"time": time.time() - 3 * DAY, "conversation": "second", "project": "/home/ana/blog"}
    journal.append(record(rounds=[Usage(input=9)], cuts=[Cut("Read", "refs", 0, M)], **earlier))
    report = headroom.json("savings", "--by", by)
    assert sorted(row["usd"]["net"] for row in report["rows"]) == [4, 5]
    assert report["usd"]["net"] == sum(report["usd"]["levers"].values()) == 9
    assert all(row["name"] in headroom("savings", "--by", by) for row in report["rows"])
    assert headroom.json("savings", "--since", "2d")["usd"]["net"] == 5


def test_the_terminal_report_gives_rates_folds_and_reasons_as_plain_text(headroom):
    cuts = [Cut("[/b]\x1b[2J", "logs", 0, 9)]
    journal.append(record(rounds=[Usage(25, 75)], cuts=cuts, shortened=[RESULT], failures={"mine": 3}))
    journal.append(record(left_alone=True, reason="a signature covers its body"))
    journal.append(
        record(rounds=[Usage(25, 75)], session="abc", project="/a/shop", fold=Folded("pause", 31, 42_000, 9_000))
    )
    text = " ".join(headroom("savings", "--by", "tool").split())
    for expected in (
        "Cache hit rate: 75.0%",
        "mine 3",
        "its body 1",
        "[/b]\\x1b[2J",
        "Bash: make test",
        "shop abc: after a pause 31 42.0k 9.0k",
        "reasoning is bound to the history, it goes with the fold",
        "o200k_base",
    ):
        assert expected in text
    assert headroom.json("savings")["folds"][0]["reasoning_tokens_dropped"] == 9_000


def test_with_no_records_it_says_what_to_do_and_stores_nothing(headroom, headroom_home):
    assert "headroom wrap" in headroom("savings")
    assert headroom.json("savings")["requests"] == 0
    assert not headroom_home.exists()


@pytest.mark.parametrize("when", ["soon", "7", "01/02/2026", "-3d", "3 months"])
def test_a_time_that_is_unclear_is_refused_with_examples(headroom, when):
    assert "Try 30m" in headroom("savings", "--since", when, status=2)


@pytest.mark.parametrize(
    ("when", "requests"),
    [("Today", 1), (" YESTERDAY ", 2), ("0001-01-01t00:00z", 3), ("999999w", 3), ("0.0H", 0), ("3 days ago", 3)],
)
def test_times_in_other_forms(headroom, when, requests):
    for days_ago, seconds in ((0, 0), (1, 0), (1, -1)):
        day = datetime.date.today() - datetime.timedelta(days_ago)
        journal.append(record(time=datetime.datetime.combine(day, datetime.time()).timestamp() + seconds))
    assert headroom.json("savings", "--since", when)["requests"] == requests


@pytest.mark.parametrize("sessions", ["abc", ["", "", ""]], ids=["with sessions", "as released"])
def test_results_with_one_original_are_each_retrieved_or_not(sessions):
    def conversation(number, retrievals):
        result = Shortened(str(number), RESULT.hash, "Bash", "logs", 9, 1)
        same = {"session": sessions[number], "rounds": [WARM]}
        yield record(time=1e9 + 10 * number, shortened=[result], **same)
        yield record(time=1e9 + 10 * number + 1, retrieved=[RESULT.hash] * retrievals, **same)

    savings = Savings([*conversation(0, 2), *conversation(1, 0), *conversation(2, 1)])
    assert (savings.total.results, savings.total.retrieved, savings.others_retrieved) == (3, 2, 0)


def test_an_ascii_locale_gets_the_whole_report():
    journal.append(record(rounds=[WARM], cuts=NEW, shortened=[RESULT], project="/home/zoë/店"))
    command = [sys.executable, "-c", "from headroom.cli.main import main; main()", "savings", "--by", "project"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True, check=True)
    assert b"/home/zo?/?" in done.stdout


# As version 0.1 wrote them.
RELEASED = """
{"time":%f,"pid":7,"client":"Claude Code","host":"api.anthropic.com","model":"claude-opus-5-5","status":200,\
"rounds":[[10,0,50000,0,100],[10,50000,2000,0,300]],"cuts":[["Bash","logs",0,9000]],\
"shortened":[["0123456789abcdef","aaaaaaaaaaaaaaaa","Bash","logs",9500,500]],"definition":150,"newest":1000,"edited":true}
{"time":%f,"pid":7,"client":"Claude Code","host":"api.anthropic.com","model":"claude-opus-5-5","status":200,\
"rounds":[[10,40000,14000,14000,50]],"cuts":[["Bash","logs",9000,0]],"retrieved":["aaaaaaaaaaaaaaaa"],"definition":150,\
"carried":2000,"owed":40,"newest":900,"failures":{"mine":1}}
{"time":%f,"pid":7,"status":101,"left_alone":true,"reason":"it uses a WebSocket"}"""
# And what it reported for them.
RELEASED_USD = {
    "net": -0.197787,
    "removed": 0.06412,
    "tool_definition": 6e-05,
    "hidden_rounds": 0.02236,
    "rounds_read_again": 0.004249,
    "cache_misses": 0.235238,
    "billed": 0.39912,
}


def write_released(start):
    journal.folder().mkdir(parents=True, exist_ok=True)
    for line in (RELEASED % (start, start + DAY, start + DAY)).split("\n")[1:]:
        name = time.strftime("%Y-%m-%d.jsonl", time.gmtime(json.loads(line)["time"]))
        with (journal.folder() / name).open("a") as file:
            file.write(f"\n{line}")


def test_a_journal_of_the_released_version_gives_the_figures_that_it_gave(headroom):
    write_released(time.time() - 2 * DAY)
    for _ in ("from the records", "from the sums"):
        report = headroom.json("savings", "--by", "tool")
        assert {name: report["usd"][name] for name in RELEASED_USD} == pytest.approx(RELEASED_USD, abs=2e-6)
        assert (report["requests"], report["results_retrieved"], report["rows"][0]["results_retrieved"]) == (3, 1, 1)
        assert sum(report["usd"]["paid_for"].values()) == pytest.approx(report["usd"]["billed"], abs=1e-5)
        assert any("earlier version recorded 2 requests" in note for note in report["notes"])


def test_a_days_sums_are_kept_until_its_records_or_the_time_zone_change(headroom, monkeypatch):
    noon = (time.time() // DAY - 1.5) * DAY
    journal.append(record(time=noon))
    day = headroom.json("savings", "--by", "day")["rows"][0]["name"]
    [sums] = journal.folder().glob(f"*{journal.SUMS}")
    assert sums.stat().st_mode & 0o777 == 0o600
    with monkeypatch.context() as patch:
        patch.delattr(days, "tally")
        assert headroom.json("savings")["requests"] == 1

    journal.append(record(time=noon + 60))
    assert headroom.json("savings", "--since", datetime.datetime.fromtimestamp(noon + 30).isoformat())["requests"] == 1
    assert headroom.json("savings")["requests"] == 2
    sums.write_bytes(sums.read_bytes()[:-20])
    assert headroom.json("savings")["requests"] == 2
    assert in_a_process("--by", "day", TZ="XXX-14")["rows"][0]["name"] > day


def in_a_process(*arguments, **environment):
    command = [sys.executable, "-c", "from headroom.cli.main import main; main()", "savings", "--json", *arguments]
    return json.loads(subprocess.run(command, env=os.environ | environment, capture_output=True, check=True).stdout)


def test_a_large_journal_is_added_up_by_several_processes_to_the_same_figures(headroom):
    for days_ago in range(3):
        for _ in range(6):
            journal.append(record(time=time.time() - days_ago * DAY, rounds=[WARM], cuts=NEW, host="x" * M))
    report = in_a_process()
    assert (report["requests"], report["usd"]["net"]) == (18, 90)
    for sums in journal.folder().glob(f"*{journal.SUMS}"):
        sums.unlink()
        sums.mkdir()  # they can be neither read nor written
    assert headroom.json("savings") == report


def test_under_the_service_the_switch_for_subscriptions_is_given_as_a_setting(headroom, headroom_home):
    journal.append(record(rounds=[Usage(input=9)], left_alone=True, reason=BARRED))
    assert "subscriptions: true" not in headroom("savings")
    setup.save(setup.Setup(port=8787, manager="", environment={}))
    assert f"`subscriptions: true` in {headroom_home}/config.yaml" in headroom("savings").splitlines()[-1]


@pytest.mark.parametrize("project", ["/home/ana/shop", r"C:\Users\ana\shop", r"\\files\ana\shop", "C:/ana/shop/"])
def test_a_conversation_is_named_by_its_projects_folder(headroom, project):
    journal.append(record(rounds=[Usage(input=9)], session="abc", project=project))
    assert ", shop abc " in headroom("savings", "--by", "conversation")
