"""One request, made to continue what the provider saw last."""

import functools
import secrets
import time
from collections.abc import Collection

import msgspec

from headroom.ccr import coldness, our_tool, recent_bodies
from headroom.ccr.coldness import Coldness
from headroom.ccr.engine import Caller, Engine
from headroom.ccr.folds.choice import last_old_step
from headroom.ccr.folds.records import Fold
from headroom.ccr.folds.timing import FoldPlace, due_fold
from headroom.ccr.folds.window import unreported
from headroom.ccr.guard import Guard
from headroom.ccr.originals import Originals
from headroom.ccr.our_tool import Choice, Circumstances, Tool
from headroom.ccr.plan import InForce, Plan, Terms
from headroom.ccr.progress import Progress
from headroom.ccr.reading import knowing_its_shape
from headroom.ccr.recorder import Recorder, value_key
from headroom.ccr.refusals import Novelty, Refusals
from headroom.ccr.replies import NO_TOOL_EVER, NO_TOOL_YET, Reply
from headroom.ccr.results import Results
from headroom.ccr.rounds import Next, Rounds
from headroom.ccr.sizes import chars_in
from headroom.ccr.states import Standing, State, standing
from headroom.ccr.tool_injection import TOOL_NAME, definition
from headroom.ccr.walk import Walk
from headroom.jsontext import Json
from headroom.keys import digest
from headroom.providers.base import Wire
from headroom.proxy.history import Shown


