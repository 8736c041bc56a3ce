"""How a wrapped command is connected to its proxy: the proxy's options and the command's variables."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import SplitResult

from headroom.config import HeadroomConfig, home
from headroom.launch import agents, trust
from headroom.launch.company import Company
from headroom.launch.sidecar import free_ports
from headroom.providers.hosts import is_loopback
from headroom.urls import address_of, port_of

_UNDO = "_HEADROOM_WRAPPED"  # each variable that a wrap set, with its value then and before
_SIGNED = re.compile("_(BEDROCK|AWS)_")  # a signature covers the host name
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def leave_outer_wrap() -> None:
    """Undo what an enclosing wrap did to our environment: its proxy may end before ours does."""
    for name, (during, before) in json.loads(os.environ.pop(_UNDO, "{}")).items():
        if os.environ.get(name) == during:
            del os.environ[name]
            os.environ.update({} if before is None else {name: before})


def claim(port: int) -> Path:
    """A file that exists while a `headroom proxy` has that port."""
    return home() / "ports" / str(port)


def _is_headroom(url: SplitResult | None) -> bool:
    """Such a route is kept as it is: two proxies in a row would disagree in the ledger that they share."""
    return url is not None and is_loopback(url.hostname or "") and claim(port_of(url)).exists()


class Wiring:
    def __init__(self, config: HeadroomConfig, agent: agents.Agent | None, environment: Mapping[str, str]) -> None:
        self._agent, self._environment = agent, environment
        self._company = Company(environment)
        named = agents.gateways_in_variables(environment)
        self._in_settings = agents.gateways_in_settings(agent, environment) if agent else []
        self._gateways = [*named.values(), *self._in_settings]
        self._hosts = [*config.hosts, *(url.hostname or "" for url in self._gateways if self._is_carried(url))]
        # A gateway that clients reach without HTTPS_PROXY gets a port of ours, which its variable then names.
        movable = {name: url for name, url in named.items() if not _SIGNED.search(name) and not _is_headroom(url)}
        self._moved = {name: url for name, url in movable.items() if not self._is_carried(url)}
        targets = {address_of(url) for url in self._moved.values()}
        self._port, *ports = free_ports(1 + len(targets))
        self._ports = dict(zip(targets, ports, strict=True))

    def _is_carried(self, url: SplitResult) -> bool:
        return url.scheme == "https" and not self._company.bypasses(url.hostname or "", port_of(url))

    def proxy_arguments(self) -> list[str]:
        modes = [f"regular@{self._port}", *(f"reverse:{target}@{port}" for target, port in self._ports.items())]
        return [*(f"--mode={mode}" for mode in modes), *(f"--set=headroom_hosts={host}" for host in self._hosts)]

    def command_environment(self) -> dict[str, str]:
        """Needs the CA, which the proxy makes when it first starts."""
        exceptions = self._company.exceptions
        direct = "*" if "*" in exceptions else ",".join(dict.fromkeys([*exceptions, *_LOOPBACK]))
        changes = trust.client_variables(self._environment)
        if not _is_headroom(self._company.proxies.get("https")):
            changes |= dict.fromkeys(("HTTPS_PROXY", "https_proxy"), f"http://127.0.0.1:{self._port}")
        changes |= dict.fromkeys(("NO_PROXY", "no_proxy"), direct)
        for name, url in self._moved.items():
            login, at, _ = url.netloc.rpartition("@")
            ours = f"{login}{at}127.0.0.1:{self._ports[address_of(url)]}"
            changes[name] = url._replace(scheme="http", netloc=ours).geturl()
        if not self._agent and "NODE_USE_ENV_PROXY" not in self._environment:
            changes["NODE_USE_ENV_PROXY"] = "1"  # Node's fetch, and so the SDKs, ignore HTTPS_PROXY without it
        undo = {name: (value, self._environment.get(name)) for name, value in changes.items()}
        return {**self._environment, **changes, _UNDO: json.dumps(undo)}

    def blind_spots(self) -> Iterator[str]:
        """Why requests may have gone around the proxy."""
        if any(map(_is_headroom, [self._company.proxies.get("https"), *self._gateways])):
            yield "The agent is pointed at a running `headroom proxy`; `headroom savings` shows what that saved."
            return
        for address in dict.fromkeys(address_of(url) for url in self._in_settings if not self._is_carried(url)):
            yield f"The agent's settings name {address}, which it reaches without a proxy: use `headroom proxy` for it."
        if self._agent and not self._gateways and self._company.bypasses(self._agent.host, 443):
            yield f"NO_PROXY covers {self._agent.host}, so requests to it go around Headroom."
