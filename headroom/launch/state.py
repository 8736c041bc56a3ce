"""Whether the service runs, and which agents are pointed at it."""

import os
from typing import NamedTuple

from headroom.cache import running
from headroom.config import ConfigError, user_file
from headroom.launch import agents, disabling, logins, setup
from headroom.launch.company import local_port


class Service(NamedTuple):
    port: int
    manager: str  # "systemd", "launchd", or empty where there is neither
    proxy: running.Proxy | None  # None while it is down


def record() -> setup.Setup | None:
    """None unless Headroom is enabled. Raises ConfigError if agents are pointed at a service that cannot start."""
    enabled = setup.load()
    if not enabled and (lost := disabling.recovered(os.environ)):
        raise ConfigError(
            f"The settings of {', '.join(lost.edits)} name Headroom's service, but {setup.file()} is gone, so it "
            "cannot start. Run `headroom enable` to set it up again, or `headroom disable` to do without it."
        )
    return enabled


def service() -> Service | None:
    """None unless Headroom is enabled. Raises ConfigError."""
    if enabled := record():
        return Service(enabled.port, enabled.manager, running.on_port(enabled.port))
    return None


def unseen_variables() -> str:
    """A sentence on the HEADROOM_ variables of this shell that have no effect on the service, if there are any."""
    enabled = setup.load()
    if enabled and (names := logins.completed(enabled, os.environ).unseen(os.environ)):
        return f"The service does not see this shell's {', '.join(names)}."
    return ""


def how_to_set() -> str:
    return f"Put the setting in {user_file()}, or run `headroom enable` again in a shell that has the variable."


def outlived_variables() -> str:
    """A sentence on the HEADROOM_ variables that only the service still has, if there are any."""
    enabled = setup.load()
    if enabled and (names := enabled.outlived(os.environ)):
        return (
            f"The service still has {', '.join(names)} from the shell in which it was enabled, and a variable "
            "outranks the settings file. Run `headroom enable` in this shell to drop that."
        )
    return ""


def pointed_agents() -> dict[str, int]:
    """The agents whose settings, or else our variables, name a Headroom proxy, and its port. It may be down."""
    ports = {proxy.port for proxy in running.proxies()}
    if enabled := setup.load():
        ports.add(enabled.port)
    named = {name: local_port(agent.proxy(os.environ)) for name, agent in agents.AGENTS.items()}
    return {name: port for name, port in named.items() if port in ports}
