"""Chooses the compressors for a text, from the call that produced it and a sample of its lines.

Above all it chooses none for what the model may edit or must obey: source, configuration, documents, instructions.
"""

import re
from collections.abc import Callable, Sequence

from headroom.text import shell
from headroom.transforms import calls
from headroom.transforms.base import Compressor, Context, View
from headroom.transforms.blobs import Blobs
from headroom.transforms.code_compressor import CodeCompressor
from headroom.transforms.html import Html
from headroom.transforms.kompress import Kompress
from headroom.transforms.lines import listings, passes, search, shapes
from headroom.transforms.lines.bulk import BulkFiles
from headroom.transforms.lines.diagnostics import LOCATED
from headroom.transforms.lines.diffs import Diffs
from headroom.transforms.lines.folders import Folders
from headroom.transforms.lines.logs import Logs
from headroom.transforms.lines.numbered import Unnumbered, unnumbered
from headroom.transforms.lines.similar_hits import SimilarHits
from headroom.transforms.lines.terminal import Terminal, without_codes
from headroom.transforms.smart_crusher import SmartCrusher
from headroom.transforms.smart_crusher.files import may_be_data

_TERMINAL, _LOGS, _DIFFS, _SEARCH = Terminal(), Logs(), Diffs(), search.SearchHits()
_BULK, _LISTINGS = BulkFiles(), listings.Listings()
_SIMILAR = SimilarHits()
_CRUSHER, _HTML, _BLOBS = SmartCrusher(), Html(), Blobs()
_CODE, _PROSE = CodeCompressor(), Kompress()
COMPRESSORS: tuple[Compressor, ...] = (
    *(_TERMINAL, _LOGS, _DIFFS, _SEARCH, _SIMILAR, _BULK, _LISTINGS),
    *(_CRUSHER, _HTML, _BLOBS, _CODE, _PROSE),
)
_FOR_SHORT_TEXT = (_SEARCH, _LISTINGS, _CRUSHER, _LOGS)

_SHORTEST = 400  # characters; no rewrite pays below this
_SHORTEST_CUT = 2_000  # below this only passing tests and the like are folded
_SHORTEST_LOG_FILE = 100  # lines; a shorter read is a range that the model chose
_DATA_SAMPLE_CHARS = 16_000
_SAMPLE_WINDOWS, _WINDOW_CHARS, _WINDOW_LINES = 6, 2_000, 8

_LOG_FILE = re.compile(r"(?i)\.(?:log|out|err|output|trace|stdout|stderr)(?:\.\d+)?$|^/var/log/")
_BANNER = re.compile(r"[=_]{5,} \w| *--> |Traceback |\s+at \S+ ?\(")
_PLAIN_WORDS = re.compile(r"(?: [^\W\d_]++[,.]?){8}")
_PLAIN_FILE = re.compile(r"(?i)(?:^|[/\\])[^./\\]+$|\.txt$")


def named(name: str) -> Compressor | None:
    """The built-in compressor whose name a decision has recorded."""
    return next((each for each in (*COMPRESSORS, Folders()) if each.name == name), None)


class ContentRouter:
    def __init__(self, prose_model: str = "") -> None:
        self._prose = Kompress(prose_model)

    def route(self, text: str, context: Context) -> Sequence[Compressor]:
        """The compressors to apply in order, each to the output of the one before."""
        if len(text) < _SHORTEST:
            return []
        call = calls.describe(context)
        if call.instructs:
            return []
        sample = _Sample(text)
        chosen = _for_files(text, sample, call.files) if call.files else _for_output(text, sample, call, context)
        if call.searches and context.path and (not context.command or shell.parse(context.command).numbers_hits):
            chosen.append(_SEARCH)
        if len(text) < _SHORTEST_CUT:
            chosen = [compressor for compressor in chosen if compressor in _FOR_SHORT_TEXT]
        if (_LOGS in chosen or not call.files) and _TERMINAL.recognises(text):
            chosen.insert(0, _TERMINAL)
        if _BLOBS.recognises(text):  # it has its own list of the files that it may cut
            chosen.append(_BLOBS)
        return [self._prose if compressor is _PROSE else compressor for compressor in chosen]

    def compress(self, text: str, context: Context = Context()) -> View | None:  # noqa: B008
        view = None
        for compressor in self.route(text, context):
            if step := compressor.compress(view.text if view else text, context):
                view = View(step.text, step.omits or bool(view and view.omits))
        return view


