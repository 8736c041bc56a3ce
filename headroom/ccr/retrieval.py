"""The text of headroom_retrieve's result: the original, a range of its lines, or the parts that match a query."""

import bisect
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from headroom import tokens
from headroom.cache.search import Findings, Fragment, find, line_range
from headroom.text import envelopes, gutter
from headroom.transforms.compression_summary import note

PAGE_TOKENS = 100_000
QUERY_TOKENS = 800

_PAGE_STEP = 2_000  # characters
_PAGE = re.compile(r"[\s,;]*page\s*(\d{1,6})$")
_RANGE = re.compile(r"(?:lines?|l)?\s*(\d{1,9})(\s*(?:[-‐-―−~:,]+|\.{2,3}|to)\s*(?:l?\s*(\d{1,9})|end|\$)?)?")
_USAGE = 'Send lines as one range, such as "120-160", "120" or "120-", or leave it out to get everything.'


class BadRequest(ValueError):
    """The message tells the model what to send."""


@dataclass(frozen=True)
class _Lines:
    """Lines of a tool's output, under the numbers that the model knows them by."""

    lines: list[str]
    numbers: Sequence[int]  # never falling; a line that a gutter skips has the number of the one before
    bare: list[str]  # without the gutter

    def between(self, first: int, last: int) -> "_Lines":
        part = slice(bisect.bisect_left(self.numbers, first), bisect.bisect_right(self.numbers, last))
        return _Lines(self.lines[part], self.numbers[part], self.bare[part])

    @property
    def extent(self) -> str:
        return line_range(self.numbers[0], self.numbers[-1])


def answer(original: str, hash_: str, query: str = "", lines: str = "") -> str:
    """Raises BadRequest if `lines` is malformed or names lines that the original does not have."""
    wanted, page = _split_page(lines)
    query = query.strip()
    if not wanted and not query:
        return _page(original, page, hash_, "")
    whole = _numbered(_output(original))
    part = whole.between(*_parse_range(wanted)) if wanted else whole
    if not part.lines:
        raise BadRequest(f"The original has {whole.extent}, and nothing at {wanted}. Send lines within that range.")
    if query:
        return _matches(part, query, hash_, bool(wanted))
    title = note(f"{part.extent} of {whole.numbers[-1]}")
    return f"{title}\n{_page('\n'.join(part.lines), page, hash_, f'{part.numbers[0]}-{part.numbers[-1]} ')}"


def _output(original: str) -> str:
    """What the tool printed. Several wrapped outputs follow one another."""
    bodies = [part.body for part in envelopes.unwrap_each(original)]
    return "\n".join(body.removesuffix("\n") for body in bodies if body) + "\n"


def _split_page(lines: str) -> tuple[str, int]:
    cleaned = lines.strip(" \t\r\n\"'[]()<>").lower()[:80]
    page = _PAGE.search(cleaned)
    return (cleaned[: page.start()], int(page[1])) if page else (cleaned, 1)


def _parse_range(wanted: str) -> tuple[int, int]:
    found = _RANGE.fullmatch(wanted)
    if not found:
        raise BadRequest(f"{wanted!r} is not a range of lines. {_USAGE}")
    first = int(found[1])
    last = int(found[3] or 10**9) if found[2] else first
    if last < first:
        raise BadRequest(f"The range {wanted} ends before it starts. {_USAGE}")
    return first, last


def _numbered(body: str) -> _Lines:
    lines = body.removesuffix("\n").split("\n")
    runs = gutter.runs(lines) if gutter.runs(lines[:8]) else []
    rising = all(one.number + len(one.texts) <= other.number for one, other in itertools.pairwise(runs))
    mostly_numbered = 5 * sum(len(run.texts) for run in runs) >= 4 * len(lines)
    # Under a header with the same separator, the numbers are a table's first column.
    if not (mostly_numbered and rising) or (runs[0].start and runs[0].separator in lines[runs[0].start - 1]):
        return _Lines(lines, range(1, len(lines) + 1), lines)
    numbers, bare = [runs[0].number] * len(lines), list(lines)
    for run in runs:
        numbers[run.start : run.end] = range(run.number, run.number + len(run.texts))
        bare[run.start : run.end] = run.texts
    return _Lines(lines, list(itertools.accumulate(numbers, max)), bare)


def _page(text: str, number: int, hash_: str, lines: str) -> str:
    if number == 1 and tokens.estimate(text) <= 2 * PAGE_TOKENS and tokens.count(text) <= PAGE_TOKENS:
        return text
    pages = list(itertools.islice(_pages(text), max(number, 1)))
    if len(pages) != number:
        raise BadRequest(f'There is no page {number}. Send lines="{lines}page {max(len(pages), 1)}" or an earlier one.')
    start, end = pages[-1]
    if end == len(text):
        return f"{text[start:end]}\n{note(f'page {number} is the last')}"
    where = "" if text[end - 1] == "\n" else " inside a line"
    how = f"for the next, call headroom_retrieve with hash={hash_} and lines='{lines}page {number + 1}'"
    return f"{text[start:end]}\n{note(f'page {number} ends here{where}, {len(text) - end} characters follow; {how}')}"


def _pages(text: str) -> Iterator[tuple[int, int]]:
    start = end = used = 0
    while end < len(text):
        limit = end + _PAGE_STEP
        stop = len(text) if limit >= len(text) else text.rfind("\n", end, limit) + 1 or limit
        cost = tokens.count(text[end:stop])
        if used and used + cost > PAGE_TOKENS - 100:
            yield start, end
            start, used = end, 0
        end, used = stop, used + cost
    yield start, end


def _matches(part: _Lines, query: str, hash_: str, ranged: bool) -> str:
    found = find("\n".join(part.bare), query, QUERY_TOKENS)
    if found.absent and part.bare != part.lines and any(map(str.isdecimal, found.absent)):
        found = find("\n".join(part.lines), query, QUERY_TOKENS)  # what looked like a gutter may be data
    if not found.fragments:
        widen = " or leave out lines" if ranged else ""
        return (
            f"No match for {query[:200]!r} in {part.extent}. The original is intact. Try other words{widen}, "
            f"ask for a range of lines, or send only hash={hash_} for all of it."
        )
    shown: list[str] = []
    reached = -1
    pieces = [piece for fragment in found.fragments for piece in (fragment, *fragment.headings)]
    for fragment in sorted(pieces, key=lambda piece: (piece.offset, -len(piece.text))):
        if fragment.offset + len(fragment.text) > reached:  # a heading may be shared, or be a match itself
            shown += [_label(fragment, part.numbers), fragment.text]
            reached = fragment.offset + len(fragment.text)
    return "\n".join([*shown, _summary(found, part)])


def _label(fragment: Fragment, numbers: Sequence[int]) -> str:
    extent = line_range(numbers[fragment.first_line - 1], numbers[fragment.last_line - 1])
    return note(f"{'part of ' if fragment.partial else ''}{extent}{f', at {fragment.path}' if fragment.path else ''}")


def _summary(found: Findings, part: _Lines) -> str:
    facts = [f"searched {part.extent}"]
    if found.absent:
        facts.append(f"no match for {', '.join(found.absent)[:120]}")
    if found.more_as_good:
        facts.append(f"{found.more_as_good} more matched as well as these")
    if weaker := found.more - found.more_as_good:
        facts.append(f"{weaker} more matched in part")
    facts.append("narrow the query or ask for lines" if found.more else "every match is shown")
    return note("; ".join(facts))
