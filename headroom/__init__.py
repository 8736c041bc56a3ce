"""Shorter tool results for LLM agents, with the originals one call away."""

import importlib

TYPE_CHECKING = False  # `headroom statusline` has no time to import typing

__all__ = ["ConfigError", "Headroom", "HeadroomConfig", "Meta", "UnknownHashError", "compress", "retrieve"]

if TYPE_CHECKING:
    from headroom.cache.compression_store import UnknownHashError
    from headroom.ccr.library import Headroom, Meta, compress, retrieve
    from headroom.config import ConfigError, HeadroomConfig
else:
    _MODULES = {"ConfigError": "config", "HeadroomConfig": "config", "UnknownHashError": "cache.compression_store"}

    def __getattr__(name):
        """Imports on first use, so that the command starts at once."""
        if name not in __all__:
            raise AttributeError(f"module 'headroom' has no attribute {name!r}")
        return getattr(importlib.import_module(f"headroom.{_MODULES.get(name, 'ccr.library')}"), name)
