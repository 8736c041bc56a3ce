import json
import logging
import re

import pytest

from headroom import tokens
from headroom.config import ConfigError, HeadroomConfig
from headroom.keys import hash_of
from headroom.proxy import limits
from headroom.proxy.history import History, ToolResult
from headroom.proxy.pipeline import Pipeline
from headroom.text.clients import ToolCall
from headroom.transforms.compression_summary import MARKER, NOTATION, OWN_MARK
from headroom.transforms.cuts import SAMPLE
from tests.proxy.conversation import Conversation, source_code
from tests.rig.samples import RARE_LINE, job_log

LOG = job_log(seed=1)


def test_marker_names_the_whole_original_and_the_envelope_stays():
    text = f"Exit code 2\n{LOG}\n<system-reminder>Be careful.</system-reminder>"
    shown = Conversation().run("make", text)
    assert MARKER.search(shown.text)[1] == shown.decision.hash == hash_of(text)
    assert shown.text.startswith("Exit code 2\n") and shown.text.endswith("Be careful.</system-reminder>")
    assert RARE_LINE in shown.text and "only this view is shortened" in shown.text
    assert shown.decision.tokens_before == pytest.approx(tokens.count(text), rel=0.02)
    assert shown.decision.tokens_after == pytest.approx(tokens.count(shown.text), rel=0.05)


def test_plain_string_needs_no_call_and_no_history():
    assert Pipeline(HeadroomConfig()).shorten(ToolResult(ToolCall("", "", {}), LOG), History()).omits


def test_each_output_of_a_script_is_shortened_inside_its_wrapper():
    code = "\n".join(source_code(80))
    script = 'text(await tools.exec_command({cmd: "cat a.py"})); text(await tools.exec_command({cmd: "make"}))'
    text = "\n".join(json.dumps({"exit_code": n, "output": output}) for n, output in enumerate([code, LOG]))
    read, run = map(json.loads, Conversation().call("exec", {"input": script}, text).text.split("\n"))
    assert read["output"].startswith(code)
    assert run["exit_code"] == 1 and RARE_LINE in run["output"] and len(run["output"]) < len(LOG) / 4


def test_source_protects_the_whole_compound_result():
    assert not Conversation().run("cat a.py && make", "\n".join([*source_code(80), LOG])).decision.omits


@pytest.mark.parametrize("tool", ["Skill", "activate_skill", "headroom_retrieve", "mcp__headroom__headroom_compress"])
def test_instructions_and_retrieved_text_go_whole(tool):
    conversation = Conversation()
    assert [conversation.call(tool, {"n": n}, LOG).decision.text for n in range(2)] == [None, None]


def test_view_from_another_proxy_goes_whole():
    view = Conversation().read("a.py", source_code(100)).text
    conversation = Conversation()
    assert [conversation.run(f"make {n}", view).decision.text for n in range(2)] == [None, None]


def test_quoted_marker_is_plain_text_and_ours_comes_first():
    shown = Conversation().run("curl api", json.dumps([{"note": f"<<ccr:{'0' * 16}>>", "n": n} for n in range(300)]))
    assert MARKER.search(shown.text)[1] == shown.decision.hash


@pytest.mark.parametrize(
    "settings", [{"profile": "lossless"}, {"excluded_tools": ["ba*"]}, {"disabled_interceptors": ["logs"]}]
)
def test_settings_keep_a_log_whole(settings):
    assert Conversation(**settings).run("make", LOG).text == LOG


def test_references_and_thinning_have_their_own_switches():
    for off, left in [("references", "line-numbers"), ("line-numbers", "references")]:
        conversation = Conversation(disabled_interceptors=[off])
        conversation.read("a.py", source_code(50))
        assert conversation.read("a.py", source_code(99)).decision.interceptors == (left,)


def test_unknown_interceptor_is_named_with_the_nearest():
    with pytest.raises(ConfigError, match=r"'referenses'.*'references'"):
        Conversation(disabled_interceptors=["referenses"])


def test_nothing_is_cut_where_retrieval_cannot_be_served():
    conversation = Conversation()
    conversation.history.can_retrieve = False
    assert conversation.run("make", LOG).text == LOG


def test_short_output_is_never_cut():
    assert not Conversation(profile="aggressive").run("make", "job done\n" * 100).decision.omits


def test_cut_must_pay_for_the_round_that_it_may_cause():
    small, large = Conversation(), Conversation()
    large.history.size = 5_000_000
    log = job_log(150, seed=2)
    assert small.run("make", log).decision.omits and not large.run("make", log).decision.omits


def test_what_the_model_asks_for_again_after_a_cut_comes_whole():
    conversation = Conversation()
    assert conversation.run("make", LOG).decision.omits
    assert conversation.run("make", LOG).text == LOG


def test_same_command_is_cut_again_after_an_edit_or_with_new_output():
    conversation = Conversation()
    conversation.run("make", LOG)
    conversation.call("Edit", {"file_path": "a.py"}, "Updated.")
    assert conversation.run("make", LOG).decision.omits
    assert conversation.run("make", job_log(seed=3)).decision.omits


