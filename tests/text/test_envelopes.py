import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headroom.text.envelopes import cut_by_client, unwrap, unwrap_each

BODY = 'first "line"\n\tsecond line'
CODEX = "Chunk ID: 0a1b2c\nWall time: 0.5 seconds\nProcess exited with code {}\nOriginal token count: 9\nOutput:\n"


def wrapped(body, code=0):
    return json.dumps({"chunk_id": "0a1b2c", "exit_code": code, "output": body}, separators=(",", ":"))


@pytest.mark.parametrize(
    ("head", "tail", "failed"),
    [
        ("", "", False),
        ("Exit code 2\n", "", True),
        ("", "\n<system-reminder>\nMind the gap.\n</system-reminder>\n", False),
        (CODEX.format(0), "", False),
        ("Command: /bin/sh -c 'one\ntwo'\n" + CODEX.format(1), "", True),
        ("Output: ", "\nProcess Group PGID: 41", False),
        ("<untrusted_context>\nOutput: ", "\nExit Code: 3\nProcess Group PGID: 41\n</untrusted_context>", True),
        ('<untrusted_context source="shell_remote">\nOutput: ', "\n</untrusted_context>", False),
        ("<path>/a.py</path>\n<type>file</type>\n<content>\n", "\n(End of file - total 2 lines)\n</content>", False),
        ("", "\n<shellId: 4 completed with exit code 1>", True),
        ("", "\n[12 more lines in file. Use offset=3 to continue]", False),
        ("OBSERVATION:\nHere's the result of running `cat -n` on /a.py:\n", "", False),
    ],
)
def test_each_clients_envelope_comes_off_and_goes_back(head, tail, failed):
    envelope = unwrap(head + BODY + tail)
    assert (envelope.body, envelope.failed) == (BODY, failed)
    assert envelope.wrap("view") == f"{head}view{tail}"


def test_json_wrapper_stays_valid_around_a_view():
    envelope = unwrap(wrapped(BODY, code=1))
    assert (envelope.body, envelope.failed) == (BODY, True)
    assert json.loads(envelope.wrap('a "view"\n')) == {"chunk_id": "0a1b2c", "exit_code": 1, "output": 'a "view"\n'}


def test_each_of_several_wrappers_has_its_own_body():
    text = f"Script completed\nWall time 0.1 seconds\nOutput:\n{wrapped('one')}\n{wrapped('two', 1)}\n"
    assert [(part.body, part.failed) for part in unwrap_each(text)][1:] == [("two", True)]
    assert "".join(part.wrap(part.body) for part in unwrap_each(text)) == text


@pytest.mark.parametrize(
    "text",
    [wrapped(BODY)[:-9], '{"id":1,"output":"not from a shell"}', "a fixture\n" * 200 + wrapped("quoted"), "Output: 5"],
)
def test_text_that_only_resembles_an_envelope_is_all_body(text):
    assert unwrap(text).body == text


@pytest.mark.parametrize("more", [{}, {"structuredContent": {"log": [BODY * 50]}, "isError": True}])
def test_mcp_result_printed_whole_is_unwrapped(more):
    result = {"content": [{"type": "text", "text": BODY * 50}], **more}
    envelope = unwrap(json.dumps(result, separators=(",", ":")))
    assert (envelope.body, envelope.failed) == (BODY * 50, bool(more))
    assert json.loads(envelope.wrap("view")) == result | {"content": [{"type": "text", "text": "view"}]}


BLOCKS = [{"type": "text", "text": BODY * 50}]


@pytest.mark.parametrize(
    "result",
    [
        BLOCKS,
        {"_meta": {"page": 1}, "content": BLOCKS},
        {"content": BLOCKS, "structuredContent": {"result": BODY * 50}},
    ],
)
def test_other_forms_of_an_mcp_result_are_unwrapped_and_so_is_a_second_copy_of_its_text(result):
    text = json.dumps(result)
    parts = unwrap_each(text)
    assert {part.body for part in parts} == {BODY * 50}
    assert "".join(part.wrap("view") for part in parts) == text.replace(json.dumps(BODY * 50), '"view"')


@pytest.mark.parametrize(
    ("text", "was_cut"),
    [
        ("a\n... [15499 characters truncated] ...\nb", True),
        ("fetch.g…812 tokens truncated…o:12", True),
        ("Output too large. Showing first 8,000 and last 32,000 characters.", True),
        ("...output truncated...", True),
        ("IMPORTANT: The file content has been truncated.", True),
        ("(Results are truncated. Consider using a more specific path or pattern.)", True),
        ("a<response clipped>", True),
        ("a\n[... omitted 744 of 1,000 lines ...]\nb", True),
        ("a\n[Showing lines 1401-2000 of 2000. Full output: /tmp/bash-1.log]", True),
        ("a\n<output too long - dropped 812 lines from the middle>\nb", True),
        ("a\n... [Tool output collapsed from previous turn: 18211 bytes omitted to conserve memory] ...", True),
        ("a\n... +812 lines (truncated)", True),
        ("a\n8123 characters elided\nb", True),
        ("<<12 lines omitted>>\n<<output truncated>>", True),
        ("if (truncated) return;", False),
        ("<<12 lines omitted>>", False),
        ("<<12 lines omitted>>\nten chars.\n<<12 lines omitted>>", False),
        ("truncated := TruncateAt(lines, id)", False),
        ("<<12 lines omitted: noise>>", False),
    ],
)
def test_clients_say_when_they_have_cut_an_output(text, was_cut):
    assert cut_by_client(text) == was_cut


PIECES = ["Exit code 1\n", CODEX.format(0), "Output: ", "\nExit Code: 1", "\n</content>", "\n", wrapped(BODY), "text"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5)).map("".join))
def test_nothing_is_lost_in_unwrapping(text):
    assert "".join(part.wrap(part.body) for part in unwrap_each(text)) == text
