"""Search hits, with each file named once above its lines."""

import re
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from headroom.transforms.base import Compressor, Context, View
from headroom.transforms.compression_summary import TWIN
from headroom.transforms.lines.diagnostics import LOCATED
from headroom.transforms.lines.fold import hold_for, rewrite_in_slices, sample
from headroom.transforms.lines.groups import grouped, has_headings
from headroom.transforms.lines.kinds import is_stamped

_DRIVE = r"(?:[A-Za-z]:[\\/])?"
# src/my notes.md:12:text
_NUMBERED = re.compile(rf"({_DRIVE}[^\s:][^\t:]{{0,300}}+):\d+:")
# src/a.py:text
_PLAIN = re.compile(rf"({_DRIVE}[^\s:]{{1,300}}+):")
# src/a.py-12-text
_CONTEXT = re.compile(rf"({_DRIVE}[^\s:]{{1,300}}?\.[A-Za-z]\w{{0,9}})-\d+-")
# src/a.py:12: or src/a.py-12-
_PLACE = re.compile(r"([^\s:]{1,300}?\.[A-Za-z]\w{0,9})[:-](\d{1,9})[:-]")
# The end of a.py
_SUFFIX = re.compile(r"\w\.[A-Za-z]\w{0,9}$")
# src/run, a.py or Makefile
_FILE = re.compile(rf"[/\\]\S|{_SUFFIX.pattern}|^[A-Z][a-z]+file$")
# What follows a path: ":12:" in a hit, "-12-" in its context
_NUMBER = re.compile(r":\d+:|-\d+-")
# 12:text
_HIT = re.compile(r"(\d{1,9}):(.*)", re.DOTALL)
# 9,30:text, 12-text or --
_UNDER_HEADING = re.compile(r"\d[\d,]*[:-]|--\r?$")
_FEWEST_OF_A_FILE = 8  # lines
_WORTH_JOINING = 10  # characters
_WORTH_A_TWIN = 30  # characters


def _are_hits(text: str, context: Context) -> bool:
    """Where the call is not known to search, most lines must be numbered hits, and none a compiler's message."""
    lines = sample(text)
    if context.action.searches:
        return not hold_for(0.5, is_stamped, lines)
    return hold_for(0.6, _is_numbered_hit, lines)


def _is_numbered_hit(line: str) -> bool:
    hit = _CONTEXT.match(line) or _NUMBERED.match(line)
    return bool(hit and not is_stamped(line) and _is_file(hit[1]) and not LOCATED.match(line))


def _reads_as_file(numbers: list[int]) -> bool:
    """Whether a pattern matched nearly every line, as when grep is used to print a file with its numbers."""
    return len(numbers) >= _FEWEST_OF_A_FILE and 3 * len(numbers) > 2 * (numbers[-1] - numbers[0])


@dataclass
class _Group:
    """Lines in a row that belong to one file, or to none."""

    path: str
    lines: list[str]
    twins: list[str] = field(default_factory=list)  # a line for each later file with the same hits


class SearchHits(Compressor):
    name = "search"
    priority = 55
    keeps_lines = True

    def takes_file(self, name: str, context: Context) -> bool:
        return name == context.action.searched and context.action.numbers_hits

    def compress(self, text: str, context: Context) -> View | None:
        one_file = bool(context.action.searched)
        if not (one_file or _are_hits(text, context)) or has_headings(text) or TWIN in text:
            return None
        view = rewrite_in_slices(text, lambda part: _rewrite(part, one_file))
        return View(view, omits=False) if len(view) < len(text) else None


def _rewrite(text: str, one_file: bool) -> list[str]:
    lines = text.split("\n")
    if one_file:
        end = len(lines) - (not lines[-1])
        return _join_equal(lines[:end]) + lines[end:]
    if "\n/" in text:
        lines = _with_one_spelling(lines)
    pairs = groupby(zip(_paths(lines), lines, strict=True), key=lambda pair: pair[0])
    groups = _gather_twins([_Group(path, [line for _, line in run]) for path, run in pairs])
    parts: list[list[str]] = []
    next_line = ""
    for group in reversed(groups):
        parts.append([*(_headed(group, next_line) if group.path else group.lines), *group.twins])
        next_line = next((line for line in group.lines if line.rstrip() != "--"), next_line)
    return [line for part in reversed(parts) for line in part]


