"""Ledger keys for the replies and results in a history, made only of what clients leave alone.

An id that a provider made at random is a key by itself. Where there is none, the key also covers the trail:
the steps since the last such id, or since the conversation began.
"""

import json
import re
from collections.abc import Iterable, Sequence

from headroom.keys import digest
from headroom.providers.base import Output, Part, Step

_MIXED_RUN = re.compile(r"(?=[A-Za-z0-9]{12})[A-Za-z]{0,24}+[0-9]{1,24}+[A-Za-z]")
_COUNTER = re.compile(r"[:_.-][0-9]{1,4}\Z")


def _is_random(id_: str) -> bool:
    """Not call_0, nor functions.getS3BucketPolicy:3."""
    return bool(_MIXED_RUN.search(id_)) and not _COUNTER.search(id_[-5:])


def squeezed(text: str) -> str:
    """Clients trim and join texts, so white space does not count."""
    return "".join(text.split())


def _ids(parts: Iterable[Part]) -> list[str]:
    return [id_ for part in parts for id_ in (part.id, part.item_id) if id_]


def _said(parts: Sequence[Part]) -> list[str]:
    return [squeezed("".join(part.text for part in parts)), *(part.name for part in parts if part.kind == "call")]


class Keys:
    """The keys of one history. A position is a step's index, or the number of steps for the reply to come."""

    def __init__(self, steps: Sequence[Step], scope: str, origin: str = "") -> None:
        self._steps, self._scope = steps, scope
        self._trails = {0: digest(scope, origin)}
        self._result_keys: dict[int, list[str]] = {}
        self._first_use: dict[str, int] = {}
        self._repeated_at: dict[str, int] = {}
        for position, step in enumerate(steps):
            for id_ in _ids(step.parts):
                if self._first_use.setdefault(id_, position) != position:
                    self._repeated_at.setdefault(id_, position)

    def named(self, id_: str) -> str:
        return digest(self._scope, "reply", id_)

    def reply_ids(self, position: int, parts: Sequence[Part]) -> list[str]:
        fresh = (id_ for id_ in _ids(parts) if self._first_use.get(id_, position) >= position)
        return [self.named(id_) for id_ in fresh if _is_random(id_)]

    def reply_content(self, position: int, parts: Sequence[Part]) -> str:
        arguments = json.dumps([part.input for part in parts if part.kind == "call"], sort_keys=True, default=str)
        return digest(self._trail(position), "reply", *_said(parts), arguments)

    def all_results(self) -> list[list[str]]:
        """For each step, one key for each of its outputs."""
        return [self._results(position) if step.outputs else [] for position, step in enumerate(self._steps)]

    def _results(self, position: int) -> list[str]:
        if position not in self._result_keys:
            keys: list[str] = []
            for output in self._steps[position].outputs:
                context = self._scope if self._stands_alone(output, position) else self._trail(position)
                key = digest(context, "result", output.call_id or output.name, output.text)
                while key in keys:
                    key = digest(key)
                keys.append(key)
            self._result_keys[position] = keys
        return self._result_keys[position]

    def _stands_alone(self, output: Output, position: int) -> bool:
        return self._repeated_at.get(output.call_id, position) >= position and _is_random(output.call_id)

    def _trail(self, position: int) -> str:
        start = position
        while start not in self._trails:
            outputs = self._steps[start - 1].outputs
            if anchors := [each.call_id for each in outputs if self._stands_alone(each, start - 1)]:
                self._trails[start] = digest(self._scope, *sorted(anchors))
            else:
                start -= 1
        for index in range(start, position):
            step = self._steps[index]
            said = (
                _said(step.parts) if step.from_model else [*map(squeezed, step.prompts), *sorted(self._results(index))]
            )
            self._trails[index + 1] = digest(self._trails[index], *said)
        return self._trails[position]
