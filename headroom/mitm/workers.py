"""The threads that do all work that is heavy or may wait for the store, so that streams keep moving."""

import asyncio
import contextlib
import gc
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

# Not the event loop's own executor, where name look-ups would wait behind us.
_POOL = ThreadPoolExecutor(8, thread_name_prefix="headroom")
_HEAVY_BYTES = 4_000_000


async def run[*Arguments, Result](work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    return await asyncio.get_running_loop().run_in_executor(_POOL, work, *arguments)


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