class _Sample:
    """A few lines from each of several evenly spread places."""

    def __init__(self, text: str) -> None:
        lines: list[str] = []
        for start in range(0, len(text), len(text) // _SAMPLE_WINDOWS + 1):
            window = without_codes(text[start : start + _WINDOW_CHARS]).split("\n")
            lines += window[bool(start and len(window) > 1) :][:_WINDOW_LINES]
        self._lines = [line for line in map(shapes.bare, lines) if line]

    def share(self, test: Callable[[str], object]) -> float:
        return sum(1 for line in self._lines if test(line)) / max(1, len(self._lines))


def _for_files(text: str, sample: _Sample, files: Sequence[str]) -> list[Compressor]:
    """A file is cut only where its name allows that it is a log or data, and its content shows it."""
    chosen: list[Compressor] = []
    if all(may_be_data(file, len(text)) for file in files):
        plain = unnumbered(text[:_DATA_SAMPLE_CHARS])
        if plain and _CRUSHER.recognises(plain):
            chosen.append(Unnumbered(_CRUSHER))
        elif _CRUSHER.recognises(text):
            chosen.append(_CRUSHER)
    if max(text.count("\n"), text.count("\r")) >= _SHORTEST_LOG_FILE:
        unsure = [file for file in files if not _LOG_FILE.search(file)]
        if not unsure or (all(map(_PLAIN_FILE.search, unsure)) and sample.share(_is_reported) >= 0.5):
            chosen.append(_LOGS)
    return chosen


def _for_output(text: str, sample: _Sample, call: calls.Call, context: Context) -> list[Compressor]:
    if _HTML.recognises(text):
        return [_HTML]
    if "\n```" in text[:50_000] and sample.share(_is_reported) < 0.5:  # a document, whatever it quotes
        return _for_authored(sample, context)
    if _DIFFS.recognises(text):
        return [_DIFFS]
    if sample.share(listings.is_entry) >= 0.5:
        return [_BULK, _LISTINGS] if text.count("\n") >= listings.FEWEST_PATHS else [_LISTINGS]
    if _are_hits(sample, call):
        return [_SEARCH, _SIMILAR]
    if _CRUSHER.recognises(text) and sample.share(_is_verdict) < 0.3:
        return [_CRUSHER, _LOGS] if sample.share(shapes.is_stamped) >= 0.5 else [_CRUSHER]
    written = _is_written if context.profile == "aggressive" else shapes.is_authored
    if not context.is_error and sample.share(written) >= 0.35 and sample.share(_is_news) < 0.04:
        return _for_authored(sample, context)
    return [] if call.lists_history else [_LOGS]


def _for_authored(sample: _Sample, context: Context) -> list[Compressor]:
    if context.profile != "aggressive":
        return []
    return [_PROSE] if sample.share(_is_prose) >= 0.3 else [_CODE]


def _are_hits(sample: _Sample, call: calls.Call) -> bool:
    if call.searches:
        return sample.share(shapes.is_stamped) < 0.5 and sample.share(search.is_hit) > 0
    return sample.share(lambda line: search.is_numbered_hit(line) and not LOCATED.match(line)) >= 0.6


def _is_verdict(line: str) -> bool:
    return passes.is_pass(line) or bool(LOCATED.match(line))


def _is_prose(line: str) -> bool:
    return shapes.is_sentence(line) or bool(_PLAIN_WORDS.search(line))


def _is_written(line: str) -> bool:
    return shapes.is_authored(line) or _is_prose(line)


def _is_news(line: str) -> bool:
    """Whether a program wrote it: a failing run quotes much source, between lines of its own."""
    return _is_reported(line) or bool(_BANNER.match(line) or (shapes.ALARM.search(line) and not _is_written(line)))


def _is_reported(line: str) -> bool:
    return shapes.is_stamped(line) or _is_verdict(line)
