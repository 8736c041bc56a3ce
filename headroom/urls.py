"""The parts of a proxy's or a gateway's URL that may be shown."""

import re
from urllib.parse import SplitResult

PORTS = {"http": 80, "https": 443, "socks4": 1080, "socks4a": 1080, "socks5": 1080, "socks5h": 1080}

# ann:secret@ in http://ann:secret@proxy.example.com:3128, with or without the scheme
_LOGIN = re.compile(r"^(\s*\w+://)?[^/]*@")
# redis://store.example.com?password=secret
_PASSWORD_PARAMETER = re.compile(r"(?<=[?&]password=)[^&]*")


def port_of(url: SplitResult) -> int:
    return url.port or PORTS[url.scheme]


def without_login(url: str) -> str:
    return _PASSWORD_PARAMETER.sub("", _LOGIN.sub(r"\1", url))


def address_of(url: SplitResult) -> str:
    """The URL without its credentials and path."""
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
