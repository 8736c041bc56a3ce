"""`headroom statusline`. As a rule `entry` answers before this is reached."""

import sys

import click

from headroom.reports import statusline


@click.command("statusline")
def command() -> None:
    """Print one line for Claude Code's status bar.

    It gives this conversation's net saving and how long its cache stays warm, or warns that it bypasses Headroom.
    Claude Code runs it, with the session's JSON on standard input, once its settings.json has:

    \b
      "statusLine": {"type": "command", "command": "headroom statusline", "refreshInterval": 30}
    """
    if sys.stdin.isatty():
        raise click.UsageError("Claude Code runs this, with JSON on standard input. You may want `headroom status`.")
    click.echo(statusline.line(sys.stdin.buffer.read()))
