"""Reads and walks one request's history, going on from the last request's checkpoint where there is one."""

from collections.abc import Hashable, Sequence

from headroom.ccr.engine import Caller, Engine
from headroom.ccr.identity import Keys
from headroom.ccr.memory import Checkpoint, branch, settled
from headroom.ccr.plan import Plan, Terms
from headroom.ccr.reading import Reading, knowing_its_shape
from headroom.ccr.replies import Recorded, Reply
from headroom.ccr.restore import parts_of
from headroom.ccr.results import Results
from headroom.ccr.rounds import Turn
from headroom.ccr.sizes import chars_in
from headroom.ccr.walk import Walk
from headroom.jsontext import Json
from headroom.keys import digest
from headroom.providers.base import Wire
from headroom.proxy import index


class Progress:
    """`chained` is the id of the reply after which the server holds the history, if it does."""

    def __init__(
        self, engine: Engine, caller: Caller, wire: Wire, items: list[Json], chained: str, signs: Sequence[str]
    ) -> None:
        self._engine = engine
        self._caller = caller
        self._wire = wire
        self._items = items
        self._chained = chained
        self._signs = signs
        self._scope = digest(caller.owner, wire.name)
        self._whose: Hashable = (self._scope, caller.credential, caller.login, caller.session, chained)
        self.previous: Reply | None = None  # the record of that reply
        self._owed: dict[int, Json] = {}
        engine.ledger.check()
        self._generation = engine.ledger.generation
        with knowing_its_shape():
            known = None if chained else engine.memory.recall(self._whose, wire, items, self._generation)
        self._read(known)

    def _read(self, known: Checkpoint | None) -> None:
        self._known = known
        self._walked = False
        self.reading = branch(known.reading) if known else self._begin()
        steps = self.reading.parse(self._items[len(self.reading.items) :])
        count = settled(steps, before=len(self.reading.steps))
        self._settled: Reading | None = None
        if count:
            self.reading.extend(steps[:count], self._items, self._signs)
            self._settled = branch(self.reading)
        self.reading.extend(steps[count:], self._items, self._signs)

    def _begin(self) -> Reading:
        recorded = Recorded(self._engine.ledger)
        keys = Keys(self._scope, digest(self._caller.login, self._chained), self._engine.ledger)
        if self._chained:
            self.previous = recorded.named(keys.named(self._chained))
        if self.previous is None or self.previous.final not in recorded.values:
            return Reading(self._wire, keys, recorded)
        pending = Turn.of(recorded.values[self.previous.final])
        self._owed = pending.results
        return Reading(self._wire, keys, recorded, parts_of(self._wire, pending))

    def ready_for(self, terms: Terms) -> None:
        """Steps that a walk has changed cannot be walked again, so other terms start from the client's items."""
        fits = self._known is None or (self._known.walk is not None and self._known.walk.terms == terms)
        if self._walked or not fits:
            values = self.reading.recorded.values
            self._read(None)
            self.reading.recorded.values |= values

    def walk(self, plan: Plan, results: Results, prefix: dict[str, object]) -> Walk:
        self._walked = True
        if self._known and self._known.walk:
            walk = branch(self._known.walk)
        else:
            walk = Walk(self._wire, plan.terms, dict(self._owed))
            walk.sizes.add_prefix(chars_in(prefix))
        keys = self.reading.keys
        if self._settled:
            walk.advance(keys, len(self._settled.steps), plan, results)
            if plan.decides and not results.unreadable:
                walk.encode()
                index.of(walk.history)  # so that the next request goes on from it
                self.keep(branch(walk))
        walk.advance(keys, len(keys.steps), plan, results)
        return walk

    def keep(self, walk: Walk | None) -> None:
        if self._settled and not self._chained and self.reading.recorded.error is None:
            self._engine.memory.keep(self._whose, Checkpoint(self._settled, walk, self._generation))
