import pytest
from hypothesis import given
from hypothesis import strategies as st

from headroom.transforms.base import Context
from headroom.transforms.smart_crusher import SmartCrusher
from tests.transforms.seen import NAMES, seen

cells = st.text("ab1 -,.:é", max_size=8).map(str.strip)


def crush(text):
    return SmartCrusher().compress(text, Context()).text


@given(st.lists(st.tuples(cells, cells), min_size=10, max_size=40))
def test_cells_can_be_rebuilt_from_a_box_without_its_padding(pairs):
    rows = [("id", "left", "right"), *((str(n), *pair) for n, pair in enumerate(pairs))]
    rule = "+" + "--------------+" * 3 + "\n"
    header, *body = (f"| {row[0]:>12} | {row[1]:12} | {row[2]:12} |\n" for row in rows)
    view = SmartCrusher().compress("".join([rule, header, rule, *body, rule]), Context(may_omit=False))
    assert not view.omits
    assert [tuple(line.split("|")[1:-1]) for line in view.text.splitlines()[1:]] == rows


@pytest.mark.parametrize("name", ["csv", "tsv", "aligned", "yaml", "xml"])
def test_every_line_shown_is_a_line_of_the_original(orders, writers, name):
    text = writers[name](orders)
    assert {line for line in crush(text).splitlines() if "<<" not in line} < set(text.splitlines())


def test_record_over_several_lines_stays_whole(orders, writers):
    orders[120]["state"] = 'held,\nsee "note"'
    view = crush(writers["csv"](orders))
    assert writers["csv"]([orders[120]]).split("\n", 1)[1] in view
    assert "of 400 rows" in view


@pytest.mark.parametrize("at", [0, 150, 399])
@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("sql", lambda row: row | {"state": "red | blue"}),
        ("markdown", lambda row: dict.fromkeys(row, "") | {"state": "then lost"}),
    ],
    ids=["bar in a cell", "wrapped row"],
)
def test_no_count_of_rows_is_stated_unless_all_have_parsed(orders, writers, at, name, spoil):
    orders[at] = spoil(orders[at])
    view = seen(writers[name](orders))
    assert orders[at]["state"] in view
    assert "Summary of all" not in view


@pytest.mark.parametrize("name", ["csv", "sql", "aligned"])
def test_a_second_table_right_below_is_not_counted_with_the_first(orders, writers, name):
    others = [{key.upper(): value for key, value in order.items()} for order in orders[200:]]
    assert "state: " not in seen(writers[name](orders[:200]) + writers[name](others))


def test_both_halves_of_a_table_that_the_client_cut_are_shortened(orders, writers):
    text = writers["csv"](orders)
    before, after = seen(f"{text[:11_000]}\n\n... [900 characters truncated] ...\n\n{text[11_900:]}").split("truncated")
    assert "rows omitted" in before
    assert "rows omitted" in after


def test_second_table_is_counted_apart_and_source_after_it_stays(orders, writers):
    source = "".join(f"def step_{n}(a, b):\n    return a | b\n" for n in range(50))
    view = crush(f"{writers['sql'](orders[:100])}\n{writers['sql'](orders[100:])}\n{source}")
    assert "of 100 rows" in view
    assert "of 300 rows" in view
    assert view.endswith(source)


def test_wide_values_that_shift_a_row_are_read_in_their_own_columns():
    sizes = [(n * 7919) % 10 ** (4 + n % 4) for n in range(1, 120)]
    rows = "".join(f"root {n:6} {size:5} S    /bin/job --queue main --slot {n}\n" for n, size in enumerate(sizes))
    view = crush(f"USER      PID  RSS  STAT COMMAND\n{rows}")
    assert f"RSS: {min(sizes)} to {max(sizes)}" in view


@pytest.mark.parametrize("above", ["Orders,,,,,,\n,,,,,,\n", "Who,,,Money,,,\n"])
def test_title_padded_by_a_spreadsheet_is_not_the_header(orders, writers, above):
    assert "currency: " in crush(above + writers["csv"](orders))


def test_table_without_a_header_counts_its_first_row(orders, writers):
    assert "of 400 rows" in crush(writers["csv"](orders).split("\n", 1)[1])


def test_a_row_below_one_that_does_not_parse_is_not_taken_for_the_header():
    rows = [f"{NAMES[n % 32]},{NAMES[n % 7]},{NAMES[n % 5 + 9]}\n" for n in range(1500)]
    assert "of 1500 rows" in seen("".join(["door,room,key\n", *rows]))
    assert "Summary of all" not in seen("".join(["door,room,key\n", "a,b,c,d\n", "e,f,g\n", *rows]))
