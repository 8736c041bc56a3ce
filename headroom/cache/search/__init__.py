"""Finds the parts of a text that answer a query, as whole records with their line numbers."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from headroom import tokens
from headroom.cache.search.passages import Passage, Passages, Span
from headroom.cache.search.ranking import Hit, rank

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_LINE_END = re.compile(r",?\r?(?:\n|\Z)")
_LABEL_TOKENS = 9  # what it costs to say where a fragment is
_FLOOR = 0.3  # of the best score; less is not worth its tokens
_NEIGHBOUR_SHARE = 0.65  # of a hit's score; it falls to nothing over the next lines
_NEIGHBOURS = 4
_NEIGHBOUR_CHARS = 600
_REPEAT_SHARE = 0.99  # each further hit on the same words is worth less, which leaves room for the other words
_MAX_MISSES = 12
_SLICE_CHARS = 500_000


@dataclass(frozen=True)
class Fragment:
    text: str  # exact, except that colour codes are removed
    first_line: int  # counted from 1
    last_line: int
    score: float
    path: str = ""  # its place in a JSON document
    partial: bool = False  # whether its first or last line holds more than this
    offset: int = 0  # orders the fragments of one line
    headings: tuple["Fragment", ...] = ()  # earlier lines that it needs: a table's header, a diff's file, a title


@dataclass(frozen=True)
class Findings:
    fragments: list[Fragment]  # best first
    more: int  # matching records that were left out
    more_as_good: int  # those of them that match all that the best one matches
    absent: list[str]  # the query's words that the text does not hold


def search(text: str, query: str, budget_tokens: int = 800) -> list[Fragment]:
    """The best fragments that fit the budget, best first."""
    return find(text, query, budget_tokens).fragments


def find(text: str, query: str, budget_tokens: int = 800) -> Findings:
    text = "".join(_COLOUR.sub("", part) for part in _slices(text))
    passages = Passages(text)
    searched = [f"{text[passage.start : passage.end]}\n{_last_key(passage.path)}" for passage in passages.all]
    ranking = rank(searched, query, passages.groups())
    chosen = _choose(text, passages, ranking.hits, budget_tokens)
    fragments = sorted(_fragments(text, passages, chosen), key=lambda fragment: -fragment.score)
    return Findings(
        fragments, len(ranking.matching - chosen.keys()), len(ranking.as_good - chosen.keys()), ranking.absent
    )


def line_range(first: int, last: int) -> str:
    """Spelled as headroom_retrieve's `lines` takes it."""
    return f"line {first}" if first == last else f"lines {first}-{last}"


def _slices(text: str) -> Iterator[str]:
    """One regex pass over a huge text would hold up other threads. No slice ends inside a colour code."""
    start = 0
    while (end := text.find("\x1b", start + _SLICE_CHARS)) > 0:
        yield text[start:end]
        start = end
    yield text[start:]


def _last_key(path: str) -> str:
    return path and path.rpartition(".")[2].partition("[")[0]


def _values(passages: list[Passage], hits: list[Hit]) -> list[tuple[int, float]]:
    """What each hit and its neighbours are worth, most first."""
    values: dict[int, float] = {}
    repeats: Counter[frozenset[str]] = Counter()
    for hit in hits:
        score = hit.score * _REPEAT_SHARE ** repeats[hit.terms]
        repeats[hit.terms] += 1
        for index, share in ((hit.index, 1), *_neighbours(passages, hit.index)):
            values[index] = max(values.get(index, 0), score * share)
    worthwhile = (entry for entry in values.items() if entry[1] >= _FLOOR * hits[0].score)
    return sorted(worthwhile, key=lambda entry: -entry[1])


def _neighbours(passages: list[Passage], index: int) -> Iterator[tuple[int, float]]:
    hit = passages[index]
    for number in range(max(0, index - _NEIGHBOURS), min(len(passages), index + _NEIGHBOURS + 1)):
        other = passages[number]
        if not (hit.stands_alone or other.stands_alone):
            distance = max(other.start - hit.end, hit.start - other.end)
            yield number, _NEIGHBOUR_SHARE * (1 - distance / _NEIGHBOUR_CHARS) if number != index else 1


def _choose(text: str, passages: Passages, hits: list[Hit], budget: int) -> dict[int, tuple[Passage, float]]:
    chosen: dict[int, tuple[Passage, float]] = {}
    paid_headings: set[Span] = set()
    matches = {hit.index for hit in hits}
    misses = 0
    for index, value in _values(passages.all, hits):
        passage = passages.all[index]
        joins = any(n in chosen and chosen[n][0].path == passage.path for n in (index - 1, index + 1))
        if not joins and index not in matches:
            continue
        headings = set(passages.headings_of(passage)) - paid_headings
        cost = sum(tokens.count(text[start:end]) + _LABEL_TOKENS for start, end in headings)
        cost += tokens.count(text[passage.start : passage.end]) + 1
        cost += 0 if joins else _LABEL_TOKENS + tokens.count(passage.path)
        if cost <= budget:
            chosen[index] = (passage, value)
            budget -= cost
            paid_headings |= headings
        elif not chosen:
            return {index: (_clipped(text, passage, hits[0], budget - _LABEL_TOKENS), value)}
        elif (misses := misses + 1) > _MAX_MISSES:
            break
    return chosen


def _clipped(text: str, passage: Passage, hit: Hit, budget: int) -> Passage:
    """The best passage alone is over budget, so keep what surrounds its match."""
    start = passage.start
    end = passage.end
    match = start + max(0, text[start:end].lower().find(max(sorted(hit.terms), key=len)))
    reach = end - start
    while reach > 20 and tokens.count(text[start:end]) > budget:
        reach = reach * 4 // 5
        start = max(start, match - reach)
        end = min(end, match + reach)
    return passage._replace(start=start, end=end, headings=())


def _fragments(text: str, passages: Passages, chosen: dict[int, tuple[Passage, float]]) -> Iterator[Fragment]:
    """Joins passages that follow each other."""
    runs: list[tuple[Passage, float]] = []
    for index, (passage, score) in sorted(chosen.items()):
        if index - 1 in chosen and runs[-1][0].path == passage.path:
            runs[-1] = runs[-1][0]._replace(end=passage.end), max(score, runs[-1][1])
        else:
            runs.append((passage, score))
    spans = {span for run, _ in runs for span in (run[:2], *passages.headings_of(run))}
    line_at = {}
    line = 1
    previous = 0
    for start in sorted({start for start, _ in spans}):
        line_at[start] = line = line + text.count("\n", previous, start)
        previous = start

    def fragment(start: int, end: int, score: float, path: str = "", headings: tuple[Fragment, ...] = ()) -> Fragment:
        shown = text[start:end].lstrip("\r\n")
        first = line_at[start] + text.count("\n", start, end - len(shown))
        shown = shown.rstrip("\r\n")
        starts_line = start == 0 or "\n" in text[start - 1 : start + 1]
        whole = starts_line and (text[end - 1] == "\n" or bool(_LINE_END.match(text, end)))
        return Fragment(shown, first, first + shown.count("\n"), score, path, not whole, start, headings)

    for run, score in runs:
        headings = tuple(fragment(start, end, 0) for start, end in passages.headings_of(run))
        yield fragment(run.start, run.end, score, run.path, headings)
