"""What a shell command prints, as far as its words tell."""

import functools
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress, pairwise

ANY_FILE = "*.*"

_WORD = re.compile(
    r"""\d?>&\d|&&|\|\||[\d&]?>>?|[;|&()\n]|(?:"(?:[^"\\]|\\.)*+"|'[^']*+'|\\.|[^\s;|&<>()])++""", re.DOTALL
)
_HEREDOC = re.compile(r"""<<-? ?["']?(\w+)["']?([^\n]*+)((?s:.*?))(?:\n[ \t]*+\1\b|\Z)""")
_RUNS_SCRIPT = re.compile(r"\b(?:(?:ba|z|da|s|pw)?sh|su|powershell)\b(?<!\.sh)")
_REDIRECT = re.compile(r"[\d&]?>>?$|\d?>&\d$")
_OPTION = re.compile(r"-.*|\+?\d+[kKM]?", re.DOTALL)
_FILE = re.compile(r"(?=.*[./])[^-$<][^$]*+|[A-Z]\w+")
_ONE_FILE = re.compile(r"[^*?$]{0,1000}\w\.[A-Za-z]{1,6}")
_SED_SCRIPT = re.compile(r"[\d,$+]+[pq].*|/.*/[pd]?|s/.*")
_AWK_NUMBERING = re.compile(r"print.{0,40}NR")
_AWK_RANGE = re.compile(r"NR ?[<>=]")
_PRINTERS = frozenset({"cat", "nl", "sed", "head", "tail", "bat", "type", "less", "more", "get-content", "gc"})
_WHOLE_PRINTERS = _PRINTERS - {"sed", "head", "tail"}
_SCRIPTED = frozenset({"sed", "awk", "jq", "yq"})  # their first operand is a program
_READERS = _PRINTERS | _SCRIPTED | {"tac", "pr"}
_SEARCHERS = frozenset({"grep", "egrep", "fgrep", "rg", "ag", "ack", "ugrep", "findstr", "select-string"})
_SILENT = frozenset({"cd", "set", "export", "true", "pushd", "popd", "source"})
_CHORES = frozenset({"echo", "printf", "mkdir", "rm", "cp", "mv", "chmod", "touch", "sleep", "for", "if"})
_PREFIXES = frozenset({"sudo", "time", "env", "command", "do", "then", "else", "{"})
_NUMBER_FLAG = re.compile(r"-[a-zA-Z]*n[a-zA-Z]*\d*|--line-number|--number")
_LONGEST_COMMAND = 20_000


@dataclass(frozen=True, slots=True)
class Script:
    program: str = ""  # the first program that prints, with its subcommand
    reads: tuple[str, ...] = ()  # files that it prints
    may_show: tuple[str, ...] = ()  # those too that it prints in part or changed; a name may be a glob or a variable
    searches: bool = False  # in files, as opposed to filtering another program's output
    lists_history: bool = False
    searched: str = ""  # the file, where it does nothing but search one
    only_reads: bool = False
    ranged: bool = False
    numbers_lines: bool = False  # as `cat -n` does
    numbers_every_read: bool = False
    numbers_hits: bool = False  # as `grep -n` does
    other_commands: str = ""  # those that print no file


def parse(command: str) -> Script:
    return _parse(command[:_LONGEST_COMMAND])


@functools.lru_cache(maxsize=256)
def _parse(command: str) -> Script:
    pipelines = [stages for stages in _pipelines(command) if stages[0][0] not in _SILENT]
    if not pipelines:
        return Script()
    stages = [stage for pipeline in pipelines for stage in pipeline]
    printed = [_printed(pipeline) for pipeline in pipelines]
    programs = {stage[0] for stage in stages}
    first = next((pipeline[0] for pipeline in pipelines if _has_a_say(pipeline[0])), stages[0])
    return Script(
        program=_title(first),
        reads=tuple(dict.fromkeys(path for paths in printed for path in paths)),
        may_show=tuple(dict.fromkeys(path for stage in stages for path in _may_show(stage))),
        searches=any(map(_searches, pipelines)),
        lists_history=any("git" in stage and not {"log", "reflog", "shortlog"}.isdisjoint(stage) for stage in stages),
        searched=_searched(pipelines[0]) if len(pipelines) == 1 else "",
        only_reads=all(printed),
        ranged=len(pipelines) > 1 or not programs <= _WHOLE_PRINTERS,
        numbers_lines=any(map(_numbers_lines, pipelines)),
        numbers_every_read=all(map(_numbers_lines, compress(pipelines, printed))),
        numbers_hits=any(map(_numbers_hits, pipelines)),
        other_commands="; ".join(
            " | ".join(map(shlex.join, pipeline))
            for pipeline, paths in zip(pipelines, printed, strict=True)
            if not paths
        ),
    )


