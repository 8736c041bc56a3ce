"""mitmweb, in headless Chromium."""

import json
import re
import sys
from pathlib import Path

from playwright.sync_api import expect

from headroom.keys import hash_of
from tests.reports.traffic import converse, hostile_log
from tests.reports.transcripts import prose
from tests.rig import (
    ANTHROPIC,
    PATIENCE,
    RARE_LINE,
    Call,
    ClaudeCode,
    Proxy,
    Retrieve,
    Think,
    free_port,
    job_log,
    pass_time,
    shell,
)

expect.set_options(timeout=PATIENCE * 500)

PASSWORD = "only-for-this-test"


class Mitmweb(Proxy):
    def __init__(self, server, folder, options=None, **keywords):
        self.web_port = free_port()
        web = {"web_port": self.web_port, "web_open_browser": "false", "web_password": PASSWORD}
        super().__init__(server, folder, options=web | (options or {}), **keywords)
        self.launcher = ["sh", "-c", 'shift; exec "$0" "$@"', Path(sys.executable).with_name("mitmweb")]

    def open(self, tab):
        self.logged("web server listening")
        tab.goto(f"http://127.0.0.1:{self.web_port}/?token={PASSWORD}")


def flows(tab):
    return tab.locator(".flow-table tbody tr:has(td.col-path)")


def view(tab, row, side="Request"):
    flows(tab).nth(row).click()
    tab.locator(".flow-detail").get_by_text(side, exact=True).click()
    return tab.locator(".flow-detail .contentview")


def listed(tab):
    return tab.evaluate("fetch('/flows').then(reply => reply.json())")


def whole_view(tab, flow, side="request"):
    """The page itself shows only the first lines until it is asked for more."""
    return tab.evaluate(f"fetch('/flows/{flow['id']}/{side}/content/Auto.json').then(reply => reply.json())")["text"]


def search(tab, text):
    tab.get_by_text("Flow List", exact=True).click()
    tab.get_by_placeholder("Search").fill(text)
    return flows(tab)


def check_flows(tab, hash_, log):
    expect(flows(tab)).to_have_count(5)
    found = listed(tab)
    parent, hidden = found[1:3]
    tag = f"#{parent['id'][:5]}"
    assert [flow["marked"] for flow in found] == ["", "✂", "", "✂", ""]
    before, after = (int(each.replace(",", "")) for each in re.search(r"(\S+) -> (\S+)", parent["comment"]).groups())
    column = flows(tab).locator(".col-comment")
    expect(column.nth(1)).to_have_text(re.compile(f"^-{before - after:,} {tag};"))
    expect(column.nth(2)).to_have_text(re.compile(f"^{tag} hidden round"))

    shown = view(tab, 1)
    for text in ("1. Bash: ", f"logs | {hash_}", "lines omitted", f"- {log.splitlines()[70]}", "<script>", "\\x1b]0;"):
        expect(shown).to_contain_text(text)
    expect(view(tab, 1, "Response")).to_contain_text("The model said Looking. One is heavy.")
    expect(view(tab, 2, "Response")).to_contain_text("The model said One is heavy.")
    expect(view(tab, 4)).to_contain_text("2. Bash: ")
    assert log.splitlines()[70] in whole_view(tab, found[4])
    assert tab.title() == "mitmproxy"

    for start, arrival in ((parent, RARE_LINE), (hidden, "Headroom answered in the hidden round")):
        tab.goto(tab.url.partition("/#")[0] + re.search(r"/#/flows/\S+", whole_view(tab, start))[0])
        tab.reload()
        expect(tab.locator(".flow-detail .contentview")).to_contain_text(arrival)
        assert start["id"] not in tab.url
    expect(search(tab, f"~comment {tag}")).to_have_count(2)


def test_it_shows_live_flows_and_saved_ones(server, provider, connect, confdir, tmp_path, tab):
    log = hostile_log().replace("allows", "allows \ud83d")
    saved = tmp_path / "flows"
    with Mitmweb(server, tmp_path, {"save_stream_file": saved}, confdir=confdir) as web:
        hash_ = converse(connect(ANTHROPIC, via=web, sdk=False), provider, log)
        web.open(tab)
        check_flows(tab, hash_, log)
        for text, count in (("~replay", 1), ('~comment "results shortened"', 4), ("~marked", 2)):
            expect(search(tab, text)).to_have_count(count)

        flows(tab).first.click()  # the result was new in this flow; without it, its texts must come from the store
        tab.keyboard.press("d")
        expect(flows(tab)).to_have_count(1)
        assert log.splitlines()[70] in whole_view(tab, listed(tab)[-1])

    with Mitmweb(server, tmp_path, {"rfile": saved}, confdir=confdir, home=tmp_path / "elsewhere") as web:
        web.open(tab)
        check_flows(tab, hash_, log)


def test_it_shows_json_a_retrieval_beside_a_call_refreshes_and_a_fold(
    server, provider, connect, confdir, tmp_path, tab
):
    provider.refuses.clear()
    orders = [{"id": 7000 + n, "ms": n % 40, "state": "held" if n == 141 else "done"} for n in range(3_000)]
    with Mitmweb(server, tmp_path, confdir=confdir) as web:
        agent = connect(ANTHROPIC, via=web, like=ClaudeCode())
        reads = [Call("Read", {"file_path": f"/{n}.md"}) for n in range(13)]
        provider.script(shell("./orders"), shell(), [Retrieve(query="pallet"), reads[0]], *reads[1:])
        provider.script([Think(), "Done."], [Think(), "Hello again."])
        agent.start()
        agent.answer(json.dumps(orders))
        agent.answer(job_log())
        for number in range(13):
            agent.answer(prose(number, 1_000 if number == 0 else 1))
        pass_time(1_300, provider, web)
        agent.ask("Go on.")
        web.open(tab)
        found = listed(tab)

        for text in ('~ {"id": 7141, "ms": 21, "state": "held"}', '- {"id": 7050, "ms": 10, "state": "done"}'):
            assert text in whole_view(tab, found[1])
        expect(view(tab, 1)).to_contain_text("sent in another form")
        assert view(tab, 1).locator("pre").evaluate("each => each.scrollWidth") < 1_500

        expect(view(tab, 2)).to_contain_text(re.compile(f"headroom_retrieve.*beside a call.*{RARE_LINE}", re.DOTALL))

        repeated, *refreshes, folding = found[15:]
        tag = f"#{repeated['id'][:5]}"
        assert tag in repeated["comment"] and len(refreshes) == len(provider.refreshes) > 0
        assert all(each["comment"].startswith(f"{tag} refresh") and each["marked"] == "♨" for each in refreshes)
        assert repeated["id"] in whole_view(tab, refreshes[0])
        assert f"{provider.refreshes[0].usage.cache_read:,} read" in whole_view(tab, refreshes[0], "response")

        expect(search(tab, "~marker recycle")).to_have_count(1)
        expect(view(tab, 0)).to_contain_text(re.compile(r"folded \d+ old results[^<]*cache\s+had\s+expired"))
        stub = next(each for each in provider.last.results if hash_of(prose(0, 1_000)) in each)
        expect(view(tab, 0)).to_contain_text(f"{stub} Read: /0.md")
        assert int(folding["comment"].split()[0].replace(",", "")) < -50_000
