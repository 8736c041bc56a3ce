"""Some clients repeat the whole command above its output, and again each time that a running one is polled."""

import re
import shlex
from itertools import islice

from headroom.proxy import index
from headroom.proxy.history import History
from headroom.proxy.references import names
from headroom.text import clients
from headroom.text.clients import ToolCall
from headroom.transforms.compression_summary import reference

# Command: /bin/bash -lc 'make test'
# Chunk ID: 0a1b2c
_ECHO = re.compile(r"Command: (?P<shell>\S+ -l?c )?(?P<command>.{60,})\n(?=Chunk ID: |Directory: )", re.DOTALL)
_RECENT = 40  # entries


def referred(head: str, call: ToolCall, history: History) -> tuple[str, tuple[str, ...]]:
    """An envelope's head with a reference in place of the command, and the key of any other call that it names."""
    echo = _ECHO.match(head)
    if not echo:
        return head, ()
    command = _unquoted(echo["command"]) if echo["shell"] else echo["command"]
    if clients.describe(call).command == command:
        return _replaced(echo, "in this call"), ()
    for entry in islice(reversed(history.entries), min(_RECENT, len(history.entries) - history.visible_from)):
        if not isinstance(entry, ToolCall) or clients.describe(entry).command != command:
            continue
        if name := names.of_call(entry, call, index.of(history).namesakes):
            return _replaced(echo, f"in earlier call {name.removeprefix('output ')}"), (entry.key,)
    return head, ()


def _unquoted(word: str) -> str | None:
    try:
        [unquoted] = shlex.split(word)
    except ValueError:
        return None
    return unquoted


def _replaced(echo: re.Match[str], place: str) -> str:
    return echo.string[: echo.start("command")] + reference("command", place) + echo.string[echo.end("command") :]
