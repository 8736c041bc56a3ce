"""One contract for both kinds of store, and what is particular to each."""

import pickle
import sqlite3
import stat
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from headroom.cache.compression_store import CompressionStore, UnknownHashError, proxy_owner
from headroom.cache.ledger import Ledger
from headroom.cache.tables import MemoryTable, StoreError, ledger_table, originals_table, store_folder
from headroom.config import HeadroomConfig


@pytest.fixture(params=["disk", "server"])
def config(request):
    return HeadroomConfig(store=request.getfixturevalue("store").url if request.param == "server" else "")


@pytest.fixture(params=["disk", "server", "memory"])
def table(request):
    if request.param == "memory":
        return MemoryTable()
    return ledger_table(HeadroomConfig(store=request.getfixturevalue("store").url if request.param == "server" else ""))


def test_the_first_write_wins_and_put_replaces(table):
    assert table.add({"a": b"first", "empty": b""}) == {}
    assert table.add({"a": b"second", "b": b"\xff\0"}) == {"a": b"first"}
    assert table.get(["a", "b", "empty", "missing"]) == {"a": b"first", "b": b"\xff\0", "empty": b""}
    table.put({"a": b"third"})
    table.touch(["a", "missing"])
    assert table.get(["a", "missing"]) == {"a": b"third"}
    assert table.losses() == 0


def test_thousands_of_keys_at_once_and_by_prefix(table):
    entries = {f"key {number}": b"%d" % number for number in range(1200)}
    assert table.add({"key 7": b"taken"}) == {}
    assert table.add(entries) == {"key 7": b"taken"}
    assert table.get(entries) == entries | {"key 7": b"taken"}
    assert table.starting_with("key 119", 3) == ["key 119", "key 1190", "key 1191"]
    assert table.starting_with("key *", 3) == []


def race(url, name):
    ledger = Ledger(ledger_table(HeadroomConfig(store=url)))
    return [ledger.record({str(key): {"by": name}})[str(key)]["by"] for key in range(100)]


def test_racing_processes_agree_on_each_winner(config):
    with ProcessPoolExecutor(3, get_context("spawn")) as pool:
        first, *others = pool.map(race, [config.store] * 3, "abc")
    assert others == [first, first]


def test_an_original_comes_back_exactly_and_only_to_its_owner(config):
    originals, text = CompressionStore(originals_table(config)), "雪\r\n\0\ud83d" * 50_000
    hash_ = originals.put(text, proxy_owner("ann"))
    assert originals.get(hash_, [proxy_owner("ann")]) == text
    assert originals.get(hash_, [proxy_owner("bob")]) is None
    assert originals.hashes_starting_with(hash_[:4], [proxy_owner("ann")]) == [hash_]
    assert originals.hashes_starting_with(hash_[:4]) == []
    assert ledger_table(config).starting_with(proxy_owner("ann"), 1) == []
    with pytest.raises(UnknownHashError):
        originals.retrieve(hash_)


def test_the_store_retrieves_and_searches(config):
    originals = CompressionStore(originals_table(config))
    hash_ = originals.put(text := "".join(f"crate {n} holds {n * 7} apples\n" for n in range(500)))
    assert originals.retrieve(hash_) == text
    assert "crate 301 holds 2107" in originals.retrieve(hash_, query="2107")
    assert originals.search(hash_, "2107")[0].first_line <= 302
    assert originals.search(hash_, "zzqx") == []


def test_a_server_that_is_down_is_a_store_error_and_a_deferred_entry_waits_for_it(store):
    table = ledger_table(HeadroomConfig(store=store.url))
    ledger = Ledger(table)
    store.stop()
    with pytest.raises(StoreError, match="refused"):
        ledger.record({"key": {"text": "private"}})
    ledger.defer({"key": {"n": 1}})
    assert ledger.read(["key"]).entries == {"key": {"n": 1}}
    assert ledger.read(["other"]).error
    store.start()
    ledger.flush()
    assert Ledger(table).read(["key"]).entries == {"key": {"n": 1}}


def test_a_pickle_in_the_database_is_never_loaded():
    table = ledger_table(HeadroomConfig())
    table.add({"key": b"value"})
    with sqlite3.connect(store_folder() / "ledger/cache.db") as database:
        database.execute("UPDATE Cache SET mode = 4, value = ?", [pickle.dumps(b"unpickled")])
    assert table.get(["key"]) == {}


def test_every_file_is_private_from_the_start(headroom_home):
    originals_table(HeadroomConfig()).add({"key": b"x" * 1_000_000})
    paths = [headroom_home, *headroom_home.rglob("*")]
    assert {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in paths} == {(True, 0o700), (False, 0o600)}
