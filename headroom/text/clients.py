"""What a call does, so that the pipeline sees the same thing from every client."""

import functools
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from headroom.keys import digest
from headroom.text import shell
from headroom.text.tools import CAT_N, GREP_N, GUTTERS, Role, path_in, role_of

ESCAPED_PATCH = "*** Begin Patch\\n"  # as it starts in a string of a script

_COMMAND_FIELDS = ("command", "cmd", "commands")
_RANGE_FIELDS = ("offset", "limit", "view_range", "start_line", "end_line", "startLine", "line_range", "pages")
_LITERAL = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`(?:[^`\\]|\\.)*+`""")
_SCRIPT_COMMAND = re.compile(rf"""\bcmd["']?\s*:\s*({_LITERAL.pattern})""")
_LONGEST_SCRIPT = 20_000
_PATCHED_FILE = re.compile(r"\*\*\* (?:Add|Update) File: ([^\n\\]+)")


@dataclass
class ToolCall:
    id: str
    name: str
    input: Mapping[str, Any]  # the text of a free-form call stands under "input"

    @functools.cached_property
    def key(self) -> str:
        """Changes when the client changes the arguments."""
        return f"{self.id} {digest(json.dumps(self.input, sort_keys=True, default=str))}"


@dataclass(frozen=True, slots=True)
class Action:
    """What a call does, whichever client made it."""

    role: Role
    command: str = ""  # the shell command
    path: str = ""  # the file, where the result is one file's content and nothing else
    searched: str = ""  # the file, where the result is the hits in one file
    ranged: bool = False  # only a part of that file was asked for
    reads: tuple[str, ...] = ()  # every file whose content the result shows
    edits: tuple[str, ...] = ()  # every file that the call is known to change
    gutters: tuple[str, ...] = ()  # the separators of line numbers that the call may have added


def only_reads(tool_name: str) -> bool:
    """Whether nothing in this tool's arguments can end up in a file."""
    return role_of(tool_name) in ("read", "search", "headroom")


def describe(call: ToolCall) -> Action:
    role, arguments = role_of(call.name), call.input
    path = path_in(arguments)
    paths = (path,) if path else ()
    if role == "read" or (role == "edit" and arguments.get("command") == "view"):
        ranged = any(arguments.get(name) is not None for name in _RANGE_FIELDS)
        return Action("read", path=path, ranged=ranged, reads=paths, gutters=GUTTERS.get(call.name, CAT_N))
    if role == "edit":
        return Action(role, edits=paths or _patched(arguments), gutters=CAT_N)
    if role == "shell":
        return _shell_action(_command(arguments), _patched(arguments))
    if role == "search":
        return Action(role, searched=shell.one_file(path), gutters=GREP_N)
    return Action(role, gutters=("→",))


def describe_each(call: ToolCall, outputs: int) -> list[Action]:
    """One action for each output of a call. A script that prints as many as it ran commands prints them in order."""
    commands = _script_commands(call.input) if outputs > 1 and role_of(call.name) == "shell" else []
    return [_shell_action(each, ()) for each in commands] if len(commands) == outputs else [describe(call)] * outputs


def _shell_action(command: str, edits: tuple[str, ...]) -> Action:
    script = shell.parse(command)
    return Action(
        "shell",
        command=command,
        path=script.reads[0] if script.only_reads and len(script.reads) == 1 else "",
        searched=script.searched,
        ranged=script.ranged,
        reads=script.reads,
        edits=edits,
        gutters=(*(("\t",) if script.numbers_lines else ()), *(GREP_N if script.numbers_hits else ())),
    )


def _command(arguments: Mapping[str, Any]) -> str:
    action = arguments.get("action")
    fields = action if isinstance(action, Mapping) else arguments
    for name in _COMMAND_FIELDS:
        value = fields.get(name)
        if isinstance(value, str):
            return value
        if isinstance(value, list):
            words = [str(word) for word in value]
            if len(words) == 3 and words[1] in ("-c", "-lc", "-Command"):
                return words[2]
            return ("\n" if name == "commands" else " ").join(words)
    return "\n".join(_script_commands(fields))


def _script_commands(arguments: Mapping[str, Any]) -> list[str]:
    """Codex's `exec` takes JavaScript that calls tools.exec_command({cmd: ...})."""
    script = "\n".join(value for value in arguments.values() if isinstance(value, str))
    literals = _SCRIPT_COMMAND.findall(script)
    if not literals and "exec_command" in script:  # the commands stand in a list or a variable
        literals = [literal for literal in _LITERAL.findall(script[:_LONGEST_SCRIPT]) if " " in literal]
    return list(map(_js_string, literals))


def patches_in(script: str) -> str:
    """The patches that stand in a script's strings, without their escapes."""
    return "\n".join(_js_string(each) for each in _LITERAL.findall(script) if each.startswith(ESCAPED_PATCH, 1))


def _js_string(literal: str) -> str:
    try:
        return str(json.loads(literal))
    except ValueError:
        return literal[1:-1].replace("\\n", "\n")


def _patched(arguments: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(path for value in arguments.values() for path in _PATCHED_FILE.findall(str(value)))
