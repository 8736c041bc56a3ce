"""Hides stack traces that repeat an earlier one, and the middle of long runs of frames inside libraries."""

import re
from itertools import groupby

from headroom.transforms.lines import shapes
from headroom.transforms.lines.fold import Fold

_HINTS = ('File "', "\tat ", "  at ", "\tfrom ")
_FRAME = re.compile(r'\s+(?:File "|at \S|from \S+:\d)')
_LIBRARY = re.compile(
    r"(?:site|dist)-packages|node_modules|node:|/lib/python\d|<frozen |/gems/|/rustc/|\.cargo/registry"
    r"|at (?:java|javax|jakarta|jdk|sun|kotlin|scala|System|Microsoft"
    r"|org\.(?:junit|apache|springframework|gradle|eclipse))\."
)
_EXCERPT = re.compile(r"[ >]{2,}+\d+ [|│]")
_ENDS = 2  # frames shown at each end of a run; languages differ on which end is the innermost
_SHORTEST_REPEAT = 5


def hide_library_frames(fold: Fold, text: str) -> None:
    if not any(hint in text for hint in _HINTS):
        return
    frames: list[tuple[int, list[int]]] = []  # each with the number of its run, or 0 outside libraries
    run, stop = 0, -1
    for number, line in enumerate(fold.lines):
        if _FRAME.match(line, 0, shapes.WIDTH):
            run += number != stop
            frames.append((run if _LIBRARY.search(line, 0, shapes.WIDTH) else 0, [number]))
        elif number == stop and line.startswith("    ") and 'File "' in fold.lines[frames[-1][1][0]]:
            frames[-1][1].append(number)
        else:
            continue
        stop = number + 1
        fold.settled.add(number)
    for in_library, group in groupby(frames, key=lambda frame: frame[0]):
        for _, numbers in list(group)[_ENDS:-_ENDS] if in_library else ():
            fold.hide(numbers, "")
            fold.hide(numbers[:1], "library frames")


def hide_repeated_failures(fold: Fold, skipped: set[int]) -> None:
    """A run of lines that stands above word for word, and that reports a failure: source may repeat too."""
    lines, first = fold.lines, dict[tuple[str, ...], int]()
    start = 0
    while start < len(lines) - _SHORTEST_REPEAT:
        if fold.kinds[start] or start in skipped or not lines[start].strip():
            start += 1
            continue
        earlier = first.setdefault((lines[start], lines[start + 1], lines[start + 2]), start)
        length = 0
        while earlier + length < start and start + length < len(lines):
            if lines[earlier + length] != lines[start + length] or start + length in skipped:
                break
            length += 1
        run = range(start, start + length)
        if length >= _SHORTEST_REPEAT and (kind := _failure([lines[number] for number in run])):
            fold.hide(run, "")
            fold.hide(run[:1], kind)
            fold.settled.update(run)
        start += max(1, length)


def _failure(lines: list[str]) -> str | None:
    for line in map(shapes.bare, lines):
        if shapes.ALARM.search(line) and not line.startswith((" ", "\t")) and not shapes.is_authored(line):
            return f"× the same trace as above, with {shapes.clipped(' '.join(line.split()), 90)}"
    traced = sum(bool(_FRAME.match(line) or _EXCERPT.match(line)) for line in lines)
    return "× the same trace as above" if traced >= 3 else None
