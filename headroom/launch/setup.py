"""What `headroom enable` has set up. The service starts from this record, and `headroom disable` undoes it."""

import tempfile
from pathlib import Path

import msgspec

from headroom.cache.tables import make_private
from headroom.config import ConfigError, home


class Change(msgspec.Struct):
    """One member of a JSON file."""

    path: list[str]
    ours: str  # as JSON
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


def folder() -> Path:
    return home() / "service"


def file() -> Path:
    return folder() / "setup.json"


def load() -> Setup | None:
    """None unless Headroom is enabled."""
    try:
        return msgspec.json.decode(file().read_bytes(), type=Setup)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except msgspec.DecodeError as error:
        raise ConfigError(
            f"{file()} is damaged: {error}. Restore it, or remove it and run `headroom enable`."
        ) from None


def save(setup: Setup) -> None:
    """The file is private, since a company proxy's URL can hold a password."""
    make_private(folder())
    with tempfile.NamedTemporaryFile(dir=folder(), delete=False) as draft:
        draft.write(msgspec.json.format(msgspec.json.encode(setup)))
    Path(draft.name).replace(file())
