"""A text that the model has been shown, as the hashes of its lines."""

import re
import threading
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from cachetools import LRUCache, cached

from headroom.proxy import numbering, references
from headroom.proxy.history import Shown
from headroom.text import clients, envelopes
from headroom.text.clients import Action, ToolCall
from headroom.transforms.compression_summary import OWN_MARK, unmarked
from headroom.transforms.lines import folders

_MOST_LINES = 25_000
_LONGEST_TEXT = 1_000_000
_SEED_CHARS = 8  # a passage is found by a line as long as this
# @@ -1,2 +1,3 @@ or *** Add File: a.py
_HUNK_START = re.compile(r"\n(?:@@ |\*\*\* Add File: )")
_CACHED_LINES = 100_000
_LINES_PER_PAGE = 20  # what an empty page weighs in memory


@dataclass(frozen=True, slots=True, eq=False)
class Page:
    """The lines that are written out in a view. What it left out, or gave by a reference, is not among them."""

    hashes: array[int]
    seeds: frozenset[int]  # those of its long lines
    numbers: array[int]  # empty unless it is one file, in which each number means one line
    whole: int = 0  # the hash of the tool's output, if the view holds all of it
    escaped: bool = False  # it stands in a JSON string
    unsigned: bool = False  # it is a diff, read without the + or space before each line


@dataclass(frozen=True, slots=True, eq=False)
class Source:
    page: Page
    call: ToolCall
    key: str  # of the entry that must stand in the request
    marker: str = ""  # its hash, if it has one
    is_call: bool = False  # the text is an argument of the call, and not its result


def fits(text: str) -> bool:
    """Whether a text is short enough to be worked through line by line."""
    return len(text) <= _LONGEST_TEXT and (len(text) <= _MOST_LINES or text.count("\n") <= _MOST_LINES)


def hashes_of(texts: Iterable[str]) -> array[int]:
    return array("q", list(map(hash, texts)))


def seeds_of(texts: Iterable[str]) -> frozenset[int]:
    return frozenset([hash(text) for text in texts if len(text) >= _SEED_CHARS])


def telling(numbers: Sequence[int]) -> Sequence[int]:
    """A file's line numbers if none comes twice, and otherwise none."""
    given = [number for number in numbers if number]
    return numbers if given and all(one < other for one, other in pairwise(given)) else ()


def ended_lines(rows: numbering.Rows, action: Action) -> int:
    """How many lines end in a line break. A last line without one equals no other, so that the difference shows."""
    is_cut_off = action.role == "read" and action.ranged and rows.texts[-1]
    return len(rows.texts) if is_cut_off else len(rows.texts) - 1


def share_a_name(one: Source, other: Source) -> bool:
    if one.key == other.key or one.is_call or other.is_call:
        return False
    return one.call is other.call or (bool(one.marker) and one.marker == other.marker)


def sources_of(entry: ToolCall | Shown) -> list[Source]:
    if isinstance(entry, ToolCall):
        content = clients.written_by(entry)
        pages = _pages(content.split("\n")) if content and fits(content) else ()
        return [Source(page, entry, entry.key, is_call=True) for page in pages]
    call = entry.result.call
    action = clients.describe(call)
    # Hits and edits are scraps of a file, and no place to send a reader to.
    if action.role == "edit" or action.only_searches or not fits(entry.text):
        return []
    return [Source(page, call, entry.key, entry.decision.hash or "") for page in _pages_of_result(entry)]


def _weight(pages: list[Page]) -> int:
    return _LINES_PER_PAGE + sum(len(page.hashes) for page in pages)


def _identity(shown: Shown) -> tuple[object, ...]:
    action = clients.describe(shown.result.call)
    return shown.key, hash(shown.text), action.path, action.gutters


# The library, and a proxy that has lost its place in a conversation, meet the same results again in new objects.
@cached(LRUCache[object, list[Page]](_CACHED_LINES, _weight), key=_identity, lock=threading.Lock())
def _pages_of_result(shown: Shown) -> list[Page]:
    action = clients.describe(shown.result.call)
    made = shown.decision
    if made.text and "<<" in shown.result.text and OWN_MARK.search(shown.result.text):
        return []  # there is no telling which marks are ours
    parts = envelopes.unwrap_each(shown.text)
    body = "\n".join(folders.restored(unmarked(part.body)) for part in parts)
    is_thinned = numbering.NAME in made.interceptors
    rows = numbering.read_view(body) if is_thinned else numbering.read(body, action.gutters)
    texts = rows.texts[: max(1, ended_lines(rows, action))] if action.path else rows.texts
    numbers = telling(rows.numbers) if action.path and len(parts) == 1 else ()
    is_complete = len(parts) == 1 and not made.omits and references.NAME not in made.interceptors
    whole = hash(envelopes.unwrap(shown.result.text).body) if is_complete else 0
    return _pages(texts, numbers, whole, parts[0].escaped)


def _pages(texts: list[str], numbers: Iterable[int] = (), whole: int = 0, escaped: bool = False) -> list[Page]:
    """A diff also shows the file that it leads to."""
    pages = [Page(hashes_of(texts), seeds_of(texts), array("I", numbers), whole, escaped)]
    if _HUNK_START.search("\n".join(["", *texts])):
        # A line that was removed, or is no part of a hunk, becomes a line break, which equals no line.
        texts = [text[1:] if text.startswith(("+", " ")) else "\n" for text in texts]
        pages.append(Page(hashes_of(texts), seeds_of(texts), array("I"), escaped=escaped, unsigned=True))
    return pages
