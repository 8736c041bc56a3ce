"""Interceptors: rewrites of single tool results, the user's and the built-in ones."""

from collections.abc import Sequence
from dataclasses import dataclass

from headroom.config import HeadroomConfig
from headroom.jsontext import Json, strings
from headroom.proxy.interceptors.base import (
    InterceptionResult,
    ToolResultInterceptor,
    TransformSpan,
    apply_to_messages,
    interceptor_failure_counts,
    register,
    reset_interceptor_failure_counts,
)
from headroom.tokens import Tokenizer

__all__ = [
    "InterceptionResult",
    "ToolResultInterceptor",
    "ToolResultInterceptorTransform",
    "TransformResult",
    "TransformSpan",
    "apply_to_messages",
    "interceptor_failure_counts",
    "register",
    "reset_interceptor_failure_counts",
]


@dataclass(frozen=True)
class TransformResult:
    messages: list[Json]
    tokens_before: int
    tokens_after: int
    transforms_applied: list[str]


class ToolResultInterceptorTransform:
    """The pipeline's first stage on its own: no references, no thinned line numbers and no ledger."""

    def __init__(self, config: HeadroomConfig | None = None) -> None:
        self._config = config

    def apply(self, messages: Sequence[Json], tokenizer: Tokenizer, frozen_message_count: int = 0) -> TransformResult:
        result = apply_to_messages(messages, tokenizer, frozen_message_count, config=self._config)
        before = sum(map(tokenizer.count_text, strings(list(messages))))
        after = before - sum(span.tokens_saved for span in result.spans)
        return TransformResult(result.messages, before, after, [f"interceptor:{span.tool}" for span in result.spans])
