"""Sets up the service, and points agents at it."""

import copy
import os
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import SplitResult

from headroom.cache import running
from headroom.config import ConfigError, home
from headroom.launch import (
    agent_files,
    agents,
    bypasses,
    daemons,
    disabling,
    jsonc,
    logins,
    managers,
    ports,
    service,
    setup,
)
from headroom.launch.agents import AGENTS, CLAUDE, CODEX, Agent
from headroom.launch.company import Company, local_port
from headroom.launch.setup import Edit, Setup
from headroom.launch.wiring import headroom_at
from headroom.urls import without_login

_STATUS_LINE = "statusLine"


@dataclass
class Draft:
    """An agent's file as it is, and as it would be."""

    agent: Agent
    edit: Edit
    before: str
    after: str


class Plan:
    """What enabling these agents would change, beside those that are enabled. Raises ConfigError."""

    def __init__(self, chosen: Sequence[Agent], port: int | None, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._earlier = earlier = setup.load() or disabling.recovered(environment)
        if earlier and port not in (None, earlier.port):
            raise ConfigError(f"Headroom is enabled on port {earlier.port}. Run `headroom disable` first.")
        self.manager = managers.available()
        self.setup = Setup(earlier.port if earlier else port or ports.DEFAULT, self.manager.name, {})
        self._check_port()

        names = [*(earlier.edits if earlier else ()), *(earlier.aliases if earlier else ())]
        self.agents = list(dict.fromkeys([*(AGENTS[name] for name in names), *chosen]))
        self.setup.aliases = [agent.name for agent in self.agents if not agent.own_file_suffices]
        self._originals = {agent: self._original(agent) for agent in self.agents if agent.own_file_suffices}
        self._check_folders(chosen)
        self._variables = self._service_environment()
        self.company = Company(self._variables)
        self.shell_logins = self._shell_logins()
        self.keep_logins(self._has_kept_logins())
        gateways = [url for agent in self.agents for url in self._gateways(agent) if self.company.would_carry(url)]
        self.setup.hosts = sorted({url.hostname or "" for url in gateways})
        self.status_line = any(change.path == [_STATUS_LINE] for change in self._edit_of(CLAUDE).changes)

    def _check_port(self) -> None:
        holder = running.on_port(self.setup.port)
        if not (holder and holder.kind == "service") and (problem := ports.problem("127.0.0.1", self.setup.port)):
            raise ConfigError(f"{problem} End that, or choose another port with --port.")

    def _check_folders(self, chosen: Sequence[Agent]) -> None:
        for agent in filter(self._originals.__contains__, chosen):
            here = agent.path(agent.own_file, self._environment)
            if here.resolve() != Path(enabled := self._edit_of(agent).file).resolve():
                raise ConfigError(
                    f"Headroom is enabled in {enabled}, but in this shell {agent.title} reads {here}. Only one of them "
                    f"can be enabled. Use `headroom wrap {agent.name}` here, or `headroom disable {agent.name}` first."
                )

    def _shell_logins(self) -> list[str]:
        """The variables with a login that none of the user's files for these agents holds."""
        filed = {value for agent in self.agents for value in self._own_variables(agent).values()}
        return [name for name, url in logins.among(self._variables).items() if url not in filed]

    def _has_kept_logins(self) -> bool:
        """Whether the user has already said yes to keeping these very logins."""
        kept = self._earlier.environment if self._earlier else {}
        return all(kept.get(name) == self._variables[name] for name in self.shell_logins)

    def keep_logins(self, keep: bool) -> None:
        """Choose whether the record holds the logins that stand only in the shell."""
        withheld = [] if keep else list(self.shell_logins)
        if earlier := self._earlier:  # the shell of an enabled agent has our address in the place of these
            withheld += [name for name in earlier.withheld if self._variables.get(name) == earlier.environment[name]]
        self.setup.withheld = withheld
        self.setup.environment = self._variables | {name: without_login(self._variables[name]) for name in withheld}

    def dropped(self) -> list[str]:
        """The variables that the service has had, and that this shell lacks."""
        return [name for name in (self._earlier.environment if self._earlier else ()) if name not in self._variables]

    def _own_variables(self, agent: Agent) -> dict[str, str]:
        """Those that the user has put in the agent's file."""
        if agent.own_file_suffices:
            return agent_files.format_of(agent.own_file).variables(self._originals[agent], strict=False)
        return agent.variables_in(agent.own_file, self._environment) if agent.own_file else {}

    def _edit_of(self, agent: Agent) -> Edit:
        """The earlier one, or one that changes nothing."""
        if self._earlier and agent.name in self._earlier.edits:
            return self._earlier.edits[agent.name]
        path = agent.path(agent.own_file, self._environment)
        return Edit(str(path), created=not os.path.lexists(path))

    def _original(self, agent: Agent) -> str:
        """The agent's file without our changes."""
        edit = self._edit_of(agent)
        path = Path(edit.file)
        if path.exists() and not os.access(path, os.W_OK):
            raise ConfigError(f"{path} is read-only. Make it writable, or use `headroom wrap {agent.name}`.")
        return disabling.undone(edit, agent_files.read(path))

    def _service_environment(self) -> dict[str, str]:
        """The shell's variables, and the company's proxy and roots from the settings whose place ours will take."""
        found = dict(self._environment)
        for agent in self.agents:
            own = self._own_variables(agent) if agent.own_file_suffices else agent.user_variables(found)
            found |= {name: value for name, value in own.items() if setup.is_network(name)}
        recorded = setup.recorded(found)
        for name in ("HTTPS_PROXY", "https_proxy"):  # from a time when Headroom was started by hand
            if local_port(recorded.get(name, "")) == self.setup.port or headroom_at(recorded.get(name, "")):
                del recorded[name]
        return recorded

    def _gateways(self, agent: Agent) -> list[SplitResult]:
        in_variables = agents.gateways_in_variables(self._environment).values()
        return [*in_variables, *agents.gateways_in_settings(agent, self._environment)]

    @property
    def can_add_status_line(self) -> bool:
        return CLAUDE in self._originals and _STATUS_LINE not in jsonc.load(self._originals[CLAUDE])

    def drafts(self) -> list[Draft]:
        found = []
        for agent, original in self._originals.items():
            edit = copy.copy(self._edit_of(agent))
            others = {_STATUS_LINE: self._status_line()} if self.status_line and self.can_add_status_line else {}
            try:
                after, edit.changes = agent_files.format_of(edit.file).add(
                    original, self.setup.client_variables(), others
                )
            except ValueError as error:
                raise ConfigError(f"{edit.file} cannot be edited: {error}. Nothing was changed.") from None
            found.append(Draft(agent, edit, agent_files.read(Path(edit.file)), after))
        return found

    def _status_line(self) -> dict[str, object]:
        program = shutil.which("headroom", path=sysconfig.get_path("scripts")) or str(Path(sys.argv[0]).absolute())
        command = shlex.join([program, "statusline"])
        if {"HEADROOM_HOME", "XDG_STATE_HOME"} & set(self._environment):  # an editor's Claude Code lacks the shell's
            command = f"HEADROOM_HOME={shlex.quote(str(home()))} {command}"
        return {"type": "command", "command": command, "refreshInterval": 30}

    def restarts_codex(self) -> bool:
        changes = any(draft.agent is CODEX and draft.before != draft.after for draft in self.drafts())
        return changes and bool(daemons.running(CODEX, self._environment))

    def warnings(self) -> Iterator[str]:
        for draft in self.drafts():
            if not agent_files.format_of(draft.edit.file).variables(draft.after):
                yield f"{draft.agent.title} ignores all of {draft.edit.file} while it has comments or trailing commas."
            yield from bypasses.of_higher_settings(draft.agent, self._environment)
            yield from bypasses.of_gateways(draft.agent, self._gateways(draft.agent), self.company)
            if self.company.bypasses(draft.agent.host, 443):
                yield f"NO_PROXY covers {draft.agent.host}, so {draft.agent.title} would go around Headroom."

    def carry_out(self) -> Iterator[str]:
        """No agent is pointed at the service before it answers. Yields what is left for the user to do."""
        restart_codex = self.restarts_codex()
        self.setup.edits = dict(self._earlier.edits) if self._earlier else {}
        setup.save(self.setup)
        try:
            service.refresh_bundles(self.setup)
            if not self.manager.is_installed() or (self._earlier and self._earlier.manager != self.manager.name):
                self.manager.stop()
            self.manager.install()
            logins.hand_over(self.setup, self._environment)  # to a service that is already running
            managers.start(self.setup)
        except BaseException:
            if not self._earlier:
                disabling.remove_service(self.setup)
            raise
        self._originals = {agent: self._original(agent) for agent in self._originals}  # the question took a while
        for draft in self.drafts():
            self.setup.edits[draft.agent.name] = draft.edit
            setup.save(self.setup)  # first, so that no change is ever unrecorded
            if draft.after != draft.before:
                agent_files.write(Path(draft.edit.file), draft.after)
        if restart_codex and not daemons.restart_codex(self._environment):
            yield daemons.BY_HAND
