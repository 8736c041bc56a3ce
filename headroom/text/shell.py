"""What a shell command prints, as far as its words tell.

A command line is parsed with ast-grep's bash grammar into pipelines, and each is judged by itself: one command's `-n`
says nothing about the output of the next.
"""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ast_grep_py import SgNode, SgRoot

ANY_FILE = "*.*"

# -n, --lines=5, +20 or 4k
_OPTION = re.compile(r"-.*|\+?\d+[kKM]?", re.DOTALL)
# -n, -rn or -nA3
_NUMBER_FLAG = re.compile(r"-[a-zA-Z]*?n[a-zA-Z\d]*|--line-number|--number")
# src/a.py, but not src or *.py
_ONE_FILE = re.compile(r"[^*?$]{0,1000}\w\.[A-Za-z]{1,6}")
# The sed script 10,20p;40p or /start/,/end/p
_LINE_CHOICE = re.compile(r"[\d,$+pq; ]+|/.*/[pd]")

_WHOLE_PRINTERS = frozenset({"cat", "nl", "bat", "type", "less", "more", "get-content", "gc"})
_PRINTERS = _WHOLE_PRINTERS | {"sed", "head", "tail"}
_SCRIPTED = frozenset({"sed", "awk", "jq", "yq"})  # their first operand is a program
_READERS = _PRINTERS | _SCRIPTED | {"tac"}
_SEARCHERS = frozenset({"grep", "egrep", "fgrep", "rg", "ag", "ack", "ugrep", "findstr", "select-string"})
_SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ssh", "su", "pwsh", "powershell"})
_SILENT = frozenset({"cd", "set", "true", "pushd", "popd", "source"})
_CHORES = frozenset({"echo", "printf", "mkdir", "rm", "cp", "mv", "chmod", "touch", "sleep"})
_PREFIXES = frozenset({"sudo", "time", "env", "command"})

_NOT_PRINTED = frozenset({"variable_assignment", "declaration_command", "command_substitution", "test_command"})
_GROUPS = frozenset({"subshell", "compound_statement", "for_statement", "while_statement", "if_statement"})
# On a broken command, the grammar's time grows with the square of these.
_LONGEST_COMMAND = 10_000
_MOST_PIPES = 200
_DEEPEST_SCRIPT = 2
_SHORT_COMMAND = 1_000


@dataclass(frozen=True, slots=True)
class Script:
    program: str = ""  # the first program that prints, with its subcommand
    reads: tuple[str, ...] = ()  # files that it prints
    may_show: tuple[str, ...] = ()  # those too that it prints in part or changed; a name may be a glob or a variable
    searches: bool = False  # in files, as opposed to filtering another program's output
    only_searches: bool = False
    searched: str = ""  # the file, where it does nothing but search one
    only_reads: bool = False
    ranged: bool = False
    numbers_lines: bool = False  # some command does, as `cat -n` would
    numbers_hits: bool = False  # every command does, as `grep -n` would


@dataclass(slots=True)
class _Stage:
    """One program in a pipeline."""

    program: str
    words: list[str]
    to_file: bool = False

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words if not _OPTION.fullmatch(word)]

    @property
    def asks_for_numbers(self) -> bool:
        return any(_NUMBER_FLAG.fullmatch(word[:20]) for word in self.words)


type _Pipeline = list[_Stage]


def parse(command: str) -> Script:
    """The library meets every call of a history again with each request, so short commands are remembered."""
    return _parse_short(command) if len(command) <= _SHORT_COMMAND else _parse(command)


@functools.lru_cache(maxsize=2048)
def _parse_short(command: str) -> Script:
    return _parse(command)


def _parse(command: str) -> Script:
    if len(command) > _LONGEST_COMMAND or command.count("|") > _MOST_PIPES:
        return Script(may_show=(ANY_FILE,))
    pipelines = [each for each in _Parser(command).pipelines() if each[0].program not in _SILENT]
    if not pipelines:
        return Script()
    stages = [stage for pipeline in pipelines for stage in pipeline]
    speaking = [each for each in pipelines if each[0].program not in _CHORES and not each[-1].to_file] or pipelines
    printed = [_printed(each) for each in pipelines]
    return Script(
        program=_title(speaking[0][0]),
        reads=tuple(dict.fromkeys(path for paths in printed for path in paths)),
        may_show=tuple(dict.fromkeys(path for stage in stages for path in _may_show(stage))),
        searches=any(map(_searchers, pipelines)),
        only_searches=all(map(_searchers, speaking)),
        searched=_searched(pipelines),
        only_reads=all(printed),
        ranged=len(pipelines) > 1 or any(stage.program not in _WHOLE_PRINTERS for stage in stages),
        numbers_lines=any(map(_numbers_lines, pipelines)),
        numbers_hits=all(map(_numbers_hits, speaking)),
    )


def one_file(path: str) -> str:
    """The path, if it looks like a file's and not a folder's or a pattern."""
    return path if _ONE_FILE.fullmatch(path) else ""


