import pytest

from headroom.transforms.base import Context
from headroom.transforms.html import Html
from tests.transforms.seen import context, seen

PROSE = "The shop opens at nine and does not close for lunch. " * 5
PAGE = f"""<!DOCTYPE html>
<html><head><title>Hours</title><style>p {{ color: red }}</style><script>let a = "<p>unseen</p>";</script></head>
<body><nav><a href="https://example.com/">Home</a><a href="/map">Map</a></nav>
<h2>Opening &amp; closing</h2><p>{PROSE}</p>
<ul><li><p>Ask for <b>un</b>sold stock</p></li><li>See <a href="https://example.org/law">the law</a></li></ul>
<table><tr><th>Day</th><th>From</th><th>To</th></tr><tr><td>Mon</td><td></td><td>10<sup>2</sup></td></tr></table>
<pre>if open:
    <span>enter</span><span>()</span></pre><p><del>9.99</del> 7.99</p></body></html>"""
FETCH = Context(tool_input={"url": "https://example.com/hours.html"})


def test_page_becomes_the_text_that_a_browser_shows():
    view = Html().compress(PAGE, FETCH)
    assert view.omits
    assert view.text.splitlines()[1:] == [
        "Hours",
        "Home Map",
        "## Opening & closing",
        PROSE.strip(),
        "- Ask for unsold stock",
        "- See the law (https://example.org/law)",
        "| Day | From | To",
        "| Mon | | 10^2",
        "if open:",
        "    enter()",
        "~~9.99~~ 7.99",
    ]


def test_all_links_stay_when_the_request_is_about_links():
    assert "Map (/map)" in Html().compress(PAGE, Context(request="Find the link to the map")).text


def test_headers_before_a_page_and_the_notice_of_a_cut_stay():
    text = f"HTTP/2 503\r\n\r\n{PAGE[: PAGE.index('law') + 1]}\n[output truncated]"
    view = Html().compress(text, context("curl -i https://example.com"))
    assert view.text.startswith("HTTP/2 503")
    assert view.text.endswith("[output truncated]")


LARGE_PAGE = PAGE.replace("<h2>", '<div class="grid"><span id="cell"></span></div>' * 900 + "<h2>")


def test_only_a_large_page_loses_its_markup_and_scripts():
    assert seen(PAGE * 9, "curl localhost") == PAGE * 9
    assert "\n## Opening & closing\n" in seen(LARGE_PAGE, "curl localhost")


@pytest.mark.parametrize(
    "given",
    [
        {"call": "cat index.html"},
        {"call": "python render.py"},
        {"call": "curl https://raw.example.com/site/main/index.html"},
        {"call": "curl localhost:8000", "request": "Which CSS selector finds the table?"},
        {"call": "curl localhost:8000", "profile": "lossless"},
    ],
)
def test_markup_that_the_model_may_edit_or_needs_stays_exact(given):
    assert seen(LARGE_PAGE, **given) == LARGE_PAGE


def test_page_that_scripts_draw_stays_whole():
    assert Html().compress(f"<html><body><script>draw('{PROSE}')</script></body></html>", FETCH) is None


@pytest.mark.parametrize("opener", ["<a ", "<!--"])
def test_endless_tag_goes_whole(opener):
    assert Html().compress(f"<html><p>{PROSE}" + opener * 300_000, FETCH) is None


def test_source_that_mentions_a_page_is_not_one():
    assert Html().compress("\ufeff" + PAGE, FETCH)
    assert Html().compress(f'def page():\n    return "<html><body>{PROSE}</body></html>"\n', FETCH) is None


def test_icon_without_text_is_shown_by_its_label():
    icons = '<p>Till <span title="Down"></span> <svg aria-label="no"><path/></svg> <span title="tip">word</span></p>'
    assert "Till [Down] [no] word\n" in Html().compress(PAGE.replace("<pre>", icons + "<pre>"), FETCH).text
