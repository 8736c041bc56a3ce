"""Cuts a text into the passages that a search returns whole: lines, paragraphs, stack traces, JSON objects."""

import bisect
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

Span = tuple[int, int]

_PARAGRAPH_CHARS = 800
_PARAGRAPH_LINES = 12
_RECORD_CHARS = 2_000  # an entry or an array's object is taken apart above this size
_RUN_CHARS = 240  # loose JSON members and sentences are gathered up to this size
_MAX_PASSAGES = 50_000  # short lines of a huge text are joined, to stay near this number
_MAX_DEPTH = 24
_HEADER_LINES = 2

_BLANK_LINES = re.compile(r"\n(?:[ \t\r]*+\n)++")
_ENDS_TRACE = r"Caused by|[\w.]{0,80}(?:Error|Exception)(?::|\r?\n)"
_SECTIONS = (  # outermost first; each is matched after a newline
    re.compile(r"\n(commit [0-9a-f]{7}|==> )"),
    re.compile(r"\n(diff -|#{1,6} \S|[_=-]{3,200}+ \w|\[[\w. -]{1,80}\]\r?\n|[ \t]{0,80}+<h[1-6]\b)"),
)
_RULE = re.compile(r"[ +|:]{0,4}[-=─━═┌├╞+][\W_]{4,}+")
_COLUMNS = re.compile(r"[,;\t|│]| {2,}")
_NOT_A_NAME = re.compile(r"(?<![\w.])\d|[{=]|: ")
_LINE_BREAKS = (  # where to cut a long line, best first, and the least length of a piece
    (re.compile(r"\r|\\n"), 40),
    (re.compile(r"</(?:tr|li|p|dd|pre|item|entry|row|article|section|style|script)>"), 40),
    (re.compile(r"</div>|[.!?] |[。！？]"), _RUN_CHARS),
    (re.compile(r"[;>}]"), _RUN_CHARS),
    (re.compile(r"[ ,]"), _RUN_CHARS),
)

_JSON_DOCUMENT = re.compile(r'\n[\[{](?=\r?\n\s*+(?:[\[{]|"[^"\n]*+"[:,]|-?[\d.]++,))')
_JSON_IN_LINE = re.compile(r'\[{0,4}\{ ?"[^"\n]{0,200}+" ?:|\[{1,4}(?:"|-?[\d.]{1,30}+,)')
_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_SCALARS = rf'(?:[^"\[\]{{}},]++|{_STRING})*+'
_TO_BRACKET = re.compile(rf'(?:[^"\[\]{{}}]++|{_STRING})*+(?:([\[{{])|[\]}}]|\Z)')
_TO_PUNCTUATION = re.compile(_SCALARS)
_SIXTEEN_ITEMS = re.compile(rf"(?:{_SCALARS},){{16}}")
_SIXTEEN_FLAT_ITEMS = re.compile(rf'(?:\s*+[\[{{](?:[^"\[\]{{}}]++|{_STRING})*+[\]}}],){{16}}')
_KEY = re.compile(r'\s*+"([^"\n]{0,80})')


class Passage(NamedTuple):
    start: int
    end: int
    group: int = -1  # where the large block, entry or object that this is a part of starts
    headings: tuple[Span, ...] = ()  # a table's header, or the lines that this is indented under
    path: str = ""  # its place in a JSON document
    stands_alone: bool = False  # its neighbours add nothing to it


