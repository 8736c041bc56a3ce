"""Reads a view as a model would: it follows each mark, using nothing but the request."""

import re

from headroom.config import HeadroomConfig
from headroom.proxy import clients, envelopes, rows, sources
from headroom.proxy.history import History, Shown, ToolCall, ToolResult
from headroom.proxy.pipeline import Pipeline

_MARKER = re.compile(r"\n?<<ccr:\w+>>$")
_REFERENCE = re.compile(
    r"<<(?:L(?P<first>\d+)(?:-(?P<last>\d+))?|(?P<count>\d+) (?P<sign>\w+ )?lines?|hits at L(?P<hits>[\d,]+)) same as "
    r"(?:L(?P<there>\d+)(?:-\d+)? )?(?:above|earlier in this result|(?P<how>in|all of) (?P<name>.+))>>"
)
_SIGNS = {None: 0, "added ": ord("+"), "removed ": ord("-"), "context ": ord(" ")}
_PLACES = {"first": 0, "second": 1, "third": 2, "fourth": 3, "previous": -1}


class Conversation:
    def __init__(self, **settings):
        self.pipeline = Pipeline(HeadroomConfig(**settings))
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


def numbered(lines, first=1, form="{}\t"):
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
    earlier = history.entries[history.visible_from : history.entries.index(shown)]
    body = _MARKER.sub("", envelopes.unwrap(shown.text).body)
    read = rows.read_view if shown.decision.text else rows.read
    seen = _triples(read(body, clients.describe(shown.result.call).gutters))
    lines = []
    for index, line in enumerate(seen):
        mark = _REFERENCE.fullmatch(line[2])
        if not mark:
            lines.append(line)
            continue
        places = _named(mark["name"], earlier) if mark["name"] else [seen[:index]]
        readings = {tuple(reading) for place in places for reading in _follow(mark, place, seen[index - 1])}
        assert len(readings) == 1, f"{line[2]} has {len(readings)} readings"
        lines += readings.pop()
    return _trimmed(lines)


def _named(name, entries):
    texts = [(entry, text) for entry in entries for text in sources.texts_of(entry)]
    if marked := re.fullmatch(r"(.+) marked (\w{4})", name):
        return [
            _triples(text.rows)
            for entry, text in texts
            if text.label == marked[1] and f"<<ccr:{marked[2]}" in entry.text
        ]
    which, label = name.split(" ", 1)
    alike = [_triples(text.rows) for _, text in texts if text.label == label]
    return alike if which == "earlier" else [alike[_PLACES[which]]]


def _follow(mark, place, anchor):
    by_number = {number: text for number, _, text in place}
    if mark["hits"]:
        numbers = list(map(int, mark["hits"].split(",")))
        if any(number in by_number for number in numbers):
            yield [(0, 0, f"{number}:{by_number.get(number)}") for number in numbers]
        return
    first = int(mark["first"] or 0)
    count = int(mark["count"] or int(mark["last"] or first) - first + 1)
    if mark["count"] and not mark["there"] and mark["how"] != "all of" and anchor[0]:
        first = anchor[0] + 1
    for start in _starts(mark, place, anchor):
        yield [
            (first and first + offset, _SIGNS.get(mark["sign"], sign), text)
            for offset, (_, sign, text) in enumerate(place[start : start + count])
        ]


def _starts(mark, place, anchor):
    if mark["how"] == "all of":
        return [0]
    if number := mark["there"] or mark["first"]:
        return [index for index, line in enumerate(place) if line[0] == int(number)]
    return [index + 1 for index, line in enumerate(place[:-1]) if line[2] == anchor[2]]


def _triples(table):
    return list(zip(table.numbers, table.signs, table.texts, strict=True))


def _trimmed(lines):
    """The marker takes the place of a final line break."""
    while lines and not lines[-1][2] and not lines[-1][1]:
        lines = lines[:-1]
    return lines
