"""headroom compress"""

import sys
from typing import BinaryIO

import click

from headroom.ccr.library import Headroom
from headroom.reports.output import write_text


@click.command("compress")
@click.argument("file", type=click.File("rb"), default="-")
@click.option("--query", default="", help="What matters in the text. Records that match it are kept.")
def command(file: BinaryIO, query: str) -> None:
    """Shorten FILE, or standard input. The original is stored for `headroom retrieve`."""
    path = "" if file.name == "<stdin>" else str(file.name)
    text, meta = Headroom().compress_text(file.read().decode(errors="surrogateescape"), path=path, query=query)
    write_text(text)
    if sys.stderr.isatty():
        click.echo(f"\n{meta['tokens_before']:,} -> {meta['tokens_after']:,} tokens", err=True)
