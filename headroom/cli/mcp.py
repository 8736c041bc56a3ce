"""headroom mcp"""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import click

_NAME = "headroom"
_USER_SCOPE = ("--scope", "user")
_CLIENTS = {"claude": _USER_SCOPE, "codex": (), "gemini": _USER_SCOPE}
_WAIT_S = 120


@click.group("mcp")
def command() -> None:
    """Offer compress, retrieve and stats as MCP tools."""


@command.command()
def serve() -> None:
    """Serve on standard input and output."""
    from headroom.ccr.library import Headroom
    from headroom.ccr.mcp_server import create_server

    create_server(Headroom(), _proxy_savings).run()


def _proxy_savings() -> dict[str, object]:
    from headroom.reports import data, savings

    # These lists grow with the traffic, and the model that reads them pays for each token.
    report = data.as_json(savings.of_journal())
    return {name: value for name, value in report.items() if name not in ("folds", "largest_results")}


@command.command()
def install() -> None:
    """Register the server with your agents.

    They are those of Claude Code, Codex and Gemini CLI that are on PATH.
    """
    program = shutil.which("headroom", path=sysconfig.get_path("scripts")) or str(Path(sys.argv[0]).absolute())
    # Clients start servers with a reduced environment, in which the server would find another store.
    locations = [name for name in ("HEADROOM_HOME", "HEADROOM_CONFIG") if os.environ.get(name)]
    environment = [f"--env={name}={Path(os.environ[name]).expanduser().absolute()}" for name in locations]
    failed = False
    for client in _present():
        _run(client, "remove", _NAME)  # an earlier entry may name another installation, and Claude Code would keep it
        server = [program, "mcp", "serve"]
        arguments = [*server, *environment] if client == "gemini" else [*environment, "--", *server]
        failed |= _report(client, _run(client, "add", _NAME, *arguments), "registered")
    sys.exit(failed)


@command.command()
def uninstall() -> None:
    """Remove the server from your agents."""
    failed = False
    for client in _present():
        error = _run(client, "remove", _NAME)
        absent = "no mcp server" in error.lower() or "not found" in error.lower()
        failed |= _report(client, "" if absent else error, "removed")
    sys.exit(failed)


def _present() -> list[str]:
    if present := [client for client in _CLIENTS if shutil.which(client)]:
        return present
    raise click.ClickException(
        f"None of {', '.join(_CLIENTS)} is on PATH. In any other client, register the command `headroom mcp serve`."
    )


def _run(client: str, action: str, *arguments: str) -> str:
    """Returns why the client's command failed, or nothing."""
    argv = [shutil.which(client) or client, "mcp", action, *_CLIENTS[client], *arguments]
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=_WAIT_S)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (f"{done.stderr}{done.stdout}".strip() or f"exit status {done.returncode}") if done.returncode else ""


def _report(client: str, error: str, success: str) -> bool:
    click.echo(f"{client}: {f'failed: {error}' if error else success}", err=bool(error))
    return bool(error)
