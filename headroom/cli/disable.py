"""`headroom disable`: undoes `headroom enable`."""

import os

import click

from headroom.launch import daemons, setup
from headroom.launch.agents import AGENTS, CODEX
from headroom.launch.wiring import leave_outer_wrap
from headroom.printable import printable

_RESUMING = "A conversation that you resume without Headroom costs one cache miss, and may lose its earlier reasoning."


@click.command("disable")
@click.argument("names", nargs=-1, type=click.Choice(list(AGENTS)), metavar=f"[{'|'.join(AGENTS)}]...")
@click.option("-y", "--yes", is_flag=True, help="Do not ask before restarting Codex's daemon.")
def command(names: tuple[str, ...], yes: bool) -> None:
    """Undo `headroom enable`, for the agents that you name or for all.

    Only Headroom's own changes are taken out of their settings. The service ends with the last agent.
    """
    enabled = setup.load()
    if not enabled:
        click.echo("Headroom is not enabled.")
        return
    from headroom.launch import always_on

    leave_outer_wrap()
    has_codex = CODEX.name in enabled.edits and (CODEX.name in names or not names)
    if has_codex and not yes and os.isatty(0) and daemons.running(CODEX, os.environ):
        click.confirm("This restarts Codex's daemon, which may interrupt its work. Go ahead?", default=True, abort=True)
    for line in always_on.disable(enabled, names, os.environ):
        click.echo(printable(line))
    click.echo(_RESUMING)
