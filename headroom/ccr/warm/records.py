"""What keeping warm remembers on this machine: the odds of a return, today's balance, and where it has failed.

Each is read afresh when it is needed, since several proxies may share a home folder. Any call may raise StoreError.
"""

import contextlib
from datetime import date
from typing import Self

import msgspec

from headroom.cache.tables import Table
from headroom.keys import digest

# Before anything is learnt: the chance that a pause which has outlasted one lifetime ends within the next.
# The longer a pause has lasted, the longer it goes on, so the chance in the nth lifetime is an nth of this.
_FIRST_CHANCE_WITH_CALL = 0.4
_FIRST_CHANCE_AFTER_TURN = 0.25
_MEMORY = 50  # pauses: enough to even out luck, and few enough to follow a change of habits


class _Record(msgspec.Struct):
    @classmethod
    def load(cls, table: Table, *name: str) -> Self:
        for value in table.get([digest("warm", cls.__name__, *name)]).values():
            with contextlib.suppress(msgspec.DecodeError):
                return msgspec.json.decode(value, type=cls)
        return cls()

    def save(self, table: Table, *name: str) -> None:
        table.put({digest("warm", type(self).__name__, *name): msgspec.json.encode(self)})


class Odds(_Record):
    """For one kind of pause, by step: the share of those that came so far which then ended in a return."""

    chances: dict[int, float] = {}

    def chance(self, step: int, open_call: bool) -> float:
        first = _FIRST_CHANCE_WITH_CALL if open_call else _FIRST_CHANCE_AFTER_TURN
        return self.chances.get(step, first / step)

    def learn(self, step: int, open_call: bool, returned: bool) -> None:
        chance = self.chance(step, open_call)
        self.chances[step] = chance + (returned - chance) / _MEMORY


class Balance(_Record):
    """What one user's refreshes have won today, less what they have cost."""

    day: str = ""
    dollars: float = 0.0

    @classmethod
    def today(cls, table: Table, owner: str, now: float) -> Self:
        day = date.fromtimestamp(now).isoformat()
        balance = cls.load(table, owner)
        return balance if balance.day == day else cls(day)


class Stop(_Record):
    """Why a model at a host is not refreshed, and until when."""

    reason: str = ""
    until: float = 0.0
    faults: int = 0  # in a row