@dataclass
class _Parser:
    """Reads the syntax tree from left to right, since the grammar nests `a && b | c > d` otherwise than bash does."""

    command: str
    depth: int = 0  # of scripts within scripts
    found: list[_Pipeline] = field(default_factory=list)
    after_pipe: bool = False

    def pipelines(self) -> list[_Pipeline]:
        if not self.command or self.depth > _DEEPEST_SCRIPT:
            return []
        # The grammar's scanner is written for ASCII. Other words are cut from the command itself, by position.
        root = SgRoot(self.command.encode("ascii", "replace").decode(), "bash").root()
        waiting = [root]
        while waiting:
            waiting += reversed(self._visit(waiting.pop()))
        return self.found

    def _visit(self, node: SgNode) -> list[SgNode]:
        """Returns the children that are still to be visited."""
        kind = node.kind()
        if kind in ("|", "|&"):
            self.after_pipe = True
        elif kind == "command":
            self._add(node)
        elif kind == "file_redirect":
            self._redirect(node)
        elif kind == "heredoc_body":
            if self.found and _runs_script(self.found[-1][-1]):
                self.found += _Parser(self._text(node), self.depth + 1).pipelines()
        elif kind not in _NOT_PRINTED:
            return node.children()
        return []

    def _add(self, node: SgNode) -> None:
        words = [self._word(child) for child in node.children() if child.kind() != "variable_assignment"]
        while len(words) > 1 and (words[0] in _PREFIXES or "=" in words[0]):
            del words[0]
        if not words:
            return
        stage = _Stage(_program(words[0]), words[1:])
        if self.after_pipe and self.found:
            self.found[-1].append(stage)
        elif _runs_script(stage) and " " in words[-1]:  # bash -c 'cat a.py'
            self.found += _Parser(words[-1], self.depth + 1).pipelines() or [[stage]]
        else:
            self.found.append([stage])
        self.after_pipe = False

    def _redirect(self, node: SgNode) -> None:
        if not self.found:
            return
        operator, *targets = map(self._word, node.children())
        if operator == "<":
            self.found[-1][-1].words += targets
        elif operator in (">", ">>", "&>", "&>>") and not _follows_group(node):
            self.found[-1][-1].to_file = True

    def _word(self, node: SgNode) -> str:
        text = self._text(node)
        if node.kind() in ("string", "raw_string"):
            return text[1:-1]
        return text.replace('"', "").replace("'", "")

    def _text(self, node: SgNode) -> str:
        if self.command.isascii():
            return node.text()
        span = node.range()
        return self.command[span.start.index : span.end.index]


def _follows_group(redirect: SgNode) -> bool:
    before = redirect.prev()
    return before is not None and before.kind() in _GROUPS


def _program(word: str) -> str:
    return word.rpartition("/")[2].lower()


def _programs(stage: _Stage) -> Iterator[str]:
    """Any word may be the program that a wrapper runs, as in `docker exec web cat a.py`."""
    yield stage.program
    yield from map(_program, stage.words)


def _runs_script(stage: _Stage) -> bool:
    return not _SHELLS.isdisjoint(_programs(stage)) and stage.program not in _SEARCHERS | _CHORES


def _title(stage: _Stage) -> str:
    words = stage.words
    if stage.program == "git" and words[:1] == ["-C"]:
        words = words[2:]
    if words and words[0].isalpha() and stage.program not in _SEARCHERS:
        return f"{stage.program} {words[0]}"
    return stage.program


def _searchers(pipeline: _Pipeline) -> list[_Stage]:
    """The stages that search files. A later one filters a pipe, unless `xargs` runs it."""
    stages = [pipeline[0], *(stage for stage in pipeline[1:] if stage.program == "xargs")]
    return [stage for stage in stages if not _SEARCHERS.isdisjoint(_programs(stage))]


def _searched(pipelines: list[_Pipeline]) -> str:
    stage = pipelines[0][0]
    if len(pipelines) == 1 and stage.program in _SEARCHERS and len(stage.operands) == 2:
        return one_file(stage.operands[1])
    return ""


def _numbers_hits(pipeline: _Pipeline) -> bool:
    return any(stage.asks_for_numbers for stage in _searchers(pipeline))


def _numbers_lines(pipeline: _Pipeline) -> bool:
    return any(
        stage.program == "nl"
        or (stage.program == "cat" and stage.asks_for_numbers)
        or (stage.program == "awk" and "NR," in "".join(stage.words))
        for stage in pipeline
    )


def _may_show(stage: _Stage) -> list[str]:
    """The files that a stage reads, even through a wrapper or a filter."""
    programs = list(_programs(stage))
    if "git" in programs and "blame" in programs:
        return stage.words[-1:]
    if "git" in programs and ("show" in programs or "cat-file" in programs):
        return _in_revision(stage)
    for at, program in enumerate(programs):
        words = stage.words[at:]
        if program in _READERS and "-i" not in words:
            operands = _Stage(program, words).operands
            if program in _SCRIPTED:
                del operands[:1]
            if not operands and "xargs" in programs:
                return [ANY_FILE]
            return operands
    return []


def _in_revision(stage: _Stage) -> list[str]:
    """The a.py of `git show HEAD:a.py`."""
    return [word.partition(":")[2] for word in stage.operands if ":" in word]


def _printed(pipeline: _Pipeline) -> list[str]:
    """The files whose lines a pipeline prints unchanged."""
    first, *filters = pipeline
    if pipeline[-1].to_file or not all(map(_passes_lines, filters)):
        return []
    if first.program == "git" and first.words[:1] == ["show"]:
        return _in_revision(first)
    if not _passes_lines(first):
        return []
    return [path for path in _may_show(first) if "$" not in path and "<" not in path and path != "/dev/null"]


def _passes_lines(stage: _Stage) -> bool:
    if stage.program == "sed":
        return any(_LINE_CHOICE.fullmatch(word[:200]) for word in stage.operands[:1])
    if stage.program == "awk":
        return any(word.startswith("NR") for word in stage.operands[:1])
    return stage.program in _PRINTERS
