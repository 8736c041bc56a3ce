"""Each client's tools, so that the pipeline sees the same thing from all of them."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from headroom.proxy import shell
from headroom.proxy.history import ToolCall

Role = Literal["read", "search", "shell", "edit", "instructions", "headroom", "other"]

# client: role: tool names. Names are compared without case.
_TOOLS: dict[str, dict[Role, str]] = {
    "Claude Code": {
        "read": "Read NotebookRead",
        "search": "Grep Glob LS WebSearch",
        "shell": "Bash PowerShell BashOutput",
        "edit": "Edit MultiEdit Write NotebookEdit",
        "instructions": "Skill SlashCommand ToolSearch AskUserQuestion EnterPlanMode ExitPlanMode Agent Task",
    },
    "Codex": {
        "read": "read_file",
        "search": "grep_files list_dir",
        "shell": "exec exec_command shell shell_command local_shell write_stdin",
        "edit": "apply_patch",
        "instructions": "request_user_input wait_agent",
    },
    "Gemini CLI": {
        "read": "read_file read_many_files",
        "search": "grep_search search_file_content glob list_directory google_web_search",
        "shell": "run_shell_command",
        "edit": "replace write_file",
        "instructions": "activate_skill ask_user enter_plan_mode exit_plan_mode",
    },
    "opencode": {
        "read": "read",
        "search": "grep glob list",
        "shell": "bash",
        "edit": "edit multiedit write patch apply_patch",
        "instructions": "skill question task",
    },
    "Copilot": {
        "read": "view read_file",
        "search": "grep rg glob grep_search file_search",
        "shell": "bash powershell read_bash write_bash run_in_terminal",
        "edit": "edit create str_replace apply_patch create_file replace_string_in_file",
        "instructions": "skill ask_user task",
    },
    "pi": {"read": "read", "search": "grep find ls", "shell": "bash", "edit": "edit write"},
    "SWE-agent": {"shell": "bash", "edit": "str_replace_editor str_replace_based_edit_tool"},
}
_ROLES = {name: role for tools in _TOOLS.values() for role, names in tools.items() for name in names.lower().split()}
_OWN_TOOLS = ("headroom_retrieve", "headroom_compress", "headroom_stats")

# The gutters that a tool may add. Numbers that no tool added belong to the text.
_CAT_N, _GREP_N = ("\t", "→"), (":", "-")
_GUTTERS = {
    "Read": _CAT_N,
    "read": (": ", "| "),
    "view": (". ",),
    "read_file": ("→",),
    "str_replace_editor": ("\t", ". "),
}

_COMMAND_FIELDS = ("command", "cmd", "commands")
_PATH_FIELDS = ("file_path", "filePath", "path", "absolute_path", "notebook_path")
_RANGE_FIELDS = ("offset", "limit", "view_range", "start_line", "end_line", "startLine", "line_range", "pages")
_LITERAL = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`(?:[^`\\]|\\.)*+`""")
_SCRIPT_COMMAND = re.compile(rf"""\bcmd["']?\s*:\s*({_LITERAL.pattern})""")
_LONGEST_SCRIPT = 20_000
_PATCHED_FILE = re.compile(r"\*\*\* (?:Add|Update) File: ([^\n\\]+)")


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


def role_of(tool_name: str) -> Role:
    return "headroom" if tool_name.endswith(_OWN_TOOLS) else _ROLES.get(tool_name.lower(), "other")


def only_reads(tool_name: str) -> bool:
    """Whether nothing in this tool's arguments can end up in a file."""
    return role_of(tool_name) in ("read", "search", "headroom")


def describe(call: ToolCall) -> Action:
    role, arguments = role_of(call.name), call.input
    path = next((value for name in _PATH_FIELDS if isinstance(value := arguments.get(name), str)), "")
    paths = (path,) if path else ()
    if role == "read" or (role == "edit" and arguments.get("command") == "view"):
        ranged = any(arguments.get(name) is not None for name in _RANGE_FIELDS)
        return Action("read", path=path, ranged=ranged, reads=paths, gutters=_GUTTERS.get(call.name, _CAT_N))
    if role == "edit":
        return Action(role, edits=paths or _patched(arguments), gutters=_CAT_N)
    if role == "shell":
        return _shell_action(_command(arguments), _patched(arguments))
    if role == "search":
        return Action(role, searched=shell.one_file(path), gutters=_GREP_N)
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
        gutters=(*(("\t",) if script.numbers_lines else ()), *(_GREP_N if script.numbers_hits else ())),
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
    script = str(arguments.get("input", ""))
    literals = _SCRIPT_COMMAND.findall(script)
    if not literals and "exec_command" in script:  # the commands stand in a list or a variable
        literals = [literal for literal in _LITERAL.findall(script[:_LONGEST_SCRIPT]) if " " in literal]
    return list(map(_js_string, literals))


def _js_string(literal: str) -> str:
    try:
        return str(json.loads(literal))
    except ValueError:
        return literal[1:-1].replace("\\n", "\n")


def _patched(arguments: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(path for value in arguments.values() for path in _PATCHED_FILE.findall(str(value)))
