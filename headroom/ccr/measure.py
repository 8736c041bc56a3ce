"""Makes a request's journal record: what its prompt held, and what Headroom took out and put in. Needs no mitmproxy.

A request goes on from the totals of the one that it follows, so only its newest turn is looked at. The whole history
is weighed again only where it has changed, or where that earlier request is not known.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace

from headroom import jsontext, tokens
from headroom.cache.journal import Cut, Folded, Held, Record, Shortened
from headroom.ccr import contents
from headroom.ccr.conversation import Conversation
from headroom.ccr.our_tool import Tool
from headroom.jsontext import Json
from headroom.providers.base import Step, read_steps
from headroom.proxy.history import Shown
from headroom.usage import Usage

NO_RESULTS = "it holds no tool results"
NOTHING_TO_CUT = "its tool results were short, excluded, or had nothing that is safe to leave out"

_REMEMBERED = 2_000  # requests
_SHORTEST_LIFETIME_S = 300
_CACHE_STEP = 1_024  # tokens; providers cache in steps, so a shortfall below this is no miss
_SURELY_LESS = 0.75  # of a size that is an estimate
_ID_CHARS = 12

# The model's tokenizer is compared with o200k_base on new results, by how much they make the prompt grow.
_FRAMING = 40  # tokens that a turn has beside its texts, about
_LEAST_SAMPLE = 400  # in less, that guess would weigh too much
_ENOUGH_SAMPLES = 50_000
_SCALES = (0.7, 2.5)  # anything else has another cause, such as an image

type Kind = tuple[str, str]  # a tool and an interceptor


class _Totals(Struct):
    """A conversation as one request left it. It keeps no text alive."""

    record: Record
    usage: Usage = Usage()  # of the last round
    held: dict[str, float] = {}  # that round's prompt, by the fields of `Held`
    results: int = 0
    removed: dict[Kind, int] = {}
    restored: int = 0  # how many items of hidden rounds, and their size in o200k_base
    restored_tokens: int = 0
    sampled: int = 0  # tokens of o200k_base, and what the provider counted for them
    counted: int = 0
    shared: int = 0  # tokens that the provider had cached when it had nothing of this conversation
    tool: Tool = Tool.NONE
    definition: Json | None = None  # of our tool, and its size in o200k_base
    definition_tokens: int = 0
    refreshed: bool = False


class Meter:
    """Give it each request in the order in which their replies ended, from one thread."""

    def __init__(self) -> None:
        self._totals: LRUCache[str, _Totals] = LRUCache(_REMEMBERED)  # by a request's token
        self._scales: LRUCache[str, float] = LRUCache(_REMEMBERED)  # by model

    def fill(
        self, record: Record, conversation: Conversation, sent: int | None = None, scale: float | None = None
    ) -> None:
        """Complete a record that has its time, caller and rounds.

        `sent` is how many items the history had before hidden rounds extended it. `scale` is the model's tokens for
        one of o200k_base, where that is not to be learnt from the usage.
        """
        items = conversation.wire.items(conversation.request)[:sent]
        newest = contents.newest_items(conversation.wire, items)
        steps = read_steps(conversation.wire, newest)
        before = self._totals.get(conversation.follows)
        totals = replace(before, record=record, refreshed=False) if before else _Totals(record)
        usage = record.rounds[0] if record.rounds else Usage()
        # A prompt that has shrunk has lost something of its history.
        grew = before is not None and usage.prompt >= before.usage.prompt and not conversation.new_fold
        unchanged = before if grew and conversation.cold not in ("model", "prefix") else None

        _name(record, conversation, before, steps)
        record.scale = scale or self._learn_scale(totals, conversation, unchanged, newest)
        _count_views(totals, conversation, unchanged, new_results(conversation, steps))
        _count_additions(totals, conversation, unchanged, newest)
        _count_folds(record, conversation)
        if usage.prompt:
            _divide_prompt(totals, conversation, before, unchanged, items[: len(items) - len(newest)], steps)
            _judge_cache(totals, conversation, before, unchanged, steps)
        if not record.cuts and not record.freed:
            record.reason = record.reason or _why_nothing(conversation)
        if record.rounds:
            self._totals[conversation.token] = totals

    def refreshed(self, token: str, usage: Usage, time: float) -> Record:
        """The record of a refresh, which sent the request with this token again."""
        totals = self._totals.get(token) or _Totals(Record(time=time))
        totals.refreshed |= usage.cache_read > 0
        names = ("pid", "client", "host", "model", "session", "conversation", "kind", "project", "lifetime")
        same = {name: getattr(totals.record, name) for name in names}
        return Record(time=time, status=200, refresh=True, rounds=[usage], **same)

    def _learn_scale(
        self, totals: _Totals, conversation: Conversation, unchanged: _Totals | None, newest: list[Json]
    ) -> float:
        record = totals.record
        totals.tool = conversation.tool
        # Within a turn of calls, a prompt grows by the last reply and its results, unless our tool has just joined it.
        telling = unchanged and unchanged.usage.prompt and record.called and unchanged.tool is totals.tool
        counted = 0
        if unchanged and telling and record.rounds:
            counted = record.rounds[0].prompt - unchanged.usage.prompt - unchanged.usage.output - _FRAMING
        if counted >= _SCALES[0] * _LEAST_SAMPLE and totals.sampled < _ENOUGH_SAMPLES:
            answers = contents.after_the_model(conversation.wire, newest)
            sampled = sum(map(tokens.rough, contents.texts(answers)))
            if sampled >= _LEAST_SAMPLE and _SCALES[0] <= counted / sampled <= _SCALES[1]:
                totals.sampled += sampled
                totals.counted += counted
        if totals.sampled:
            self._scales[record.model] = round(totals.counted / totals.sampled, 2)
        return self._scales.get(record.model, 1.0)


def shortened(results: Iterable[Shown]) -> list[Shortened]:
    return [
        Shortened(
            each.key,
            each.decision.hash or "",
            *_kind(each),
            each.decision.tokens_before,
            each.decision.tokens_after,
            contents.name_of(each.result.call),
        )
        for each in results
        if each.decision.text is not None
    ]


def new_results(conversation: Conversation, newest: Sequence[Step]) -> list[Shown]:
    """By position, and not by when a result was decided: a token count or a failed try may have come first."""
    if not newest or newest[-1].from_model:
        return []
    count = len(newest[-1].outputs) - len(_restored_in(newest[-1].items, conversation.walk.restored))
    return conversation.walk.shown[-count:] if count > 0 else []


def _name(record: Record, conversation: Conversation, before: _Totals | None, newest: list[Step]) -> None:
    wire = conversation.wire
    record.login = bool(conversation.caller.login)
    if not record.session:
        record.conversation = conversation.id[:_ID_CHARS]
    if not record.project:
        record.project = before.record.project if before else contents.project_of(wire, conversation.request)
    if conversation.traits.has_tools:
        record.toolset = conversation.prefix["tools"][:_ID_CHARS]
        # Each day's file can be read by itself.
        known = before and before.record.toolset == record.toolset and _same_day(before.record, record)
        if not known:
            record.tools = contents.tool_sizes(wire, conversation.request)
    steps = newest if before else read_steps(wire, wire.items(conversation.request))
    parts = (part for step in steps for part in step.parts)
    record.called = sorted({contents.server_or_tool(part.name) for part in parts if part.kind == "call"})


def _kind(shown: Shown) -> Kind:
    return shown.result.call.name, " + ".join(shown.decision.interceptors)


def _removed(results: Iterable[Shown]) -> defaultdict[Kind, int]:
    removed: defaultdict[Kind, int] = defaultdict(int)
    for each in results:
        if each.decision.text is not None:
            removed[_kind(each)] += each.decision.tokens_before - each.decision.tokens_after
    return removed


def _restored_in(items: Sequence[Json], restored: Sequence[Json]) -> list[Json]:
    """Those of our items that are among these items, or are a block of one."""
    if not restored:
        return []
    lists = [items, *(value for item in items for value in item.values() if isinstance(value, list))]
    known = {id(each) for members in lists for each in members}
    return [item for item in restored if id(item) in known]


def _count_views(totals: _Totals, conversation: Conversation, unchanged: _Totals | None, new: list[Shown]) -> None:
    totals.results = len(conversation.walk.shown)
    on_server = bool(conversation.traits.previous_reply)
    # A client that clears an old result causes a miss.
    missed = unchanged and any(usage.cache_read < unchanged.usage.cache_read for usage in totals.record.rounds[:1])
    if unchanged and (on_server or (unchanged.results + len(new) == totals.results and not missed)):
        old = unchanged.removed
    else:  # a fold frees what the view had left, so the view's saving goes on
        old = _removed([*conversation.walk.folded, *conversation.walk.shown[: totals.results - len(new)]])
    added = _removed(new)
    totals.record.cuts = [Cut(*kind, old.get(kind, 0), added.get(kind, 0)) for kind in {**old, **added}]
    totals.removed = {(cut.tool, cut.interceptor): cut.old + cut.new for cut in totals.record.cuts}
    totals.record.shortened = shortened({each.key: each for each in (*conversation.fresh, *new)}.values())


def _count_additions(
    totals: _Totals, conversation: Conversation, unchanged: _Totals | None, newest: list[Json]
) -> None:
    record = totals.record
    if conversation.tool in (Tool.DECLARED, Tool.OFFERED):
        if conversation.definition != totals.definition:
            totals.definition = conversation.definition
            totals.definition_tokens = tokens.estimate_recurring(jsontext.dumps(conversation.definition))
        record.definition = round(totals.definition_tokens * record.scale)
    if not unchanged or totals.restored > len(conversation.walk.restored):
        totals.restored = 0
        totals.restored_tokens = 0
    added = conversation.walk.restored[totals.restored :]
    totals.restored += len(added)
    totals.restored_tokens += _size(added)
    record.owed = round(_size(_restored_in(newest, added)) * record.scale) if added else 0
    record.carried = round(totals.restored_tokens * record.scale) - record.owed


def _size(items: Sequence[Json]) -> int:
    return sum(map(tokens.estimate_recurring, contents.texts(items)))


def _count_folds(record: Record, conversation: Conversation) -> None:
    if fold := conversation.new_fold:
        record.fold = Folded(fold.why, fold.results, fold.freed, fold.reasoning)
    if conversation.folds:
        record.freed, record.dropped = conversation.folded_tokens


def _divide_prompt(
    totals: _Totals,
    conversation: Conversation,
    before: _Totals | None,
    unchanged: _Totals | None,
    older: list[Json],
    newest: list[Step],
) -> None:
    """Share the provider's count of the prompt among its parts, by their estimated sizes."""
    record = totals.record
    prompt = record.rounds[0].prompt
    added = contents.weigh(newest, record.scale)
    if unchanged and unchanged.held:
        record.newest = prompt - unchanged.usage.prompt
        held = unchanged.held
    else:
        held = contents.weigh(read_steps(conversation.wire, older), record.scale)
        record.newest = min(prompt, round(sum(added.values())))
        rest = prompt - record.newest
        if before and before.held and conversation.cold != "prefix":
            prefix = min(rest, before.held["prefix"])
        else:
            size = conversation.walk.sizes.prefix
            prefix = rest * (size + 1) / (size + 1 + sum(held.values()))
        held = {"prefix": prefix, **_shares(rest - prefix, held)}
    record.held = Held(**{name: round(size) for name, size in held.items()})

    totals.usage = record.rounds[-1]
    added = _shares(record.newest, added)
    added["results"] += max(0, totals.usage.prompt - prompt)  # our answers in hidden rounds
    totals.held = {name: size + added.get(name, 0) for name, size in held.items()}


