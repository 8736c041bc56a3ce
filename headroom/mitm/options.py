"""The settings as mitmproxy options, so that `--set headroom_NAME=VALUE` is their last layer."""

import contextlib
import dataclasses
import json
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_origin

from mitmproxy import ctx
from mitmproxy.addonmanager import Loader

from headroom.config import SETTINGS, ConfigError, HeadroomConfig
from headroom.mitm import admission
from headroom.proxy.pipeline import Pipeline
from headroom.urls import without_login

logger = logging.getLogger(__name__)

PREFIX = "headroom_"


def declare(loader: Loader) -> None:
    loader.add_option("gateway_hosts", Sequence[str], [], "Hosts for Headroom to intercept, beside its setting's.")
    loader.add_option("last_good_settings", str, "", "A file for Headroom to start from if its settings are broken.")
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
    copy = Path(ctx.options.last_good_settings) if ctx.options.last_good_settings else None
    try:
        config = _from_all_sources()
        if copy:
            Pipeline(config)  # settings are good only if their interceptors load
    except ConfigError as error:
        proxyserver: Any = ctx.master.addons.get("proxyserver")
        if proxyserver.is_running or not (copy and copy.exists()):
            raise
        # Agents that are pointed at the service cannot work without it.
        logger.warning("Headroom keeps its earlier settings: %s", error)
        good = {name: value for name, value in json.loads(copy.read_bytes()) if name in SETTINGS}
        good |= {name: url for name, url in _logins_in_variables().items() if without_login(url) == good.get(name)}
        config = HeadroomConfig(**good)
    if copy:
        good = {name: getattr(config, name) for name in SETTINGS}
        good |= {name: without_login(good[name]) for name in _logins_in_variables()}
        with contextlib.suppress(OSError):
            copy.touch(mode=0o600)
            copy.write_text(json.dumps(list(good.items())))
    return dataclasses.replace(config, hosts=[*config.hosts, *ctx.options.gateway_hosts])


def _logins_in_variables() -> dict[str, str]:
    """By setting. They stay out of the copy, since the user has put them in no file."""
    urls = {name: os.environ.get(f"HEADROOM_{name.upper()}", "").strip() for name in SETTINGS if SETTINGS[name] is str}
    return {name: url for name, url in urls.items() if without_login(url) != url}


def _from_all_sources() -> HeadroomConfig:
    given = {name: value for name in SETTINGS if (value := getattr(ctx.options, PREFIX + name)) not in (None, [])}
    # mitmproxy keeps options that no addon has declared, in case one still does.
    unknown = {name.removeprefix(PREFIX): "" for name in ctx.options.deferred if name.startswith(PREFIX)}
    config = HeadroomConfig.load(unknown | given, source=f"option {PREFIX}")
    if config.allow_remote_clients and not admission.has_logins():
        raise ConfigError(
            "allow_remote_clients needs proxy authentication: add --proxyauth @FILE for an htpasswd file, "
            "or --proxyauth USER:PASSWORD"
        )
    return config
