"""The proxy that the user's environment already names, and the hosts that go around it."""

import contextlib
import ipaddress
from collections.abc import Mapping
from urllib.parse import SplitResult, urlsplit

from headroom.config import ConfigError
from headroom.providers.hosts import is_loopback
from headroom.urls import PORTS, port_of

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Company:
    def __init__(self, environment: Mapping[str, str]) -> None:
        """Raises ConfigError."""
        self.proxies = {scheme: proxy for scheme in ("https", "http") if (proxy := _proxy(environment, scheme))}
        listed = f"{environment.get('no_proxy', '')} {environment.get('NO_PROXY', '')}"
        self.exceptions = list(dict.fromkeys(listed.replace(",", " ").split()))

    def proxy_for(self, scheme: str, host: str, port: int) -> SplitResult | None:
        return None if self.bypasses(host, port) else self.proxies.get(scheme)

    def bypasses(self, host: str, port: int) -> bool:
        return is_loopback(host) or any(_covers(entry.lower(), host.lower(), port) for entry in self.exceptions)

    def would_carry(self, url: SplitResult) -> bool:
        """Whether a client with these exceptions sends requests for that URL to its HTTPS_PROXY."""
        return url.scheme == "https" and not self.bypasses(url.hostname or "", port_of(url))

    def client_variables(self, port: int) -> dict[str, str]:
        """Variables that put our port in the place of the company's proxy."""
        ours = f"http://127.0.0.1:{port}"
        direct = "*" if "*" in self.exceptions else ",".join(dict.fromkeys([*self.exceptions, *_LOOPBACK]))
        return {"HTTPS_PROXY": ours, "https_proxy": ours, "NO_PROXY": direct, "no_proxy": direct}


def local_port(url: str) -> int:
    """The port of a server on this machine, or 0 for any other."""
    with contextlib.suppress(ConfigError):
        if (proxy := _proxy({"https_proxy": url}, "https")) and is_loopback(proxy.hostname or ""):
            return port_of(proxy)
    return 0


def _proxy(environment: Mapping[str, str], scheme: str) -> SplitResult | None:
    names = (f"{scheme}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
    if (name := next((name for name in names if environment.get(name, "").strip()), None)) is None:
        return None
    value = environment[name].strip()
    with contextlib.suppress(ValueError):
        url = urlsplit(value if "://" in value else f"http://{value}")
        if url.scheme in PORTS and url.hostname and port_of(url):
            return url
    raise ConfigError(  # without the value, which can hold a password
        f"{name} is not a proxy's URL. Write http://HOST:PORT or http://USER:PASSWORD@HOST:PORT (or https, socks4, "
        "socks5), with special characters in the password percent-encoded."
    )


def _covers(entry: str, host: str, port: int) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    domain = entry.lstrip("*.")
    return entry == "*" or any(f".{name}".endswith(f".{domain}") for name in (host, f"{host}:{port}"))
