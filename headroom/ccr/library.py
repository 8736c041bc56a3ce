"""The engine without a proxy."""

import functools
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, overload

from headroom import jsontext, tokens
from headroom.cache.tables import StoreError
from headroom.ccr import retrieval
from headroom.ccr.answers import hash_in
from headroom.ccr.engine import Caller, Engine
from headroom.ccr.library_history import LibraryHistory, folded_text, hold_folded
from headroom.ccr.results import WHOLE, Results
from headroom.config import HeadroomConfig, home
from headroom.jsontext import Json
from headroom.keys import digest
from headroom.providers import sdk, wire_of
from headroom.proxy.history import History, Shown, ToolResult
from headroom.text.clients import ToolCall


class Meta(TypedDict):
    """What `compress` did. Token counts are o200k_base estimates, whatever the model."""

    ccr_hash: str | None  # the newest
    ccr_hashes: list[str]
    tokens_before: int
    tokens_after: int
    tokens_saved: int
    transforms_applied: list[str]
    model: str | None


@functools.lru_cache(maxsize=8)
def _engine(config: HeadroomConfig, folder: Path) -> Engine:
    return Engine(config, folder)


class Headroom:
    """Thread-safe. Keyword arguments override `config`, which defaults to the user's settings."""

    def __init__(self, config: HeadroomConfig | None = None, **settings: Any) -> None:
        if not isinstance(config, HeadroomConfig | None):
            raise TypeError('Headroom takes a HeadroomConfig, or keywords such as profile="lossless"')
        self.config = replace(config, **settings) if config else HeadroomConfig.load(settings)
        self.engine = _engine(self.config, home())

    @overload
    def compress(self, messages: str, model: str | None = None) -> tuple[str, Meta]: ...

    @overload
    def compress(
        self, messages: Iterable[Any], model: str | None = None, *, fold: bool = False
    ) -> tuple[list[Any], Meta]: ...

    def compress(
        self, messages: str | Iterable[Any], model: str | None = None, *, fold: bool = False
    ) -> tuple[str | list[Any], Meta]:
        """Shorten the tool results in a history, or one text. The input is not changed.

        With `fold`, a history that ends in the user's words also has its old results folded, now and in later calls.
        """
        if isinstance(messages, str):
            text, meta = self.compress_text(messages)
            return text, {**meta, "model": model}
        if isinstance(messages, bytes | dict):
            raise TypeError(f"compress takes a list of messages or a str, not {type(messages).__name__}")
        given = list(messages)
        items = sdk.plain_messages(given)
        history = LibraryHistory(self.engine, self._setup, wire_of(items), items)
        walk = history.walk()
        if fold and history.fold(walk, model or ""):
            walk = history.walk()
        hold_folded(walk.originals)
        rewritten = [
            _as_given(given[origin], items[origin], item) for origin, item in zip(walk.origins, walk.items, strict=True)
        ]
        before = _size(items)
        after = _size(walk.items) if walk.put_away else before - _saved(walk.shown)
        return rewritten, _meta(walk.shown, list(walk.put_away), before, after, model)

    def compress_text(self, text: str, *, path: str = "", query: str = "") -> tuple[str, Meta]:
        """Shorten one text. `path` names the file that it is from, and `query` says what matters in it."""
        call = ToolCall("", "Bash", {"command": f"cat {shlex.quote(path)}"}) if path else ToolCall("", "", {})
        size = tokens.estimate_recurring(text)
        key = digest(self._setup, "text", path, query, text)
        self.engine.ledger.check()
        results = Results(self.engine, Caller())
        results.look_up([key])
        shown = results.form(key, ToolResult(call, text), History(request=query, size=size), lambda view: True, "")
        if shown.decision.hash and not results.fresh and not self._stores(text):
            shown = replace(shown, decision=WHOLE)
        return shown.text, _meta([shown], [], size, size - _saved([shown]), None)

    def retrieve(self, hash: str, query: str | None = None, lines: str | None = None) -> str:
        """The original exactly; or the fragments that best match `query`; or a range of `lines`, such as "10-50".

        Raises UnknownHashError, which is a KeyError.
        """
        hash_ = hash_in(hash) or str(hash)
        original = folded_text(hash_) or self.engine.originals.retrieve(hash_)
        return retrieval.answer(original, hash_, str(query or ""), str(lines or "")) if query or lines else original

    @property
    def _setup(self) -> str:
        return digest(repr(self.config), *self.engine.pipeline.interceptor_names)

    def _stores(self, text: str) -> bool:
        """The original of a text that comes again may have been evicted meanwhile."""
        try:
            self.engine.originals.put(text)
        except StoreError:
            return False
        return True


def _as_given(given: Any, plain: Json, forwarded: Json) -> Any:
    """A message in the type that it came in. After dropped reasoning, one may stand for another kind of item."""
    if forwarded == plain:
        return given
    return sdk.like(given, forwarded) if forwarded.get("type") == plain.get("type") else forwarded


def _size(items: list[Json]) -> int:
    return sum(map(tokens.estimate_recurring, jsontext.strings(items)))


def _saved(shown: Sequence[Shown]) -> int:
    views = [each for each in shown if each.decision.text is not None]
    return sum(tokens.estimate_recurring(each.result.text) - tokens.estimate_recurring(each.text) for each in views)


def _meta(shown: Sequence[Shown], folded: list[str], before: int, after: int, model: str | None) -> Meta:
    decisions = [each.decision for each in shown if each.decision.text is not None]
    hashes = [*folded, *(decision.hash for decision in decisions if decision.hash)]
    names = [f"interceptor:{name}" for each in decisions for name in each.interceptors]
    if folded:
        names.append("fold")
    return {
        "ccr_hash": hashes[-1] if hashes else None,
        "ccr_hashes": list(dict.fromkeys(hashes)),
        "tokens_before": before,
        "tokens_after": after,
        "tokens_saved": before - after,
        "transforms_applied": list(dict.fromkeys(names)),
        "model": model,
    }


@overload
def compress(messages: str, model: str | None = None) -> tuple[str, Meta]: ...


@overload
def compress(messages: Iterable[Any], model: str | None = None, *, fold: bool = False) -> tuple[list[Any], Meta]: ...


def compress(
    messages: str | Iterable[Any], model: str | None = None, *, fold: bool = False
) -> tuple[str | list[Any], Meta]:
    """`Headroom.compress` with the user's settings."""
    return Headroom().compress(messages, model, fold=fold)


def retrieve(hash: str, query: str | None = None, lines: str | None = None) -> str:
    """`Headroom.retrieve` with the user's settings."""
    return Headroom().retrieve(hash, query, lines)
