"""Logs, test runs, builds and installs: what repeats is folded, and what is rare stays."""

from headroom.transforms.base import Context, View
from headroom.transforms.lines import diagnostics, passes, templates, traces
from headroom.transforms.lines.asked import asked_lines
from headroom.transforms.lines.fold import Fold, rewrite_in_slices

_FEWEST_LINES = 30
_HEAD, _TAIL = 2, 3  # a tool says what it is doing first, and gives its verdict last


class Logs:
    name = "logs"

    def compress(self, text: str, context: Context) -> View | None:
        if not context.may_omit or text.count("\n") < _FEWEST_LINES:
            return None
        view = rewrite_in_slices(text, lambda part: _fold(part, context))
        return View(view, omits=True) if len(view) < len(text) else None


def _fold(text: str, context: Context) -> list[str]:
    fold = Fold(text.split("\n"))
    passes.hide_passes(fold, text)
    diagnostics.hide_repeated_messages(fold, text)
    traces.hide_library_frames(fold, text)
    decided = set(fold.settled)
    rare = templates.hide_routine(fold)
    fold.show(near for number in rare for near in (number - 1, number + 1) if near not in decided)
    traces.hide_repeated_failures(fold)
    fold.show(number for number in asked_lines(text, context) if number not in fold.values)
    last = len(text.rstrip().split("\n")) - 1
    ends = (*range(_HEAD), *range(last - _TAIL + 1, len(fold.lines)))
    fold.show(number for number in ends if number not in decided or number >= last)
    return fold.view()
