"""A text as lines, each parted from the number or diff sign in front of it."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from headroom.text import gutter
from headroom.transforms.compression_summary import LINE_NUMBER

_SIGNS = {"+": ord("+"), "-": ord("-"), " ": ord(" ")}
_HUNK_STARTS = ("@@", "*** Add File", "*** Update File")
_DIFF_REFERENCE = re.compile(r"<<\d+ (?:diff|added|removed|context) lines? same as ")
_UNMISTAKABLE = ("\t", "→", "-")
_NOTES = 4  # lines that a client may add around a numbered file


@dataclass(slots=True)
class Rows:
    """Columns of equal length."""

    lines: list[str]  # as written
    texts: list[str]  # without number or sign
    numbers: list[int]  # 0 where a line has none
    signs: bytearray  # 0 outside a diff's hunks


def read(text: str, separators: Collection[gutter.Gutter]) -> Rows:
    """`separators` are those of the gutters that the text may have."""
    lines = text.split("\n")
    rows = Rows(lines, list(lines), [0] * len(lines), bytearray(len(lines)))
    for run in gutter.runs(lines, separators):
        rows.texts[run.start : run.end] = run.texts
        rows.numbers[run.start : run.end] = range(run.number, run.number + len(run.texts))
    if any(start in text for start in _HUNK_STARTS) or _DIFF_REFERENCE.search(text):
        _read_signs(rows)
    return rows


def read_view(view: str, separators: Collection[gutter.Gutter]) -> Rows:
    """A view as the model reads it: each line under a number mark has its number, and those marks are gone."""
    rows = read(view, separators)
    if "<<L" not in view:
        return rows
    seen = Rows([], [], [], bytearray())
    number = last = 0
    for row in zip(rows.lines, rows.texts, rows.numbers, rows.signs, strict=True):
        line = row[0]
        if line.startswith("<<L") and (mark := LINE_NUMBER.fullmatch(line)):
            number, last = int(mark[1]), int(mark[2] or 0)
            continue
        if line.startswith("<<") and line.endswith(">>") and not last:
            number = 0
        _, text, own_number, sign = (line, line, number, 0) if number else row
        seen.lines.append(line)
        seen.texts.append(text)
        seen.numbers.append(own_number)
        seen.signs.append(sign)
        number, last = (0, 0) if number in (0, last) else (number + 1, last)
    return seen


def _read_signs(rows: Rows) -> None:
    in_hunk = False
    for index, line in enumerate(rows.lines):
        if in_hunk and line[:1] in _SIGNS and not rows.numbers[index]:
            rows.signs[index] = _SIGNS[line[0]]
            rows.texts[index] = line[1:]
        elif line.startswith("<<"):
            in_hunk = in_hunk or bool(_DIFF_REFERENCE.match(line))
        elif line.strip() and not line.startswith("\\ No newline"):
            in_hunk = line.startswith(_HUNK_STARTS)
