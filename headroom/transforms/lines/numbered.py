"""Lets a compressor for data see a file that a read tool has numbered."""

import re
from dataclasses import dataclass

from headroom.transforms.base import Compressor, Context, View
from headroom.transforms.lines import shapes

_GUTTER = re.compile(f"^{shapes.GUTTER.pattern}", re.MULTILINE)
_FROM_THE_TOP = re.compile(r"[ 0]*1(\t|→|\| |: )[^\n]*\n[ 0]*2\1")
_MOST_CHARS = 2_000_000  # more than any read tool returns


def unnumbered(text: str) -> str | None:
    """The file itself, where the text numbers it from its first line."""
    return _GUTTER.sub("", text) if len(text) <= _MOST_CHARS and _FROM_THE_TOP.match(text) else None


@dataclass(frozen=True)
class Unnumbered(Compressor):
    inner: Compressor

    name = "smart-crusher"

    def compress(self, text: str, context: Context) -> View | None:
        plain = unnumbered(text) if context.may_omit else None
        view = self.inner.compress(plain, context) if plain else None
        return view if view and view.omits else None  # a file shown whole keeps its numbers
