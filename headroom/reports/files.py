"""Finds saved conversations, and reads each by what it holds, whatever its name."""

import io
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from headroom import jsontext
from headroom.keys import digest
from headroom.providers import ANTHROPIC
from headroom.providers.base import read_steps
from headroom.providers.fields import UNREADABLE
from headroom.reports import transcripts
from headroom.reports.past import Origin, PastRequest
from headroom.reports.transcripts import Transcript

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DAMAGED_LINES = "damaged line"
DAMAGED_FLOWS = "damaged flow"
UNREADABLE_FILES = "unreadable file"
REWRITTEN_FLOWS = "already rewritten flow"

_TRANSCRIPTS = ("*.jsonl", "*.jsonl.zst", "session-*.json")
# 2418:4:type;4:http;   the lengths with which a mitmproxy flow file begins
_FLOW_FILE = re.compile(rb"\d{1,12}:\d{1,12}:")
_BAD_ROW = (*UNREADABLE, OverflowError, RecursionError)


def usual_folders() -> list[Path]:
    def folder(variable: str, default: str) -> Path:
        return Path(os.environ.get(variable) or default).expanduser()

    claude = folder("CLAUDE_CONFIG_DIR", "~/.claude")
    codex = folder("CODEX_HOME", "~/.codex")
    gemini = folder("GEMINI_CLI_HOME", "~")
    return [claude / "projects", codex / "sessions", codex / "archived_sessions", gemini / ".gemini/tmp"]


def find(paths: Iterable[Path]) -> list[Path]:
    """The files named, and the likely ones in the folders named: oldest first, and sub-agents after their parents."""
    found: set[Path] = set()
    for path in paths:
        inside = (folder / name for folder, _, names in path.walk() for name in names)
        found.update(each.resolve() for each in (filter(_is_likely, inside) if path.is_dir() else [path]))
    return sorted(filter(Path.is_file, found), key=lambda path: ("subagents" in path.parts, path.stat().st_mtime, path))


def _is_likely(path: Path) -> bool:
    try:
        return any(map(path.match, _TRANSCRIPTS)) or (path.is_file() and holds_flows(path))
    except OSError:
        return False


def holds_flows(path: Path) -> bool:
    """Raises OSError."""
    with path.open("rb") as file:
        return path.suffix == ".har" or bool(_FLOW_FILE.match(file.read(32)))


def read_transcript(path: Path, skipped: Counter[str]) -> list[PastRequest]:
    """Nothing for a file of another kind. Counts in `skipped` what it has to pass over. Raises OSError."""
    transcript: Transcript | None = None
    damaged = 0
    for line in _rows(path):
        try:
            row = jsontext.loads(line)
            if transcript is None:
                kinds = (kind(path.stat().st_mtime) for kind in transcripts.KINDS if kind.recognises(row))
                transcript = next(kinds, None)
            if transcript:
                transcript.feed(row)
        except _BAD_ROW:
            damaged += 1
    if transcript:
        skipped[DAMAGED_LINES] += damaged
        return transcript.requests()
    if damaged and (path.match("session-*.json") or path.suffix == ".zst"):
        skipped[UNREADABLE_FILES] += 1
    return []


def _rows(path: Path) -> Iterator[str]:
    opened = zstd.ZstdFile(path) if path.suffix == ".zst" else path.open("rb")
    with io.TextIOWrapper(opened, encoding="utf-8-sig", errors="replace") as file:
        try:
            first = file.readline()
            if first.strip() == "{":  # the whole file is one object
                first += file.read()
            yield from filter(str.strip, [first])
            yield from filter(str.strip, file)
        except (zstd.ZstdError, EOFError):
            yield ""  # the rest counts as one damaged line


def read_flows(path: Path, skipped: Counter[str]) -> Iterator[tuple[PastRequest, int]]:
    """Each request, and how many bytes have been read. Raises OSError."""
    from headroom.mitm import flow_files

    for exchange, position in flow_files.read(path):
        if exchange is None:
            skipped[DAMAGED_FLOWS] += 1
        elif exchange.rewritten:
            skipped[REWRITTEN_FLOWS] += 1
        else:
            wire = exchange.wire
            caller = exchange.caller
            origin = Origin(
                wire=wire,
                client=exchange.client,
                host=caller.host,
                user_agent=exchange.caller.user_agent,
                session=caller.session,
                kind=caller.kind,
                login=caller.login,
                betas=caller.betas,
            )
            cache_seconds = wire.cache_seconds(exchange.request, exchange.model) if wire is ANTHROPIC else 0
            history = list(wire.items(exchange.request))
            wire.items(exchange.request).clear()
            opening = [text for step in read_steps(wire, history[:1]) for text in step.prompts]
            request = PastRequest(
                origin=origin,
                thread=digest(wire.name, caller.session, caller.kind, *opening),
                history=history,
                reply=wire.turn(exchange.reply.parts, exchange.request),
                parameters=exchange.request,
                id=f"{exchange.reply.id} {exchange.time}",
                reply_id=exchange.reply.id,
                model=exchange.model,
                time=exchange.time,
                usage=exchange.reply.usage,
                cache_seconds=cache_seconds,
            )
            yield request, position
