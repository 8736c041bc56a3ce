"""The parts of a proxy's or a gateway's URL that may be shown."""

from urllib.parse import SplitResult

PORTS = {"http": 80, "https": 443, "socks4": 1080, "socks4a": 1080, "socks5": 1080, "socks5h": 1080}


def port_of(url: SplitResult) -> int:
    return url.port or PORTS[url.scheme]


def address_of(url: SplitResult) -> str:
    """The URL without its credentials and path."""
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
