"""The interceptor registry, and its use on a list of messages."""

import copy
import logging
from collections.abc import Sequence
from dataclasses import dataclass

from headroom.cache.compression_store import get_compression_store
from headroom.cache.tables import StoreError
from headroom.config import HeadroomConfig
from headroom.jsontext import Json
from headroom.providers import wire_of
from headroom.providers.base import Output, read_steps
from headroom.proxy import limits, loading, wrapped
from headroom.proxy.chain import Chain, Job
from headroom.proxy.history import History
from headroom.proxy.registry import (
    INTERCEPTORS,
    ToolResultInterceptor,
    interceptor_failure_counts,
    register,
    reset_interceptor_failure_counts,
)
from headroom.text import clients, envelopes
from headroom.text.clients import ToolCall
from headroom.tokens import Tokenizer
from headroom.transforms.compression_summary import is_marked, stored

__all__ = [
    "INTERCEPTORS",
    "InterceptionResult",
    "ToolResultInterceptor",
    "TransformSpan",
    "apply_to_messages",
    "interceptor_failure_counts",
    "register",
    "reset_interceptor_failure_counts",
]

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TransformSpan:
    """One rewrite of one result."""

    tool: str  # the interceptor's name
    tokens_before: int
    tokens_after: int

    @property
    def tokens_saved(self) -> int:
        return self.tokens_before - self.tokens_after


@dataclass(frozen=True)
class InterceptionResult:
    messages: list[Json]
    spans: list[TransformSpan]


def apply_to_messages(
    messages: Sequence[Json], tokenizer: Tokenizer, frozen_count: int = 0, *, config: HeadroomConfig | None = None
) -> InterceptionResult:
    """Run each tool result after the first `frozen_count` messages through the interceptors, on a copy."""
    run = _Run(config or HeadroomConfig.load(), tokenizer)
    copied = [copy.deepcopy(message) for message in messages]
    frozen = [output for _, output, _ in _outputs_of(copied[: max(0, frozen_count)], like=copied)]
    for index, (request, output, call) in enumerate(_outputs_of(copied, like=copied)):
        if index < len(frozen):
            run.disclosed |= run.chain.disclosure_keys(call)
        elif not output.for_program:
            run.rewrite(output, call, request)
    return InterceptionResult(copied, run.spans)


def _outputs_of(messages: list[Json], like: list[Json]) -> list[tuple[str, Output, ToolCall]]:
    """Each tool result, with what the user had last written. `like` tells the wire format."""
    history = History()
    found: list[tuple[str, Output, ToolCall]] = []
    for step in read_steps(wire_of(like), messages):
        found += [(history.request, output, result.call) for output, result in history.enter(step)]
    return found


class _Run:
    def __init__(self, config: HeadroomConfig, tokenizer: Tokenizer) -> None:
        self.chain = Chain(config, loading.load(config.interceptors))
        self._config = config
        self.spans: list[TransformSpan] = []
        self.disclosed: set[str] = set()
        self._count = tokenizer.count_text

    def rewrite(self, output: Output, call: ToolCall, request: str) -> None:
        if self.chain.excludes(call.name) or limits.exceeded(output.text):
            return
        envelope = envelopes.unwrap(output.text)
        if is_marked(envelope.body):
            return
        job = Job(
            call=call,
            action=clients.describe(call),
            body=envelope.body,
            is_error=output.is_error or envelope.failed,
            request=request,
            count_tokens=self._count,
            disclosed=self.disclosed,
        )
        done = wrapped.run(self.chain, job)
        if not done:
            return
        texts = [output.text, *(envelope.wrap(rewrite.text) for rewrite in done)]
        if any(rewrite.omits and rewrite.built_in for rewrite in done):
            try:
                keep = get_compression_store(self._config).put
                texts[-1] = envelope.wrap(stored(done[-1].text, output.text, True, keep))
            except StoreError as error:
                logger.warning("A result goes whole, because its original cannot be stored: %s", error)
                return
        sizes = list(map(self._count, texts))
        if sizes[-1] < sizes[0]:
            output.replace(texts[-1])
            self.spans += map(TransformSpan, (rewrite.name for rewrite in done), sizes, sizes[1:])
            self.disclosed.update(rewrite.disclosed for rewrite in done if rewrite.disclosed)
