"""Finds YAML's records by indentation. A full parser would take a hundred times longer, and refuse cut text."""

import re
from itertools import pairwise

from headroom.transforms.smart_crusher.selection import MAX_DEPTH, Selector
from headroom.transforms.smart_crusher.tree import ITEM, Node, cut

# "  - name: oak"
_LINE = re.compile(
    r"""^(?P<indent>\ *+)(?P<dashes>(?:-(?:\ ++|(?=\r?$)))*+)
    (?:(?P<key>"[^"\n]{0,200}"|'[^'\n]{0,200}'|[\w/@$.][^\s]{0,200}?):(?:\ +|(?=\r?$)))?(?P<rest>[^\n]*)""",
    re.MULTILINE | re.VERBOSE,
)
# The rest of "name: Optional[str]" or "color: red;"
_CODE = re.compile(r"[;,{(]\s*(?:$|#)|^[A-Za-z]+\[")


def looks_like_yaml(sample: str) -> bool:
    if "\n " not in sample[:3_000]:  # nothing is nested
        return False
    lines = [line for line in _LINE.finditer(sample[:3_000]) if line[0].strip() and not line["rest"].startswith("#")]
    keyed = [line for line in lines if line["key"] and not _CODE.search(line["rest"][:200])]
    listed = sum(bool(line["dashes"] and not line["key"]) or line["rest"].startswith("---") for line in lines)
    nested = sum(bool(line["indent"]) for line in keyed)
    places = [line.group("indent", "dashes", "key") for line in keyed]
    if 4 * sum(one == other and not one[1] for one, other in pairwise(places)) > len(keyed):
        return False  # a mapping has each key once
    return len(keyed) >= 12 and 10 * (len(keyed) + listed) >= 8 * len(lines) and 4 * nested >= len(keyed)


def _add(stack: list[tuple[float, Node]], depth: float, node: Node) -> None:
    while stack[-1][0] >= depth:
        stack.pop()
    stack[-1][1].children.append(node)
    stack.append((depth, node))
    if len(stack) > MAX_DEPTH:
        raise RecursionError


def _parse(text: str) -> Node:
    root = Node("", 0, children=[Node("---", 0)])
    # A dash counts as deeper than a key in the same column, because a list need not be indented.
    stack: list[tuple[float, Node]] = [(-1, root.children[0])]

    for line in _LINE.finditer(text):
        indent, dashes, key, rest = line.groups()
        depth, node = stack[-1]
        if node.text and len(indent) > depth:  # a value that goes on over several lines
            node.text += f" {line[0].strip()}" if len(node.text) < 2_000 else ""
        elif dashes or key:
            for offset in (offset for offset, character in enumerate(dashes) if character == "-"):
                _add(stack, len(indent) + offset + 0.5, Node(ITEM, line.start("dashes") + offset))
            if key:
                _add(stack, len(indent) + len(dashes), Node(key.strip("\"'"), line.start("key")))
            stack[-1][1].text = "" if rest.startswith(("#", "&", "!")) and " " not in rest else rest.strip("\"' \r")
        elif not indent and rest.rstrip() == "---":
            root.children.append(Node("---", line.start()))
            stack = [(-1, root.children[-1])]
        elif rest.strip() and not rest.startswith("#"):
            _add(stack, len(indent), Node("text that is not YAML", line.start("rest"), rest))
    return root


def view(text: str, selector: Selector) -> str | None:
    return cut(text, _parse(text), selector) if selector.may_omit else None
