import json
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headroom.proxy.references.sources import MOST_HOPS
from tests.proxy.rebuild import Conversation, content, rebuilt, source_code

CODE = source_code(120)


@pytest.fixture
def conversation():
    return Conversation()


def marks(shown):
    return [line for line in shown.text.split("\n") if " same as " in line]


def test_changed_file_shows_its_changed_lines_in_place(conversation):
    first = conversation.read("src/a.py", CODE)
    conversation.call("Edit", {"file_path": "src/a.py"}, "Updated.")
    shown = conversation.read("src/a.py", [*CODE[:50], "\tfresh = 1", *CODE[50:]])
    assert shown.text.split("\n")[:-1] == [
        "<<L1-50 same as in earlier read of a.py>>",
        "<<L51>>",
        "\tfresh = 1",
        "<<L52-121 same as L51-120 there>>",
    ]
    assert (shown.decision.refers_to, shown.decision.omits) == ((first.key,), False)


def test_file_just_written_is_found_by_its_first_line(conversation):
    conversation.call("Write", {"file_path": "a.py", "content": "\n".join(CODE)}, "Created.")
    shown = conversation.run("sed -n 10,40p a.py", "\n".join(CODE[9:40]))
    assert shown.text.split("\n")[:-1] == [CODE[9], "<<29 lines same as in earlier Write of a.py>>", CODE[39]]
    assert shown.decision.refers_to == (conversation.history.entries[0].key,)


def test_diff_keeps_its_changes_and_refers_to_its_context(conversation):
    conversation.read("a.py", CODE)
    lines = ["@@ -1,21 +1,21 @@", *(" " + line for line in CODE[:20]), "-" + CODE[20], "+\tfresh = 1"]
    shown = conversation.run("git diff -U20", "\n".join(lines))
    assert shown.text.split("\n")[1:-1] == ["<<20 context lines same as L1-20 in earlier read of a.py>>", *lines[-2:]]


def test_repeated_test_run_keeps_its_new_verdict(conversation):
    report = [f"checked module {name} against its golden output" for name in "abcdefghijkl"]
    conversation.run("make check", "\n".join([*report, "1 failed"]))
    shown = conversation.run("make check", "\n".join([*report, "0 failed"]))
    assert marks(shown) == ["<<12 lines same as start of earlier make check output>>"]
    assert "0 failed" in shown.text


def test_verdict_stays_in_place_even_if_it_is_the_same(conversation):
    report = "\n".join(
        [*(f"checked module {name} against its golden output" for name in "abcdefghijkl"), "1 failed", ""]
    )
    conversation.run("mkdir -p out && make check", report)
    lines = conversation.run("make check -k", report).text.split("\n")
    assert lines[:2] == ["<<12 lines same as start of earlier make check output>>", "1 failed"]


def test_hits_in_a_file_already_read_keep_their_numbers(conversation):
    conversation.read("a.py", CODE)
    shown = conversation.run("grep -n combine a.py", "\n".join(f"{n}:{CODE[n - 1]}" for n in (3, 20, 41, 77, 100)))
    assert marks(shown) == ["<<hits at L3,20,41,77,100 same as in earlier read of a.py>>"]


def test_two_versions_of_a_file_are_told_apart(conversation):
    versions = [source_code(60, seed) for seed in ("old", "middle", "new")]
    shown = [conversation.read("a.py", lines) for lines in versions]
    assert marks(conversation.read("a.py", versions[2][1:], 2)) == ["<<L2-60 same as in previous read of a.py>>"]
    middle = conversation.read("a.py", versions[1][30:], 31)
    assert marks(middle) == [f"<<L31-60 same as in read of a.py marked ccr:{shown[1].decision.hash[:4]}>>"]
    assert marks(conversation.read("a.py", versions[0][31:], 32)) == ["<<L32-60 same as in first read of a.py>>"]


def edited_reads(conversation, times):
    lines, shown = list(CODE), [conversation.read("a.py", CODE)]
    for edit in range(times):
        conversation.call("Edit", {"file_path": "a.py"}, "Updated.")
        lines.insert(10 + 12 * edit, f"\tfresh_{edit} = 1")
        shown.append(conversation.read("a.py", lines))
    return shown


