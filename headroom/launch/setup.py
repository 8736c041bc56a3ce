"""What `headroom enable` has set up. The service starts from this record, and `headroom disable` undoes it."""

import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from headroom.cache.tables import make_private
from headroom.config import SETTINGS, ConfigError, home
from headroom.launch import trust
from headroom.launch.company import Company

_PROXIES = ("https_proxy", "http_proxy", "all_proxy", "no_proxy")
_PATHS = (*trust.VARIABLES, "PIP_CERT", "HEADROOM_CONFIG", "XDG_CONFIG_HOME")
_SETTINGS = {f"HEADROOM_{name.upper()}" for name in SETTINGS}  # other programs use the prefix too, and for keys


class Change(msgspec.Struct):
    """One member of a JSON file, or one line of a .env file."""

    path: list[str]
    ours: str  # as we wrote it
    before: str | None  # as it was written, or None if it was absent


class Edit(msgspec.Struct):
    """What we did to one of an agent's files."""

    file: str
    created: bool
    changes: list[Change] = []


class Setup(msgspec.Struct):
    port: int
    manager: str  # "systemd", "launchd", or empty
    environment: dict[str, str]  # the service's: the company's proxy and roots, and HEADROOM_ variables
    hosts: list[str] = []  # the gateways that the agents use
    edits: dict[str, Edit] = {}  # by agent
    aliases: list[str] = []  # the agents that the user was told to define one for
    withheld: list[str] = []  # the variables whose URL stands in `environment` without its login

    def serves_like(self, other: "Setup") -> bool:
        return (self.port, self.environment, self.hosts) == (other.port, other.environment, other.hosts)

    def unseen(self, shell: Mapping[str, str]) -> list[str]:
        """The HEADROOM_ variables of a shell that the service lacks, or has with another value."""
        return [name for name, value in _own(recorded(shell)).items() if value != self.environment.get(name)]

    def outlived(self, shell: Mapping[str, str]) -> list[str]:
        """The HEADROOM_ variables that the service still has, and that a shell does not set."""
        return [name for name in _own(self.environment) if not shell.get(name)]

    def client_variables(self) -> dict[str, str]:
        """What points an agent at the service, and lets all that the agent runs trust what it did before."""
        names = dict.fromkeys([*trust.ADDING, *trust.REPLACING, *trust.named(self.environment)])
        return Company(self.environment).client_variables(self.port) | {name: str(bundle(name)) for name in names}


def _own(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name.upper().startswith("HEADROOM_")}


def is_network(variable: str) -> bool:
    """Whether it names a company's proxy or roots."""
    return variable.lower() in _PROXIES or variable in (*trust.VARIABLES, "SSL_CERT_DIR", "PIP_CERT")


def recorded(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that the service takes from the shell in which it is enabled. It runs in another folder."""
    found = {}
    for name, value in environment.items():
        if value and name in _PATHS:
            found[name] = str(Path(value).expanduser().absolute())
        elif value and (is_network(name) or name.upper() in _SETTINGS):
            found[name] = value
    return found


def folder() -> Path:
    return home() / "service"


def file() -> Path:
    return folder() / "setup.json"


def bundle(variable: str) -> Path:
    return folder() / f"{variable}.pem"


def load() -> Setup | None:
    """None unless Headroom is enabled."""
    try:
        return msgspec.json.decode(file().read_bytes(), type=Setup)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except msgspec.DecodeError as error:
        raise ConfigError(f"{file()} is damaged: {error}. Restore it, or remove it.") from None


def save(setup: Setup) -> None:
    """The file is private, since a value that we replaced in an agent's settings can hold a password."""
    make_private(folder())
    with tempfile.NamedTemporaryFile(dir=folder(), delete=False) as draft:
        draft.write(msgspec.json.format(msgspec.json.encode(setup)))
    Path(draft.name).replace(file())


def add_heirs(pids: Iterable[int]) -> None:
    """Note the running agents that have read the service's address. Once it is disabled, it stays for them."""
    path = folder() / "heirs"
    path.touch(mode=0o600)
    path.write_text(" ".join(map(str, [*heirs(), *pids])))


def heirs() -> list[int]:
    path = folder() / "heirs"
    return [int(pid) for pid in path.read_text().split()] if path.exists() else []


def remove_folder() -> None:
    if not file().exists():
        shutil.rmtree(folder(), ignore_errors=True)
