"""`headroom show`: an original against what the model was sent."""

import re

import click

from headroom.cache import journal
from headroom.ccr.answers import hash_in
from headroom.ccr.comparison import Archive, Comparison
from headroom.config import HeadroomConfig

# <<ccr:9814b5761358d401>>   ccr:9814   9814b5
_NAME = re.compile(r"(?:<<)?(?:ccr:)?([0-9a-f]{1,16})(?:>>)?")
_COLOURS = {"+": "green", "-": "red", "~": "cyan", "*": "yellow"}


@click.command("show")
@click.argument("name", metavar="HASH")
@click.option("--user", default="", help="The proxy user whose result it is, under proxy authentication.")
def command(name: str, user: str) -> None:
    """Compare an original with what was sent.

    HASH is the 16 digits of a <<ccr:HASH>> marker, or enough of their start to tell it from all others. Control
    characters are spelled out; for the exact original, use `headroom retrieve`.
    """
    archive = Archive(HeadroomConfig.load(), user)
    hash_ = _whole_hash(archive, name)
    views = archive.views(hash_, journal.shortened(hash_))
    if not views:
        raise _nothing_under(hash_)
    for number, view in enumerate(views, start=1):
        if number > 1:
            click.echo()
        _print(view, f"View {number} of {len(views)}: " if len(views) > 1 else "")


def _whole_hash(archive: Archive, name: str) -> str:
    if hash_ := hash_in(name):
        return hash_
    given = _NAME.fullmatch(name.strip().lower())
    if not given:
        message = f"{name!r} is not the 16 hex digits of a <<ccr:HASH>> marker, or their start."
        raise click.BadParameter(message, param_hint="HASH")
    found = archive.hashes(given[1])
    if not found:
        raise _nothing_under(f"a hash that starts with {given[1]}")
    if len(found) > 1:
        raise click.ClickException(f"Several hashes start with {given[1]}. Give more digits: {', '.join(found)}")
    return found[0]


def _nothing_under(what: str) -> click.ClickException:
    return click.ClickException(
        f"Nothing is stored under {what}. It may have expired, been purged, or be in another HEADROOM_HOME."
    )


def _print(view: Comparison, place: str) -> None:
    lines = [click.style(line, _COLOURS.get(line[:1]), bold=line[:1].isalpha()) for line in view.lines()]
    click.echo("\n".join([click.style(place + view.title, bold=True), "", *lines]))
