"""The line numbers that a read tool, `cat -n` or `nl` puts before each line. Nothing else recognises them.

Where a view changes or drops the numbers, pass the gutters that the call has added: `Action.gutters`. Numbers that no
tool added belong to the text. The default, `ANY`, goes by the look alone, and serves where a wrong guess hides nothing.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Gutter:
    """One way of writing a number before a line."""

    separator: str
    width: int = 0  # to which the number is padded; 0 allows any
    ambiguous: bool = False  # lists and maps are written so too, so it counts only where it numbers a whole file


TAB = Gutter("\t")  # 12<tab>text
ARROW = Gutter("→")  # 12→text
CAT_N = Gutter("\t", width=6)  # as `cat -n` and `nl` pad it, which sets it apart from a table's first column
COLON = Gutter(": ", ambiguous=True)  # 12: text
BAR = Gutter("| ", ambiguous=True)  # 00012| text
DOT = Gutter(". ", ambiguous=True)  # 12. text
ANY = (TAB, ARROW, COLON, BAR, DOT)

# The "    12" of "    12→text"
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


def runs(lines: Sequence[str], gutters: Collection[Gutter] = ANY) -> list[Run]:
    """Every stretch of two or more consecutively numbered lines."""
    found: list[Run] = []
    index = 0
    while gutters and index < len(lines) - 1:
        if run := _run_at(lines, index, gutters):
            found.append(run)
            index = run.end
        else:
            index += 1
    return [run for run in found if any(run.texts)]


def whole(lines: Sequence[str], gutters: Collection[Gutter] = ANY) -> Run | None:
    """The run that numbers a whole text, apart from a few lines of notes."""
    for start in range(min(_NOTES, len(lines) - 1)):
        if run := _run_at(lines, start, gutters):
            return run if any(run.texts) and len(lines) - len(run.texts) <= min(_NOTES, len(run.texts)) else None
    return None


def unnumbered(text: str, gutters: Collection[Gutter] = ANY) -> str | None:
    """The file itself, where the text numbers it from its first line."""
    if not _NUMBER.match(text):
        return None
    lines = text.split("\n")
    run = whole(lines, gutters)
    if not run or run.start or run.number != 1:
        return None
    return "\n".join([*run.texts, *lines[run.end :]])


def _run_at(lines: Sequence[str], start: int, gutters: Collection[Gutter]) -> Run | None:
    first = _NUMBER.match(lines[start])
    if not first:
        return None
    for gutter in gutters:
        fills_padding = 0 < gutter.width <= len(first[1])  # then nothing tells it from a table's first column
        if fills_padding or (gutter.ambiguous and start):
            continue
        run = Run(start, int(first[1]), gutter.separator, _texts(lines, start, int(first[1]), gutter))
        if len(run.texts) > 1 and (not gutter.ambiguous or _is_file(run, lines)):
            return run
    return None


def _texts(lines: Sequence[str], start: int, number: int, gutter: Gutter) -> list[str]:
    padding = " 0" if gutter is BAR else " "
    texts: list[str] = []
    for index in range(start, len(lines)):
        digits, separator, text = lines[index].partition(gutter.separator)
        if not separator:  # a blank line may have lost the white space at its end
            digits = digits.rstrip("\r").removesuffix(gutter.separator.strip())
        if digits.lstrip(padding) != str(number + len(texts)) or len(digits) < gutter.width:
            break
        texts.append(text)
    return texts


def _is_file(run: Run, lines: Sequence[str]) -> bool:
    """Unlike a list, a file has blank or indented lines."""
    is_all = len(lines) - run.end <= _NOTES + 1
    return is_all and any(not text[:1].strip() for text in run.texts)
