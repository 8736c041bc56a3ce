"""Finds XML's records. Those before a fault, such as a cut by the client, still count."""

import contextlib
import re
from xml.parsers import expat

from headroom.transforms.smart_crusher.selection import MAX_DEPTH, Selector
from headroom.transforms.smart_crusher.tree import Node, cut

# <?xml or <orders> at the start of a line
_START = re.compile(r"^(<(?:\?xml |[A-Za-z][\w:.-]*+[\s>]))", re.MULTILINE)
# <div class=…: a page or a template, which is no data
_MARKUP = re.compile(
    r"<(?:!doctype html|html|svg|template|div|span|script|p|table|tr|ul|li|a|h\d|xsl:\w+|xsd?:schema)[\s>]",
    re.IGNORECASE,
)


def looks_like_xml(sample: str) -> bool:
    start = "<" in sample and _START.search(sample[:1_000])
    if not start or _MARKUP.search(sample[:1_000]):
        return False
    lines = sample[start.start(1) :].split("\n", 40)[:40]
    return sample.count("</") + sample.count("/>") >= 8 and 2 * sum("<" in line for line in lines) >= len(lines)


def _parse(text: str, start: int) -> Node:
    data = text[start:].encode(errors="surrogatepass")
    parser = expat.ParserCreate("utf-8")
    stack = [Node("", start)]
    byte_offset = 0
    offset = start

    def open_element(name: str, attributes: dict[str, str]) -> None:
        nonlocal byte_offset, offset
        offset += len(data[byte_offset : parser.CurrentByteIndex].decode())
        byte_offset = parser.CurrentByteIndex
        node = Node(name, offset, attributes=attributes)
        stack[-1].children.append(node)
        stack.append(node)
        if len(stack) > MAX_DEPTH:
            raise RecursionError

    def add_text(characters: str) -> None:
        if len(stack[-1].text) < 2_000 and not characters.isspace():
            stack[-1].text += characters

    def refuse_entity(*_: object) -> None:
        raise expat.ExpatError  # its elements would have no place in the text

    parser.buffer_text = True
    parser.StartElementHandler = open_element
    parser.EndElementHandler = lambda name: stack.pop()
    parser.CharacterDataHandler = add_text
    parser.EntityDeclHandler = refuse_entity
    with contextlib.suppress(expat.ExpatError):
        parser.Parse(data, True)
    for unclosed in stack:
        unclosed.text = ""  # the client's notice of its cut
    return stack[0]


def view(text: str, selector: Selector) -> str | None:
    start = _START.search(text[:1_000])
    return cut(text, _parse(text, start.start(1)), selector) if start and selector.may_omit else None
