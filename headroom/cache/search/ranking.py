"""Scores passages against a query with BM25, in any script, with identifiers whole and split."""

import itertools
import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

_MAX_WORDS = 32
_MAX_TERMS = 64
_NEAR = 3  # passages on either side that count as context
# Together these weigh no more than holding the word.
_GROUP_WEIGHT = 0.5
_TITLE_WEIGHT = 0.3
_NEAR_WEIGHT = 0.2

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # scripts that are searched by pairs of characters
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_PART = re.compile(rf"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z{_UNSPACED}]+|\d+(?:\.\d+)*|[{_UNSPACED}]+")
_SUFFIX = re.compile(r"(?<=[a-z]{4})(?:ing|ions?|ies|ed|es|e|s|y)$")
_EDGE_PUNCTUATION = "\"'`“”‘’()[]{}<>,;:.?!*^$。、？"


@dataclass(frozen=True)
class _Term:
    needle: str  # every match holds this text, which is quick to look for
    pattern: str = ""  # what else a match must satisfy


@dataclass(frozen=True)
class Hit:
    index: int
    score: float
    terms: frozenset[str]  # the parts of the query that the passage itself holds


@dataclass(frozen=True)
class Ranking:
    hits: list[Hit]  # best first
    matching: set[int]  # every passage that holds any part of the query
    as_good: set[int]  # those that hold all the parts that the best one holds
    absent: list[str]  # the query's words that no passage holds


def rank(passages: Sequence[str], query: str, groups: Sequence[int] = (), limit: int = 400) -> Ranking:
    """The best `limit` passages; only they reach BM25.

    `groups` gives a number for each passage. A word that a passage lacks counts in part where it stands elsewhere in
    the group, in the group's first passage, or nearby.
    """
    import numpy

    words = _words(query)
    index = _Index([passage.lower() for passage in passages])
    weights = {term: weight for term, weight in _terms(words).items() if index.holders(term)}
    absent = [word for word in words if not index.holders(_Term(_stem(word.lower())))]
    if not weights:
        return Ranking([], set(), set(), absent)

    size = len(passages)
    _, titles, group = numpy.unique(groups or range(size), return_index=True, return_inverse=True)
    has_company = numpy.bincount(group)[group] > 1
    held = {}
    own = numpy.zeros(size)
    context = numpy.zeros(size)
    for term, weight in weights.items():
        holds = held[term] = numpy.zeros(size, dtype=bool)
        holds[index.holders(term)] = True
        own += weight * _idf(size, int(holds.sum())) * holds
        in_group = numpy.bincount(group, holds)[group] > 0
        near = numpy.convolve(holds, numpy.ones(2 * _NEAR + 1))[_NEAR:-_NEAR] > 0
        for share, around in ((_GROUP_WEIGHT, in_group), (_TITLE_WEIGHT, holds[titles][group]), (_NEAR_WEIGHT, near)):
            context += share * weight * _idf(size, int(around.sum())) * (around & ~holds & has_company)

    matching = numpy.flatnonzero(own)
    candidates = matching[numpy.argsort(-(own + context)[matching], kind="stable")[:limit]].tolist()
    documents = [[term for term in weights if held[term][number]] for number in candidates]
    idf = {term: weight * _idf(size, len(index.holders(term))) for term, weight in weights.items()}
    scores = _bm25(documents, [len(passages[number]) for number in candidates], idf) + context[candidates]
    best_first = sorted(zip(candidates, scores.tolist(), documents, strict=True), key=lambda entry: -entry[1])
    as_good = numpy.flatnonzero(numpy.all([held[term] for term in best_first[0][2]], axis=0))
    hits = [Hit(number, score, frozenset(term.needle for term in terms)) for number, score, terms in best_first]
    return Ranking(hits, set(matching.tolist()), set(as_good.tolist()), absent)


def _bm25(documents: list[list[_Term]], lengths: list[int], idf: dict[_Term, float]) -> list[float]:
    from rank_bm25 import BM25Plus

    model = BM25Plus(documents, b=0.1, delta=0)  # without its delta it is plain BM25, but never scores a match 0
    # The documents hold only the candidates' matching terms, so the statistics of the real text go in by hand.
    model.idf = idf
    model.doc_len = lengths
    model.avgdl = sum(lengths) / len(lengths)
    scores: list[float] = model.get_scores(list(idf))
    return scores


def _idf(size: int, holders: int) -> float:
    return math.log((size + 1) / (holders + 0.5))


class _Index:
    """Finds terms by substring search, which is far quicker than splitting a large text into words."""

    def __init__(self, passages: list[str]) -> None:
        self._passages = passages
        self._has_escapes = any("\\u" in passage for passage in passages)
        self._holders: dict[_Term, list[int]] = {}

    def holders(self, term: _Term) -> list[int]:
        if term not in self._holders:
            self._holders[term] = self._find(term)
        return self._holders[term]

    def _find(self, term: _Term) -> list[int]:
        passages = self._passages
        needle = term.needle
        if term.pattern:
            search = re.compile(term.pattern).search
            return [number for number in self.holders(_Term(needle)) if search(passages[number])]
        found = [number for number, passage in enumerate(passages) if needle in passage]
        if self._has_escapes and not needle.isascii():  # JSON often spells other scripts as \uXXXX
            return sorted({*found, *self.holders(_Term(json.dumps(needle)[1:-1]))})
        return found


def _words(query: str) -> list[str]:
    words = (word.strip(_EDGE_PUNCTUATION) or word for word in query.replace("|", " ").split() or query.split())
    return list(dict.fromkeys(word[:200] for word in words))[:_MAX_WORDS]


def _terms(words: list[str]) -> dict[_Term, float]:
    weighted: list[tuple[_Term, float]] = []
    for word in words:
        parts = [part.lower() for part in _PART.findall(word)]
        weighted += _forms(word.lower(), 1)
        if len(parts) > 1:
            weighted.append((_phrase(parts), 0.5))
            weighted += [form for part in parts for form in _forms(part, 1 / len(parts))]
    weighted += [(_phrase([one.lower(), other.lower()]), 0.4) for one, other in itertools.pairwise(words)]
    weights: dict[_Term, float] = {}
    for term, weight in sorted(weighted, key=lambda entry: -entry[1])[:_MAX_TERMS]:
        weights.setdefault(term, weight)
    return weights


def _forms(word: str, weight: float) -> list[tuple[_Term, float]]:
    """A word on its own counts twice as much as inside another."""
    if _UNSPACED_RUN.fullmatch(word):
        pairs = [word[start : start + 2] for start in range(len(word) - 1)]
        return [(_Term(word), weight), *((_Term(pair), weight / len(pairs)) for pair in pairs)]
    if len(word) < (5 if word[-1].isdigit() else 3):
        return [(_phrase([word]), weight)]
    return [(_phrase([word]), weight / 2), (_Term(_stem(word)), weight / 2)]


def _stem(word: str) -> str:
    return _SUFFIX.sub("", word)


def _phrase(words: list[str]) -> _Term:
    """The words in order, however they are joined, and not as a part of a longer word or number."""
    first = re.escape(words[0])
    last = words[-1][-1]
    # The look-behind follows the first word, so that the regex engine can skip to that word.
    before = f"(?<!{_same_kind(words[0][0])}{first})"
    rest = "".join(rf"s?[\W_]{{0,4}}{re.escape(word)}" for word in words[1:])
    return _Term(_stem(max(words, key=len)), f"{first}{before}{rest}(?!{_same_kind(last)})")


def _same_kind(character: str) -> str:
    return r"\d" if character.isdigit() else "[a-z]" if character.isascii() and character.isalpha() else "\0"
