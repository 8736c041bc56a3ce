"""How a wrapped command is connected to a proxy: which proxy, its options, and the command's variables."""

import json
import os
import re
from collections.abc import Mapping
from urllib.parse import SplitResult

from headroom.cache import running
from headroom.config import HeadroomConfig
from headroom.launch import agents, logins, setup, trust
from headroom.launch.company import Company, local_port
from headroom.launch.sidecar import free_ports
from headroom.providers.hosts import Hosts
from headroom.urls import address_of

_UNDO = "_HEADROOM_WRAPPED"  # each variable that a wrap set, with its value then and before
_SIGNED = re.compile("_(BEDROCK|AWS)_")  # a signature covers the host name


def leave_outer_wrap() -> None:
    """Undo what an enclosing wrap, or an agent that is enabled, did to our environment."""
    for name, (during, before) in json.loads(os.environ.pop(_UNDO, "{}")).items():
        if os.environ.get(name) == during:
            _set_variable(name, before)
    if (enabled := logins.in_force()) and local_port(proxy_in(os.environ)) == enabled.port:
        for name, during in enabled.client_variables().items():
            if os.environ.get(name) == during:
                _set_variable(name, enabled.environment.get(name))


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        del os.environ[name]
    else:
        os.environ[name] = value


def proxy_in(variables: Mapping[str, str]) -> str:
    return variables.get("https_proxy") or variables.get("HTTPS_PROXY", "")


def headroom_at(url: str) -> running.Proxy | None:
    """Such a route is kept as it is: two proxies in a row would disagree in the ledger that they share."""
    return running.on_port(local_port(url))


class Wiring:
    def __init__(self, config: HeadroomConfig, agent: agents.Agent | None, environment: Mapping[str, str]) -> None:
        self.config = config
        self.agent = agent
        self.environment = environment
        # The company's proxy and roots may stand in the agent's settings alone.
        users = agent.user_variables(environment) if agent else environment
        self.network = {name: value for name, value in users.items() if setup.is_network(name)}
        self.company = Company(self.network)

        named = agents.gateways_in_variables(environment)
        self.gateways_in_settings = agents.gateways_in_settings(agent, environment) if agent else []
        self.gateways = [*named.values(), *self.gateways_in_settings]
        self._hosts = [url.hostname or "" for url in self.gateways if self.company.would_carry(url)]
        # A gateway that clients reach without HTTPS_PROXY gets a port of ours, which its variable then names.
        self._moved = {name: url for name, url in named.items() if self._can_move(name, url)}

        self.pointed_at = headroom_at(agent.proxy(environment) if agent else proxy_in(environment))
        without_proxy = {name: value for name, value in environment.items() if not setup.is_network(name)}
        # An agent's daemon misses our variables, but reads the same settings.
        self.pointed_by_settings = bool(agent and self.pointed_at and headroom_at(agent.proxy(without_proxy)))
        self.shared = self.pointed_at or self._suitable_service()
        targets = list(dict.fromkeys(map(address_of, self._moved.values())))
        self.own_ports = free_ports(1 + len(targets)) if targets or not self.shared else []
        self._gateway_ports = dict(zip(targets, self.own_ports[1:], strict=True))
        self.port = self.shared.port if self.shared else self.own_ports[0]

    def _can_move(self, name: str, url: SplitResult) -> bool:
        return not (self.company.would_carry(url) or _SIGNED.search(name) or headroom_at(url.geturl()))

    def _suitable_service(self) -> running.Proxy | None:
        """The service, if it runs and would do what a proxy of our own would."""
        enabled = logins.in_force()
        if not enabled or enabled.unseen(self.environment) or self.other_hosts(enabled):
            return None
        theirs = Company(enabled.environment)
        same_roots = all(enabled.environment.get(name) == self.network[name] for name in trust.named(self.network))
        same_way = (theirs.proxies, theirs.exceptions) == (self.company.proxies, self.company.exceptions)
        return running.on_port(enabled.port) if same_roots and same_way else None

    def other_hosts(self, enabled: setup.Setup) -> list[str]:
        """The gateways that the service would tunnel."""
        known = Hosts([*self.config.hosts, *enabled.hosts])
        return [host for host in dict.fromkeys(self._hosts) if host not in known]

    def proxy_arguments(self) -> list[str]:
        reverse = [f"--mode=reverse:{target}@{port}" for target, port in self._gateway_ports.items()]
        return [f"--mode=regular@{self.own_ports[0]}", *reverse, *(f"--set=gateway_hosts={h}" for h in self._hosts)]

    def proxy_environment(self) -> dict[str, str]:
        return {**self.environment, **self.network}

    def command_environment(self) -> dict[str, str]:
        """Needs the CA, which a proxy makes when it first starts."""
        changes = trust.client_variables(self.proxy_environment()) | self.company.client_variables(self.port)
        if self.pointed_at:  # its URL may hold a login
            del changes["HTTPS_PROXY"], changes["https_proxy"]
        for name, url in self._moved.items():
            login, at, _ = url.netloc.rpartition("@")
            ours = f"{login}{at}127.0.0.1:{self._gateway_ports[address_of(url)]}"
            changes[name] = url._replace(scheme="http", netloc=ours).geturl()
        if not self.agent and "NODE_USE_ENV_PROXY" not in self.environment:
            changes["NODE_USE_ENV_PROXY"] = "1"  # Node's fetch, and so the SDKs, ignore HTTPS_PROXY without it
        undo = {name: (value, self.environment.get(name)) for name, value in changes.items()}
        return {**self.environment, **changes, _UNDO: json.dumps(undo)}
