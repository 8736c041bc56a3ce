"""The user's interceptors, and the count of their failures."""

import logging
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

logger = logging.getLogger(__name__)


@runtime_checkable
class ToolResultInterceptor(Protocol):
    """Rewrites one kind of tool result.

    It may also have `progressive_disclosure_key(tool_name, tool_input) -> str | None`. Once it has fired for a
    key, it is skipped for that key in the rest of the conversation.
    """

    @property
    def name(self) -> str: ...

    def matches(self, tool_name: str, tool_input: dict[str, Any], tool_output: str) -> bool: ...

    def transform(self, tool_name: str, tool_input: dict[str, Any], tool_output: str) -> str | None:
        """None leaves the output as it is."""


INTERCEPTORS: list[ToolResultInterceptor] = []

_failures: Counter[str] = Counter()
_lock = threading.Lock()


def register(interceptor: ToolResultInterceptor) -> None:
    """Add an interceptor after those already there, or in the place of one with the same name."""
    if isinstance(interceptor, type) or not isinstance(interceptor, ToolResultInterceptor):
        raise TypeError(f"register() takes an instance with `name`, `matches` and `transform`, not {interceptor!r}")
    with _lock:
        by_name = {known.name: known for known in INTERCEPTORS} | {interceptor.name: interceptor}
        INTERCEPTORS[:] = by_name.values()


def interceptor_failure_counts() -> dict[str, int]:
    with _lock:
        return dict(_failures)


def reset_interceptor_failure_counts() -> None:
    with _lock:
        _failures.clear()


def guarded[T, **P](name: str, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | None:
    """None if the work fails."""
    try:
        return work(*args, **kwargs)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a panic in a Rust extension is no Exception
        with _lock:
            _failures[name] += 1
        # An error's message can quote the result, so the log gets only its type and place.
        trace = error.__traceback__
        while trace and trace.tb_next:
            trace = trace.tb_next
        place = f"{trace.tb_frame.f_code.co_filename}:{trace.tb_lineno}" if trace else "an unknown place"
        logger.warning("Interceptor %s failed and was skipped: %s at %s", name, type(error).__name__, place)
        return None
