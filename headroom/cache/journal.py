"""One record for each request to a model: counts, names and hashes, never content or a credential.

Each UTC day has a file of JSON lines, to which any number of processes append.
"""

import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

from headroom.cache.tables import LIFETIME_S, StoreError, make_private
from headroom.config import home

FORMAT = "v1"
FILES = "????-??-??.jsonl"


class Billed(NamedTuple):
    """The provider's own count for one round. The three kinds of input do not overlap."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # the part of cache_write that is kept for an hour
    output: int = 0

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write


class Cut(NamedTuple):
    """The tokens that one request lacks, in all results of one tool and interceptor."""

    tool: str
    interceptor: str
    old: int  # in results that earlier requests held too
    new: int


class Shortened(NamedTuple):
    key: str  # the same in each record that lists this result
    hash: str  # empty where the view has no marker, and so no stored original
    tool: str
    interceptor: str
    before: int
    after: int


@dataclass(kw_only=True)
class Record:
    """Token counts outside `rounds` are estimates."""

    time: float = field(default_factory=time.time)
    pid: int = field(default_factory=os.getpid)
    client: str = ""
    host: str = ""
    model: str = ""
    status: int = 0  # of the reply; 0 if there was none
    left_alone: bool = False
    reason: str = ""  # why it was left alone or saved nothing; reads well after "since"
    rounds: Sequence[Billed] = ()  # all but the first were sent by Headroom
    cuts: Sequence[Cut] = ()
    shortened: Sequence[Shortened] = ()  # the new results only
    retrieved: Sequence[str] = ()  # hashes
    definition: int = 0  # tokens of our tool
    carried: int = 0  # tokens of earlier hidden rounds
    owed: int = 0  # tokens of our answers that are sent for the first time
    newest: int = 0  # tokens since the request before, which no cache can hold
    edited: bool = False  # the history may differ, through us, from what the provider had cached
    failures: Mapping[str, int] = field(default_factory=dict)  # by interceptor, since this process's last record


_BLANK = vars(Record(time=0.0, pid=0))
_ROWS: dict[str, Any] = {"rounds": Billed, "cuts": Cut, "shortened": Shortened}
_PLAIN = {each.name: each.type for each in fields(Record) if each.type in (str, int, bool)}


def folder(base: Path | None = None) -> Path:
    return (base or home()) / f"journal-{FORMAT}"


def append(record: Record, base: Path | None = None) -> None:
    """Raises OSError."""
    entry = {name: value for name, value in vars(record).items() if value}
    # The line break comes first, so that a line torn by a full disk does not take the next one with it.
    line = b"\n" + json.dumps(entry, separators=(",", ":")).encode()
    path = folder(base) / _file_name(record.time)
    if not path.exists():
        make_private(path.parent)
        for old in _files(path.parent):
            if old.name < _file_name(time.time() - LIFETIME_S):
                old.unlink(missing_ok=True)
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        os.write(descriptor, line)  # one appending write does not mix with another process's
    finally:
        os.close(descriptor)


def read(since: float | None = None) -> list[Record]:
    """The records from a time.time() on, oldest first, without any that are damaged. Raises StoreError."""
    since = max(since or 0.0, 0.0)
    try:
        paths = [path for path in _files(folder()) if path.name >= _file_name(since)]
        records = [record for path in paths for record in _records(path) if record.time >= since]
    except OSError as error:
        raise StoreError(f"Headroom's journal cannot be read: {error}") from None
    return sorted(records, key=lambda record: record.time)


def _file_name(moment: float) -> str:
    return time.strftime("%Y-%m-%d.jsonl", time.gmtime(moment))


def _files(where: Path) -> list[Path]:
    return [path for path in where.iterdir() if path.match(FILES)] if where.exists() else []


def _records(path: Path) -> Iterator[Record]:
    with path.open("rb") as lines:
        for line in lines:
            try:
                yield _parse(json.loads(line))
            except (AttributeError, LookupError, TypeError, ValueError):
                continue


def _parse(entry: dict[str, Any]) -> Record:
    known = {name: _PLAIN[name](value) if name in _PLAIN else value for name, value in entry.items() if name in _BLANK}
    rows = {name: [kind(*row) for row in entry.get(name, ())] for name, kind in _ROWS.items()}
    values: dict[str, Any] = _BLANK | known | rows | {"time": float(entry["time"])}
    return Record(**values)
