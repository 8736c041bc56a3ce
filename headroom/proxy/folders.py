"""States a long folder once, where a command's output names it again and again."""

import re
from collections import Counter

from headroom.transforms import calls
from headroom.transforms.base import Context, View
from headroom.transforms.compression_summary import note

_FOLDER = r"/?(?:[\w.@+~-]{1,120}+/){2,40}+"
# A path in quotes may be a string in source code, so only a traceback's counts. A full path that starts a line is
# what the model will open next, so it stays ready to be copied.
_ANYWHERE = re.compile(rf'(?:^(?!/)|(?<=[ \t=(])|(?<=File ")|(?<= -I))(?!-)({_FOLDER})', re.MULTILINE)
_AT_LINE_START = re.compile(rf"^(?!/)({_FOLDER})", re.MULTILINE)
_SHORT_FORMS = ("…/", "…2/", "…3/")
_SHORTEST, _FEWEST = 20, 4  # characters, uses
_SHORT_FORM_COST, _LEGEND_COST, _LEAST_GAIN = 8, 40, 100  # as characters of a path
_LONGEST_TEXT = 200_000


class Folders:
    name = "folders"

    def compress(self, text: str, context: Context) -> View | None:
        if len(text) > _LONGEST_TEXT or text.count("/") < 2 * _FEWEST or any(form in text for form in _SHORT_FORMS):
            return None
        call = calls.describe(context)
        if call.files or "\n@@ " in text or "\n```" in text:  # text that the model may edit or quote
            return None
        # A search hit quotes source after its path.
        pieces = (_AT_LINE_START if call.searches or "grep" in context.command else _ANYWHERE).split(text)
        uses = Counter(pieces[1::2])
        short: dict[str, str] = {}
        legends = []
        for form in _SHORT_FORMS:
            if not (prefix := _best_prefix(uses)):
                break
            legends.append(f"{form} stands for {prefix}")
            for folder in [folder for folder in uses if folder.startswith(prefix)]:
                short[folder] = form + folder.removeprefix(prefix)
                del uses[folder]
        legend = f"below, {'; '.join(legends)}"
        if not legends or legend not in note(legend):
            return None
        pieces[1::2] = [short.get(folder, folder) for folder in pieces[1::2]]
        return View(f"{note(legend)}\n{''.join(pieces)}", omits=False)


def _best_prefix(uses: Counter[str]) -> str:
    gains: dict[str, int] = {}
    counts: Counter[str] = Counter()
    for folder, count in uses.items():
        end = len(folder)
        while end >= _SHORTEST:
            counts[folder[:end]] += count
            end = folder.rfind("/", 0, end - 1) + 1
    for prefix, count in counts.items():
        if count >= _FEWEST:
            gains[prefix] = count * (len(prefix) - _SHORT_FORM_COST) - len(prefix) - _LEGEND_COST
    best = max(gains, key=gains.__getitem__, default="")
    return best if gains.get(best, 0) >= _LEAST_GAIN else ""
