"""The HTML report, in headless Chromium."""

import time

import pytest
from playwright.sync_api import expect

from headroom.cache import journal
from headroom.cache.journal import Cut, Folded, Held, Shortened
from headroom.usage import Usage
from tests.reports.traffic import BARRED, converse, hostile_log, record, records
from tests.rig import ANTHROPIC, Call, source_file

DAY = 86_400
# The elements whose content reaches past their own edge, or past the screen's.
OVERFLOWING = """() => [...document.querySelectorAll('html, body *')].filter(e =>
    e.getBoundingClientRect().right > innerWidth + 0.5 ||
    (e.clientWidth && e.scrollWidth > e.clientWidth + 1) ||
    (getComputedStyle(e).overflowY != 'visible' && e.scrollHeight > e.clientHeight)
).map(e => e.outerHTML.slice(0, 80))"""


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


def texts(result, column):
    return "".join(result.locator(f".run > :nth-child({column}) pre").all_text_contents()).rstrip()


def test_the_report_on_real_traffic(start_proxy, provider, connect, headroom, report, tab):
    log = hostile_log()
    hash_ = converse(connect(ANTHROPIC, via=start_proxy(), sdk=False), provider, log)
    records(4)
    fetched = []
    tab.on("request", lambda request: fetched.append(request.url))
    report()

    expect(tab.locator("h1")).to_have_text(headroom.json("savings")["headline"].removesuffix("."))
    expect(section(tab, "What was paid for")).to_contain_text("New input")
    expect(section(tab, "saved and cost")).to_contain_text("Hidden rounds (1)")
    expect(section(tab, "by tool").get_by_role("rowheader")).to_have_text(["Bash"])
    expect(section(tab, "by interceptor")).to_contain_text("logs")
    expect(section(tab, "Most retrieved").locator(".result")).to_contain_text([hash_])
    largest = section(tab, "Largest results").locator(".result").first
    expect(largest.locator("summary strong")).to_contain_text("Bash: ./jobs-")
    for column, text in ((1, log), (2, provider.last.results[0])):
        assert texts(largest, column) == text.replace("\x1b", "\\x1b").replace("\x07", "\\x07").rstrip()
    assert (tab.title(), tab.locator("script, img").count(), len(fetched)) == ("Headroom savings", 0, 1)

    background = "getComputedStyle(document.body).backgroundColor"
    light = tab.evaluate(background)
    tab.emulate_media(color_scheme="dark")
    assert tab.evaluate(background) != light
    tab.set_viewport_size({"width": 320, "height": 640})
    largest.locator("summary").first.click()
    assert tab.evaluate(OVERFLOWING) == []


def test_a_file_that_was_read_twice_shows_each_reads_own_view(start_proxy, provider, connect, report, tab):
    agent = connect(ANTHROPIC, via=start_proxy(), sdk=False)
    provider.script(*(Call("Read", {"file_path": "/shop/load.py"}) for _ in range(2)), "Done.")
    agent.start()
    numbered = "".join(f"{number:6}\t{line}\n" for number, line in enumerate(source_file(100).splitlines(), 1))
    agent.answer(numbered)
    agent.answer(numbered)
    records(3)
    report()
    results = section(tab, "Largest results").locator(".result")
    expect(results.locator("summary strong")).to_have_text(["Read: /shop/load.py"] * 2)
    sent = {text.rstrip() for text in provider.last.results}
    assert {texts(results.nth(n), 2) for n in range(2)} == sent

    tab.set_viewport_size({"width": 320, "height": 640})
    results.first.locator("summary").first.click()
    widths = [each.bounding_box()["width"] for each in results.first.locator("pre:visible").all()]
    assert min(widths) > 200
    assert tab.evaluate(OVERFLOWING) == []


def a_month():
    long = "a-very-long-name-" * 6
    for day in range(30):
        fold = Folded("pause", 1_234, 1_234_567, 234_567)
        fields = {"client": long, "session": f"{day:036}", "project": f"/home/{long}{day}", "toolset": "a"}
        journal.append(
            record(
                time=time.time() - day * DAY,
                rounds=[Usage(cache_read=9 * 10**9, cache_write=10**6, output=10**7)],
                held=Held(10**9, 8 * 10**9),
                cuts=[Cut(f"{long}{day}", long, 10**9, 0)],
                tools={long: 10**9},
                fold=fold,
                freed=fold.freed,
                **fields,
            )
        )
    journal.append(record(model=long, rounds=[Usage(input=10**6)], left_alone=True, reason=long))


@pytest.mark.parametrize("width", [320, 601, 1280])
def test_nothing_overflows_or_hides_behind_an_inner_scroll(report, tab, width):
    a_month()
    tab.set_viewport_size({"width": width, "height": 640})
    report()
    expect(section(tab, "would have lowered")).to_contain_text("never called")
    assert tab.evaluate(OVERFLOWING) == []


def test_days_amounts_and_folds_can_be_read_without_a_mouse(report, tab, headroom):
    a_month()
    tab.set_viewport_size({"width": 320, "height": 640})
    report()
    assert tab.locator("[title]").count() == 0
    today = section(tab, "Net saving by day").get_by_role("row").last
    net = headroom.json("savings", "--by", "day")["rows"][-1]["usd"]["net"]
    for text in (time.strftime("%a %d %b"), f"${net:,.2f}"):
        expect(today.get_by_text(text)).to_be_visible()

    folds = section(tab, "Folds")
    expect(folds).to_contain_text("reasoning is bound to the history, it goes with the fold")
    tab.keyboard.press("Tab")
    tab.keyboard.press("Enter")
    expect(folds.get_by_role("rowheader")).to_have_count(30)


def test_a_loss_is_drawn_as_one_and_a_lost_original_is_named(report, tab):
    gone = Shortened("key", "a" * 16, "<b>tool</b>", "logs", 900, 10, "<i>name")
    saving = {"cuts": [Cut(gone.tool, "logs", 0, 890)], "shortened": [gone]}
    journal.append(record(time=time.time() - 5 * DAY, rounds=[Usage(input=9)], **saving))
    journal.append(record(rounds=[Usage(input=9), Usage(input=1_780)]))
    report()
    expect(tab.locator("h1 .loss")).to_contain_text("extra")
    gain, loss = (section(tab, "Net saving by").locator(f".bar.{kind}").bounding_box() for kind in ("gain", "loss"))
    assert loss["width"] == pytest.approx(2 * gain["width"], abs=2)
    expect(section(tab, "Largest results")).to_contain_text("<b>tool</b>: <i>name")
    expect(section(tab, "Largest results")).to_contain_text("not in the store")


def test_subscription_traffic_alone_gives_the_switch_and_no_green_figure(report, tab):
    journal.append(record(left_alone=True, reason=BARRED, rounds=[Usage(input=9_000)]))
    report()
    expect(tab.locator("h1")).to_contain_text("set HEADROOM_SUBSCRIPTIONS=1")
    expect(tab.locator(".gain")).to_have_count(0)


def test_the_empty_report_says_what_to_do(report, tab):
    report()
    expect(tab.locator("h1")).to_have_text("Nothing to report yet")
    expect(tab.locator("main")).to_contain_text("headroom wrap claude")


def test_a_page_that_cannot_be_written_is_a_clear_error(headroom, tmp_path):
    assert "cannot be written: No such file" in headroom("savings", "--html", tmp_path / "no/page.html", status=1)
