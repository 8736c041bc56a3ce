"""Parts the output of a compound command into the files that it printed and the rest."""

import re
from itertools import groupby

from headroom.proxy import gutter, shell
from headroom.proxy.clients import Action

_HIT = re.compile(r"[\w./@+-]{1,300}\.\w{1,10}[:-]\d+[:-]")
_FEWEST_LINES = 3
_LONGEST_TEXT = 1_000_000


def split(text: str, action: Action) -> list[tuple[str, bool]]:
    """Stretches of whole lines, each with whether it is surely no file's content. Empty if none is."""
    script = shell.parse(action.command)
    if not script.reads or script.only_reads or len(text) > _LONGEST_TEXT:
        return []
    lines = text.split("\n")
    if script.numbers_every_read:
        other = [True] * len(lines)
        for run in gutter.runs(lines, action.gutters):
            other[run.start : run.end] = [False] * len(run.texts)
        if all(other):
            return []
    elif script.numbers_hits:
        other = [bool(_HIT.match(line)) for line in lines]
    else:
        return []
    stretches = []
    for is_other, pairs in groupby(zip(other, lines, strict=True), key=lambda pair: pair[0]):
        stretch = [line for _, line in pairs]
        stretches.append(("\n".join(stretch), is_other and len(stretch) >= _FEWEST_LINES))
    return stretches
