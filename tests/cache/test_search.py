import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from headroom import tokens
from headroom.cache.search import find, search
from headroom.cache.search.passages import Passages

ROUTINE = [f"10:{n // 60:02}:{n % 60:02} worker {n % 7} handled job {1000 + n}" for n in range(600)]
CRATES = [{"id": f"C-{n}", "owner": {"city": "Oslo" if n % 2 else "Lima"}, "kilos": 7000 + n} for n in range(300)]


def log_with(*lines):
    return "\n".join([*ROUTINE[:300], *lines, *ROUTINE[300:]])


@pytest.mark.parametrize(
    ("line", "query"),
    [
        ("called parseHTTPHeader twice", "parseHTTPHeader"),
        ("called parseHTTPHeader twice", "http header"),
        ("called parse_http_header twice", "parseHttpHeader"),
        ("lookup by userId failed", "user id"),
        ("opened src/depot/shelf.py:41", "depot/shelf.py"),
        (r"opened C:\depot\shelf.py", "depot/shelf.py"),
        ("ratio is 0.125 today", "0.125"),
        ("retrying the upload", "retry uploads"),
        ("支払いは保留中です", "保留"),
        ("仓库里的货物已经发出", "货物发出"),
        (json.dumps({"note": "支払いは保留中です"}), "保留中"),
        ("ΠΛΗΡΩΜΉ refusée", "πληρωμή"),
        ("✕ stacks two codes", "✕"),
        ("the shelf is empty", "crate|shelf"),
    ],
)
def test_line_is_found_with_its_number_and_neighbours(line, query):
    best = search(log_with(line), query)[0]
    assert best.text.split("\n")[301 - best.first_line] == line
    assert best.first_line < 301 < best.last_line


def test_number_is_not_found_inside_another():
    assert search("took 1420 ms\n" * 100, "42") == []


def test_colour_codes_neither_split_words_nor_show():
    assert "shelf_full" in search(log_with("\x1b[31mshelf\x1b[0m_full"), "shelf_full")[0].text


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "saved",
    [str, "\ufeff{}".format, "Fetched:\n{}\nDone.".format, lambda text: text.replace("\n", "\r\n"), lambda t: t[:-900]],
    ids=["plain", "bom", "text-around", "crlf", "cut-short"],
)
def test_json_object_comes_whole_with_its_path(indent, saved):
    best = search(saved(json.dumps({"yard": {"crates": CRATES}}, indent=indent)), "C-123 kilos")[0]
    assert json.loads(best.text) == CRATES[123]
    assert best.path == ".yard.crates[123]"


def test_path_counts_the_scalars_before_an_object():
    assert search(json.dumps([*range(1000), {"kind": "odd"}, 5]), "odd")[0].path == "[1000]"


def test_field_of_a_large_object_is_found_by_the_objects_name():
    padding = {f"setting_{n}": "a value that nobody asks for" for n in range(90)}
    pods = [
        {"name": f"pod-{name}", **padding, "restarts": 500 + n} for n, name in enumerate("abcdefghijklmnopqrstuvwxyz")
    ]
    assert any('"restarts": 517' in fragment.text for fragment in search(json.dumps(pods), "pod-r restarts"))


@pytest.mark.parametrize("separator", [",", ";", "\t", " | ", "   "])
@pytest.mark.parametrize("title", ["", "Stock report\n", "Stock report 2024\n\n"])
def test_table_row_comes_with_its_header(separator, title):
    rows = [["crate", "city", "kilos"], *([f"C{n}", "Oslo", str(7000 + n)] for n in range(300))]
    best = search(title + "\n".join(map(separator.join, rows)), "C217")[0]
    assert separator.join(rows[218]) in best.text
    assert [heading.text for heading in best.headings] == [separator.join(rows[0])]


