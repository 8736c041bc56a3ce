"""The text of headroom_retrieve's result: the original, a range of its lines, or the parts that match a query."""

import bisect
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from headroom import tokens
from headroom.cache.search import Findings, Fragment, find, line_range
from headroom.text import envelopes, gutter, wrappers
from headroom.text.wrappers import Wrapper
from headroom.transforms.compression_summary import note

PAGE_TOKENS = 100_000
QUERY_TOKENS = 800

_PAGE_STEP = 2_000  # characters
_GUTTER_REACH = 8  # lines, within which a gutter starts
# The end of "120- page 2"
_PAGE = re.compile(r"[\s,;]*page\s*(\d{1,6})$")
# "120", "120-", "l120 to l160" or "lines 120..end"
_RANGE = re.compile(r"(?:lines?|l)?\s*(\d{1,9})(\s*(?:[-‐-―−~:,]+|\.{2,3}|to)\s*(?:l?\s*(\d{1,9})|end|\$)?)?")
_WAS_CUT = "The client had cut this output, so the answer may lie in a part that only running the tool again can show."
_USAGE = 'Send lines as one range, such as "120-160", "120" or "120-", or leave it out to get everything.'


class BadRequest(ValueError):
    """The message tells the model what to send."""


@dataclass(frozen=True)
class _Lines:
    """Lines of a tool's output, under the numbers that the model knows them by."""

    lines: list[str]
    numbers: Sequence[int]  # never falling; a line that a gutter skips has the number of the one before
    bare: list[str]  # without the gutter
    wrappers: Sequence[Wrapper] = ()  # with their places in the whole output
    start: int = 0  # the place of the first line there

    def between(self, first: int, last: int) -> "_Lines":
        part = slice(bisect.bisect_left(self.numbers, first), bisect.bisect_right(self.numbers, last))
        return _Lines(self.lines[part], self.numbers[part], self.bare[part], self.wrappers, part.start)

    @property
    def extent(self) -> str:
        return line_range(self.numbers[0], self.numbers[-1])


def answer(original: str, hash_: str, query: str = "", lines: str = "") -> str:
    """Raises BadRequest if `lines` is malformed or names lines that the original does not have."""
    wanted, page = _split_page(lines)
    query = query.strip()
    if not wanted and not query:
        if page == 1 and _fits_a_page(original):
            return original
        return _page(original, page, hash_, "", wrappers.find(original), 0)
    whole = _output(original)
    part = whole.between(*_parse_range(wanted)) if wanted else whole
    if not part.lines:
        raise BadRequest(f"The original has {whole.extent}, and nothing at {wanted}. Send lines within that range.")
    was_cut = envelopes.cut_by_client(original)
    if query:
        return _matches(part, query, hash_, bool(wanted), was_cut)
    title = note(f"{part.extent} of {whole.numbers[-1]}{'; the client had cut this output' if was_cut else ''}")
    asked = f"{part.numbers[0]}-{part.numbers[-1]} "
    return f"{title}\n{_page('\n'.join(part.lines), page, hash_, asked, part.wrappers, part.start)}"


def _output(original: str) -> _Lines:
    """What the tool printed. Several outputs follow one another."""
    parts = envelopes.unwrap_each(original)
    text = "\n".join(part.body.removesuffix("\n") for part in parts if part.body)
    lines = text.split("\n")
    # A warning in the envelope, or any wrapper around the JSON that holds the output, is around every line.
    head = parts[0].head
    around = [
        replace(wrapper, first=-1, last=len(lines))
        for wrapper in wrappers.find(f"{head}\n{parts[-1].tail}")
        if wrapper.first <= head.count("\n") < wrapper.last and (wrapper.warns or parts[0].escaped)
    ]
    return replace(_numbered(lines), wrappers=[*around, *wrappers.find(text)])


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


def _numbered(lines: list[str]) -> _Lines:
    runs = gutter.runs(lines) if any(line.lstrip()[:1].isdecimal() for line in lines[:_GUTTER_REACH]) else []
    rising = all(one.number + len(one.texts) <= other.number for one, other in itertools.pairwise(runs))
    mostly_numbered = 5 * sum(len(run.texts) for run in runs) >= 4 * len(lines)
    # Under a header with the same separator, the numbers are a table's first column.
    if not (mostly_numbered and rising) or (runs[0].start and runs[0].separator in lines[runs[0].start - 1]):
        return _Lines(lines, range(1, len(lines) + 1), lines)
    numbers = [runs[0].number] * len(lines)
    bare = list(lines)
    for run in runs:
        numbers[run.start : run.end] = range(run.number, run.number + len(run.texts))
        bare[run.start : run.end] = run.texts
    return _Lines(lines, list(itertools.accumulate(numbers, max)), bare)


def _fits_a_page(text: str) -> bool:
    return tokens.estimate(text) <= 2 * PAGE_TOKENS and tokens.count(text) <= PAGE_TOKENS


