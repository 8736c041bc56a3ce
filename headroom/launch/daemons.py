"""The background processes of Claude Code and Codex. Each keeps the variables that it first had."""

import contextlib
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

import psutil

from headroom.launch import dependants
from headroom.launch.agents import CLAUDE, CODEX, Agent
from headroom.launch.command_lines import CommandLine

BY_HAND = "Run `codex app-server daemon restart`, so that Codex's daemon reads its settings again."

_WORDS = {CLAUDE: {"daemon", "run"}, CODEX: {"app-server", "--managed-daemon"}}
_CODEX_UPDATER = "pid-update-loop"  # it starts the daemon again after an update, with its own variables
_PATIENCE_S = 60


def processes_of(agent: Agent, environment: Mapping[str, str]) -> list[psutil.Process]:
    """Those that have the same settings folder as an agent that is started with these variables."""

    def place(variables: Mapping[str, str]) -> str | None:
        return variables.get(agent.folder[0]) or variables.get("HOME")

    found = [process for process in dependants.own_processes() if _runs(agent, dependants.arguments(process))]
    return [process for process in found if place(dependants.variables(process) or environment) == place(environment)]


def _runs(agent: Agent, arguments: list[str]) -> bool:
    program = "".join(arguments[1:2] if Path("".join(arguments[:1])).name == "node" else arguments[:1])
    # claude, .../claude.exe, claude bg-spare, .../codex.js, .../claude/versions/2.1.358
    return bool(re.search(rf"(^|/){agent.name}(\.exe|\.js| [\w-]+|/versions/[^/]+)?$", program))


def running(agent: Agent, environment: Mapping[str, str]) -> psutil.Process | None:
    if agent not in _WORDS:
        return None
    return next((each for each in processes_of(agent, environment) if _WORDS[agent] <= _words(each)), None)


def _words(process: psutil.Process) -> set[str]:
    return set(dependants.arguments(process))


def arguments_against(agent: Agent, program: str, line: CommandLine) -> list[str]:
    """What keeps Codex's interface from using a daemon that lacks our address, or leaving one behind that has it."""
    interactive = line.subcommand in ("", "resume", "fork")
    if agent is not CODEX or not interactive or line.has("--no-daemon", "--remote", "--cloud"):
        return []
    return ["--no-daemon"] if _succeeds([program, "--no-daemon", "--version"]) else []  # older ones have no daemon


def restart_codex(environment: Mapping[str, str]) -> bool:
    """Have Codex's daemon read its settings again. False if one runs and that failed."""
    daemon = running(CODEX, environment)
    program = dependants.arguments(daemon)[:1] if daemon else []
    updaters = [process for process in processes_of(CODEX, environment) if _CODEX_UPDATER in _words(process)]
    for updater in updaters:  # Codex starts a new one with the daemon
        with contextlib.suppress(psutil.Error):
            updater.terminate()
    psutil.wait_procs(updaters, timeout=2)
    return not program or _succeeds([*program, "app-server", "daemon", "restart"], environment)


def _succeeds(command: list[str], environment: Mapping[str, str] | None = None) -> bool:
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        quiet = subprocess.DEVNULL
        done = subprocess.run(command, env=environment, stdin=quiet, stdout=quiet, stderr=quiet, timeout=_PATIENCE_S)
        return done.returncode == 0
    return False
