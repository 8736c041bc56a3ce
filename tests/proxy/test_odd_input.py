"""Whatever a call's arguments and its result hold, nothing fails, and nothing takes long."""

import time

from hypothesis import example, given, settings
from hypothesis import strategies as st

from headroom.ccr import retrieval
from headroom.proxy.interceptors import interceptor_failure_counts
from tests.proxy.conversation import Conversation, source_code

SECONDS = 2  # of CPU time for one call of up to 100 KB, which takes a few tenths at worst
LONGEST = 100_000

SHELL = ["cat ", "-n ", "a.py ", "|", "&&", ";", "$(", "${", "(", "<<E ", ">", "'", '"', "`", "\\", "bash -c ", "{𱡀"]
SCRIPT = ["tools.exec_command({", "cmd: ", '\\"', "tools.mcp__a__read(", "*** Add File: ", "https://", "/raw/"]
OUTPUT = ["1\t", "2\t", "@@ ", "+", "<<L3>>", "{", '"output":', "Output: ", "<a>", "</a>", "<untrusted>", "--- END A"]
OTHER = ["\ud800", "\0", "\n", "\r\n", " " * 80, "a/b/c/", "9 lines truncated", "\n".join(source_code(9))]
PIECES = st.lists(st.sampled_from([*SHELL, *SCRIPT, *OUTPUT, *OTHER]), max_size=6).map("".join)
# A start, and then something many times over: that is what makes a pattern or a parser slow.
TEXTS = st.builds(
    lambda start, unit, times: (start + unit * times)[:LONGEST], PIECES, PIECES, st.sampled_from([1, 3, 150, 20_000])
)
ARGUMENTS = st.dictionaries(
    st.sampled_from(["command", "cmd", "input", "file_path", "content", "offset", "action", "url"]),
    TEXTS | st.recursive(st.none() | st.integers() | PIECES, st.lists, max_leaves=3),
    max_size=2,
)
TOOLS = st.sampled_from(["Bash", "exec", "Read", "Write", "Grep", "mcp__files__read_file", ""])


@given(TOOLS, ARGUMENTS, TEXTS)
@example("exec", {"input": 'tools.exec_command({cmd, note: "' + 'say \\"a b\\" ' * 7_000}, "done")
@example("Bash", {"command": "a|" * 4_000}, "done")
def test_odd_calls_and_results_fail_nothing(tool, arguments, text):
    conversation = Conversation()
    for _ in range(2):
        start = time.process_time()
        conversation.call(tool, arguments, text)
        retrieval.answer(text, "0" * 16, query="combine a")
        if settings.get_current_profile_name() == "fuzz":
            assert time.process_time() - start < SECONDS
    assert interceptor_failure_counts() == {}
