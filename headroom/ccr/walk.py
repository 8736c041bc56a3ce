"""The one walk from the client's history to the provider's.

It takes a step at a time. In a turn of the model it puts back any hidden rounds, and leaves out reasoning that a fold
has made void. In a turn of the client it gives each result its stub or its view. A deferred tool is offered after the
first step that needs it, a place that follows from the history alone and so never moves.

What a step becomes depends only on the steps before it and on the plan's terms. So the next request can go on from a
copy of the walk, and only a change of terms, such as a new fold, starts it over.
"""

import json
from collections.abc import Sequence

from headroom import jsontext
from headroom.ccr.folds import sealed
from headroom.ccr.folds.records import Carried, Fold, Original
from headroom.ccr.guard import own_marks
from headroom.ccr.identity import Keys
from headroom.ccr.plan import Plan, Terms
from headroom.ccr.replies import Reply
from headroom.ccr.restore import Restored, restore
from headroom.ccr.results import WHOLE, Results, decision_of
from headroom.ccr.sizes import Sizes, chars_in
from headroom.ccr.tool_injection import TOOL_NAME
from headroom.jsontext import Json
from headroom.providers.base import Output, Result, Step, Wire, read_steps
from headroom.proxy.history import Decision, History, Shown, ToolResult
from headroom.text import clients, notes, wrappers
from headroom.text.clients import ToolCall

_NO_WORDS = "(interrupted)"  # for a turn that was reasoning alone: the turns around it may not meet


