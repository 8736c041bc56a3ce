"""What a tool call says about its result: which files it shows, and whether it searched."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from headroom.transforms.base import Context

_TOKEN = re.compile(r"""(?:'[^']*+'|"(?:\\.|[^"\\])*+"|\\.|[^\s|;&<>()'"\\])++|[<>]+&?|[|;&\n()]""")
_READERS = {"cat", "bat", "nl", "tac", "head", "tail", "less", "more", "pr", "type", "get-content", "gc", "sed", "awk"}
_SCRIPTED = {"sed", "awk", "jq", "yq"}  # their first operand is a program
_SEARCHERS = {"grep", "egrep", "fgrep", "rg", "ag", "ack", "ugrep", "findstr", "select-string"}
_SEARCH_TOOL = re.compile(r"grep|search|ripgrep", re.IGNORECASE)
_READ_TOOL = re.compile(r"read|view|open|cat|content|edit|write|get_?file", re.IGNORECASE)
_INSTRUCTING_TOOL = re.compile(
    r"skill|prompt|instruction|rules|memor|todo|plan(?:_?mode)?$|agent|^task$|question|ask_user", re.IGNORECASE
)
_PATH_KEYS = ("file_path", "filePath", "path", "absolute_path", "target_file", "filename", "file")
_RAW_URL = re.compile(r"""https?://(?:raw\.|[^\s'"]*/raw/)[^\s'"?]+""")
_LONGEST_COMMAND = 20_000


@dataclass(frozen=True)
class Call:
    files: tuple[str, ...]  # whose content the result shows; a name may be a glob or a variable
    searches: bool  # in files, as opposed to filtering another program's output
    lists_history: bool  # commits repeat their form, yet each is news
    instructs: bool


def describe(context: Context) -> Call:
    name = context.tool_name.rpartition("__")[2]
    commands = list(_commands(context.command[:_LONGEST_COMMAND]))
    searches = bool(_SEARCH_TOOL.search(name)) or any(map(_searches, commands))
    files = [file for words in commands for file in _shown(words)]
    files += _RAW_URL.findall(f"{context.command[:2000]} {context.tool_input.get('url', '')}")
    if context.path:
        files.append(context.path)
    elif not commands and not searches and _READ_TOOL.search(name):
        named = [value for key in _PATH_KEYS if isinstance(value := context.tool_input.get(key), str)]
        files += named or (["*.*"] if "file" in name.lower() else [])
    history = any("git" in words and not {"log", "reflog", "shortlog"}.isdisjoint(words) for words in commands)
    return Call(tuple(files), searches, history, bool(_INSTRUCTING_TOOL.search(name)))


def _commands(script: str, depth: int = 0) -> Iterator[list[str]]:
    """The words of each simple command, without redirected output. One that reads a pipe starts with "|"."""
    words: list[str] = []
    previous = ""
    for token in [*_TOKEN.findall(script), ";"]:
        if token in "|;&\n()":
            if words:
                yield words
            words = ["|"] if token == "|" != previous else []
        elif token[0] not in "<>" and not previous.startswith((">", "<<")):
            if depth < 2 and token[0] in "'\"" and (previous in ("-c", "-lc", "-Command") or "ssh" in words):
                yield from _commands(token[1:-1], depth + 1)
            words.append(token.strip("'\""))
        previous = token


def _program(word: str) -> str:
    return word.rpartition("/")[2].lower()


def _searches(words: list[str]) -> bool:
    return (words[0] != "|" or "xargs" in words) and any(_program(word) in _SEARCHERS for word in words)


def _shown(words: list[str]) -> list[str]:
    if "git" in words and {"show", "blame", "cat-file"} & set(words):
        named = [word.partition(":")[2] for word in words if ":" in word and not word.startswith("-")]
        return named or ([] if "show" in words else words[-1:])
    for at, word in enumerate(words):
        if _program(word) in _READERS | _SCRIPTED and "-i" not in words[at:]:
            operands = [word for word in words[at + 1 :] if not re.fullmatch(r"-.*|\+?\d+[kKM]?", word, re.DOTALL)]
            return operands[_program(word) in _SCRIPTED :] or (["*.*"] if "xargs" in words else [])
    return []
