"""The settings: their names and types, and the sources that they come from."""

import contextlib
import difflib
import functools
import ipaddress
import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, Self, get_args, get_origin
from urllib.parse import urlsplit

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from headroom.places import home_folder

logger = logging.getLogger(__name__)

Profile = Literal["lossless", "balanced", "aggressive"]

_ENV_PREFIX = "HEADROOM_"
_LOCATIONS = ("home", "config")  # HEADROOM_HOME and HEADROOM_CONFIG say where the settings are
_SWITCH = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)
_WEB = ("https", "http")
_URL_SCHEMES = {"anthropic_url": _WEB, "openai_url": _WEB, "gemini_url": _WEB, "store": ("redis", "rediss", "unix")}

# Config.yaml, config.yaml.txt, settings.json
_LIKE_SETTINGS = re.compile(r"(config|settings|headroom)\.(ya?ml|toml|json|ini|conf|cfg|txt)(\.txt|\.ya?ml)?", re.I)
# Read, Grep; Glob|Bash WebFetch
_BETWEEN_NAMES = re.compile(r"[\s,;|，、]+")
_BETWEEN_PLACES = re.compile(r"[,\n]")  # a path can hold any of the others
# Read, mcp__github__*, [Rr]ead
_NAME = re.compile(r"(?!-)[\w.:/@*?!\[\]-]+")
# llm.example.com, *.example.com, ::1
_HOST = re.compile(r"(?!-)[\w.:%*?-]+")
_QUOTES = "\"'`‘’“”"


class ConfigError(ValueError):
    """A setting is wrong. The message says where, and what would be right."""


def home() -> Path:
    """The folder that holds the user's settings and everything that Headroom stores."""
    return Path(home_folder()).absolute()


def _config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or _user_folder() / ".config") / "headroom"


def _user_folder() -> Path:
    return Path(os.path.expanduser("~"))  # noqa: PTH111 (Path.home fails for a container's nameless user)


def user_files() -> list[Path]:
    """The files that settings are read from. A later one outranks an earlier one."""
    if named := os.environ.get("HEADROOM_CONFIG"):
        return [Path(named).expanduser()]
    places = (folder / name for folder in (_config_folder(), home()) for name in ("config.yml", "config.yaml"))
    return [path for path in dict.fromkeys(places) if os.path.lexists(path)]  # a broken link is an error


def user_file() -> Path:
    """The file that a new setting belongs in. It may not exist yet."""
    return next(reversed(user_files()), home() / "config.yaml")


def ignored_files() -> list[Path]:
    """Files that look meant as our settings, but have a name or place that is not read."""
    if os.environ.get("HEADROOM_CONFIG"):
        return []
    folder = _config_folder()
    found = [path for path in _files(home(), "*") + _files(folder, "*") if _LIKE_SETTINGS.fullmatch(path.name)]
    found += _files(folder, "*.y*ml")
    found += _files(folder.parent, "headroom.y*ml")
    found += _files(_user_folder(), ".headroom.y*ml")
    found += _files(_user_folder() / ".headroom", "config.y*ml")
    read = {path.resolve() for path in user_files()}
    return sorted({path for path in found if path.resolve() not in read})


def _files(folder: Path, pattern: str) -> list[Path]:
    try:
        return [path for path in folder.glob(pattern) if path.is_file()]
    except OSError:  # such as another user's HOME, under sudo
        return []


@functools.cache
def _defaults() -> dict[str, Any]:
    package = Path(__file__).parent
    shipped = package / "data/default.yaml"  # the wheel's copy of the checkout's file
    path = shipped if shipped.exists() else package.parent / "config/default.yaml"
    values = {name: _checked(where, name, value) for where, name, value in _from_file(path)}
    if missing := [name for name in SETTINGS if name not in values]:
        raise ConfigError(f"{path} must give every default, and lacks {', '.join(missing)}")
    return values


def _default(name: str) -> Any:
    return field(default_factory=lambda: _defaults()[name])


@dataclass(frozen=True, kw_only=True)
class HeadroomConfig:
    """Every setting. config/default.yaml explains each and holds its default."""

    profile: Profile = _default("profile")
    subscriptions: bool = _default("subscriptions")
    folds: bool = _default("folds")
    cache_minutes: int = _default("cache_minutes")
    keep_warm_minutes: int = _default("keep_warm_minutes")
    keep_warm_hosts: Sequence[str] = _default("keep_warm_hosts")
    intercept_tool_results: bool = _default("intercept_tool_results")
    intercept_read_min_chars: int = _default("intercept_read_min_chars")
    excluded_tools: Sequence[str] = _default("excluded_tools")
    disabled_interceptors: Sequence[str] = _default("disabled_interceptors")
    interceptors: Sequence[str] = _default("interceptors")
    prose_model: str = _default("prose_model")
    hosts: Sequence[str] = _default("hosts")
    anthropic_url: str = _default("anthropic_url")
    openai_url: str = _default("openai_url")
    gemini_url: str = _default("gemini_url")
    allow_remote_clients: bool = _default("allow_remote_clients")
    allow_other_users: bool = _default("allow_other_users")
    store: str = _default("store")
    store_size_mb: int = _default("store_size_mb")

    def __post_init__(self) -> None:
        for name in SETTINGS:
            object.__setattr__(self, name, _checked("HeadroomConfig", name, getattr(self, name)))

    @classmethod
    def load(cls, options: Mapping[str, object] | None = None, source: str = "argument ") -> Self:
        """The defaults, then the user's files, HEADROOM_* variables and `options`, which errors call `source`."""
        for path in ignored_files():
            logger.warning("Headroom does not read %s. Settings belong in %s", path, user_file())
        given = [
            *(setting for path in user_files() for setting in _from_file(path)),
            *_from_environment(),
            *((source + name, name, value) for name, value in (options or {}).items()),
        ]
        return cls(**{name: _checked(where, name, value) for where, name, value in given})


