"""In a large search result, hides the text of hits that bring neither a new form nor a new pair of names."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from headroom.transforms.base import Compressor, Context, View
from headroom.transforms.compression_summary import TWIN, gap
from headroom.transforms.lines.asked import asked_lines
from headroom.transforms.lines.fold import rewrite_in_slices
from headroom.transforms.lines.search import reads_as_file
from headroom.transforms.slices import slices

_HIT = re.compile(r"(\d{1,9}(?:,\d{1,9}){0,200}):(.{0,400})")  # as it stands under its file's heading
_CONTEXT = re.compile(r"^\d+-", re.MULTILINE)
_NAME = re.compile(r"\d[\w.]*+|\w++")
_FEWEST = 30  # hits
_SHORTEST_GAP = 90  # characters


class SimilarHits(Compressor):
    name = "similar-hits"
    keeps_lines = True

    def compress(self, text: str, context: Context) -> View | None:
        if not context.may_omit or text.count("\n") < _FEWEST or any(map(_CONTEXT.search, slices(text))):
            return None
        view = rewrite_in_slices(text, lambda part: _fold(part, context))
        return View(view, omits=True) if len(view) < len(text) else None


def _fold(text: str, context: Context) -> list[str]:
    view: list[str] = []
    pairs, forms = set[tuple[str, str]](), set[str]()
    lines = text.split("\n")
    hits = [_HIT.fullmatch(line) for line in lines]
    if sum(map(bool, hits)) < _FEWEST:
        return lines
    asked = asked_lines(text, context)
    for _, run in groupby(range(len(lines)), key=lambda number: bool(hits[number])):
        numbers = list(run)
        found = {number: hit for number in numbers if (hit := hits[number])}
        similar: dict[int, str] = {}
        for number, hit in found.items():
            form, own = _NAME.sub("x", hit[2].strip()), list(pairwise(["", *_NAME.findall(hit[2])]))
            if form in forms and pairs.issuperset(own) and number not in asked:
                similar[number] = hit[1]
            forms.add(form)
            pairs.update(own)
        if sum(len(lines[number]) for number in similar) >= _SHORTEST_GAP and _may_fold(lines, found):
            view += _folded(lines, numbers, similar)
        else:
            view += lines[numbers[0] : numbers[-1] + 1]
    return view


def _may_fold(lines: list[str], hits: dict[int, re.Match[str]]) -> bool:
    """Not where a heading counts these lines, another file's hits are given as the same, or they are a file's text."""
    before, after = lines[max(0, min(hits) - 1)], lines[min(len(lines) - 1, max(hits) + 1)]
    is_file = reads_as_file([int(hit[1].partition(",")[0]) for hit in hits.values()])
    return not (before.endswith(" lines):") or after.endswith(TWIN) or is_file)


def _folded(lines: list[str], numbers: list[int], similar: dict[int, str]) -> Iterator[str]:
    places = sorted(int(place) for listed in similar.values() for place in listed.split(","))
    mark = gap(len(places), "hit", f"like those shown, at L{','.join(map(str, places))}")
    if mark.count(",") < len(places):  # too many for one mark
        similar = {}
    yield from (lines[number] for number in numbers if number not in similar)
    yield from [mark] * bool(similar)
