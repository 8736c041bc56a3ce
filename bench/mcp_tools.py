"""The MCP server's tools, through the SDK's client."""

import asyncio
import os
import statistics
import time

from mcp import Client, StdioServerParameters

from bench.commands import HEADROOM
from bench.report import amount, figure, show
from bench.samples import sample
from tests.rig import MARKER

_RUNS = 3
_SIZES = (100_000, 1_000_000)  # a smaller log of such varied lines is not cut, so nothing could be retrieved


def run(_folder):
    asyncio.run(_run())


async def _run():
    server = StdioServerParameters(command=HEADROOM, args=["mcp", "serve"], env=dict(os.environ))
    started = time.perf_counter()
    async with Client(server) as client:
        await client.list_tools()
        ready_ms = 1000 * (time.perf_counter() - started)
        first = await _use(client, sample("log", _SIZES[0], "first"))
        runs = [[await _use(client, sample("log", size, seed)) for seed in range(_RUNS)] for size in _SIZES]
    rows = [[name, first[name], *(statistics.median(run[name] for run in each) for each in runs)] for name in first]
    caption = f"Median wall time in ms. The tools were listed {figure(ready_ms)} ms after the start."
    show("MCP server, on a log", ["", "first call", *map(amount, _SIZES)], rows, caption)


async def _use(client, text):
    times = {}

    async def call(label, tool, **arguments):
        started = time.perf_counter()
        result = await client.call_tool(tool, arguments)
        times[label] = 1000 * (time.perf_counter() - started)
        assert not result.is_error, result
        return result.content[0].text

    hash_ = MARKER.search(await call("compress", "headroom_compress", content=text))[1]
    await call("retrieve: whole", "headroom_retrieve", hash=hash_)
    await call("retrieve: query", "headroom_retrieve", hash=hash_, query="cache shard")
    await call("retrieve: lines", "headroom_retrieve", hash=hash_, lines="40-80")
    await call("stats", "headroom_stats")
    return times