def _title(stage: list[str]) -> str:
    program, *words = stage
    if program == "git" and words[:1] == ["-C"]:
        words = words[2:]
    return " ".join([program, *(word for word in words[:1] if word.isalpha() and program not in _SEARCHERS)])


def _has_a_say(stage: list[str]) -> bool:
    return stage[0] not in _CHORES and stage[:2] != ["git", "add"] and ">" not in stage


def one_file(path: str) -> str:
    """The path, if it looks like a file's and not a folder's or a pattern."""
    return path if _ONE_FILE.fullmatch(path) else ""


def _searched(pipeline: list[list[str]]) -> str:
    program, *words = pipeline[0]
    operands = [word for word in words if not word.startswith("-") and not word.isdecimal()]
    return one_file(operands[1]) if program in _SEARCHERS and len(operands) == 2 else ""


def _numbers_lines(pipeline: list[list[str]]) -> bool:
    return any(
        program == "nl"
        or (program == "cat" and _asks_for_numbers(words))
        or (program == "awk" and any(map(_AWK_NUMBERING.search, words)))
        for program, *words in pipeline
    )


def _asks_for_numbers(words: list[str]) -> bool:
    return any(map(_NUMBER_FLAG.fullmatch, words))


def _numbers_hits(pipeline: list[list[str]]) -> bool:
    """Numbers that a later stage adds count the lines of a pipe, which need not be those of a file."""
    stages = [pipeline[0], *(each[1:] for each in pipeline if each[0] == "xargs")]
    return any(stage and stage[0] in (*_SEARCHERS, "git") and _asks_for_numbers(stage) for stage in stages)


def _searches(pipeline: list[list[str]]) -> bool:
    stages = (stage for stage in pipeline if stage is pipeline[0] or "xargs" in stage)
    return any(_program(word) in _SEARCHERS for stage in stages for word in stage)


def _pipelines(command: str, depth: int = 0) -> Iterator[list[list[str]]]:
    """Each pipeline as its stages, and each stage as its words, starting with the program's name."""
    stages: list[list[str]] = [[]]
    for word in [*_WORD.findall(_HEREDOC.sub(_without_data, command)), ";"]:
        if word in (";", "\n", "&&", "||", "&", "(", ")"):
            if stages := [stage for stage in stages if stage]:
                yield stages
            stages = [[]]
        elif word == "|":
            stages.append([])
        elif stage := stages[-1]:
            if depth < 2 and word[0] in "\"'" and (stage[-1] in ("-c", "-lc", "-Command") or "ssh" in stage[:3]):
                yield from _pipelines(word[1:-1], depth + 1) if _RUNS_SCRIPT.search(" ".join(stage[-9:])) else ()
            stage.append(word.strip("\"'"))
        elif word not in _PREFIXES and "=" not in word:
            stage.append(_program(word.strip("\"'")))


def _without_data(heredoc: re.Match[str]) -> str:
    """A here-document holds commands only if a shell reads it."""
    opening = heredoc.string[max(0, heredoc.start() - 200) : heredoc.start()].rpartition("\n")[2]
    return heredoc[2] + (heredoc[3] if _RUNS_SCRIPT.search(opening) else "")


def _program(word: str) -> str:
    return word.rpartition("/")[2].lower()


def _may_show(stage: list[str]) -> list[str]:
    """The files that a stage reads, even through a wrapper or a filter."""
    words = [word for before, word in pairwise(["", *stage]) if not (_REDIRECT.match(word) or _REDIRECT.match(before))]
    if "git" in words and {"show", "blame", "cat-file"} & set(words):
        return _in_revision(words) or ([] if "show" in words else words[-1:])
    for at, program in enumerate(map(_program, words)):
        if program in _READERS and "-i" not in words[at:]:
            operands = [word for word in words[at + 1 :] if not _OPTION.fullmatch(word)]
            return operands[program in _SCRIPTED :] or [ANY_FILE] * ("xargs" in words)
    return []


def _in_revision(words: list[str]) -> list[str]:
    return [word.partition(":")[2] for word in words if ":" in word and not word.startswith("-")]


def _printed(pipeline: list[list[str]]) -> list[str]:
    """The files whose lines a pipeline prints unchanged."""
    (program, *words), *filters = pipeline
    if any(stage[0] not in _PRINTERS for stage in filters) or {">", ">>", "-i"} & {*words, *pipeline[-1]}:
        return []
    if program == "git" and words[:1] == ["show"]:
        return _in_revision(words)
    if program == "awk" and any(map(_AWK_RANGE.match, words)):
        return words[-1:]
    if program not in _PRINTERS:
        return []
    return [
        word
        for word in words
        if _FILE.fullmatch(word) and word != "/dev/null" and not (program == "sed" and _SED_SCRIPT.fullmatch(word))
    ]
