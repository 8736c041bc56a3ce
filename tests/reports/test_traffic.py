"""The journal, `show` and `purge`, on what a real proxy has stored."""

import asyncio
import re
import subprocess
import sys
import threading
import time

import pytest
from mitmproxy.test import tflow

from headroom import tokens
from headroom.cache import journal
from headroom.cache.compression_store import get_compression_store
from headroom.cache.journal import Cut
from headroom.ccr.balance import dollars
from headroom.config import HeadroomConfig
from headroom.launch import trust
from headroom.mitm.journal import Journal
from headroom.reports.savings import Savings
from headroom.usage import Usage
from tests.reports.traffic import cached, converse, hostile_log, record, records
from tests.rig import (
    ANTHROPIC,
    FORMATS,
    PATIENCE,
    RARE_LINE,
    ClaudeCode,
    Failed,
    Reply,
    Retrieve,
    Think,
    eventually,
    in_process,
    job_log,
    shell,
    source_file,
)

FAILING = """
from headroom.proxy.interceptors.base import register

class Failing:
    name = "failing"
    def matches(self, *_): return True
    def transform(self, *_): raise ValueError

register(Failing())
"""


def test_each_format_gives_the_providers_usage_and_no_content(start_proxy, connect, provider):
    proxy = start_proxy()
    for done, (wire, stream) in enumerate((wire, stream) for wire in FORMATS for stream in (True, False)):
        provider.requests.clear()
        agent, log = connect(wire, stream, via=proxy, sdk=False, key="sk-very-secret"), job_log()
        agent.parameters = {"stream_options": {"include_usage": True}} if stream and wire.name == "chat" else {}
        hash_ = converse(agent, provider, log)
        first, second, third, last = ours = records(4 * done + 4)[-4:]

        billed = [(usage.prompt, usage.cache_read, usage.output) for each in ours for usage in each.rounds]
        assert billed == [(each.usage.prompt, each.usage.cache_read, each.usage.output) for each in provider.requests]
        assert all(
            each.pid == proxy.process.pid and each.model and 100 < each.definition / each.scale < 300 for each in ours
        )
        removed = second.cuts[0].new
        assert removed == pytest.approx(tokens.count(log) - tokens.count(provider.last.results[0]), rel=0.03)
        assert (second.cuts, second.retrieved) == ([Cut("Bash", "logs", 0, removed)], [hash_])
        assert (third.cuts[0].old, last.cuts[0].new) == (removed, 0)
        assert second.carried == 0 < tokens.count(provider.last.results[1]) < third.carried == last.carried
        assert [each.reason for each in ours] == ["it holds no tool results", "", "", ""]
        assert not any(each.edited for each in (first, second, third, last))
    stored = b"".join(path.read_bytes() for path in journal.folder().iterdir())
    assert not any(word in stored for word in (b"secret", b"pallet", b"worker", b"batch"))


def test_what_went_wrong_or_cost_extra_is_recorded(start_proxy, connect, provider, tmp_path):
    (plugin := tmp_path / "failing.py").write_text(FAILING)
    proxy = start_proxy(interceptors=plugin)
    agent = connect(ANTHROPIC, via=proxy, sdk=False, headers={"user-agent": "claude-cli/2.1 (external)"})
    agent.prepare, through_proxy = cached, agent.send
    provider.bound, agent.send = False, in_process(ANTHROPIC, provider)
    provider.script(shell(), shell(), Reply(status=429), [Retrieve(query="pallet"), shell()], "Done.", "Hello.")
    agent.ask("Follow these rules. " * 3_000)
    agent.answer("ok")

    agent.send = through_proxy
    with pytest.raises(Failed):
        agent.answer(job_log())
    agent.step()
    agent.answer("ok")
    connect(ANTHROPIC, via=proxy, sdk=False, headers={"digest": "sha-256=x"}).start()

    refused, joined, mixed, signed = found = records(4)
    assert (refused.client, refused.reason, refused.rounds) == ("Claude Code", "the provider answered 429", [])
    assert joined.edited and joined.cuts[0].new and not mixed.edited
    assert mixed.owed > 100 and (mixed.carried, mixed.cuts[0].new) == (0, 0)
    assert (signed.left_alone, signed.reason) == (True, "a signature covers its body")
    savings = Savings(found)
    assert savings.failures["failing"] >= 1
    assert dollars(savings.total.net) < 0 > dollars(savings.total.lines["edit_misses"])


def test_a_result_that_the_client_has_cleared_stops_counting(start_proxy, connect, provider):
    agent = connect(ANTHROPIC, via=start_proxy(), like=ClaudeCode())
    provider.refuses.clear()
    provider.script(shell(), shell(), shell(), "Done.")
    agent.start()
    agent.answer(job_log())
    agent.answer("ok")
    agent.history[2]["content"][0]["content"] = "[Old tool result content cleared]"
    agent.answer(source_file(200))  # so that the prompt grows all the same
    *_, held, cleared = records(4)
    assert sum(cut.old for cut in held.cuts) > 1_000
    assert sum(cut.old for cut in cleared.cuts) == 0


