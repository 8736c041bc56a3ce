import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headroom import compress
from headroom.ccr.comparison import GONE, Comparison
from tests.rig import RARE_LINE, job_log

RECORDS = [
    {"id": 7000 + n, "buyer": {"city": "Köln"}, "ms": n % 40, "note": None, "state": "held" if n == 141 else "done"}
    for n in range(3_000)
]
TABLE = [
    "<<as a table>>",
    '<<in every row>> buyer.city="Köln",note=null',
    "id,ms,state",
    '7000,0,"done"',
    "<<140 rows omitted>>",
    '7141,21,"held"',
    "<<2857 rows omitted>>",
    '9999,39,"done"',
]


def runs(original, sent, limit=None):
    return Comparison("Bash", "any", "", 0, 0, original, sent).runs(limit)


def marked(found, change, side="original"):
    return [line for run in found if run.change == change for line in getattr(run, side)]


def ids(lines):
    return [record["id"] for record in RECORDS if f'"id": {record["id"]}' in "".join(lines)]


@pytest.mark.parametrize(
    ("original", "opening", "closing"),
    [
        (json.dumps({"total": 3_000, "data": RECORDS}), '{"total":3000,"data":[', "]}"),
        (json.dumps(RECORDS, indent=2), "[", "]"),
        ("\n".join(map(json.dumps, RECORDS)), "", ""),
        (json.dumps(RECORDS)[:-1], "[", ""),
    ],
    ids=["one line", "indented", "a record a line", "cut short"],
)
def test_json_records_that_were_sent_as_rows_are_told_from_those_left_out(original, opening, closing):
    found = runs(original, "\n".join(filter(None, [opening, *TABLE, closing])))
    assert ids(marked(found, "reformatted") + marked(found, "trimmed")) == [7000, 7141, 9999]
    assert [line for line in marked(found, "changed") if "total" in line or "held" in line] == []
    assert "<<140 rows omitted>>" in marked(found, "changed", "sent")
    assert max(len(line) for run in found for line in run.original) < 120


def test_a_record_that_lost_a_value_is_sent_in_part():
    records = [{"id": n, "name": f"user{n}", "url": f"https://example.com/{n}/link{n}"} for n in range(50)]
    found = runs(json.dumps(records), 'id,name\n3,"user3"')
    assert [json.loads(line.rstrip(", ")) for line in marked(found, "trimmed")] == [records[3]]


def test_the_real_view_of_json_has_as_many_rows_as_records_are_marked_sent():
    original = json.dumps(RECORDS)
    view, _ = compress(original)
    sent = [record["id"] for record in RECORDS if any(line.startswith(f"{record['id']},") for line in view.split("\n"))]
    assert 7141 in sent and ids(marked(runs(original, view), "reformatted")) == sent


def test_a_long_text_is_marked_to_its_end_and_abridged_only_afterwards():
    lines = [f"10:00:{n % 60:02} job {n} is done" for n in range(12_000)]
    kept = [line for n, line in enumerate(lines) if n < 6_000 or n == 11_990]
    original = "\n".join(lines)
    assert marked(runs(original, "\n".join(kept)), "kept") == kept

    abridged = runs(original, "\n".join(kept), limit=20_000)
    assert marked(abridged, "kept")[-1] == marked(abridged, "kept", "sent")[-1] == lines[11_990]
    assert sum(len(line) for run in abridged for line in run.original) < 20_000
    assert marked(abridged, "changed")[-10].endswith("more characters]")


def test_equal_lines_are_kept_at_the_ends_where_the_view_has_them():
    found = runs("start\n" + "tick\n" * 100 + "end\n", "start\ntick\n<<97 lines omitted>>\ntick\ntick\nend\n")
    assert [(run.change, len(run.original)) for run in found] == [("kept", 2), ("changed", 97), ("kept", 3)]


def test_a_line_that_only_lost_its_number_is_kept():
    original = "".join(f"{n:6}\tline = {n * n}\n" for n in range(1, 30))
    found = runs(original, "<<L1>>\n" + "".join(f"line = {n * n}\n" for n in range(1, 30)))
    assert marked(found, "kept") == original.splitlines()


def test_output_inside_a_json_string_is_compared_by_its_own_lines():
    view = f"<<many lines omitted>>\n{next(line for line in job_log(seed=1).splitlines() if RARE_LINE in line)}\n"
    found = runs(json.dumps({"output": job_log(seed=1)}), json.dumps({"output": view}))
    assert RARE_LINE in marked(found, "kept")[0] and len(marked(found, "changed")) > 250


def test_nothing_is_marked_against_a_text_that_is_gone():
    assert [tuple(run) for run in runs(None, "a\nb")] == [([GONE], ["a", "b"], "kept")]


_JSON = st.recursive(
    st.text("ab\n\\", max_size=90), lambda inner: st.lists(inner) | st.dictionaries(st.text("k"), inner)
)
_TEXTS = st.text('ab1 \n{}[]",:<>\\') | st.builds(json.dumps, _JSON, indent=st.sampled_from([None, 1]))


@settings(max_examples=60, deadline=None)
@given(_TEXTS, _TEXTS)
def test_every_character_of_both_texts_is_shown_once_and_in_order(original, sent):
    found = runs(original, sent)
    for side, text in (("original", original), ("sent", sent)):
        shown = "".join(line for run in found for line in getattr(run, side))
        assert "".join(shown.split()) == "".join(text.split())
