"""The ledger's record of each reply: how its conversation is handled, and what the client was not shown."""

from collections.abc import Iterable, Sequence
from typing import Self

from headroom.cache.ledger import Ledger
from headroom.cache.tables import StoreError
from headroom.ccr.entry import Entry
from headroom.ccr.identity import Keys
from headroom.jsontext import Json
from headroom.keys import digest

NO_TOOL_EVER = "none"
NO_TOOL_YET = "later"  # it waits for a moment at which it costs nothing, or pays
_TERMS = ("tool", "offered", "joined", "folds", "held")


class Reply(Entry, frozen=True):
    """Large values stand under keys of their own, since a reply is recorded under several."""

    # How its request was made. The next request starts from these.
    alone: str = ""  # why the conversation is left alone
    tool: str = ""  # the key of our tool's definition; empty until a request has tools
    deferred: bool = False  # the model does not see that tool until it is offered
    offered: bool = False
    unmended: bool = False  # the tool has changed since some reasoning, and no fold has dropped that yet
    joined: str = ""  # the token of the request at which Headroom joined. All before that went as the client has it
    folds: tuple[str, ...] = ()  # their keys, oldest first
    held: bool = False  # the request had opted out
    signed: bool = False  # the client's history held signed reasoning
    conversation: str = ""

    # The reply itself.
    rounds: tuple[str, ...] = ()  # the keys of the hidden turns
    final: str = ""  # the key of the provider's last turn, where the client's copy will not do
    complete: bool = False
    last_id: str = ""  # where the server holds the history: the id of the last round

    # What tells whether the provider's cache is still warm, and what the history costs.
    token: str = ""
    at: float = 0.0  # when the last round was sent
    model: str = ""
    prefix: tuple[str, ...] = ()  # digests of the client's tools and system text
    prompt: int = 0  # the provider's counts for the last round
    output: int = 0
    read: int = 0  # and what the first round read from the cache

    @property
    def has_tool(self) -> bool:
        return self.tool not in ("", NO_TOOL_EVER, NO_TOOL_YET)

    def is_made_like(self, other: Self) -> bool:
        return all(getattr(self, name) == getattr(other, name) for name in _TERMS)

    @property
    def values(self) -> list[str]:
        return [key for key in (self.has_tool and self.tool, *self.folds, *self.rounds, self.final) if key]


def sent_keys(keys: Keys, position: int, signs: Sequence[str]) -> list[str]:
    """For the note that a request went through us, which stands in for a reply that was never recorded."""
    return keys.owned(digest(keys.trail(position), "sent"), position, signs[:1])


class Recorded:
    """The recorded replies of one history, by the position of their steps."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.replies: dict[int, Reply] = {}
        self.values: dict[str, Json] = {}
        self.first_with: dict[str, int] = {}  # for a fold's key or a join's token, the first reply made under it
        self.newest: int | None = None
        self.error: StoreError | None = None

    def named(self, key: str) -> Reply | None:
        reply = next(map(Reply.of, self.read([key]).values()), None)
        return reply if reply and self.load(reply.values) else None

    def find(self, keys: Keys, start: int, signs: Sequence[str]) -> None:
        """Look up the model's steps from `start` on. `signs` are as for `Keys.owned`."""
        steps = keys.steps
        turns = [position for position in range(start, len(steps)) if steps[position].from_model]
        self._by_ids({position: keys.reply_ids(position, steps[position].parts) for position in turns})
        for position in turns:
            if position not in self.replies or not self.replies[position].complete:
                content = keys.reply_content(position, steps[position].parts)
                self._by_content(position, [*keys.owned(content, position, signs), content])
        unknown = [position for position in turns if position not in self.replies]
        notes = {key: position for position in unknown for key in sent_keys(keys, position, signs)}
        for key, entry in self.read(notes).items():
            self.replies[notes[key]] = Reply.of(entry)

        found = [position for position in turns if position in self.replies]
        for position in found:
            self.newest = position
            for change in (self.replies[position].joined, *self.replies[position].folds):
                self.first_with.setdefault(change, position)
        self.load([key for position in found for key in self.replies[position].values])

    def _by_ids(self, ids: dict[int, list[str]]) -> None:
        entries = self.read([key for step_ids in ids.values() for key in step_ids])
        for position, step_ids in ids.items():
            # The ids of an early round lead to the reply as it stood then.
            if found := [entries[key] for key in reversed(step_ids) if key in entries]:
                self.replies[position] = Reply.of(max(found, key=_progress))

    def _by_content(self, position: int, keys: list[str]) -> None:
        entries = self.read(keys)
        if entry := next((entries[key] for key in keys if key in entries), None):
            reply = Reply.of(entry)
            begun = self.replies.get(position)
            if begun is None or reply.rounds[: len(begun.rounds)] == begun.rounds:
                self.replies[position] = reply

    def load(self, keys: Iterable[str]) -> bool:
        """Fetch values. Returns whether all could be had."""
        wanted = {key for key in keys if key not in self.values}
        self.values |= self.read(wanted)
        return wanted <= self.values.keys()

    def read(self, keys: Iterable[str]) -> dict[str, Json]:
        found = self._ledger.read(keys)
        self.error = self.error or found.error
        return found.entries


def _progress(entry: Json) -> tuple[int, bool]:
    return len(entry.get("rounds", ())), bool(entry.get("complete"))
