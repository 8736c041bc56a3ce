"""Outputs that only look like something that may be shortened."""

import json

import pytest

from headroom.transforms.compression_summary import MARK, OWN_MARK
from tests.proxy.conversation import Conversation
from tests.transforms.seen import NAMES


def view(text, command="./run"):
    return Conversation().run(command, text).text


def table(header, row, count=900):
    return "".join(f"{line}\n" for line in [header, *map(row, range(count))])


def test_row_with_a_missing_cell_at_the_end_is_not_left_out_of_a_summary():
    text = table("id,team,amount,note", lambda n: f"{n},north,{n * 37 % 400},plain")
    assert "amount: 0 to 399" in view(text)
    assert "Summary" not in view(text + "900,north,9999\n")


def test_versions_get_no_range_but_decimals_do():
    assert "release:" not in view(table("id,release", lambda n: f"{n},{n % 3}.{1 + n % 7 * 2}"))
    assert "ms: 0.25 to 99.5" in view(table("id,ms", lambda n: f"{n},{n % 100}.{5 if n % 100 > 50 else 25}"))


def test_summary_of_a_table_that_the_client_cut_does_not_claim_all_rows():
    text = table("id,ms", lambda n: f"{n},{n * 37 % 400}") + "\n... [15499 characters truncated] ..."
    assert "Summary of these 900, not of any that the client cut | id: 0 to 899" in view(text)


def test_sentences_that_differ_only_in_numbers_all_stay():
    bodies = [f"Please change the timeout on line {n * 3} to {n * 7 % 90} seconds before merging." for n in range(130)]
    shown = view(json.dumps([{"id": n, "body": body} for n, body in enumerate(bodies)]))
    assert all(body in shown for body in bodies)


def test_field_that_only_failed_records_have_is_counted():
    jobs = [{"id": n, "ms": n * 37 % 900, "fault": {"code": 5} if n % 7 == 3 else None} for n in range(400)]
    assert "fault.code: in 57 rows" in view(json.dumps(jobs))


def test_usual_values_are_counted_beside_many_others():
    text = table("id,status", lambda n: f"{n},{(200, 204, 400 + n % 29)[n % 3]}")
    assert "status: 200 ×300, 204 ×300, others ×300" in view(text)


def test_column_of_long_ids_is_not_the_numbering_of_another_command():
    text = "     1\timport oil\n     2\toil.it()\n" + "".join(f"{n}\t{name}\n" for n, name in enumerate(NAMES, 100_001))
    assert view(text, "cat -n a.py; ./export") == text


def test_read_tool_that_adds_no_numbers_keeps_those_of_the_file():
    text = "\n".join(f"{n}: {'  ' * (n % 2)}{name} and oil it" for n, name in enumerate(NAMES, 1))
    assert Conversation().call("read", {"path": "steps.txt"}, text).text == text
    assert Conversation().call("read", {"filePath": "steps.txt"}, text).text.startswith("<<L1>>\n")


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([{"id": n, "name": name, "kind": "tool"} for n, name in enumerate(NAMES)], indent=2),
        table(" name" + " " * 40 + "| size", lambda n: f" {NAMES[n]:44}| {n}", 30),
        table("total 9", lambda n: f"-rw-r--r-- 1 ann staff {n:5} May  6 08:00 {NAMES[n]}.py", 30),
        table(".", lambda n: f"│   │   ├── {NAMES[n]}.py", 32),
        table("id,first,second", lambda n: f"{n},{NAMES[n % 16] * 4},{NAMES[n % 15] * 4}"),
    ],
    ids=["json", "box", "long listing", "tree", "long summary"],
)
def test_every_mark_is_known_as_ours(text):
    marks = MARK.findall(view(text))
    assert len(marks) > 1
    assert [mark for mark in marks if not OWN_MARK.fullmatch(mark)] == []
