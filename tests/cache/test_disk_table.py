"""What goes from a table on disk, and when."""

import contextlib
import multiprocessing
import random
import sqlite3
import threading
import time

import diskcache
import pytest

from headroom.cache.database import Cache
from headroom.cache.disk_table import DiskTable
from headroom.cache.ledger import Ledger
from headroom.cache.tables import LIFETIME_S

DAY = 24 * 3600


@pytest.fixture
def table(tmp_path):
    return DiskTable(tmp_path, None)


@pytest.fixture
def on_day(monkeypatch, table):
    """Sets the clock to some days from now, and has the table used then."""
    start = time.time()

    def on_day(days, key="filler"):
        monkeypatch.setattr(time, "time", lambda: start + days * DAY)
        table.add({key: b""})
        tidied()

    return on_day


def tidied():
    for thread in threading.enumerate():
        if thread.name == "headroom-tidy":
            thread.join()


def database(folder):
    return contextlib.closing(sqlite3.connect(folder / "cache.db", isolation_level=None))


def test_an_entry_expires_ninety_days_after_its_last_use(table, on_day):
    ledger = Ledger(table)
    ledger.record({"read": {}, "written again": {}, "unused": {}})
    on_day(85, "written again")
    ledger.read(["read"])
    on_day(89)
    on_day(91)
    assert len(table.get(["read", "written again", "unused"])) == 3
    on_day(92.5)
    assert set(table.get(["read", "written again", "unused"])) == {"read", "written again"}


@pytest.mark.parametrize("wrong", [91, 3650, -100, -20_000])
def test_a_wrong_clock_expires_nothing(table, on_day, wrong):
    on_day(0, "before")
    for minutes in (0, 70):
        on_day(wrong + minutes / 1440, "during")
        table.touch(["before"])
        assert table.get(["before"])
    for days in (0.1, 2, 4, 6):
        on_day(days)
    assert len(table.get(["before", "during"])) == 2


def test_a_wrong_clock_at_two_different_times_expires_nothing(table, on_day):
    for days in (0, 365, 1, 2, 367, 3):
        on_day(days, f"day {days}")
    assert len(table.starting_with("day", 9)) == 6


def test_a_backlog_expires_in_small_steps_that_no_writer_takes(table, tmp_path, monkeypatch):
    table.add({f"old {number}": bytes(20_000) for number in range(200)})
    table.add({"live": b""})
    tidied()
    with database(tmp_path) as direct:
        direct.execute("UPDATE Cache SET expire_time = ? WHERE key LIKE 'old%'", [time.time() - 14 * DAY])
    steps = []
    cull_some = Cache.cull_some

    def watched(cache, *arguments):
        before = cache.volume()
        has_more = cull_some(cache, *arguments)
        steps.append((threading.current_thread().name, before - cache.volume()))
        return has_more

    monkeypatch.setattr(Cache, "cull_some", watched)
    DiskTable(tmp_path, None).add({"new": b""})
    tidied()
    assert table.starting_with("", 9) == ["live", "new"]
    assert len(steps) > 6
    assert all(thread == "headroom-tidy" and freed < 600_000 for thread, freed in steps)
    assert table.losses() == 0


def test_the_least_recently_used_go_beyond_the_size_limit(tmp_path):
    table = DiskTable(tmp_path, 1_000_000)
    chance = random.Random(1)
    for number in range(200):
        table.add({str(number): chance.randbytes(10_000)})
        table.get(["0"])
        tidied()
    kept = table.starting_with("", 200)
    assert {"0", "199"} <= set(kept)
    assert 80 <= len(kept) <= 105


def test_a_table_is_a_diskcache_folder(tmp_path):
    with diskcache.Cache(tmp_path) as plain:
        plain.set("old", b"kept", expire=LIFETIME_S)
    table = DiskTable(tmp_path, None)
    assert table.add({"old": b"other", "new": b"added"}) == {"old": b"kept"}
    tidied()
    assert table.get(["old", "new"]) == {"old": b"kept", "new": b"added"}
    with diskcache.Cache(tmp_path) as plain:
        assert plain["new"] == b"added"


def test_a_file_that_a_row_names_is_never_removed(tmp_path):
    with diskcache.Cache(tmp_path) as plain:
        plain.set("in a file", bytes(100_000), expire=DAY)
    table = DiskTable(tmp_path, None)
    with database(tmp_path) as direct:
        [(name,)] = direct.execute("SELECT filename FROM Cache").fetchall()
        direct.execute("UPDATE Cache SET expire_time = 1")
    table.add({"new": b""})
    tidied()
    assert table.starting_with("", 9) == ["new"]
    assert (tmp_path / name).exists()


def test_putting_the_same_value_again_renews_it(table, on_day):
    table.put({"same": b"value"})
    on_day(85)
    table.put({"same": b"value"})
    for days in (91, 93, 95):
        on_day(days)
    assert table.get(["same"])
    assert table.losses() == 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_shares_the_table(table):
    table.add({"parent": b""})
    tidied()
    worker = multiprocessing.get_context("fork").Process(target=table.add, args=[{"child": b""}])
    worker.start()
    worker.join()
    table.add({"parent again": b""})
    assert table.starting_with("", 9) == ["child", "parent", "parent again"]
