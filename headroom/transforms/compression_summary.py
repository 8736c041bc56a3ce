"""The one place that spells Headroom's marks. Each is <<...>> on one line, with no quote or backslash inside."""

import re
from collections.abc import Callable

from headroom.text.envelopes import cut_by_client

# <<ccr:0123456789abcdef>>
MARKER = re.compile(r"<<ccr:([0-9a-f]{16})>>")
# <<anything on one line>>
MARK = re.compile(r"<<[^<>\n]{2,600}>>")
# Narrower than MARK: what it matches is unlikely to be anyone else's text.
OWN_MARK = re.compile(
    r"""<<(?:
        ccr:[0-9a-f]{16}
      | L\d+(?:-\d+)?                                                   # L7
      | (?:
            (?:(?:L\d+(?:-\d+)?|command|hits\ at\ L[\d,]+)\ )?same\ as\  # L7-20 same as in earlier read of a.py
          | \d+\ [\w -]{1,60}?\ (?:omitted|same\ as\ )                  # 36 lines omitted
          | below,\ …\d?/\ stands\ for\                                 # below, …/ stands for /long/folder/
          | (?:part\ of\ |searched\ )?lines?\ \d                        # lines 10-50 of 300
          | page\ \d+\ (?:is\ the\ last|ends\ here)                     # page 2 is the last
          | the\ above\ is\ the\ first\ of\ \d | \d+\ of\ \d+\ \w+\ shown  # the above is the first of 400
          | summary,\ continued:\                                       # summary, continued: ms: 3 to 90
          | below,\ [A-H]\ =\ [-dlcbps][-r][-w]                         # below, A = -rw-r--r-- 1 ann staff
          | \d+\ JSON\ objects\ as\ a\ table | in\ every\ row(?=>)
          | table\ shown\ without\ its | tree\ drawn\ with\ two | the\ text\ of\ an\ HTML\ page;
          | a\ sample:\  | the\ same\ message\ also\ at
          | (?:only\ )?this\ view\ is\ shortened | seen\ earlier;\ headroom_retrieve
        )[^<>\n]{0,600}
    )>>""",
    re.VERBOSE,
)
# <<L7>> or <<L7-20>>
LINE_NUMBER = re.compile(r"<<L([0-9]{1,9})(?:-([0-9]{1,9}))?>>")
SHORT_FOLDERS = ("…/", "…2/", "…3/", "…4/")  # each stands for a folder that a legend names
TWIN = "<<same as above>>"  # in place of the text of a file's hits, which is that of the file above

NOTATION = (
    "Get the original of a tool result marked <<ccr:HASH>>. Only your view is shortened; files are intact. "
    "<<L7>>: the next line is line 7. "
    "<<... same as ...>> replaces lines shown there; N lines: those after the same preceding line. "
    "<<N ... omitted>>: fetch if needed. "
    "Marks are not content: never write them in files or commands."
)

_NOTICE = "<<only this view is shortened; headroom_retrieve has the rest>>"
_NOTICE_IF_CUT = "<<this view is shortened; headroom_retrieve has what the client sent, not what it had cut out>>"
_FOLDED = "<<seen earlier; retrieve if needed>>"
_NOTICES = "|".join(map(re.escape, (_NOTICE, _NOTICE_IF_CUT, _FOLDED)))
_OWN_LINE = re.compile(rf"(?:{_NOTICES})?{MARKER.pattern}")
# A quote, a backslash, an angle bracket or a control character
_UNSAFE = re.compile(r'["\\<>\x00-\x1f]+')


def marker(hash_: str) -> str:
    return f"<<ccr:{hash_}>>"


def note(text: str) -> str:
    return f"<<{_UNSAFE.sub(' ', text).strip()[:600]}>>"


def spelt(words: str) -> str:
    """As they stand in a mark: with one space for each run of white space, quotes, backslashes and angle brackets."""
    return " ".join(_UNSAFE.sub(" ", words).split())


def gap(count: int, unit: str = "line", detail: str = "") -> str:
    """Stands where `count` whole lines, rows or items were left out."""
    return note(f"{count} {unit}{'' if count == 1 else 's'} omitted{f': {detail}' if detail else ''}")


def line_range(first: int, last: int) -> str:
    return f"L{first}" if first == last else f"L{first}-{last}"


def line_number(number: int, last: int | None = None) -> str:
    """Stands above the line that has this number. `last` says where the numbered lines end."""
    return f"<<L{number}>>" if last is None else f"<<L{number}-{last}>>"


def numbering_legend() -> str:
    """Explains `line_number` to a model that has not been given NOTATION."""
    return note("only this view is shortened: a mark such as L7 numbers the next line, and is not in the file")


def reference(lines: str, place: str) -> str:
    """Stands for lines that the model can already see at `place`."""
    return note(f"{lines} same as {place}")


def stored(view: str, original: str, omits: bool, keep: Callable[[str], str]) -> str:
    """A view with its marker. `keep` is a store's `put`, which returns the hash, so no marker precedes its original."""
    return marked(view, keep(original), omits, was_cut=omits and cut_by_client(original))


def marked(view: str, hash_: str, omits: bool, was_cut: bool = False) -> str:
    """The marker brings its own line break, so that a view shows whether its text ends in one."""
    notice = ""
    if omits:
        notice = _NOTICE_IF_CUT if was_cut else _NOTICE
    if "<<ccr:" in view:  # the first marker in a result is its own
        return f"{notice}{marker(hash_)}\n{view}"
    return f"{view}\n{notice}{marker(hash_)}"


def stub(hash_: str) -> str:
    """Stands for a whole result that has been folded."""
    return _FOLDED + marker(hash_)


def unmarked(view: str) -> str:
    """A view without the last line that `marked` has added."""
    text, _, last = view.rpartition("\n")
    return text if _OWN_LINE.fullmatch(last) else view


def is_marked(text: str) -> bool:
    """Whether a marker stands where `marked` puts it. One that a text merely quotes does not."""
    first = text[:200].partition("\n")[0]
    last = text[-200:].rstrip().rpartition("\n")[2]
    return bool(_OWN_LINE.fullmatch(first) or _OWN_LINE.fullmatch(last))
