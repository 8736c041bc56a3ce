import logging
import re
import socket
import sys

import pytest

from headroom import tokens
from headroom.config import HeadroomConfig
from headroom.proxy.interceptors import apply_to_messages
from headroom.transforms import prose_model
from headroom.transforms.base import Context
from headroom.transforms.kompress import Kompress

GAP = re.compile(r"<<(\d+) sentences? omitted: lines? (\d+)(?:-(\d+))?>>")
PLACES = ("harbour", "orchard", "quarry", "meadow", "bakery", "library", "station", "foundry")
SENTENCES = [
    sentence.format(place)
    for place in PLACES
    for sentence in (
        "The {} opened early in the season and drew a steady crowd of visitors.",
        "Dr. Vale, e.g. on a walk past the {}, would often stop for a while to look.",
        "As it happens, people near the {} tend to say that it is all much as it was.",
        "Some who came to the {} stayed on a little, and some of them went home again.",
        "On the whole there was not a great deal more to be said about the {} that day.",
    )
]
CODE = "```sh\nmake clean.\n\nThis line is in a fence. It looks like prose, and it has to stay where it is.\n```"
TABLE = "| Place | Note |\n| --- | --- |\n| quarry | It is deep. It is wet. |"
TEXT = "".join(
    f"## About the {place}\n\n{' '.join(SENTENCES[5 * n : 5 * n + 5])}\n\n{CODE if n % 2 else TABLE}\n\n"
    for n, place in enumerate(PLACES)
)


def shorten(text=TEXT, model="", **context):
    view = Kompress().compress(text, Context(prose_model=model, **context))
    return view and view.text


def assert_whole_sentences(view, text=TEXT):
    missing = [sentence for sentence in SENTENCES if sentence not in view]
    assert missing
    assert sum(int(count) for count, *_ in GAP.findall(view)) == len(missing)
    for sentence in missing:
        text = text.replace(sentence, "")
    assert GAP.sub("", view).split() == text.split()


@pytest.mark.parametrize("text", [TEXT, "\ufeff" + TEXT.replace("\n", "\r\n")], ids=["lf", "windows"])
def test_only_whole_sentences_go_and_each_is_counted(text):
    assert_whole_sentences(shorten(text), text)


def test_gap_names_the_line_that_held_its_sentences():
    view = shorten()
    lines = TEXT.split("\n")
    for count, number, _ in GAP.findall(view):
        assert sum(each in lines[int(number) - 1] and each not in view for each in SENTENCES) >= int(count)


def test_headings_code_and_tables_stay():
    view = shorten()
    assert (view.count("## About"), view.count(CODE), view.count(TABLE)) == (8, 4, 4)


def test_sentences_about_the_request_stay():
    about = [sentence for sentence in SENTENCES if "bakery" in sentence]
    assert not all(sentence in shorten() for sentence in about)
    assert all(sentence in shorten(request="Tell me about the bakery") for sentence in about)


def test_prohibition_survives_in_the_middle_of_filler():
    assert "Never go there." in shorten(TEXT.replace(SENTENCES[18], f"Never go there. {SENTENCES[18]}"))


def test_indented_prose_is_shortened_and_indented_code_is_not():
    code = "    # It is a comment. It stays where it is, however dull it may be to whoever comes to read all of it.\n"
    text = TEXT.replace("\nThe ", "\n    The ").replace(CODE, f"    run()\n{code * 3}")
    assert_whole_sentences(shorten(text), text)


def test_chinese_is_cut_at_its_own_full_stops():
    text = "".join(f"第{n}号仓库在这个季节里很早就开门了，而且一直都有不少客人前来参观。" for n in range(90))
    view = shorten(text, request="第57号")
    assert all(re.fullmatch(r"(第\d+号[^。]+。)*", part) for part in re.split("<<.*?>>", view))
    assert view.count("。") + sum(int(count) for count, *_ in GAP.findall(view)) == 90
    assert len(view) < len(text)


def test_short_text_and_text_without_sentences_stay_whole():
    assert shorten(TEXT[:1500]) is None
    assert shorten("x = compute(y)\n" * 500) is None
    assert shorten(may_omit=False) is None


def test_missing_extra_is_logged_once_and_bm25_ranks(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert shorten(model="some/model") == shorten(model="some/model") == shorten()
    assert [record.levelno for record in caplog.records] == [logging.WARNING]
    assert "pip install '.[ml]'" in caplog.text


def test_setting_reaches_the_ranking(monkeypatch):
    asked = []
    monkeypatch.setattr(prose_model, "weigh", lambda name, _: asked.append(name))
    call = {"type": "tool_use", "id": "t", "name": "WebFetch", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": TEXT.replace(CODE, "").replace(TABLE, "")}
    messages = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    done = apply_to_messages(messages, tokens.O200k(), config=HeadroomConfig(profile="aggressive", prose_model="a/b"))
    assert [span.tool for span in done.spans] == ["kompress"]
    assert asked == ["a/b"]


@pytest.fixture
def ml():
    pytest.importorskip("torch")
    pytest.importorskip("transformers")


@pytest.fixture
def connections(monkeypatch):
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: attempts.append(address) or [])
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: attempts.append(address))
    return attempts


def test_missing_model_is_logged_and_not_downloaded(ml, connections, caplog):
    assert shorten(model="nobody/nothing") == shorten()
    assert "headroom download-model nobody/nothing" in caplog.text
    assert not connections


def test_model_ranks_sentences_from_the_local_cache(ml, request):
    prose_model.download(prose_model.RECOMMENDED)
    connections = request.getfixturevalue("connections")
    filler, fact = prose_model.weigh(
        prose_model.RECOMMENDED,
        [
            "So, um, well, I mean, it is what it is, you know.",
            "Council approved 4 million dollars for Oakland bridges.",
        ],
    )
    assert fact > filler
    view = shorten(model=prose_model.RECOMMENDED)
    assert_whole_sentences(view)
    assert view != shorten()
    assert not connections
