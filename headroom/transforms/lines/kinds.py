"""Reads a log as entries, and sorts them into kinds. An entry is a line, with the indented and blank lines below it."""

import operator
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, zip_longest

from headroom.transforms import cuts, passes
from headroom.transforms.columns import ALARM, MOST_FAILURES, Column
from headroom.transforms.lines.diagnostics import place_of
from headroom.transforms.lines.templates import ROUTINE, Group, joined

_HEX = b"0123456789abcdef"  # deleting these takes out numbers and ids far faster than a pattern would
_SEPARATORS = b"=;|()[]\"'`"
_TO_SPACES = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))
_MOST_WORDS = 200
_WIDTH = 400  # characters of an entry that tell what it is
# 08:00:12, 2031-05-06 08:00, or a level at the start: [INFO]
_STAMP = re.compile(r"\d\d:\d\d:\d\d|\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:|^\W{0,2}(?:TRACE|DEBUG|INFO|WARN|ERROR)\b")
# 08:00:12,345
_COMMA_IN_TIME = re.compile(r":\d\d,\d{3}\b")
_AUTHORED = re.compile(
    r"""
      \s*(?: ["'<({|] | [-*]\  | \d+\.\  | // | [\w.]+\ [-+:]?=\  )   # "key": 1, - an item, 3. a step, retries = 3
    | [^\n]*[;{,\\]\r?$                                               # total += price(3);
    | \s*[\w.]+\([^\n]*\)\r?$                                         # add(part, 3)
    | (?:\S++\ ){7}.*\w[.!?]\r?$                                      # A sentence of eight words or more is prose.
    """,
    re.VERBOSE | re.MULTILINE,
)
# job:7:exit:1 or MISS/503/1204
_JOINED = re.compile(r"[^\W\d][\w.-]*+(?:[:/][\w.-]++){2,8}")
_JOINTS_TO_SPACES = str.maketrans(":/", "  ")
# Any word: the "in" of "7 in 12"
_LETTERS = re.compile(r"\b[^\W\d_]{2,}\b")


def is_stamped(line: str) -> bool:
    """Whether it opens as a log's entry does, with a time or a level."""
    return bool(_STAMP.search(line, 0, 64))


class Log:
    def __init__(self, text: str, may_sample: bool) -> None:
        """If it may be sampled, entries of one kind can differ in their names too."""
        self.may_sample = may_sample
        text = passes.blanked(text)
        lines = text.split("\n")
        encoded = (text if may_sample else cuts.masked(text)).encode(errors="replace")
        keys = encoded.translate(None, b" " + _HEX if may_sample else b" ").split(b"\n")
        self.starts: Sequence[int] = range(len(lines) + 1)  # the first line of each entry, and the end
        self.entries = lines
        if min(lines)[:1] <= " ":  # some line is blank or indented
            self.starts = [*_starts(lines, keys), len(lines)]
            spans = list(map(slice, self.starts, self.starts[1:]))
            self.entries = list(map("\n".join, map(lines.__getitem__, spans)))
            keys = list(map(b"\n".join, map(keys.__getitem__, spans)))
        alike = defaultdict(list)
        for number, key in enumerate(keys):
            alike[key].append(number)
        self.kinds: list[list[int]] = []  # the routine ones, each as the numbers of its entries
        self.others: list[int] = []
        for group in self._merged(alike.values()) if may_sample else alike.values():
            if len(group) >= ROUTINE and self._is_noise(group):
                self.kinds.append(group)
            else:
                self.others += group

    def columns(self, kind: list[int]) -> Iterator[Column]:
        """One for each word that varies. A number is named after the word before it."""
        text = " \0 ".join(map(self.entries.__getitem__, kind)).encode(errors="replace")
        if not _COMMA_IN_TIME.search(self.entries[kind[0]], 0, _WIDTH):
            text = text.replace(b",", b" ")
        name = ""
        for cells in _transposed(text.translate(_TO_SPACES).decode(), len(kind)):
            if cells[0] == cells[-1] and cells.count(cells[0]) == len(cells):
                name = cells[0].rstrip(":")
            else:
                yield Column(name if cells[0][:1].isdigit() else "", cells, kind)
                yield from _fields_within(cells, kind)
                name = ""

    def _is_noise(self, kind: list[int]) -> bool:
        """Repetition is not enough: source repeats too, and so does a list of numbers that is itself the answer."""
        entry = self.entries[kind[0]]
        if passes.BLANK in entry or entry.count(" ") > 5 * _MOST_WORDS:
            return False
        if len(kind) <= MOST_FAILURES and ALARM.search(entry, 0, _WIDTH):
            return False
        if place_of(entry) != place_of(self.entries[kind[-1]]):  # a compiler's messages, of which each place matters
            return False
        line = entry[:_WIDTH].partition("\n")[0]
        return bool(_LETTERS.search(line)) and (is_stamped(line) or not _AUTHORED.match(line))

    def _merged(self, groups: Iterable[list[int]]) -> Iterator[list[int]]:
        """Joins the groups of single lines that differ only in names."""
        by_length: dict[int, list[Group]] = defaultdict(list)
        for numbers in groups:
            entry = self.entries[numbers[0]].rstrip()
            words = entry.replace(",", " ").encode(errors="replace").translate(_TO_SPACES, _HEX).split()
            if "\n" in entry or len(words) > _MOST_WORDS:
                yield numbers
            else:
                by_length[len(words)].append(Group(words, numbers))
        for same_length in by_length.values():
            yield from joined(same_length)


def _fields_within(cells: Sequence[str], kind: list[int]) -> Iterator[Column]:
    """The fields with few values in a word that joins several, such as the 503 of MISS/503/1204."""
    if not _JOINED.fullmatch(cells[0]) or is_stamped(cells[0]):
        return
    for parts in _transposed(" \0 ".join(cells).translate(_JOINTS_TO_SPACES), len(cells)):
        if (column := Column("", parts, kind)).is_category:
            yield column


def _transposed(text: str, count: int) -> Iterable[Sequence[str]]:
    """The first word of each of `count` entries, then the second, and so on. A NUL stands between two entries."""
    words = text.split()
    width = words.index("\0")
    if len(words) == count * (width + 1) - 1 and words[width :: width + 1].count("\0") == count - 1:
        return (words[start :: width + 1] for start in range(width))
    return zip_longest(*map(str.split, text.split(" \0 ", count - 1)), fillvalue="")


def _starts(lines: list[str], keys: list[bytes]) -> Iterator[int]:
    """An indented line starts an entry only if lines like it follow one another, as in a list."""
    listed = set(compress(keys, map(operator.eq, keys, keys[1:])))
    yield 0
    for number, line in enumerate(lines[1:], 1):
        if not line or line.isspace():
            continue
        if not line[0].isspace() or keys[number] in listed or lines[number - 1] == passes.BLANK:
            yield number
