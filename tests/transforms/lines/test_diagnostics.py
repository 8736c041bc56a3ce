import re

import pytest

from tests.transforms.seen import NAMES, rewrites, seen

GCC = "{file}:{line}:5: {text}\n  {line} | {source}\n     |     ^~~~~\n"
RUSTC = "{text}\n --> {file}:{line}:5\n   |\n{line} | {source}\n   | ^ {label}\n\n"


def messages(form, count, source=lambda n: "int spare;", label=lambda n: "here"):
    fields = {"file": "src/shed.c", "text": "warning: unused variable 'spare'"}
    return [form.format(line=n, source=source(n), label=label(n), **fields) for n in range(10, 10 + count)]


@pytest.mark.parametrize("place", ["{}.py:7", "{}.c:7:2", "{}.ts(7,2)", "C:\\src\\{}.cs(7,2)"])
def test_messages_of_one_line_can_be_rebuilt_at_any_size(place):
    lines = [f"{place.format(name)}: error: {'no type' if n % 3 else 'never used'}" for n, name in enumerate(NAMES)]
    [rewrite] = rewrites("\n".join([*lines, "Found 32 errors"]), profile="lossless")
    rebuilt = []
    for line in rewrite.text.split("\n"):
        places = line.removeprefix("<<the same message also at>> ")
        text = rebuilt[-1].partition(": ")[2] if rebuilt else ""
        rebuilt += [line] if places == line else [f"{each}: {text}" for each in places.split(", ")]
    assert not rewrite.omits
    assert sorted(rebuilt) == sorted([*lines, "Found 32 errors"])


@pytest.mark.parametrize("form", [GCC, RUSTC])
def test_a_repeated_message_leaves_a_mark_where_it_stood_and_another_stays(form):
    before, after = messages(form, 50), messages(form, 110)[50:]
    odd = form.format(file="src/shed.c", line=9, text="error: unknown type 'hinge'", source="hinge h;", label="")
    view = seen("".join([*before, odd, *after]))
    assert view.startswith(before[0].rstrip())
    assert re.search(rf"omitted: messages listed above>>\s+{re.escape(odd.rstrip())}\s+<<\d+ lines omitted", view)
    assert all(f"src/shed.c:{line}:5" in view for line in range(10, 120))


def test_different_source_under_one_message_goes_only_from_a_large_result():
    text = "".join(messages(GCC, 100, source=lambda n: f"int spare, {NAMES[n % 32]}, {NAMES[n // 32]};"))
    assert seen(text) == text
    view = seen("".join(messages(GCC, 400, source=lambda n: f"int spare, {NAMES[n % 32]}, {NAMES[n // 32]};")))
    assert view.startswith("<<a sample")
    assert view.count("int spare") == 1


def test_one_message_with_different_explanations_is_not_a_repeat():
    text = "".join(messages(RUSTC, 400, label=lambda n: f"expected {NAMES[n % 32]} of {NAMES[n // 32]}"))
    assert seen(text) == text


def test_a_note_stays_with_its_message():
    text = "".join(f"{name}.py:7: error: bad call\n{name}.py:7: note: expected {name}\n" for name in NAMES)
    assert seen(text) == text


def test_a_log_that_names_its_source_lines_keeps_its_order():
    text = "main.go:12: the door opened\nmain.go:30: the door shut\n" * 20
    assert seen(text) == text
