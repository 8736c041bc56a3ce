"""A home folder that 86dc74f wrote goes on with no edit. `record.py` made the archive."""

import json
import re
import tarfile
from pathlib import Path

import pytest

from headroom.cache.compression_store import get_compression_store
from headroom.reports import data, savings
from tests.rig import MARKER, RETRIEVE, Proxy, Retrieve, Think, job_log, shell
from tests.rig.agent import Turn
from tests.rig.provider import read_entries
from tests.rig.proxy import ADDON
from tests.upgrade.record import CLIENTS, ENDINGS, agent_for

ARCHIVE = Path(__file__).with_name("86dc74f.tar.xz")
DAY = 24 * 3600


def unpack(folder):
    with tarfile.open(ARCHIVE) as tar:
        tar.extractall(folder, filter="data")
    return json.loads((folder / "record.json").read_text())


@pytest.fixture(scope="module")
def upgraded(server, confdir, tmp_path_factory):
    """Today's proxy on that home, and the conversations. For the proxy it is always three days after them."""
    folder = tmp_path_factory.mktemp("upgrade")
    record = unpack(folder)
    clock = folder / "three_days_later.py"
    then = record["time"] + 3 * DAY
    clock.write_text(f"import time\n\nnow = time.time\nshift = {then} - now()\ntime.time = lambda: now() + shift\n")
    with Proxy(server, folder, confdir=confdir, scripts=(clock, ADDON)) as proxy:
        yield proxy, record["conversations"]


def without_breakpoints(body):
    """The client moves those with each request."""

    def without(fields):
        return {name: value for name, value in fields.items() if name != "cache_control"}

    return json.loads(json.dumps(body), object_hook=without)


def resumed(client, http, old):
    agent = agent_for(client, http, old["key"], old["like"])
    agent.history = list(old["history"])
    entries = read_entries(agent.wire, agent.wire.turn(old["client got"]))
    agent.turn = Turn(entries, None, old["client got"])
    return agent


def go_on(agent, output):
    return agent.answer(output) if agent.turn.calls else agent.ask("Go on.")


def assert_extends(request, old, wire):
    """Field for field and in the same order, so also the tool's wording and its place."""
    before = without_breakpoints(old["provider got"])
    now = without_breakpoints(request.body)
    count = len(before[wire.history])
    added = now[wire.history][count:]
    now[wire.history] = now[wire.history][:count]
    assert now == before
    assert json.dumps(now) == json.dumps(before)
    said = read_entries(wire, old["provider said"])
    assert read_entries(wire, added)[: len(said)] == said


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("client", CLIENTS)
def test_a_conversation_goes_on_with_no_edit(upgraded, provider, client, ending):
    proxy, conversations = upgraded
    old = conversations[f"{client} {ending}"]
    provider.bound = False  # another stand-in issued the signatures
    with proxy.client() as http:
        agent = resumed(client, http, old)
        provider.script([Think(), shell()])
        go_on(agent, "ok")
        first = provider.last
        assert_extends(first, old, agent.wire)
        assert RETRIEVE in first.tools
        assert not first.deferred

        calls = zip(first.of("call"), first.results, strict=True)
        views = [view for call, view in calls if call.name != RETRIEVE]
        pairs = zip(views, old["outputs"], strict=False)
        originals = {marker[1]: output for view, output in pairs if (marker := MARKER.search(view))}
        assert len(originals) == 4
        log = job_log(120)
        provider.script([Retrieve(hash=hash_) for hash_ in originals] + [Retrieve()], "Done.")
        assert agent.answer(log).text == "Done."
        assert provider.last.results[-len(originals) - 1 :] == [*originals.values(), log]
    assert not provider.edits
    assert not re.search("reset|no record|Traceback", proxy.log)


def test_the_originals_and_the_journal_open_whole(tmp_path, monkeypatch):
    old = unpack(tmp_path)["conversations"]["anthropic call"]
    monkeypatch.setenv("HEADROOM_HOME", str(tmp_path / "home"))
    results = [entry.text for entry in read_entries(CLIENTS["anthropic"], old["provider got"]["messages"])]
    views = [text for text in results if MARKER.search(text)]
    thinned, cut, reference, _ = views
    assert thinned.startswith("<<L1>>\ndef ")
    assert "lines omitted" in cut
    assert "same as" in reference
    assert [get_compression_store().retrieve(MARKER.search(view)[1]) for view in views] == old["outputs"]

    report = data.as_json(savings.of_journal())
    assert report["requests"] == 6 * len(CLIENTS) * len(ENDINGS)
    assert report["results_shortened"] == 4 * len(CLIENTS) * len(ENDINGS)
    assert report["results_retrieved"] >= len(CLIENTS) * len(ENDINGS)  # although all have the same originals
    assert report["tokens"]["net"] > 0
