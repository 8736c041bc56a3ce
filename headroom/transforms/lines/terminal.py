"""Removes colour codes, and the frames of a progress line that a terminal would have drawn over."""

import re
from itertools import pairwise

from headroom.transforms.base import Compressor, Context, View
from headroom.transforms.lines.fold import rewrite_in_slices

_CODE = re.compile(r"\x1b(?:\[[0-9;:?]{0,60}[A-Za-z]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\(B|[78=>])")
_TO_LINE_START = re.compile(r"\x1b\[[01]?G|\x08{2,}")
_REDRAW = re.compile(r"\r[^\r\n]")
_PROGRESS = re.compile(r"\d ?%|\d ?/ ?\d|\d:\d\d:\d\d +\d|[\u2500-\u259f\u2800-\u28ff]|[=#]{3}|ing\b[^:]*: \d+$")
_MEANINGFUL_COLOUR = re.compile(r"--color-words|--word-diff=color|--color-moved")
_LETTERS = re.compile(r"[^\W\d]{4,}")


class Terminal(Compressor):
    name = "terminal"
    keeps_lines = True

    def recognises(self, text: str) -> bool:
        return "\x1b" in text or "\x08" in text or ("\r" in text and bool(_REDRAW.search(text)))

    def compress(self, text: str, context: Context) -> View | None:
        if _MEANINGFUL_COLOUR.search(context.command):
            return None
        view = rewrite_in_slices(text, _clean)
        return View(view, omits=False) if view != text else None


def without_codes(text: str) -> str:
    return _CODE.sub("", text)


def _clean(text: str) -> list[str]:
    lines = without_codes(_TO_LINE_START.sub("\r", text)).split("\n")
    return [_drawn(line) if "\r" in line[:-1] else line for line in lines]


def _drawn(line: str) -> str:
    """A frame goes only if it shows progress and the next one has all of its words: a message is never lost."""
    frames = [frame.rstrip() for frame in line.split("\r") if frame.strip()]
    kept = [
        frame
        for frame, following in pairwise(frames)
        if not _PROGRESS.search(frame, 0, 400) or not all(word in following for word in _LETTERS.findall(frame))
    ]
    return "\n".join(kept + frames[-1:])