@pytest.mark.parametrize("position", [1, 3, 100])
@pytest.mark.parametrize("inserted", ["", "  ", ",,", "id,place,kg"])
def test_header_is_found_across_an_odd_row(position, inserted):
    rows = ["crate,city,kilos", *(f"C{n},Oslo,{7000 + n}" for n in range(300))]
    rows.insert(position, inserted)
    assert search("\n".join(rows), "C217")[0].headings[0].text == rows[0]


def test_stack_trace_comes_whole():
    frames = [line for n in range(12) for line in (f'  File "depot/m{n}.py", line {n}, in step', "    step()")]
    trace = ["Traceback (most recent call last):", *frames, "KeyError: 'shelf'"]
    for query in ("KeyError", "m0.py"):
        assert "\n".join(trace) in search(log_with(*trace), query)[0].text


def test_changed_line_comes_with_its_file():
    diff = "".join(f"diff --git a/{name} b/{name}\n" + "+x = 1\n" * 200 + "+limit = 5\n" for name in ("a.py", "b.py"))
    found = {fragment.last_line: fragment for fragment in search(diff, "limit b.py")}
    assert found[404].headings[0].text == "diff --git a/b.py b/b.py"


def test_field_of_a_large_yaml_item_is_found_by_the_items_name():
    padding = "".join(f"    setting_{n}: a value that nobody asks for\n" for n in range(90))
    pods = "".join(f"- name: pod-{n}x\n  status:\n{padding}    restarts: {500 + n}\n" for n in range(60))
    assert any("restarts: 541" in fragment.text for fragment in search(f"items:\n{pods}", "pod-41x restarts"))


def test_file_in_a_drawn_tree_comes_with_its_folder():
    files = "".join(f"│   ├── page_{n}.html\n" for n in range(150))
    tree = ".\n" + "".join(f"├── site{n}\n{files}" for n in range(40))
    rows = [fragment for fragment in search(tree, "site31 page_77") if "page_77" in fragment.text]
    assert rows[0].headings[-1].text == "├── site31"


def test_row_of_one_line_html_comes_whole():
    rows = [f'<tr class="row"><td>depot {n}</td><td>{9000 + n} kg</td></tr>' for n in range(400)]
    assert rows[250] in search(f"<table>{''.join(rows)}</table>", "depot 250")[0].text


def test_matches_that_do_not_fit_are_counted():
    found = find("\n".join(ROUTINE), "handled")
    assert found.more == found.more_as_good == 600 - sum(each.text.count("handled") for each in found.fragments)


def test_record_over_budget_is_clipped_around_the_match():
    [fragment] = search("雪" * 700 + " needle " + "雨" * 700, "needle", budget_tokens=100)
    assert "needle" in fragment.text
    assert fragment.partial
    assert tokens.count(fragment.text) <= 100


@pytest.mark.parametrize(
    "text",
    ["a" * 300_000, " " * 300_000 + "a", '[{"a":' * 5_000, "a \ud83d\n" * 500],
    ids=["word", "blank", "deep", "half"],
)
def test_odd_text_is_searched_within_budget(text):
    assert 0 < sum(tokens.count(fragment.text) for fragment in search(text, "a aaa")) <= 800


PIECES = ["[\n", '{"a":', "[", "]", "}", ",", '"', "\\", "\n", "\r\n", "  ", "crate ", "雪", "x" * 900, "# t\n", "7,8"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=80).map("".join)


@given(TEXTS)
def test_every_word_lies_in_exactly_one_passage(text):
    covered = "".join(text[passage.start : passage.end] for passage in Passages(text).all)
    assert list(filter(str.isalnum, covered)) == list(filter(str.isalnum, text))


@given(TEXTS)
@example("x" * 1800 + "crate " + "x" * 900 + "# t\n")
def test_fragments_stand_on_the_lines_that_they_name(text):
    fragments = search(text, "crate")
    assert bool(fragments) == ("crate" in text)
    for fragment in fragments:
        lines = "\n".join(text.split("\n")[fragment.first_line - 1 : fragment.last_line])
        assert fragment.text in lines if fragment.partial else fragment.text.strip() == lines.strip()
