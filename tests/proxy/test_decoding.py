"""Whatever an agent does, and whatever its client forgets, each view gives back its original."""

import difflib
import uuid

from hypothesis import given
from hypothesis import strategies as st

from headroom import Headroom
from tests.proxy.conversation import numbered, source_code
from tests.proxy.decoder import decode, lines_of

PATHS = ["app/index.ts", "lib/index.ts", "main.ts"]
SHARED = [*source_code(14, "shared"), "}", "}", "", "\t\treturn nothing_to_report, None"]
REPORT = [f"checked the {name} package against its rules" for name in "abcdefghijklmnop"]
CLEARED = "[Old tool result content cleared]"
STEPS = ["read", "read", "range", "edit", "write", "cat", "nl", "sed", "both", "list", "diff", "check", "drop", "clear"]


class Session:
    """An agent at work on a few files, behind Headroom."""

    def __init__(self):
        self.headroom = Headroom(profile="lossless", disabled_interceptors=["search", "diffs", "listings", "folders"])
        self.files = {path: [*source_code(20, path[:3]), *SHARED, *source_code(12), *SHARED, ""] for path in PATHS}
        self.committed = dict(self.files)
        self.turns = []

    def take(self, step, path, at):  # noqa: C901
        lines = self.files[path]
        text = "\n".join(lines)
        other = PATHS[at % len(PATHS)]
        match step:
            case "read":
                self.call("Read", {"file_path": path}, numbered(lines, 1, "{}\t"))
            case "range":
                self.call("Read", {"file_path": path, "offset": at}, numbered(lines[at - 1 : at + 29], at, "{}\t"))
            case "edit":
                added = source_code(at % 12, f"new{len(self.turns)}")
                self.files[path] = [*lines[:at], *added, *lines[at + at % 3 :]] if at % 7 else [*lines[:-1], "end"]
                self.call("Edit", {"file_path": path, "new_string": "\n".join(added)}, "Updated.")
            case "write":
                self.call("Write", {"file_path": path, "content": text}, "Created.")
            case "cat":
                self.run(f"cat {path}", text)
            case "nl":
                self.run(f"nl -ba {path}", numbered(lines))
            case "sed":
                self.run(f"sed -n {at},{at + 25}p {path}", "\n".join(lines[at - 1 : at + 25]) + "\n")
            case "both":
                self.run(
                    f"cat -n {path}; echo next; cat {other}", "\n".join([numbered(lines), "next", *self.files[other]])
                )
            case "list":
                names = [f"{n:04}-decision-about-part-{n}.md" for n in range(1, 20)]
                self.run(f"grep -n x {path}; git log -n 1; ls docs", "\n".join(["a1b2c3d Begin", *names]))
            case "diff":
                diff = difflib.unified_diff(self.committed[path], lines, lineterm="", n=at % 15)
                self.run("git diff", "\n".join([f"diff --git a/{path} b/{path}", *diff]))
            case "check":
                self.run("make check", "\n".join([*REPORT[at % 3 :], f"{at % 2} failed"]))
            case "drop":
                del self.turns[: at % 3]
            case "clear" if self.turns:
                self.turns[at % len(self.turns)][3] = CLEARED

    def run(self, command, output):
        self.call("Bash", {"command": command}, output)

    def call(self, tool, arguments, output):
        self.turns.append([uuid.uuid4().hex, tool, arguments, output])

    def request(self):
        """Each turn as the provider gets it."""
        messages = [{"role": "user", "content": "Tidy up."}]
        for id_, tool, arguments, output in self.turns:
            call = {"type": "tool_use", "id": id_, "name": tool, "input": arguments}
            result = {"type": "tool_result", "tool_use_id": id_, "content": output}
            messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
        views = [message["content"][0]["content"] for message in self.headroom.compress(messages)[0][2::2]]
        return [(tool, arguments, view) for (_, tool, arguments, _), view in zip(self.turns, views, strict=True)]

    def check(self):
        """Returns the views."""
        request = self.request()
        for count, turn in enumerate(self.turns, 1):
            assert decode(request[:count]) == lines_of(turn[3])
        return "\n".join(view for _, _, view in request)


@given(st.lists(st.tuples(st.sampled_from(STEPS), st.sampled_from(PATHS), st.integers(1, 45)), min_size=6, max_size=14))
def test_every_view_gives_back_its_original_in_every_later_request(steps):
    session = Session()
    for step in steps:
        session.take(*step)
        session.check()


def test_that_covers_every_form_of_reference():
    session = Session()
    for step in ["read", "read", "edit", "read", "nl", "sed", "check", "check", "check"]:
        session.take(step, "app/index.ts", 11)
    for step in ["edit", "diff", "cat", "edit", "write", "range"]:
        session.take(step, "main.ts", 23)
    views = session.check()
    forms = ["earlier in this output", "in earlier read of", "in unmarked output of", "marked ccr:", "Write of"]
    assert [form for form in [*forms, "without the diff signs", "<<same as L"] if form not in views] == []
