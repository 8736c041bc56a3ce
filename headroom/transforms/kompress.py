"""Shortens long prose by leaving out whole sentences. No sentence is altered."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from headroom.cache.search import line_range
from headroom.cache.search.ranking import rank
from headroom.transforms import prose_model
from headroom.transforms.base import Compressor, Context, View
from headroom.transforms.compression_summary import gap

_LEAST_CHARS = 2_000
_MOST_CHARS = 500_000
_LEAST_SENTENCES = 12
_KEPT_SHARE = 0.35
_LEAST_GAP_CHARS = 100  # less than this saves little more than its mark costs
_QUERY_WORDS = 24
_REQUEST_WEIGHT = 3
_OPENING_BONUS = 0.4
_FIGURE_BONUS = 0.2

# ```sh
_FENCE = re.compile(r"[ \t]{0,12}(`{3,}+|~{3,}+)")
# # A heading, | a | table |, <p>, $ a command, or -----
_MARKUP = re.compile(r"\ufeff?\s*+(?:[#|<$]|[-=*_~]{3,}+\s*+$)")
#     An indented line that reads as the start of a sentence
_INDENTED_WORDS = re.compile(r"\s++[A-Z][a-z]*+,? (?:[^\s{};=]++ ++){6}")
# "- an item" or "3. an item"
_ITEM = re.compile(r" {0,8}(?:[-*+•]|\d{1,3}[.)]) ")
_CLOSERS = "\"'”’)]*_」』"
# The ". " of "It is deep. It is wet", but not of "Dr. Ames" or "e.g. this"
_SENTENCE_END = re.compile(
    rf"(?:(?<!\b\w)(?<!\b(?:Mr|Ms|Dr|St|vs|No|cf))(?<!\b(?:Mrs|Fig))(?<!\bProf)[.!?]|[।؟])[{re.escape(_CLOSERS)}]*+\s++(?![a-z\d])"
    rf"|[。！？][{re.escape(_CLOSERS)}]*+\s*+"
)
# "Never drop the table."
_RULE = re.compile(r"(?i)\b(?:must|never|shall|do not|don['’]t|warning|caution)\b")
# quarry, or two characters of a script without spaces. Slow to compile, so `re` does that on first use.
_WORD = r"[\u3040-\u9fff]{2}|[^\W\u3040-\u9fff]{3,}"


@dataclass(frozen=True)
class _Sentence:
    start: int
    end: int
    text: str
    opens_paragraph: bool


class Kompress(Compressor):
    name = "kompress"
    priority = 5
    aggressive = True

    def compress(self, text: str, context: Context) -> View | None:
        if not context.may_omit or context.is_error or not _LEAST_CHARS <= len(text) <= _MOST_CHARS:
            return None
        sentences = [sentence for start, end in _paragraphs(text) for sentence in _sentences(text, start, end)]
        if len(sentences) < _LEAST_SENTENCES or 4 * sum(len(each.text) for each in sentences) < len(text):
            return None
        kept = _essential(text, sentences) | _best(sentences, self._scores(sentences, context))
        view = "".join(_with_gaps(text, _runs(sentences, kept)))
        return View(view, omits=True) if len(view) < len(text) else None

    def _scores(self, sentences: list[_Sentence], context: Context) -> list[float]:
        texts = [sentence.text for sentence in sentences]
        spread = Counter(word for text in texts for word in dict.fromkeys(re.findall(_WORD, text.lower())))
        asked = " ".join([context.request, *(value for value in context.tool_input.values() if isinstance(value, str))])
        rarest = sorted(filter(spread.get, dict.fromkeys(re.findall(_WORD, asked.lower()))), key=spread.__getitem__)
        # A text's topics are its words that recur without being everywhere. Short words are mostly grammar.
        topics = sorted(
            spread, key=lambda word: -len(word) * math.log(spread[word]) * math.log(len(texts) / spread[word])
        )
        weights = prose_model.weigh(context.prose_model, texts) or _bm25(texts, topics)
        return [
            _REQUEST_WEIGHT * relevance
            + weight
            + _OPENING_BONUS * sentence.opens_paragraph
            + _FIGURE_BONUS * any(map(str.isdigit, sentence.text[4:]))
            for sentence, relevance, weight in zip(
                sentences, _scaled(_bm25(texts, rarest)), _scaled(weights), strict=True
            )
        ]


def _bm25(texts: list[str], words: list[str]) -> list[float]:
    scores = {hit.index: hit.score for hit in rank(texts, " ".join(words[:_QUERY_WORDS]), limit=len(texts)).hits}
    return [scores.get(index, 0) for index in range(len(texts))]


def _scaled(scores: list[float]) -> list[float]:
    low = min(scores)
    high = max(scores)
    return [(score - low) / (high - low or 1) for score in scores]


def _paragraphs(text: str) -> Iterator[tuple[int, int]]:
    """The spans of paragraphs and list items. Headings, code and tables lie between them."""
    start = position = 0
    fence = ""
    after_blank = True
    for line in (*text.split("\n"), ""):
        opening = _FENCE.match(line)
        # An indented line is code, unless it continues a paragraph or plainly starts one.
        is_code = (
            line.startswith(("    ", "\t")) and start == position and not (after_blank and _INDENTED_WORDS.match(line))
        )
        after_blank = not line.strip()
        is_prose = not (after_blank or fence or opening or is_code or _MARKUP.match(line))
        if not is_prose or _ITEM.match(line):
            if start < position:
                yield start, position - 1
            start = position if is_prose else position + len(line) + 1
        if opening and opening[1].startswith(fence):
            fence = "" if fence else opening[1]
        position += len(line) + 1


def _sentences(text: str, start: int, end: int) -> Iterator[_Sentence]:
    """Only what ends like a sentence is one, so titles, labels and unfenced code always stay."""
    item = _ITEM.match(text, start, end)
    start = end - len(text[item.end() if item else start : end].lstrip())
    ends = [found.end() for found in _SENTENCE_END.finditer(text, start, end)]
    for first, last in itertools.pairwise([start, *ends, end]):
        sentence = text[first:last].rstrip()
        if sentence.rstrip(_CLOSERS).endswith(tuple(".!?。！？।؟")):
            yield _Sentence(first, first + len(sentence), sentence, first == start)


def _essential(text: str, sentences: list[_Sentence]) -> set[int]:
    """The ends, rules, questions that serve as titles, and the first sentence after a heading or a list's marker."""
    return {0, len(sentences) - 1} | {
        index
        for index, (before, sentence) in enumerate(itertools.pairwise(sentences), 1)
        if _RULE.search(sentence.text)
        or (sentence.opens_paragraph and sentence.text.endswith(("?", "？")))
        or text[before.end : sentence.start].strip()
    }


def _best(sentences: list[_Sentence], scores: list[float]) -> set[int]:
    kept = set()
    budget = _KEPT_SHARE * sum(len(sentence.text) for sentence in sentences)
    for index in sorted(range(len(sentences)), key=lambda index: -scores[index]):
        if budget <= 0:
            break
        kept.add(index)
        budget -= len(sentences[index].text)
    return kept


def _runs(sentences: list[_Sentence], kept: set[int]) -> list[list[_Sentence]]:
    """The stretches of sentences that are worth leaving out."""
    groups = itertools.groupby(enumerate(sentences), key=lambda entry: entry[0] in kept)
    runs = [[sentence for _, sentence in group] for stays, group in groups if not stays]
    return [run for run in runs if run[-1].end - run[0].start >= _LEAST_GAP_CHARS]


def _with_gaps(text: str, runs: Sequence[list[_Sentence]]) -> Iterator[str]:
    position = 0
    last = 1
    for run in runs:
        first = last + text.count("\n", position, run[0].start)
        last = first + text.count("\n", run[0].start, run[-1].end)
        yield text[position : run[0].start]
        yield gap(len(run), "sentence", line_range(first, last))
        position = run[-1].end
    yield text[position:]
