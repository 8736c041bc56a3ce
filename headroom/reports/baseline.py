"""What each past request was billed without Headroom: its recorded usage, made believable, on the user's terms."""

from collections import Counter, deque
from dataclasses import dataclass, field, replace

import msgspec

from headroom import jsontext
from headroom.ccr import contents
from headroom.ccr.sizes import chars_in
from headroom.jsontext import Json
from headroom.providers.base import Wire, read_steps
from headroom.reports.past import PastRequest, size, size_of, texts_of
from headroom.usage import Usage

HOUR_S = 3600

_TOLERANCE = 0.8  # a provider's tokenizer may count a little less than ours
_MOST_CHARS_PER_TOKEN = 8
_CHARS_PER_TOKEN = 4
_TELLING_CHARS = 2_000  # in less, reminders and the framing of a turn would weigh too much
_ENOUGH_SAMPLED = 100_000  # tokens
_SCALES = (0.7, 2.5)  # anything else has another cause, such as an image
_CLEARED = "[cleared]"
_LEAST_LOSS = 1_000  # tokens; a prompt can lose fewer with a reminder


@dataclass(frozen=True)
class Terms:
    """What to assume in place of the recorded model and cache lifetime. Empty values keep those."""

    model: str = ""
    cache_seconds: int = 0


@dataclass(frozen=True)
class Billed:
    """A request as it went without Headroom, and what the provider's cache could have held of it."""

    request: PastRequest
    shared: int  # tokens that were cached before its conversation began
    prefix: int  # of its prompt and tools
    old: int  # that the request before had too
    pause: float | None  # None where the cache cannot have held the request before
    scale: float  # the provider's tokens for one of o200k_base
    estimated: bool  # the file gave no believable usage

    @property
    def expired(self) -> bool:
        return self.pause is not None and 0 < self.request.cache_seconds < self.pause


@dataclass
class _Thread:
    shared: int
    prefix: int
    last: PastRequest | None = None
    prompt: int = 0
    cleared: dict[int, list[Json]] = field(default_factory=dict)  # by the id() of the item that they replace
    replies: deque[PastRequest] = field(default_factory=deque)  # those whose reasoning may still be in the prompt

    def as_billed(self, history: list[Json]) -> list[Json]:
        if not self.cleared:
            return history
        return [each for item in history for each in self.cleared.get(id(item), (item,))]


