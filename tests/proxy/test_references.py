import json
import shlex

import pytest

from headroom.ccr.results import decision_of
from headroom.proxy import index
from tests.proxy.conversation import Conversation, source_code

CODE = source_code(120)
REPORT = [f"checked module {name} against its golden output" for name in "abcdefghijkl"]


@pytest.fixture
def conversation():
    return Conversation()


def marks(shown):
    return [line for line in shown.text.split("\n") if "same as " in line]


def edit(conversation):
    conversation.call("Edit", {"file_path": "a.py"}, "Updated.")


def test_changed_file_shows_its_changed_lines_in_place(conversation):
    first = conversation.read("src/a.py", CODE)
    edit(conversation)
    shown = conversation.read("src/a.py", [*CODE[:50], "\tfresh = 1", *CODE[50:]])
    assert shown.text.split("\n")[:-1] == [
        "<<L1-50 same as in earlier read of a.py>>",
        "<<L51>>",
        "\tfresh = 1",
        "<<L52-120 same as L51-119 in earlier read of a.py>>",
        "<<L121>>",
        CODE[-1],
    ]
    assert (shown.decision.refers_to, shown.decision.omits) == ((first.key,), False)


def test_file_just_written_is_found_by_its_first_line(conversation):
    conversation.call("Write", {"file_path": "a.py", "content": "\n".join(CODE)}, "Created.")
    shown = conversation.run("sed -n 10,40p a.py", "\n".join(CODE[9:40]))
    assert shown.text.split("\n")[:-1] == [CODE[9], "<<29 lines same as in earlier Write of a.py>>", CODE[39]]
    assert shown.decision.refers_to == (conversation.history.entries[0].key,)


def test_file_that_a_patch_added_is_found_without_its_signs(conversation):
    patch = "\n".join(["*** Begin Patch", "*** Add File: a.py", *(f"+{line}" for line in CODE), "*** End Patch"])
    conversation.call("apply_patch", {"input": patch}, "Success.")
    shown = conversation.run("cat a.py", "\n".join(CODE))
    assert marks(shown) == ["<<118 lines same as in earlier apply_patch of a.py, without the diff signs>>"]


@pytest.mark.parametrize("verdict", ["1 failed", "0 failed"])
def test_repeated_run_keeps_its_verdict(conversation, verdict):
    conversation.run("mkdir -p out && make check", "\n".join([*REPORT, "1 failed"]))
    lines = conversation.run("make check", "\n".join([*REPORT, verdict])).text.split("\n")
    assert lines[:-1] == [REPORT[0], "<<11 lines same as in earlier output of mkdir -p out && make check>>", verdict]


def test_timing_that_changed_stays(conversation):
    for time in (14, 9400):
        edit(conversation)
        shown = conversation.run("./probe", "\n".join([*REPORT, f"GET /ledger 200 in {time}ms", "done"]))
    assert marks(shown) and "9400ms" in shown.text and not shown.decision.omits


@pytest.mark.parametrize(("before", "after"), [("\n", ""), ("", "\n")])
def test_final_line_break_counts(conversation, before, after):
    conversation.run("cat a.py", "\n".join(CODE) + before)
    shown = conversation.run("cat ./a.py", "\n".join(CODE) + after)
    assert marks(shown) and f"{CODE[-1]}{after}\n<<ccr:" in shown.text


@pytest.mark.parametrize(
    ("command", "text", "name"),
    [
        ("cat a.py", "\n".join(CODE), "read of a.py"),
        ("gh pr view", json.dumps(" ".join(REPORT)), "output of gh pr view"),
    ],
)
def test_equal_file_or_long_line_is_one_mark(conversation, command, text, name):
    conversation.run(command, text)
    assert conversation.run(command, text).text.split("\n")[:-1] == [f"<<same as all of earlier {name}>>"]


def test_a_few_lines_are_no_passage(conversation):
    conversation.read("a.py", CODE)
    assert not marks(conversation.read("b.py", [*source_code(20, "other"), *CODE[:3], *source_code(20, "more")]))