def _shares(total: float, sizes: dict[str, float]) -> dict[str, float]:
    if not (whole := sum(sizes.values())):
        return sizes | {"messages": total}
    return {name: total * size / whole for name, size in sizes.items()}


def _judge_cache(
    totals: _Totals, conversation: Conversation, before: _Totals | None, unchanged: _Totals | None, newest: list[Step]
) -> None:
    record = totals.record
    usage = record.rounds[0]
    record.lifetime = conversation.cache_seconds
    record.pause = round(conversation.coldness.pause or 0)
    record.edited = conversation.edited
    record.forfeited = min(conversation.forfeited, round(totals.held["prefix"]))
    if before and before.refreshed and record.time - before.record.time > record.lifetime:
        record.pause = round(record.time - before.record.time)
        # The client may have come back after the last refresh had run out.
        outlasted = conversation.cold == "pause" and usage.cache_read > totals.held["prefix"]
        record.kept_warm = not conversation.cold or outlasted
        record.shared = totals.shared

    missed = usage.prompt - usage.cache_read - record.newest
    # What stood after the last breakpoint was never cached.
    unmarked = unchanged.usage.input if unchanged and unchanged.usage.cache_write else 0
    if not any(step.from_model for step in newest) and not conversation.traits.previous_reply:
        record.cold = "start"
    elif usage.cache_read and missed <= max(_CACHE_STEP, unmarked):
        record.newest += max(0, missed)
    else:
        record.cold = _why_cold(record, conversation, shrank=bool(before and not unchanged))
    if not before or record.cold in ("pause", "model"):
        totals.shared = min(usage.cache_read, round(totals.held["prefix"]))


def _why_cold(record: Record, conversation: Conversation, shrank: bool) -> str:
    if conversation.cold == "prefix":
        return "tools" if "tools" in conversation.coldness.changed else "system"
    if conversation.cold:
        return conversation.cold
    if record.kept_warm and record.fold:  # it would have expired without us
        return "pause"
    if record.fold and _lost_its_prompt(record, conversation):
        return "other"
    if record.edited or record.fold:
        return ""
    if not record.lifetime and record.pause > _SHORTEST_LIFETIME_S:
        return "pause"
    return "history" if shrank else ""


def _lost_its_prompt(record: Record, conversation: Conversation) -> bool:
    """A client that marks a shared prefix also marks its own prompt after it, and no fold touches that."""
    prefix = record.held.prefix if record.held else 0
    return conversation.shared > 0 and 0 < record.rounds[0].cache_read < _SURELY_LESS * prefix


def _why_nothing(conversation: Conversation) -> str:
    if not conversation.walk.shown:
        return NO_RESULTS
    return conversation.hold or conversation.why_nothing_hidden or NOTHING_TO_CUT


def _same_day(one: Record, other: Record) -> bool:
    return one.time // 86_400 == other.time // 86_400
