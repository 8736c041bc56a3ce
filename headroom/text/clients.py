"""What a call does, so that every other part sees the same thing from every client."""

import functools
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from headroom.keys import digest
from headroom.text import gutter, shell, tools
from headroom.text.tools import Role

_COMMAND_FIELDS = ("command", "cmd", "commands")
_RANGE_FIELDS = ("offset", "limit", "view_range", "start_line", "end_line", "startLine", "line_range", "pages")
_INSTRUCTION_FILES = ("SKILL.md", "AGENTS.md")  # which Codex, having no tool for them, reads like any other

# "a \"b\"", 'a' or `a`. One that is never closed runs to the end, so no quote inside it is tried again.
_LITERAL = re.compile(r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|`(?:[^`\\]|\\.)*+`?""", re.DOTALL)
# cmd: "make test"
_SCRIPT_COMMAND = re.compile(rf"""\bcmd["']?\s*+:\s*+({_LITERAL.pattern})""", re.DOTALL)
# tools.mcp__docs__read_page(
_SCRIPT_TOOL = re.compile(r"\btools\.(mcp__\w{1,200})\(")
# *** Update File: src/a.py
_PATCHED_FILE = re.compile(r"\*\*\* (?:Add|Update) File: ([^\n\\]+)")
# https://raw.githubusercontent.com/o/r/main/a.py or https://host/o/r/raw/main/a.py
_RAW_URL = re.compile(r"""https?://(?:raw\.|[^\s'"]{1,300}/raw/)[^\s'"?]+""")
_URL_REACH = 2_000  # characters of a command


@dataclass(frozen=True, slots=True)
class Action:
    """What a call does, whichever client made it."""

    role: Role = "other"
    command: str = ""  # the shell command
    program: str = ""  # the first program in it that prints, with its subcommand
    path: str = ""  # the file, where the result is one file's content and nothing else
    searched: str = ""  # the file, where the result is the hits in one file
    ranged: bool = False  # only a part of that file was asked for
    reads: tuple[str, ...] = ()  # every file whose content the result shows
    files: tuple[str, ...] = ()  # those too that it may show, in part or changed; a name may be a glob or a variable
    edits: tuple[str, ...] = ()  # every file that the call is known to change
    searches: bool = False  # in files, as opposed to filtering another program's output
    numbers_hits: bool = False  # all that it prints are hits, each with its line's number
    only_searches: bool = False
    gutters: tuple[gutter.Gutter, ...] = ()  # the line numbers that the call may have added


@dataclass
class ToolCall:
    id: str
    name: str
    input: Mapping[str, Any]  # the text of a free-form call stands under "input"

    @functools.cached_property
    def key(self) -> str:
        """Changes when the client changes the arguments."""
        return f"{self.id} {digest(json.dumps(self.input, sort_keys=True, default=str))}"

    @functools.cached_property
    def _action(self) -> Action:
        return action_of(self.name, self.input)


def only_reads(tool_name: str) -> bool:
    """Whether nothing in this tool's arguments can end up in a file."""
    return tools.role_of(tool_name) in ("read", "search", "headroom")


def describe(call: ToolCall) -> Action:
    """Worked out once for each call."""
    return call._action


def describe_each(call: ToolCall, outputs: int) -> list[Action]:
    """One action for each output of a call. A script that prints as many as it ran commands prints them in order."""
    action = describe(call)
    if outputs > 1 and action.command:
        commands = _script_commands(call.input)
        if len(commands) == outputs:
            return [action_of_command(command) for command in commands]
    return [action] * outputs


def written_by(call: ToolCall) -> str:
    """The argument that holds whole new files: a file's content, or a patch that adds a file."""
    action = describe(call)
    if not action.edits:
        return ""
    content = call.input.get("content") or call.input.get("file_text")
    if isinstance(content, str):
        return content
    patch = action.command or _script(call.input)
    return patch if "\n*** Add File: " in patch else ""


def file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def action_of(tool_name: str, arguments: Mapping[str, Any]) -> Action:
    role = tools.role_of(tool_name)
    path = tools.path_in(arguments)
    paths = (path,) if path else ()
    if role == "read" or (role == "edit" and arguments.get("command") == "view"):
        return Action(
            _unless_instructing("read", paths),
            path=path,
            ranged=any(arguments.get(name) is not None for name in _RANGE_FIELDS),
            reads=paths,
            files=paths or (shell.ANY_FILE,),
            gutters=tools.gutters_of(tool_name, arguments),
        )
    if role == "edit":
        return Action(role, files=paths, edits=paths or _patched(arguments), gutters=(gutter.TAB, gutter.ARROW))
    if role == "shell":
        return _shell_action(arguments)
    if role == "search":
        searched = shell.one_file(path)
        files = (searched,) if searched else ()
        return Action(
            role,
            searched=searched,
            files=files,
            searches=True,
            only_searches=True,
            numbers_hits=True,
        )
    if role == "other":
        return _guessed(tool_name, paths, str(arguments.get("url", "")))
    return Action(role)


def action_of_command(command: str) -> Action:
    script = shell.parse(command)
    files = [*script.may_show, *_RAW_URL.findall(command, 0, _URL_REACH)]
    if script.searched:
        files.append(script.searched)
    return Action(
        _unless_instructing("shell", script.reads),
        command=command,
        program=script.program,
        path=script.reads[0] if script.only_reads and len(script.reads) == 1 else "",
        ranged=script.ranged,
        reads=script.reads,
        files=tuple(files),
        searched=script.searched,
        searches=script.searches,
        numbers_hits=script.numbers_hits,
        only_searches=script.only_searches,
        gutters=(gutter.CAT_N,) if script.numbers_lines else (),
    )


def _shell_action(arguments: Mapping[str, Any]) -> Action:
    """A script of Codex's can also call an MCP tool, which then decides what the result is."""
    action = replace(action_of_command(_command(arguments)), edits=_patched(arguments))
    for tool_name in set(_SCRIPT_TOOL.findall(_script(arguments))):
        role = tools.likely_role(tool_name)
        if role in ("instructions", "headroom"):
            return replace(action, role="instructions")
        if role == "read":
            action = replace(action, path="", files=(*action.files, shell.ANY_FILE))
    return action


def _unless_instructing(role: Role, reads: tuple[str, ...]) -> Role:
    return "instructions" if any(path.endswith(_INSTRUCTION_FILES) for path in reads) else role


def _guessed(tool_name: str, paths: tuple[str, ...], url: str) -> Action:
    """A name is trusted only where that keeps more of the result."""
    role = tools.likely_role(tool_name)
    if role == "instructions":
        return Action(role)
    files = tuple(_RAW_URL.findall(url, 0, _URL_REACH))
    if role in ("read", "edit"):
        files += paths
        if not paths and "file" in tool_name.lower():
            files += (shell.ANY_FILE,)
    return Action(files=files, searches=role == "search", only_searches=role == "search", gutters=(gutter.ARROW,))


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


def _script(arguments: Mapping[str, Any]) -> str:
    return "\n".join(value for value in arguments.values() if isinstance(value, str))


def _script_commands(arguments: Mapping[str, Any]) -> list[str]:
    """Codex's `exec` takes JavaScript that calls tools.exec_command({cmd: ...})."""
    script = _script(arguments)
    literals = _SCRIPT_COMMAND.findall(script)
    if not literals and "exec_command" in script:  # the commands stand in a list or a variable
        literals = [literal for literal in _LITERAL.findall(script) if " " in literal]
    return list(map(_js_string, literals))


def _js_string(literal: str) -> str:
    try:
        return str(json.loads(literal))
    except ValueError:
        return literal[1:-1].replace("\\n", "\n")


def _patched(arguments: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(path for value in arguments.values() for path in _PATCHED_FILE.findall(str(value)))
