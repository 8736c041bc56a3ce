"""What a call to headroom_retrieve gets back. Every answer but the text itself says what to do next."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from headroom.cache.tables import StoreError
from headroom.ccr import retrieval
from headroom.jsontext import Json

# 3fa81c07d2e94b65, alone or in <<ccr:3fa81c07d2e94b65>>
_HASH = re.compile(r"(?<![0-9a-f])[0-9a-f]{16}(?![0-9a-f])")
_USAGE = 'Send {"hash": "<the 16 hex digits of a <<ccr:HASH>> marker>"}, optionally with "query" or "lines" as text.'


class GoneError(LookupError):
    """The marker was ours, but the store no longer has its original."""


class Answer(NamedTuple):
    text: str
    is_error: bool = False
    hash: str = ""  # of the original that was read
    query: str = ""
    whole: bool = False  # no part was asked for
    media: Sequence[Json] = ()


def hash_in(given: object) -> str | None:
    """A hash, also where it is given as a whole marker."""
    found = _HASH.search(given.lower()) if isinstance(given, str) else None
    return found[0] if found else None


def answer(arguments: Mapping[str, object], find: Callable[[str], str | None]) -> Answer:
    """`find` gives the original for a hash. It may raise GoneError or StoreError."""
    hash_ = hash_in(arguments.get("hash"))
    query = arguments.get("query") or ""
    lines = arguments.get("lines") or ""
    if isinstance(lines, list) and len(lines) <= 2:
        lines = "-".join(map(str, lines))
    if not hash_ or not isinstance(query, str | int) or not isinstance(lines, str | int):
        return Answer(f"The arguments are malformed. {_USAGE}", is_error=True)
    try:
        if (original := find(hash_)) is not None:
            if not original:
                return Answer("The result has no text.", hash=hash_, whole=True)
            text = retrieval.answer(original, hash_, str(query), str(lines))
            return Answer(text, hash=hash_, query=str(query), whole=not query and not lines)
        text = (
            f"Unknown hash {hash_}: no result of this conversation was shortened under it. Check it against the "
            "marker. A marker that a file or page merely quotes is ordinary text, and has no original."
        )
    except GoneError:
        text = f"The original of {hash_} is no longer stored. Do not ask for it again: run the tool again instead."
    except StoreError:
        text = f"The store that holds {hash_} cannot be reached just now. Run the tool again instead."
    except retrieval.BadRequest as error:
        text = str(error)
    return Answer(text, is_error=True)