def _with_one_spelling(lines: list[str]) -> list[str]:
    """Claude Code gives some of a file's lines under its full path, and the next under a relative one."""
    places = [_PLACE.match(line) for line in lines]
    full_paths = {}
    for one, other in pairwise(places):
        if one and other and one[1] != other[1] and int(one[2]) + 1 == int(other[2]):
            short, full = sorted((one[1], other[1]), key=len)
            if full.startswith("/") and full.endswith(f"/{short}"):
                full_paths[short] = full
    return [
        full_paths[place[1]] + line[place.end(1) :] if place and place[1] in full_paths else line
        for place, line in zip(places, lines, strict=True)
    ]


def _headed(group: _Group, next_line: str) -> list[str]:
    """A heading counts its lines only where their numbers do not show which they are."""
    if len(group.lines) == 1:
        return group.lines
    short = [_without(group.path, line) for line in group.lines]
    short = short if group.twins else _join_equal(short)
    if all(map(_UNDER_HEADING.match, short)) and not next_line[:1].isdigit():
        return [f"{group.path}:", *short]
    return grouped(group.path, group.lines, short)


def _gather_twins(groups: list[_Group]) -> list[_Group]:
    """A file whose hits all read as an earlier file's goes under that one, as a single line."""
    kept: list[_Group] = []
    firsts: dict[tuple[str, ...], _Group] = {}
    for group in groups:
        hits = [_HIT.match(line, len(group.path) + 1) for line in group.lines] if group.path else [None]
        if not all(hits):  # nothing moves across other output, which may be another command's
            firsts.clear()
            kept.append(group)
            continue
        numbers, texts = zip(*(hit.groups() for hit in hits if hit), strict=True)
        first = firsts.setdefault(texts, group)
        if first is not group and sum(len(text.strip()) for text in texts) >= _WORTH_A_TWIN:
            first.twins.append(f"{group.path}:{','.join(numbers)}:{TWIN}")
        else:
            kept.append(group)
    return kept


def _join_equal(lines: list[str]) -> list[str]:
    """Hits with one text share a line, where all are numbered and in order, so that nothing is lost."""
    hits = [found for line in lines if (found := _HIT.match(line))]
    if len(hits) < len(lines) or any(int(one[1]) >= int(other[1]) for one, other in pairwise(hits)):
        return lines
    if _reads_as_file([int(hit[1]) for hit in hits]):
        return lines
    numbers: dict[object, tuple[str, list[str]]] = {}
    for hit in hits:  # a short line, such as a closing brace, means something only where it stands
        key = hit[2] if len(hit[2].strip()) >= _WORTH_JOINING else hit
        numbers.setdefault(key, (hit[2], []))[1].append(hit[1])
    return [f"{','.join(places)}:{text}" for text, places in numbers.values()]


def _without(path: str, line: str) -> str:
    """A numbered line says after its number whether it is a hit; any other keeps the sign that follows the path."""
    rest = line.removeprefix(path)
    return rest[1:] if _NUMBER.match(rest) else rest


def _paths(lines: list[str]) -> list[str]:
    """The file of each line. A context line has no colon after its path, so it takes that of a hit nearby."""
    paths = [""] * len(lines)
    path = ""
    for number, line in enumerate(lines):
        if path and _belongs(line, path):
            paths[number] = path
        elif (found := _CONTEXT.match(line) or _NUMBERED.match(line) or _PLAIN.match(line)) and _is_file(found[1]):
            paths[number] = path = found[1]
            before = number - 1
            while before >= 0 and paths[before] != path and _belongs(lines[before], path):
                paths[before] = path
                before -= 1
    for number in range(1, len(lines) - 1):
        if lines[number].rstrip("\r") == "--" and paths[number - 1] == paths[number + 1]:
            paths[number] = paths[number - 1]
    # Context needs a hit, or app.log-2031-05-06.gz would pass for it.
    with_hits = {path for path, line in zip(paths, lines, strict=True) if line.startswith(":", len(path))}
    return [path if path in with_hits else "" for path in paths]


def _belongs(line: str, path: str) -> bool:
    if not line.startswith(path):
        return False
    rest = line[len(path) :]
    return rest.startswith(":") or bool(_NUMBER.match(rest))


def _is_file(path: str) -> bool:
    """A path with spaces must end in a suffix, or the start of a log line would pass for one."""
    return bool((_SUFFIX if " " in path else _FILE).search(path)) and not any(odd in path for odd in (*'"=<>', "  "))
