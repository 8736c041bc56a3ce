"""Notices a tool call that would write one of our marks into the user's files."""

import re
from collections.abc import Sequence

from headroom.jsontext import strings
from headroom.providers.base import Part
from headroom.text.clients import only_reads
from headroom.transforms.compression_summary import MARK, OWN_MARK, SHORT_FOLDERS

# …/cart.py, …2/test_cart.py
_SHORT_PATH = re.compile(rf"({'|'.join(SHORT_FOLDERS)})[\w.@+~-]{{0,120}}")


class Guard:
    """`ours` are the texts that we wrote for the model, and `theirs` those that came from the client.

    With `unseen_history`, not every view is at hand, so any mark of our kind counts.
    """

    def __init__(self, ours: list[str], theirs: Sequence[str], unseen_history: bool = False) -> None:
        self._ours = ours
        self._theirs = theirs
        self._unseen_history = unseen_history

    def answered(self, text: str) -> None:
        """Take in the answer to a retrieval, of which only the marks are ours."""
        self._ours += own_marks(text)

    def watches(self, tool_name: str) -> bool:
        return bool(self._ours or self._unseen_history) and not only_reads(tool_name)

    def mark_in(self, call: Part) -> str | None:
        if call.for_program or not self.watches(call.name):
            return None
        marks = dict.fromkeys(mark for text in strings(call.input) for mark in _marks(text))
        return next(filter(self._made_by_us, marks), None)

    def _made_by_us(self, mark: str) -> bool:
        made = (self._unseen_history and OWN_MARK.fullmatch(mark)) or any(mark in text for text in self._ours)
        return bool(made) and not any(mark in text for text in self._theirs)


def own_marks(text: str) -> list[str]:
    return [mark[0] for mark in OWN_MARK.finditer(text)]


def _marks(text: str) -> list[str]:
    """A short folder counts with the name after it too, since the client's own text may hold the bare form."""
    paths = _SHORT_PATH.finditer(text) if "…" in text else ()
    return [*MARK.findall(text), *(form for path in paths for form in (path[0], path[1]))]


def refusal(mark: str) -> str:
    if short := _SHORT_PATH.match(mark):
        return (
            f"This call was not run, because it contains {short[1]}. That is short for a folder, and only in your view "
            "of a tool result, where a legend names the folder. Make the call again with the path written out."
        )
    return (
        f"This call was not run, because it contains {mark}. That mark stands only in your shortened view of a tool "
        "result; it is not in any file. Make the call again without it. Where it stands for text that you need, "
        "get that text with headroom_retrieve first."
    )
