"""Finds the compressors in this package, and tells from their traits which may be tried on a result."""

import importlib
import pkgutil
from collections.abc import Callable, Collection

from headroom import transforms
from headroom.config import HeadroomConfig
from headroom.transforms.base import Compressor, Context, Stage


def _discover() -> list[Compressor]:
    package = f"{transforms.__name__}."
    for module in pkgutil.walk_packages(transforms.__path__, package):
        importlib.import_module(module.name)
    kinds: list[Callable[[], Compressor]] = [
        kind for kind in Compressor.__subclasses__() if kind.__module__.startswith(package)
    ]
    return sorted((kind() for kind in kinds), key=lambda each: (each.stage.value, -each.priority))


COMPRESSORS = _discover()


class ContentRouter:
    def __init__(self, config: HeadroomConfig) -> None:
        self._enabled = [
            each
            for each in COMPRESSORS
            if each.name not in config.disabled_interceptors and (config.profile == "aggressive" or not each.aggressive)
        ]

    def route(self, stages: Collection[Stage], context: Context) -> list[Compressor]:
        """The compressors to try in these stages, in order."""
        offered = [each for each in self._enabled if each.stage in stages]
        for name in context.action.files:
            offered = [each for each in offered if each.takes_file(name, context)]
        return offered
