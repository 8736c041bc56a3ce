"""CPU time and peak memory of one call, at three sizes ten times apart."""

import gc
import itertools
import statistics
import time
import tracemalloc

from bench.report import against, amount, show

SIZES = (10_000, 100_000, 1_000_000)
MOST_GROWTH = 12
_RUNS = (7, 5, 3)


def compare(title, cases, sizes=SIZES):
    """A case is `prepare(size, seed)`, which returns the call to measure. That call returns the size of its output.

    Each run has a seed of its own, so that no cache answers for it.
    """
    names = [amount(size) for size in sizes]
    columns = ["", *(f"ms\n{name}" for name in names), "growth", *(f"MB\n{name}" for name in names), "growth", "out %"]
    caption = f"Median CPU time, and peak Python memory. ! marks growth above {MOST_GROWTH}. Out: at the largest size."
    show(title, columns, ([name, *_measure(prepare, sizes)] for name, prepare in cases.items()), caption)


def _measure(prepare, sizes):
    seeds = itertools.count()
    prepare(sizes[0], next(seeds))()  # imports and the vocabulary
    times, peaks = [], []
    for size, runs in zip(sizes, _RUNS, strict=True):
        timed = [_time(prepare(size, next(seeds))) for _ in range(runs)]
        times.append(statistics.median(ms for ms, _ in timed))
        peaks.append(_peak(prepare(size, next(seeds))))
    return [*times, _growth(times), *peaks, _growth(peaks), 100 * timed[-1][1] / sizes[-1]]


def _time(call):
    gc.freeze()  # as in the proxy, collections skip what was there before
    started = time.process_time()
    output = call()
    elapsed = time.process_time() - started
    gc.unfreeze()
    return 1000 * elapsed, output


def _peak(call):
    tracemalloc.start()
    call()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def _growth(values):
    return ", ".join(against(larger / smaller, MOST_GROWTH) for smaller, larger in itertools.pairwise(values))
