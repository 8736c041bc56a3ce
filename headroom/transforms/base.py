"""What every compressor is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from headroom.config import Profile


@dataclass(frozen=True, kw_only=True)
class Context:
    """What is known about a text apart from the text itself."""

    tool_name: str = ""
    tool_input: Mapping[str, Any] = field(default_factory=dict)
    command: str = ""  # the shell command, whichever client ran it
    path: str = ""  # the file, where the text is one file's content
    request: str = ""  # what the user last asked for
    is_error: bool = False
    keep_fields: frozenset[str] = frozenset()  # field names that retrievals have asked for
    profile: Profile = "balanced"
    may_omit: bool = True  # if not, only a view that hides nothing and explains itself will do


@dataclass(frozen=True)
class View:
    """A shorter form of a text, without its <<ccr:HASH>> marker."""

    text: str
    omits: bool  # whether any content can be had only by retrieval


class Compressor(Protocol):
    @property
    def name(self) -> str: ...

    def compress(self, text: str, context: Context) -> View | None:
        """None leaves the text whole."""
