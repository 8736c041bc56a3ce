"""Long runs of base64 or hex, which cost many tokens and tell a reader nothing."""

import re

from headroom.transforms.base import Compressor, Context, Stage, View
from headroom.transforms.compression_summary import gap

_SHORTEST = 1_000  # characters
_KEPT = 40  # characters at each end
_PROBE = 400  # characters
_ALPHABET = r"[A-Za-z0-9+/_=-]"
# A line break, real or escaped in JSON
_BREAK = re.compile(r"\r?\n|\\n")
# iVBORw0KGgoAAAANSUhEUg…, on one line or wrapped
_ENCODED = re.compile(rf"(?<!{_ALPHABET}){_ALPHABET}{{60,}}+(?:(?:{_BREAK.pattern}){_ALPHABET}{{60,}}+)*+")
# Files that programs write: out/main.bundle.js, plot.ipynb
_GENERATED = re.compile(r"\.min\.|bundle\.(?:\w+\.)?(?:[cm]?js|css)$|\.(?:map|ipynb|har|log|b64|eml)$|(?:^|/)dist/")


class Blobs(Compressor):
    name = "blobs"
    stage = Stage.TRIM
    priority = 60

    def takes_file(self, name: str, context: Context) -> bool:
        return bool(_GENERATED.search(name))

    def compress(self, text: str, context: Context) -> View | None:
        probes = (text[start : start + _PROBE] for start in range(0, len(text), _SHORTEST - _PROBE))
        if not context.may_omit or all(" " in probe for probe in probes):
            return None
        shown = _ENCODED.sub(_fold, text)
        return View(shown, omits=True) if len(shown) < len(text) else None


def _fold(found: re.Match[str]) -> str:
    run = found[0]
    if len(run) < _SHORTEST or not _is_encoded(run):
        return run
    return run[:_KEPT] + gap(len(run) - 2 * _KEPT, "character", "encoded data") + run[-_KEPT:]


def _is_encoded(run: str) -> bool:
    lines = _BREAK.split(run[:2_000])
    if len(set(map(len, lines[1:-1]))) > 1:
        return False  # a list of long names, not one wrapped value
    sample = "".join(lines)
    if not sample.lower().strip("0123456789abcdef"):
        return len(lines) == 1 and not sample.isdigit()  # lines of hex are usually separate digests
    return sum(map(str.isupper, sample)) > len(sample) // 5 and len(set(sample)) > 30
