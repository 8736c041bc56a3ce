"""Tags or banners that tell the model what kind of text lies between them, such as text that it must not obey.

Clients and tools make up their own, so a wrapper is known by its form. Whatever is shown of the text inside one must
stay inside it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

# <page source="web"> or </page>
_TAG = re.compile(r"<(?P<closes>/)?(?P<name>[A-Za-z][\w.:-]{0,100}+)(?: [^<>\n]{0,2000}+)?(?<!/)>")
# --- BEGIN WEB CONTENT ---, [End of web content] or <<<END_WEB_CONTENT id=7>>>
_BANNER = re.compile(
    r"\n(?P<all>[-=<\[*#]++ ?+(?:(?P<closes>END|/)|BEGIN|START)?+[ _]?+(?:of )?+"
    r"(?P<name>[a-z][a-z _-]{0,80}+)[^\n]{0,200}+)",
    re.IGNORECASE,
)
# <!doctype html> or <html lang="en">
_HTML = re.compile(r"<(?:!doctype |!DOCTYPE |html|HTML)")
# The indented element that follows <beds> in a document
_CHILD = re.compile(r"\r?\n[ \t]++<")
_WARNINGS = ("untrusted", "Untrusted", "UNTRUSTED")
_BANNER_ENDS = ("END", "End ", "[/")
_SHORTEST_LINE = 500  # characters; a shorter element on one line is shown whole or not at all


@dataclass(frozen=True, slots=True)
class Wrapper:
    opening: str
    closing: str
    first: int  # the index of the line that opens it
    last: int  # and of the line that closes it

    @property
    def warns(self) -> bool:
        return _warns(self.opening)


@dataclass(frozen=True, slots=True)
class _Edge:
    start: int
    text: str
    name: str
    closes: bool


def find(text: str) -> list[Wrapper]:
    """Outer wrappers come before those inside them."""
    found: list[Wrapper] = []
    unclosed = defaultdict[str, list[tuple[_Edge, int]]](list)
    line = counted = 0
    for edge in sorted([*_tags(text), *_banners(text)], key=lambda edge: edge.start):
        line += text.count("\n", counted, edge.start)
        counted = edge.start
        if not edge.closes:
            unclosed[edge.name].append((edge, line))
        elif unclosed[edge.name]:
            opening, first = unclosed[edge.name].pop()
            if first < line or edge.start - opening.start > _SHORTEST_LINE or _warns(edge.name):
                found.append(Wrapper(opening.text, edge.text, first, line))
        elif _warns(edge.name) and edge.name.startswith("<"):  # its start is in the envelope, or was cut off
            found.append(Wrapper(f"{edge.name}>", edge.text, -1, line))
    for name, openings in unclosed.items():
        if openings and _warns(name) and name.startswith("<"):  # the client may have cut off its end
            opening, first = openings[0]
            found.append(Wrapper(opening.text, f"</{name[1:]}>", first, text.count("\n") + 1))
    return sorted(found, key=lambda wrapper: (wrapper.first, -wrapper.last))


def edges(text: str) -> set[int]:
    """The indexes of the lines that open or close a wrapper."""
    return {line for wrapper in find(text) for line in (wrapper.first, wrapper.last)}


def enclosed(excerpt: str, wrappers: Sequence[Wrapper], first: int, last: int, partial: bool = False) -> str:
    """The lines `first` to `last` of a text, inside the wrappers that they were in. `partial` ones may lack an edge."""
    around = [wrapper for wrapper in wrappers if wrapper.first <= last and first <= wrapper.last]
    openings = [wrapper.opening for wrapper in around if partial or wrapper.first < first]
    closings = [wrapper.closing for wrapper in reversed(around) if partial or last < wrapper.last]
    return "\n".join([*openings, excerpt, *closings])


def _warns(text: str) -> bool:
    return any(word in text for word in _WARNINGS)


def _tags(text: str) -> Iterator[_Edge]:
    """A wrapper opens at the start of a line, and is no element of a document. One that warns counts anywhere."""
    if "<" not in text or ("</" not in text and not _warns(text)):
        return
    document = _document(text)
    for tag in _TAG.finditer(text):
        starts_line = tag.start() == 0 or text[tag.start() - 1] == "\n"
        may_open = starts_line and not _CHILD.match(text, tag.end())
        if _warns(tag["name"]) or (tag.start() not in document and (may_open or tag["closes"])):
            yield _Edge(tag.start(), tag[0], "<" + tag["name"], bool(tag["closes"]))


def _document(text: str) -> range:
    """Where the text is XML or HTML."""
    if text[:100].lstrip("\ufeff \r\n").startswith("<?xml"):
        return range(len(text))
    html = _HTML.search(text)
    return range(html.start(), text.rfind("</html>") + 1) if html else range(0)


def _banners(text: str) -> Iterator[_Edge]:
    if any(end[0] in text and end in text for end in _BANNER_ENDS):
        for banner in _BANNER.finditer("\n" + text):
            yield _Edge(banner.start(), banner["all"], banner["name"].strip(" -").lower(), bool(banner["closes"]))
