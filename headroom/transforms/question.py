"""The records that a reader came for: those that the request or the call names, and those that a rerun has changed."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from headroom import tokens
from headroom.text import envelopes
from headroom.transforms import cuts
from headroom.transforms.base import Context
from headroom.transforms.lines.fold import hold_for

FEW = 25  # so many records of one kind are still worth showing in full

_LONGEST_SOURCE = 4_000
_LONGEST_TERM = 80
_MOST_TERMS = 48
_MOST_RECORDS = 100
_MOST_COMPARED = 5_000  # records
_PROBE_PIECES = 8
_PROBES = tokens.PROBES[:9]
# 二重に請求: scripts in which words run together. Slow to compile, so `re` does that when a text needs it.
_UNSPACED = "[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+"
# pallet, 2031-05-06 or src/a.py
_TERM = re.compile(r"\w+(?:[-./:@+]+\w+)*")
# 2031-05-06, 08:00:12.5, 45ms, 9fceb02a
_FLEETING = re.compile(
    r"(?=[\d.a-f-])(?:\d{4}-\d\d-\d\d|\d\d:\d\d:[\d.,]+|(?<![\d.])[\d.]++ ?[mµn]?s\b|\b[0-9a-f-]{8,64}+\b)"
)
# 12 or 0.25
_NUMBER = re.compile(r"[0-9]{1,30}(?:\.[0-9]{1,30})?")
_FILLER = frozenset(
    _TERM.findall(
        "the and for are was were what which who how why when where with that this these those from have has had does"
        " did not any all can you our out there their them they its into about than then tell show give find list check"
        " please many much most more some one should would could been being will just see look get need want use"
    )
)


def terms(context: Context) -> list[str]:
    """The words that could tell one record from another, in lower case and without a plural's s."""
    arguments = " ".join(str(value) for value in context.tool_input.values() if isinstance(value, str | int))
    request = context.request[:_LONGEST_SOURCE]
    source = f"{request} {(context.action.command or arguments)[:_LONGEST_SOURCE]}"
    pairs: list[str] = []
    if not source.isascii():
        pairs = ["".join(pair) for run in re.findall(_UNSPACED, request) for pair in pairwise(run)]
        source = re.sub(_UNSPACED, " ", source)
    words = [word for word in _TERM.findall(source) if len(word) > 2 or not (word.islower() or word.istitle())]
    words.sort(key=str.islower)  # names and numbers first
    words += pairs
    stems = (_stem(word) for word in map(str.lower, words) if word not in _FILLER and len(word) <= _LONGEST_TERM)
    return list(dict.fromkeys(stems))[:_MOST_TERMS]


def _stem(word: str) -> str:
    return word.removesuffix("s") if len(word) > 4 else word


def wanted(records: Sequence[str], context: Context) -> set[int]:
    """A term singles records out if few have it, and so do several terms together. A client's notice of a cut stays."""
    text = "\n".join(records)
    lowered = text.lower()
    matches = [_having(term, records) for term in terms(context) if term in lowered]
    scores = Counter(number for numbers in matches for number in numbers)
    top = max(scores.values(), default=0)
    matches.append([number for number, score in scores.items() if score == top])
    found: set[int] = set()
    if envelopes.cut_by_client(text):
        found.update(number for number, record in enumerate(records) if envelopes.cut_by_client(record))
    for numbers in sorted(matches, key=len):
        if len(numbers) <= FEW and len(found) < _MOST_RECORDS:
            found.update(numbers)
    return found


def _having(term: str, records: Sequence[str]) -> list[int]:
    """The term must start a word, and a number must be all of one. A term in most records tells nothing."""
    sample = records[:: len(records) // 50 + 1]
    if 2 * sum(term in record.lower() for record in sample) > len(sample) and not term.isdigit():
        return []
    numbers = [number for number, record in enumerate(records) if term in record.lower()]
    whole = re.compile(rf"(?<![a-z]){re.escape(term)}")
    if term.isdigit():  # 7, but not in 17, 0.7 or 08:07
        whole = re.compile(rf"(?<![a-z\d.:]){term}(?!\d|[.:]\d)")
    return [number for number in numbers if whole.search(records[number].lower())]


def changed(records: Sequence[str], earlier: Sequence[str]) -> set[int]:
    """Where a run differs from the one before. If most of it does, it is new output and no rerun."""
    if not records or not earlier:
        return set()
    found = _with_new_numbers(records, earlier) if len(records) == len(earlier) else set()
    if not _is_new(records, "\n".join(earlier)):
        few = (numbers for numbers in _differences(records, earlier) if 2 * len(numbers) <= len(records))
        found.update(next(few, ()))
    return found


def _with_new_numbers(records: Sequence[str], earlier: Sequence[str]) -> set[int]:
    """Where every line differs, as by a process's id or a timing, the two runs are compared number by number.

    A number counts if it is seldom new at its place in a line, or if it has grown or shrunk tenfold.
    """
    if len(records) > _MOST_COMPARED or not _line_up(records, earlier):
        return set()
    new = defaultdict(list)
    leaps = defaultdict(list)
    for row, (record, before) in enumerate(zip(records, earlier, strict=True)):
        if record == before:
            continue
        pairs = list(zip(_NUMBER.findall(record), _NUMBER.findall(before), strict=False))
        for at, pair in enumerate(pairs):
            if pair[0] != pair[1]:
                new[len(pairs), at].append(row)
                low, high = sorted(int(number.replace(".", "")) for number in pair)
                if high >= 10 * (low + 1):
                    leaps[len(pairs), at].append(row)
    few = [rows for rows in (*new.values(), *leaps.values()) if len(rows) <= FEW]
    found = set(chain.from_iterable(few))
    return found if len(found) <= _MOST_RECORDS else set()


def _line_up(records: Sequence[str], earlier: Sequence[str]) -> bool:
    """Whether most records have the words of the one that stood in their place."""
    rows = [int(place * len(records)) for place in _PROBES]
    return hold_for(0.7, lambda row: cuts.masked(records[row]) == cuts.masked(earlier[row]), rows)


def _is_new(records: Sequence[str], earlier: str) -> bool:
    """Whether each of a few records has words that the run before had nowhere, which spares comparing them all."""
    for place in _PROBES:
        lasting = _FLEETING.split(records[int(place * len(records))])
        if all(map(earlier.__contains__, lasting[:_PROBE_PIECES])):
            return False
    return True


def _differences(records: Sequence[str], earlier: Sequence[str]) -> Iterator[set[int]]:
    """The strictest comparison first. Then the order is ignored, and then the times and ids that each run has anew."""
    yield from _unmatched(records, earlier)
    lasting = functools.partial(_FLEETING.sub, "")
    yield from _unmatched(list(map(lasting, records)), list(map(lasting, earlier)))


def _unmatched(records: Sequence[str], earlier: Sequence[str]) -> Iterator[set[int]]:
    pairs = set(pairwise(["", *earlier]))
    yield {number for number, pair in enumerate(pairwise(["", *records])) if pair not in pairs}
    known = set(earlier)
    yield {number for number, record in enumerate(records) if record not in known}
