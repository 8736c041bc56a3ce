import os
import subprocess
import sys
import time

import pytest

from headroom.cache import journal
from headroom.cache.journal import Cut, Folded, Held, Record, Shortened
from headroom.cache.tables import StoreError
from headroom.usage import Usage

DAY = 86_400


def test_a_record_comes_back_whole():
    record = Record(
        time=time.time(),
        client="Codex",
        model="m\n",
        rounds=[Usage(1, 2, 3, 1, 5), Usage(tier="flex", extra=(Usage(9, model="other"),))],
        held=Held(1, 2, 3, 4, 5),
        fold=Folded("pause", 1, 2, 3),
        cuts=[Cut("Bash", "logs", 6, 7)],
        shortened=[Shortened("key", "hash", "Bash", "logs", 9, 2, "make")],
        retrieved=["hash"],
        failures={"mine": 2},
    )
    journal.append(record)
    assert journal.read() == [record]
    assert (journal.shortened("hash"), journal.shortened("make")) == (record.shortened, [])


def test_records_that_are_appended_together_each_go_to_their_own_day():
    records = [Record(time=time.time() - days * DAY) for days in (1, 1, 0)]
    journal.append(*records)
    assert journal.read() == records
    assert [day.read_bytes().count(b"\n") for day in journal.days()] == [2, 1]


def test_half_a_surrogate_pair_in_a_name_costs_no_record():
    journal.append(Record(time=time.time(), model="m\ud800"))
    assert [record.model for record in journal.read()] == ["m?"]


def test_it_is_private_from_creation(headroom_home):
    before = os.umask(0)
    try:
        journal.append(Record(time=time.time()))
    finally:
        os.umask(before)
    assert [path.stat().st_mode & 0o777 for path in (headroom_home, *headroom_home.rglob("*"))] == [0o700, 0o700, 0o600]


def test_since_selects_across_days_and_the_oldest_comes_first():
    now = time.time()
    for age in (0, 3 * DAY, 60, DAY):
        journal.append(Record(time=now - age))
    assert [round(now - record.time) for record in journal.read(now - DAY)] == [DAY, 60, 0]


def test_a_new_day_removes_the_files_older_than_ninety_days():
    for days in (93, 89, 1, 0):
        journal.append(Record(time=time.time() - days * DAY, model=str(days)))
        journal.days()[-1].with_suffix(journal.SUMS).touch()
    assert [record.model for record in journal.read()] == ["89", "1", "0"]
    assert len(list(journal.folder().iterdir())) == 6


def test_a_request_under_a_wrong_clock_removes_nothing(monkeypatch):
    now = time.time()
    for days in (-80, -1, 400, 0):
        monkeypatch.setattr(time, "time", lambda days=days: now + days * DAY)
        journal.append(Record(time=time.time(), model=str(days)))
    assert [record.model for record in journal.read()] == ["-80", "-1", "0", "400"]


@pytest.mark.parametrize("damage", [b'{"time":17', b"\xff\x00", b"[1]", b"{}", b'{"time":1,"rounds":7}'])
def test_a_damaged_line_costs_no_other_record(damage):
    journal.append(Record(time=time.time(), model="first"))
    with next(journal.folder().iterdir()).open("ab") as file:
        file.write(b"\n" + damage)
    journal.append(Record(time=time.time(), model="second"))
    assert [record.model for record in journal.read()] == ["first", "second"]


def test_a_field_of_a_later_version_is_ignored():
    journal.append(Record(time=time.time()))
    next(journal.folder().iterdir()).write_text('{"time": 5, "model": "m", "mood": "good"}')
    assert [record.model for record in journal.read()] == ["m"]


def test_several_processes_lose_nothing():
    record = "Record(time=time.time(), pid=os.getpid(), reason='x' * 9000)"
    code = f"from headroom.cache.journal import *\nfor _ in range(200): append({record})"
    writers = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert sorted(record.pid for record in journal.read()) == sorted([writer.pid for writer in writers] * 200)


def test_an_unreadable_journal_is_an_error_and_not_an_empty_one(headroom_home):
    headroom_home.mkdir()
    journal.folder().touch()
    with pytest.raises(StoreError, match="journal cannot be read"):
        journal.read()
