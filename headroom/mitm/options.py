"""The settings as mitmproxy options, so that `--set headroom_NAME=VALUE` is their last layer."""

from collections.abc import Sequence
from typing import get_origin

from mitmproxy import ctx
from mitmproxy.addonmanager import Loader

from headroom.config import SETTINGS, ConfigError, HeadroomConfig

PREFIX = "headroom_"


def declare(loader: Loader) -> None:
    for name, kind in SETTINGS.items():
        help_ = f"Headroom's setting {name}. If empty, its YAML files and variables decide."
        if PREFIX + name in ctx.options.deferred:
            ctx.options.deferred[PREFIX + name] = _as_text(ctx.options.deferred[PREFIX + name], kind)
        if get_origin(kind) is Sequence:
            loader.add_option(PREFIX + name, Sequence[str], [], help_)
        else:
            loader.add_option(PREFIX + name, str | None, None, help_)  # type: ignore[arg-type]


def _as_text(given: object, kind: object) -> object:
    """Our options are text, so that one can be unset. mitmproxy's own config.yaml also gives numbers and switches."""
    if hasattr(given, "val"):  # the words of --set, where a switch needs no value
        return "true" if kind is bool and not given.val else given
    if get_origin(kind) is Sequence:
        return [str(each) for each in (given if isinstance(given, list) else [given]) if each is not None]
    return None if given is None else str(given)


def load() -> HeadroomConfig:
    """Raises ConfigError."""
    given = {name: value for name in SETTINGS if (value := getattr(ctx.options, PREFIX + name)) not in (None, [])}
    # mitmproxy keeps options that no addon has declared, in case one still does.
    unknown = {name.removeprefix(PREFIX): "" for name in ctx.options.deferred if name.startswith(PREFIX)}
    config = HeadroomConfig.load(unknown | given, source=f"option {PREFIX}")
    if config.allow_remote_clients and getattr(ctx.options, "proxyauth", None) in (None, "", "any"):
        raise ConfigError(
            "allow_remote_clients needs proxy authentication: add --proxyauth @FILE for an htpasswd file, "
            "or --proxyauth USER:PASSWORD"
        )
    return config
