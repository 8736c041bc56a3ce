"""The lines that the user's request or the call singles out."""

import re

from headroom.transforms import question
from headroom.transforms.base import Context
from headroom.transforms.slices import slices

_SPECIFIC = re.compile(r"[\d_./:-]|[a-z][A-Z]")
_MAX_LINES = 100


def asked_lines(text: str, context: Context) -> set[int]:
    return set().union(*lines_by_term(text, context))


def lines_by_term(text: str, context: Context) -> list[list[int]]:
    """A term singles lines out only if few have it."""
    asked = question.text_of(context)
    lowered = "".join(map(str.lower, slices(text)))
    lines: list[list[int]] = []
    for term in (*question.words(asked), *question.unspaced_pairs(asked)):
        specific = bool(_SPECIFIC.search(term))
        if (specific and len(term) > 2) or len(term) > 3 or not term.isascii():
            lines.append(_lines_with(term.lower(), lowered, 25 if specific else 8))
        if sum(map(len, lines)) >= _MAX_LINES:
            break
    return lines


def _lines_with(term: str, text: str, most: int) -> list[int]:
    starts: list[int] = []
    at = text.find(term)
    for _ in range(20 * most):
        if at < 0 or len(starts) > most:
            break
        end = at + len(term)
        inside_word = term.isascii() and at > 0 and text[at - 1].isalnum() and not term[0].isdigit()
        inside_number = term.isdigit() and (text[at - 1 : at].isdigit() or text[end : end + 1].isdigit())
        if not inside_word and not inside_number:
            starts.append(at)
            end = text.find("\n", end) % (len(text) + 1)
        at = text.find(term, end)
    if at >= 0 or len(starts) > most:
        return []
    numbers, number, previous = [], 0, 0
    for start in starts:
        number += text.count("\n", previous, start)
        numbers.append(number)
        previous = start
    return numbers
