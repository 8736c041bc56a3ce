"""Long runs of base64, hex or minified code, which cost many tokens and tell a reader nothing."""

import re

from headroom.transforms.base import Compressor, Context, Stage, View
from headroom.transforms.compression_summary import gap

MIN_ENCODED_CHARS, MIN_MINIFIED_CHARS = 1_000, 3_000

_KEPT_CHARS, _KEPT_CODE_CHARS = 40, 200
_PROBE = 48
_ALPHABET = r"[A-Za-z0-9+/_=-]"
_ENCODED_PROBE = re.compile(rf"(?:(?:\r?\n|\\n)?{_ALPHABET}){{{_PROBE}}}")
_ENCODED = re.compile(rf"(?<!{_ALPHABET}){_ALPHABET}{{60,}}+(?:(?:\r?\n|\\n){_ALPHABET}{{60,}}+)*+")
_BREAK = re.compile(r"\r?\n|\\n")
_HEX = re.compile(r"[0-9a-fA-F]+")
_LONG_LINE = re.compile(rf"^.{{{MIN_MINIFIED_CHARS},}}", re.MULTILINE)
_STATEMENT = re.compile(r";[\w}.]|\)\{|\}[.#(\w]|=>|&&")
_GENERATED = re.compile(
    r"\.min\.|bundle\.(?:\w+\.)?(?:[cm]?js|css)$|\.map$|\.ipynb$|\.har$|\.log$|\.b64$|\.eml$|(?:^|/)dist/"
)
_TERM = re.compile(r"[\w$.-]{4,}")
_MAX_MATCHES = 4


def _is_encoded(run: str) -> bool:
    lines = _BREAK.split(run[:2_000])
    if len(set(map(len, lines[1:-1]))) > 1:
        return False  # a list of long names, not one wrapped value
    sample = "".join(lines)
    if _HEX.fullmatch(sample):
        return len(lines) == 1 and not sample.isdigit()  # lines of hex are usually separate digests
    return sum(map(str.isupper, sample)) > len(sample) // 5 and len(set(sample)) > 30


def _is_minified(line: str) -> bool:
    middle = line[len(line) // 2 :][:1_000]
    return middle.count(" ") < 80 and len(_STATEMENT.findall(middle)) >= 8 and middle.count('":') < 8


def _fold_encoded(match: re.Match[str]) -> str:
    run = match[0]
    if len(run) < MIN_ENCODED_CHARS or not _is_encoded(run):
        return run
    return run[:_KEPT_CHARS] + gap(len(run) - 2 * _KEPT_CHARS, "character", "encoded data") + run[-_KEPT_CHARS:]


def _fold_minified(line: str, terms: list[str]) -> str:
    """Keeps both ends, and the surroundings of what the call searched for."""
    if not _is_minified(line):
        return line
    centres = [found for term in terms if (found := line.find(term)) >= 0][:_MAX_MATCHES]
    pieces, position = [], 0
    for centre in [0, *sorted(centres), len(line)]:
        start = centre - _KEPT_CODE_CHARS
        if start > position:
            pieces.append(gap(start - position, "character", "minified code"))
        pieces.append(line[max(start, position) : centre + _KEPT_CODE_CHARS])
        position = centre + _KEPT_CODE_CHARS
    return "".join(pieces)


class Blobs(Compressor):
    name = "blobs"
    stage = Stage.TRIM
    priority = 60

    def takes_file(self, name: str, context: Context) -> bool:
        return bool(_GENERATED.search(name))

    def _recognises(self, text: str) -> bool:
        """Probes at a stride that no blob can slip through."""
        for start in range(0, len(text), MIN_ENCODED_CHARS // 3):
            if _ENCODED_PROBE.match(text, start) and _is_encoded(text[start : start + 400]):
                return True
        stride = MIN_MINIFIED_CHARS // 2
        windows = (
            start for start in range(0, len(text) - stride, stride) if text.find("\n", start, start + stride) < 0
        )
        return any(_is_minified(text[start : start + stride]) for start in windows)

    def compress(self, text: str, context: Context) -> View | None:
        if not context.may_omit or not self._recognises(text):
            return None
        asked = f"{context.action.command} {context.tool_input.get('pattern', '')} {context.request[:2_000]}"
        terms = sorted(dict.fromkeys(_TERM.findall(asked[:4_000])), key=len, reverse=True)[:20]
        shown = _ENCODED.sub(_fold_encoded, text)
        shown = _LONG_LINE.sub(lambda match: _fold_minified(match[0], terms), shown)
        return View(shown, omits=True) if len(shown) < len(text) else None
