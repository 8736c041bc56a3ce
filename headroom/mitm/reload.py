"""Has the settings read again when one of their files changes. An open stream keeps those it began with."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path

from headroom.config import ConfigError, user_files

logger = logging.getLogger(__name__)

_INTERVAL_S = 0.5


class Reload:
    name = "headroom-reload"

    def __init__(self, reload: Callable[[], None]) -> None:
        """`reload` raises ConfigError, and then changes nothing."""
        self._reload = reload
        self._in_force = _content()
        self._task: asyncio.Task[None] | None = None

    def running(self) -> None:
        self._task = asyncio.create_task(self._watch())

    def done(self) -> None:
        if self._task:
            self._task.cancel()

    async def _watch(self) -> None:
        previous = self._in_force
        while True:
            await asyncio.sleep(_INTERVAL_S)
            content = _content()
            # An editor empties or moves a file while it saves, so a change counts once it has been seen twice.
            if content == previous and content != self._in_force:
                self._in_force = content
                self._apply()
            previous = content

    def _apply(self) -> None:
        try:
            self._reload()
        except ConfigError as error:
            logger.warning("Headroom keeps its earlier settings: %s", error)
        else:
            logger.info("Headroom has read its settings again")


def _content() -> dict[Path, bytes | None]:
    return {path: _read(path) for path in user_files()}


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None
