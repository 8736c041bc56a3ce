"""Reads a view as a model would: it follows each mark, using nothing but the request."""

import re

from headroom.cache.tables import local_table
from headroom.config import HeadroomConfig
from headroom.proxy import rows
from headroom.proxy.history import History, Shown, ToolResult
from headroom.proxy.pipeline import Pipeline
from headroom.proxy.references import sources
from headroom.text import clients, envelopes
from headroom.text.clients import ToolCall
from headroom.transforms.lines import folders

_MARKER = re.compile(r"\n?<<ccr:\w+>>$")
_REFERENCE = re.compile(
    r"<<(?:(?:L(?P<first>\d+)(?:-(?P<last>\d+))?|(?P<count>\d+) (?P<sign>\w+ )?lines?|hits at L(?P<hits>[\d,]+)) )?"
    r"same as(?: L(?P<at>\d+)(?:-(?P<to>\d+))?)?"
    r"(?: earlier in this result| (?P<there>there)| (?P<how>in|all of|start of) (?P<name>.+))?>>"
)
_SIGNS = {None: 0, "added ": ord("+"), "removed ": ord("-"), "context ": ord(" ")}
_PLACES = {"first": 0, "second": 1, "third": 2, "fourth": 3, "previous": -1}


class Conversation:
    def __init__(self, **settings):
        self.pipeline = Pipeline(HeadroomConfig(**settings), local_table("learning"))
        self.history = History()

    def call(self, name, arguments, text, is_error=False):
        call = ToolCall(f"call_{len(self.history.entries)}", name, arguments)
        self.history.entries.append(call)
        result = ToolResult(call, text, is_error)
        decision = self.pipeline.shorten(result, self.history)
        shown = Shown(f"{call.key} {hash((text, decision.text))}", result, decision)
        self.history.entries.append(shown)
        return shown

    def run(self, command, text):
        return self.call("Bash", {"command": command}, text)

    def read(self, path, lines, first=1):
        arguments = {"file_path": path} | ({"offset": first} if first > 1 else {})
        return self.call("Read", arguments, numbered(lines, first))


def numbered(lines, first=1, form="{:6}\t"):
    return "\n".join(form.format(number) + line for number, line in enumerate(lines, first))


def source_code(count, seed="step"):
    """Lines that are all different."""
    return [f"\t{seed}_{n} = combine(left[{n}], right, weight={n * 7})" if n % 9 else "" for n in range(1, count + 1)]


def content(shown):
    """The number, diff sign and text of each line of the original."""
    action = clients.describe(shown.result.call)
    return _trimmed(_triples(rows.read(envelopes.unwrap(shown.result.text).body, action.gutters)))


def rebuilt(shown, history):
    """The same, from the view. It fails where a mark could be followed to two different texts."""
    return _trimmed([line for line, _ in _read(shown, history)])


def _read(shown, history):
    """Each line, with whether it is written out."""
    earlier = history.entries[history.visible_from : history.entries.index(shown)]
    body = folders.restored(_MARKER.sub("", envelopes.unwrap(shown.text).body))
    read = rows.read_view if shown.decision.text else rows.read
    lines, name = [], None
    for line in _triples(read(body, clients.describe(shown.result.call).gutters)):
        mark = _REFERENCE.fullmatch(line[2])
        if not mark:
            lines.append((line, True))
            continue
        name = name if mark["there"] else mark["name"]
        places = _named(name, earlier, history) if name else [[line for line, written in lines if written]]
        anchor = lines[-1][0] if lines else (0, 0, "")
        readings = {tuple(reading) for reading in _follow(mark, places, anchor)}
        assert len(readings) == 1, f"{line[2]} has {len(readings)} readings"
        lines += [(line, False) for line in readings.pop()]
    return lines


def _named(name, entries, history):
    marked = re.fullmatch(r"(.+) marked ccr:(\w{4})", name)
    which, label = ("earlier", marked[1]) if marked else name.split(" ", 1)
    alike = [
        _lines_of(entry, text, history)
        for entry in entries
        for text in sources.texts_of(entry)
        if text.label == label and (not marked or f"<<ccr:{marked[2]}" in entry.text)
    ]
    return alike if which == "earlier" else [alike[_PLACES[which]]]


def _lines_of(entry, text, history):
    if not isinstance(entry, Shown):
        return _triples(text.rows)
    known = history.__dict__.setdefault("rebuilt", {})
    if entry.key not in known:
        known[entry.key] = [line for line, _ in _read(entry, history)]
    return known[entry.key]


def _follow(mark, places, anchor):
    if mark["hits"]:
        numbers = list(map(int, mark["hits"].split(",")))
        yield [(0, 0, f"{number}:{_line_at(number, places)}") for number in numbers]
        return
    low, high = (mark["first"], mark["last"]) if mark["first"] else (mark["at"], mark["to"])
    count = int(mark["count"] or int(high or low) - int(low) + 1)
    from_top = mark["how"] in ("all of", "start of")
    by_number = not from_top and (mark["at"] or mark["first"])
    goes_on = anchor[0] and not from_top and not (mark["at"] and mark["count"])
    first = int(mark["first"] or 0) or (anchor[0] + 1 if goes_on else 0)
    if by_number:
        runs = [[(0, 0, _line_at(int(by_number) + offset, places)) for offset in range(count)]]
    elif from_top:
        runs = [place[:count] for place in places]
    else:
        runs = [
            place[at + 1 : at + 1 + count]
            for place in places
            for at in range(len(place) - 1)
            if place[at][2] == anchor[2]
        ]
    for run in runs:
        yield [(first and first + at, _SIGNS.get(mark["sign"], sign), text) for at, (_, sign, text) in enumerate(run)]


def _line_at(number, places):
    [text] = {line[2] for place in places for line in place if line[0] == number}
    return text


def _triples(table):
    return list(zip(table.numbers, table.signs, table.texts, strict=True))


def _trimmed(lines):
    """The marker takes the place of a final line break."""
    while lines and not lines[-1][2] and not lines[-1][1]:
        lines = lines[:-1]
    return lines
