"""Each compressor alone, and the rewrites that need the pipeline."""

from functools import partial

from bench import scaling
from bench.samples import KINDS, numbered, sample
from bench.sessions import REQUEST
from headroom import Headroom
from headroom.config import HeadroomConfig
from headroom.proxy.history import History, Shown, ToolResult
from headroom.proxy.interceptors.astgrep import AstGrepReadOutline
from headroom.text.clients import ToolCall, action_of, action_of_command
from headroom.transforms import cuts
from headroom.transforms.base import Context
from headroom.transforms.content_router import COMPRESSORS

_INPUTS = {
    "terminal": ["coloured log"],
    "logs": ["log", "test run"],
    "diffs": ["diff"],
    "search": ["search hits"],
    "diagnostics": ["warnings"],
    "folders": ["search hits"],
    "listings": ["paths"],
    "smart-crusher": ["JSON", "JSON Lines", "CSV", "YAML", "XML"],
    "html": ["HTML"],
    "blobs": ["base64"],
    "code": ["source"],
    "kompress": ["prose"],
}
_BOUNDED, _BOUNDED_SIZES = ("code", "kompress"), (2_500, 25_000, 250_000)
_FILE = {"file_path": "/repo/app.py"}


def run(_folder):
    cases, bounded = {}, {"ast-grep: source": _outline}
    for compressor in COMPRESSORS:
        for kind in _INPUTS[compressor.name]:
            group = bounded if compressor.name in _BOUNDED else cases
            group[f"{compressor.name}: {kind}"] = partial(_compress, compressor, kind)
    pipeline = Headroom().engine.pipeline
    bounded["pipeline: line numbers"] = partial(_read, pipeline, again=False)
    bounded["pipeline: references"] = partial(_read, pipeline, again=True)
    scaling.compare("Compressors", cases)
    scaling.compare("Rewrites that pass a text of 1 MB whole", bounded, _BOUNDED_SIZES)


def _compress(compressor, kind, size, seed):
    text = sample(kind, size, seed)
    action = action_of("Read", _FILE) if kind == "source" else action_of_command(KINDS[kind].command)
    context = Context(action=action, request=REQUEST)
    return lambda: len(view.text if (view := cuts.apply(compressor, text, context)) else text)


def _outline(size, seed):
    """A gutter makes a read longer than `size`, so here and below the output is scaled to match."""
    outline, text = AstGrepReadOutline(HeadroomConfig()), numbered(sample("source", size, seed))
    return lambda: size * len(outline.transform("Read", _FILE, text) or text) / len(text)


def _read(pipeline, size, seed, again):
    """A read of a file; or a second one, after one line in a hundred has changed."""
    source, history = sample("source", size, seed), History(request=REQUEST)
    if again:
        first = ToolResult(ToolCall("first", "Read", _FILE), numbered(source))
        history.entries += [first.call, Shown(f"read {seed}", first, pipeline.shorten(first, history))]
        source = "\n".join(line + "  # checked" * (n % 100 == 50) for n, line in enumerate(source.split("\n")))
    result = ToolResult(ToolCall("newest", "Read", _FILE), numbered(source))
    history.entries.append(result.call)
    return lambda: size * len(pipeline.shorten(result, history).text or result.text) / len(result.text)
