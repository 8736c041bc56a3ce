"""Logs, test runs, builds and installs: what repeats is folded, and what is rare stays."""

from headroom.transforms.base import Compressor, Context, View
from headroom.transforms.compression_summary import OWN_MARK
from headroom.transforms.lines import diagnostics, installs, passes, records, templates, traces
from headroom.transforms.lines.asked import lines_by_term
from headroom.transforms.lines.fold import Fold, rewrite_in_slices

_FEWEST_LINES = 15
_SHORT_LINES, _SHORT_CHARS = 30, 2_000  # in less, only passes, an install's steps and a repeated trace go
_WORTHWHILE = 0.9  # of the length; a text that folds less is not mostly noise
_HEAD, _TAIL = 2, 3  # a tool says what it is doing first, and gives its verdict last


class Logs(Compressor):
    name = "logs"
    keeps_lines = True

    def compress(self, text: str, context: Context) -> View | None:
        if not context.may_omit or text.count("\n") < _FEWEST_LINES:
            return None
        if OWN_MARK.search(text, 0, 50_000):
            return None  # folding a view again would make its counts untrue
        view = rewrite_in_slices(text, lambda part: _fold(part, context))
        return View(view, omits=True) if len(view) < _WORTHWHILE * len(text) else None


def _fold(text: str, context: Context) -> list[str]:
    fold = Fold(text.split("\n"))
    passes.hide_passes(fold, text)
    steps = installs.hide_steps(fold)
    is_short = len(fold.lines) <= _SHORT_LINES or len(text) < _SHORT_CHARS
    messages: set[int] = set()
    if not is_short:
        messages = diagnostics.hide_repeated_messages(fold, text)
        traces.hide_library_frames(fold, text)
    decided = set(fold.settled)
    rare = set[int]() if is_short else templates.hide_routine(fold)
    fold.show(near for number in rare for near in (number - 1, number + 1) if near not in decided)
    for numbers in lines_by_term(text, context):  # of a package's steps, the last says how it ended
        fold.show(n for n in numbers if n not in fold.values and (n not in steps or n == numbers[-1]))
    traces.hide_repeated_failures(fold, skipped=messages)
    last = text.rstrip().count("\n")
    ends = (*range(_HEAD), *range(last - _TAIL + 1, len(fold.lines)))
    fold.show(number for number in ends if number not in decided or number >= last)
    records.complete(fold)
    return fold.view()
