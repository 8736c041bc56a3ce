"""What clients put around a tool's output: status headers, JSON wrappers, closing notes and reminders."""

import json
import re
from dataclasses import dataclass, replace

_HEADS = re.compile(
    r"""
    (?:OBSERVATION:\r?\n)?                                                        # SWE-agent
    (?:<untrusted_context>\n)?                                                    # Gemini CLI
    (?:
        (?:Command:\ (?s:.{0,20000}?)\n(?=Chunk\ ID:\ |Directory:\ ))?            # Codex and Gemini CLI
        (?:(?:Chunk\ ID|Wall\ time|Process\ |Original\ token|Exit\ code:|Script\ |Total\ output|Directory:)
           .{0,300}\n){1,8}
        Output:(?:\n|\ |\Z)
      | Exit\ code\ -?\d+\n                                                       # Claude Code
      | <path>.{0,4000}</path>\n<type>\w+</type>\n<content>\n? | <file>\n         # opencode
      | Here's\ the\ result\ of\ running\ `cat\ -n`\ on\ .{0,4000}\n              # SWE-agent
    )?
    """,
    re.VERBOSE,
)
_TAIL_LINE = re.compile(
    r"""
      </untrusted_context> | Process\ Group\ PGID:.* | Exit\ Code:.* | Signal:.*  # Gemini CLI
    | Background\ PIDs:.* | Error:\ \(none\)
    | </content> | </file> | \((?:End\ of\ file|Showing\ lines|File\ has\ more|Output\ capped).*\)  # opencode
    | <(?:shellId:\ .*|exited)\ with\ exit\ code\ -?\d+>                          # Copilot
    | \[(?:\d+\ more\ lines\ in\ file|Showing\ (?:lines|results)).*\] | Command\ exited\ with\ code\ \d+  # pi
    """,
    re.VERBOSE,
)
_TAIL_LINES, _TAIL_LINE_CHARS = 12, 400
_REMINDER, _REMINDER_END = "<system-reminder>", "</system-reminder>"
_GEMINI_OUTPUT = "Output: "
_FIELD = r'"\w{1,40}+": ?(?:"(?:[^"\\\n]{1,1000}+|\\.){0,80}+"|[\w.+-]{1,40}+),\s{0,20}+'
_WRAPPER = re.compile(rf'\{{\s{{0,20}}(?:(?!"output"){_FIELD}){{0,12}}+"output": ?(?=")')
_WRAPPER_FIELD = re.compile(r'"(?:chunk_id|exit_code|wall_time_seconds)"')
_WRAPPER_REACH = 400
_LONGEST_WRAPPED, _MOST_WRAPPERS = 2_000_000, 64
_FAILURE = re.compile(r'(?i)(?:exit[ _]code|exited with code)"?:? ?-?[1-9]')
# [15499 characters truncated], ...output truncated..., Output too large (31KB) or <response clipped>
_CUT_WORDS = ("truncated", "TRUNCATED", "Truncated", "too large", "clipped", "capped")
_CUT_SUBJECT = re.compile(r"(?i)output|content|response|result|char|line|token|byte|\[truncated")
_CUT_REACH = 30  # characters between those two words
_MOST_CUT_WORDS = 50
_DECODER = json.JSONDecoder(strict=False)


@dataclass(frozen=True, slots=True)
class Envelope:
    head: str
    body: str
    tail: str
    escaped: bool = False  # the body stood in a JSON string

    def wrap(self, view: str) -> str:
        return self.head + (json.dumps(view, ensure_ascii=False)[1:-1] if self.escaped else view) + self.tail

    @property
    def failed(self) -> bool:
        """Whether the envelope gives an exit status other than zero."""
        return bool(_FAILURE.search(self.head[-_WRAPPER_REACH:]) or _FAILURE.search(self.tail[:_WRAPPER_REACH]))


def cut_by_client(text: str) -> bool:
    """Whether a client says that it has left out part of this output, which no retrieval can then bring back."""
    for word in _CUT_WORDS:
        at = -1
        for _ in range(_MOST_CUT_WORDS):
            at = text.find(word, at + 1)
            if at < 0:
                break
            if _CUT_SUBJECT.search(text, max(0, at - _CUT_REACH), at + _CUT_REACH):
                return True
        else:
            return True  # unsure, so nothing is promised
    return False


def unwrap(text: str) -> Envelope:
    """The tool's own output, and the way to put a view in its place."""
    first, *others = unwrap_each(text)
    return _plain(text) if others else first


def unwrap_each(text: str) -> list[Envelope]:
    """One envelope for each output in the text: a script can print several JSON wrappers. They join to the text."""
    plain = _plain(text)
    found: list[Envelope] = []
    done = position = 0
    while (
        len(text) <= _LONGEST_WRAPPED and len(found) < _MOST_WRAPPERS and (opening := _WRAPPER.search(text, position))
    ):
        position = opening.end()
        try:
            body, end = _DECODER.raw_decode(text, position)
        except ValueError:  # the client cut the wrapper short
            break
        if _WRAPPER_FIELD.search(opening[0] + text[end : end + _WRAPPER_REACH].partition("\n{")[0]):
            found.append(Envelope(text[done : position + 1], body, "", escaped=True))
            done = end - 1
        position = end
    # Text that only quotes a wrapper among other things, such as a file of fixtures, is not wrapped.
    if not found or 2 * sum(len(envelope.body) for envelope in found) < len(plain.body) - _WRAPPER_REACH * len(found):
        return [plain]
    return [*found[:-1], replace(found[-1], tail=text[done:])]


def _plain(text: str) -> Envelope:
    head = _HEADS.match(text)
    start = head.end() if head else 0
    end = _tail_start(text, start)
    if text.startswith(_GEMINI_OUTPUT, start) and end < len(text):
        start += len(_GEMINI_OUTPUT)
    return Envelope(text[:start], text[start:end], text[max(start, end) :])


def _tail_start(text: str, start: int) -> int:
    end = cursor = len(text)
    for _ in range(_TAIL_LINES):
        newline = text.rfind("\n", max(start, cursor - _TAIL_LINE_CHARS), cursor)
        if newline < 0:
            break
        line = text[newline + 1 : cursor]
        if line.endswith(_REMINDER_END) and (opening := text.rfind("\n" + _REMINDER, start, cursor)) >= 0:
            end = newline = opening
        elif _TAIL_LINE.fullmatch(line):
            end = newline
        elif line:
            break
        cursor = newline
    return end
