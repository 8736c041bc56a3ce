"""Turns per second of one instance, and what each turn adds to its store."""

import contextlib
import sqlite3
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import redis

from bench import network
from bench.report import amount, console, show
from bench.sessions import Session
from headroom.cache.tables import store_folder
from tests.rig import ANTHROPIC, Server, Store

_AGENTS, _TURNS, _HISTORY = 32, 15, 130_000
_TABLES = ("ledger", "originals")


def run(folder):
    agents = [Session(ANTHROPIC, seed, _HISTORY).exchanges(_TURNS + 1) for seed in range(_AGENTS)]
    with Server(folder, network.Provider()) as server:
        rows = [
            ["bare mitmdump", *_measure(network.bare(server, folder), agents, lambda _: 0)],
            ["disk", *_measure(network.with_headroom(server, folder), agents, _bytes_on_disk)],
        ]
        if Store.program:
            with Store(folder) as store, redis.Redis.from_url(store.url) as client:
                proxy = network.with_headroom(server, folder, store=store.url)
                size = partial(_bytes_on_server, client)
                rows.append([Store.program.rpartition("/")[2], *_measure(proxy, agents, size)])
        else:
            console.print("The shared store is not measured: it needs valkey-server or redis-server on PATH.")
    mean = statistics.mean(len(body) for exchanges in agents for body, _ in exchanges[1:])
    columns = ["", "turns/s", "CPU ms a turn", "process MB", *(f"{table}, bytes a turn" for table in _TABLES)]
    caption = f"Requests have {amount(round(mean, -3))} on average, with a new result of 5 to 10 KB."
    show(f"One instance, {_AGENTS} agents", columns, rows, caption)


def _measure(proxy, agents, stored):
    def play(client, exchanges):
        for exchange in exchanges:
            network.send(client, ANTHROPIC, *exchange)

    with proxy, contextlib.ExitStack() as stack, ThreadPoolExecutor(_AGENTS) as pool:
        process = psutil.Process(proxy.process.pid)
        clients = [stack.enter_context(proxy.client()) for _ in agents]
        list(pool.map(play, clients, [exchanges[:1] for exchanges in agents]))  # the histories so far
        sizes = {table: stored(table) for table in _TABLES}
        started, used = time.perf_counter(), sum(process.cpu_times()[:2])
        list(pool.map(play, clients, [exchanges[1:] for exchanges in agents]))
        seconds, used = time.perf_counter() - started, sum(process.cpu_times()[:2]) - used
        turns = _AGENTS * _TURNS
        added = [(stored(table) - size) // turns for table, size in sizes.items()]
        return [turns / seconds, 1000 * used / turns, process.memory_info().rss / 1e6, *added]


def _bytes_on_disk(table):
    with contextlib.closing(sqlite3.connect(store_folder() / table / "cache.db")) as database:
        return database.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]


def _bytes_on_server(server, table):
    return sum(map(server.memory_usage, server.scan_iter(f"headroom:*:{table}:*", count=1000)))
