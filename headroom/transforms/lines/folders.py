"""States a long folder once, where a command's output names it again and again."""

import re
from collections import Counter
from collections.abc import Iterator

from headroom import tokens
from headroom.transforms.base import Compressor, Context, Stage, View
from headroom.transforms.compression_summary import SHORT_FOLDERS, note
from headroom.transforms.lines.fold import is_diff_or_document, rewrite_in_slices
from headroom.transforms.lines.listings import FEWEST_PATHS

# /home/ann/go/pkg/ or ./src/beds/
_FOLDER = r"(?:\.?/)?+(?:[\w.@+~!-]{1,120}+/){1,40}+"
# A path in quotes may be a string in source code, so only a traceback's counts. A full path that starts a line is
# what the model will open next, so it stays ready to be copied, unless the list is long.
_WITHIN = r'|(?<=[ \t=(])|(?<=File ")|(?<= -I)'
# <<below, …/ stands for /home/ann/go/; …2/ stands for /srv/app/>>
_LEGEND = re.compile(r"<<below, (…\d?/ stands for [^<>\n]+)>>\n")
_MANY_HITS = 25  # lines that start with a full path
_SHORTEST = 20  # characters; a shorter folder says more in place than its short form saves
_FEWEST = 3  # uses
# The last slash of a folder that is long enough
_LONG_FOLDER = re.compile(rf"/(?<=[\w.@+~!/-]{{{_SHORTEST}}})")
_SHORT_FORM_COST = 2  # tokens
_LEGEND_COST = 7  # tokens
_LEAST_GAIN = 8  # tokens
_LEGEND_CHARS = 500
_MOST_FOLDERS = 200  # that are weighed


class Folders(Compressor):
    name = "folders"
    stage = Stage.FINISH
    keeps_lines = True

    def compress(self, text: str, context: Context) -> View | None:
        action = context.action
        if action.role not in ("shell", "search") or text.count("/") < 2 * _FEWEST or not _LONG_FOLDER.search(text):
            return None
        if is_diff_or_document(text) or any(form in text for form in SHORT_FOLDERS):
            return None
        is_long = text.count("\n/") >= (_MANY_HITS if text.count(":") >= _MANY_HITS else FEWEST_PATHS)
        place = "^" if is_long else "^(?!/)"
        if not action.searches and "grep" not in action.command:  # whose hits quote source
            place += _WITHIN
        pattern = re.compile(rf"(?:{place})(?!-)({_FOLDER})", re.MULTILINE)
        view = rewrite_in_slices(text, lambda part: _shorten(pattern.split(part)))
        return View(view, omits=False) if len(view) < len(text) else None


def restored(view: str) -> str:
    """A view with its folders written out, and without their legends."""
    pieces = _LEGEND.split(view) if "<<below, …" in view else [view]
    for at in range(1, len(pieces), 2):
        for form, _, folder in (entry.partition(" stands for ") for entry in pieces[at].split("; ")):
            pieces[at + 1] = pieces[at + 1].replace(form, folder)
    return "".join(pieces[::2])


def _shorten(pieces: list[str]) -> list[str]:
    """Every second piece is a folder."""
    uses = Counter(dict(Counter(pieces[1::2]).most_common(_MOST_FOLDERS)))
    costs = {prefix: tokens.count(prefix) for prefix, count in _prefixes(uses).items() if count >= _FEWEST}
    chosen: list[str] = []
    while len(chosen) < len(SHORT_FOLDERS) and (prefix := _best_prefix(uses, costs, chosen)):
        if chosen and sum(map(len, (*chosen, prefix))) > _LEGEND_CHARS:
            break
        chosen.append(prefix)
    forms = dict(zip(chosen, SHORT_FOLDERS, strict=False))
    legend = f"below, {'; '.join(f'{form} stands for {prefix}' for prefix, form in forms.items())}"
    if not chosen or legend not in note(legend):
        return ["".join(pieces)]
    for at in range(1, len(pieces), 2):
        if prefix := _longest(pieces[at], chosen):
            pieces[at] = forms[prefix] + pieces[at].removeprefix(prefix)
    return [note(legend), "".join(pieces)]


def _prefixes(uses: Counter[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for folder, count in uses.items():
        for prefix in _parents(folder):
            counts[prefix] += count
    return counts


def _parents(folder: str) -> Iterator[str]:
    end = len(folder)
    while end >= _SHORTEST:
        yield folder[:end]
        end = folder.rfind("/", 0, end - 1) + 1


def _longest(folder: str, prefixes: list[str]) -> str:
    return max(filter(folder.startswith, prefixes), key=len, default="")


def _best_prefix(uses: Counter[str], costs: dict[str, int], chosen: list[str]) -> str:
    """The prefix that saves the most tokens beyond those chosen, if it pays for its legend."""
    gains = {prefix: -cost - _LEGEND_COST for prefix, cost in costs.items()}
    for folder, count in uses.items():
        saved = costs.get(_longest(folder, chosen), _SHORT_FORM_COST + bool(chosen) - 1) + 1
        for prefix in filter(costs.__contains__, _parents(folder)):
            gains[prefix] += count * max(0, costs[prefix] - saved)
    best = max(gains, key=gains.__getitem__, default="")
    return best if gains.get(best, 0) >= _LEAST_GAIN else ""
