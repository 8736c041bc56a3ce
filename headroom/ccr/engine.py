"""What all conversations share, and who is asking."""

import contextlib
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cachetools import TTLCache

from headroom.cache.compression_store import LIBRARY, CompressionStore, proxy_owner
from headroom.cache.ledger import Ledger
from headroom.cache.tables import StoreError, Table, ledger_table, local_table, originals_table
from headroom.ccr.memory import Memory
from headroom.ccr.recent_bodies import RecentBodies
from headroom.config import HeadroomConfig
from headroom.jsontext import Json
from headroom.keys import digest
from headroom.proxy.history import Shown
from headroom.proxy.pipeline import Pipeline
from headroom.proxy.toin import Toin

_REFILL_S = 600


@dataclass(frozen=True, kw_only=True)
class Caller:
    owner: str = LIBRARY  # whose ledger entries and originals these are
    credential: str = ""  # a digest of the API key or token
    login: str = ""  # the vendor, for a subscription login
    barred: str = ""  # why no conversation of this caller may be adopted
    hold: str = ""  # why no new result may be shortened
    host: str = ""
    model: str = ""  # where the path names it, and not the body
    user_agent: str = ""
    session: str = ""  # the client's id for its session, which sub-agents and side requests may share
    agent: str = ""  # its id for a sub-agent
    betas: str = ""
    kind: str = ""  # "main", "subagent", "workflow", "compaction" or "auxiliary", where the client says

    def grant(self, hash_: str) -> str:
        """The ledger key which proves that this caller was sent this marker."""
        return digest(self.owner, "grant", self.credential, hash_)


def view_key(owner: str, hash_: str) -> str:
    """The ledger key that leads from an original to the first decision made about it."""
    return digest(owner, "view", hash_)


class Engine:
    """Thread-safe. `home` puts the store somewhere other than Headroom's home folder; a table given replaces one."""

    def __init__(
        self,
        config: HeadroomConfig,
        home: Path | None = None,
        *,
        ledger: Table | None = None,
        originals: Table | None = None,
        learning: Table | None = None,
    ) -> None:
        self.config = config
        self.ledger = Ledger(ledger or ledger_table(config, home))
        self.originals = CompressionStore(originals or originals_table(config, home))
        self.learning = learning or local_table("learning", home)
        self.pipeline = Pipeline(config, self.learning)
        self.fold_lessons = Toin(self.learning)
        self.memory = Memory()
        self.bodies = RecentBodies()
        self._recently_stored: TTLCache[tuple[str, str, str], None] = TTLCache(10_000, _REFILL_S)
        self._lock = threading.Lock()

    def store(self, caller: Caller, shown: Shown) -> dict[str, Json]:
        """Store a new result's original. Returns the ledger entries that go with it. Raises StoreError."""
        hash_ = self.originals.put(shown.result.text, caller.owner)
        self._due(caller, [shown])
        return {
            caller.grant(hash_): {},
            view_key(caller.owner, hash_): {"key": shown.key, "tool": shown.result.call.name},
        }

    def refill(self, caller: Caller, results: Iterable[Shown]) -> None:
        """Clients resend their originals, which brings back any that were evicted or lost."""
        if due := self._due(caller, results):
            with contextlib.suppress(StoreError):  # a retrieval is served from the request itself
                hashes = self.originals.put_all((shown.result.text for shown in due), caller.owner)
                self.ledger.record({caller.grant(hash_): {} for hash_ in hashes})

    def _due(self, caller: Caller, results: Iterable[Shown]) -> list[Shown]:
        marked = {(caller.owner, caller.credential, each.decision.hash): each for each in results if each.decision.hash}
        with self._lock:
            due = {key: shown for key, shown in marked.items() if key not in self._recently_stored}
            self._recently_stored.update(dict.fromkeys(due))
        return list(due.values())

    def was_granted(self, caller: Caller, hash_: str) -> bool:
        found = self.ledger.read([caller.grant(hash_)])
        if found.error:
            raise found.error
        return bool(found.entries)

    def original(self, caller: Caller, hash_: str) -> str | None:
        """An original that this caller may have. Raises StoreError."""
        owners = [caller.owner] if self.was_granted(caller, hash_) else []
        if caller.owner == proxy_owner(""):  # the same person runs the library and the MCP server
            owners.append(LIBRARY)
        return self.originals.get(hash_, owners)
