"""The one table of clients' tools."""

import re
from collections.abc import Mapping
from itertools import takewhile
from typing import Any, Literal

from headroom.text import gutter

Role = Literal["read", "search", "shell", "edit", "instructions", "headroom", "other"]

# client: role: tool names. Names are compared without case.
_TOOLS: dict[str, dict[Role, str]] = {
    "Claude Code": {
        "read": "Read NotebookRead",
        "search": "Grep Glob LS WebSearch",
        "shell": "Bash PowerShell BashOutput",
        "edit": "Edit MultiEdit Write NotebookEdit",
        "instructions": "Skill SlashCommand ToolSearch AskUserQuestion EnterPlanMode ExitPlanMode "
        "Agent Task TaskOutput AgentOutputTool SendMessage",
    },
    "Codex": {
        "read": "read_file",
        "search": "grep_files list_dir",
        "shell": "exec exec_command shell shell_command local_shell write_stdin",
        "edit": "apply_patch",
        "instructions": "request_user_input update_plan tool_search spawn_agent wait_agent close_agent",
    },
    "Gemini CLI": {
        "read": "read_file read_many_files",
        "search": "grep_search search_file_content glob list_directory google_web_search",
        "shell": "run_shell_command",
        "edit": "replace write_file",
        "instructions": "activate_skill ask_user enter_plan_mode exit_plan_mode "
        "invoke_agent delegate_to_agent codebase_investigator generalist cli_help",
    },
    "opencode": {
        "read": "read",
        "search": "grep glob list",
        "shell": "bash",
        "edit": "edit multiedit write patch apply_patch",
        "instructions": "skill question plan_enter plan_exit task",
    },
    "Copilot": {
        "read": "view read_file",
        "search": "grep rg glob grep_search file_search",
        "shell": "bash powershell read_bash write_bash run_in_terminal",
        "edit": "edit create str_replace apply_patch create_file replace_string_in_file",
        "instructions": "skill ask_user exit_plan_mode task read_agent runSubagent",
    },
    "pi": {"read": "read", "search": "grep find ls", "shell": "bash", "edit": "edit write"},
    "SWE-agent": {"shell": "bash", "edit": "str_replace_editor str_replace_based_edit_tool"},
}
_ROLES = {name: role for tools in _TOOLS.values() for role, names in tools.items() for name in names.lower().split()}
_OWN_TOOLS = ("headroom_retrieve", "headroom_compress", "headroom_stats")

_GUTTERS = {
    "read": (gutter.COLON, gutter.BAR),
    "view": (gutter.DOT,),
    "read_file": (gutter.ARROW,),
    "read_many_files": (),
    "str_replace_editor": (gutter.TAB, gutter.DOT),
}
_PATH_FIELDS = ("file_path", "filePath", "path", "absolute_path", "notebook_path", "target_file", "filename", "file")

# The words of get_memory_usage, getMemoryUsage or get-memory-usage
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_INSTRUCTING = frozenset(
    {"skill", "instruction", "guide", "guideline", "guidance", "convention", "playbook", "runbook", "rule"}
    | {"prompt", "memory", "plan", "question", "agent", "subagent"}
)
_LISTING = frozenset({"list", "search", "find", "query", "count", "explain", "describe"})
_PREPOSITIONS = frozenset({"for", "of", "by", "from", "in", "to", "with"})
_FORMS = frozenset({"content", "text", "body", "file", "detail", "mode", "tool"})
_SEARCHING = frozenset({"grep", "search"})
_READING = frozenset({"read", "view", "open", "cat", "content", "file", "edit", "write"})


def role_of(tool_name: str) -> Role:
    """The role of a tool that is in the table."""
    if tool_name.endswith(_OWN_TOOLS):
        return "headroom"
    return _ROLES.get(tool_name.lower(), "other")


def likely_role(tool_name: str) -> Role:
    """For a tool that is not in the table, such as an MCP server's, what its name suggests."""
    name = tool_name.rpartition("__")[2]
    if (role := role_of(name)) != "other":
        return role
    words = [_singular(word.lower()) for word in _WORD.findall(name[:200])]
    if _instructs(words):
        return "instructions"
    if not _SEARCHING.isdisjoint(words):
        return "search"
    if not _READING.isdisjoint(words):
        return "read"
    return "other"


def _singular(word: str) -> str:
    return word.replace("ies", "y").removesuffix("s")


def _instructs(words: list[str]) -> bool:
    """A name says what comes back with its last noun: get_rules_for_file gives rules, and get_memory_usage usage."""
    nouns = [word for word in takewhile(lambda word: word not in _PREPOSITIONS, words) if word not in _FORMS]
    if not nouns or not _LISTING.isdisjoint(words):
        return False
    return nouns[-1] in _INSTRUCTING or "ask" in words


def gutters_of(tool_name: str, arguments: Mapping[str, Any]) -> tuple[gutter.Gutter, ...]:
    """The line numbers that a read tool may add."""
    if tool_name == "read" and "path" in arguments:  # pi's, which adds none; opencode's takes filePath
        return ()
    return _GUTTERS.get(tool_name, (gutter.TAB, gutter.ARROW))


def path_in(arguments: Mapping[str, Any]) -> str:
    return next((value for name in _PATH_FIELDS if isinstance(value := arguments.get(name), str)), "")
