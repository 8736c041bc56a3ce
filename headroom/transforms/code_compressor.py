"""Outlines source code: every line stays exact, except for function bodies and the rest of long docstrings."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from headroom.cache.search import line_range
from headroom.transforms import code_languages
from headroom.transforms.base import Compressor, Context, View
from headroom.transforms.code_languages import Language
from headroom.transforms.compression_summary import gap

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_LEAST_DEFINITIONS = 3
_MOST_DEFINITIONS = 2_000
_LEAST_GAP_CHARS = 48  # less than this costs no more than its mark
# beyond these it is generated code, and parsing holds up other work
_MOST_CHARS = 300_000
_MOST_LINE_CHARS = 5_000
_MOST_DEPTH = 40
# depot.py
_SOURCE_FILE = re.compile(r"(?<![\w-])[\w-]++\.[a-z+]{1,4}\b", re.ASCII)
_NAME_FIELDS = ("declarator", "name", "key", "left", "property")
_NAMERS = {"variable_declarator", "pair", "assignment_expression", "field_definition", "public_field_definition"}


class CodeCompressor(Compressor):
    name = "code"
    priority = 10
    aggressive = True

    def compress(self, text: str, context: Context) -> View | None:
        lines = text.split("\n")
        omitted = omissions(lines, context)
        return View("\n".join(with_gaps(lines, omitted)), omits=True) if omitted else None


def omissions(lines: Sequence[str], context: Context) -> list[range]:
    """The indexes of the lines that an outline leaves out, in order. The lines have no gutter."""
    if not context.may_omit or sum(map(len, lines)) > _MOST_CHARS or max(map(len, lines)) > _MOST_LINE_CHARS:
        return []
    parsed = _parse(lines, context.action.path)
    if not parsed:
        return []
    root, language = parsed
    functions = _find(root, language.functions)
    # In C, `struct crate` without a body only refers to a type.
    types = [node for node in _find(root, language.types) if node.field("body") or "specifier" not in node.kind()]
    definitions = [*functions, *types]
    if (
        not _LEAST_DEFINITIONS <= len(definitions) <= _MOST_DEFINITIONS
        or _depth(map(_lines, definitions)) > _MOST_DEPTH
    ):
        return []

    mentioned = _mentioned(context.request)
    needed = [_lines(node) for node in definitions if _name(node) in mentioned]
    broken = map(_lines, _find(root, "ERROR"))  # likely what the model came for
    kept = set(itertools.chain(*needed, *broken))
    comments = _comments(_find(root, language.comments), lines)
    tops = {_lines(node).start for node in definitions} - kept
    bodies = [_body(node, lines) for node in functions if not _is_wrapper(node, language)]
    texts = [*(_class_docstring(node, lines) for node in types), *(_comment(top, comments, lines) for top in tops)]
    spans = [span for span in bodies if span and len(span) > 1] + [span for span in texts if span and len(span) > 2]
    return _outermost(spans, kept, lines)


def _outermost(spans: list[range], kept: set[int], lines: Sequence[str]) -> list[range]:
    omitted: list[range] = []
    reached = 0
    for span in sorted(spans, key=lambda span: (span.start, -span.stop)):
        if span.start >= reached:  # what is inside a body shares its fate
            reached = span.stop
            if kept.isdisjoint(span) and sum(len(lines[index].strip()) for index in span) >= _LEAST_GAP_CHARS:
                omitted.append(span)
    return omitted


def with_gaps(lines: Sequence[str], omitted: Sequence[range], first_number: int = 1) -> list[str]:
    shown = list(lines)
    for span in reversed(omitted):
        where = line_range(span[0] + first_number, span[-1] + first_number)
        shown[span.start : span.stop] = [gap(len(span), detail=where)]
    return shown


def _parse(lines: Sequence[str], path: str) -> "tuple[SgNode, Language] | None":
    from ast_grep_py import SgRoot

    source = "\n".join(lines).encode(errors="replace").decode()  # the parser refuses lone surrogates
    if path:
        named = code_languages.of_file(path)
        return (SgRoot(source, named.grammar).root(), named) if named else None
    for language in code_languages.guesses(list(lines)):
        root = SgRoot(source, language.grammar).root()
        if not root.find(kind="ERROR"):
            return root, language
    return None


def _find(node: "SgNode", kinds: str) -> "list[SgNode]":
    return node.find_all(any=[{"kind": kind} for kind in kinds.split()])


def _lines(node: "SgNode") -> range:
    place = node.range()
    return range(place.start.line, place.end.line + (place.end.column > 0))


def _depth(spans: Iterable[range]) -> int:
    """The most definitions that cover one line."""
    steps = sorted(step for span in spans for step in ((span.start, 1), (span.stop, -1)))
    return max(itertools.accumulate(change for _, change in steps))


def _mentioned(request: str) -> set[str]:
    """Naming a file is not naming the class that it is called after."""
    words = _SOURCE_FILE.sub(lambda file: " " if code_languages.of_file(file[0]) else file[0], request)
    return {*re.findall(r"\w+", words), *re.findall(r"\w+", words, re.ASCII)}


def _name(node: "SgNode") -> str:
    """The last word of a definition's name, or of what it is assigned to. Empty if it has none."""
    parent = node.parent()
    if node.kind() == "accessor_declaration":
        node = (parent and parent.parent()) or node
    elif parent and parent.kind() in _NAMERS:
        node = parent
    name = node.field("type") if node.kind() == "impl_item" else None
    while inner := next(filter(None, map((name or node).field, _NAME_FIELDS)), None):
        name = inner.named_children()[-1] if inner.kind() == "reference_declarator" else inner
    words = re.findall(r"\w+", re.split(r"[(<]", name.text())[0]) if name else []
    return words[-1] if words else ""


