"""Loads the user's interceptors from the settings and from entry points."""

import functools
import importlib
import importlib.metadata
import runpy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from headroom.config import ConfigError
from headroom.proxy.registry import register

ENTRY_POINT_GROUP = "headroom.interceptors"


def load(names: Sequence[str]) -> None:
    """Each name is a module or a .py file, which calls `register`."""
    _load_entry_points()
    for name in names:
        with _blaming(f"interceptors: {name}"):
            if name.endswith(".py"):
                runpy.run_path(str(Path(name).expanduser()), run_name=f"headroom_interceptor_{Path(name).stem}")
            else:
                importlib.import_module(name)


@functools.cache
def _load_entry_points() -> None:
    for point in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP):
        with _blaming(f"The entry point {point.name} ({point.value})"):
            target = point.load()
            if not isinstance(target, ModuleType):
                register(target() if isinstance(target, type) else target)


@contextmanager
def _blaming(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ConfigError(f"{what} cannot be loaded: {type(error).__name__}: {error}") from error
