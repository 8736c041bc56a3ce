"""A compiler's or linter's message is given once, with all the places for which it was repeated."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import filterfalse, groupby

from headroom.transforms import cuts
from headroom.transforms.base import Compressor, Context, Stage, View
from headroom.transforms.compression_summary import gap, note
from headroom.transforms.lines.fold import is_diff_or_document

_FEWEST = 3  # places
_WIDTH = 400
# src/a.c:12:5 or src/a.ts(12,5)
_PLACE = r"(?P<place>(?:[A-Za-z]:)?(?=[^\s:(]*\.[A-Za-z])[^\s:(]++(?::\d++(?::\d++)?|\(\d+,\d+\)))"
# The ".c:1" or ".ts(1" of a place, which is far quicker to find
_LINE_NUMBER = re.compile(r"\.[A-Za-z][^\s:(]{0,100}+[:(]\d")
# src/a.c:12:5: warning: unused variable 'n'
LOCATED = re.compile(rf"{_PLACE}(?::| -)? (?!in )(?P<text>\S++ .*)")
# The line below "warning: unused variable":   --> src/a.rs:12:5
_POINTER = re.compile(rf" *--> {_PLACE}\s*$")
# Below a message: an indented line, "12 | int n;", "help: remove it", or "src/a.c:3:1: note: declared here"
_BODY = re.compile(rf"\s+\S|\d+ +[|+-]|\.\.\.|(?:{_PLACE}: )?(?:help|note): ")
# 12 | int n;
_SOURCE = re.compile(r"\s*(?:\d+ |[-+] )")


@dataclass(frozen=True)
class _Message:
    lines: range
    place: str
    text: str
    body: list[str]


class Diagnostics(Compressor):
    name = "diagnostics"
    stage = Stage.TRIM
    keeps_lines = True

    def compress(self, text: str, context: Context) -> View | None:
        if context.action.searches or not _LINE_NUMBER.search(text) or is_diff_or_document(text):
            return None
        lines = text.split("\n")
        may_sample = context.may_omit and cuts.is_large(text)
        groups = defaultdict[tuple[str, int | str], list[_Message]](list)
        section = end = 0
        for message in _messages(lines):
            if any(map(str.strip, lines[end : message.lines.start])):
                section += 1
            end = message.lines.stop
            if not message.body:  # it leaves no mark behind, so it must not leave its heading
                groups[message.text, section].append(message)
            elif context.may_omit:
                groups[message.text, _body_key(message.body, may_sample)].append(message)
        repeated = list(filter(_is_repeated, groups.values()))
        if not repeated:
            return None
        omits = any(group[0].body for group in repeated)
        return View("\n".join(_view(lines, repeated)), omits)


def _is_repeated(group: list[_Message]) -> bool:
    """Lines that come from one place again and again are a log, in which the order matters."""
    places = {message.place for message in group}
    return len(places) >= _FEWEST and (bool(group[0].body) or 2 * len(places) > len(group))


def place_of(entry: str) -> str:
    """The place in the source that a message points at, if this is one."""
    return next((message.place for message in _messages(entry.split("\n", 2)[:2])), "")


def _messages(lines: list[str]) -> Iterator[_Message]:
    """A message opens with its place, or has it on the next line."""
    stop = 0
    for start, line in enumerate(lines):
        if start < stop or ":" not in line:
            continue
        if found := LOCATED.match(line):
            text = found["text"]
        elif start and (found := _POINTER.match(line, 0, _WIDTH)):
            text = lines[start - 1]
        else:
            continue
        first = start if found.re is LOCATED else start - 1
        is_free = first >= stop
        stop = start + 1
        while stop < len(lines) and _BODY.match(lines[stop], 0, _WIDTH):
            stop += 1
        if is_free:
            yield _Message(range(first, stop), found["place"], text.rstrip(), lines[start + 1 : stop])


def _body_key(body: list[str], may_sample: bool) -> str:
    """What the tool says below a message must be the same. So must the source that it quotes, unless that may go."""
    if may_sample:
        return "".join(filter(str.isalpha, "".join(filterfalse(_SOURCE.match, body))))
    return cuts.masked("\n".join(body)).replace(" ", "")


def _view(lines: list[str], repeated: list[list[_Message]]) -> Iterator[str]:
    """A message of one line only moves. Where more than that goes, a mark stands in its place."""
    places: dict[int, str] = {}  # by the last line of a first message
    moved: set[int] = set()
    omitted: set[int] = set()
    for first, *others in repeated:
        places[first.lines[-1]] = ", ".join(message.place for message in others)
        (omitted if first.body else moved).update(*(message.lines for message in others))
    omitted |= {n + 1 for n in omitted if n + 2 in omitted and not lines[n + 1].strip()}
    for is_omitted, run in groupby(range(len(lines)), key=omitted.__contains__):
        if is_omitted:
            yield gap(len(list(run)), detail="messages listed above")
            continue
        for number in filterfalse(moved.__contains__, run):
            yield lines[number]
            if number in places:
                yield f"{note('the same message also at')} {places[number]}"
