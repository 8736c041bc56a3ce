"""Listings that hide nothing: paths under their folder, long listings without their repeats, trees without the art."""

import re
from collections import Counter
from itertools import groupby

from headroom.transforms import question
from headroom.transforms.base import Compressor, Context, View
from headroom.transforms.compression_summary import note
from headroom.transforms.lines.fold import hold_for, rewrite_in_slices, sample
from headroom.transforms.lines.groups import grouped, has_headings

# A path, alone or after a size or a status: "12K  src/a.py", "modified: src/a.py", "?? src/a.py"
_ENTRY = re.compile(
    r"(\s*+(?:(?:[\d.,]+[KMGT]?|[a-z ]{1,16}:|[A-Z?!]{1,2})\s++)?)([^\s:]*(?::\\\S*)?[/\\])([^\s/\\:,;]+/?\r?)"
)
# -rw-r--r-- 1 ann staff 512 May  6 08:00 note.txt
_LONG = re.compile(
    r"([-dlcbps][-rwxsStT]{9}[@+.]? +\S+(?: +\S+){0,2}?) +(\d[\d.,]*[BKMGT]?) +"
    r"((?:[^\W\d]+\.? +\d\d?|\d\d?\.? +[^\W\d]+\.?) +(?:\d\d:\d\d|\d{4})|\d{4}-\d\d-\d\d \d\d:\d\d) (.+)"
)
# │   ├── note.txt
_BRANCH = re.compile(r"(?:[│|][ \xa0]{2} |    )*+(?:[├└]──|[|`]--) ")
_LABELS = "ABCDEFGH"
# A 512 note.txt
_SHORT_FORM = re.compile(rf"[{_LABELS}] \d")
_FEWEST = 30  # entries; fewer are not worth a form that the model must put together again
_FEWEST_LONG = 12
FEWEST_PATHS = 110  # in a shorter list each path stays whole, ready to be copied


def _is_entry(line: str) -> bool:
    return bool(_ENTRY.fullmatch(line) or _LONG.match(line) or _BRANCH.match(line))


class Listings(Compressor):
    name = "listings"
    priority = 60
    keeps_lines = True

    def compress(self, text: str, context: Context) -> View | None:
        if not hold_for(0.5, _is_entry, sample(text)) or has_headings(text):
            return None
        view = rewrite_in_slices(text, lambda part: _rewrite(part, context), size=1_500_000)
        return View(view, omits=False) if len(view) < len(text) else None


def _rewrite(text: str, context: Context) -> list[str]:
    lines = text.split("\n")
    return _long_listing(lines) or _tree(lines) or _paths(lines, context)


def _paths(lines: list[str], context: Context) -> list[str]:
    entries = [_ENTRY.fullmatch(line) if len(line) < 400 else None for line in lines]
    if sum(map(bool, entries)) < FEWEST_PATHS:
        return lines
    asked = question.wanted(lines, context)
    kinds = Counter(_kind_of(entry) for entry in entries if entry)
    # A path that stands out stays whole, ready to be copied.
    folders = [
        entry[2] if entry and number not in asked and kinds[_kind_of(entry)] > 2 else ""
        for number, entry in enumerate(entries)
    ]
    view: list[str] = []
    for folder, run in groupby(range(len(lines)), key=folders.__getitem__):
        numbers = list(run)
        whole = [lines[number] for number in numbers]
        short = [entry[1] + entry[3] for number in numbers if (entry := entries[number])]
        view += grouped(folder, whole, short) if folder and len(whole) > 2 else whole
    return view


def _kind_of(entry: re.Match[str]) -> tuple[str, int, str]:
    status = entry[1].strip()
    name = entry[3]
    sized = status[:1].isdigit()
    return "" if sized else status, len(status) if sized else 0, name.rpartition(".")[2] if "." in name else ""


def _long_listing(lines: list[str]) -> list[str]:
    """`ls -l`: a letter stands for each usual mode, link count and owner, and the usual date is stated once."""
    entries = [_LONG.fullmatch(line) if len(line) < 400 else None for line in lines]
    found = [entry for entry in entries if entry]
    if len(found) < _FEWEST_LONG or any(map(_SHORT_FORM.match, lines)):
        return []
    usual = Counter(" ".join(entry[1].split()) for entry in found).most_common(len(_LABELS))
    labels = {lead: label for label, (lead, count) in zip(_LABELS, usual, strict=False) if count > 3}
    date = Counter(entry[3] for entry in found).most_common(1)[0][0]
    legend = "; ".join(f"{label} = {lead}" for lead, label in labels.items())
    view = [note(f"below, {legend}; then size, [date] unless it is {date}, name")]
    for line, entry in zip(lines, entries, strict=True):
        if entry and (label := labels.get(" ".join(entry[1].split()))):
            name = entry[4]
            if entry[3] != date or name.startswith("["):
                name = f"[{entry[3]}] {name}"
            line = f"{label} {entry[2]} {name}"
        view.append(line)
    return view if labels else []


def _tree(lines: list[str]) -> list[str]:
    branches = [_BRANCH.match(line) for line in lines]
    if sum(map(bool, branches)) < _FEWEST:
        return []
    if any(line[branch.end() if branch else 0 :].startswith(" ") for line, branch in zip(lines, branches, strict=True)):
        return []
    return [
        note("tree drawn with two spaces a level"),
        *(
            " " * (branch.end() // 2) + line[branch.end() :] if branch else line
            for line, branch in zip(lines, branches, strict=True)
        ),
    ]
