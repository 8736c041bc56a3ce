"""Some clients repeat the whole command above its output, and again each time that a running one is polled."""

import re
from itertools import islice

from headroom.proxy.history import History
from headroom.text import clients
from headroom.text.clients import ToolCall
from headroom.transforms.compression_summary import reference

_ECHO = re.compile(r"Command: (?:\S+ -l?c )?(.{60,})\n(?=Chunk ID: |Directory: )", re.DOTALL)
_WITHOUT_QUOTING = str.maketrans("", "", "\"'\\")
_RECENT = 40  # entries


def referred(head: str, call: ToolCall, history: History) -> tuple[str, tuple[str, ...]]:
    """An envelope's head with a reference in place of the command, and the key of any other call that it names."""
    echo = _ECHO.match(head)
    if not echo:
        return head, ()
    if _ran(call, echo[1]):
        return _replaced(echo, reference("command", "in this call")), ()
    for entry in islice(reversed(history.entries[history.visible_from :]), _RECENT):
        if isinstance(entry, ToolCall) and _ran(entry, echo[1]):
            start = " ".join(clients.describe(entry).command.split())[:40]
            return _replaced(echo, reference("command", f"in earlier {entry.name} call: {start}…")), (entry.key,)
    return head, ()


def _ran(call: ToolCall, echoed: str) -> bool:
    return clients.describe(call).command.translate(_WITHOUT_QUOTING) == echoed.translate(_WITHOUT_QUOTING)


def _replaced(echo: re.Match[str], mark: str) -> str:
    return echo.string[: echo.start(1)] + mark + echo.string[echo.end(1) :]