@pytest.mark.parametrize(
    ("tool", "arguments", "answer", "is_error"),
    [
        ("Edit", {"file_path": "/repo/a.py"}, "String to replace is absent.", True),
        ("replace", {"file_path": "a.py"}, "Failed to edit, 0 occurrences found.", False),
        ("apply_patch", {"input": "*** Update File: a.py\n"}, "apply_patch verification failed", False),
    ],
)
def test_first_read_after_a_failed_edit_comes_whole(tool, arguments, answer, is_error):
    conversation = Conversation()
    conversation.read("a.py", source_code(80))
    conversation.call(tool, arguments, answer, is_error)
    assert conversation.read("b.py", source_code(80, "other")).decision.text
    assert conversation.read("a.py", source_code(80)).decision.text is None
    assert conversation.read("a.py", source_code(81)).decision.text


def test_read_after_an_edit_that_was_never_tried_shows_what_changed():
    conversation = Conversation()
    conversation.read("a.py", source_code(80))
    conversation.call("Edit", {"file_path": "a.py"}, "File has been modified since read.", is_error=True)
    assert conversation.read("a.py", source_code(81)).decision.refers_to


def test_line_that_changed_since_the_run_before_stays_in_a_cut():
    before = [f"10:00:{n % 60:02} INFO account {n} balance {100 + n * 37 % 800} checked" for n in range(400)]
    after = [line.replace("213 balance 781", "213 balance 718") for line in before]
    conversation = Conversation()
    assert before[213] not in conversation.run("./report", "\n".join(before)).text
    conversation.call("Edit", {"file_path": "a.py"}, "Updated.")
    shown = conversation.run("./report", "\n".join(after))
    assert shown.decision.omits and after[213] in shown.text


def test_edit_to_a_file_named_error_is_no_failure():
    conversation = Conversation()
    conversation.call("Edit", {"file_path": "invalid.py"}, "The file src/invalid.py has been updated.")
    assert conversation.read("invalid.py", source_code(80)).decision.text


def test_outline_fires_once_for_a_path():
    body = [f"    total += weigh(load, {n})" for n in range(12)]
    lines = [line for name in "abcdef" for line in (f"def {name}(load):", *(f"{row} + {name}" for row in body), "")]
    conversation = Conversation(intercept_tool_results=True)
    assert "ast-grep" in conversation.read("a.py", lines).decision.interceptors
    conversation.call("Edit", {"file_path": "a.py"}, "Updated.")
    assert not conversation.read("a.py", lines).decision.omits


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("secret\n" * (limits.LONGEST_RESULT // 7 + 1), "longer than"),
        ("a\n" + "secret" * (limits.LONGEST_LINE // 6 + 1), "a line longer"),
        ('{"secret":' * 5000 + "1" + "}" * 5000, "nested"),
    ],
    ids=["size", "line", "nesting"],
)
def test_past_a_limit_the_result_goes_whole_with_the_reason_logged(text, reason, caplog):
    with caplog.at_level(logging.WARNING):
        assert Conversation().run("make", text).decision.text is None
    assert reason in caplog.text and "secret" not in caplog.text


def test_long_folder_is_stated_once_but_paths_to_open_stay_whole():
    folder = "/var/tmp/build-4f9a1c/workspace/objects/"
    names = ["alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf", "hotel", "india", "juliet"]
    text = "\n".join(f"linked {folder}{name}.o" for name in names)
    legend, *lines, _ = Conversation().run("make", text).text.split("\n")
    assert "\n".join(lines).replace("…/", re.fullmatch(r"<<below, …/ stands for (.*)>>", legend)[1]) == text
    assert Conversation().run("find /var", text.replace("linked ", "")).decision.text is None
    assert Conversation().run("cat build.sh", text).decision.text is None


def test_notation_is_short_and_own_marks_are_told_from_code():
    assert tokens.count(NOTATION) <= 105
    ours = ["<<L7>>", "<<L7-9 same as L1-3 above>>", "<<12 lines omitted: noise>>", "<<same as all of earlier x>>"]
    ours += [SAMPLE, "<<the above is the first of 400 of its kind>>", "<<the same message also at>>"]
    assert all(map(OWN_MARK.fullmatch, ours))
    assert not any(map(OWN_MARK.search, ["cat <<EOF>>out", "a <<2 | b>> 1", "vector<vector<L7>>", "<<name>>"]))


def test_list_of_tasks_that_comes_back_as_json_loses_only_its_form():
    tasks = [{"content": f"Oil hinge {n}", "status": "pending", "priority": "high", "id": str(n)} for n in range(12)]
    shown = Conversation().call("todowrite", {"todos": tasks}, json.dumps(tasks, indent=2))
    assert shown.decision.text and not shown.decision.omits and all(task["content"] in shown.text for task in tasks)
