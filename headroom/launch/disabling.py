"""Takes our changes out of the agents' settings, and removes the service."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from headroom.config import ConfigError
from headroom.launch import agent_files, daemons, dependants, managers, service, setup
from headroom.launch.agents import AGENTS, CODEX, Agent
from headroom.launch.company import local_port
from headroom.launch.setup import Edit, Setup


def recovered(environment: Mapping[str, str]) -> Setup | None:
    """A record rebuilt from our lines in the agents' settings, for when ours was lost with the home folder."""
    found = None
    for agent in AGENTS.values():
        variables = agent.variables_in(agent.own_file, environment) if agent.own_file_suffices else {}
        bundles = {name: value for name, value in variables.items() if value == str(setup.bundle(name))}
        if bundles and (port := local_port(variables.get("HTTPS_PROXY", ""))):
            found = found or Setup(port, managers.available().name, {})
            _, changes = agent_files.format_of(agent.own_file).add("", found.client_variables() | bundles, {})
            path = agent.path(agent.own_file, environment)
            found.edits[agent.name] = Edit(str(path), created=True, changes=changes)
    return found


def undone(edit: Edit, text: str) -> str:
    try:
        return agent_files.format_of(edit.file).undo(text, edit.changes)
    except ValueError as error:
        raise ConfigError(f"{edit.file} cannot be edited: {error}. Correct it, and run this command again.") from None


def disable(enabled: Setup, names: Sequence[str], environment: Mapping[str, str]) -> Iterator[str]:
    """Undo our changes for these agents, or for all and then remove the service. Yields what was done."""
    chosen = [AGENTS[name] for name in enabled.edits if name in names or not names]
    setup.save(enabled)
    setup.add_heirs(process.pid for agent in chosen for process in daemons.processes_of(agent, environment))
    for agent in chosen:
        yield from _restore(enabled, agent)
        del enabled.edits[agent.name]
        setup.save(enabled)
    if CODEX in chosen and daemons.running(CODEX, environment):
        yield "Restarted Codex's daemon." if daemons.restart_codex(environment) else daemons.BY_HAND
    if aliases := [name for name in enabled.aliases if name in names or not names]:
        yield f"If your shell's profile has an alias for {', '.join(aliases)}, take it out."
        enabled.aliases = [name for name in enabled.aliases if name not in aliases]
        setup.save(enabled)
    if names and (enabled.edits or enabled.aliases):
        yield f"The service goes on, for {', '.join([*enabled.edits, *enabled.aliases])}."
    else:
        yield remove_service(enabled)


def _restore(enabled: Setup, agent: Agent) -> Iterator[str]:
    edit = enabled.edits[agent.name]
    path = Path(edit.file)
    before = agent_files.read(path)
    after = undone(edit, before)
    if edit.created and not after and not path.is_symlink():
        path.unlink(missing_ok=True)
    elif after != before:
        agent_files.write(path, after)
    yield f"Took Headroom's changes out of {path}."
    left = agent_files.format_of(path).variables(after, strict=False)
    if names := [name for name in left if local_port(left[name]) == enabled.port or str(setup.folder()) in left[name]]:
        yield f"Your own {', '.join(names)} there still names Headroom. Take that out too."


def remove_service(enabled: Setup) -> str:
    manager = managers.named(enabled.manager)
    holders = dependants.find([enabled.port], dependants.with_ids(setup.heirs()))
    setup.file().unlink()
    if holders and service.has_proxy():
        manager.uninstall()
        return f"Removed the service. Its proxy stays until these have ended: {dependants.names(holders)}."
    manager.stop()
    manager.uninstall()
    setup.remove_folder()
    if holders:
        return f"Removed the service. These still hold its address, so start them again: {dependants.names(holders)}."
    return "Stopped and removed the service."
