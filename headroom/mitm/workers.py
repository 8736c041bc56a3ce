"""The threads that do all work that is heavy or may wait for the store, so that streams keep moving."""

import asyncio
import contextlib
import gc
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

# Work that runs beside the event loop fights with it over the interpreter's lock, which costs both a fifth of their
# time. So the loop stands still for usual work. What outlasts its patience goes on beside it, and spare threads then
# stand in for the usual one.
_PATIENCE_S = 0.02
_USUAL = ThreadPoolExecutor(1, thread_name_prefix="headroom")
_SPARE = ThreadPoolExecutor(8, thread_name_prefix="headroom-spare")
_overdue: set[Future[Any]] = set()

_HEAVY_BYTES = 4_000_000


async def run[*Arguments, Result](work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    if _overdue:  # it may be the store that is slow, and the loop must not wait for that again and again
        done = _SPARE.submit(work, *arguments)
    else:
        done = _USUAL.submit(work, *arguments)
        with contextlib.suppress(TimeoutError):
            return done.result(_PATIENCE_S)
        _overdue.add(done)
        done.add_done_callback(_overdue.discard)
    return await asyncio.wrap_future(done)


@contextlib.contextmanager
def sparing_streams(size: int) -> Iterator[None]:
    """A huge result becomes millions of objects, and each pass of the collector over them would stop every thread."""
    pauses = size > _HEAVY_BYTES and gc.isenabled()
    if pauses:
        gc.disable()
    try:
        yield
    finally:
        if pauses:
            gc.enable()