def _page(text: str, number: int, hash_: str, lines: str, around: Sequence[Wrapper], first_line: int) -> str:
    """`first_line` is the place of the text among the lines that the wrappers count."""
    if number == 1 and _fits_a_page(text):
        return wrappers.enclosed(text, around, first_line, first_line + text.count("\n"))
    pages = list(itertools.islice(_pages(text), max(number, 1)))
    if len(pages) != number:
        raise BadRequest(f'There is no page {number}. Send lines="{lines}page {max(len(pages), 1)}" or an earlier one.')
    start, end = pages[-1]
    first = first_line + text.count("\n", 0, start)
    last = first + text.count("\n", start, end - 1)
    starts_inside_line = start > 0 and text[start - 1] != "\n"
    ends_inside_line = end < len(text) and text[end - 1] != "\n"
    shown = wrappers.enclosed(text[start:end], around, first, last, partial=starts_inside_line or ends_inside_line)
    if end == len(text):
        return f"{shown}\n{note(f'page {number} is the last')}"
    where = " inside a line" if ends_inside_line else ""
    how = f"for the next, call headroom_retrieve with hash={hash_} and lines='{lines}page {number + 1}'"
    return f"{shown}\n{note(f'page {number} ends here{where}, {len(text) - end} characters follow; {how}')}"


def _pages(text: str) -> Iterator[tuple[int, int]]:
    start = end = used = 0
    while end < len(text):
        limit = end + _PAGE_STEP
        stop = len(text) if limit >= len(text) else text.rfind("\n", end, limit) + 1 or limit
        cost = tokens.count(text[end:stop])
        if used and used + cost > PAGE_TOKENS - 100:
            yield start, end
            start = end
            used = 0
        end = stop
        used += cost
    yield start, end


def _matches(part: _Lines, query: str, hash_: str, ranged: bool, was_cut: bool) -> str:
    searched = "\n".join(part.bare)
    found = find(searched, query, QUERY_TOKENS)
    if found.absent and part.bare != part.lines and any(map(str.isdecimal, found.absent)):
        searched = "\n".join(part.lines)  # what looked like a gutter may be data
        found = find(searched, query, QUERY_TOKENS)
    if not found.fragments:
        widen = " or leave out lines" if ranged else ""
        state = _WAS_CUT if was_cut else "The original is intact."
        return (
            f"No match for {query[:200]!r} in {part.extent}. {state} Try other words{widen}, "
            f"ask for a range of lines, or send only hash={hash_} for all of it."
        )
    shown: list[str] = []
    reached = -1
    pieces = [piece for fragment in found.fragments for piece in (fragment, *fragment.headings)]
    strings = wrappers.unquoted(searched) if any(piece.partial for piece in pieces) else ""
    known = {wrapper.closing for wrapper in part.wrappers}
    quoted = [wrapper for wrapper in wrappers.find(strings) if wrapper.closing not in known]
    for fragment in sorted(pieces, key=lambda piece: (piece.offset, -len(piece.text))):
        if fragment.offset + len(fragment.text) > reached:  # a heading may be shared, or be a match itself
            shown.append(_labelled(_requoted(fragment, strings, quoted), part))
            reached = fragment.offset + len(fragment.text)
    return "\n".join([*shown, _summary(found, part, was_cut)])


def _requoted(fragment: Fragment, strings: str, quoted: Sequence[Wrapper]) -> Fragment:
    """A piece of a JSON string, inside the wrappers that the string had around it."""
    if not fragment.partial or not quoted:
        return fragment
    first = strings.count("\n", 0, fragment.offset)
    last = first + strings.count("\n", fragment.offset, fragment.offset + len(fragment.text))
    return replace(fragment, text=wrappers.enclosed(fragment.text, quoted, first, last, partial=True))


def _labelled(fragment: Fragment, part: _Lines) -> str:
    """The label goes inside any wrapper too, since it can quote the text's own keys."""
    label = line_range(part.numbers[fragment.first_line - 1], part.numbers[fragment.last_line - 1])
    if fragment.partial:
        label = f"part of {label}"
    if fragment.path:
        label += f", at {fragment.path}"
    first = part.start + fragment.first_line - 1
    last = part.start + fragment.last_line - 1
    return wrappers.enclosed(f"{note(label)}\n{fragment.text}", part.wrappers, first, last, fragment.partial)


def _summary(found: Findings, part: _Lines, was_cut: bool) -> str:
    facts = [f"searched {part.extent}"]
    if found.absent:
        facts.append(f"no match for {', '.join(found.absent)[:120]}")
    if found.more_as_good:
        facts.append(f"{found.more_as_good} more matched as well as these")
    if weaker := found.more - found.more_as_good:
        facts.append(f"{weaker} more matched in part")
    if found.more:
        facts.append("narrow the query or ask for lines")
    elif not was_cut:
        facts.append("every match is shown")
    if was_cut:
        facts.append("what the client had cut from this output could not be searched")
    return note("; ".join(facts))
