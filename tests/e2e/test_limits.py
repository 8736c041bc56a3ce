"""Input far beyond what users bring, under a cap on the proxy's memory."""

import zlib
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.e2e.steps import Job, begin, go_on, retrieval_works
from tests.rig import ANTHROPIC, FORMATS, MARKER, Provider, Proxy, Retrieve, eventually, job_log
from tests.rig.provider import zstd

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="sets limits on a running process")

MEGABYTE = 2**20
CAP = 1024 * MEGABYTE
TEXTS = {
    "2 MB line": lambda: "a1b2 " * 400_000,
    "5,000-deep JSON": lambda: '{"a":[' * 2500 + "]}" * 2500,
    "a million spaces": lambda: " " * 1_000_000,
    "lone surrogates": lambda: job_log().replace("worker-1", "worker-\ud83d"),
    "special tokens and NUL": lambda: job_log().replace("worker-1", "<|endoftext|>\0"),
}
SLOW_INTERCEPTOR = """
import time
from pathlib import Path

from headroom.proxy.interceptors.base import register

class Slow:
    name = "slow"

    def matches(self, tool_name, tool_input, tool_output):
        return tool_output.startswith("slow")

    def transform(self, tool_name, tool_input, tool_output):
        Path(__file__).with_name(tool_output.splitlines()[0]).touch()
        while not Path(__file__).with_name("go").exists():
            time.sleep(0.01)

register(Slow())
"""


@pytest.fixture(scope="session")
def capped(server, confdir, tmp_path_factory):
    with Proxy(server, tmp_path_factory.mktemp("capped"), confdir=confdir) as running:
        psutil.Process(running.process.pid).rlimit(psutil.RLIMIT_DATA, (CAP, CAP))
        yield running


@pytest.mark.parametrize("kind", TEXTS)
def test_extreme_result_goes_whole_or_comes_back_whole(connect, provider, capped, kind):
    agent = connect(ANTHROPIC, via=capped, sdk=False)
    text = begin(agent, provider, TEXTS[kind]())
    provider.script("Done.")
    agent.step()
    if (view := provider.last.results[0]) != text:
        assert MARKER.search(view)
        provider.script(Retrieve(), "Done again.")
        agent.ask("Show me all of it.")
        retrieved = provider.last.results[1]
        assert retrieved == text if len(text) < 100_000 else text[:10_000] in retrieved  # long ones come in pages
    go_on(agent, provider)
    assert "MemoryError" not in capped.log


def test_results_that_take_long_hold_up_no_other_conversation(server, connect, provider, start_proxy, tmp_path):
    (plugin := tmp_path / "slow.py").write_text(SLOW_INTERCEPTOR)
    proxy = start_proxy(interceptors=plugin)
    stuck = [connect(ANTHROPIC, via=proxy, sdk=False) for _ in range(3)]  # more than the usual threads
    for number, agent in enumerate(stuck):
        begin(agent, provider, f"slow {number}\n{job_log()}")
    with ThreadPoolExecutor() as pool:
        steps = [pool.submit(agent.step) for agent in stuck]
        try:
            eventually(lambda: len(list(tmp_path.glob("slow *"))) == len(stuck), "the slow results")
            server.provider = Provider()
            retrieval_works(connect(ANTHROPIC, via=proxy), server.provider)
            assert not any(step.done() for step in steps)
        finally:
            server.provider = provider
            provider.script(*["Done."] * len(stuck))
            (tmp_path / "go").touch()
        assert [step.result().text for step in steps] == ["Done."] * len(stuck)


def gzip_bomb(megabytes):
    packer = zlib.compressobj(wbits=31)
    first, block = (packer.compress(b" " * MEGABYTE) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + block * (megabytes - 1)


def zstd_bomb(megabytes):
    packer, block = zstd.ZstdCompressor(), b" " * MEGABYTE
    return b"".join(packer.compress(block) for _ in range(megabytes)) + packer.flush()


@pytest.mark.parametrize(("encoding", "bomb"), [("gzip", gzip_bomb), ("zstd", zstd_bomb)])
def test_compression_bomb_passes_unopened(connect, provider, capped, encoding, bomb):
    body = bomb(2 * CAP // MEGABYTE)
    with capped.client() as client:
        client.post(ANTHROPIC.endpoint, content=body, headers=ANTHROPIC.auth("fake") | {"content-encoding": encoding})
    assert provider.requests.pop().raw == body
    retrieval_works(connect(ANTHROPIC, via=capped), provider)
    assert "MemoryError" not in capped.log


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_memory_and_open_files_stay_flat_over_ten_thousand_turns(server, connect, start_proxy):
    proxy = start_proxy(options={"flow_detail": 0})
    process = psutil.Process(proxy.process.pid)
    agents = [connect(wire, via=proxy, sdk=False) for wire in FORMATS]

    def after(turns):
        for number in range(turns // 20):
            Job(server, agents[number % len(agents)].fork()).play(20)
        return process.memory_info().rss / MEGABYTE, process.num_fds()

    (warm_memory, warm_files), (memory, files) = after(4000), after(6000)
    print(f"after 4,000 turns: {warm_memory:.0f} MB, {warm_files} files; after 10,000: {memory:.0f} MB, {files} files")
    assert memory < 1.15 * warm_memory
    assert files < warm_files + 10
