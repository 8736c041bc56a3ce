import time

import pytest

from headroom.cache import journal
from headroom.cache.journal import Billed, Cut, Shortened
from headroom.reports.savings import Savings, summary
from tests.reports.traffic import record

M = 1_000_000
OLD, NEW = [Cut("Bash", "logs", M, 0)], [Cut("Bash", "logs", 0, M)]
RESULT = Shortened("key", "a" * 16, "Bash", "logs", M + 5, 5)


def net(**fields):
    return Savings([record(**fields)]).total.dollars.net


@pytest.mark.parametrize(
    ("usage", "cuts", "dollars"),
    [
        (Billed(input=100), NEW, 4),
        (Billed(input=100), OLD, 4),
        (Billed(cache_read=900, cache_write=100), NEW, 5),
        (Billed(cache_read=900, cache_write=100, cache_write_1h=100), NEW, 8),
        (Billed(cache_read=900, cache_write=100), OLD, 0.2),
        (Billed(cache_write=1000), OLD, 5),
        (Billed(cache_read=450, cache_write=550), OLD, 2.6),
    ],
)
def test_removed_tokens_count_at_the_cache_price_that_applied(usage, cuts, dollars):
    assert net(rounds=[usage], cuts=cuts, newest=100) == pytest.approx(dollars)


def test_a_long_prompt_counts_at_its_own_tier():
    short, long = (net(model="gpt-5.5", rounds=[Billed(input=size)], cuts=NEW) for size in (1_000, 300_000))
    assert (short, long) == pytest.approx((5, 10))


def test_a_cache_miss_of_ours_and_two_retrievals_show_as_a_loss():
    hidden = Billed(cache_read=50_000, cache_write=2_000, output=100)
    records = [
        record(
            rounds=[Billed(cache_write=50_000, output=100), hidden, hidden],
            cuts=[Cut("Bash", "logs", 0, 3_000)],
            shortened=[RESULT],
            retrieved=[RESULT.hash] * 2,
            definition=150,
            newest=1_000,
            edited=True,
        ),
        record(rounds=[Billed(cache_read=54_000, cache_write=10)], definition=150, carried=4_000, owed=10, newest=10),
    ]
    savings = Savings(records)
    micro = {name: cost * M for name, cost in savings.total.dollars.costs.items()}
    assert micro == pytest.approx(
        {
            "tool_definition": 2 * 150 * 0.2,
            "hidden_rounds": 2 * (50_000 * 0.2 + 2_000 * 5 + 100 * 20) + 10 * 5,
            "rounds_read_again": 4_000 * 0.2,
            "cache_misses": 49_000 * (5 - 0.2),
        }
    )
    assert (savings.hidden_rounds, savings.retrieval_rate) == (2, 1)
    assert summary(records).startswith("Headroom shortened 1 result in 2 requests, and cost about $0.27 extra")


def test_no_miss_is_charged_where_nothing_asks_for_caching():
    assert net(rounds=[Billed(input=50_000)], cuts=OLD, edited=True) == pytest.approx(4)


def test_a_failed_try_saves_nothing_and_its_result_counts_once():
    fields = {"cuts": NEW, "shortened": [RESULT]}
    total = Savings([record(status=429, **fields), record(rounds=[Billed(input=9)], **fields)]).total
    assert (total.results, total.dollars.net) == (1, pytest.approx(4))


def test_an_unknown_price_shows_tokens_and_says_so(headroom):
    journal.append(record(model="home-made", rounds=[Billed(input=M)], cuts=NEW, shortened=[RESULT]))
    assert "saved about 1,000,000 tokens (50.0% of all tokens)" in headroom("savings")
    journal.append(record(rounds=[Billed(input=M)], cuts=NEW))
    assert "No price is known for home-made, so money leaves out 1 request." in headroom("savings")
    rows = headroom.json("savings", "--by", "model")["rows"]
    assert [(row["name"], row["usd"] and row["usd"]["net"]) for row in rows] == [
        ("claude-opus-5-5", 4),
        ("home-made", None),
    ]


@pytest.mark.parametrize(
    ("records", "sentence"),
    [
        ([], "Headroom saw no requests to a model."),
        (
            [record(reason="it holds no tool results")] * 2 + [record(left_alone=True, reason="it is\x1b signed")],
            "Headroom shortened nothing in 3 requests, since it is\\x1b signed.",
        ),
        (
            [record(shortened=[RESULT], cuts=NEW, rounds=[Billed()])],
            "Headroom shortened 1 result in 1 request. The provider reported no usage, so the saving is unknown.",
        ),
        (
            [record(shortened=[RESULT], cuts=NEW, rounds=[Billed(input=3 * M)])],
            "Headroom shortened 1 result in 1 request, and saved about $4.00 (25.0% of the bill).",
        ),
    ],
)
def test_the_summary_is_one_true_sentence(records, sentence):
    assert summary(records) == sentence


@pytest.mark.parametrize("by", ["day", "client", "model", "tool", "interceptor"])
def test_each_breakdown_adds_up_to_the_total(headroom, by):
    journal.append(record(client="Codex", model="gpt-5.5", rounds=[Billed(input=9)], cuts=NEW))
    journal.append(record(time=time.time() - 3 * 86_400, rounds=[Billed(input=9)], cuts=[Cut("Read", "refs", 0, M)]))
    report = headroom.json("savings", "--by", by)
    assert sorted(row["usd"]["net"] for row in report["rows"]) == [4, 5]
    assert report["usd"]["net"] == 9
    assert all(row["name"] in headroom("savings", "--by", by) for row in report["rows"])
    assert headroom.json("savings", "--since", "2d")["usd"]["net"] == 5


def test_the_terminal_report_gives_rates_and_reasons_as_plain_text(headroom):
    journal.append(record(rounds=[Billed(25, 75)], cuts=[Cut("[/b]\x1b[2J", "logs", 0, 9)], failures={"mine": 3}))
    journal.append(record(left_alone=True, reason="a signature covers its body"))
    text = " ".join(headroom("savings", "--by", "tool").split())
    for expected in ("Cache hit rate: 75.0%", "mine 3", "its body 1", "[/b]\\x1b[2J", "are estimates", "o200k_base"):
        assert expected in text


def test_with_no_records_it_says_what_to_do_and_stores_nothing(headroom, headroom_home):
    assert "headroom wrap" in headroom("savings")
    assert headroom.json("savings")["requests"] == 0
    assert not headroom_home.exists()


@pytest.mark.parametrize("when", ["soon", "7", "01/02/2026", "-3d"])
def test_a_time_that_is_unclear_is_refused_with_examples(headroom, when):
    assert "Try 30m" in headroom("savings", "--since", when, status=2)


@pytest.mark.parametrize("when", ["today", "0001-01-01T00:00+00:00", "999999w", "1.5H"])
def test_times_in_other_forms(headroom, when):
    journal.append(record())
    assert headroom.json("savings", "--since", when)["requests"] == 1
