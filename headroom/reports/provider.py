"""The usage that the provider would have reported for a request as Headroom forwards it.

It starts from the usage without Headroom, and changes that by what differs between the two histories. So all that a
file does not spell out, such as the prompt, reminders and cache misses with no known cause, stays as it was billed.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile

import msgspec

from headroom import jsontext, providers, tokens
from headroom.ccr import contents
from headroom.ccr.conversation import Conversation
from headroom.ccr.our_tool import Tool
from headroom.ccr.sizes import MEDIA_TOKENS
from headroom.jsontext import Json
from headroom.providers.base import Step, Wire, read_steps
from headroom.reports.baseline import Billed, split
from headroom.reports.past import size, size_of, texts_of
from headroom.usage import Usage

CALL_TOKENS = 100  # of output, for a retrieval and the thought that leads to it

_IMAGE = "an image"


class Provider:
    """Follows one thread of requests."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._theirs: list[Json] = []
        self._ours: list[Json] = []
        self._prompt = 0
        self._removed = 0.0  # from the one history, to make the other
        self._replies: dict[str, tuple[Step, int]] = {}  # with their output tokens, by the signature of their reasoning

    def first_round(self, billed: Billed, conversation: Conversation, kept_warm: bool) -> Usage:
        request = billed.request
        scale = billed.scale
        ours = self._wire.items(conversation.request)
        edits = conversation.new_fold or conversation.edited
        untouched = self._untouched(conversation, scale) if edits else 0
        self._follow(request.history, ours, scale)
        removed = self._removed
        if conversation.tool in (Tool.DECLARED, Tool.OFFERED):
            removed -= tokens.estimate_recurring(jsontext.dumps(conversation.definition)) * scale
        newest = (contents.after_the_model(self._wire, items) for items in (request.history, ours))
        removed_from_old = removed - _fewer_tokens(*newest) * scale

        read = request.usage.cache_read
        if kept_warm and billed.expired:
            read = billed.old
        elif conversation.forfeited and (billed.pause is None or billed.expired):
            read = 0
        if read > billed.prefix:  # a partial miss loses the same share of either history
            read -= round(removed_from_old * min(1, (read - billed.prefix) / max(1, billed.old - billed.prefix)))
        if edits:
            read = min(read, max(billed.prefix, untouched))
        self._prompt = max(1, request.usage.prompt - round(removed))
        return split(request, self._prompt, read)

    def next_round(self, billed: Billed, before: Usage, answers: Iterable[str]) -> Usage:
        """After a hidden round, whose answers are the only new text."""
        request = billed.request
        added = before.output + round(sum(map(tokens.estimate_recurring, answers)) * billed.scale)
        caches = request.cache_seconds or self._wire is not providers.ANTHROPIC  # which alone must be asked to
        usage = split(request, before.prompt + added, before.prompt if caches else 0)
        return msgspec.structs.replace(usage, extra=())

    def replied(self, billed: Billed, reply: Step) -> None:
        if signed := [part.id for part in reply.parts if part.kind == "reasoning" and part.id]:
            self._replies[signed[0]] = reply, billed.request.usage.output

    def _follow(self, theirs: list[Json], ours: list[Json], scale: float) -> None:
        if theirs[: len(self._theirs)] == self._theirs and ours[: len(self._ours)] == self._ours:
            self._removed += _fewer_tokens(theirs[len(self._theirs) :], ours[len(self._ours) :]) * scale
        else:
            self._removed = self._difference(theirs, ours, scale)
        self._theirs = theirs
        self._ours = list(ours)

    def _untouched(self, conversation: Conversation, scale: float) -> int:
        """How much of the last prompt the cache can still serve after an edit."""
        # Anthropic's serves a history only up to a breakpoint, and Headroom sets one at the reach of each fold.
        if self._wire is providers.ANTHROPIC and len(conversation.folds) < 2:
            return 0
        pairs = zip(self._ours, self._wire.items(conversation.request), strict=False)
        same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        return self._prompt - round(self._difference(self._ours[same:], [], scale))

    def _difference(self, theirs: Sequence[Json], ours: Sequence[Json], scale: float) -> float:
        unwritten = self._unwritten(theirs)
        unwritten.subtract(self._unwritten(ours))
        fewer = _fewer_tokens(theirs, ours) * scale + unwritten.pop(_IMAGE, 0) * MEDIA_TOKENS
        return fewer + sum(count * self._reasoning(each, scale) for each, count in unwritten.items() if count)

    def _unwritten(self, items: Sequence[Json]) -> Counter[str]:
        """What has tokens but no text: images, and reasoning by its signature."""
        found: Counter[str] = Counter()
        for step in read_steps(self._wire, items):
            found.update(part.id for part in step.parts if part.id in self._replies)
            found[_IMAGE] += sum(len(result.media) for result in step.results)
        return found

    def _reasoning(self, signature: str, scale: float) -> float:
        """What a reply counted beyond its text."""
        reply, output = self._replies[signature]
        return max(0, output - size_of(reply.items) * scale)


def _fewer_tokens(theirs: Sequence[Json], ours: Sequence[Json]) -> int:
    """Only the texts that differ are counted, which is a small part of most histories."""
    if theirs == ours:
        return 0
    texts = Counter(texts_of(theirs))
    texts.subtract(texts_of(ours))
    return sum(count * size(text) for text, count in texts.items() if count)
