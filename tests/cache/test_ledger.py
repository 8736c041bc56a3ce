"""A ledger's memory, when the store behind it loses entries or answers too late."""

import contextlib
import shutil
import sqlite3
import time

import pytest
import redis

from headroom.cache import redis_table
from headroom.cache.disk_table import DiskTable
from headroom.cache.ledger import Ledger
from headroom.cache.redis_table import RedisTable
from headroom.cache.tables import MemoryTable, StoreError, UnconfirmedError
from tests.rig import eventually


class OnDisk:
    def __init__(self, folder):
        self.folder = folder

    def ledger(self):
        return Ledger(DiskTable(self.folder, None))

    def save(self):
        self.saved = sqlite3.connect(":memory:")
        with contextlib.closing(sqlite3.connect(self.folder / "cache.db")) as live:
            live.backup(self.saved)

    def roll_back(self):
        with contextlib.closing(sqlite3.connect(self.folder / "cache.db")) as live, contextlib.closing(self.saved):
            self.saved.backup(live)

    def empty(self):
        shutil.rmtree(self.folder)


class OnServer:
    def __init__(self, store):
        self.store = store
        self.direct = redis.Redis.from_url(store.url)

    def ledger(self):
        return Ledger(RedisTable(self.store.url, "ledger", evictable=False))

    def save(self):
        self.saved = {key: self.direct.dump(key) for key in self.direct.keys()}  # noqa: SIM118 (not a dict)

    def roll_back(self):
        self.empty()
        for key, value in self.saved.items():
            self.direct.restore(key, 0, value)

    def empty(self):
        self.direct.flushall()


@pytest.fixture(params=["disk", "server"])
def shared(request, tmp_path):
    return OnDisk(tmp_path / "ledger") if request.param == "disk" else OnServer(request.getfixturevalue("store"))


def seen_by(ledger, *keys):
    ledger.check()
    return ledger.read(keys).entries


def test_ordinary_use_by_two_instances_stays_in_one_generation(shared):
    one, other = shared.ledger(), shared.ledger()
    for turn, ledger in enumerate((one, other) * 3):
        assert len(seen_by(ledger, *map(str, range(turn + 1)))) == turn
        ledger.record({str(turn): {}})
    assert (one.generation, other.generation) == (0, 0)


@pytest.mark.parametrize("lose", ["roll_back", "empty"])
@pytest.mark.parametrize("writes_first", [False, True])
def test_writer_and_reader_both_forget_what_the_store_lost(shared, lose, writes_first, monkeypatch):
    monkeypatch.setattr("headroom.cache.ledger._GATHER_S", 0)
    writer, reader = shared.ledger(), shared.ledger()
    writer.check()
    writer.record({"early": {}})
    seen_by(reader, "early")
    shared.save()
    writer.record({"late": {"n": 1}})
    assert seen_by(reader, "late")
    getattr(shared, lose)()
    for ledger in (writer, reader):
        if writes_first:  # a reply that was under way
            ledger.record({f"reply {id(ledger)}": {}})
    for ledger in (writer, reader):
        assert set(seen_by(ledger, "early", "late")) == ({"early"} if lose == "roll_back" else set())
        ledger.check()
        assert ledger.generation == 1


def test_after_a_loss_a_request_waits_for_what_other_instances_had_to_keep(store, monkeypatch):
    monkeypatch.setattr("headroom.cache.ledger._GATHER_S", 1)  # for a busy machine
    server = OnServer(store)
    keeper, other = server.ledger(), server.ledger()
    other.check()
    other.record({"lost": {}})
    server.empty()
    keeper.defer({"kept": {}})
    assert seen_by(other, "lost", "kept") == {"kept": {}}


def test_a_restart_that_loses_nothing_changes_nothing(store):
    ledger = OnServer(store).ledger()
    ledger.check()
    ledger.record({"key": {}})
    store.stop()
    assert seen_by(ledger, "key") == {"key": {}}
    store.start()
    ledger.check()
    assert ledger.generation == 0


def test_a_late_write_begins_a_generation_in_every_instance(shared):
    late, other = shared.ledger(), shared.ledger()
    assert seen_by(other, "key") == {}
    late.defer({"key": {}})
    late.flush()
    assert seen_by(other, "key") == {"key": {}}
    assert other.generation == 1


def test_a_deferred_entry_that_loses_begins_a_generation():
    ledger = Ledger(table := MemoryTable())
    Ledger(table).record({"key": {"by": "other"}})
    ledger.defer({"key": {"by": "us"}})
    ledger.flush()
    assert ledger.generation == 1
    assert ledger.read(["key"]).entries == {"key": {"by": "other"}}


def test_each_day_begins_a_generation_and_asks_the_store_again(monkeypatch):
    ledger = Ledger(table := MemoryTable())
    ledger.record({"evicted": {}, "kept": {}})
    del table._entries["evicted"]
    tomorrow = time.time() + 25 * 3600
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert seen_by(ledger, "evicted", "kept") == {"kept": {}}
    assert ledger.generation == 1


@pytest.mark.parametrize("lands", [True, False])
def test_a_write_that_may_have_landed_stands(lands):
    class Silent(MemoryTable):
        def add(self, entries):
            self.add = super().add
            if lands:
                self.add(entries)
            raise UnconfirmedError("timed out")

    ledger = Ledger(table := Silent())
    assert ledger.record({"key": {"text": "short"}}) == {"key": {"text": "short"}}
    ledger.flush()
    assert Ledger(table).read(["key"]).entries == {"key": {"text": "short"}}


def test_a_silent_server_is_waited_for_once_and_used_again_as_soon_as_it_answers(store, monkeypatch):
    monkeypatch.setattr(redis_table, "_WAIT_S", 0.2)
    server = OnServer(store)
    ledger = server.ledger()
    ledger.check()
    server.direct.client_pause(60_000, all=False)
    assert ledger.record({"key": {"n": 1}}) == {"key": {"n": 1}}
    with pytest.raises(StoreError, match="does not answer"):
        ledger.record({"next": {}})
    server.direct.client_unpause()
    eventually(lambda: server.ledger().read(["key"]).entries, "the write to be repeated")
