"""Logs, test runs and builds: entries of a routine kind are left out and counted, and those that stand out stay."""

import operator
import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import chain, pairwise

from headroom.text import gutter
from headroom.transforms import cuts, passes, question
from headroom.transforms.base import Compressor, Context, View
from headroom.transforms.columns import notes
from headroom.transforms.compression_summary import gap
from headroom.transforms.lines.fold import SHORTEST_GAP, hold_for, is_diff_or_document
from headroom.transforms.lines.kinds import Log, is_stamped

_WORTHWHILE = 0.9  # of the length; a text that folds less is not mostly noise
_SHORTEST_FILE = 100  # lines; a shorter read is a range that the model chose
_MOST_HEADINGS = 6
_MOST_HEADING_KINDS = 16
_MOST_SLOW_TESTS = 5
_TAIL = 2
_MOST_WITH_NEIGHBOURS = 40  # rare entries; where there are more, none is the event that the log is read for
_PASSED = -1  # in place of the number of a kind

# out/run.log, app.err.1, /var/log/syslog
_LOG_FILE = re.compile(r"(?i)\.(?:log|out|err|output|trace|stdout|stderr)(?:\.\d+)?$|^/var/log/")
# build.txt, or a name without a suffix
_PLAIN_FILE = re.compile(r"(?i)(?:^|[/\\])[^./\\]+$|\.txt$")
# "Job 17:", "== db ==" or "[worker 3]"
_TITLE = re.compile(r"^ *[-=#*_<\[]|:\s*$")
# A second or more: (7.20s), (1200 ms)
_SLOW = re.compile(r"(?<![\w.])(?:([1-9]\d{0,5}(?:\.\d+)?) ?s(?:ec)?|(\d{1,6})\d{3}(?:\.\d+)? ?ms)\b")


def may_be_log(name: str) -> bool:
    return bool(_LOG_FILE.search(name) or _PLAIN_FILE.search(name))


def is_log(text: str, context: Context) -> bool:
    """A file whose name leaves it open must show by its lines that it is a log."""
    if all(map(_LOG_FILE.search, context.action.files)):
        return True
    return hold_for(0.5, is_stamped, text[:4_000].splitlines())


class Logs(Compressor):
    name = "logs"
    priority = 20  # any text has lines, so the compressors that know a format go first
    keeps_lines = True

    def takes_file(self, name: str, context: Context) -> bool:
        return may_be_log(name)

    def compress(self, text: str, context: Context) -> View | None:
        if not context.may_omit or is_diff_or_document(text):
            return None
        if not is_log(text, context) or (context.action.files and text.count("\n") < _SHORTEST_FILE):
            return None
        body = text.rstrip()
        lines = body.split("\n")
        plain = body
        if run := gutter.whole(lines, context.action.gutters):
            plain = "\n".join([*lines[: run.start], *run.texts, *lines[run.end :]])
        fold = _Fold(Log(plain, may_sample=cuts.is_large(text)), lines, context)
        view = "\n".join(fold.view()) + text[len(body) :]
        return View(view, omits=True) if len(view) < _WORTHWHILE * len(text) else None


