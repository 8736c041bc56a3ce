"""Each day's sums. They are kept beside the day's records, so that those are read once.

The proxy runs this module as a program when it finds a finished day with no sums.
"""

import contextlib
import gc
import inspect
import multiprocessing
import os
import threading
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib import metadata
from itertools import repeat
from pathlib import Path

import msgspec

from headroom.cache import journal
from headroom.ccr import balance
from headroom.keys import digest
from headroom.providers import prices
from headroom.reports.stakes import Stakes
from headroom.reports.tally import Tally, tally

_WORTH_A_PROCESS = 8_000_000  # bytes of records
_MOST_PROCESSES = 4

_encoder = msgspec.msgpack.Encoder(enc_hook=lambda amount: (amount.real, amount.imag))
_decoder = msgspec.msgpack.Decoder(Tally, dec_hook=lambda _, pair: complex(*pair))


def tallies(since: float) -> Iterator[Tally]:
    """The newest first. Raises StoreError."""
    with journal.reading():
        method = _method()
        stamps = {
            path: _stamp(path, method) if since <= journal.start_of(path) else b"" for path in journal.days(since)[::-1]
        }
        kept = {path for path, stamp in stamps.items() if stamp and _begins_with(path.with_suffix(journal.SUMS), stamp)}
        with contextlib.closing(_add_up({path: stamps[path] for path in stamps if path not in kept}, since)) as made:
            for path, stamp in stamps.items():
                yield _kept(path, stamp) if path in kept else _decoder.decode(next(made))


def _method() -> str:
    """Names the code and the prices that turn records into sums."""
    sources = [Path(inspect.getfile(each)).read_text("utf-8") for each in (balance, prices, Stakes, Tally)]
    return digest(metadata.version("genai-prices"), *sources)


def _stamp(path: Path, method: str) -> bytes:
    """Names all that a day's sums depend on. Their hours are local."""
    status = path.stat()
    offsets = [time.localtime(journal.start_of(path) + seconds).tm_gmtoff for seconds in (0, 86_400)]
    return digest(method, str([status.st_size, status.st_mtime_ns, *offsets])).encode()


def _begins_with(path: Path, stamp: bytes) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(len(stamp)) == stamp
    return False


def _kept(path: Path, stamp: bytes) -> Tally:
    try:
        return _decoder.decode(path.with_suffix(journal.SUMS).read_bytes().removeprefix(stamp))
    except (OSError, ValueError):
        return _decoder.decode(_add_up_day(path, stamp, 0.0))


def _add_up(stamps: dict[Path, bytes], since: float) -> Generator[bytes]:
    work = (stamps, stamps.values(), repeat(since))
    worth = sum(path.stat().st_size for path in stamps) // _WORTH_A_PROCESS
    processes = min(worth, os.cpu_count() or 1, _MOST_PROCESSES)
    if processes < 2 or threading.active_count() > 1:  # a fork is only safe in a process with one thread
        yield from map(_add_up_day, *work)
        return
    import genai_prices.data  # noqa: F401  (loaded once, for all of them)

    with ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), initializer=gc.disable) as pool:
        yield from pool.map(_add_up_day, *work)


def _add_up_day(path: Path, stamp: bytes, since: float) -> bytes:
    """With no stamp, only a part of the day is wanted, and nothing is kept."""
    records = journal.parse(path.read_bytes())
    if not stamp:
        return _encoder.encode(tally(record for record in records if record.time >= since))
    sums = _encoder.encode(tally(records))
    # Sums that are torn or missing are made again, so a failure here costs only time.
    with contextlib.suppress(OSError), open(path.with_suffix(journal.SUMS), "wb", opener=_private) as file:
        file.write(stamp + sums)
    return sums


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _keep_finished_days() -> None:
    method = _method()
    for path in journal.days()[:-1]:
        stamp = _stamp(path, method)
        if not _begins_with(path.with_suffix(journal.SUMS), stamp):
            _add_up_day(path, stamp, 0.0)


if __name__ == "__main__":
    os.nice(5)
    _keep_finished_days()
