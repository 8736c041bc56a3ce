"""What clients put around a tool's output: status headers, JSON objects, closing notes and reminders."""

import functools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

# Exit code 2, or Wall time: 0.5 seconds and then Output:
_HEADS = re.compile(
    r"""
    (?:OBSERVATION:\r?\n)?                                                        # SWE-agent
    (?:<untrusted_context(?:\ [^>\n]{0,2000})?>\n)?                               # Gemini CLI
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
# Exit Code: 3, or (End of file - total 2 lines)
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
_TAIL_LINES = 12
_TAIL_LINE_CHARS = 400
_REMINDER = "<system-reminder>"
_REMINDER_END = "</system-reminder>"
_GEMINI_OUTPUT = "Output: "

# "exit_code": 0,
_FIELD = r'"\w{1,40}+": ?(?:"(?:[^"\\\n]{1,1000}+|\\.){0,80}+"|[\w.+-]{1,40}+),\s{0,20}+'
# {"chunk_id":"0a1b2c","exit_code":0,"output":   or, in an MCP result,   {"type":"text","text":
_JSON_OPENING = re.compile(rf'\{{\s{{0,20}}(?:(?!"output"|"text"){_FIELD}){{0,12}}+"(?P<key>output|text)": ?(?=")')
# {"content":[, perhaps after "_meta", or its list of blocks alone: [{"type":"text",
_MCP_RESULT = re.compile(
    r"""\s{0,20}(?: \{\s{0,20} (?:"(?:_meta|isError)":.{1,2000}?,\s{0,20})? "content":\ ?\[
                  | \[\s{0,20}\{\s{0,20}"type":\ ?"text", )""",
    re.VERBOSE | re.DOTALL,
)
# }],"structuredContent":{"result":
_MCP_REPEAT = re.compile(r'[^\[]{0,200}?"structuredContent": ?\{\s{0,20}"\w{1,40}": ?')
_SHELL_FIELDS = ('"chunk_id"', '"exit_code"', '"wall_time_seconds"')
_FIELDS_REACH = 400  # characters
_LEAST_SHARE = 0.3  # of a text, that its outputs make up; an MCP result can hold its own twice
_LONGEST_JSON = 2_000_000
_MOST_OUTPUTS = 64
# Exit code 2, "exit_code":1, Process exited with code 1 or "isError":true
_FAILURE = re.compile(r'(?i)(?:exit[ _]code|exited with code)"?:? ?-?[1-9]|"isError": ?true')

_CUT = re.compile(
    r"""
      \d\ \w+\ (?:truncated|omitted|elided)(?![:>])     # 15499 characters truncated, but not a gap of ours
    | \[[.\ ]*+(?:truncated|omitted\ \d)                # [truncated], [... omitted 744 of 1,000 lines ...]
    | (?:\.\.\.|…|lines)\ ?\(truncated\)                # ... (truncated)
    | truncated\ output | \.\ Full\ output:             # [Showing lines 9-20 of 20. Full output: /tmp/a.log]
    | (?:output|content|response|results?|observation)(?:\ \w+){0,2}\ (?:truncated|too\ l(?:arge|ong)|clipped|capped)
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Quicker to find than the pattern
_CUT_WORDS = ("runcated", "RUNCATED", " omitted", " elided", " too l", "clipped", "capped", "Full output")
_CUT_REACH = 40  # characters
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
        fields = (self.head[-_FIELDS_REACH:], self.tail[:_FIELDS_REACH], self.tail[-_FIELDS_REACH:])
        return any(map(_FAILURE.search, fields))


def cut_by_client(text: str) -> bool:
    """Whether a client says that it has left out part of this output, which no retrieval can then bring back."""
    return _has_cuts(text.rstrip())


@functools.lru_cache(maxsize=1)  # a compressor asks, and then the marker's notice
def _has_cuts(text: str) -> bool:
    return any(True for _ in _cuts(text))


def lines_of_cuts(text: str) -> Iterator[int]:
    """The indexes of the lines in which a client says so."""
    line = counted = 0
    for at in sorted(_cuts(text)):
        line += text.count("\n", counted, at)
        counted = at
        yield line


def _cuts(text: str) -> Iterator[int]:
    for word in _CUT_WORDS:
        at = -1
        while (at := text.find(word, at + 1)) >= 0:
            is_our_gap = text.startswith(" omitted>>", at)
            if not is_our_gap and _CUT.search(text, max(0, at - _CUT_REACH), at + _CUT_REACH):
                yield at


def unwrap(text: str) -> Envelope:
    """The tool's own output, and the way to put a view in its place."""
    first, *others = unwrap_each(text)
    return _plain(text) if others else first


@functools.lru_cache(maxsize=2)  # a new result and the one of the run before are each unwrapped several times
def unwrap_each(text: str) -> Sequence[Envelope]:
    """One envelope for each output in the text: a script can print several in JSON. They join to the text."""
    plain = _plain(text)
    if len(text) > _LONGEST_JSON:
        return [plain]
    found: list[Envelope] = []
    done = 0
    for start, end, body in islice(_json_outputs(text, is_mcp=bool(_MCP_RESULT.match(plain.body))), _MOST_OUTPUTS):
        found.append(Envelope(text[done:start], body, "", escaped=True))
        done = end
    # Text that only quotes an output among other things, such as a file of fixtures, is not wrapped.
    expected = _LEAST_SHARE * (len(plain.body) - _FIELDS_REACH * len(found))
    if not found or sum(len(envelope.body) for envelope in found) < expected:
        return [plain]
    return [*found[:-1], replace(found[-1], tail=text[done:])]


def _json_outputs(text: str, is_mcp: bool) -> Iterator[tuple[int, int, str]]:
    """Where each string that holds an output starts and ends, inside its quotes, and what it says."""
    if not is_mcp and '"output"' not in text:
        return
    end = 0
    while opening := _JSON_OPENING.search(text, end):
        try:
            body, end = _DECODER.raw_decode(text, opening.end())
        except ValueError:  # the client cut it short
            return
        fields = opening[0] + text[end : end + _FIELDS_REACH].partition("\n{")[0]
        is_shell_output = opening["key"] == "output" and any(name in fields for name in _SHELL_FIELDS)
        if is_shell_output or (is_mcp and opening["key"] == "text"):
            yield opening.end() + 1, end - 1, body
        # An MCP result often gives the same text again: "structuredContent":{"result":"..."}
        if is_mcp and (again := _MCP_REPEAT.match(text, end)):
            literal = text[opening.end() : end]
            if text.startswith(literal, again.end()):
                end = again.end() + len(literal)
                yield again.end() + 1, end - 1, body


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
        elif line.startswith("</") and text.find(f"<{line[2:-1]}", 0, start) < 0:
            break  # it closes something in the output itself
        elif _TAIL_LINE.fullmatch(line):
            end = newline
        elif line:
            break
        cursor = newline
    return end
