import json
import re

import pytest

from headroom import tokens
from headroom.ccr import retrieval
from headroom.ccr.retrieval import BadRequest, answer

HASH = "0123456789abcdef"
LINES = [f"crate {n} weighs {7000 + n} kilos" for n in range(1, 301)]
TEXT = "\n".join(LINES) + "\n"


@pytest.mark.parametrize("original", [TEXT, "", "Exit code 2\n\x1b[31mno\r\n\ud83d"])
def test_hash_alone_gives_the_original_and_nothing_else(original):
    assert answer(original, HASH) == answer(original, HASH, " ", " ") == original


@pytest.mark.parametrize("original", [TEXT * 3, TEXT.replace("\n", " ") * 3], ids=["lines", "one-line"])
@pytest.mark.parametrize("lines", ["", "1-"])
def test_following_the_pages_gives_everything(original, lines, monkeypatch):
    monkeypatch.setattr(retrieval, "PAGE_TOKENS", 3_000)
    pages, ranged, following = [], bool(lines), [lines]
    while following:
        text = answer(original, HASH, lines=following[0])
        assert tokens.count(text) <= 3_000
        page, _, notice = (text.partition("\n")[2] if ranged else text).rpartition("\n")
        pages.append(page)
        following = re.findall("lines='(.*)'", notice)
    assert len(pages) > 2
    assert "".join(pages) == (original.removesuffix("\n") if ranged else original)


@pytest.mark.parametrize(
    ("lines", "first", "last"),
    [
        *(
            (form, 120, 122)
            for form in ("120-122", " L120 – L122 ", "lines 120 to 122", "120:122", "[120, 122]", "120..122")
        ),
        ("120", 120, 120),
        ("<<L120>>", 120, 120),
        ("298-", 298, 300),
        ("298-999", 298, 300),
        ("0-2", 1, 2),
    ],
)
def test_range_is_read_leniently(lines, first, last):
    assert answer(TEXT, HASH, lines=lines).split("\n")[1:] == LINES[first - 1 : last]


@pytest.mark.parametrize(
    ("lines", "advice"),
    [
        *((lines, '"120-160"') for lines in ("the end", "-5", "9-3", "1-2,8-9", "9" * 5_000)),
        ("301-", "lines 1-300"),
        ("0", "lines 1-300"),
        ("page 2", 'lines="page 1"'),
        ("page 0", 'lines="page 1"'),
    ],
    ids=lambda value: value[:12],
)
def test_bad_range_says_what_to_send(lines, advice):
    with pytest.raises(BadRequest, match=advice):
        answer(TEXT, HASH, lines=lines)


@pytest.mark.parametrize(
    "original",
    [f"Exit code 1\n{TEXT}", json.dumps({"exit_code": 0, "output": TEXT})],
    ids=["header", "json-wrapper"],
)
def test_lines_are_counted_without_the_envelope(original):
    assert answer(original, HASH, lines="7") == f"<<line 7 of 300>>\n{LINES[6]}"


def test_numbers_are_the_gutters():
    original = "\n".join(f"{number:6}\t{line}" for number, line in enumerate(LINES, 501))
    assert answer(original, HASH, lines="507") == f"<<line 507 of 800>>\n   507\t{LINES[6]}"
    assert "<<lines 596-604>>" in answer(original, HASH, query="7100")
    with pytest.raises(BadRequest, match="lines 501-800"):
        answer(original, HASH, lines="7")


def test_gutter_with_a_cut_in_the_middle_keeps_its_numbers():
    numbered = [f"{number}\t{line}" for number, line in enumerate(LINES, 1)]
    original = "\n".join([*numbered[:50], "... truncated ...", *numbered[200:]])
    assert answer(original, HASH, lines="250").endswith(f"\n{numbered[249]}")


def test_first_column_of_a_table_is_not_a_gutter():
    original = "id\tname\n" + "\n".join(f"{number}\t{line}" for number, line in enumerate(LINES, 501))
    assert answer(original, HASH, lines="2").endswith(f"\n501\t{LINES[0]}")


def test_query_stays_within_budget_and_counts_the_rest():
    text = answer(TEXT, HASH, query="weighs")
    assert tokens.count(text) <= 850
    assert f"{300 - text.count('weighs')} more matched" in text


def test_query_searches_only_the_range():
    assert answer(TEXT, HASH, query="7205", lines="205-206").startswith(f"<<lines 205-206>>\n{LINES[204]}\n")
    assert answer(TEXT, HASH, query="7100", lines="205-206").startswith("No match")


def test_no_match_is_not_reported_as_lost_content():
    text = answer(TEXT, HASH, query="zzqx")
    assert "intact" in text
    assert HASH in text


def test_word_that_matches_nothing_is_named():
    assert "no match for zzqx" in answer(TEXT, HASH, query="zzqx 7100")


def test_lines_and_query_see_the_outputs_of_several_wrappers():
    halves = ("\n".join(LINES[:150]) + "\n", "\n".join(LINES[150:]))
    original = "\n".join(json.dumps({"exit_code": 0, "output": half}) for half in halves)
    assert answer(original, HASH, lines="150-151").split("\n") == ["<<lines 150-151 of 300>>", *LINES[149:151]]
    assert f"<<lines 196-204>>\n{LINES[195]}\n" in answer(original, HASH, query="7200")


@pytest.mark.parametrize("form", ["{}-decision.md", "{}:00 pump started"])
def test_number_that_starts_a_name_or_a_time_stays_in_a_fragment(form):
    text = "\n".join(form.format(n) for n in range(1, 24))
    assert form.format(1) in answer(text, HASH, query="decision pump").split("\n")
