"""The line numbers that a read tool, `cat -n`, `nl` or `grep -n` puts before each line."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

# What stands between a number and its line.
SEPARATORS = ("\t", "→", ": ", "| ", ". ", ":", "-")

_NUMBER = re.compile(r" {0,8}([0-9]{1,8})")
_NOTES = 4  # lines that a client may add around a numbered file


@dataclass(frozen=True, slots=True)
class Run:
    """Lines whose numbers count up by one."""

    start: int  # the index of its first line
    number: int  # the number of that line
    separator: str
    texts: list[str]  # the lines without their numbers

    @property
    def end(self) -> int:
        return self.start + len(self.texts)


def runs(lines: Sequence[str], separators: Collection[str] = SEPARATORS) -> list[Run]:
    """Every stretch of two or more consecutively numbered lines."""
    found: list[Run] = []
    index = 0
    while separators and index < len(lines) - 1:
        run = _run_at(lines, index, separators)
        if run:
            found.append(run)
        index = run.end if run else index + 1
    return found


def _run_at(lines: Sequence[str], start: int, separators: Collection[str]) -> Run | None:
    first = _NUMBER.match(lines[start])
    if not first:
        return None
    number = int(first[1])
    # A blank line may have lost its separator, so the second line can be the first to show it.
    shown = lines[start][first.end() :].rstrip("\r") or _NUMBER.sub("", lines[start + 1][:20], count=1)
    separator = next((s for s in SEPARATORS if s in separators and shown.startswith(s)), None)
    if separator is None:
        return None
    texts: list[str] = []
    for index in range(start, len(lines)):
        digits, found, text = lines[index].partition(separator)
        if not found:
            digits = digits.rstrip("\r").removesuffix(separator.strip())
        if digits.lstrip(" 0") != str(number + len(texts)):
            break
        texts.append(text)
    return Run(start, number, separator, texts) if len(texts) > 1 else None


def whole(lines: Sequence[str], separators: Collection[str] = SEPARATORS) -> Run | None:
    """The run that numbers a whole text, apart from a few lines of notes."""
    for start in range(min(_NOTES, len(lines) - 1)):
        if run := _run_at(lines, start, separators):
            return run if len(lines) - len(run.texts) <= min(_NOTES, len(run.texts)) else None
    return None
