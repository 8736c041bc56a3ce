"""Which process each waiting conversation belongs to, and whether that process still has a use for it."""

import contextlib

import psutil
from cachetools import LRUCache
from mitmproxy import connection

from headroom import peers
from headroom.providers.hosts import is_loopback

_REMEMBERED = 2_000


class Clients:
    """For one thread, off the event loop. A client on another machine is taken to be there still."""

    def __init__(self) -> None:
        self._by_connection: LRUCache[str, psutil.Process | None] = LRUCache(_REMEMBERED)
        self._by_conversation: LRUCache[str, psutil.Process | None] = LRUCache(_REMEMBERED)
        self._on_screen: LRUCache[psutil.Process, str] = LRUCache(_REMEMBERED)

    def saw(self, client: connection.Client, conversation: str, interactive: bool) -> None:
        """Call it while the connection is open."""
        if client.id not in self._by_connection:
            self._by_connection[client.id] = _process_behind(client)
        process = self._by_connection[client.id]
        self._by_conversation[conversation] = process
        if process and interactive:
            self._on_screen[process] = conversation

    def has_left(self, conversation: str, interactive: bool) -> bool:
        """Whether the process has ended, or shows another conversation, as after `/clear` or `/resume`."""
        process = self._by_conversation.get(conversation)
        if process is None:
            return False
        with contextlib.suppress(psutil.AccessDenied):
            try:
                if not process.is_running() or process.status() == psutil.STATUS_ZOMBIE:
                    return True
                return interactive and _is_claude_code(process) and self._on_screen.get(process) != conversation
            except psutil.NoSuchProcess:
                return True
        return False


def _process_behind(client: connection.Client) -> psutil.Process | None:
    if not is_loopback(client.peername[0]):
        return None
    return peers.process_of(client.peername, client.sockname)


def _is_claude_code(process: psutil.Process) -> bool:
    """A tunnel or a container's port carries many terminals' conversations in one process."""
    return any("claude" in word for word in process.cmdline()[:2])
