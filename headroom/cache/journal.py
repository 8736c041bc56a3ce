"""One record for each request to a model: counts, names and hashes, never a tool's output or a credential.

Each UTC day has a file of JSON lines, to which any number of processes append. A record is enough by itself to work
out what its request cost and saved. Every field but the time is optional, and new ones are only ever added.
"""

import contextlib
import itertools
import json
import os
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from headroom.cache.tables import LIFETIME_S, StoreError, make_private
from headroom.config import home
from headroom.places import home_folder
from headroom.usage import Usage

FORMAT = "v1"
_FOLDER = f"journal-{FORMAT}"
FILES = "????-??-??.jsonl"
SUMS = ".sums"  # beside a day's file: what reports have made of it


class Cut(Struct, frozen=True, array_like=True, gc=False):
    """The tokens that one request lacks, in all results of one tool and interceptor."""

    tool: str
    interceptor: str
    old: int  # in results that earlier requests held too
    new: int


class Shortened(Struct, frozen=True, array_like=True, gc=False):
    key: str  # the same in each record that lists this result
    hash: str  # empty where the view has no marker, and so no stored original
    tool: str
    interceptor: str
    before: int
    after: int
    name: str = ""  # of its file or command


class Held(Struct, frozen=True, array_like=True, gc=False):
    """What a prompt consists of."""

    prefix: int = 0  # the system prompt and the tools
    results: int = 0
    reasoning: int = 0
    calls: int = 0
    messages: int = 0  # the words of the user and of the model


class Folded(Struct, frozen=True, array_like=True, gc=False):
    why: str  # such as "pause", "model", "prefix" or "carried"
    results: int  # how many
    freed: int  # tokens of those results, less their stubs
    reasoning: int  # tokens of the reasoning that went with them


class Record(Struct, kw_only=True, omit_defaults=True, gc=False):
    """Token counts outside `rounds` are estimates. `cuts`, `shortened` and `tools` are in o200k_base's tokens."""

    time: float
    pid: int = 0
    client: str = ""
    host: str = ""
    model: str = ""
    session: str = ""  # the client's id for it, which sub-agents and side requests share
    conversation: str = ""  # our id for it, where the client has none
    kind: str = ""  # "main", "subagent", "workflow", "compaction" or "auxiliary", where that is known
    project: str = ""  # the agent's working directory
    login: bool = False  # a subscription pays for it
    status: int = 0  # of the reply; 0 if there was none
    left_alone: bool = False
    reason: str = ""  # why it was left alone or saved nothing; reads well after "since"
    refresh: bool = False  # Headroom sent it, to keep a cache warm
    rounds: list[Usage] = []  # all but the first were sent by Headroom
    failures: dict[str, int] = {}  # by interceptor, since this process's last record

    # The first round's prompt.
    newest: int = 0  # tokens since the request before, which no cache can hold
    held: Held | None = None  # the rest
    scale: float = 1.0  # the model's tokens for one of o200k_base's
    toolset: str = ""  # names the client's list of tools
    tools: dict[str, int] = {}  # their sizes, where a conversation first shows that list
    called: list[str] = []  # the tools that the model's last turn called

    # The provider's cache.
    lifetime: int = 0  # in seconds; 0 if unknown
    pause: int = 0  # seconds since the conversation's request before
    cold: str = ""  # why it lacked the history: "start", "pause", "model", "tools", "system", "history" or "other"
    edited: bool = False  # the history may differ, through us, from what the provider had cached
    kept_warm: bool = False  # it would have expired but for our refreshes
    shared: int = 0  # tokens that it would have held even so
    forfeited: int = 0  # tokens that it holds for all users, but not for a request that declares our tool

    # What Headroom took out and put in.
    cuts: list[Cut] = []
    shortened: list[Shortened] = []  # the new results only
    fold: Folded | None = None  # if one was made for this request
    freed: int = 0  # tokens of the client's results that all folds keep out of it, less their stubs
    dropped: int = 0  # and of the reasoning that went with them
    retrieved: list[str] = []  # hashes
    definition: int = 0  # tokens of our tool
    carried: int = 0  # tokens of earlier hidden rounds
    owed: int = 0  # tokens of our answers that are sent for the first time


