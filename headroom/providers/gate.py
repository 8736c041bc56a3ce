"""Order and numbering for streams whose events belong to numbered items."""

from collections import deque
from collections.abc import Iterator


class Gate[Event]:
    """Passes events on in order, and numbers the items that the client sees without gaps, across rounds.

    An event waits while its item, or that of an earlier event, is held.
    """

    def __init__(self) -> None:
        self._count = 0
        self.next_round()

    def next_round(self) -> None:
        self._waiting: deque[tuple[int, Event]] = deque()
        self._held: set[int] = set()
        self._hidden: set[int] = set()
        self._numbers: dict[int, int] = {}

    def hold(self, item: int) -> None:
        self._held.add(item)

    def release(self, item: int, shown: bool) -> None:
        self._held.discard(item)
        if not shown:
            self._hidden.add(item)

    def retract(self, item: int) -> None:
        """The provider takes back its newest item, and may give its place to another. Drain first."""
        self._hidden.discard(item)
        if item in self._numbers:
            self._count = self._numbers.pop(item)

    def number(self, item: int) -> int:
        """The number by which the client knows an item."""
        if item not in self._numbers:
            self._numbers[item] = self._count
            self._count += 1
        return self._numbers[item]

    def add(self, item: int, event: Event) -> None:
        self._waiting.append((item, event))

    def drain(self) -> Iterator[tuple[int, Event]]:
        while self._waiting and self._waiting[0][0] not in self._held:
            item, event = self._waiting.popleft()
            if item not in self._hidden:
                yield self.number(item), event

    def abandon(self) -> Iterator[tuple[int, Event]]:
        """The stream has ended, so what is still held will never be complete."""
        for item in list(self._held):
            self.release(item, shown=False)
        return self.drain()
