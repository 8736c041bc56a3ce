"""`headroom enable`: runs the proxy as a service, and points agents at it."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from headroom.config import HeadroomConfig, user_file
from headroom.launch import consent, logins, ports, setup
from headroom.launch.agents import AGENTS, Agent
from headroom.launch.wiring import leave_outer_wrap
from headroom.printable import printable
from headroom.reports import words
from headroom.urls import address_of

if TYPE_CHECKING:
    from headroom.launch.enabling import Draft, Plan

# "http://ann:secret@proxy.example.com:3128"
_PASSWORD = re.compile(r'(^"?(\w+://)?[^:/@]*:).*@')
_WITHOUT_MANAGER = """\
Neither systemd's user manager nor launchd answers here, so nothing starts Headroom after a reboot, and these agents
cannot connect until it runs. Put this line in your shell's profile:
  headroom enable --start"""
_WITHOUT_LOGINS = """\
The password in {names} is not written to disk, so after a reboot or a logout these agents cannot
connect until the service has it again. Put this line in your shell's profile, below the one that sets it:
  headroom enable --start
With `--keep-passwords`, it is kept in a file that only you can read, and the service starts by itself."""


@click.command("enable")
@click.argument("names", nargs=-1, type=click.Choice(list(AGENTS)), metavar=f"[{'|'.join(AGENTS)}]...")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@click.option("--port", type=click.IntRange(1, 65535), help=f"The service's port.  [default: {ports.DEFAULT}]")
@click.option("--statusline/--no-statusline", default=None, help="Add Claude Code's status line, unless it has one.")
@click.option("--keep-passwords/--no-keep-passwords", default=None, help="Store the passwords in your shell's URLs.")
@click.option("--start", is_flag=True, help="Only start the service, if it is enabled and not running.")
def command(
    names: tuple[str, ...],
    yes: bool,
    port: int | None,
    statusline: bool | None,
    keep_passwords: bool | None,
    start: bool,
) -> None:
    """Keep Headroom on: run it as a service, and point agents at it.

    With no name, it takes each agent that is installed. It shows what it would change, and asks first. No certificate
    is installed, and `headroom disable` undoes it all.
    """
    if sys.platform == "win32":
        raise click.ClickException("enable needs Linux, macOS or WSL. Use `headroom proxy` here.")
    from headroom.launch import enabling, managers, state

    if start:
        if enabled := state.record():
            managers.start(enabled)
        return
    leave_outer_wrap()
    config = HeadroomConfig.load()
    plan = enabling.Plan([AGENTS[name] for name in names] or _installed(), port, os.environ)
    if statusline is not None:
        plan.status_line = statusline
    elif plan.can_add_status_line and not plan.status_line:
        plan.status_line = yes or click.confirm("Show the saving in Claude Code's status line?", default=True)
    if keep_passwords is not None:
        plan.keep_logins(keep_passwords)
    elif plan.shell_logins and plan.setup.withheld and plan.manager.name and not yes:
        plan.keep_logins(_wants_logins_kept(plan))
    _say(*_description(plan, config))
    if not yes:
        click.confirm("Go ahead?", default=False, abort=True)
        consent.ask_once(plan.agents)
    _say(*plan.carry_out())
    _say(*_next_steps(plan))


def _wants_logins_kept(plan: "Plan") -> bool:
    _say(
        f"The service needs the password in {', '.join(plan.shell_logins)}. It can hold that in memory alone,",
        "and get it again after each reboot from `headroom enable --start` in your shell's profile.",
    )
    return click.confirm(f"Store the password instead, unencrypted, in {setup.file()}?", default=False)


def _installed() -> list[Agent]:
    """An editor's extension brings no command, but has the settings folder."""
    found = [
        agent
        for agent in AGENTS.values()
        if shutil.which(agent.name) or (agent.own_file_suffices and agent.path("{folder}", os.environ).is_dir())
    ]
    if not found:
        raise click.UsageError(f"None of {', '.join(AGENTS)} is installed. Name the one that you will use.")
    return found


def _description(plan: "Plan", config: HeadroomConfig) -> Iterator[str]:
    from headroom.ccr.warm import limits

    where = f"under {plan.manager.name}, from {plan.manager.file()}" if plan.manager.name else "in the background"
    yield f"Headroom will run on 127.0.0.1:{plan.setup.port}, {where}."
    if proxy := plan.company.proxies.get("https"):
        yield f"It reaches providers through {address_of(proxy)}."
    if plan.setup.environment:
        yield f"It keeps {', '.join(plan.setup.environment)} in {setup.file()}, for you alone to read."
    if names := logins.among(plan.setup.environment):
        yield f"That includes the password in {', '.join(names)}."
    if dropped := plan.dropped():
        yield f"It will no longer use {', '.join(dropped)}, which this shell does not set."
    for draft in plan.drafts():
        yield from _differences(draft)
    if plan.restarts_codex():
        yield "\nCodex's daemon will be restarted, which may interrupt what it is working on."
    for warning in plan.warnings():
        yield f"\n{warning}"
    if notice := limits.notice(config):
        yield f"\n{notice}\nOnce the service runs, use `keep_warm_minutes: 0` in {user_file()} for that."
    yield from _after_a_reboot(plan)
    yield ""


def _after_a_reboot(plan: "Plan") -> Iterator[str]:
    names = ", ".join(plan.setup.withheld)
    if not plan.manager.name:
        yield f"\n{_WITHOUT_MANAGER}"
        if names:
            yield f"It goes below the line that sets {names}, whose password is not written to disk."
    elif names:
        yield "\n" + _WITHOUT_LOGINS.format(names=names)


def _differences(draft: "Draft") -> Iterator[str]:
    """Only our lines, since those around them can hold keys."""
    if draft.before == draft.after:
        yield f"\n{draft.edit.file} already points {draft.agent.title} at it."
        return
    yield f"\n{draft.edit.file}{' (new)' if draft.edit.created else ''}, for {draft.agent.title}:"
    for change in draft.edit.changes:
        if change.ours == "{}":
            continue
        name = f"{'.'.join(change.path)}: " if draft.edit.file.endswith(".json") else ""
        if change.path and change.before:
            yield f"  - {name}" + _PASSWORD.sub(r"\1***@", change.before)
        yield f"  + {name}{change.ours}"


def _next_steps(plan: "Plan") -> Iterator[str]:
    yield "Headroom is on. `headroom status` shows what comes through it, and `headroom disable` turns it off."
    if not HeadroomConfig.load().subscriptions and not all(map(consent.uses_key, plan.agents)):
        yield f"Requests under a subscription login pass unchanged, unless {user_file()} has `subscriptions: true`."
    if names := plan.setup.aliases:
        titles = words.listed([AGENTS[name].title for name in names], "and")
        yield f"\n{titles} cannot be set up through a settings file. Add this to your shell's profile:"
        for name in names:
            yield f"  alias {name}='headroom wrap {name}'"
        variables = plan.setup.client_variables()
        yield "Where an alias does not apply, as in a script or an editor, set these for the agent:"
        for name in ("HTTPS_PROXY", "NODE_EXTRA_CA_CERTS"):
            yield f"  export {name}={shlex.quote(variables[name])}"


def _say(*lines: str) -> None:
    for line in lines:
        click.echo(printable(line))
