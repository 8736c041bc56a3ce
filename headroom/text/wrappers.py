"""Tags or banners that tell the model what kind of text lies between them, such as text that it must not obey.

Clients and tools make up their own, so a wrapper is known by its form. Whatever is shown of the text inside one must
stay inside it.
"""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

# <page source="web">, <page title="a > b"> or </page>
_TAG = re.compile(
    r"""<(?P<closes>/)?(?P<name>[^\W\d][\w.:-]{0,100}+)(?:\s(?:[^<>"]{1,2000}+|"[^"\n]{0,2000}+"|"){0,40}+)?(?<!/)>"""
)
# --- BEGIN WEB CONTENT ---, [End of web content], [/WEB], <<<END_WEB_CONTENT id=7>>> or WEB_CONTENT_END
_BANNER = re.compile(
    r"\n(?P<all>(?:(?P<rule>[^\w\s]++) ?+|(?=[A-Z]{3}))(?P<words>[A-Za-z][A-Za-z _-]{0,80}+)[^\n]{0,200}+)"
)
# <!doctype html> or <html lang="en">
_HTML = re.compile(r"<(?:!doctype |!DOCTYPE |html|HTML)")
# The indented element that follows <beds> in a document
_CHILD = re.compile(r"\r?\n[ \t]++<")
# What follows a tag that ends its line: the next line's indentation
_NEXT_LINE = re.compile(r"(?:\r?\n)++([ \t]*+)")
# In JSON, a string's quote or the "\n" of a line end in it
_JSON_BREAK = re.compile(r'\\.|"')
_WARNINGS = ("ntrusted", "UNTRUSTED")  # the first fits either case of its "u"
_BANNER_ENDS = ("END", "End ", "[/", "- end ")
_BANNER_STARTS = ("begin", "start")
_MOST_AROUND = 8  # an excerpt; the outermost, since a page can nest thousands
_DEEPEST = 40  # characters of indentation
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
    stands_out: bool = True  # its place says that it is no part of the text around it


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
            is_long = first < line or edge.start - opening.start > _SHORTEST_LINE
            if (is_long and (opening.stands_out or edge.stands_out)) or _warns(edge.name):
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


def spans(texts: Sequence[str]) -> bool:
    """Whether one of these texts opens a wrapper that a later one closes."""
    earlier = "\n".join(texts[:-1])
    if "<" not in earlier and not _BANNER.search("\n" + earlier):
        return False
    ends = list(accumulate(text.count("\n") + 1 for text in texts[:-1]))
    return any(bisect(ends, each.first) < bisect(ends, each.last) for each in find(f"{earlier}\n{texts[-1]}"))


def unquoted(json_text: str) -> str:
    """The lines of its strings as lines, so that `find` sees their wrappers. Each character keeps its place."""
    return _JSON_BREAK.sub(lambda found: {'"': "\n", "\\n": "\r\n"}.get(found[0], found[0]), json_text)


def enclosed(excerpt: str, wrappers: Sequence[Wrapper], first: int, last: int, partial: bool = False) -> str:
    """The lines `first` to `last` of a text, inside the wrappers that they were in. `partial` ones may lack an edge."""
    around = [wrapper for wrapper in wrappers if wrapper.first <= last and first <= wrapper.last][:_MOST_AROUND]
    openings = [wrapper.opening for wrapper in around if partial or wrapper.first < first]
    closings = [wrapper.closing for wrapper in reversed(around) if partial or last < wrapper.last]
    return "\n".join([*openings, excerpt, *closings])


def _warns(text: str) -> bool:
    return any(word in text for word in _WARNINGS)


def _tags(text: str) -> Iterator[_Edge]:
    """A wrapper's tag starts or ends a line, and is no element of a document. One that warns counts anywhere."""
    if "<" not in text or ("</" not in text and not _warns(text)):
        return
    document = _document(text)
    for tag in _TAG.finditer(text):
        start = tag.start()
        name = "<" + tag["name"]
        starts_line = start == 0 or text[start - 1] in "\n\ufeff"
        if _warns(name) or (tag["closes"] and start not in document):
            yield _Edge(start, tag[0], name, bool(tag["closes"]), starts_line)
        elif start in document or _CHILD.match(text, tag.end()):
            continue
        elif starts_line:
            yield _Edge(start, tag[0], name, closes=False)
        elif following := _NEXT_LINE.match(text, tag.end()):
            # A template indents its tags, but not the text that it puts between them.
            before = text[max(0, start - _DEEPEST) : start].rpartition("\n")[2]
            yield _Edge(start, tag[0], name, False, before.isspace() and not following[1].startswith(before))


def _document(text: str) -> range:
    """Where the text is XML or HTML."""
    if text[:100].lstrip("\ufeff \r\n").startswith("<?xml"):
        return range(len(text))
    html = _HTML.search(text)
    return range(html.start(), text.rfind("</html>") + 1) if html else range(0)


def _banners(text: str) -> Iterator[_Edge]:
    """A banner that ends is named by its words. It is opened by one that is ruled alike, and starts with those."""
    if not any(end[0] in text and end in text for end in _BANNER_ENDS):
        return
    banners = [_banner(found) for found in _BANNER.finditer("\n" + text) if found["rule"] not in ("<", "</")]
    ended = {banner.name for banner in banners if banner.closes}
    for banner in banners:
        name = banner.name
        while name not in ended and " " in name:
            name = name.rpartition(" ")[0]
        is_named = " " in name or banner.closes or any(word in banner.text.lower() for word in _BANNER_STARTS)
        if name in ended and name and is_named:
            yield replace(banner, name=name)


def _banner(found: re.Match[str]) -> _Edge:
    rule = found["rule"] or ""
    words = found["words"].lower().replace("_", " ").replace("-", " ").split()
    closes = rule == "[/" or "end" in (words[0], words[-1])
    # With no "<" before it, no banner has the name of a tag.
    name = [rule[:1].replace("<", ">"), *(word for word in words if word not in (*_BANNER_STARTS, "end", "of"))]
    return _Edge(found.start(), found["all"].rstrip(), " ".join(name), closes)
