"""Reads a view as docs/views.md says to, from the request alone. It imports nothing of Headroom's.

A request is a list of turns, each (tool, arguments, the result as it was sent). A line is (number, text), where the
number is 0 if it has none. A mark that could be read in two ways fails an assertion.
"""

import re

MARKER = re.compile(r"\n?(?:<<[^<>\n]*>>)?<<ccr:([0-9a-f]{16})>>\Z")
NUMBER_MARK = re.compile(r"<<L(\d+)(?:-(\d+))?>>")
GUTTER = re.compile(r" *(\d+)\t(.*)", re.DOTALL)
REFERENCE = re.compile(
    r"<<(?:L(?P<first>\d+)-(?P<last>\d+) |(?P<count>\d+) lines )?same as (?:L(?P<from>\d+)-(?P<to>\d+) )?"
    r"(?:earlier in this output|(?P<how>in|all of) (?P<place>.+?)(?P<unsigned>, without the diff signs)?)>>"
)


def lines_of(text):
    """A tool's own output. The empty line that a last line break leaves has no number."""
    return _ended([_numbered(line) for line in text.split("\n")])


def decode(turns):
    """The lines of the last turn's original."""
    *earlier, (_, _, view) = turns
    lines = []
    for line in _written(view):
        mark = REFERENCE.fullmatch(line[1])
        if not mark:
            lines.append(line)
            continue
        places = _places(mark, earlier) if mark["place"] else [lines]
        readings = {tuple(reading) for place in places for reading in _readings(mark, place, lines)}
        assert len(readings) == 1, f"{mark[0]} has {len(readings)} readings"
        passage = readings.pop()
        assert not any(REFERENCE.fullmatch(text) for _, text in passage), f"{mark[0]} leads to another reference"
        lines += passage
    return _ended(lines)


def _numbered(line):
    gutter = GUTTER.fullmatch(line)
    return (int(gutter[1]), gutter[2]) if gutter else (0, line)


def _ended(lines):
    return [*lines[:-1], (0, "")] if lines[-1][1] == "" else lines


def _written(view):
    """The lines of a view, with the numbers that its number marks give them."""
    lines = []
    number = last = 0
    for line in MARKER.sub("", view).split("\n"):
        if mark := NUMBER_MARK.fullmatch(line):
            number = int(mark[1])
            last = int(mark[2] or 0)
            continue
        if line.startswith("<<") and not last:
            number = 0
        lines.append((number, line) if number else _numbered(line))
        number = 0 if number in (0, last) else number + 1
    return lines


def _places(mark, turns):
    place = mark["place"]
    if marked := re.fullmatch(r".+ marked ccr:(\w+)", place):
        named = [turn for turn in turns if _marker(turn).startswith(marked[1])]
    else:
        which, name = place.split(" ", 1)
        named = [turn for turn in turns if _fits(name, turn)]
        if which == "unmarked":
            named = [turn for turn in named if not _marker(turn)]
        assert which in ("earlier", "unmarked") and len(named) == 1, f"{len(named)} calls fit {mark[0]}"
    places = [_written(arguments["content"] if tool == "Write" else view) for tool, arguments, view in named]
    if mark["unsigned"]:
        return [[(0, text[1:] if text[:1] in ("+", " ") else "\0") for _, text in lines] for lines in places]
    return places


def _marker(turn):
    found = MARKER.search(turn[2])
    return found[1] if found else ""


def _fits(name, turn):
    tool, arguments, _ = turn
    command = " ".join(re.sub(r'["\\<>]', " ", arguments.get("command", "")).split())
    if name.startswith("output of "):
        wanted = name.removeprefix("output of ")
        return command.startswith(wanted[:-1]) if wanted.endswith("…") else command == wanted
    what, file = name.split(" of ")
    paths = command.replace(";", " ").split() if re.search(r"\b(cat|nl|sed) ", command) else []
    if tool == "Read" or what != "read":
        paths = [arguments.get("file_path", "")] if tool.lower() == what.lower() else []
    return any(path.rpartition("/")[2] == file for path in paths)


def _readings(mark, place, above):
    if mark["how"] == "all of":
        if not any(REFERENCE.fullmatch(text) for _, text in place):
            yield place
    elif mark["count"]:
        number, anchor = above[-1]
        count = int(mark["count"])
        searched = place[:-1] if place is above else place
        for at, (_, text) in enumerate(searched):
            if text == anchor:
                following = [text for _, text in searched[at + 1 : at + 1 + count]]
                yield [(number and number + step, text) for step, text in enumerate(following, 1)]
    else:
        wanted = range(int(mark["from"] or mark["first"]), int(mark["to"] or mark["last"]) + 1)
        texts = [text for number, text in place if number in wanted]
        first = int(mark["first"] or 0)
        if len(texts) >= len(wanted):  # another view of the same original may not have them written out
            yield [(first and first + step, text) for step, text in enumerate(texts)]
