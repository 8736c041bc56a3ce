import json
import logging
import re

import pytest

from headroom.cache.compression_store import get_compression_store
from headroom.cache.tables import StoreError
from headroom.transforms import smart_crusher
from headroom.transforms.base import Context
from headroom.transforms.compression_summary import MARKER
from headroom.transforms.smart_crusher import SmartCrusher
from tests.transforms.seen import seen


def test_crush_ends_in_the_marker_of_the_stored_original(orders):
    text = json.dumps(orders)
    crushed = SmartCrusher().crush(text)
    marker = MARKER.search(crushed)
    assert crushed.endswith(marker[0])
    assert get_compression_store().retrieve(marker[1]) == text
    assert SmartCrusher()._smart_crush_content(content=text) == (crushed, True, "json")


def test_text_goes_whole_if_its_original_cannot_be_stored(orders, monkeypatch, caplog):
    def fail(self, original):
        raise StoreError("disk full")

    monkeypatch.setattr(type(get_compression_store()), "put", fail)
    text = json.dumps(orders)
    assert SmartCrusher()._smart_crush_content(content=text) == (text, False, "passthrough")
    assert "disk full" in caplog.text


@pytest.mark.parametrize("text", ["", "plain words", '{"a": 1}', "{" * 5000, " " * 1_000_000, '"' * 1_000_000], ids=len)
def test_text_with_nothing_to_gain_is_returned_as_it_is(text):
    assert SmartCrusher().crush(text) == text


def test_no_format_omits_a_row_when_it_may_not(orders, write):
    text = write(orders)
    assert "70200" not in seen(text)
    view = seen(text, profile="lossless")
    assert all(str(order["id"]) in view for order in orders)


def test_one_page_of_rows_is_never_cut(orders, write):
    rows = [{"id": order["id"], "state": "paid", "note": f"left at gate {order['id']} " * 14} for order in orders]
    assert re.search(r"of 31 (row|item)s shown", seen(write(rows[:31])))
    assert not re.search(r"(row|item)s omitted", seen(write(rows[:30])))


@pytest.mark.parametrize("path", ["/app/package.json", "config/routes.json", "k8s/all.yaml", "README.md", "a.py"])
def test_files_that_the_model_may_edit_stay_exact(orders, write, path):
    assert seen(write(orders), f"cat {path}") == write(orders)


def test_file_must_be_mostly_records_to_be_cut(orders):
    settings = json.dumps({f"option {n}": {f"key {n}": "on"} for n in range(600)}, indent=8)
    assert "rows omitted" in seen(json.dumps(orders, indent=2), "cat export/orders.json")
    assert seen(settings, "cat export/orders.json") == settings


@pytest.mark.parametrize(
    "line",
    [
        "2025-01-01 10:00:{n:02},123 INFO served /a/{n}, 200, 4 ms",
        '2025-01-01 10:00:{n:02} INFO request {{"id": {n}, "path": "/a"}}',
        "2025-01-01 10:00:{n:02} | INFO | app.main:run:{n} - started",
        "ok  \texample.com/shop/part{n}\t(cached)",
        "\tmodified:   src/part{n}.py",
        "    {{{n}, 2, 3, 4}},",
        "    add(part{n}, {n}, 3, 4);",
        "0x{n:02x}, 0x01, 0x02, 0x03,",
        "    field_{n}: Optional[str]",
        "- Step {n}: read the guide, then ask, then act.",
        " src/part{n}.py | {n} ++--",
    ],
)
def test_logs_source_and_prose_are_not_taken_for_data(line):
    assert SmartCrusher().compress("".join(line.format(n=n % 60) + "\n" for n in range(900)), Context()) is None


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"secret": ' * 5000 + "1" + "}" * 5000, "nested over 64 levels"),
        ("[ " * 100 + '"secret"' + " ]" * 100, "nested over 64 levels"),
        ("<secret>" * 100 + "</secret>" * 100, "nested over 64 levels"),
        ("".join(f"{' ' * n}secret{n}:\n" for n in range(100)), "nested over 64 levels"),
        ('{"secret": 1, "secret": 2}', "repeats a key"),
        (json.dumps(["secret"] * 20_000), "over 100000 characters"),
    ],
    ids=range(6),
)
def test_text_past_a_limit_goes_whole_and_the_log_says_why(text, reason, caplog, monkeypatch):
    monkeypatch.setattr(smart_crusher, "MAX_CHARS", 100_000)
    caplog.set_level(logging.INFO)
    assert SmartCrusher().compress(text, Context()) is None
    assert reason in caplog.text
    assert "secret" not in caplog.text


def test_lone_surrogate_raises_in_no_format(orders, write):
    orders[200]["buyer"] = "\ud83d"
    assert "70200" in SmartCrusher().compress(write(orders), Context()).text
