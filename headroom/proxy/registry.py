"""The user's interceptors, and the count of their failures."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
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


INTERCEPTORS: list[ToolResultInterceptor] = []  # those of the whole process

_destination: ContextVar[list[ToolResultInterceptor]] = ContextVar("destination")
_failures: Counter[str] = Counter()
_lock = threading.Lock()


def register(interceptor: ToolResultInterceptor) -> None:
    """Add an interceptor after those already there, or in the place of one with the same name."""
    if isinstance(interceptor, type) or not isinstance(interceptor, ToolResultInterceptor):
        raise TypeError(f"register() takes an instance with `name`, `matches` and `transform`, not {interceptor!r}")
    with _lock:
        registered = _destination.get(INTERCEPTORS)
        registered[:] = _last_of_each_name([*registered, interceptor])


@contextmanager
def collecting() -> Iterator[list[ToolResultInterceptor]]:
    """Meanwhile, what this thread registers goes into the list, and not to the whole process."""
    collected: list[ToolResultInterceptor] = []
    token = _destination.set(collected)
    try:
        yield collected
    finally:
        _destination.reset(token)


class Registry:
    """The interceptors of one setup: those of the process, as they are at each use, and then its own."""

    def __init__(self, own: Iterable[ToolResultInterceptor] = ()) -> None:
        self._own = list(own)

    def __iter__(self) -> Iterator[ToolResultInterceptor]:
        return iter(_last_of_each_name([*INTERCEPTORS, *self._own]))


def _last_of_each_name(interceptors: list[ToolResultInterceptor]) -> list[ToolResultInterceptor]:
    return list({each.name: each for each in interceptors}.values())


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