def test_no_reference_leads_into_an_edit_or_search_hits(conversation):
    conversation.call("Edit", {"file_path": "a.py", "new_string": "\n".join(CODE)}, "\n".join(CODE))
    hits = "\n".join(f"{n}:{line}" for n, line in enumerate(CODE[:30], 1))
    later = [conversation.read("a.py", CODE), *(conversation.run(f"grep -n {word} a.py", hits) for word in "xy")]
    assert not any(map(marks, later))


def test_added_lines_of_a_new_diff_stay(conversation):
    conversation.read("a.py", CODE)
    assert not marks(conversation.run("git diff", "\n".join(["@@ -0,0 +1,120 @@", *("+" + line for line in CODE)])))


def test_versions_of_a_file_are_named_by_marker(conversation):
    versions = [source_code(60, seed) for seed in ("old", "middle", "new")]
    shown = [conversation.read("a.py", lines) for lines in versions]
    for first, (version, view) in enumerate(zip(versions, shown, strict=True), 30):
        expected = f"<<L{first}-59 same as in read of a.py marked ccr:{view.decision.hash[:6]}>>"
        assert marks(conversation.read("a.py", version[first - 1 :], first)) == [expected]


def test_folded_result_still_makes_its_name_ambiguous(conversation):
    folded = conversation.read("a.py", source_code(60, "old"))
    conversation.history.entries.remove(folded)
    kept = conversation.read("a.py", CODE)
    [mark] = marks(conversation.read("a.py", CODE[9:], 10))
    assert mark.endswith(f"marked ccr:{kept.decision.hash[:6]}>>")


def test_third_run_names_the_first_as_the_one_without_a_marker(conversation):
    first, second, third = (conversation.run("make check", "\n".join([*REPORT, f"{n} failed"])) for n in range(3))
    assert marks(third) == ["<<11 lines same as in unmarked output of make check>>"]
    assert third.decision.refers_to == (first.key, second.key)


def test_no_reference_where_no_name_is_sure(conversation):
    conversation.run("make check", "\n".join(REPORT))
    conversation.run("make check", "nothing to do")
    assert not marks(conversation.run("make check", "\n".join(REPORT)))


def test_hunks_never_seem_to_belong_to_the_file_before(conversation):
    def diff(last):
        added = [["+" + line for line in source_code(30, name)] for name in "ab"]
        headers = [[f"diff --git a/{name} b/{name}", "@@ -0,0 +1,31 @@"] for name in "ab"]
        return "\n".join([*headers[0], *added[0], *headers[1], *added[1], last])

    conversation.run("git diff", diff("+old"))
    assert "diff --git a/b b/b" in conversation.run("git diff HEAD", diff("+new")).text.split("\n")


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
    assert json.loads(again.text)["output"].startswith("<<same as all of earlier read of a.py>>")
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


def test_cut_by_the_client_is_never_inside_a_reference(conversation):
    text = "\n".join([*CODE[:60], "... [15499 characters truncated] ...", *CODE[60:]])
    conversation.run("cat a.py", text)
    shown = conversation.run("cat a.py", text)
    assert len(marks(shown)) == 2 and "[15499 characters truncated]" in shown.text


def test_index_is_bounded_and_a_fork_does_not_see_the_other(conversation):
    for n in range(230):
        conversation.run(f"echo {n}", "done")
    fork = Conversation()
    fork.history = conversation.history.copy()
    conversation.read("a.py", CODE)
    assert len(index.of(conversation.history).sources) == 200
    assert not marks(fork.read("a.py", CODE))


def test_view_recorded_with_a_chain_of_references_still_decodes():
    entry = {"text": "<<8 lines same as there>>", "refers_to": ["a", "b"], "hops": 2, "spans": [0, 1, 9]}
    assert (decision_of(entry).text, decision_of(entry).refers_to) == (entry["text"], ("a", "b"))