class Walk:
    def __init__(self, wire: Wire, terms: Terms, owed: dict[int, Json] | None = None) -> None:
        """`owed` are our results for a turn that only the server holds."""
        self.wire = wire
        self.terms = terms
        self.position = 0
        self.items: list[Json] = []  # as forwarded
        self.encoded: list[bytes] = []  # those of the items that have been spelled out
        self.origins: list[int] = []  # for each, the index of the client's item that it stands for
        self.ends: list[int] = []  # for each step, how many items there are after it
        self.breakpoints = 0
        self.history = History()
        self.sizes = Sizes()
        self.shown: list[Shown] = []
        self.folded: list[Shown] = []  # with the views that they had
        self.carried: list[Carried] = []  # the results that are not folded
        self.put_away: dict[str, Carried] = {}  # those that are, by hash
        self.originals: dict[str, Original] = {}  # and their originals
        self.restored: list[Json] = []  # hidden rounds, and our results in mixed turns
        self.ours: list[str] = []  # texts that we wrote for the model
        self.theirs: list[str] = []  # texts from the client
        self.view_totals = (0, 0, 0)  # how many, and their tokens before and after
        self.saved_by_folded_views = 0  # tokens
        self.changed = False
        self.refers = False  # some view points at another place
        self.offered = False
        self.continues: tuple[tuple[str, ...], list[Json]] | None = None  # if the last step was spliced: how
        self.owed = owed or {}
        self._needs_offer = False
        self._has_reasoning = False
        self._client_items = 0
        self._standing: set[str] = set()
        self._calls: dict[str, tuple[ToolCall, ...]] = {}
        self._reads: dict[str, Carried] = {}  # the last result of each call, by its name and arguments

    def advance(self, keys: Keys, end: int, plan: Plan, results: Results) -> None:
        """Take the steps before position `end`."""
        positions = range(self.position, end)
        results.look_up([key for position in positions for key in plan.keys(position)])
        known = len(self.shown)
        for self.position in positions:
            step = keys.steps[self.position]
            items = self._models_turn(step, plan) if step.from_model else self._clients_turn(step, keys, plan, results)
            self._append(items, len(step.items))
            self.ends.append(len(self.items))
            self.sizes.end_step()
        self.position = max(self.position, end)
        results.refill(self.shown[known:])

    def encode(self) -> None:
        self.encoded += map(jsontext.encode, self.items[len(self.encoded) :])

    def finish(self) -> None:
        if self.owed:
            self._append(self._with_owed([]), 0)
        if not self.items or not self.wire.from_model(self.items[-1]):
            self._offer()

    def _append(self, items: list[Json], replaced: int) -> None:
        first = self._client_items
        self._client_items += replaced
        self.items += items
        self.breakpoints += self.wire.breakpoints_in(items)
        self.origins += [min(first + index, self._client_items - 1) for index in range(len(items))]

    def _offer(self) -> None:
        if self.terms.offers and self._needs_offer and not self.offered:
            self.offered = True
            self._append([self.wire.offer(TOOL_NAME)], 0)

    def _models_turn(self, step: Step, plan: Plan) -> list[Json]:
        folds = plan.folds_over(self.position)
        reasons = any(part.kind == "reasoning" for part in step.parts)
        # A client may leave out another model's reasoning, and send it again later. The fold has voided that too.
        bound = (self.wire.binds(part, plan.model) for part in step.parts if part.kind == "reasoning")
        void = bool(folds) and (any(fold.drops_reasoning for fold in folds) or any(bound))
        self._has_reasoning |= reasons or any(part.signed for part in step.parts)
        self.continues = None
        items = step.items
        reply = plan.reply_at(self.position)
        if own := self._restored(step, reply, plan, self._has_reasoning and not void):
            self.owed = jsontext.copy(own.owed)
            hidden = jsontext.copy(own.hidden)
            self._take_answers(hidden, self.position, folds)
            self.restored += hidden
            self._needs_offer |= bool(reply and reply.offered)
            self.changed = True
            items = [*hidden, *own.last]
        elif void and reasons:
            items = self.wire.without_reasoning(items, plan.request)
            items = items or self.wire.turn([self.wire.text(_NO_WORDS)], plan.request)
        self._offer()
        if step.compacts:  # the provider forgets the offer with all else
            self.offered = self._needs_offer = False

        known = len(self.history.entries)
        self.history.enter(step)
        for call in self.history.entries[known:]:
            assert isinstance(call, ToolCall)
            self._calls[call.id] = (*self._calls.get(call.id, ()), call)
        self.sizes.add_reply(self.position, step, plan.replies.get(self.position), keeps_reasoning=not void)
        return items

    def _restored(self, step: Step, reply: Reply | None, plan: Plan, with_reasoning: bool) -> Restored | None:
        if reply is None or not self.terms.restores or not (reply.rounds or reply.final):
            return None
        keys = [key for key in (*reply.rounds, reply.final) if key in plan.values]
        turns = {key: turn for key in keys if (turn := sealed.turn_of(plan.values[key], self.wire, self.originals))}
        rounds = [turns[key] for key in reply.rounds if key in turns]
        final = turns.get(reply.final)
        if not rounds and not (final and final.results):
            return None
        own = restore(self.wire, plan.request, step, rounds, final, with_reasoning)
        self.continues = reply.rounds, own.last
        return own

    def _take_answers(self, items: list[Json], position: int, folds: Sequence[Fold]) -> None:
        """Note our own results in these items, and fold those that are due."""
        for result in (result for step in read_steps(self.wire, items) for result in step.results):
            original = Original.of(result)
            carried = Carried(position, ToolCall(result.call_id, TOOL_NAME, {}), original, ours=True)
            if not self._fold(carried, result, folds):
                carried.chars = len(original.text) + chars_in(original.media)
                self.carried.append(carried)
                self.ours += own_marks(original.text)
                self.sizes.spared_chars -= carried.chars

    def _with_owed(self, items: list[Json], folds: Sequence[Fold] = ()) -> list[Json]:
        if self.owed:
            alone: list[Json] = []
            self.wire.add_results(alone, self.owed)
            self._take_answers(alone, self.position, folds)
            self.wire.add_results(items, self.owed)
            self.restored += self.owed.values()
            self.changed = True
            self.owed = {}
        return items

    def _clients_turn(self, step: Step, keys: Keys, plan: Plan, results: Results) -> list[Json]:
        folds = plan.folds_over(self.position)
        self.continues = None
        self.theirs += step.prompts
        self.sizes.add(sum(map(len, step.prompts)))
        entered = iter(zip(plan.keys(self.position), self.history.enter(step), strict=True))
        for result in step.results:
            texts = [(key, *pair) for _, (key, pair) in zip(result.outputs, entered, strict=False)]
            self._take_result(result, texts, keys, plan, results)
        return self._with_owed(list(step.items), folds)

    def _take_result(
        self, result: Result, texts: list[tuple[str, Output, ToolResult]], keys: Keys, plan: Plan, results: Results
    ) -> None:
        call = self.history.call_of(result)
        reply = plan.replies.get(self.position + 1)
        for_program = _for_program(result, plan)
        carried = Carried(self.position, call, Original.of(result))
        carried.fixed = for_program or result.opaque or bool(reply and reply.held)
        own_chars = len(carried.original.text) + chars_in(result.media)
        undecided = plan.is_undecided(self.position) and not for_program
        if results.unreadable:  # older results may have entries that cannot be read just now
            undecided = undecided and self.position == plan.newest
        if len(texts) == 1 and self.position >= plan.start:
            key, output, each = texts[0]
            each.text = self._as_meant(carried, key, output, undecided, results)
            if output.name and notes.was_cut_later(output.text) and (whole := results.original(key)):
                carried.original = Original(whole, result.media)  # a stub stands for all of it, before and after
        self.theirs += [each.text for _, _, each in texts]
        if clients.only_reads(call.name):
            self._reads[_signature(call)] = carried.rests_on or carried

        folds = plan.folds_over(self.position)
        if stub := self._fold(carried, result, folds):
            views = [Shown(key, each, decision_of(results.entries.get(key, {}))) for key, _, each in texts]
            self.folded += views
            self.saved_by_folded_views += sum(
                each.decision.tokens_before - each.decision.tokens_after for each in views
            )
            self.sizes.folded_chars += sum(len(each.text) for each in views) + chars_in(result.media) - len(stub)
            self.sizes.spared_chars += own_chars
            return
        # Each text is stored by itself, so a retrieval would give it back without a wrapper that stands in the others.
        may_hide = not (undecided and len(texts) > 1 and wrappers.spans([each.text for _, _, each in texts]))
        shown = []
        for key, output, each in texts:
            alias = keys.by_opening(output, self.position) if undecided else None
            shown.append(self._view(key, output, each, alias, may_hide, plan, results))
        carried.shown = tuple(shown)
        carried.chars = sum(len(each.text) for each in shown) + chars_in(result.media)
        self.carried.append(carried)
        self.sizes.add(carried.chars)
        self.sizes.spared_chars += own_chars - carried.chars

    def _as_meant(self, carried: Carried, key: str, output: Output, undecided: bool, results: Results) -> str:
        """A result's text, or that of the folded read to which the client's note points."""
        if notes.says_unchanged(output.text):
            carried.rests_on = self._reads.get(_signature(carried.call))
            read = carried.rests_on.original.hash if carried.rests_on else ""
            if undecided and key not in results.entries and read in self.originals:
                results.note(key, {"unfolds": read})
        unfolded = self.originals.get(results.entries.get(key, {}).get("unfolds", ""))
        if unfolded is None or not unfolded.text:
            return output.text
        carried.original = Original(unfolded.text)
        carried.rests_on = None
        output.replace(unfolded.text)
        return unfolded.text

    def _fold(self, carried: Carried, result: Result, folds: Sequence[Fold]) -> str:
        """Returns the stub, if the result is folded."""
        fold = next((fold for fold in folds if fold.stubs and carried.key in fold.stubs), None)
        if fold is None:
            return ""
        original = carried.original
        stub = fold.stubs[carried.key]
        self.ours.append(stub)
        if ending := fold.endings.get(carried.key):
            stub += original.text[-ending:]
        self.wire.fold(result, stub)
        self.put_away[original.hash] = carried
        self.originals[original.hash] = original
        self.sizes.add(len(stub))
        self.sizes.spared_chars -= len(stub)
        self.changed = self._needs_offer = True
        return stub

    def _view(
        self,
        key: str,
        output: Output,
        result: ToolResult,
        alias: str | None,
        may_hide: bool,
        plan: Plan,
        results: Results,
    ) -> Shown:
        has_tool = plan.had_tool(self.position)
        may_refer = not any(fold.writes_out for fold in plan.folds_over(self.position))

        def holds(decision: Decision) -> bool:
            if decision.refers_to and not may_refer:
                return False
            return (has_tool or not decision.hash) and all(map(self._stands, decision.refers_to))

        self.history.can_retrieve = plan.can_retrieve and has_tool and may_hide
        self.history.can_refer = plan.can_refer and may_refer
        self.history.size = self.sizes.prompt + self.sizes.tokens(len(result.text))
        if self.position < plan.start:
            shown = Shown(key, result, WHOLE)
        else:
            shown = results.form(key, result, self.history, holds, alias)
        if shown.decision.text is not None:
            output.replace(shown.decision.text)
            self.ours.append(shown.decision.text)
            count, before, after = self.view_totals
            self.view_totals = count + 1, before + shown.decision.tokens_before, after + shown.decision.tokens_after
            self.changed = True
            self.refers |= bool(shown.decision.refers_to)
            self._needs_offer |= bool(shown.decision.hash)
        self.shown.append(shown)
        self._standing.add(shown.key)
        self.history.entries.append(shown)
        return shown

    def _stands(self, key: str) -> bool:
        return key in self._standing or any(call.key == key for call in self._calls.get(key.rpartition(" ")[0], ()))


def _for_program(result: Result, plan: Plan) -> bool:
    call = result.call
    if call is not None and (call.for_program or call.name in plan.program_tools):
        return True
    return any(output.for_program for output in result.outputs)


def _signature(call: ToolCall) -> str:
    """The same for two reads of the same lines."""
    asked = {name: value for name, value in call.input.items() if name != "offset" or value not in (0, 1)}
    return json.dumps([call.name, asked], sort_keys=True, default=str)