def test_reread_points_at_one_view_and_needs_all_that_it_points_at(conversation):
    first, second, third = edited_reads(conversation, 2)
    assert marks(third) == ["<<L1-22 same as in previous read of a.py>>", "<<L24-122 same as L23-121 there>>"]
    assert (set(third.decision.refers_to), third.decision.hops) == ({first.key, second.key}, 2)


def test_chains_of_references_are_bounded(conversation):
    for shown in edited_reads(conversation, 8):
        assert shown.decision.hops <= MOST_HOPS
        assert rebuilt(shown, conversation.history) == content(shown)


def test_no_chain_leads_behind_a_compaction(conversation):
    edited_reads(conversation, 1)
    conversation.history.visible_from = 2
    assert not marks(conversation.read("a.py", CODE[30:], 32))


def test_short_change_in_a_diff_stays_in_place(conversation):
    conversation.read("a.py", CODE)
    removed = ["-" + line for line in CODE[20:23]]
    lines = ["@@ -1,23 +1,20 @@", *(" " + line for line in CODE[:20]), *removed]
    assert conversation.run("git diff -U20", "\n".join(lines)).text.split("\n")[2:-1] == removed


def test_hunks_never_seem_to_belong_to_the_file_before(conversation):
    def diff(last):
        added = [["+" + line for line in source_code(30, name)] for name in "ab"]
        headers = [[f"diff --git a/{name} b/{name}", "@@ -0,0 +1,31 @@"] for name in "ab"]
        return "\n".join([*headers[0], *added[0], *headers[1], *added[1], last])

    conversation.run("git diff", diff("+old"))
    assert "diff --git a/b b/b" in conversation.run("git diff HEAD", diff("+new")).text.split("\n")


def test_hits_never_seem_to_belong_to_the_file_before(conversation):
    hits = [f"{name}.py:{n}:{line}" for name in "ab" for n, line in enumerate(source_code(8, name), 1)]
    conversation.run("grep -rn combine .", "\n".join(hits))
    shown = conversation.run("grep -rn -e combine -e new .", "\n".join([*hits, "b.py:70:new"]))
    assert marks(shown) and "b.py:" in shown.text.split("\n")


def timed_run(conversation, milliseconds, command="make check"):
    conversation.call("Edit", {"file_path": "a.py"}, "Updated.")
    steps = [f"Checked the {name} package against its rules in {milliseconds}ms." for name in "abcdefghijklmnop"]
    return conversation.run(command, "\n".join([*steps, "All done"]))


def test_run_with_other_timings_says_so_and_is_never_taken_for_exact(conversation):
    timed_run(conversation, 135)
    for _ in range(2):
        shown = timed_run(conversation, 140)
        [mark] = marks(shown)
        assert mark.endswith(", but for timings>>") and shown.decision.omits


@pytest.mark.parametrize(
    ("profile", "request_", "command"),
    [("lossless", "", "make check"), ("balanced", "Why is it slow?", "make check"), ("balanced", "", "make bench")],
)
def test_timings_stay_where_they_may_matter(profile, request_, command):
    conversation = Conversation(profile=profile)
    conversation.history.request = request_
    timed_run(conversation, 135, command)
    assert timed_run(conversation, 140, command).text.count("140ms") == 16


def test_no_reference_to_text_behind_a_compaction(conversation):
    conversation.read("a.py", CODE)
    conversation.history.visible_from = len(conversation.history.entries)
    assert not marks(conversation.read("a.py", CODE))


def test_no_reference_to_what_another_conversation_read(conversation):
    conversation.read("a.py", CODE)
    conversation.read("a.py", CODE[1:], 2)
    assert not marks(Conversation().read("a.py", CODE))


@pytest.mark.parametrize("ability", ["can_refer", "can_retrieve"])
def test_no_reference_where_the_earlier_text_could_be_lost(conversation, ability):
    conversation.read("a.py", CODE)
    setattr(conversation.history, ability, False)
    assert not marks(conversation.read("a.py", CODE))


