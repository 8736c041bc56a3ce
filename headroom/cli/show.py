"""`headroom show`: an original against what the model was sent."""

import click

from headroom.ccr.answers import hash_in
from headroom.ccr.comparison import Archive
from headroom.config import HeadroomConfig

_STYLES = {"+": "green", "-": "red"}


@click.command("show")
@click.argument("name", metavar="HASH")
@click.option("--user", default="", help="The proxy user whose result it is, under proxy authentication.")
def command(name: str, user: str) -> None:
    """Compare an original with what was sent.

    HASH is the 16 digits of a <<ccr:HASH>> marker. Control characters are spelled out; for the exact
    original, use `headroom retrieve`.
    """
    if not (hash_ := hash_in(name)):
        raise click.BadParameter(f"{name!r} is not the 16 hex digits of a <<ccr:HASH>> marker.", param_hint="HASH")
    if (comparison := Archive(HeadroomConfig.load(), user).comparison(hash_)) is None:
        raise click.ClickException(
            f"Nothing is stored under {hash_}. It may have expired, been purged, or be in another HEADROOM_HOME."
        )
    lines = (click.style(line, _STYLES.get(line[:1]), bold=line[:1].isalpha()) for line in comparison.lines())
    click.echo("\n".join([click.style(comparison.title, bold=True), "", *lines]))