class Baseline:
    """Give it the requests of each file in order."""

    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._threads: dict[str, _Thread] = {}
        self._trusted = True
        self._sampled: Counter[str] = Counter()  # by model: tokens of o200k_base, and what the provider made of them
        self._counted: Counter[str] = Counter()

    def end_file(self) -> None:
        self._threads.clear()
        self._trusted = True

    def bill(self, recorded: PastRequest) -> Billed:
        thread = self._threads.get(recorded.thread) or self._begin(recorded)
        already_cleared = len(thread.cleared)
        usage = self._believable(recorded, thread)
        estimated = usage is not recorded.usage
        scale = 1.0 if estimated else self._scale(recorded, thread.last)
        if not estimated and len(thread.cleared) == already_cleared:
            _explain_loss(recorded, thread, scale)
        history = thread.as_billed(recorded.history)
        request = replace(recorded, history=history, usage=usage, model=self._terms.model or recorded.model)
        pause = None
        if thread.last and thread.last.model == recorded.model:
            pause = recorded.time - thread.last.time
        old = min(thread.prompt, usage.prompt)
        billed = Billed(request, thread.shared, thread.prefix, old, pause, scale, estimated)
        thread.last = recorded
        if recorded.parameters is None:  # a flow's history is what was really sent
            thread.replies.append(recorded)
        thread.prompt = usage.prompt
        if self._terms.cache_seconds and recorded.cache_seconds:
            return _with_lifetime(billed, self._terms.cache_seconds)
        return billed

    def _begin(self, first: PastRequest) -> _Thread:
        prefix = max(0, first.usage.prompt - chars_in(first.history) // _CHARS_PER_TOKEN)
        shared = first.usage.cache_read
        if any(map(first.origin.wire.from_model, first.history)):  # the file begins midway
            shared = min(shared, prefix)
        self._threads[first.thread] = _Thread(shared, max(prefix, shared))
        return self._threads[first.thread]

    def _scale(self, request: PastRequest, last: PastRequest | None) -> float:
        """Learnt from how much new results have made the prompt grow."""
        model = request.model
        if last and last.usage.prompt and self._sampled[model] < _ENOUGH_SAMPLED:
            texts = list(texts_of(contents.after_the_model(request.origin.wire, request.history)))
            if sum(map(len, texts)) >= _TELLING_CHARS:
                sampled = sum(map(size, texts))
                counted = request.usage.prompt - last.usage.prompt - last.usage.output
                if _SCALES[0] <= counted / sampled <= _SCALES[1]:
                    self._sampled[model] += sampled
                    self._counted[model] += counted
        return round(self._counted[model] / self._sampled[model], 2) if self._sampled[model] else 1.0

    def _believable(self, request: PastRequest, thread: _Thread) -> Usage:
        """Counting tokens is slow, so it is done only where the prompt has grown by less than seems possible."""
        wire = request.origin.wire
        usage = request.usage
        newest = contents.after_the_model(wire, request.history)
        if usage.prompt and (usage.prompt - thread.prompt) * _MOST_CHARS_PER_TOKEN >= chars_in(newest):
            return usage
        if usage.prompt and usage.prompt < size_of(newest) * _TOLERANCE:
            self._trusted = False
        whole = size_of(thread.as_billed(request.history))
        if usage.prompt and usage.prompt >= whole * _TOLERANCE:
            return usage
        if usage.prompt and self._trusted:
            _clear(wire, request.history[: -len(newest) or None], whole - usage.prompt, thread.cleared)
            return usage
        prompt = thread.prefix + whole + 1
        return split(request, prompt, min(thread.prompt, prompt - size_of(newest)))


def split(request: PastRequest, prompt: int, read: int) -> Usage:
    """The request's usage, had its prompt and the cached part of that been of these sizes."""
    recorded = request.usage
    read = max(0, min(read, prompt))
    written = 0
    if recorded.cache_write or request.cache_seconds:
        written = max(0, prompt - read - recorded.input)
    return msgspec.structs.replace(
        recorded,
        input=prompt - read - written,
        cache_read=read,
        cache_write=written,
        cache_write_1h=written if request.cache_seconds == HOUR_S else 0,
        cache_write_12h=written if recorded.cache_write_12h else 0,
    )


def _with_lifetime(recorded: Billed, seconds: int) -> Billed:
    billed = replace(recorded, request=replace(recorded.request, cache_seconds=seconds))
    usage = billed.request.usage
    read = usage.cache_read
    if billed.expired:
        read = min(read, billed.shared)
    elif recorded.expired:
        read = max(read, billed.old)
    billed.request.usage = split(billed.request, usage.prompt, read)
    return billed


def _explain_loss(request: PastRequest, thread: _Thread, scale: float) -> None:
    """A prompt that shrinks while its history grows has lost reasoning or results. No fold can save those again."""
    last = thread.last
    if not last or not thread.replies or last.model != request.model or not last.history:
        return
    lost = float(last.usage.prompt + last.usage.output - request.usage.prompt)
    if lost < _LEAST_LOSS or request.history[: len(last.history)] != last.history:
        return
    wire = request.origin.wire
    while lost > 0 and thread.replies:
        earlier = thread.replies.popleft()
        reasons = any(part.kind == "reasoning" for step in read_steps(wire, earlier.reply) for part in step.parts)
        if reasons and (bare := wire.without_reasoning(earlier.reply, {})):
            thread.cleared |= {id(item): [] for item in earlier.reply} | {id(earlier.reply[0]): bare}
            lost -= max(0, earlier.usage.output - size_of(earlier.reply) * scale)
    if lost >= _LEAST_LOSS:
        _clear(wire, last.history, round(lost / scale), thread.cleared)


def _clear(wire: Wire, items: list[Json], excess: int, cleared: dict[int, list[Json]]) -> None:
    """Clients clear old results without a word in their files. What the prompt had no room for was not in it."""
    for item in items:
        if excess <= 0:
            return
        if id(item) in cleared or wire.from_model(item):
            continue
        (step,) = read_steps(wire, [jsontext.copy(item)])
        for result in step.results:
            wire.fold(result, _CLEARED)
        cleared[id(item)] = step.items
        excess -= size_of([item]) - size_of(step.items)
