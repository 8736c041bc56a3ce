"""The time that Headroom adds to a turn."""

import statistics
import time

from bench import network
from bench.report import show
from bench.sessions import Session
from tests.rig import FORMATS, Server

_HISTORY, _TURNS = 50_000, 40  # the history grows to about 400 KB


def run(folder):
    with (
        Server(folder, network.Provider()) as server,
        network.bare(server, folder) as bare,
        network.with_headroom(server, folder) as ours,
        bare.client() as bare_client,
        ours.client() as our_client,
    ):
        rows = [[wire.name, *_measure(wire, bare_client, our_client)] for wire in FORMATS]
    caption = f"Wall time in ms for {_TURNS} streamed turns, with histories of 50 to 400 KB."
    show("Delay for each turn", ["", "bare, median", "Headroom, median", "added, median", "added, p95"], rows, caption)


def _measure(wire, *clients):
    exchanges = Session(wire, 0, _HISTORY).exchanges(_TURNS + 1)
    _, *pairs = [[_time(client, wire, *exchange) for client in clients] for exchange in exchanges]
    added = [ours - bare for bare, ours in pairs]
    return [*map(statistics.median, [*zip(*pairs, strict=True), added]), statistics.quantiles(added, n=20)[-1]]


def _time(*arguments):
    started = time.perf_counter()
    network.send(*arguments)
    return 1000 * (time.perf_counter() - started)
