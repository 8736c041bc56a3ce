import re

import pytest

from headroom import tokens
from headroom.ccr.retrieval import answer
from headroom.config import HeadroomConfig
from headroom.proxy.interceptors import apply_to_messages
from headroom.proxy.interceptors.astgrep import AstGrepReadOutline

GAP = re.compile(r"<<(\d+) lines omitted: (lines \d+-\d+)>>")
BODY = "".join(f"    total = weigh_every_crate(total, shelf_number_{n}, with_great_care)\n" for n in range(12))
SOURCE = "import os\n\n\n" + "\n\n".join(f"def {name}(total):\n{BODY}" for name in ("load", "stack", "ship"))


def numbered(form):
    return "\n".join(form.format(number, line) for number, line in enumerate(SOURCE.splitlines(), 1))


READS = {
    "claude": ("Read", {"file_path": "/w/a.py"}, numbered("{}\t{}") + "\n<system-reminder>\nHi\n</system-reminder>"),
    "claude-arrow": ("Read", {"file_path": "C:\\w\\A.PY"}, numbered("{:6}→{}")),
    "opencode": (
        "read",
        {"filePath": "/w/a.py"},
        f"<path>/w/a.py</path>\n<type>file</type>\n<content>\n{numbered('{}: {}')}\n\n(End of file)\n</content>",
    ),
    "copilot": ("view", {"path": "/w/a.py"}, numbered("{}. {}")),
    "gemini": ("read_file", {"file_path": "a.py"}, SOURCE),
    "codex": ("exec_command", {"cmd": "cat a.py"}, f"Chunk ID: 1\nProcess exited with code 0\nOutput:\n{SOURCE}"),
    "cat-n": ("Bash", {"command": "cat -n a.py"}, numbered("{:6}\t{}")),
    "crlf": ("Read", {"file_path": "a.py"}, numbered("{}\t{}\r")),
}


@pytest.mark.parametrize(("tool", "arguments", "output"), READS.values(), ids=READS)
def test_each_gap_is_filled_exactly_by_retrieving_its_range(tool, arguments, output):
    view = AstGrepReadOutline().transform(tool, arguments, output)
    assert [count for count, _ in GAP.findall(view)] == ["12"] * 3
    assert GAP.findall(view)[0][1] == "lines 5-16"
    rebuilt = GAP.sub(lambda gap: answer(output, "h", lines=gap[2]).partition("\n")[2], view)
    assert rebuilt == output


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Read", {"file_path": "a.py", "offset": 1, "limit": 200}),
        ("view", {"path": "a.py", "view_range": [1, 90]}),
        ("Bash", {"command": "sed -n 1,200p a.py"}),
        ("Read", {"file_path": "a.cobol"}),
        ("Edit", {"file_path": "a.py"}),
        ("Read", {}),
    ],
)
def test_only_a_whole_read_of_a_known_language_is_outlined(tool, arguments):
    assert not AstGrepReadOutline().matches(tool, arguments, SOURCE)
    assert AstGrepReadOutline().transform(tool, arguments, SOURCE) is None


def test_least_size_comes_from_the_environment(monkeypatch):
    monkeypatch.setenv("HEADROOM_INTERCEPT_READ_MIN_CHARS", str(len(SOURCE)))
    assert not AstGrepReadOutline().matches("Read", {"file_path": "a.py"}, SOURCE)
    assert AstGrepReadOutline().matches("Read", {"file_path": "a.py"}, SOURCE + "\n")


def test_body_that_the_request_names_stays():
    view = AstGrepReadOutline().transform("Read", {"file_path": "a.py"}, SOURCE, request="Why is stack() slow?")
    assert f"def stack(total):\n{BODY}" in view
    assert len(GAP.findall(view)) == 2


def results(paths, config, frozen=0, request="Look around."):
    messages = [{"role": "user", "content": request}]
    for number, path in enumerate(paths):
        call = {"type": "tool_use", "id": f"t{number}", "name": "Read", "input": {"file_path": path}}
        result = {"type": "tool_result", "tool_use_id": f"t{number}", "content": SOURCE}
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    done = apply_to_messages(messages, tokens.O200k(), frozen, config=config)
    return [message["content"][0]["content"] for message in done.messages[2::2]]


def test_second_read_of_a_path_comes_whole():
    first, again, other = results(["a.py", "./a.py", "b.py"], HeadroomConfig(intercept_tool_results=True))
    assert GAP.search(first)
    assert again == SOURCE
    assert GAP.search(other)


def test_read_in_the_frozen_prefix_counts_as_the_first():
    assert results(["a.py", "a.py"], HeadroomConfig(profile="aggressive"), frozen=3) == [SOURCE, SOURCE]


def test_users_request_reaches_the_outline():
    [view] = results(["a.py"], HeadroomConfig(intercept_tool_results=True), request="Speed up stack.")
    assert f"def stack(total):\n{BODY}" in view
    assert len(GAP.findall(view)) == 2


def test_source_is_not_outlined_by_default():
    assert results(["a.py"], HeadroomConfig()) == [SOURCE]
