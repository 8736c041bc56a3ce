"""What a retrieval in one request can have: first from the request itself, and then from the store."""

from collections.abc import Sequence

from headroom.ccr.answers import Answer, GoneError
from headroom.ccr.engine import Caller, Engine
from headroom.ccr.walk import Walk
from headroom.jsontext import Json
from headroom.keys import hash_of
from headroom.proxy.history import Shown


class Originals:
    def __init__(self, engine: Engine, caller: Caller, walk: Walk) -> None:
        self._engine = engine
        self._caller = caller
        self._walk = walk

    def text(self, hash_: str) -> str | None:
        """Raises GoneError or StoreError."""
        if folded := self._walk.originals.get(hash_):
            return folded.text
        shown = self._shown_under(hash_)
        if shown and hash_of(shown.result.text) == hash_:  # the client may have cut its copy since
            return shown.result.text
        original = self._engine.original(self._caller, hash_)
        if original is None and self._engine.was_granted(self._caller, hash_):
            raise GoneError(hash_)
        return original

    def media(self, hash_: str) -> Sequence[Json]:
        folded = self._walk.originals.get(hash_)
        return folded.media if folded else ()

    def learn_from(self, answer: Answer) -> None:
        """Tell TOIN that a result was wanted back."""
        if folded := self._walk.put_away.get(answer.hash):
            self._engine.fold_lessons.missed(folded.kind, folded.key, "", "" if answer.whole else "a part")
        elif shown := self._shown_under(answer.hash):
            self._engine.pipeline.retrieved(shown, answer.query)

    def _shown_under(self, hash_: str) -> Shown | None:
        return next((each for each in self._walk.shown if each.decision.hash == hash_), None)
