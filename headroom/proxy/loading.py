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
from headroom.proxy.registry import Registry, ToolResultInterceptor, collecting, register

ENTRY_POINT_GROUP = "headroom.interceptors"


def load(names: Sequence[str]) -> Registry:
    """Each name is a module or a .py file. What it passes to `register` applies only to the registry returned."""
    _load_entry_points()
    own: list[ToolResultInterceptor] = []
    for name in names:
        with _blaming(f"interceptors: {name}"):
            if name.endswith(".py"):
                path = Path(name).expanduser().resolve()
                own += _from_file(path, path.read_bytes())
            else:
                own += _from_module(name)
    return Registry(own)


# Python runs a module only once, so what it registered has to be remembered for the next setup that names it.
@functools.cache
def _from_module(name: str) -> list[ToolResultInterceptor]:
    with collecting() as collected:
        importlib.import_module(name)
    return collected


@functools.cache
def _from_file(path: Path, _content: bytes) -> list[ToolResultInterceptor]:
    with collecting() as collected:
        runpy.run_path(str(path), run_name=f"headroom_interceptor_{path.stem}")
    return collected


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
