"""mitmweb and the HTML report, in headless Chromium."""

import time

import pytest
from playwright.sync_api import expect

from headroom.cache import journal
from headroom.cache.journal import Billed, Cut, Shortened
from tests.reports.traffic import Mitmweb, converse, hostile_log, record, records
from tests.rig import ANTHROPIC, PATIENCE, RARE_LINE

expect.set_options(timeout=PATIENCE * 500)


def flows(tab):
    return tab.locator(".flow-table tbody tr:has(td.col-path)")


def view(tab, row, side="Request"):
    flows(tab).nth(row).click()
    tab.locator(".flow-detail").get_by_text(side, exact=True).click()
    return tab.locator(".flow-detail .contentview")


def listed(tab):
    return tab.evaluate("fetch('/flows').then(reply => reply.json())")


def whole_view(tab, flow):
    """The page itself shows only the first lines until it is asked for more."""
    return tab.evaluate(f"fetch('/flows/{flow['id']}/request/content/Auto.json').then(reply => reply.json())")["text"]


def check_flows(tab, hash_, log):
    expect(flows(tab)).to_have_count(5)
    found = listed(tab)
    assert [bool(flow["marked"]) for flow in found] == [False, True, False, True, True]
    assert "tokens" in found[1]["comment"] and found[1]["id"] in found[2]["comment"]

    for text in ("1. Bash | ", f"logs | {hash_}", "lines omitted", f"- {log.splitlines()[70]}", "<script>", "\\x1b]0;"):
        expect(view(tab, 1)).to_contain_text(text)
    expect(view(tab, 1, "Response")).to_contain_text("The model said Looking. One is heavy.")
    for text in (f"A hidden round of flow {found[1]['id']}", "The model called headroom_retrieve", RARE_LINE):
        expect(view(tab, 2)).to_contain_text(text)
    expect(view(tab, 4)).to_contain_text("2. Bash | ")
    assert log.splitlines()[70] in whole_view(tab, found[4])
    assert tab.title() == "mitmproxy"


def test_mitmweb_shows_live_flows_and_saved_ones(server, provider, connect, confdir, tmp_path, tab):
    log, saved = hostile_log(), tmp_path / "flows"
    log = log.replace("allows", "allows \ud83d")
    with Mitmweb(server, tmp_path, {"save_stream_file": saved}, confdir=confdir) as web:
        hash_ = converse(connect(ANTHROPIC, via=web, sdk=False), provider, log)
        web.open(tab)
        check_flows(tab, hash_, log)

        tab.get_by_text("Flow List", exact=True).click()
        for search, count in (("~replay", 1), ('~comment "results shortened"', 4), ("~marked", 3)):
            tab.get_by_placeholder("Search").fill(search)
            expect(flows(tab)).to_have_count(count)

        flows(tab).first.click()  # the result was new in this flow; without it, its texts must come from the store
        tab.keyboard.press("d")
        expect(flows(tab)).to_have_count(2)
        assert log.splitlines()[70] in whole_view(tab, listed(tab)[-1])

    with Mitmweb(server, tmp_path, {"rfile": saved}, confdir=confdir, home=tmp_path / "elsewhere") as web:
        web.open(tab)
        check_flows(tab, hash_, log)


@pytest.fixture
def report(headroom, tab, tmp_path):
    def open_report():
        (path := tmp_path / "report.html").touch(0o644)
        headroom("savings", "--html", path)
        assert path.stat().st_mode & 0o777 == 0o600
        tab.goto(path.as_uri())

    return open_report


def section(tab, heading):
    return tab.locator("section", has=tab.get_by_role("heading", name=heading))


def test_the_report_on_real_traffic(start_proxy, provider, connect, headroom, report, tab):
    log, fetched = hostile_log(), []
    hash_ = converse(connect(ANTHROPIC, via=start_proxy(), sdk=False), provider, log)
    records(4)
    tab.on("request", lambda request: fetched.append(request.url))
    report()

    expect(tab.locator("h1")).to_contain_text(f"saved about ${headroom.json('savings')['usd']['net']:.4f}")
    assert tab.locator(".bars .gain").first.bounding_box()["height"] > 0
    expect(section(tab, "By tool").locator("tr").nth(1).locator("td").first).to_have_text("Bash")
    expect(section(tab, "By interceptor")).to_contain_text("logs")
    expect(section(tab, "Most retrieved").locator(".result")).to_contain_text([hash_])
    largest = section(tab, "Largest results").locator(".result").first
    for column, text in ((1, log), (2, provider.last.results[0])):
        shown = "".join(largest.locator(f".run > :nth-child({column}) pre").all_text_contents())
        assert shown.rstrip() == text.replace("\x1b", "\\x1b").replace("\x07", "\\x07").rstrip()
    assert (tab.title(), tab.locator("script, img").count(), len(fetched)) == ("Headroom savings", 0, 1)

    background = "getComputedStyle(document.body).backgroundColor"
    light = tab.evaluate(background)
    tab.emulate_media(color_scheme="dark")
    assert tab.evaluate(background) != light
    tab.set_viewport_size({"width": 390, "height": 800})
    assert tab.evaluate("[...document.querySelectorAll('html, section')].every(e => e.scrollWidth <= e.clientWidth)")


def test_a_loss_hangs_below_the_baseline_and_a_lost_original_is_named(report, tab):
    gone = Shortened("key", "a" * 16, "<b>tool</b>", "logs", 900, 10)
    saving = {"cuts": [Cut(gone.tool, "logs", 0, 890)], "shortened": [gone]}
    journal.append(record(time=time.time() - 5 * 86_400, rounds=[Billed(input=9)], **saving))
    journal.append(record(rounds=[Billed(input=9), Billed(input=3_000)]))
    report()
    expect(tab.locator("h1 .loss")).to_contain_text("extra")
    gain, loss = (tab.locator(f".bars .{kind}").bounding_box() for kind in ("gain", "loss"))
    assert loss["y"] == pytest.approx(gain["y"] + gain["height"], abs=1) and loss["x"] > gain["x"]
    expect(section(tab, "Largest results")).to_contain_text("<b>tool</b>")
    expect(section(tab, "Largest results")).to_contain_text("not in the store")


def test_the_empty_report_says_what_to_do(report, tab):
    report()
    expect(tab.locator("h1")).to_have_text("Nothing to report yet")
    expect(tab.locator("main")).to_contain_text("headroom wrap claude")


def test_a_page_that_cannot_be_written_is_a_clear_error(headroom, tmp_path):
    assert "cannot be written: No such file" in headroom("savings", "--html", tmp_path / "no/page.html", status=1)
