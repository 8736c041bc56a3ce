"""In a large search result, hides the text of hits that bring neither a new form nor a new name."""

import re
from collections.abc import Iterator
from itertools import groupby

from headroom.transforms.base import Context, View
from headroom.transforms.compression_summary import TWIN, gap
from headroom.transforms.lines.asked import asked_lines
from headroom.transforms.lines.fold import rewrite_in_slices

_HIT = re.compile(r"(\d[\d,]{0,2000}):(.{0,400})")  # as it stands under its file's heading
_CONTEXT = re.compile(r"^\d+-", re.MULTILINE)
_NAME = re.compile(r"\d[\w.]*+|\w++")
_FEWEST = 30  # hits
_SHORTEST_GAP = 90  # characters


class SimilarHits:
    name = "similar-hits"

    def compress(self, text: str, context: Context) -> View | None:
        if not context.may_omit or text.count("\n") < _FEWEST or _CONTEXT.search(text):
            return None
        view = rewrite_in_slices(text, lambda part: _fold(part, context))
        return View(view, omits=True) if len(view) < len(text) else None


def _fold(text: str, context: Context) -> list[str]:
    view: list[str] = []
    names, forms = set[str](), set[str]()
    lines = text.split("\n")
    hits = [_HIT.fullmatch(line) for line in lines]
    if sum(map(bool, hits)) < _FEWEST:
        return lines
    asked = asked_lines(text, context)
    for is_hit, run in groupby(range(len(lines)), key=lambda number: bool(hits[number])):
        numbers = list(run)
        similar: dict[int, str] = {}
        for number in numbers:
            if hit := hits[number]:
                form, own = _NAME.sub("x", hit[2].strip()), _NAME.findall(hit[2])
                if form in forms and names.issuperset(own) and number not in asked:
                    similar[number] = hit[1]
                forms.add(form)
                names.update(own)
        if is_hit and _may_fold(lines, numbers) and sum(len(lines[number]) for number in similar) >= _SHORTEST_GAP:
            view += _folded(lines, numbers, similar)
        else:
            view += lines[numbers[0] : numbers[-1] + 1]
    return view


def _may_fold(lines: list[str], numbers: list[int]) -> bool:
    """Not where a heading counts these lines, or another file's hits are given as the same."""
    before, after = lines[max(0, numbers[0] - 1)], lines[min(len(lines) - 1, numbers[-1] + 1)]
    return not before.endswith(" lines):") and not after.endswith(TWIN)


def _folded(lines: list[str], numbers: list[int], similar: dict[int, str]) -> Iterator[str]:
    places = sorted(int(place[:9] or 0) for listed in similar.values() for place in listed.split(","))
    mark = gap(len(places), "hit", f"like those shown, at L{','.join(map(str, places))}")
    if mark.count(",") < len(places):  # too many for one mark
        similar = {}
    yield from (lines[number] for number in numbers if number not in similar)
    yield from [mark] * bool(similar)