def test_a_journal_that_cannot_be_written_fails_no_request(start_proxy, connect, provider, headroom_home):
    headroom_home.mkdir()
    journal.folder().touch()
    proxy = start_proxy()
    agent = connect(ANTHROPIC, via=proxy, sdk=False)
    converse(agent, provider, job_log())
    proxy.logged("cannot write its journal")
    journal.folder().unlink()
    provider.script([Think(), "Bye."])
    assert agent.ask("Thanks.").text == "Bye."
    assert records(1)[-1].status == 200
    assert proxy.log.count("cannot write its journal") == 1


def test_a_disk_that_stands_still_loses_no_record(monkeypatch):
    moving = threading.Event()
    append = journal.append
    monkeypatch.setattr(journal, "append", lambda *records: moving.wait(PATIENCE) and append(*records))
    listener = Journal()

    async def serve():
        for _ in range(300):
            flow = tflow.tflow(resp=True)
            listener.left_alone(flow, "a signature covers its body")
            listener.response(flow)
            await asyncio.sleep(0)

    asyncio.run(serve())
    moving.set()
    listener.done()
    assert len(journal.read()) == 300


def test_the_proxy_loads_nothing_that_only_reports_need():
    heavy = {"genai_prices", "headroom.reports", "rich", "numpy"}  # mitmproxy itself loads jinja2
    code = f"import sys, headroom.mitm; headroom.mitm.addons(); print({heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_show_compares_and_purge_leaves_nothing(start_proxy, connect, provider, headroom, headroom_home):
    proxy, log = start_proxy(), hostile_log()
    hash_ = converse(connect(ANTHROPIC, via=proxy, sdk=False), provider, log)
    records(4)
    proxy.kill()

    title, sent, original = headroom("show", f"<<ccr:{hash_}>>").split("\n\n")
    before = re.fullmatch(rf"Bash \| .*logs \| {hash_} \| ([\d,]+) -> \d+ tokens", title)[1]
    assert int(before.replace(",", "")) == pytest.approx(tokens.count(log), rel=0.03)
    for shown, text in ((sent, provider.last.results[0]), (original, log)):
        spelled = text.replace("\x1b", "\\x1b").replace("\x07", "\\x07")
        assert [line[2:] for line in shown.splitlines()[1:]] == spelled.splitlines()
    assert f"\n  {log.splitlines()[0]}" in original and original.count("\n- ") > 250 and "\n+ <<" in sent

    trust.create_authority()
    trust.upstream_bundle({})
    for name in ("logs/proxy-20260304-101500-77.log", "ports/8787", "store-v1/ledger.damaged-17/cache.db"):
        (headroom_home / name).parent.mkdir(exist_ok=True)
        (headroom_home / name).touch()
    assert "Conversations in progress" in headroom("purge", input="n\n", status=1)
    assert RARE_LINE in headroom("show", hash_)
    headroom("purge", input="y\n")
    assert list(headroom_home.iterdir()) == []
    assert "stored nothing" in headroom("purge")
    assert "Nothing is stored" in headroom("show", hash_, status=1)


def test_purge_spares_the_users_own_files_in_the_same_folders(headroom, headroom_home):
    from mitmproxy import certs

    journal.append(record())
    certs.CertStore.create_store(headroom_home / "ca", "mitmproxy", 2048)
    own = ["config.yaml", "notes.txt", "logs/proxy-1.log", "bundles/a.pem", "ports/80", "store-v1/shop/cache.db"]
    for path in (headroom_home / name for name in [*own, "journal-v1/diary.jsonl"]):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("profile: lossless")
    before = set(headroom_home.rglob("*"))
    assert "Your settings stay" in headroom("purge", "--yes")
    assert [path.match(journal.FILES) for path in before - set(headroom_home.rglob("*"))] == [True]


def test_purge_leaves_no_empty_folder_of_a_proxy_that_has_ended(headroom, headroom_home):
    journal.append(record())
    (headroom_home / "ports").mkdir()
    headroom("purge", "--yes")
    assert list(headroom_home.iterdir()) == []


def test_purge_clears_a_shared_store_after_saying_so(store, headroom, monkeypatch):
    import redis

    monkeypatch.setenv("HEADROOM_STORE", store.url)
    get_compression_store(HeadroomConfig.load()).put("a secret")
    with redis.Redis.from_url(store.url) as server:
        server.mset({"another program": "1", "headroom:v1:ledger:key": "{}"})
        entries = server.dbsize()
        headroom("purge", "--yes", "--local")
        assert "EVERYONE who uses the shared store" in headroom("purge", input="n\n", status=1)
        assert server.dbsize() == entries > 2
        headroom("purge", "--yes")
        assert server.keys() == [b"another program"]


def test_the_first_request_has_the_earlier_days_summed(start_proxy, connect, provider, headroom):
    journal.append(record(time=time.time() - 2 * 86_400, rounds=[Usage(1_000)]))
    [earlier] = journal.days()
    journal.append(record())
    provider.script("Hello.")
    connect(ANTHROPIC, via=start_proxy()).start()
    sums = earlier.with_suffix(journal.SUMS)
    eventually(lambda: sums.exists() and sums.stat().st_size, "the earlier day's sums")
    made = sums.stat().st_mtime_ns
    assert headroom.json("savings")["requests"] == 3
    assert sums.stat().st_mtime_ns == made
