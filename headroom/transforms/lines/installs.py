"""Hides the steps of an install or a build that only name the package or file in hand."""

import re

from headroom.transforms.lines import shapes
from headroom.transforms.lines.fold import Fold

# Nothing but names, versions and sizes may follow the verb: a line that says more is left to the templates.
_STEP = re.compile(
    r"\s*+(?:\[[\d/% ]+\] |#\d+ [\d.]+ +|\[INFO\] |go: |npm http )?"
    r"(Collecting|Download(?:ing|ed)(?: from \S+)?|Using cached|Requirement already satisfied:"
    r"|Processing(?= \S*/)|Get(?=:\d)"
    r"|Selecting previously unselected package|Preparing to unpack|Unpacking|Setting up|Fetching|Installing|Compiling"
    r"|Checking|Fresh|Building \w+ object|downloading|copying|creating|adding|byte-compiling|inflating:|extracting:"
    r"|> Task(?= \S+(?: (?:UP-TO-DATE|NO-SOURCE|FROM-CACHE))?$))"
    r"(?::\d.*| ++(?:\S++)(?: ++(?:in|to|over|[A-Z]+-[A-Z-]+|->|\.\.\.|\([^()]*+\)|[^\s\d/]*+[\d/]\S*+))*+)$"
)
_BAR = re.compile(r"\s*+[━╸╺█#]{10,}+ ++\d")
_NUMBERS = re.compile(r"\d+")
_FEWEST = 10


def hide_steps(fold: Fold) -> set[int]:
    if not any(_STEP.match(line[: shapes.WIDTH].rstrip()) for line in fold.lines[:: len(fold.lines) // 200 | 1]):
        return set()
    steps: dict[str, list[int]] = {}
    for number, line in enumerate(fold.lines):
        line = line[: shapes.WIDTH].rstrip()
        if (found := _STEP.match(line)) and not shapes.ALARM.search(line):
            steps.setdefault(f"like {shapes.clipped(found[1], 60)} *", []).append(number)
        elif _BAR.match(line):
            steps.setdefault("", []).append(number)
    # Steps that differ only in their numbers are measurements, which the templates search for outliers.
    named = {
        kind: numbers
        for kind, numbers in steps.items()
        if not kind or len({_NUMBERS.sub("", fold.lines[number]) for number in numbers[:20]}) > 2
    }
    hidden = {number for numbers in named.values() for number in numbers}
    if len(hidden) < _FEWEST:
        return set()
    for kind, numbers in named.items():
        fold.hide(numbers, kind)
    fold.settled |= hidden
    return hidden
