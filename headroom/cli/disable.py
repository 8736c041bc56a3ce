"""`headroom disable`: undoes `headroom enable`."""

import os
import sys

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
    if sys.platform == "win32":
        raise click.ClickException("disable needs Linux, macOS or WSL, as enable does.")
    from headroom.launch import disabling

    leave_outer_wrap()
    enabled = setup.load() or disabling.recovered(os.environ)
    if not enabled:
        click.echo("Headroom is not enabled.")
        return
    if strangers := [name for name in names if name not in (*enabled.edits, *enabled.aliases)]:
        click.echo(f"Headroom is not enabled for {', '.join(strangers)}.")
        if set(strangers) == set(names):
            return
    has_codex = CODEX.name in enabled.edits and (CODEX.name in names or not names)
    if has_codex and not yes and os.isatty(0) and daemons.running(CODEX, os.environ):
        click.confirm("This restarts Codex's daemon, which may interrupt its work. Go ahead?", default=True, abort=True)
    for line in disabling.disable(enabled, names, os.environ):
        click.echo(printable(line))
    click.echo(_RESUMING)
