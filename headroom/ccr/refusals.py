"""Which of Headroom's own additions a provider has refused. Each is then left out for a day."""

import enum

from headroom.cache.ledger import Ledger
from headroom.keys import digest

_DAY_S = 24 * 3600


class Novelty(enum.Enum):
    """What a request has that no request of its conversation had before, and that a provider might refuse."""

    LATE_TOOL = "a late tool"
    FOLD = "a fold"


class Refusals:
    def __init__(self, ledger: Ledger, host: str, model: str, now: float) -> None:
        self._ledger = ledger
        self._place = digest(host, model)
        self._now = now

    def note(self, novelty: Novelty) -> None:
        self._ledger.record_or_defer({self._key(novelty, self._now): {"at": self._now}})

    def __contains__(self, novelty: Novelty) -> bool:
        since = self._now - _DAY_S
        found = self._ledger.read([self._key(novelty, since), self._key(novelty, self._now)])
        return any(entry["at"] > since for entry in found.entries.values())

    def _key(self, novelty: Novelty, moment: float) -> str:
        """An entry never changes, so each day has its own."""
        return digest("refused", self._place, novelty.name, str(int(moment // _DAY_S)))