def _is_wrapper(function: "SgNode", language: Language) -> bool:
    """A nameless function around others, such as a module or a suite of tests, is outlined from inside."""
    if _name(function):
        return False
    return sum(len(_lines(inner)) > 2 for inner in _find(function, language.functions)) > 2


def _body(function: "SgNode", lines: Sequence[str]) -> range | None:
    body = function.field("body")
    if not body:
        return None
    span = _lines(body)
    if body.kind() == "body_statement":  # Ruby: between the signature and `end`
        signature = function.field("parameters") or function.field("name") or body
        return range(max(span.start, _lines(signature).stop), _lines(function)[-1])
    opening = body.child(0)
    if opening and opening.kind() == "{":
        return span[1:-1] if body.text().endswith("}") else None
    colon = next((child for child in function.children() if child.kind() == ":"), None)
    if body.kind() != "block" or not colon:
        return None
    docstring = _docstring(body)
    return range(_after_first_words(docstring, lines) if docstring else _lines(colon).stop, span.stop)


def _docstring(body: "SgNode") -> range | None:
    statement = body.child(0)
    value = statement.child(0) if statement and statement.kind() == "expression_statement" else None
    return _lines(value) if value and value.kind() == "string" else None


def _class_docstring(definition: "SgNode", lines: Sequence[str]) -> range | None:
    body = definition.field("body")
    docstring = body and _docstring(body)
    return range(_after_first_words(docstring, lines), docstring[-1]) if docstring else None


def _comments(nodes: "list[SgNode]", lines: Sequence[str]) -> set[int]:
    """The lines that hold nothing but comment."""
    found: set[int] = set()
    for node in nodes:
        span = _lines(node)
        if node.text().strip() == "\n".join(lines[span.start : span.stop]).strip():
            found.update(span)
    return found


def _comment(top: int, comments: set[int], lines: Sequence[str]) -> range | None:
    """The comment above the definition that starts at `top`, without its first words and its closing line."""
    while top and lines[top - 1].lstrip().startswith(("@", "#[")) and not lines[top - 1].rstrip().endswith(("}", ";")):
        top -= 1
    start = top
    while start - 1 in comments:
        start -= 1
    if start == top:
        return None
    closes = "*/" in lines[top - 1] or lines[top - 1].startswith("=end")
    return range(_after_first_words(range(start, top), lines), top - closes)


def _after_first_words(span: range, lines: Sequence[str]) -> int:
    worded = (index for index in span if re.search(r"\w\w", lines[index].replace("<summary>", "")))
    return next(worded, span[-1]) + 1
