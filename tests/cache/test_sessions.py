"""The files behind the status line."""

import os
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from headroom.cache import sessions


def test_savings_add_up_and_the_rest_stays_until_it_is_replaced(headroom_home):
    sessions.note("../one", saved_usd=0.5, saved_tokens=100, warm_until=2000, alone="")
    sessions.note("../one", saved_usd=-0.25, saved_tokens=-10)
    sessions.note("two", alone="it uses a WebSocket")
    expected = {
        "noted": pytest.approx(time.time(), abs=60),
        "saved_usd": 0.25,
        "saved_tokens": 90,
        "warm_until": 2000,
        "alone": "",
    }
    assert vars(sessions.read("../one")) == expected
    assert sessions.read("two").saved_usd is None
    assert sessions.read("three") is None
    modes = sorted(stat.S_IMODE(path.stat().st_mode) for path in headroom_home.rglob("*"))
    assert modes == [0o600, 0o600, 0o700]


def test_a_shorter_note_leaves_nothing_of_a_longer_or_damaged_one():
    sessions.note("one", alone="it uses a WebSocket")
    sessions.note("one", alone="", saved_tokens=1)
    assert (sessions.read("one").alone, sessions.read("one").saved_tokens) == ("", 1)
    Path(sessions._file("one", None)).write_bytes(b"\xff" * 500)
    assert sessions.read("one") is None
    sessions.note("one", saved_tokens=2)
    assert sessions.read("one").saved_tokens == 2


def test_several_writers_lose_nothing():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: sessions.note("one", saved_tokens=1), range(200)))
    assert sessions.read("one").saved_tokens == 200


def test_old_sessions_go_but_never_the_newest(headroom_home, monkeypatch):
    monkeypatch.setattr(sessions, "_KEPT_ANYWAY", 1)
    for moment, name in enumerate(["oldest", "old"]):
        sessions.note(name)
        os.utime(sessions._file(name, None), (moment, moment))
    sessions.note("new")
    assert [name for name in ("oldest", "old", "new") if sessions.read(name)] == ["old", "new"]
