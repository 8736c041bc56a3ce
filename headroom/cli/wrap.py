"""`headroom wrap`: runs a command through a proxy of its own."""

import contextlib
import os
import shlex
import shutil
import sys
import time
from pathlib import Path
from typing import NoReturn

import click

from headroom.config import HeadroomConfig, home
from headroom.launch import consent
from headroom.launch.agents import AGENTS, Agent
from headroom.launch.sidecar import Sidecar
from headroom.launch.wiring import Wiring, leave_outer_wrap
from headroom.printable import printable

_CANNOT_RUN, _NOT_FOUND = 126, 127  # a shell's exit codes


@click.command("wrap", context_settings={"allow_interspersed_args": False})
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="[--] COMMAND [ARGS]...")
def command(words: tuple[str, ...]) -> None:
    """Run an agent through its own proxy.

    COMMAND is claude, codex, gemini, opencode, copilot, or any program that honours HTTPS_PROXY. All that follows it
    is passed on as it is. No settings of the agent are changed, and no certificate is installed.
    """
    if not words:
        raise click.UsageError(f"Name the agent to run: {', '.join(AGENTS)}, or -- and any command.")
    if sys.platform == "win32":
        raise click.ClickException("wrap needs Linux, macOS or WSL. Use `headroom proxy` here.")
    from headroom.launch import foreground

    program = words[0]
    agent = AGENTS.get(Path(program).name)
    _require(program, agent)
    leave_outer_wrap()
    wiring = Wiring(HeadroomConfig.load(), agent, os.environ)
    answer, started = consent.ask_once(), time.time()
    try:
        with Sidecar(wiring.proxy_arguments(), os.environ | answer, home()) as proxy:
            environment = wiring.command_environment()
            try:
                code = foreground.run(words, environment, proxy.revive)
            except OSError as error:
                _fail(f"{program} cannot be run: {error.strerror}.", _CANNOT_RUN)
    except OSError as error:
        raise click.ClickException(f"{error}. Run `headroom doctor`.") from None
    _say(*_outcome(proxy, wiring, started, program, agent))
    foreground.exit_like(code)


def _require(program: str, agent: Agent | None) -> None:
    if shutil.which(program):
        return
    if shutil.which(program, os.F_OK):
        _fail(f"{program} is not executable.", _CANNOT_RUN)
    install = f"Install it with `npm install -g {agent.package}`. " if agent else ""
    _fail(f"{program} was not found. {install}For a shell alias, give the path of its program.", _NOT_FOUND)


def _fail(message: str, code: int) -> NoReturn:
    _say(f"Error: {message}")
    sys.exit(code)


def _outcome(proxy: Sidecar, wiring: Wiring, started: float, program: str, agent: Agent | None) -> list[str]:
    from headroom.cache import journal
    from headroom.reports import savings

    resume = f"{shlex.quote(program)} {agent.resume}" if agent else f"-- {shlex.quote(program)} ..."
    advice = f"Resume through Headroom, to keep the cache: headroom wrap {resume}"
    try:
        records = [record for record in journal.read(started) if record.pid in proxy.pids]
    except OSError as error:
        return [str(error), advice]
    lines = [savings.summary(records), *([] if records else wiring.blind_spots())]
    if len(proxy.pids) > 1:
        lines.append(f"The proxy died and was started again. Its log is {proxy.log}")
    return [*lines, advice] if records or agent else lines


def _say(*lines: str) -> None:
    with contextlib.suppress(OSError):  # the terminal may be gone, and the exit code still matters
        os.write(2, printable("\n".join(lines) + "\n").encode())
