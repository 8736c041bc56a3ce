"""What a rewrite took out of a request and what it put in, in tokens. Needs no mitmproxy."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile

from headroom import jsontext, tokens
from headroom.cache.journal import Billed, Cut, Record, Shortened
from headroom.ccr.conversation import Conversation
from headroom.jsontext import Json
from headroom.providers.base import Wire, read_steps
from headroom.proxy.history import Shown
from headroom.usage import Usage

NO_RESULTS = "it holds no tool results"
NOTHING_TO_CUT = "its tool results were short, excluded, or had nothing that is safe to leave out"

_CHARS_PER_TOKEN = 3  # fewer than is usual, so that doubt counts against the saving
_UNREAD = ("signature", "encrypted_content", "thoughtSignature", "id", "tool_use_id", "call_id", "type", "role")


def billed(usage: Usage) -> Billed:
    return Billed(usage.input, usage.cache_read, usage.cache_write, usage.cache_write_1h, usage.output)


def cuts(old: Iterable[Shown], new: Iterable[Shown]) -> list[Cut]:
    removed: dict[tuple[str, tuple[str, ...]], list[int]] = {}
    for age, results in enumerate((old, new)):
        for shown in results:
            if (decision := shown.decision).text is not None:
                kind = (shown.result.call.name, decision.interceptors)
                removed.setdefault(kind, [0, 0])[age] += decision.tokens_before - decision.tokens_after
    return [Cut(tool, " + ".join(names), *counts) for (tool, names), counts in removed.items()]


def shortened(results: Iterable[Shown]) -> list[Shortened]:
    return [
        Shortened(
            each.key[:16],
            each.decision.hash or "",
            each.result.call.name,
            " + ".join(each.decision.interceptors),
            each.decision.tokens_before,
            each.decision.tokens_after,
        )
        for each in results
        if each.decision.text is not None
    ]


def newest_items(wire: Wire, items: Sequence[Json]) -> list[Json]:
    """The model's last turn, and what follows it."""
    start = len(items)
    for from_model in (False, True):
        while start and wire.from_model(items[start - 1]) == from_model:
            start -= 1
    return list(items[start:])


def size_of(items: Sequence[Json]) -> int:
    return sum(map(len, _texts(items))) // _CHARS_PER_TOKEN


def old_and_new(conversation: Conversation, newest: Sequence[Json]) -> tuple[list[Shown], list[Shown]]:
    """By position, and not by when a result was decided: a token count or a failed try may have come first."""
    wire = conversation.wire
    last = list(takewhile(lambda item: not wire.from_model(item), reversed(newest)))
    outputs = [output for step in read_steps(wire, last) for output in step.outputs]
    ours = sum(map(_is_in(last), conversation.restored))
    boundary = max(0, len(conversation.shown) - len(outputs) + ours)
    return conversation.shown[:boundary], conversation.shown[boundary:]


def fill(record: Record, conversation: Conversation, newest: Sequence[Json]) -> None:
    """`newest` is from the request as it was first sent."""
    old, new = old_and_new(conversation, newest)
    record.newest = size_of(newest)
    record.cuts = cuts(old, new)
    record.shortened = shortened({each.key: each for each in (*conversation.fresh, *new)}.values())
    if conversation.definition:
        record.definition = tokens.estimate_recurring(jsontext.dumps(conversation.definition))
    restored = conversation.restored
    record.owed = sum(map(tokens.estimate_recurring, _texts(list(filter(_is_in(newest), restored)))))
    record.carried = sum(map(tokens.estimate_recurring, _texts(restored))) - record.owed
    if not record.cuts:
        record.reason = record.reason or _why_nothing(conversation)


def _why_nothing(conversation: Conversation) -> str:
    if not conversation.shown:
        return NO_RESULTS
    return conversation.hold or conversation.traits.no_hiding or NOTHING_TO_CUT


def _is_in(items: Sequence[Json]) -> Callable[[Json], bool]:
    """A test for being one of these items, or a block of one."""
    lists = [items, *(value for item in items for value in item.values() if isinstance(value, list))]
    known = {id(each) for members in lists for each in members}
    return lambda item: id(item) in known


def _texts(value: object) -> Iterator[str]:
    return jsontext.strings(value, skipping=_UNREAD)