class Conversation:
    """Reads the ledger to learn whether a request is to be rewritten. Every method may wait for the store.

    Then, unless `alone` gives a reason not to, call `rewrite`. Feed each reply to the splice of `start_rounds()`,
    and call `settle` when it has ended. The request's fields and lists are changed, but never a history item.

    `without` is for a second try, after the provider has refused the first. Raises LeaveAlone.
    """

    def __init__(
        self,
        engine: Engine,
        caller: Caller,
        wire: Wire,
        request: Json,
        now: float | None = None,
        without: Collection[Novelty] = (),
    ) -> None:
        self.engine = engine
        self.caller = caller
        self.wire = wire
        self.request = request
        self.now = time.time() if now is None else now
        self.token = secrets.token_hex(8)  # names this request
        self.hold = caller.hold  # why nothing new was shortened
        self.definition: Json | None = None  # of our tool, if the request declares it
        self.fresh: list[Shown] = []  # the results that were decided for this request
        self.new_fold: Fold | None = None  # the fold that is sent for the first time
        self.novelties: set[Novelty] = set()
        self.unreported = 0  # tokens to add to the usage that the client is shown
        with knowing_its_shape():
            self.client_items = list(wire.items(request))
            self.traits = wire.traits(request)
            self.model = str(request.get("model") or caller.model)
            self.cache_seconds = wire.cache_seconds(request, self.model) or engine.config.cache_minutes * 60
            self._prefix = wire.prefix(request)
            self.prefix = coldness.digests(self._prefix)
            # Such a reply is not ours to record: a Headroom in front of this one may share the ledger.
            self._not_ours = self.traits.untouchable
            if TOOL_NAME in wire.tool_names(request):
                self._not_ours = self._not_ours or f"the client declares {TOOL_NAME} itself"
        self._without = without
        self._refusals = Refusals(engine.ledger, caller.host, self.model, self.now)
        prompt = digest(caller.session, *self.prefix.values())
        self._signs = [digest(caller.credential, prompt), caller.credential, prompt]
        self._progress = Progress(engine, caller, wire, self.client_items, self.traits.previous_reply, self._signs)
        self.walk = Walk(wire, Terms())  # the history as it is forwarded, once it has been rewritten

        recorded = self._progress.reading.recorded
        newest = self._progress.previous if recorded.newest is None else recorded.replies[recorded.newest]
        self.state, self.alone = self._standing(newest)
        last = newest or Reply()
        self.id = last.conversation or self.token
        self.follows = last.token
        self.coldness = Coldness()
        if recorded.newest == self._progress.reading.last_turn:  # else the time of the last request is not known
            self.coldness = coldness.since(last, self.model, self.prefix, self.cache_seconds, self.now, engine)
        self._before = last if self.state is State.CONTINUED else Reply()
        self._made = self._begun_record()
        self._place: FoldPlace | None = None
        self.in_force: list[InForce] = []
        if self.alone:
            self._progress.keep(None)

    def _standing(self, newest: Reply | None) -> Standing:
        if self._not_ours:
            return Standing(State.LEFT_ALONE, self._not_ours)

        def can_join() -> bool:
            return our_tool.choose(Reply(), False, self._circumstances()) is Choice.DEFER

        chained = bool(self.traits.previous_reply)
        return standing(self._progress.reading, newest, chained, self.caller.barred, can_join)

    def _begun_record(self) -> Reply:
        """How this request is made. `rewrite` changes what differs from the request before."""
        before = self._before
        return Reply(
            alone=self.alone,
            tool=before.tool,
            deferred=before.deferred,
            offered=before.offered,
            unmended=before.unmended,
            joined=self.token if self.state is State.JOINED else before.joined,
            folds=before.folds,
            held=bool(self.caller.hold),
            conversation=self.id,
            model=self.model,
        )

    def _circumstances(self) -> Circumstances:
        return Circumstances(
            self.traits,
            self.model,
            self.wire.takes_late_tools(self.caller.betas),
            lambda: self._may_try(Novelty.LATE_TOOL),
            lambda: self.walk.sizes.tokens(self._shared_chars),
        )

    def _may_try(self, novelty: Novelty) -> bool:
        return novelty not in self._without and novelty not in self._refusals

    @functools.cached_property
    def _shared_chars(self) -> int:
        return chars_in(self.wire.shared_prefix(self.request))

    def _change(self, **fields: object) -> None:
        self._made = msgspec.structs.replace(self._made, **fields)

    def rewrite(self, expects_reply: bool = True) -> None:
        results = Results(self.engine, self.caller)
        self._choose_tool(expects_reply)
        reading = self._progress.reading
        if reading.at_users_turn or self.traits.clears:
            self._place = FoldPlace.of(self.engine.ledger, reading, self._made)
        if self._place and Novelty.FOLD not in self._without and (waiting := self._place.recorded()):
            self._take_up(waiting)
        self._walk_history(results, expects_reply)
        if self._place and expects_reply and self.new_fold is None and not (results.trouble or results.unreadable):
            self._make_fold(self._place, results)
        self.fresh = results.fresh
        self.hold = self.hold or results.trouble
        self._assemble()
        if expects_reply:
            self._note_request()

    def _choose_tool(self, expects_reply: bool) -> None:
        values = self._progress.reading.recorded.values
        match our_tool.choose(self._before, self._before.tool in values, self._circumstances()):
            case Choice.KEEP:
                self.definition = values[self._before.tool]
            case Choice.NEVER:
                self._change(tool=NO_TOOL_EVER)
            case Choice.WAIT:
                self._change(tool=NO_TOOL_YET, deferred=False)
            case Choice.DEFER if expects_reply:  # a token count gets no second try, so it is never the first
                self._give_tool(self.wire.deferred(definition(self.wire)), deferred=True)
            case Choice.DECLARE:
                self._give_tool(self._plain_tool())
                self._change(unmended=self._before.offered and self._progress.reading.signed)

    def _plain_tool(self) -> Json:
        return self.wire.placed(definition(self.wire), self.request)

    def _give_tool(self, tool: Json, deferred: bool = False) -> None:
        key = value_key(self.caller.owner, tool)
        self.definition = tool
        self._progress.reading.recorded.values[key] = tool
        self._change(tool=key, deferred=deferred, offered=False)

    def _take_up(self, fold: Fold) -> None:
        """Put in force the fold that is recorded for this place."""
        assert self._place
        if fold.tool and not self._made.has_tool and self.traits.has_tools:
            self._give_tool(fold.tool)
        if self._made.has_tool or not fold.stubs:
            self.new_fold = fold
            self._progress.reading.recorded.values[self._place.key] = fold.entry()
            self._change(folds=(*self._made.folds, self._place.key), unmended=False)

    def _make_fold(self, place: FoldPlace, results: Results) -> None:
        fold = due_fold(self, self.walk, place, lambda: self._may_try(Novelty.FOLD), self._plain_tool)
        if fold and (recorded := place.record(fold)):
            self._take_up(recorded)
            self._walk_history(results, expects_reply=True)

    def _walk_history(self, results: Results, expects_reply: bool) -> None:
        made = self._made
        declared = self.definition is not None
        terms = Terms(
            has_tool=made.has_tool,
            offers=declared and made.deferred,
            # A provider may refuse a history that calls an undeclared tool. Such a request has lost the cache anyway.
            restores=declared or not expects_reply or not made.has_tool,
            joined=made.joined,
            folds=made.folds,
        )
        self._progress.ready_for(terms)
        reading = self._progress.reading
        recorded = reading.recorded
        end = reading.next_position
        self.in_force = [
            InForce(Fold.of(recorded.values[key]), recorded.first_with.get(key, end))
            for key in made.folds
            if key in recorded.values
        ]
        not_offered = made.deferred and not made.offered
        plan = Plan(
            keys=reading.keys.results,
            terms=terms,
            model=self.model,
            request=self.request,
            folds=self.in_force,
            start=recorded.first_with.get(made.joined, end) - 1 if made.joined else 0,
            replies=recorded.replies,
            values=recorded.values,
            newest=end - 1,
            adopts=self.state is State.BEGUN,
            # A count that cannot have markers would decide for the real request, and worse than that one would.
            decides=expects_reply or (declared and not not_offered),
            can_retrieve=declared and not self.traits.no_retrieval and not (not_offered and self.traits.pinned),
            can_refer=not self.traits.clears,
            program_tools=self.traits.program_tools,
        )
        self.walk = self._progress.walk(plan, results, self._prefix)

    def _assemble(self) -> None:
        walk = self.walk
        if walk.owed:
            self.wire.unpin(self.request)
        walk.finish()
        self.wire.items(self.request)[:] = walk.items
        if self.definition:
            our_tool.declare(self.wire, self.request, self.definition, self._made.deferred)
        if self.settled_step >= 0:
            self.wire.add_breakpoint(self.request, walk.ends[self.settled_step] - 1, walk.breakpoints)
        if walk.terms.offers:
            self._change(offered=walk.offered)
            if walk.offered > self._before.offered or not self._before.deferred or self.model != self._before.model:
                self.novelties.add(Novelty.LATE_TOOL)
        if walk.put_away:
            self.unreported = unreported(walk.sizes, self.model, self.caller, self.now)
        if self.new_fold:
            self.novelties.add(Novelty.FOLD)
        if (previous := self._progress.previous) and previous.last_id:
            self.wire.continue_after(self.request, previous.last_id)

    def _note_request(self) -> None:
        entries: dict[str, Json] = {}
        if self.definition and self._made.tool != self._before.tool:
            entries[self._made.tool] = self.definition
        if not self.novelties:
            entries |= self._recorder.sent_note(self._made, self._before)
        if self.state is State.CONTINUED:
            entries |= self._recorder.blank_for_last_turn(self._begun_record())
        if entries:
            self.engine.ledger.record_or_defer(entries)

    def accepted(self) -> None:
        """The provider has begun to answer a request with novelties. Only now do later ones build on those."""
        self.engine.ledger.record_or_defer(self._recorder.sent_note(self._made, self._before))

    @functools.cached_property
    def _recorder(self) -> Recorder:
        return Recorder(self.engine.ledger, self.caller.owner, self._progress.reading, self._signs)

    def encoded(self) -> bytes:
        """The request as it now stands."""
        return recent_bodies.dumps(self.request, self.wire, self.walk.items, self.walk.encoded)

    def refused(self) -> None:
        """The provider refused this request, and took it without its novelties."""
        # Of the two, a fold is the likelier cause. If it was the late tool, that will show by itself next time.
        self._refusals.note(Novelty.FOLD if self.new_fold else Novelty.LATE_TOOL)
        if self.new_fold and self._place:
            self._place.revoke()

    @property
    def spliced(self) -> bool:
        """Whether the reply may hold something that the client must not see."""
        return not self.alone and not self.traits.no_splice

    @property
    def changed(self) -> bool:
        return bool(self.definition or self.walk.changed or self._progress.previous)

    @property
    def edited(self) -> bool:
        """Whether the history may differ, through us, from what the provider has cached. A fold is not counted."""
        has_past = self._progress.reading.last_turn is not None
        return self.state is State.RESET or (self.state is State.BEGUN and has_past and self.changed)

    @property
    def tool(self) -> Tool:
        if self.definition is None:
            return Tool.NONE
        if not self._made.deferred:
            return Tool.DECLARED
        return Tool.OFFERED if self._made.offered else Tool.DEFERRED

    @property
    def tool_waits(self) -> bool:
        return self._made.tool == NO_TOOL_YET

    @property
    def why_nothing_hidden(self) -> str:
        if self.tool_waits:
            return self.traits.no_hiding or "adding the retrieve tool would lose the cache, and does not pay yet"
        return self.traits.no_hiding

    @property
    def unmended(self) -> bool:
        """Whether an offered tool has had to be declared instead. That is an edit, which voids the reasoning so far."""
        return self._made.unmended

    @property
    def shared(self) -> int:
        """About how many of the provider's tokens the client asks to have cached for all its users."""
        return self.walk.sizes.of_prefix(self._shared_chars)

    @property
    def forfeited(self) -> int:
        return self.shared if self.tool is Tool.DECLARED else 0

    @property
    def cold(self) -> str:
        """Why the cache is gone: "pause", "model" or "prefix". Empty if it is not, as after a refresh."""
        return self.coldness.why

    @property
    def settled_step(self) -> int:
        """The step up to which the provider has the folded history cached, or is to cache it. Negative if none."""
        in_force = self.in_force
        if self.new_fold and not self.cold:
            in_force = in_force[:-1] or in_force
        return last_old_step(in_force[-1].before) if in_force else -1

    @property
    def folded_tokens(self) -> tuple[int, int]:
        """What folds keep out of this request: the client's results less their stubs, and reasoning."""
        sizes = self.walk.sizes
        return sizes.tokens(sizes.folded_chars), sizes.spared_reasoning - sizes.forgotten

    @property
    def folds(self) -> list[Fold]:
        return [each.fold for each in self.in_force]

    def start_rounds(self) -> Rounds:
        walk = self.walk
        ours = list(walk.ours) if self.spliced else []
        self._guard = Guard(ours, walk.theirs, unseen_history=self.spliced and self._progress.previous is not None)
        if walk.continues:
            self._recorder.continues(*walk.continues)
        tool_name = TOOL_NAME if self.spliced and self._made.has_tool else ""
        self._originals = Originals(self.engine, self.caller, walk)
        return Rounds(self.wire, self.request, tool_name, self._originals.text, self._guard, self._originals.media)

    def settle(self, rounds: Rounds) -> Next:
        """End a round, and record it before the provider or the client can act on it."""
        answered = len(rounds.answers)
        next_ = rounds.settle()
        for answer in rounds.answers[answered:]:
            self._guard.answered(answer.text if answer.hash else "")
            self._originals.learn_from(answer)
        self.engine.memory.note_active(self.id, self.now)
        if not self._not_ours:
            prefix = tuple(self.prefix.values())
            made = msgspec.structs.replace(self._made, token=self.token, at=self.now, prefix=prefix)
            self._recorder.record(rounds, made, self.traits.stored, self.walk.originals)
        return next_
