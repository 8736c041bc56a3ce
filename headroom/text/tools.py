"""The one table of clients' tools."""

import re
from collections.abc import Mapping
from typing import Any, Literal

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
CAT_N, GREP_N = ("\t", "→"), (":", "-")
GUTTERS = {
    "Read": CAT_N,
    "read": (": ", "| "),
    "view": (". ",),
    "read_file": ("→",),
    "str_replace_editor": ("\t", ". "),
}

_PATH_FIELDS = ("file_path", "filePath", "path", "absolute_path", "notebook_path", "target_file", "filename", "file")
_NAME_HINTS: dict[Role, re.Pattern[str]] = {
    "instructions": re.compile(r"(?i)skill|prompt|instruction|rules|memor|plan(?:_?mode)?$|agent|question"),
    "search": re.compile(r"(?i)grep|search"),
    "read": re.compile(r"(?i)read|view|open|cat|content|edit|write|get_?file"),
}


def role_of(tool_name: str) -> Role:
    return "headroom" if tool_name.endswith(_OWN_TOOLS) else _ROLES.get(tool_name.lower(), "other")


def likely_role(tool_name: str) -> Role:
    """For a tool that is not in the table, such as an MCP server's, what its name suggests."""
    name = tool_name.rpartition("__")[2]
    if (role := role_of(name)) != "other":
        return role
    return next((role for role, hint in _NAME_HINTS.items() if hint.search(name)), "other")


def path_in(arguments: Mapping[str, Any]) -> str:
    return next((value for name in _PATH_FIELDS if isinstance(value := arguments.get(name), str)), "")
