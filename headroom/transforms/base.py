"""What a compressor is given, what it gives back, and the traits by which it is chosen."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any, ClassVar

from headroom.text.clients import Action


@dataclass(frozen=True, kw_only=True)
class Context:
    """What is known about a text apart from the text itself."""

    action: Action = field(default_factory=Action)  # what the call does
    tool_input: Mapping[str, Any] = field(default_factory=dict)
    request: str = ""  # what the user last asked for
    earlier: str = ""  # what the same call gave the time before
    is_error: bool = False
    keep_fields: frozenset[str] = frozenset()  # field names that retrievals have asked for
    may_omit: bool = True  # if not, only a view that hides nothing and explains itself will do
    is_small: bool = False  # the result as it came is too small to be cut
    prose_model: str = ""

    @cached_property
    def lossless(self) -> "Context":
        return replace(self, may_omit=False)


@dataclass(frozen=True)
class View:
    """A shorter form of a text, without its <<ccr:HASH>> marker."""

    text: str
    omits: bool  # whether any content can be had only by retrieval


class Stage(Enum):
    """A text passes through these in order. In each, the first compressor that gives a view is the only one to act."""

    CLEAN = auto()  # removes what was meant for a terminal
    SHAPE = auto()  # rewrites the text as a whole, by its format
    TRIM = auto()  # shortens single passages of what is left
    FINISH = auto()  # follows references and thinned line numbers


class Compressor(ABC):
    """Each subclass in this package is found by the router, and made without arguments."""

    name: ClassVar[str]  # for `disabled_interceptors`, logs and reports
    stage: ClassVar[Stage] = Stage.SHAPE
    priority: ClassVar[int] = 50  # within its stage, the highest is tried first
    aggressive: ClassVar[bool] = False  # it runs only in that profile, by which the user agrees to lose words
    keeps_lines: ClassVar[bool] = False  # its view is still a command's lines, and not data

    def takes_file(self, name: str, context: Context) -> bool:
        """Whether it may run on a result that shows this file. The model may edit a file, so by default it may not."""
        return False

    @abstractmethod
    def compress(self, text: str, context: Context) -> View | None:
        """None passes the text on to the next compressor."""
