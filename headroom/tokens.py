"""Token counts with o200k_base, from the vocabulary that ships in the package."""

import binascii
import functools
import gzip
import hashlib
import itertools
import re
import threading
from pathlib import Path
from typing import Protocol

import tiktoken
from cachetools import LRUCache, cached

VOCABULARY = Path(__file__).parent / "data/o200k_base.tiktoken.gz"
VOCABULARY_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"

# o200k_base's pattern looks ahead, to give the last blank of a run to what follows. That halves tiktoken's speed. So
# `count` puts a noncharacter before each such blank, and this pattern, otherwise the same, passes over it.
_SEAM = "\uffff"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD = rf"[^{_SEAM}\r\n\p{{L}}\p{{N}}]?"
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_PATTERN = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}"
    rf"|\p{{N}}{{1,3}}| ?[^{_SEAM}\s\p{{L}}\p{{N}}]+[\r\n/]*|\s*[\r\n]+|\s+"
)
# Unicode's white space, apart from line breaks. Python's own takes in four control characters more.
_BLANKS = " \t\v\f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))

_SLICE = 100_000  # tiktoken panics on a longer run of spaces
_SAMPLES = 16
# Places between 0 and 1 at which to probe a text. By the golden ratio, they keep step with no pattern in it.
PROBES = [number * 0.618034 % 1 for number in range(1, _SAMPLES + 1)]
_SAMPLE_CHARS = 1_000
_PROBE_CHARS = 64
_MOST_PROBE_CHARS = 250
_loading = threading.Lock()


class Tokenizer(Protocol):
    def count_text(self, text: str) -> int: ...


@functools.cache
def _load() -> tiktoken.Encoding:
    vocabulary = gzip.decompress(VOCABULARY.read_bytes())
    if hashlib.sha256(vocabulary).hexdigest() != VOCABULARY_SHA256:
        raise RuntimeError(f"{VOCABULARY} is damaged. Install Headroom again.")
    ranks = dict(zip(map(binascii.a2b_base64, vocabulary.split()[::2]), itertools.count()))
    encoding = tiktoken.Encoding("o200k_base", pat_str=_PATTERN, mergeable_ranks=ranks, special_tokens={})
    ranks.clear()  # the encoder has its own copy
    return encoding


@functools.cache
def _last_of_run(blank: str) -> re.Pattern[str]:
    # The last space of "    return". A pattern that starts with a literal is quick, so each blank has its own.
    return re.compile(f"{blank}(?<=[{_BLANKS}].)(?=[^{_BLANKS}{_SEAM}\r\n])")


def count(text: str) -> int:
    with _loading:
        encoding = _load()
    total = 0
    for start in range(0, len(text), _SLICE):
        part = text[start : start + _SLICE].replace(_SEAM, "\ufffe")  # another noncharacter
        for blank in filter(part.__contains__, _BLANKS):
            part = _last_of_run(blank).sub(_SEAM + blank, part)
        total += len(encoding.encode_ordinary(part))
    return total


_count_once = functools.lru_cache(maxsize=32)(count)  # each stage of the pipeline weighs the same few texts


def estimate(text: str, sample_chars: int = _SAMPLE_CHARS) -> int:
    """Exact for short text, and scaled up from evenly spread samples for long text."""
    if len(text) <= 2 * _SAMPLES * sample_chars:
        return _count_once(text)
    return _scaled(text, sample_chars)


def rough(text: str) -> int:
    """From a few short probes. Usually within 5%, and nearer for a long text."""
    probe_chars = min(_PROBE_CHARS + len(text) // 1_000, _MOST_PROBE_CHARS)
    if len(text) <= _SAMPLES * probe_chars:
        return _count_once(text)
    return _scaled(text, probe_chars)


def _scaled(text: str, sample_chars: int) -> int:
    stride = len(text) // _SAMPLES
    slack = stride - sample_chars
    starts = [number * stride + int(shift * slack) for number, shift in enumerate(PROBES)]
    sample = "".join([text[start : start + sample_chars] for start in starts])
    split_tokens = _SAMPLES // 2  # about every second piece ends inside a token, which then counts twice
    return max(1, _count_once(sample) - split_tokens) * len(text) // len(sample)


@cached(LRUCache[int, int](20_000), key=hash, lock=threading.Lock())  # by hash, so that no text is kept alive
def estimate_recurring(text: str) -> int:
    """`estimate`, for the texts of a history, which come again with every request."""
    return estimate(text)


def before_and_after(original: str, view: str) -> tuple[int, int]:
    """A small difference needs close counts. Where most of a text is gone, rough ones tell it as well."""
    if 2 * len(view) < len(original):
        return rough(original), rough(view)
    return estimate(original), estimate(view)


class O200k:
    """The default `Tokenizer`."""

    def count_text(self, text: str) -> int:
        return count(text)
