"""The words of the user's request and of the tool call, by which a compressor knows what to keep."""

import re

from headroom.transforms.base import Context

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # scripts in which words run together
LETTER = rf"[^\W{UNSPACED}]"

_LONGEST_SOURCE, _LONGEST_WORD, _MOST_WORDS = 4_000, 80, 48
_WORD = re.compile(rf"{LETTER}+(?:[-./:@+]+{LETTER}+)*")
_UNSPACED_PAIR = re.compile(f"[{UNSPACED}]{{2}}")
_FILLER = frozenset(
    _WORD.findall(
        "the and for are was were what which who how why when where with that this these those from have has had does"
        " did not any all can you our out there their them they its into about than then tell show give find list check"
        " please many much most more some one should would could been being will just see look get need want use"
    )
)


def text_of(context: Context) -> str:
    arguments = (str(value) for value in context.tool_input.values() if isinstance(value, str | int))
    return " ".join(source[:_LONGEST_SOURCE] for source in (context.request, context.command or " ".join(arguments)))


def words(question: str) -> list[str]:
    """Those that could tell one line or row from another, names and numbers first."""
    found = [word for word in dict.fromkeys(_WORD.findall(question)) if word.lower() not in _FILLER]
    found = [word for word in found if 2 < len(word) <= _LONGEST_WORD or (len(word) == 2 and not word.islower())]
    return sorted(found, key=lambda word: word.isalpha() and word.islower())[:_MOST_WORDS]


def unspaced_pairs(question: str) -> list[str]:
    return list(dict.fromkeys(_UNSPACED_PAIR.findall(question)))[:_MOST_WORDS]
