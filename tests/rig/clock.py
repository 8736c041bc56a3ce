"""A mitmproxy script that lets a test move the proxy's clock: `time.time()`, and the timers of the event loop.

It listens on a loopback port, which it logs. Each line asks for one move, and is answered once the work that the
move set off has ended, with the seconds until the next long timer:

    awake 280     both clocks move
    asleep 3600   only time.time() moves, as when a laptop's lid is shut
"""

import asyncio
import logging
import math
import time

_LONG_S = 30  # a timer set at least this far ahead is one to stop for
_SETTLE_S = 5


class Clock:
    def __init__(self):
        self._timers = []
        self._real_time = time.time
        self._real_monotonic = time.monotonic
        self._awake = 0.0
        self._asleep = 0.0

    async def running(self):
        loop = asyncio.get_running_loop()
        call_at = loop.call_at

        def call_at_and_note(when, *arguments, **keywords):
            timer = call_at(when, *arguments, **keywords)
            if when - loop.time() >= _LONG_S:
                self._timers = [*self._pending(time.monotonic()), timer]
            return timer

        loop.call_at = call_at_and_note
        self._server = await asyncio.start_server(self._serve, "127.0.0.1")
        logging.warning("rig: clock on %d", self._server.sockets[0].getsockname()[1])

    def _pending(self, since):
        return [timer for timer in self._timers if not timer.cancelled() and timer.when() > since]

    async def _serve(self, reader, writer):
        time.time = lambda: self._real_time() + self._awake + self._asleep
        time.monotonic = lambda: self._real_monotonic() + self._awake
        earlier = asyncio.all_tasks()  # a timer may also fire between two moves
        while line := await reader.readline():
            state, seconds = line.split()
            if state == b"awake":
                self._awake += float(seconds)
            else:
                self._asleep += float(seconds)
            settled = await self._settle(earlier)
            due = min((timer.when() for timer in self._pending(settled)), default=math.inf)
            writer.write(f"{due - time.monotonic()}\n".encode())
        writer.close()

    async def _settle(self, earlier):
        """Returns a moment up to which every timer has fired, and done its work."""
        deadline = time.monotonic() + _SETTLE_S
        while True:
            moment = time.monotonic()
            await asyncio.sleep(0.005)
            if not asyncio.all_tasks() - earlier or moment > deadline:
                return moment


addons = [Clock()]
