"""The engine without a proxy."""

import functools
import secrets
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, overload

from headroom import jsontext, tokens
from headroom.cache.compression_store import LIBRARY
from headroom.ccr import retrieval
from headroom.ccr.answers import hash_in
from headroom.ccr.engine import Caller, Engine
from headroom.ccr.identity import Keys
from headroom.ccr.results import Results
from headroom.config import HeadroomConfig, home
from headroom.keys import digest
from headroom.providers import sdk, wire_of
from headroom.providers.base import Output, Part, Step, read_steps
from headroom.proxy.history import History, Shown
from headroom.proxy.interceptors.base import INTERCEPTORS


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
    def compress(self, messages: Iterable[Any], model: str | None = None) -> tuple[list[Any], Meta]: ...

    def compress(self, messages: str | Iterable[Any], model: str | None = None) -> tuple[str | list[Any], Meta]:
        """Shorten the tool results in a history, or one text. The input is not changed."""
        if isinstance(messages, str):
            text, meta = self.compress_text(messages)
            return text, {**meta, "model": model}
        if isinstance(messages, bytes | dict):
            raise TypeError(f"compress takes a list of messages or a str, not {type(messages).__name__}")
        given = list(messages)
        items = sdk.plain_messages(given)
        size = sum(map(tokens.estimate_recurring, jsontext.strings(items)))
        steps = read_steps(wire_of(items), items)
        shown = self._rewrite(steps, self._keys(steps), size)
        pairs = zip(given, sdk.plain_messages(given), items, strict=True)
        return [was if copy == now else sdk.like(was, now) for was, copy, now in pairs], _meta(shown, size, model)

    def compress_text(self, text: str, *, path: str = "", query: str = "") -> tuple[str, Meta]:
        """Shorten one text. `path` names the file that it is from, and `query` says what matters in it."""
        call = Part("call", {}, name="Bash", arguments={"command": f"cat {shlex.quote(path)}"}) if path else None
        output = Output({"text": text}, "text", "", call=call)
        size = tokens.estimate_recurring(text)
        step = Step(from_model=False, items=[], outputs=[output], prompts=[query])
        # A lone text has no history to keep stable, so a new key has it decided afresh.
        shown = self._rewrite([step], [[secrets.token_hex(16)]], size)
        return shown[0].text, _meta(shown, size, None)

    def retrieve(self, hash: str, query: str | None = None, lines: str | None = None) -> str:
        """The original exactly; or the fragments that best match `query`; or a range of `lines`, such as "10-50".

        Raises UnknownHashError, which is a KeyError.
        """
        hash_ = hash_in(hash) or str(hash)
        original = self.engine.originals.retrieve(hash_)
        return retrieval.answer(original, hash_, str(query or ""), str(lines or "")) if query or lines else original

    def _rewrite(self, steps: Sequence[Step], keyed: list[list[str]], size: int) -> list[Shown]:
        results = Results(self.engine, Caller(), History(size=size), has_tool=True)
        results.rewrite(steps, keyed, range(len(steps)))
        return results.shown

    def _keys(self, steps: Sequence[Step]) -> list[list[str]]:
        """Each setup has its own decisions. But a result that the model has answered keeps the form it first had."""
        setup = digest(repr(self.config), *(each.name for each in INTERCEPTORS))
        keyed = Keys(steps, LIBRARY).all_results()
        every = [key for step_keys in keyed for key in step_keys]
        known = self.engine.ledger.read([*every, *(digest(key, setup) for key in every)]).entries
        if new := {key: {"setup": setup} for key in every if key not in known}:
            known |= self.engine.ledger.record_or_defer(new)

        def slot(key: str, answered: bool) -> str:
            own = digest(key, setup)
            return digest(key, known[key]["setup"]) if answered and own not in known else own

        return [[slot(key, position < len(steps) - 1) for key in step_keys] for position, step_keys in enumerate(keyed)]


def _meta(shown: Sequence[Shown], size: int, model: str | None) -> Meta:
    decisions = [each.decision for each in shown if each.decision.text is not None]
    hashes = [decision.hash for decision in decisions if decision.hash]
    saved = sum(
        tokens.estimate_recurring(each.result.text) - tokens.estimate_recurring(each.text)
        for each in shown
        if each.decision.text is not None
    )
    return {
        "ccr_hash": hashes[-1] if hashes else None,
        "ccr_hashes": list(dict.fromkeys(hashes)),
        "tokens_before": size,
        "tokens_after": size - saved,
        "tokens_saved": saved,
        "transforms_applied": list(dict.fromkeys(f"interceptor:{n}" for each in decisions for n in each.interceptors)),
        "model": model,
    }


@overload
def compress(messages: str, model: str | None = None) -> tuple[str, Meta]: ...


@overload
def compress(messages: Iterable[Any], model: str | None = None) -> tuple[list[Any], Meta]: ...


def compress(messages: str | Iterable[Any], model: str | None = None) -> tuple[str | list[Any], Meta]:
    """`Headroom.compress` with the user's settings."""
    return Headroom().compress(messages, model)


def retrieve(hash: str, query: str | None = None, lines: str | None = None) -> str:
    """`Headroom.retrieve` with the user's settings."""
    return Headroom().retrieve(hash, query, lines)
