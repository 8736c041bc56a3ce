"""The retrieval loop for a program that calls the provider itself."""

import asyncio
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from headroom.cache.compression_store import get_compression_store
from headroom.ccr.guard import Guard
from headroom.ccr.library_history import folded_text
from headroom.ccr.rounds import GAVE_UP, Next, Rounds
from headroom.ccr.tool_injection import TOOL_NAME
from headroom.config import HeadroomConfig
from headroom.jsontext import Json
from headroom.providers import sdk, wire_named
from headroom.providers.base import Wire, read_steps
from headroom.transforms.compression_summary import MARKER

ApiCall = Callable[[list[Any], Any], Any]  # (messages, tools) to a response, or to an awaitable of one


class RetrievalLimitError(RuntimeError):
    """The model would not stop calling our tool."""


@dataclass(frozen=True)
class Resolved:
    response: Any  # the last round, with no call to our tool
    turns: list[Json]  # for the history: the hidden rounds with their results, then the last turn as it was made
    _wire: Wire
    _owed: dict[int, Json]

    def with_results(self, messages: Iterable[Any]) -> list[Any]:
        """The messages that hold your results for the last turn, with ours added if that turn also retrieved."""
        if not self._owed:
            return list(messages)
        items = sdk.plain_messages(messages)
        self._wire.add_results(items, self._owed)
        return items


class CCRResponseHandler:
    def __init__(self, config: HeadroomConfig | None = None) -> None:
        self._config = config

    async def handle_response(
        self, response: Any, messages: Iterable[Any], tools: Any, api_call_fn: ApiCall, provider: str = "anthropic"
    ) -> Any:
        """Answer retrievals until a response has none, and return it. `resolve` also gives the hidden rounds."""
        return (await self.resolve(response, messages, tools, api_call_fn, provider)).response

    async def resolve(
        self, response: Any, messages: Iterable[Any], tools: Any, api_call_fn: ApiCall, provider: str = "anthropic"
    ) -> Resolved:
        """`messages` are those that `response` answers, as they were sent. Raises RetrievalLimitError."""
        items, reply = sdk.plain_messages(messages), sdk.plain(response)
        if not isinstance(reply, dict):
            raise TypeError(f"response is of type {type(reply).__name__}: expected a whole response, not a stream")
        wire, store = wire_named(provider, reply), get_compression_store(self._config)
        # Only the views are at hand here, so any mark of our kind counts as ours.
        texts = [output.text for step in read_steps(wire, items) for output in step.outputs]
        theirs = [text for text in texts if not MARKER.search(text)]
        guard = Guard([], theirs, unseen_history=len(theirs) < len(texts))
        rounds = Rounds(
            wire, {wire.history_field: items}, TOOL_NAME, lambda key: folded_text(key) or store.get(key), guard
        )
        while True:
            rounds.splice.feed_whole(reply)
            match await asyncio.to_thread(rounds.settle):
                case Next.GIVE_UP:
                    raise RetrievalLimitError(GAVE_UP)
                case Next.CLOSE:
                    break
            response = api_call_fn(list(wire.items(rounds.request)), tools)
            response = await response if inspect.isawaitable(response) else response
            reply = sdk.plain(response)
        last = rounds.past[-1]
        if last.hidden:
            alone = wire.splice(rounds)
            alone.feed_whole(reply)
            response = sdk.like(response, alone.whole())
        turns = [item for turn in rounds.hidden for item in turn.answered(wire)]
        turns += rounds.final.items if rounds.final else wire.turn(last.shown, rounds.request)
        return Resolved(response, turns, wire, rounds.final.results if rounds.final else {})
