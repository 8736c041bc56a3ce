from datetime import datetime

import pytest

from headroom.cache.ledger import Ledger
from headroom.cache.tables import local_table
from headroom.ccr.warm import warmth
from headroom.ccr.warm.policy import HOST, Keeper, Pause
from headroom.config import HeadroomConfig
from headroom.usage import Usage

MORNING = datetime(2027, 1, 4, 6).timestamp()
DAY = 24 * 3600
NEVER = 10_000


def keeper(minutes=15):
    """Each is a new one on the same table, as after a restart."""
    return Keeper(local_table("learning"), HeadroomConfig(keep_warm_minutes=minutes))


def wait(seconds, at=MORNING, size=10_000, sent=None, answer=None, minutes=15, **fields):
    """Go through one pause, and return how many refreshes were sent. At 100,000 tokens, each costs 2 cents."""
    usual = {"token": "t", "owner": "", "host": HOST, "model": "claude-opus-5-6", "kind": "turn", "open_call": False}
    pause = Pause(asked=at, started=at, usage=Usage(cache_write=size), shares_prefix=True, **usual | fields)
    policy = keeper(minutes)
    count = 0
    while (due := policy.due(pause)) and due < at + seconds:
        if policy.wants(pause, due, sent or {}):
            count += 1
            policy.answered(pause, due, *(answer or (200, Usage(cache_read=size))))
    policy.ended(pause, at + seconds, back=seconds < NEVER)
    return count


@pytest.mark.parametrize(("minutes", "refreshes"), [(4, 0), (5, 1), (15, 3), (20, 4), (600, 5)])
def test_refreshes_end_at_the_limit_or_when_a_return_has_become_unlikely(minutes, refreshes):
    assert wait(NEVER, minutes=minutes) == refreshes


def test_kind_of_pause_that_never_ends_is_given_up_and_taken_up_again():
    counts = [wait(NEVER) for _ in range(120)]
    assert counts == sorted(counts, reverse=True)
    assert (counts[0], counts[-1]) == (3, 0)
    assert wait(NEVER, kind="another") == 3
    assert [wait(400) for _ in range(5)][-1] == 1


def test_early_refreshes_are_sent_for_the_sake_of_a_late_return():
    assert [wait(1000) for _ in range(150)][-1] == 3


def test_prompt_that_others_keep_warm_is_not_refreshed():
    sent = {"system": [{"type": "text", "text": " word" * 9_500, "cache_control": {"scope": "global"}}]}
    assert wait(NEVER, sent=sent) == 0


def test_a_dollar_lost_ends_refreshing_for_that_user_and_day():
    assert [wait(NEVER, size=600_000) for _ in range(4)] == [3, 3, 2, 0]
    assert wait(400, size=600_000, at=MORNING + DAY / 2) == 0
    assert wait(400, size=600_000, owner="another") == 1
    assert wait(400, size=600_000, at=MORNING + DAY) == 1


def test_gains_count_against_the_loss():
    wait(400, size=600_000)
    assert [wait(NEVER, size=600_000) for _ in range(6)] == [3] * 6


@pytest.mark.parametrize(
    "answer",
    [(400, Usage()), (200, Usage()), (200, Usage(input=2_000, cache_read=8_000)), (200, Usage(0, 10_000, output=50))],
)
def test_fault_stops_a_model_for_a_day_and_then_for_two(answer):
    counts = [wait(NEVER, at=MORNING + 1.1 * days * DAY, answer=answer) for days in (0, 0.5, 1, 2, 3)]
    assert counts == [1, 0, 1, 0, 1]
    assert wait(NEVER, at=MORNING + 3.5 * DAY, host="gateway.example") == 3


def test_one_instance_wins_a_refresh_and_all_know_of_it_unless_it_failed():
    one, other = (Ledger(local_table("ledger")) for _ in range(2))
    assert warmth.refreshed_at(other, "token") == 0
    assert [warmth.note_refresh(ledger, "token", 1, 290.0) for ledger in (one, other)] == [True, False]
    warmth.note_refresh(one, "token", 2, 580.0)
    assert warmth.refreshed_at(other, "token") == 580
    warmth.note_failure(one, "token", 2)
    assert warmth.refreshed_at(other, "token") == 290
