"""Lines, some of them marked to be left out, and the view that results."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from headroom.transforms.compression_summary import gap

_SHORTEST_GAP = 90  # characters
_KINDS_NAMED = 3
_VALUES_CHARS = 330
_SLICE = 1_500_000  # characters; no single call on this much holds up other threads for long


def rewrite_in_slices(text: str, rewrite: Callable[[str], list[str]], size: int = _SLICE) -> str:
    """`rewrite` is given whole lines, and returns the lines to put in their place."""
    parts, start = [], 0
    while start <= len(text):
        stop = text.find("\n", start + size) % (len(text) + 1)
        parts.append("\n".join(rewrite(text[start:stop])))
        start = stop + 1
    return "\n".join(parts)


class Fold:
    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.kinds: list[str | None] = [None] * len(lines)  # what a hidden line is; None shows it
        self.values: dict[int, str] = {}  # what sets a hidden line apart, such as its place in the source
        self.settled: set[int] = set()  # lines that an earlier pass has decided
        self.followers: set[int] = set()  # lines that form one record with the line above

    @property
    def is_build(self) -> bool:
        """Whether earlier passes found enough tests, steps or messages to show that a tool is reporting."""
        return 10 * len(self.settled) >= len(self.lines)

    def hide(self, numbers: Iterable[int], kind: str) -> None:
        for number in numbers:
            self.kinds[number] = kind

    def show(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            if 0 <= number < len(self.kinds):
                self.kinds[number] = None

    def view(self, shortest: int = _SHORTEST_GAP) -> list[str]:
        """A run is shown after all where its mark would save fewer than `shortest` characters."""
        shown: list[str] = []
        last: Counter[str] = Counter()  # the kinds in the last mark that spelt them out
        for hidden, run in self._runs():
            lines = self.lines[run.start : run.stop]
            if hidden and (size := sum(map(len, lines))) >= shortest:
                kinds = Counter(filter(None, self.kinds[run.start : run.stop]))
                detail = self._detail(run, kinds)
                again = len(detail) > 30 and _is_covered(kinds, last) and self.values.keys().isdisjoint(run)
                detail = "same kinds as last gap" if again else detail
                if size >= shortest + 1.5 * len(detail):
                    lines = [gap(len(run), detail=detail)]
                    last = last if again else kinds
            shown += lines
        return shown

    def _runs(self) -> Iterator[tuple[bool, range]]:
        start = 0
        for hidden, run in groupby([kind is not None for kind in self.kinds]):
            stop = start + len(list(run))
            yield hidden, range(start, stop)
            start = stop

    def _detail(self, run: range, kinds: Counter[str]) -> str:
        """An empty kind marks a line that goes with its neighbours, and is not named."""
        values: dict[str | None, list[str]] = {}
        for number in filter(self.values.__contains__, run) if self.values else ():
            values.setdefault(self.kinds[number], []).append(self.values[number])
        named = sorted(kinds, key=lambda kind: (kind not in values, -kinds[kind]))[:_KINDS_NAMED]
        room = _VALUES_CHARS // max(1, min(len(values), _KINDS_NAMED))
        parts = [
            ("" if kinds[kind] == len(run) else f"{kinds[kind]} ")
            + kind
            + (f" ({_listed(values[kind], room).replace('\\', '/')})" if kind in values else "")
            for kind in named
        ]
        if others := len(kinds) - len(named):
            parts.append(f"{others} more kind{'s' * (others > 1)}")
        return "; ".join(parts)


def _is_covered(kinds: Counter[str], last: Counter[str]) -> bool:
    return kinds.keys() <= last.keys() and kinds.most_common(1)[0][0] in dict(last.most_common(_KINDS_NAMED))


def _listed(values: list[str], room: int) -> str:
    """`a.py:3, a.py:9` is written `a.py:3,9`."""
    text, last = "", ""
    for count, value in enumerate(values):
        if len(text) > room:
            return f"{text} and {len(values) - count} more"
        path, _, line = value.rpartition(":")
        text += f",{line}" if path and path == last and line.isdigit() else f"{', ' * bool(text)}{value}"
        last = path
    return text
