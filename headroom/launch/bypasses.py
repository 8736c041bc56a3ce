"""Why a wrapped agent's requests would go around Headroom, and what to do about it. It is said before the start."""

import re
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import SplitResult

from headroom.launch import daemons, dependants, logins, trust
from headroom.launch.agents import CLAUDE, CODEX, GEMINI, OPENCODE, Agent
from headroom.launch.command_lines import CommandLine
from headroom.launch.company import Company, local_port
from headroom.launch.wiring import Wiring, headroom_at, proxy_in
from headroom.urls import address_of

# Options and subcommands with which the requests are made by another process or machine.
_ELSEWHERE = {
    CLAUDE: ("--cloud", "--environment", "--desktop"),
    CODEX: ("--remote", "--cloud"),
    GEMINI: ("-s", "--sandbox"),
    OPENCODE: ("--attach", "attach"),
}


def distrusts_us(agent: Agent, environment: Mapping[str, str]) -> bool:
    """Whether the agent's settings replace each variable by which it would trust our CA. It could not work, then."""
    variables = agent.variables(environment)
    ours = set(trust.certificates(trust.certificate_file()))
    return not any(ours & set(trust.certificates(variables[name])) for name in agent.ca_variables if name in variables)


def find(wiring: Wiring, line: CommandLine | None, environment: Mapping[str, str]) -> Iterator[str]:
    """`environment` is the command's."""
    yield from _in_the_service(wiring)
    if not (agent := wiring.agent) or not line:
        return
    if not wiring.pointed_at and local_port(agent.proxy(environment)) != wiring.port:
        yield from _in_settings(agent, environment)
    yield from of_gateways(agent, wiring.gateways_in_settings, wiring.company)
    if not wiring.gateways and Company(agent.variables(environment)).bypasses(agent.host, 443):
        yield f"NO_PROXY covers {agent.host}, so {agent.title} goes around Headroom. Take that entry out."
    for word in _ELSEWHERE.get(agent, ()):
        if line.has(word) or line.subcommand == word:
            yield f"With `{word}`, {agent.title} asks its model from elsewhere, and not through Headroom. Leave it out."
    if not wiring.pointed_by_settings:
        yield from _in_a_daemon(agent, line, environment)


def behind_a_launcher(arguments: Sequence[str], environment: Mapping[str, str]) -> Iterator[str]:
    """For a command such as `npx @openai/codex` or `sh -c claude`, whose agent we cannot give an option."""
    for agent in (CLAUDE, CODEX):
        named = re.search(rf"\b{agent.name}\b", " ".join(arguments))
        daemon = daemons.running(agent, environment) if named else None
        if daemon and not headroom_at(agent.proxy(dependants.variables(daemon))):
            yield (
                f"{agent.title}'s daemon was started without Headroom, so what it works on goes around it. "
                f"Run `headroom enable {agent.name}`."
            )


def _in_settings(agent: Agent, environment: Mapping[str, str]) -> Iterator[str]:
    for name in (*reversed(agent.higher_files), agent.own_file):
        if name and set(agent.proxy_variables) & set(agent.variables_in(name, environment)):
            path = agent.path(name, environment)
            fix = "set it in your shell instead"
            if path == agent.path(agent.own_file, environment):  # in the home folder, it is the project's too
                fix = f"run `headroom enable {agent.name}`"
            yield f"{path} names a proxy, so {agent.title} goes around Headroom: {fix}."
            return


def of_higher_settings(agent: Agent, environment: Mapping[str, str]) -> Iterator[str]:
    """A project's or an administrator's settings outrank those that `enable` writes."""
    for name in agent.higher_files:
        path = agent.path(name, environment)
        if path == agent.path(agent.own_file, environment):
            continue
        names = set(agent.variables_in(name, environment))
        if agent.proxy_variables[0] in names:
            yield f"{path} names a proxy that outranks ours, so {agent.title} goes around Headroom where that applies."
        elif set(agent.ca_variables) <= names:
            yield f"{path} replaces our certificates, so {agent.title} CANNOT CONNECT where that applies."


def of_gateways(agent: Agent, gateways: Sequence[SplitResult], company: Company) -> Iterator[str]:
    direct = [url for url in gateways if not company.would_carry(url) and not headroom_at(url.geturl())]
    for address in dict.fromkeys(map(address_of, direct)):
        yield (
            f"{agent.title} reaches {address} without a proxy, so requests to it go around Headroom. Name Headroom as "
            "the base URL instead, and that address in its `anthropic_url`, `openai_url` or `gemini_url` setting."
        )


def _in_the_service(wiring: Wiring) -> Iterator[str]:
    if not (wiring.pointed_at and (enabled := logins.in_force()) and wiring.pointed_at.port == enabled.port):
        return
    if names := enabled.unseen(wiring.environment):
        yield f"This goes through Headroom's service, which does not see {', '.join(names)}. Use the settings file."
    if hosts := wiring.other_hosts(enabled):
        yield f"Headroom's service lets requests to {', '.join(hosts)} pass unread. Add that to the `hosts` setting."


def _in_a_daemon(agent: Agent, line: CommandLine, environment: Mapping[str, str]) -> Iterator[str]:
    daemon = daemons.running(agent, environment)
    if not daemon:
        return
    if agent is CODEX and line.subcommand == "resume":
        yield 'If Codex says "open in another app", its daemon still has that conversation: wait a minute, and press R.'
    if headroom_at(proxy_in(dependants.variables(daemon))):
        return
    interactive = line.converses and not line.has("-p", "--print")
    if agent is CLAUDE and (interactive or line.subcommand in ("agents", "attach", "respawn")):
        yield (
            "Claude Code's daemon was started without Headroom, so background sessions (--bg, the agents view) go "
            "around it. Run `headroom enable claude`, or end them with `claude daemon stop --any` and start again."
        )
    elif agent is CODEX and line.subcommand in ("agents", "queue", "remote-control"):
        yield (
            f"`codex {line.subcommand}` works through Codex's daemon, which was started without Headroom and goes "
            "around it. Run `headroom enable codex`, or `codex app-server daemon stop` and start again."
        )
