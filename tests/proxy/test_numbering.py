import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headroom.text import gutter
from tests.proxy.conversation import Conversation, numbered, source_code
from tests.proxy.decoder import decode, lines_of

GUTTERS = [
    ("Read", {"file_path": "a.py"}, "{}\t"),
    ("Read", {"file_path": "a.py"}, "{:6}→"),
    ("read", {"filePath": "a.py"}, "{}: "),
    ("read", {"filePath": "a.py"}, "{:05}| "),
    ("view", {"path": "a.py"}, "{}. "),
    ("Bash", {"command": "cat -n a.py"}, "{:6}\t"),
    ("exec_command", {"cmd": "nl -ba a.py | sed -n '40,139p'"}, "{:6}\t"),
]


def count_from_marks(view):
    numbers, number = {}, 0
    for line in view.split("\n")[:-1]:
        if mark := re.fullmatch(r"<<L(\d+)>>", line):
            number = int(mark[1])
        else:
            numbers[number] = line
            number += 1
    return numbers


@pytest.mark.parametrize("ending", ["", "\r"])
@pytest.mark.parametrize(("tool", "arguments", "form"), GUTTERS)
def test_source_stays_exact_and_each_line_keeps_its_number(tool, arguments, form, ending):
    lines = [line + ending for line in source_code(100)]
    shown = Conversation().call(tool, arguments, numbered(lines, 40, form))
    assert count_from_marks(shown.text) == dict(enumerate(lines, 40))
    assert (shown.decision.interceptors, shown.decision.omits) == (("line-numbers",), False)


def test_marks_are_near_each_other_and_follow_blank_lines():
    lines = Conversation().read("a.py", source_code(200)).text.split("\n")
    marks = [index for index, line in enumerate(lines) if line.startswith("<<L")]
    assert all(12 < after - before <= 26 and not lines[after - 1] for before, after in pairwise(marks))


@pytest.mark.parametrize(
    ("tool", "arguments", "form"),
    [
        ("Bash", {"command": "cat steps.md"}, "{}. "),
        ("Bash", {"command": "cat ids.py"}, "{}\t"),
        ("read", {"path": "a.py"}, "{}\t"),
        ("Bash", {"command": "cat -n a.py; cat rows.tsv"}, "{}\t"),
        ("Bash", {"command": "git log -n 2; ls docs/adr"}, "{:04}-"),
        ("Bash", {"command": "grep -n todo a.py; ls chapters"}, "{}-"),
        ("Bash", {"command": "grep -n todo *.md"}, "{}-"),
        ("Glob", {"pattern": "*.md"}, "{}-"),
    ],
)
def test_numbers_that_belong_to_the_file_stay(tool, arguments, form):
    text = numbered(source_code(60), 1, form)
    assert "line-numbers" not in Conversation().call(tool, arguments, text).decision.interceptors


@pytest.mark.parametrize("around", [[], ["# Steps", *source_code(9)]])
def test_numbered_list_in_a_file_read_without_a_gutter_stays(around):
    steps = numbered([f"Turn valve {n} to the left." for n in range(60)], 1, "{}. ")
    assert Conversation().call("view", {"path": "a.md"}, "\n".join([*around, steps])).decision.text is None


def test_range_shows_where_numbered_lines_end():
    shown = Conversation().run("nl -ba a.py; make", numbered(source_code(40)) + "\nmake: nothing to be done")
    assert re.findall(r"<<L.*>>", shown.text)[-1] == "<<L19-40>>"


def test_without_retrieval_the_view_explains_itself_and_has_no_marker():
    conversation = Conversation()
    conversation.history.can_retrieve = False
    shown = conversation.read("a.py", source_code(100))
    assert shown.decision.hash is None and "<<ccr:" not in shown.text
    assert "numbers the next line" in shown.text.split("\n")[0]


def test_file_that_holds_marks_like_ours_keeps_its_numbers():
    assert Conversation().read("a.md", [*source_code(60), "<<L7>>"]).decision.text is None


def test_line_numbers_of_a_text_with_notes():
    assert gutter.whole(["note", "9\ta", "10\t\tb", "11", "end"]) == gutter.Run(1, 9, "\t", ["a", "\tb", ""])


LINES = st.sampled_from(["", "}", "\tcall(x)", "12\tlike a gutter", "<<EOF>>", "cout << a >> b", "+ sum", "größe 雪\r"])


@given(st.lists(st.tuples(st.integers(1, 900), st.lists(LINES, min_size=4, max_size=60), st.booleans()), max_size=3))
def test_numbers_and_text_can_be_rebuilt(blocks):
    text = "\n".join(numbered(lines, first) + "\n--- other output" * parted for first, lines, parted in blocks)
    shown = Conversation().run("nl -ba a.py b.py", text)
    assert decode([("Bash", {}, shown.text)]) == lines_of(text)


def test_marks_stand_between_functions_and_not_inside_one():
    body = source_code(5)
    lines = [line for n in range(12) for line in (f"def step_{n}():", *body, "", *body, "")]
    view = Conversation(disabled_interceptors=["references"]).read("a.py", lines).text.split("\n")
    assert all(after.startswith("def ") for line, after in pairwise(view) if line.startswith("<<L"))