class Passages:
    """The passages of one text, in order. Between them lie only blanks and JSON's punctuation."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._least = len(text) // _MAX_PASSAGES
        self._indent = "[ \t\xa0│├└─]" if "├── " in text else "[ \t]"  # a drawn tree indents with its branches
        self._closes: dict[int, int] = {}
        lined = "\n" + text.replace("\ufeff", "\n", text.startswith("\ufeff"))  # offset n + 1 here is n there
        self._sections = [[found.start() for found in pattern.finditer(lined)] for pattern in _SECTIONS]
        self.all: list[Passage] = []
        position = 0
        for document in _JSON_DOCUMENT.finditer(lined):
            if document.start() >= position:
                self.all += self._blocks(position, document.start())
                position = self._match_brackets(document.start(), len(text))
                self.all += self._json(document.start(), document.start(), "", -1, 0)
        self.all += self._blocks(position, len(text))

    def groups(self) -> list[int]:
        """A number for each passage, equal for those that belong together: one file's diff, one large object."""
        starts = sorted([-1, *itertools.chain(*self._sections)])
        return [max(passage.group, starts[bisect.bisect(starts, passage.start) - 1]) for passage in self.all]

    def headings_of(self, passage: Passage) -> list[Span]:
        """The earlier lines that say what a passage is part of."""
        sections = [(start, self._line_end(start, len(self._text))) for start in self._section_starts(passage)]
        spans = {*sections, *passage.headings}
        return sorted((start, end) for start, end in spans if end <= passage.start and end - start <= _PARAGRAPH_CHARS)

    def _section_starts(self, passage: Passage) -> list[int]:
        found: list[int] = []
        for starts in self._sections:
            if (count := bisect.bisect(starts, passage.start)) and (not found or starts[count - 1] > found[-1]):
                found.append(starts[count - 1])
        return found

    def _line_end(self, start: int, limit: int) -> int:
        end = self._text.find("\n", start, limit)
        return limit if end < 0 else end

    def _spans(self, separator: re.Pattern[str], start: int, end: int) -> Iterator[Span]:
        while start < end:
            found = separator.search(self._text, start + self._least, end)
            stop, following = found.span() if found else (end, end)
            if stop > start:
                yield start, stop
            start = following

    def _blocks(self, start: int, end: int) -> Iterator[Passage]:
        text = self._text
        header: tuple[Span, ...] = ()
        for first, last in self._spans(_BLANK_LINES, start, end):
            is_small = last - first <= _PARAGRAPH_CHARS and text.count("\n", first, last) < _PARAGRAPH_LINES
            if header and not self._continues_table(header[-1], first, last):
                header = ()
            # A header alone above a blank line counts too, but is not worth seeking in every paragraph.
            if not header and (not is_small or first == start):
                header = self._header(first, min(end, last + _PARAGRAPH_CHARS * is_small))
            yield from [Passage(first, last, -1, header)] if is_small else self._entries(first, last, first, header, 0)

    def _continues_table(self, header: Span, start: int, end: int) -> bool:
        row = self._text[start : self._line_end(start, min(end, start + _RECORD_CHARS))]
        cells = len(_COLUMNS.split(row))
        return cells == len(_COLUMNS.split(self._text[slice(*header)])) > 2 and bool(_NOT_A_NAME.search(row))

    def _header(self, start: int, end: int) -> tuple[Span, ...]:
        """The lines near a block's top that name its columns, or a first line that introduces it."""
        lines = self._text[start : min(end, start + _RECORD_CHARS)].split("\n")[:8]
        columns = list(map(_columns, lines))
        found: list[Span] = []
        for number, (line, below) in enumerate(itertools.pairwise(lines)):
            span = (start, start + len(line))
            start += len(line) + 1
            if _RULE.fullmatch(below) and any(map(str.isalpha, line)):
                return (span,)
            names_columns = max(columns[number + 1 :]) >= columns[number] // 2 > 0 and not _NOT_A_NAME.search(line)
            if names_columns or (number == 0 and line.rstrip().endswith(":")):
                found.append(span)
        return tuple(found if len(found) <= _HEADER_LINES else found[:1])  # more are rows of words

    def _entries(self, start: int, end: int, group: int, headings: tuple[Span, ...], depth: int) -> Iterator[Passage]:
        """An entry is a line with the lines indented under it."""
        text = self._text
        indent = len(_matched(re.compile(self._indent + "{0,200}"), text, start, end))
        separator = re.compile(rf"\n(?!{self._indent}{{{indent + 1}}}|{_ENDS_TRACE})")
        for first, last in self._spans(separator if depth < _MAX_DEPTH else re.compile("\n"), start, end):
            if last - first <= _RECORD_CHARS:
                yield Passage(first, last, group, headings)
                continue
            head = self._line_end(first, last)
            # An entry that is most of the text says nothing about what belongs together, but one inside it does.
            shared = group if depth and 2 * (end - start) <= len(text) else first
            yield from self._line(first, head, shared, headings)
            if head < last:
                yield from self._entries(head + 1, last, shared, (*headings[-2:], (first, head)), depth + 1)

    def _line(self, start: int, end: int, group: int, headings: tuple[Span, ...]) -> Iterator[Passage]:
        while end - start > _RECORD_CHARS and (found := _JSON_IN_LINE.search(self._text, start, start + _RUN_CHARS)):
            close = self._match_brackets(found.start(), end)
            if close - start < self._least:
                break
            yield from self._json(start, found.start(), "", group, 0)
            start = close
        for first, last in self._pieces(start, end):
            yield Passage(first, last, group, headings)

    def _pieces(self, start: int, end: int) -> Iterator[Span]:
        while end - start > _PARAGRAPH_CHARS:
            for cut in self._cuts(start, min(end, start + _RECORD_CHARS)):
                yield start, cut
                start = cut
        if start < end:
            yield start, end

    def _cuts(self, start: int, limit: int) -> list[int]:
        for pattern, least in _LINE_BREAKS:
            cuts = [start]
            while found := pattern.search(self._text, cuts[-1] + max(least, self._least), limit):
                cuts.append(found.end())
            if len(cuts) > 1:
                return cuts[1:]
        return [limit]

    def _match_brackets(self, start: int, limit: int) -> int:
        """Where the JSON value at `start` ends. One that was cut short ends at `limit`."""
        opened: list[int] = []
        for found in _TO_BRACKET.finditer(self._text, start, limit):
            if found.lastindex:
                opened.append(found.end() - 1)
                continue
            self._closes[opened.pop()] = found.end()
            if not opened:
                return found.end()
        self._closes.update(dict.fromkeys(opened, limit))
        return limit

    def _members(self, opening: int) -> Iterator[tuple[int, int, int | None, int]]:
        """Each member's span, the opening bracket of its value if it has one, and its index."""
        text = self._text
        end = self._closes[opening]
        in_array = self._text[opening] == "["
        start = opening + 1
        index = 0
        while start < end - 1:
            run = self._sixteen_items(start, end) if in_array else None
            stop = run.end() - 1 if run else start + len(_matched(_TO_PUNCTUATION, text, start, end))
            value = stop if stop in self._closes else None
            if value is not None:
                stop = self._closes[value]
            stop += text.startswith(",", stop, end)
            if stop == start:
                return
            yield start, stop, value, index
            start = stop
            index += 16 if run else 1

    def _sixteen_items(self, start: int, end: int) -> re.Match[str] | None:
        """Short items are taken many at a time: scalars always, tiny objects in a huge text."""
        scalars = _SIXTEEN_ITEMS.match(self._text, start, min(end, start + _PARAGRAPH_CHARS))
        return scalars or _SIXTEEN_FLAT_ITEMS.match(self._text, start, min(end, start + 8 * self._least))

    def _json(self, start: int, opening: int, path: str, group: int, depth: int) -> Iterator[Passage]:
        """The passages of an array or object. `start` is where its key starts."""
        text = self._text
        end = self._closes[opening]
        is_item = path.endswith("]")
        if path.count("[") == is_item:  # all that lies inside an outermost item belongs together
            group = opening
        if end - start <= (_RECORD_CHARS if is_item else _PARAGRAPH_CHARS):
            yield Passage(start, end, group, (), path, is_item)
            return
        if depth > _MAX_DEPTH:
            yield from (Passage(first, last, group, (), path) for first, last in self._pieces(start, end))
            return
        for first, last, value, index in self._members(opening):
            if value is not None and (last - first > _RUN_CHARS // 4 or text[opening] + text[value] == "[{"):
                key = _KEY.match(text, first, value)
                yield from self._loose(start, first, group, path)
                yield from self._json(first, value, f"{path}.{key[1]}" if key else f"{path}[{index}]", group, depth + 1)
                start = last
            elif last - start >= _RUN_CHARS:
                yield from self._loose(start, last, group, path)
                start = last
        yield from self._loose(start, end, group, path)

    def _loose(self, start: int, end: int, group: int, path: str) -> list[Passage]:
        if start == end or (end - start < _RUN_CHARS and not self._text[start:end].strip("[]{}, \t\r\n")):
            return []
        return [Passage(first, last, group, (), path) for first, last in self._pieces(start, end)]


def _columns(line: str) -> int:
    return sum(any(map(str.isalnum, cell)) for cell in _COLUMNS.split(line))


def _matched(pattern: re.Pattern[str], text: str, start: int, end: int) -> str:
    found = pattern.match(text, start, end)
    return found[0] if found else ""
