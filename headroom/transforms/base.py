"""What every compressor is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from headroom.config import Profile


@dataclass(frozen=True, kw_only=True)
class Context:
    """What is known about a text apart from the text itself."""

    tool_name: str = ""
    tool_input: Mapping[str, Any] = field(default_factory=dict)
    command: str = ""  # the shell command, whichever client ran it
    path: str = ""  # the file, where the text is one file's content
    request: str = ""  # what the user last asked for
    earlier: str = ""  # what the same command printed the time before
    is_error: bool = False
    keep_fields: frozenset[str] = frozenset()  # field names that retrievals have asked for
    profile: Profile = "balanced"
    may_omit: bool = True  # if not, only a view that hides nothing and explains itself will do


@dataclass(frozen=True)
class View:
    """A shorter form of a text, without its <<ccr:HASH>> marker."""

    text: str
    omits: bool  # whether any content can be had only by retrieval


class Compressor(ABC):
    name: ClassVar[str]
    keeps_lines: ClassVar[bool] = False  # its view is still a command's lines, and not data
    in_place: ClassVar[bool] = False  # each line of the original stays a line of its own, in order

    @abstractmethod
    def compress(self, text: str, context: Context) -> View | None:
        """None leaves the text whole."""
