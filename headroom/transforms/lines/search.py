"""Search hits, with each file named once above its lines."""

import re
from itertools import groupby, pairwise

from headroom.transforms.base import Context, View
from headroom.transforms.compression_summary import note
from headroom.transforms.lines.fold import rewrite_in_slices
from headroom.transforms.lines.groups import grouped, has_headings

_PATH = r"(?:[A-Za-z]:[\\/])?[^\s:][^\t:]{0,300}+"
_NUMBERED = re.compile(rf"({_PATH}):\d+:")
_PLAIN = re.compile(r"((?:[A-Za-z]:[\\/])?[^\s:]{1,300}+):")
_SUFFIX = re.compile(r"\w\.[A-Za-z]\w{0,9}$")
_FILE = re.compile(rf"[/\\]\S|{_SUFFIX.pattern}|^[A-Z][a-z]+file$")
_CONTEXT = re.compile(r"((?:[A-Za-z]:[\\/])?[^\s:]{1,300}?\.[A-Za-z]\w{0,9})-\d+-")
_HIT = re.compile(r"(\d{1,9}):(.*)", re.DOTALL)
_JOINED = note("hits with the same text list all their line numbers")
_WORTH_JOINING = 60  # characters
_CONTEXT_NUMBER = re.compile(r"-\d+-")


def is_numbered_hit(line: str) -> bool:
    found = _CONTEXT.match(line) or _NUMBERED.match(line)
    return bool(found and _is_file(found[1]))


def is_hit(line: str) -> bool:
    found = _PLAIN.match(line)
    return bool(found and _is_file(found[1])) or is_numbered_hit(line)


class SearchHits:
    name = "search"

    def compress(self, text: str, context: Context) -> View | None:
        if has_headings(text):
            return None
        view = rewrite_in_slices(text, _group)
        return View(view, omits=False) if len(view) < len(text) else None


def _group(text: str) -> list[str]:
    lines = text.split("\n")
    view: list[str] = []
    any_joined = False
    for path, run in groupby(zip(_paths(lines), lines, strict=True), key=lambda pair: pair[0]):
        whole = [line for _, line in run]
        short = [_without(path, line) for line in whole] if path else whole
        joined = _join_equal(short) if path else whole
        lines_of_file = grouped(path, whole, joined) if path else whole
        any_joined |= len(lines_of_file) < len(whole)
        view += lines_of_file
    return [_JOINED, *view] if any_joined else view


def _join_equal(lines: list[str]) -> list[str]:
    """Hits with one text share a line, where all are numbered and in order, so that nothing is lost."""
    hits = [found for line in lines if (found := _HIT.match(line))]
    if len(hits) < len(lines) or any(int(one[1]) >= int(other[1]) for one, other in pairwise(hits)):
        return lines
    numbers: dict[str, list[str]] = {}
    for hit in hits:
        numbers.setdefault(hit[2], []).append(hit[1])
    joined = [f"{', '.join(places)}:{text}" for text, places in numbers.items()]
    saved = sum(map(len, lines)) - sum(map(len, joined))
    return joined if saved >= _WORTH_JOINING and len(joined) < len(lines) - 1 else lines


def _without(path: str, line: str) -> str:
    """A numbered line says after its number whether it is a hit; any other keeps the sign that follows the path."""
    rest = line.removeprefix(path)
    return rest[1:] if re.match(r":\d+:|-\d+-", rest) else rest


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
    return paths


def _belongs(line: str, path: str) -> bool:
    if not line.startswith(path):
        return False
    rest = line[len(path) :]
    return rest.startswith(":") or bool(_CONTEXT_NUMBER.match(rest))


def _is_file(path: str) -> bool:
    """A path with spaces must end in a suffix, or the start of a log line would pass for one."""
    return bool((_SUFFIX if " " in path else _FILE).search(path)) and not re.search(r'["=]|  ', path)
