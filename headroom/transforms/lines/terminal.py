"""Removes colour codes, and gives each frame of a redrawn line a line of its own, or leaves the earlier ones out."""

import re
from collections.abc import Iterator
from itertools import groupby

from headroom.transforms.base import Compressor, Context, Stage, View
from headroom.transforms.compression_summary import gap
from headroom.transforms.lines import logs
from headroom.transforms.lines.fold import rewrite_in_slices

# ESC[1;31m, a link or title between ESC] and BEL, ESC(B
_CODE = re.compile(r"\x1b(?:\[[0-9;:?]{0,60}[A-Za-z]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\(B|[78=>])")
# ESC[G, or a row of backspaces
_TO_LINE_START = re.compile(r"\x1b\[[01]?G|\x08{2,}")
# 45% or 9/20, as a word of its own and so not as a cell or in a date
_PROGRESS = re.compile(r"(?<![^ \[(])(\d{1,12}(?:\.\d+)?)(?: ?%|/\d+(?![\d/]))")
# The words of a frame, without units such as MiB and it/s
_WORDS = re.compile(r"[^\W\d]{4,}")
_FEWEST_FRAMES = 3
_REDRAWN = "drawn over by the next"
_MEANINGFUL_COLOUR = ("--color-words", "--word-diff=color", "--color-moved")


class Terminal(Compressor):
    name = "terminal"
    stage = Stage.CLEAN
    keeps_lines = True

    def takes_file(self, name: str, context: Context) -> bool:
        return logs.may_be_log(name)

    def compress(self, text: str, context: Context) -> View | None:
        if "\x1b" not in text and "\x08" not in text and ("\r" not in text or text.count("\r") == text.count("\r\n")):
            return None
        if any(option in context.action.command for option in _MEANINGFUL_COLOUR) or not logs.is_log(text, context):
            return None
        view = rewrite_in_slices(text, lambda part: _clean(part, context.may_omit))
        return View(view, omits=context.may_omit and f" omitted: {_REDRAWN}>>" in view)


def _clean(text: str, may_omit: bool) -> list[str]:
    lines = _CODE.sub("", _TO_LINE_START.sub("\r", text)).split("\n")
    return ["\n".join(_drawn(line, may_omit)) if "\r" in line[:-1] else line for line in lines]


def _drawn(line: str, may_omit: bool) -> Iterator[str]:
    """Frames go only if they have the same words and a figure that climbs. Others stay: CR can end a row too."""
    frames = [frame.rstrip() for frame in line.split("\r") if frame.strip()]
    for _, run in groupby(frames, key=lambda frame: (_WORDS.findall(frame), not _PROGRESS.search(frame))):
        alike = list(run)
        figures = [float(found[1]) for found in map(_PROGRESS.search, alike) if found]
        is_progress = len(set(figures)) > 1 and figures == sorted(figures)
        if may_omit and is_progress and len(alike) >= _FEWEST_FRAMES:
            alike = [gap(len(alike) - 1, detail=_REDRAWN), alike[-1]]
        yield from alike
