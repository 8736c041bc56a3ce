"""One run of a command through Headroom, and what the user is told before and after it."""

import contextlib
import os
import shlex
import time
from collections.abc import Iterator, Sequence
from typing import Self

from headroom.cache import journal, running
from headroom.ccr.warm import limits
from headroom.config import HeadroomConfig, home
from headroom.launch import bypasses, consent, daemons, dependants, foreground, managers, sessions, state, trust
from headroom.launch.agents import AGENTS, CLAUDE, Agent
from headroom.launch.command_lines import CommandLine
from headroom.launch.company import local_port
from headroom.launch.sidecar import Sidecar
from headroom.launch.wiring import Wiring, leave_outer_wrap


class Wrap(contextlib.ExitStack):
    def __init__(self, agent: Agent | None, words: Sequence[str]) -> None:
        super().__init__()
        leave_outer_wrap()
        self._agent = agent
        self._program, *self._arguments = words
        self._line = CommandLine(agent.name, self._arguments) if agent else None
        self._config = HeadroomConfig.load()
        port = local_port(agent.proxy(os.environ)) if agent else 0
        if port and (enabled := state.record()) and port == enabled.port:
            managers.start(enabled)  # the agent's settings leave it no other way
        self._wiring = Wiring(self._config, agent, os.environ)
        self._sidecar: Sidecar | None = None
        self.opening: list[str] = []

    def __enter__(self) -> Self:
        wiring = self._wiring
        answer = consent.ask_once([self._agent])
        self._started = time.time()
        if wiring.own_ports:
            sidecar = Sidecar(wiring.proxy_arguments(), wiring.proxy_environment() | answer, home(), wiring.own_ports)
            self._sidecar = self.enter_context(sidecar)
        trust.create_authority()
        self._environment = wiring.command_environment()
        if self._agent and not wiring.pointed_at and bypasses.distrusts_us(self._agent, self._environment):
            self._environment = dict(os.environ)
            self.opening.append(
                f"{self._agent.title}'s settings name the only certificates that it trusts, so it runs without "
                f"Headroom. Run `headroom enable {self._agent.name}`, which adds Headroom's to them."
            )
            return self
        self.opening += bypasses.find(wiring, self._line, self._environment)
        if not self._agent:
            self.opening += bypasses.behind_a_launcher(self._arguments, self._environment)
        if self._may_spend() and (notice := limits.notice(self._config)):
            self.opening.append(notice)
        return self

    def _may_spend(self) -> bool:
        """Whether a refresh can be sent. Any command may come by an Anthropic key later, or run one that does."""
        return bool(self._config.keep_warm_hosts) or not self._wiring.company.bypasses(CLAUDE.host, 443)

    def run(self) -> int:
        """The command's exit code, or minus the signal that killed it. Raises OSError if it cannot start."""
        added = []
        if self._agent and self._line and (self._sidecar or not self._wiring.pointed_by_settings):
            added = daemons.arguments_against(self._agent, self._program, self._line)
        dependants.adopt_orphans()
        on_child_event = self._sidecar.revive if self._sidecar else lambda: None
        return foreground.run([self._program, *added, *self._arguments], self._environment, on_child_event)

    def closing(self) -> Iterator[str]:
        from headroom.reports import savings

        try:
            records = self._records()
        except OSError as error:
            records = []
            yield str(error)
        else:
            if shared := self._wiring.shared:
                yield f"On port {shared.port}, which other terminals share, {savings.summary(records)}"
            elif records or not (self._sidecar and self._sidecar.stays_for):
                yield savings.summary(records)
        if self._sidecar and len(self._sidecar.pids) > 1:
            yield f"The proxy died and was started again. Its log is {self._sidecar.log}"
        if self._sidecar and (holders := dependants.names(self._sidecar.stays_for)):
            yield f"Headroom's proxy stays up until the processes that have its address end: {holders}."
        if command := self._resume_command(records):
            yield f"Resume through Headroom, to keep the cache: headroom wrap {command}"

    def _records(self) -> list[journal.Record]:
        own = self._sidecar.pids if self._sidecar else []
        shared = [proxy.pid for proxy in [self._wiring.shared, running.on_port(self._wiring.port)] if proxy]
        records = journal.read(self._started)
        return [each for each in records if each.pid in own or (each.pid in shared and self._may_have_sent(each))]

    def _may_have_sent(self, record: journal.Record) -> bool:
        """With some providers an agent does not give its name, so this rules out only the other agents."""
        return not self._agent or all(record.client != each.title for each in AGENTS.values() if each != self._agent)

    def _resume_command(self, records: Sequence[journal.Record]) -> str:
        if not self._agent or not self._line:
            return f"-- {shlex.quote(self._program)} ..." if records else ""
        if not self._line.converses or self._line.has("--bg", "--background"):
            return ""
        held = []
        with contextlib.suppress(OSError):
            ours = [record for record in records if self._may_have_sent(record)]
            held = sessions.held(self._agent, ours, self._started, os.environ)
        # On a shared proxy, a second conversation may be another terminal's.
        known = held and (len(held) == 1 or not self._wiring.shared)
        return shlex.join([self._program, *self._line.resuming(held[-1] if known else "")])
