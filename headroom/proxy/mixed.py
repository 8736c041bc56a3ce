"""Parts the output of a compound command into the files that it printed and the rest."""

from itertools import groupby

from headroom.proxy.references import sources
from headroom.text import clients, gutter, shell
from headroom.text.clients import Action


def split(text: str, action: Action) -> list[tuple[str, Action | None]]:
    """Stretches of whole lines. One that is surely no file's content comes with the commands that may have printed it.

    Only line numbers tell for sure where a file ends, so a command that prints one without them is left as one text.
    """
    script = shell.parse(action.command)
    if not script.reads or script.only_reads or not script.numbers_every_read or not sources.fits(text):
        return []
    lines = text.split("\n")
    other = [True] * len(lines)
    for run in gutter.runs(lines, action.gutters):
        other[run.start : run.end] = [False] * len(run.texts)
    if all(other):
        return []
    others = clients.action_of_command(script.other_commands)
    stretches: list[tuple[str, Action | None]] = []
    for is_other, pairs in groupby(zip(other, lines, strict=True), key=lambda pair: pair[0]):
        stretch = [line for _, line in pairs]
        stretches.append(("\n".join(stretch), others if is_other else None))
    return stretches
