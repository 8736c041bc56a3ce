"""A fold as the ledger holds it, and the results that it puts away.

A fold's entry has hashes and stubs, but no original: the client resends each with every request.
"""

import base64
import functools
import hashlib
from dataclasses import dataclass, field
from typing import Self

import msgspec
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from headroom import jsontext
from headroom.ccr.entry import Entry
from headroom.jsontext import Json
from headroom.keys import digest, hash_of
from headroom.providers.base import Result
from headroom.proxy.history import Shown
from headroom.text import notes
from headroom.text.clients import ToolCall


class Fold(Entry, frozen=True):
    """The one kind of edit that Headroom makes. It applies to all that stood before the request that made it."""

    why: str  # "pause", "model", "prefix" or "carried"; "asked" in the library; "tool" or "clearing" if it is forced
    stubs: dict[str, str] = msgspec.field(default_factory=dict)  # by `Carried.key`
    endings: dict[str, int] = msgspec.field(default_factory=dict)  # characters that stay below a stub
    drops_reasoning: bool = False
    writes_out: bool = False  # no view before it may refer to another
    tool: Json | None = None  # our tool's definition, where that joined the conversation here
    freed: int = 0  # the provider's tokens, as estimated: of the results as they were forwarded, less their stubs
    reasoning: int = 0  # and of the reasoning that went with them

    @property
    def results(self) -> int:
        return len(self.stubs)


@dataclass
class Original:
    """A whole result as the client holds it."""

    text: str
    media: list[Json] = field(default_factory=list)

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls("\n".join(output.text for output in result.outputs if output.text), result.media)

    @functools.cached_property
    def hash(self) -> str:
        return hash_of(self._whole)

    @property
    def _whole(self) -> str:
        return self.text + jsontext.dumps(self.media) if self.media else self.text

    def seal(self, text: str) -> str:
        """Make a text that quotes this original unreadable to anyone who lacks the original."""
        return base64.b64encode(self._cipher().encrypt(text.encode(errors="surrogatepass"), None)).decode()

    def unseal(self, sealed: str) -> str:
        return self._cipher().decrypt(base64.b64decode(sealed), None).decode(errors="surrogatepass")

    def _cipher(self) -> AESSIV:
        # The marker's hash is SHA-256, so it gives away nothing of this key.
        return AESSIV(hashlib.sha512(self._whole.encode(errors="surrogatepass")).digest())


@dataclass
class Carried:
    """A result in the forwarded history, with all that a fold must know about it."""

    position: int
    call: ToolCall
    original: Original
    ours: bool = False  # an answer in a hidden round
    fixed: bool = False  # a program reads it, it holds something that we do not know, or its request opted out
    shown: tuple[Shown, ...] = ()
    chars: int = 0  # as forwarded
    rests_on: "Carried | None" = None  # the earlier read to which the client's "unchanged" points

    @functools.cached_property
    def key(self) -> str:
        return digest(self.call.id or self.call.name, self.original.hash)

    @functools.cached_property
    def ending(self) -> int:
        return len(notes.closing_words(self.original.text))

    @property
    def kind(self) -> str:
        """What TOIN learns it under."""
        return f"folded {self.call.name}"
