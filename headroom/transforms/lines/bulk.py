"""In a long listing, hides runs of numbered files and the insides of folders that tools fill."""

import re
from collections import Counter
from itertools import groupby

from headroom.transforms.base import Compressor, Context, View
from headroom.transforms.lines.asked import asked_lines
from headroom.transforms.lines.fold import Fold, rewrite_in_slices
from headroom.transforms.lines.listings import entries_of, kind_of

_TOOL_FOLDER = re.compile(r"(?:^|/)(node_modules|\.git/objects|__pycache__|site-packages|\.\w+_cache)/")
_NUMBER = re.compile(r"[0-9a-f]{6,}|\d+")
_FEWEST = 50  # entries in a row
_ALIKE = 4  # names that differ only in their numbers


class BulkFiles(Compressor):
    name = "bulk-files"
    keeps_lines = True

    def compress(self, text: str, context: Context) -> View | None:
        view = rewrite_in_slices(text, lambda part: _fold(part, context)) if context.may_omit else text
        return View(view, omits=True) if len(view) < len(text) else None


def _fold(text: str, context: Context) -> list[str]:
    fold = Fold(text.split("\n"))
    entries = {number: entry for number, entry in enumerate(entries_of(fold.lines)) if entry}
    named = f"{context.command} {context.request} {context.tool_input}"
    for (folder, by_tool), run in groupby(entries, key=lambda number: _place(entries[number][2], named)):
        numbers = list(run)
        if len(numbers) < _FEWEST:
            continue
        # Status, magnitude and suffix set an entry apart, and so does a name that is not just numbered.
        looks = {
            n: (*kind_of(entries[n])[: 2 if by_tool else 3], "" if by_tool else _stem(entries[n][3])) for n in numbers
        }
        counts = Counter(looks.values())
        for number in numbers[2:-2]:
            status, _, suffix, *_ = looks[number]
            if counts[looks[number]] >= _ALIKE:
                files = "entries" if by_tool else f"numbered {f'.{suffix} ' * bool(suffix)}files"
                fold.kinds[number] = f"{status} {files} in {folder}".strip()
        if not by_tool:
            fold.show({looks[number]: number for number in reversed(numbers)}.values())
    if any(fold.kinds):
        fold.show(asked_lines(text, context))
    return fold.view()


def _place(folder: str, named: str) -> tuple[str, bool]:
    found = _TOOL_FOLDER.search(folder)
    return (folder[: found.end()], True) if found and found[1] not in named else (folder, False)


def _stem(name: str) -> str:
    return _NUMBER.sub("0", name)
