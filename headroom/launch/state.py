"""Whether the service runs, and which agents are pointed at it."""

import os
from typing import NamedTuple

from headroom.cache import running
from headroom.config import ConfigError
from headroom.launch import agents, disabling, setup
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


def pointed_agents() -> dict[str, int]:
    """The agents whose settings, or else our variables, name a Headroom proxy, and its port. It may be down."""
    ports = {proxy.port for proxy in running.proxies()}
    if enabled := setup.load():
        ports.add(enabled.port)
    named = {name: local_port(agent.proxy(os.environ)) for name, agent in agents.AGENTS.items()}
    return {name: port for name, port in named.items() if port in ports}
