"""One request, made to continue what the provider saw last."""

from headroom.ccr.answers import GoneError
from headroom.ccr.engine import Caller, Engine
from headroom.ccr.guard import Guard
from headroom.ccr.identity import Keys
from headroom.ccr.recorder import Recorder
from headroom.ccr.replies import NO_TOOL_EVER, Recorded
from headroom.ccr.restore import parts_of, restore
from headroom.ccr.results import Results
from headroom.ccr.rounds import Next, Rounds, Turn
from headroom.ccr.tool_injection import TOOL_NAME, definition
from headroom.jsontext import Json, strings
from headroom.keys import digest
from headroom.providers.base import Step, Wire, read_steps
from headroom.proxy.history import History, Shown

_EARLIER = "it has been left alone since an earlier request, when "


class Conversation:
    """Reads the ledger to learn whether a request is to be rewritten. Every method may wait for the store.

    Then, unless `alone` gives a reason not to, call `rewrite`. Feed each reply to the splice of `start_rounds()`,
    and call `settle` when it has ended.
    """

    def __init__(self, engine: Engine, caller: Caller, wire: Wire, request: Json) -> None:
        self._engine, self._caller, self.wire, self.request = engine, caller, wire, request
        self.traits = wire.traits(request)
        self.shown: list[Shown] = []
        self.fresh: list[Shown] = []
        self.definition: Json | None = None  # of our tool, if the request declares it
        self.restored: list[Json] = []  # earlier hidden rounds, and our results in earlier mixed turns
        self.hold = caller.hold  # why nothing new was shortened
        self._recorded = Recorded(engine.ledger)
        self._answers: list[Json] = []  # our results in earlier hidden rounds

        scope = digest(caller.owner, wire.name)
        chained = self.traits.previous_reply
        self._previous = self._recorded.named(Keys((), scope).named(chained)) if chained else None
        self._pending = self._turn(self._previous.final) if self._previous else None
        self._steps = read_steps(wire, wire.items(request), parts_of(wire, self._pending) if self._pending else ())
        self._keys = Keys(self._steps, scope, origin=digest(caller.login, chained))
        self._recorder = Recorder(engine.ledger, caller.owner, self._steps, self._keys)
        self._recorded.find(self._steps, self._keys)
        replies = self._recorded.replies
        self._newest = replies[max(replies)] if replies else self._previous
        # Such a reply is not ours to record: a Headroom in front of this one may share the ledger.
        declared = TOOL_NAME in wire.tool_names(request)
        self._foreign = self.traits.untouchable or (f"the client declares {TOOL_NAME} itself" if declared else "")
        self.adopts = self._newest is None
        self.resets = self._recorded.error is not None and not self._knows_last_reply()
        self.alone = self._reason_to_leave_alone()
        self._tool = self._newest.tool if self._newest and not self.alone else ""

    def _knows_last_reply(self) -> bool:
        turns = [position for position, step in enumerate(self._steps) if step.from_model]
        return turns[-1] in self._recorded.replies if turns else self._previous is not None

    def _reason_to_leave_alone(self) -> str:
        if self._foreign:
            return self._foreign
        if self.resets:
            return f"the store cannot be read, which resets the conversation ({self._recorded.error})"
        if self._newest:
            earlier = self._newest.alone
            return earlier and (self._caller.barred or _EARLIER + earlier.removeprefix(_EARLIER))
        if self._caller.barred:
            return self._caller.barred
        if self.traits.previous_reply:
            return "the provider holds a history that Headroom has no record of"
        if any(part.signed for step in self._steps for part in step.parts):
            return "it holds signed reasoning that Headroom has no record of, and an edit would void that"
        return ""

    @property
    def spliced(self) -> bool:
        """Whether the reply may hold something that the client must not see."""
        return not self.alone and not self.traits.no_splice

    @property
    def changed(self) -> bool:
        return bool(self.definition or self.restored or self._previous) or any(
            each.decision.text is not None for each in self.shown
        )

    def rewrite(self, size: int, expects_reply: bool = True) -> None:
        """`size` is about how many tokens the request has."""
        declared = self._declare_tool()
        # A provider may refuse a history that calls an undeclared tool. Such a request has lost the cache anyway.
        restored = self._restore_turns() if declared or not expects_reply or not self._has_tool else {}
        history = History(
            can_retrieve=declared and not self.traits.no_retrieval, can_refer=not self.traits.clears, size=size
        )
        results = Results(self._engine, self._caller, history, has_tool=self._has_tool)
        results.program_tools = self.traits.program_tools
        # A count without tools would decide for the real request, and worse than that one would.
        results.rewrite(self._steps, self._keys.all_results(), self._undecided() if expects_reply or declared else ())
        self.shown, self.fresh, self.hold = results.shown, results.fresh, self.hold or results.trouble

        items: list[Json] = []
        owed = self._pending.results if self._pending else {}
        for position, step in enumerate([*self._steps, Step(from_model=False, items=[])]):
            step_items, next_owed = restored.get(position, (list(step.items), {}))
            if owed:
                self.wire.add_results(step_items, owed)
                self.restored += owed.values()
            items += step_items
            owed = next_owed
        self.wire.items(self.request)[:] = items
        if self._previous and self._previous.last_id:
            self.wire.continue_after(self.request, self._previous.last_id)

    @property
    def _has_tool(self) -> bool:
        return self._tool not in ("", NO_TOOL_EVER)

    def _declare_tool(self) -> bool:
        if not self.traits.has_tools:
            return False
        if self.traits.no_splice or self._tool == NO_TOOL_EVER:
            self._tool = self._tool or NO_TOOL_EVER
            return False
        if (tool := self._recorded.values.get(self._tool)) is None:
            tool = definition(self.wire)
            self._tool = self._recorder.keep(tool)
        twins = [name for name in self.wire.tool_names(self.request) if name.endswith(TOOL_NAME)]
        self.wire.declare(self.request, tool)
        for name in twins:  # from Headroom's MCP server
            self.wire.undeclare(self.request, name)
        self.definition = tool
        return True

    def _undecided(self) -> set[int]:
        """The steps in which a result that has no entry has never been forwarded in its present form."""
        if self.adopts:
            return set(range(len(self._steps)))
        newest = [position for position, step in enumerate(self._steps) if not step.from_model][-1:]
        # Each result before a reply that we relayed has an entry, unless the client has since changed its text.
        return {*newest} | {n - 1 for n, reply in self._recorded.replies.items() if not reply.alone}

    def _restore_turns(self) -> dict[int, tuple[list[Json], dict[int, Json]]]:
        restored = {}
        has_reasoning = False  # a client that strips reasoning strips all that it has
        for position, step in enumerate(self._steps):
            has_reasoning = has_reasoning or any(part.kind == "reasoning" for part in step.parts)
            reply = self._recorded.replies.get(position)
            if reply is None or not (reply.rounds or reply.final):
                continue
            rounds, final = [turn for key in reply.rounds if (turn := self._turn(key))], self._turn(reply.final)
            if rounds or (final and final.results):
                own = restore(self.wire, self.request, step, rounds, final, has_reasoning)
                restored[position] = [*own.hidden, *own.last], own.owed
                self.restored += own.hidden
                self._answers += (*(each for turn in rounds for each in turn.results.values()), *own.owed.values())
                if step is self._steps[-1]:
                    self._recorder.continues(reply.rounds, own.last)
        return restored

    def _turn(self, key: str) -> Turn | None:
        return Turn.of(self._recorded.values[key]) if key in self._recorded.values else None

    def start_rounds(self) -> Rounds:
        views = [each.decision.text for each in self.shown if each.decision.text is not None and self.spliced]
        theirs = [*(each.result.text for each in self.shown), *(text for step in self._steps for text in step.prompts)]
        self._guard = Guard(views, theirs, unseen_history=self.spliced and self._previous is not None)
        for text in strings(self._answers):
            self._guard.answered(text)
        tool_name = TOOL_NAME if self.spliced and self._has_tool else ""
        return Rounds(self.wire, self.request, tool_name, self._original, self._guard)

    def _original(self, hash_: str) -> str | None:
        for shown in self.shown:
            if shown.decision.hash == hash_:
                return shown.result.text
        original = self._engine.original(self._caller, hash_)
        if original is None and self._engine.was_granted(self._caller, hash_):
            raise GoneError(hash_)
        return original

    def settle(self, rounds: Rounds) -> Next:
        """End a round, and record it before the provider or the client can act on it."""
        answered = len(rounds.answers)
        next_ = rounds.settle()
        for answer in rounds.answers[answered:]:
            self._guard.answered(answer.text if answer.hash else "")
            if shown := next((each for each in self.shown if each.decision.hash == answer.hash), None):
                self._engine.pipeline.retrieved(shown, answer.query)
        if not self._foreign:
            self._recorder.record(rounds, self.alone, self._tool, self.traits.stored)
        return next_
