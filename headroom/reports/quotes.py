"""Finds where the model would have had to retrieve something: it went on to quote what Headroom would have hidden."""

import re
from collections.abc import Iterable, Iterator

from headroom import jsontext
from headroom.ccr.conversation import Conversation
from headroom.jsontext import Json
from headroom.keys import hash_of
from headroom.providers.base import Step
from headroom.reports.past import texts_of

# parse_header   readFile   3f9a2c71e0   a name that nobody would guess
_NAME = re.compile(r"\b(?=\w{10})[A-Za-z]*+(?:(?<=[a-z])[_\d]|[_\d])\w*+|\b(?=\w{10})[A-Z]?[a-z]++[A-Z]\w*+")
_LINE_END = 32  # characters. A line is known by its end, since a tool may put a number or a path before it.
_MOST_NAMES = 8  # in one query


class Quotes:
    """Follows one thread of requests."""

    def __init__(self) -> None:
        self._lines: dict[str, str] = {}  # the hash of the latest original that has each
        self._names: dict[str, str] = {}

    def retrievals(self, conversation: Conversation, reply: Step) -> list[Json]:
        """The arguments of the calls that this reply needed: a whole original for a line, a query for a name."""
        for shown in conversation.walk.folded if conversation.new_fold else ():
            self._hide(shown.result.text)
        for shown in conversation.fresh:
            if shown.decision.omits:
                self._hide(shown.result.text)
        if not self._lines and not self._names:
            return []
        spoken = [part.input if part.kind == "call" else part.text for part in reply.parts if part.kind != "reasoning"]
        said = "\n".join(jsontext.strings(spoken))
        lines = _take(self._lines, _line_ends(said))
        names = _take(self._names, _NAME.findall(said))
        unseen = _missing_from(conversation.wire.items(conversation.request), [*lines, *names])
        calls: dict[str, Json] = {lines[line]: {"hash": lines[line]} for line in unseen if line in lines}
        queries: dict[str, list[str]] = {}
        for name in unseen:
            if name in names and names[name] not in calls:
                queries.setdefault(names[name], []).append(name)
        calls |= {hash_: {"hash": hash_, "query": " ".join(words[:_MOST_NAMES])} for hash_, words in queries.items()}
        return list(calls.values())

    def _hide(self, original: str) -> None:
        hash_ = hash_of(original)
        self._lines.update(dict.fromkeys(_line_ends(original), hash_))
        self._names.update(dict.fromkeys(_NAME.findall(original), hash_))


def _line_ends(text: str) -> Iterator[str]:
    return (line[-_LINE_END:] for line in map(str.strip, text.split("\n")) if len(line) >= _LINE_END)


def _take(hidden: dict[str, str], quoted: Iterable[str]) -> dict[str, str]:
    """Once the model has said something itself, that stands in the history for good."""
    return {quote: hidden.pop(quote) for quote in quoted if quote in hidden}


def _missing_from(items: list[Json], quotes: list[str]) -> list[str]:
    for text in texts_of(items):
        if not quotes:
            break
        quotes = [quote for quote in quotes if quote not in text]
    return quotes