class _Fold:
    """Decides which entries of a log are shown."""

    def __init__(self, log: Log, lines: list[str], context: Context) -> None:
        self._log = log
        self._lines = lines
        self._texts = list(map(lines.__getitem__, log.starts[:-1]))  # the first line of each entry, as it was written
        self._kind_of: dict[int, int] = {}
        for number, kind in enumerate(log.kinds):
            self._kind_of |= dict.fromkeys(kind, number)
        self._counts: list[list[str]] = []  # of each kind, its fields with few values
        passed = [entry for entry in sorted(log.others) if log.entries[entry].rstrip() == passes.BLANK]
        self._kind_of |= dict.fromkeys(passed, _PASSED)
        self._shown = set(log.others).difference(passed)
        if self._kind_of:
            self._show_neighbours()
            self._show_notable()
            self._shown.update(_slowest(passed, self._texts))
            self._shown.update(question.wanted(self._log.entries, context))
            self._shown.update(self._changed(context.earlier))
            self._shown.update(range(len(self._texts))[-_TAIL:])
            self._show_headings()

    def _show_neighbours(self) -> None:
        if len(self._shown) > _MOST_WITH_NEIGHBOURS:
            return
        near = {entry + step for entry in self._shown for step in (-1, 1)}
        self._shown.update(entry for entry in near if self._kind_of.get(entry, _PASSED) != _PASSED)

    def _show_notable(self) -> None:
        for kind in self._log.kinds:
            columns = list(self._log.columns(kind))
            self._shown.update((kind[0], kind[-1]))
            for column in columns:
                self._shown.update(column.odd_rows(are_alike=not self._log.may_sample), column.telling_rows())
            self._counts.append([f"{each.name} {counts}".lstrip() for each in columns if (counts := each.counted())])

    def _changed(self, earlier: str) -> Iterator[int]:
        for line in question.changed(self._lines, earlier.rstrip().split("\n")) if earlier else ():
            yield bisect_left(self._log.starts, line + 1) - 1

    def _show_headings(self) -> None:
        """Above each entry that is shown, the last of each kind that could be its heading."""
        kinds = list(filter(self._could_head, self._log.kinds))
        if not kinds:
            return
        if len(kinds) > _MOST_HEADING_KINDS:  # among so many, chance alone keeps a kind's entries apart
            kinds = [kind for kind in kinds if _TITLE.search(title := self._texts[kind[0]]) and not is_stamped(title)]
        headings = sorted(chain.from_iterable(kinds))
        for before, entry in pairwise([-1, *sorted(self._shown)]):
            found: dict[int, int] = {}
            for heading in reversed(headings[bisect_left(headings, before + 1) : bisect_left(headings, entry)]):
                if self._kind_of[heading] in found:
                    continue
                is_next = heading + 1 == entry or heading + 1 in found.values()
                if is_next or len(found) < _MOST_HEADINGS:
                    found[self._kind_of[heading]] = heading
            self._shown.update(found.values())

    def _could_head(self, kind: list[int]) -> bool:
        """A heading has other lines below it. One without a time may also head many empty sections."""
        doubled = list(map(operator.sub, kind[1:], kind)).count(1)
        return not doubled or (5 * doubled < 4 * len(kind) and not is_stamped(self._texts[kind[0]]))

    def view(self) -> Iterator[str]:
        starts = self._log.starts
        gaps = list(self._gaps())
        thinned = set().union(*(kinds for _, kinds in gaps)) - {_PASSED}
        # Each edit puts a mark in place of the lines from a start to a stop.
        edits = [(starts[run.start], starts[run.stop], self._mark(run, kinds)) for run, kinds in gaps]
        for number in thinned:
            kind = self._log.kinds[number]
            below = starts[kind[0] + 1]
            tally = notes(f"the above is the first of {len(kind)} of its kind", self._counts[number])
            edits += ((below, below, line) for line in tally)
        position = 0
        for start, stop, mark in sorted(edits, key=lambda edit: edit[:2]):
            yield from self._lines[position:start]
            yield mark
            position = stop
        yield from self._lines[position:]

    def _gaps(self) -> Iterator[tuple[range, set[int]]]:
        """Each run to leave out, with its kinds. Without times on it, it must repeat itself, so a passage stays."""
        starts = self._log.starts
        for before, entry in pairwise([-1, *sorted(self._shown)]):
            run = range(before + 1, entry)
            if len(run) < 2:
                continue
            kinds = set(map(self._kind_of.__getitem__, run))
            repeats = kinds == {_PASSED} or 2 * len(kinds) <= len(run) or is_stamped(self._texts[run.start])
            size = sum(map(len, self._lines[starts[run.start] : starts[run.stop]]))
            if repeats and size >= SHORTEST_GAP:
                yield run, kinds

    def _mark(self, run: range, kinds: set[int]) -> str:
        count = self._log.starts[run.stop] - self._log.starts[run.start]
        return gap(count, detail="passed" if kinds == {_PASSED} else "")


def _slowest(passed: list[int], texts: list[str]) -> list[int]:
    seconds = {entry: float(found[1] or found[2]) for entry in passed if (found := _SLOW.search(texts[entry][-30:]))}
    return sorted(seconds, key=seconds.__getitem__)[-_MOST_SLOW_TESTS:]
