"""The ledger's record of each reply: how its conversation is handled, and what the client was not shown."""

from collections.abc import Sequence
from typing import Self

import msgspec

from headroom.cache.ledger import Ledger
from headroom.cache.tables import StoreError
from headroom.ccr.identity import Keys
from headroom.jsontext import Json
from headroom.providers.base import Step

NO_TOOL_EVER = "none"


class Reply(msgspec.Struct, frozen=True, omit_defaults=True):
    """Large values stand under keys of their own, since a reply is recorded under several."""

    alone: str = ""  # why the conversation is left alone
    tool: str = ""  # the key of our tool's definition; empty until a request has tools
    rounds: tuple[str, ...] = ()  # the keys of the hidden turns
    final: str = ""  # the key of the provider's last turn, where the client's copy will not do
    complete: bool = False
    last_id: str = ""  # where the server holds the history: the id of the last round

    def entry(self) -> Json:
        entry: Json = msgspec.to_builtins(self)
        return entry

    @classmethod
    def of(cls, entry: Json) -> Self:
        return msgspec.convert(entry, cls)

    @property
    def values(self) -> list[str]:
        return [key for key in (self.tool, *self.rounds, self.final) if key and key != NO_TOOL_EVER]


class Recorded:
    """The recorded replies of one history, by the position of their steps."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.replies: dict[int, Reply] = {}
        self.values: dict[str, Json] = {}
        self.error: StoreError | None = None

    def named(self, key: str) -> Reply | None:
        reply = next(map(Reply.of, self._read([key]).values()), None)
        return reply if reply and self._load([reply]) else None

    def find(self, steps: Sequence[Step], keys: Keys) -> None:
        ids = {n: keys.reply_ids(n, step.parts) for n, step in enumerate(steps) if step.from_model}
        entries = self._read([key for step_ids in ids.values() for key in step_ids])
        for position, step_ids in ids.items():
            # The ids of an early round lead to the reply as it stood then.
            if found := [entries[key] for key in reversed(step_ids) if key in entries]:
                self.replies[position] = Reply.of(max(found, key=_progress))
        doubtful = [n for n in ids if n not in self.replies or not self.replies[n].complete]
        contents = {keys.reply_content(n, steps[n].parts): n for n in doubtful}
        for key, entry in self._read(list(contents)).items():
            reply, begun = Reply.of(entry), self.replies.get(contents[key])
            if begun is None or reply.rounds[: len(begun.rounds)] == begun.rounds:
                self.replies[contents[key]] = reply
        self._load(list(self.replies.values()))

    def _load(self, replies: Sequence[Reply]) -> bool:
        wanted = {key for reply in set(replies) for key in reply.values}
        self.values |= self._read(list(wanted))
        return wanted <= self.values.keys()

    def _read(self, keys: list[str]) -> dict[str, Json]:
        found = self._ledger.read(keys)
        self.error = self.error or found.error
        return found.entries


def _progress(entry: Json) -> tuple[int, bool]:
    return len(entry.get("rounds", ())), bool(entry.get("complete"))
