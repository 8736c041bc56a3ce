"""`headroom wrap`: runs a command through Headroom."""

import contextlib
import os
import shutil
import sys
from pathlib import Path
from typing import NoReturn

import click

from headroom.launch.agents import AGENTS, Agent
from headroom.printable import printable

_CANNOT_RUN = 126  # a shell's exit codes
_NOT_FOUND = 127


@click.command("wrap", context_settings={"allow_interspersed_args": False})
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="[--] COMMAND [ARGS]...")
def command(words: tuple[str, ...]) -> None:
    """Run an agent through Headroom, once.

    COMMAND is claude, codex, gemini, opencode, copilot, or any program that honours HTTPS_PROXY. All that follows it
    is passed on as it is. No settings of the agent are changed, and no certificate is installed.
    """
    if not words:
        raise click.UsageError(f"Name the agent to run: {', '.join(AGENTS)}, or -- and any command.")
    if sys.platform == "win32":
        raise click.ClickException("wrap needs Linux, macOS or WSL. Use `headroom proxy` here.")
    from headroom.launch import foreground
    from headroom.launch.wrapping import Wrap

    program = words[0]
    agent = AGENTS.get(Path(program).name)
    _require(program, agent)
    try:
        with Wrap(agent, words) as wrap:
            _say(wrap.opening)
            try:
                code = wrap.run()
            except OSError as error:
                _fail(f"{program} cannot be run: {error.strerror}.", _CANNOT_RUN)
    except OSError as error:
        raise click.ClickException(f"{error}. Run `headroom doctor`.") from None
    _say(list(wrap.closing()))
    foreground.exit_like(code)


def _require(program: str, agent: Agent | None) -> None:
    if shutil.which(program):
        return
    if shutil.which(program, os.F_OK):
        _fail(f"{program} is not executable.", _CANNOT_RUN)
    install = f"Install it with `npm install -g {agent.package}`. " if agent else ""
    _fail(f"{program} was not found. {install}For a shell alias, give the path of its program.", _NOT_FOUND)


def _fail(message: str, code: int) -> NoReturn:
    _say([f"Error: {message}"])
    sys.exit(code)


def _say(lines: list[str]) -> None:
    with contextlib.suppress(OSError):  # the terminal may be gone, and the exit code still matters
        os.write(2, printable("".join(f"{line}\n" for line in lines)).encode())
