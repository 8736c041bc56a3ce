"""Changes one member of a JSON file and leaves every other byte, comments and trailing commas included.

`remove` undoes `put`: it takes a member's line and one comma, which is all that `put` adds.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

# "a \" string"   // a comment   /* another */   {   true
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|//[^\r\n]*|/\*.*?\*/|[{}\[\]:,]|[^\s\ufeff{}\[\]:,"/]+', re.DOTALL)
# `  // a comment` after a value, up to the end of its line
_REMARK = re.compile(r"(?:[ \t]*(?://[^\r\n]*|/\*.*?\*/))*")
_INDENT = re.compile(r'^[ \t]+(?=")', re.MULTILINE)


class _Member(NamedTuple):
    start: int  # of its name
    value: slice
    comma: int | None  # the place of the one that follows


def load(text: str) -> dict[str, Any]:
    """Raises ValueError."""
    document = parse(text)
    if not isinstance(document, dict):
        raise ValueError("it holds no JSON object")
    return document


def comments(text: str) -> list[str]:
    return [token[0] for token in _TOKEN.finditer(text) if _is_comment(token)]


def parse(text: str) -> Any:
    """Raises ValueError, which names the line."""
    plain = list(text.replace("\ufeff", " ", 1))
    previous = None
    for token in _TOKEN.finditer(text):
        if _is_comment(token):
            plain[token.start() : token.end()] = re.sub(".", " ", token[0])
            continue
        if token[0] in "}]" and previous and previous[0] == ",":
            plain[previous.start()] = " "
        previous = token
    return json.loads("".join(plain).rstrip() or "{}")


def source(text: str, path: Sequence[str]) -> str | None:
    """The value as it is written, or None if there is none."""
    span = _find(text, path)
    return text[span] if span else None


def put(text: str, path: Sequence[str], value: str) -> str:
    """`value` is JSON text. The object that is to hold it must exist."""
    if span := _find(text, path):
        return text[: span.start] + value + text[span.stop :]
    parent = _find(text, path[:-1])
    assert parent
    newline = "\r\n" if "\r\n" in text else "\n"
    step = found[0] if (found := _INDENT.search(text)) else "  "
    line = f"{newline}{step * len(path)}{json.dumps(path[-1])}: {value}"
    members = [member for _, member in _members(text, parent)]
    if not members:
        inside = text[parent.start : parent.stop - 1].rstrip()
        return f"{text[: parent.start]}{inside}{line}{newline}{step * (len(path) - 1)}{text[parent.stop - 1 :]}"
    last = members[-1]
    if last.comma is not None:
        end = _after_remark(text, last.comma + 1)
        return f"{text[:end]}{line},{text[end:]}"
    end = _after_remark(text, last.value.stop)
    return f"{text[: last.value.stop]},{text[last.value.stop : end]}{line}{text[end:]}"


def remove(text: str, path: Sequence[str]) -> str:
    parent = _find(text, path[:-1])
    assert parent
    named = list(_members(text, parent))
    index = max(index for index, (name, _) in enumerate(named) if name == path[-1])
    member = named[index][1]
    head = text[: member.start].rstrip()
    tail = text[member.value.stop :]
    if member.comma is not None:
        tail = text[member.value.stop : member.comma] + text[member.comma + 1 :]
    elif index and (comma := named[index - 1][1].comma):
        head = head[:comma] + head[comma + 1 :]
    if _ends_in_line_comment(head) and not tail.lstrip(" \t").startswith(("\r", "\n")):
        head += text[len(text[: member.start].rstrip()) : member.start]  # or that comment would swallow what follows
    return head + tail


def _is_comment(token: re.Match[str]) -> bool:
    return token[0].startswith("/")


def _ends_in_line_comment(text: str) -> bool:
    return bool(_TOKEN.findall(text)[-1].startswith("//"))


def _after_remark(text: str, place: int) -> int:
    remark = _REMARK.match(text, place)
    assert remark
    return remark.end()


def _tokens(text: str, span: slice) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(text, span.start, span.stop) if not _is_comment(token)]


def _find(text: str, path: Sequence[str]) -> slice | None:
    if not path:
        tokens = _tokens(text, slice(0, len(text)))
        return slice(tokens[0].start(), tokens[-1].end()) if tokens else None
    parent = _find(text, path[:-1])
    if not parent or text[parent.start] != "{":
        return None
    member = dict(_members(text, parent)).get(path[-1])  # of two with one name, the later counts
    return member.value if member else None


def _members(text: str, span: slice) -> Iterator[tuple[str, _Member]]:
    depth = 0
    parts: list[re.Match[str]] = []  # a name, a colon, and the tokens of a value
    for token in _tokens(text, span)[1:]:
        if depth or token[0] not in ",}":
            depth += (token[0] in "{[") - (token[0] in "}]")
            parts.append(token)
        elif parts:
            comma = token.start() if token[0] == "," else None
            yield json.loads(parts[0][0]), _Member(parts[0].start(), slice(parts[2].start(), parts[-1].end()), comma)
            parts = []