def test_no_reference_to_lines_that_a_view_left_out(conversation):
    lines = [f"2026-01-02 10:00:{n % 60:02} INFO served request {n * 7919} from the cache" for n in range(400)]
    assert lines[205] not in conversation.run("make serve", "\n".join(lines)).text
    assert lines[205] in conversation.run("sed -n 200,210p serve.log", "\n".join(lines[200:210])).text


def test_read_repeated_after_references_shows_the_lines(conversation):
    conversation.read("a.py", CODE)
    assert marks(conversation.read("a.py", CODE[9:40], 10))
    assert CODE[20] in conversation.read("a.py", CODE[9:40], 10).text


def test_text_to_edit_is_never_left_only_in_escaped_form(conversation):
    wrapper = json.dumps({"exit_code": 0, "output": "\n".join(CODE)})
    conversation.call("exec", {"input": 'tools.exec_command({cmd: "cat a.py"})'}, wrapper)
    again = conversation.call("exec", {"input": 'tools.exec_command({cmd: "head -200 a.py"})'}, wrapper)
    assert json.loads(again.text)["output"].startswith("<<120 lines same as all of earlier read of a.py>>")
    assert not marks(conversation.read("a.py", CODE))


def test_echoed_command_points_at_its_call(conversation):
    command = "python - <<'END'\n" + "\n".join(f"print('step', {n})" for n in range(20)) + "\nEND"
    head = "Chunk ID: 0a1b2c\nWall time: 1.0 seconds\nProcess running with session ID 7\nOutput:\n"
    text = f"Command: /bin/bash -lc {shlex.quote(command)}\n{head}step 0\n"
    first = conversation.call("exec_command", {"cmd": command}, text)
    assert first.text.startswith(f"Command: /bin/bash -lc <<command same as in this call>>\n{head}step 0\n")
    polled = conversation.call("write_stdin", {"session_id": 7}, text)
    assert polled.decision.refers_to == (first.result.call.key,)
    assert Conversation().call("write_stdin", {"session_id": 7}, text).decision.text is None


POOL = [*source_code(30), "}", "}", "\t\treturn nothing_to_report, None"]
SLICES = st.lists(st.tuples(st.integers(0, len(POOL) - 4), st.integers(4, 20)), min_size=1, max_size=4)
STEPS = st.tuples(
    st.sampled_from(["read", "cat", "write", "diff", "grep", "run"]),
    st.sampled_from(["a.py", "b.py"]),
    SLICES,
    st.integers(1, 9),
)


def take(conversation, how, path, slices, first):
    blocks = [POOL[start : start + length] for start, length in slices]
    lines = [line for block in blocks for line in block]
    match how:
        case "read":
            return conversation.read(path, lines, first)
        case "write":
            return conversation.call("Write", {"file_path": path, "content": "\n".join(lines)}, "Created.")
        case "diff":
            signed = [" +-"[(first + n) % 3] + line for n, block in enumerate(blocks) for line in block]
            return conversation.run(f"git diff -U{first}", "\n".join(["@@ -1 +1 @@", *signed]))
        case "grep":
            hits = [f"{number}:{line}" for number, line in enumerate(lines, first)]
            return conversation.run(f"grep -n x {path}", "\n".join(hits[::2]))
    return conversation.run(f"cat {path}" if how == "cat" else f"make {first}", "\n".join(lines))


@given(st.lists(STEPS, min_size=2, max_size=10))
def test_every_original_can_be_rebuilt_from_its_view_and_the_request(steps):
    conversation = Conversation(profile="lossless", disabled_interceptors=["search", "diffs"])
    for step in steps:
        shown = take(conversation, *step)
        assert rebuilt(shown, conversation.history) == content(shown)


@pytest.mark.parametrize(
    "form", ["retrying in {}ms", "expected an answer in {}ms", "Pause({}ms)", "read_timeout\t{}ms"]
)
def test_changed_setting_is_not_taken_for_a_timing(conversation, form):
    steps = [f"step {name} of the nightly job went through" for name in "abcdefgh"]
    for time in (100, 900):
        shown = conversation.run("./job", "\n".join([*steps[:4], form.format(time), *steps[4:]]))
    assert form.format(900) in shown.text and marks(shown)
