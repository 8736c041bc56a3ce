"""Ledger keys for the replies and results in a history, made only of what clients leave alone.

A request does not say which conversation it belongs to: sub-agents share a session id, and some clients send none.
So each piece of the history is looked up by itself. That also makes forks, rewinds and resumed conversations ordinary.

Clients rewrite much of what they resend: the system text, the first message, white space, the order of arguments.
What survives is the ids that the provider made. An id that was made at random is therefore a key by itself.

Some providers count their ids (call_0) or give none, and a turn of plain text has none anywhere. There the key also
covers the trail: all that was said since the last random id, or since the conversation began.

A trail that no random id anchors can be anyone's: "continue", answered by "Done.". So a reply on such a trail is
recorded under the caller's credential and prompt together, and under each alone. Another caller has neither; one whose
key was rotated still has the prompt, and one whose client rewrote the prompt still has the credential.
"""

import json
import re
from collections.abc import Iterable, Sequence

from headroom.cache.ledger import Ledger
from headroom.keys import digest
from headroom.providers.base import Output, Part, Step
from headroom.text import notes

# toolu_01STmh3MgBRE8iKVEGh22Td5, call_x7Qk29LmZp0a
_MIXED_RUN = re.compile(r"(?=[A-Za-z0-9]{12})[A-Za-z]{0,24}+[0-9]{1,24}+[A-Za-z]")
# functions.getS3BucketPolicy:3
_COUNTER = re.compile(r"[:_.-][0-9]{1,4}\Z")
_OPENING_CHARS = 500  # Gemini CLI keeps 2,048 bytes


def is_random(id_: str) -> bool:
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

    def __init__(self, scope: str, origin: str = "", ledger: Ledger | None = None) -> None:
        self.steps: list[Step] = []
        self._scope = scope
        self._ledger = ledger
        self._trails = {0: digest(scope, origin)}
        self._result_keys: dict[int, list[str]] = {}
        self._first_use: dict[str, int] = {}
        self._repeated_at: dict[str, int] = {}
        self._first_anchor: int | None = None

    def add(self, steps: Iterable[Step]) -> None:
        for step in steps:
            position = len(self.steps)
            self.steps.append(step)
            for id_ in _ids(step.parts):
                if self._first_use.setdefault(id_, position) != position:
                    self._repeated_at.setdefault(id_, position)
            if self._first_anchor is None and self._anchors(position):
                self._first_anchor = position

    def named(self, id_: str) -> str:
        return digest(self._scope, "reply", id_)

    def reply_ids(self, position: int, parts: Sequence[Part]) -> list[str]:
        fresh = (id_ for id_ in _ids(parts) if self._first_use.get(id_, position) >= position)
        return [self.named(id_) for id_ in fresh if is_random(id_)]

    def reply_content(self, position: int, parts: Sequence[Part]) -> str:
        arguments = json.dumps([part.input for part in parts if part.kind == "call"], sort_keys=True, default=str)
        return digest(self.trail(position), "reply", *_said(parts), arguments)

    def owned(self, key: str, position: int, signs: Sequence[str]) -> list[str]:
        """The keys for something on the trail at `position`. Each of `signs` tells this caller from others."""
        if self._first_anchor is not None and self._first_anchor < position:
            return [key]
        return [digest(key, sign) for sign in signs]

    def results(self, position: int) -> list[str]:
        """One key for each output of a step."""
        if position not in self._result_keys:
            keys: list[str] = []
            latest: dict[str, str] = {}  # equal outputs each get the digest of the key before
            for output in self.steps[position].outputs:
                key = self._key_before_cut(output, position) or self._key(output, position, "result", output.text)
                latest[key] = digest(latest[key]) if key in latest else key
                keys.append(latest[key])
            self._result_keys[position] = keys
        return self._result_keys[position]

    def by_opening(self, output: Output, position: int) -> str:
        """A second key for a long result, which still holds once the client has cut it. Empty if none is needed."""
        if not output.name or len(output.text) < _OPENING_CHARS:
            return ""
        return self._key(output, position, "opening", output.text[:_OPENING_CHARS])

    def _key_before_cut(self, output: Output, position: int) -> str:
        if self._ledger is None or not notes.was_cut_later(output.text):
            return ""
        alias = self.by_opening(output, position)
        return str(self._ledger.read([alias]).entries.get(alias, {}).get("key", ""))

    def _key(self, output: Output, position: int, kind: str, text: str) -> str:
        context = self._scope if self._stands_alone(output, position) else self.trail(position)
        return digest(context, kind, output.call_id or output.name, text)

    def trail(self, position: int) -> str:
        start = position
        while start not in self._trails:
            if anchors := self._anchors(start - 1):
                self._trails[start] = digest(self._scope, *sorted(anchors))
            else:
                start -= 1
        for index in range(start, position):
            step = self.steps[index]
            if step.from_model:
                said = _said(step.parts)
            else:
                said = [*map(squeezed, step.prompts), *sorted(self.results(index))]
            self._trails[index + 1] = digest(self._trails[index], *said)
        return self._trails[position]

    def _anchors(self, position: int) -> list[str]:
        return [each.call_id for each in self.steps[position].outputs if self._stands_alone(each, position)]

    def _stands_alone(self, output: Output, position: int) -> bool:
        return self._repeated_at.get(output.call_id, position) >= position and is_random(output.call_id)