_decoder = msgspec.json.Decoder(Record)


def folder() -> Path:
    return home() / _FOLDER


def append(*records: Record) -> None:
    """Raises OSError."""
    for name, same_day in itertools.groupby(records, key=lambda record: _file_name(record.time)):
        # The line break comes first, so that a line torn by a full disk does not take the next one with it.
        _append_lines(name, b"".join([b"\n" + _encode(record) for record in same_day]))


def _append_lines(name: str, lines: bytes) -> None:
    path = f"{home_folder()}/{_FOLDER}/{name}"  # pathlib would take longer than the write
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
    except FileNotFoundError:
        make_private(folder())
        _expire(folder())
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        os.write(descriptor, lines)  # one appending write does not mix with another process's
    finally:
        os.close(descriptor)


def _encode(record: Record) -> bytes:
    try:
        return msgspec.json.encode(record)
    except UnicodeEncodeError:  # half of a surrogate pair, which a client can put in a name
        return json.dumps(msgspec.to_builtins(record), ensure_ascii=False).encode(errors="replace")


def _expire(where: Path) -> None:
    """Counts back from the last day with a record too, so that a request under a wrong clock removes nothing."""
    paths = sorted(where.glob(FILES))
    latest = min(time.time(), start_of(paths[-1])) if paths else 0.0
    for path in paths:
        if start_of(path) < latest - LIFETIME_S:
            path.unlink(missing_ok=True)
            path.with_suffix(SUMS).unlink(missing_ok=True)


def start_of(day: Path) -> float:
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(day.stem).replace(tzinfo=UTC).timestamp()
    return 0.0


def _file_name(moment: float) -> str:
    return time.strftime("%Y-%m-%d.jsonl", time.gmtime(moment))


@contextlib.contextmanager
def reading() -> Iterator[None]:
    """Turns a failure to read the journal's files into a StoreError."""
    try:
        yield
    except OSError as error:
        raise StoreError(f"Headroom's journal cannot be read: {error}") from None


def days(since: float = 0.0) -> list[Path]:
    """The files that can hold a record from a time.time() on, oldest first. Raises OSError."""
    if not folder().exists():
        return []
    return sorted(path for path in folder().iterdir() if path.match(FILES) and path.name >= _file_name(since))


def parse(lines: bytes) -> list[Record]:
    """The records among these lines, without any that are damaged."""
    try:
        return _decoder.decode_lines(lines)
    except ValueError:
        return [record for line in lines.splitlines() if (record := _parse_line(line))]


def _parse_line(line: bytes) -> Record | None:
    try:
        return _decoder.decode(line)
    except ValueError:
        # msgspec refuses half of a surrogate pair, which version 0.1 wrote.
        with contextlib.suppress(ValueError):
            return _decoder.decode(json.dumps(json.loads(line), ensure_ascii=False).encode(errors="replace"))
    return None


def stream(since: float = 0.0) -> Iterator[Record]:
    """The records from a time.time() on, oldest first. Raises StoreError."""
    with reading():
        for path in days(since):
            records = [record for record in parse(path.read_bytes()) if record.time >= since]
            yield from sorted(records, key=lambda record: record.time)


def read(since: float = 0.0) -> list[Record]:
    return list(stream(since))


def shortened(hash_: str) -> list[Shortened]:
    """Each result whose original has this hash, oldest first. Raises StoreError."""
    wanted = json.dumps(hash_).encode()
    with reading():
        lines = [line for path in days() for line in path.read_bytes().splitlines() if wanted in line]
    return [result for record in parse(b"\n".join(lines)) for result in record.shortened if result.hash == hash_]
