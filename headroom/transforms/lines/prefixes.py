"""A long folder that many lines start with is stated once."""

import re
from collections import Counter

from headroom.transforms.base import Context, View
from headroom.transforms.compression_summary import note
from headroom.transforms.lines.fold import rewrite_in_slices

_FOLDERS = re.compile(r"""[^\s:"<>\\]{1,300}/""")
_ELLIPSIS = "…/"
_SHORTEST, _FEWEST = 30, 25  # characters, lines


class PathPrefixes:
    name = "paths"

    def compress(self, text: str, context: Context) -> View | None:
        view = text if _ELLIPSIS in text else rewrite_in_slices(text, _shorten)
        return View(view, omits=False) if len(view) < len(text) else None


def _shorten(text: str) -> list[str]:
    lines = text.split("\n")
    folders = Counter(found[0] for line in lines if (found := _FOLDERS.match(line)) and found.end() >= _SHORTEST)
    counts: Counter[str] = Counter()
    for folder, count in folders.items():
        for slash in re.finditer("/", folder[_SHORTEST - 1 :]):
            counts[folder[: _SHORTEST - 1 + slash.end()]] += count
    prefix = max(counts, key=lambda prefix: len(prefix) * counts[prefix] * (counts[prefix] >= _FEWEST), default="")
    legend = note(f"below, {_ELLIPSIS} stands for {prefix}")
    if counts[prefix] < _FEWEST or prefix not in legend:
        return lines
    return [legend, *(_ELLIPSIS + line[len(prefix) :] if line.startswith(prefix) else line for line in lines)]
