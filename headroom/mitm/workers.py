"""The threads that do all work that is heavy or may wait for the store, so that streams keep moving."""

import asyncio
import contextlib
import gc
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

# More threads than two only fight over the interpreter's lock, and each has its own caches to keep warm. So work
# waits for one of two lanes; what takes long gives up its lane, and spare threads stand in for its own meanwhile.
_WIDTH, _PATIENCE_S = 2, 0.05
_LANES = asyncio.Semaphore(_WIDTH)
_USUAL, _SPARE = (ThreadPoolExecutor(size, thread_name_prefix="headroom") for size in (_WIDTH, 8))
_running_as_usual: set[asyncio.Future[Any]] = set()

_HEAVY_BYTES = 4_000_000


async def run[*Arguments, Result](work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    async with _LANES:
        pool = _USUAL if len(_running_as_usual) < _WIDTH else _SPARE
        done = asyncio.get_running_loop().run_in_executor(pool, work, *arguments)
        if pool is _USUAL:
            _running_as_usual.add(done)
            done.add_done_callback(_running_as_usual.discard)
        await asyncio.wait([done], timeout=_PATIENCE_S)
    return await done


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
