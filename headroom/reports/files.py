"""Finds saved conversations, and reads each by what it holds, whatever its name."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from headroom.ccr import measure
from headroom.ccr.tool_injection import TOOL_NAME
from headroom.providers.fields import UNREADABLE
from headroom.reports import transcripts
from headroom.reports.past import PastRequest, Thread
from headroom.reports.transcripts import Transcript

DAMAGED_LINES, DAMAGED_FLOWS = "damaged line", "damaged flow"
UNREADABLE_FILES, REWRITTEN_FLOWS = "unreadable file", "already rewritten flow"

_FLOW_FILE = re.compile(rb"\d{1,12}:\d{1,12}:")
_BAD_ROW = (*UNREADABLE, OverflowError, RecursionError)


def usual_folders() -> list[Path]:
    def folder(variable: str, default: str) -> Path:
        return Path(os.environ.get(variable) or default).expanduser()

    codex = folder("CODEX_HOME", "~/.codex")
    claude, gemini = folder("CLAUDE_CONFIG_DIR", "~/.claude"), folder("GEMINI_CLI_HOME", "~")
    return [claude / "projects", codex / "sessions", codex / "archived_sessions", gemini / ".gemini/tmp"]


def find(paths: Iterable[Path]) -> list[Path]:
    """The files named, and the likely ones in the folders named, oldest first."""
    found: set[Path] = set()
    for path in paths:
        inside = (folder / name for folder, _, names in path.walk() for name in names)
        found.update(each.resolve() for each in (filter(_is_likely, inside) if path.is_dir() else [path]))
    return sorted((path for path in found if path.is_file()), key=lambda path: (path.stat().st_mtime, path))


def _is_likely(path: Path) -> bool:
    try:
        return path.suffix == ".jsonl" or path.match("session-*.json") or (path.is_file() and _holds_flows(path))
    except OSError:
        return False


def _holds_flows(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix == ".har" or bool(_FLOW_FILE.match(file.read(32)))


def read(path: Path, skipped: Counter[str]) -> Iterator[PastRequest]:
    """Nothing for a file of another kind. Counts in `skipped` what it has to pass over."""
    try:
        yield from _from_flows(path, skipped) if _holds_flows(path) else _from_transcript(path, skipped)
    except OSError:
        skipped[UNREADABLE_FILES] += 1


def _from_transcript(path: Path, skipped: Counter[str]) -> Iterator[PastRequest]:
    transcript: Transcript | None = None
    damaged = 0
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        is_one_object = file.readline().strip() == "{"
        file.seek(0)
        for line in filter(str.strip, [file.read()] if is_one_object else file):
            try:
                row = json.loads(line)
                if transcript is None:
                    kinds = (kind(path.stat().st_mtime) for kind in transcripts.KINDS if kind.recognises(row))
                    transcript = next(kinds, None)
                if transcript:
                    transcript.feed(row)
            except _BAD_ROW:
                damaged += 1
            yield from transcript.take() if transcript else ()
    if transcript:
        skipped[DAMAGED_LINES] += damaged
        yield from transcript.take(at_end=True)
    elif damaged and path.match("session-*.json"):
        skipped[UNREADABLE_FILES] += 1


def _from_flows(path: Path, skipped: Counter[str]) -> Iterator[PastRequest]:
    from headroom.mitm import flow_files

    for exchange in flow_files.read(path):
        try:
            if exchange is None:
                raise ValueError
            wire, body, thread = exchange.wire, exchange.request, Thread(exchange.wire)
            if TOOL_NAME in wire.tool_names(body):
                skipped[REWRITTEN_FLOWS] += 1
                continue
            thread.add(wire.items(body))
            traits, newest = wire.traits(body), measure.size_of(measure.newest_items(wire, wire.items(body)))
        except _BAD_ROW:
            skipped[DAMAGED_FLOWS] += 1
            continue
        yield PastRequest(
            wire=wire,
            history=thread.entries,
            id=f"{exchange.reply.id} {exchange.time}",
            time=exchange.time,
            client=exchange.client,
            host=exchange.host,
            model=exchange.model,
            usage=measure.billed(exchange.reply.usage),
            newest=newest,
            traits=traits,
        )
