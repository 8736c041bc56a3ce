"""Chooses the compressors for a text."""

from collections.abc import Sequence

from headroom.transforms.base import Compressor, Context, View
from headroom.transforms.lines.logs import Logs
from headroom.transforms.lines.search import SearchHits
from headroom.transforms.lines.terminal import Terminal

_TERMINAL, _LOGS = Terminal(), Logs()
COMPRESSORS: tuple[Compressor, ...] = (_TERMINAL, _LOGS, SearchHits())


class ContentRouter:
    def route(self, text: str, context: Context) -> Sequence[Compressor]:
        return [] if context.path or len(text) < 1500 else [_TERMINAL, _LOGS]

    def compress(self, text: str, context: Context = Context()) -> View | None:  # noqa: B008
        view = None
        for compressor in self.route(text, context):
            if step := compressor.compress(view.text if view else text, context):
                view = View(step.text, step.omits or bool(view and view.omits))
        return view