SETTINGS: dict[str, Any] = {setting.name: setting.type for setting in fields(HeadroomConfig)}


def _from_file(path: Path) -> Iterator[tuple[str, str, object]]:
    try:
        document = YAML().load(path)
    except (OSError, YAMLError) as error:
        raise ConfigError(f"{path} cannot be read: {error}") from None
    if document is None:
        return
    if not isinstance(document, dict):
        raise ConfigError(f"{path}, line 1: expected lines of the form `name: value`")
    for name, value in document.items():
        yield f"{path}, line {document.lc.key(name)[0] + 1}", str(name), value  # type: ignore[attr-defined]


def _from_environment() -> Iterator[tuple[str, str, object]]:
    for variable, value in os.environ.items():
        name = variable.upper().removeprefix(_ENV_PREFIX).lower()
        if not variable.upper().startswith(_ENV_PREFIX) or name in _LOCATIONS or not value:
            continue
        if difflib.get_close_matches(name, SETTINGS, cutoff=0.75):
            yield f"variable {variable}", name, value
        else:  # the environment is shared, and other programs use this prefix too
            logger.warning("Headroom has no setting for the variable %s, and ignores it", variable)


def nearest(word: str, choices: Sequence[str]) -> str:
    return difflib.get_close_matches(word, choices, n=1, cutoff=0)[0]


def _checked(where: str, name: str, value: object) -> Any:
    if name not in SETTINGS:
        raise ConfigError(f"{where}: there is no setting {name!r}. Did you mean {nearest(name, list(SETTINGS))!r}?")
    try:
        if get_origin(SETTINGS[name]) is Sequence:
            return _list(name, value)
        converted = _single(SETTINGS[name], value)
        if name in _URL_SCHEMES and (converted or name != "store"):
            _check_url(converted, _URL_SCHEMES[name])
    except ValueError as error:
        raise ConfigError(f"{where}: {name} {error}") from None
    return converted


def _single(kind: Any, value: object) -> Any:
    text = "" if value is None else str(value).strip()
    if get_origin(kind) is Literal:
        choices = get_args(kind)
        if text.lower() not in choices:
            guess = "".join(f" Did you mean {near!r}?" for near in difflib.get_close_matches(text, choices, n=1))
            raise ValueError(f"is one of {', '.join(choices)}, not {text!r}.{guess}")
        return text.lower()
    if kind is bool:
        if text.lower() not in _SWITCH:
            raise ValueError(f"is true or false, not {text!r}")
        return _SWITCH[text.lower()]
    if kind is int:
        if not text.isdecimal():
            raise ValueError(f"is a whole number, 0 or more, not {text!r}")
        return int(text)
    if not isinstance(value, str | None):
        raise ValueError(f"is one line of text, not {text!r}")
    return text


def _list(name: str, value: object) -> tuple[str, ...]:
    texts = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(text, str | None) for text in texts):
        raise ValueError("is a list of names, such as [one, two]")
    holds_places = name == "interceptors" or name.endswith("hosts")
    between = _BETWEEN_PLACES if holds_places else _BETWEEN_NAMES
    parts = (part.strip().strip(_QUOTES) for text in texts for part in between.split(_unbracketed(str(text or ""))))
    entries = tuple(filter(None, parts))
    for entry in entries:
        if name.endswith("hosts"):
            host_in(entry)
        elif not holds_places and not _NAME.fullmatch(entry):
            raise ValueError(f"is a list of plain names, such as [one, two], and {entry!r} is not one")
    return entries


def _unbracketed(text: str) -> str:
    """A variable or an option may be written as in the file: [Read, Grep]."""
    listed = re.fullmatch(r"\s*\[([^][]*)]\s*", text)
    return listed[1] if listed else text


def host_in(entry: str) -> str:
    """The name in an entry of `hosts`, where users also paste whole URLs and ports. Raises ValueError."""
    with contextlib.suppress(ValueError):
        return str(ipaddress.ip_address(entry))  # IPv6 needs no brackets
    with contextlib.suppress(ValueError):
        host = urlsplit(entry if "//" in entry else f"//{entry}").hostname
        if host and _HOST.fullmatch(host):
            return host
    raise ValueError("is a list of host names with commas between them, such as [llm.example.com, '*.example.org']")


def _check_url(url: str, schemes: Sequence[str]) -> None:
    parts = urlsplit(url)
    if parts.scheme not in schemes or not (parts.hostname or parts.scheme == "unix") or parts.port == 0:
        # The value is not repeated: a store's URL can hold a password.
        raise ValueError(f"is a URL that starts with {' or '.join(f'{scheme}://' for scheme in schemes)}")
