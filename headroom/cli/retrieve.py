"""headroom retrieve"""

import click

from headroom.cache.compression_store import UnknownHashError
from headroom.ccr.library import Headroom
from headroom.ccr.retrieval import BadRequest
from headroom.reports.output import write_text


@click.command("retrieve")
@click.argument("hash_", metavar="HASH")
@click.option("--query", help="Print only the records that best match.")
@click.option("--lines", metavar="A-B", help="Print only this range.")
def command(hash_: str, query: str | None, lines: str | None) -> None:
    """Print the original that a <<ccr:HASH>> marker names, byte for byte."""
    try:
        write_text(Headroom().retrieve(hash_, query, lines))
    except (UnknownHashError, BadRequest) as error:
        raise click.ClickException(str(error)) from None
