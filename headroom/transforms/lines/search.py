"""Search hits, with each file named once above its lines."""

import re
from itertools import groupby

from headroom.transforms.base import Context, View
from headroom.transforms.lines.fold import rewrite_in_slices
from headroom.transforms.lines.groups import grouped, has_headings

_PATH = r"(?:[A-Za-z]:[\\/])?[^\s:][^\t:]{0,300}+"
_NUMBERED = re.compile(rf"({_PATH}):\d+:")
_PLAIN = re.compile(r"((?:[A-Za-z]:[\\/])?[^\s:]{1,300}+):")
_FILE = re.compile(r"[/\\]\S|\w\.[A-Za-z]\w*$|^[A-Z][a-z]+file$")
_CONTEXT_NUMBER = re.compile(r"-\d+-")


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
    for path, run in groupby(zip(_paths(lines), lines, strict=True), key=lambda pair: pair[0]):
        whole = [line for _, line in run]
        view += grouped(path, whole, [_without(path, line) for line in whole]) if path else whole
    return view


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
        elif (found := _NUMBERED.match(line) or _PLAIN.match(line)) and _is_file(found[1]):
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
    return bool(_FILE.search(path)) and not re.search(r"\.\w+-\d+-|[(\"=]|  ", path)
