"""The rules for leaving things out, and the one check that every cut must pass.

Words are content. Two records are alike only if they read the same once their numbers, times and generated ids are
masked. So what may go depends on the size of the result:

    small    nothing
    middle   records that are alike to one that is shown, and a test runner's lines for passed tests
    large    any record, under a note that says so

Compressors use `masked` and `is_large` to plan a cut. The chain does not take their word for it: `apply` compares
each view with the text that it was made from.
"""

import functools
import re
from collections.abc import Iterable
from itertools import compress, count

from headroom import tokens
from headroom.transforms import passes
from headroom.transforms.base import Compressor, Context, View
from headroom.transforms.compression_summary import note

SMALL = 2_000  # tokens
LARGE = 8_000  # tokens
SAMPLE = note("a sample: what is omitted can differ from what is shown")

_CLOSER_SAMPLE_CHARS = 200  # where a rough size is near a limit
_FEW_WORDS_CHARS = 3_000
_TO_ONES = bytes.maketrans(b"0123456789", b"1" * 10)
# Nothing in it may look past a space or a line break, since `masked` takes words one by one.
_GENERATED = re.compile(
    r"""
    (?<![A-Za-z0-9])(?=[A-Za-z]*+[\d+/-])(?<![^\W_])(?:           # at the start of a word that may be one:
        [0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}      # a UUID
      | (?=[\w+/-]{60})(?=\S{0,90}(?:\d[A-Z]|[A-Z]\d))[\w+/-]++   # base64
      | (?:0x|(?=[a-f]*+\d))[0-9a-f]{6,}+(?![g-z]|\.\d)           # 9fceb02, 0x7fffd0
      | (?:[A-Za-z]*+\d++){3}[A-Za-z\d]*+                         # 8f3k2m, 1h2m3s
      | (?<![^\W\d][_/-])(?<!\d[.-])                              # unless it is the 3 of web-3, disk/3 or ip-10-3,
        (?!\d{1,3}+\.\d++\.\d{1,3}+(?!\d))                        # of 10.0.0.3, or of version 1.2.3:
        \d++(?:[.:T-]\d++)*+                                      # 12, 0.25, 2031-05-06T08:00:12
      | [A-Za-z]*+\d{4,}+                                         # the 96497 of acct_96497
    )(?![\w/@-]{0,60}+\.[A-Za-z])                                 # but nothing in the name of a file or host
    """,
    re.VERBOSE,
)
# Ends a cell, a quoted value or a label in any format: 12,"held by: Ann"
_PHRASE_END = re.compile(r"""[\n\r\t,;|"'<>{}\[\]│┃║]|: |  """)


@functools.lru_cache(maxsize=4)
def _size(text: str) -> int:
    if len(text) > 20 * LARGE:
        return LARGE
    size = tokens.rough(text)
    # A text that is overrated would be cut too freely.
    if any(0.9 < size / limit < 1.2 for limit in (SMALL, LARGE)):
        return tokens.estimate(text, _CLOSER_SAMPLE_CHARS)
    return size


def is_small(text: str) -> bool:
    return len(text) < SMALL or _size(text) < SMALL


def is_large(text: str) -> bool:
    return len(text) >= LARGE and _size(text) >= LARGE


def masked(text: str) -> str:
    """The text with 0 for each number, time and generated id."""
    return _GENERATED.sub("0", text) if len(text) < _FEW_WORDS_CHARS else _masked_by_shape(text)


@functools.lru_cache(maxsize=4)
def _masked_by_shape(text: str) -> str:
    """A word is masked by its shape, whatever its digits. A log has few shapes, so each is masked once."""
    spaced = text.replace("\n", "\n ")
    shapes = spaced.encode(errors="surrogatepass").translate(_TO_ONES).decode(errors="surrogatepass").split(" ")
    masks = _masks_of(shapes)
    words = list(map(masks.__getitem__, shapes))
    if named := {shape for shape, mask in masks.items() if "1" in mask}:  # web-3 keeps its own digit
        places = list(compress(count(), map(named.__contains__, shapes)))
        written = spaced.split(" ")
        masks = _masks_of(map(written.__getitem__, places))
        for place in places:
            words[place] = masks[written[place]]
    return " ".join(words).replace("\n ", "\n")


def _masks_of(words: Iterable[str]) -> dict[str, str]:
    distinct = list(set(words))
    return dict(zip(distinct, _GENERATED.sub("0", " ".join(distinct)).split(" "), strict=True))


def apply(compressor: Compressor, text: str, context: Context) -> View | None:
    """A compressor's view, once it has passed the check. If it leaves out too much, the view that hides nothing."""
    if context.is_small and not compressor.aggressive:
        context = context.lossless
    view = compressor.compress(text, context)
    if not view or not view.omits:
        return view
    if not context.may_omit:
        return None
    if compressor.aggressive:
        return view
    content = passes.blanked(text.rstrip())
    if not (is_large(text) and is_large(content)) and _shows_every_phrase(content, view.text):
        return view
    if is_large(text):
        return View(f"{SAMPLE}\n{view.text.removeprefix(f'{SAMPLE}\n')}", omits=True)
    return apply(compressor, text, context.lossless)


def _shows_every_phrase(text: str, view: str) -> bool:
    lines = masked(text).split("\n")
    is_kept = map(set(view.split("\n")).__contains__, text.split("\n"))
    missing = set(lines).difference(compress(lines, is_kept), [""])
    if not missing:
        return True
    shown = masked(view)
    missing.difference_update(shown.split("\n"))
    phrases = {phrase.strip(f" -{passes.BLANK}\ufeff") for phrase in _PHRASE_END.split("\n".join(missing))}
    return all(phrase in shown for phrase in phrases if any(map(str.isalnum, phrase)))
