"""TOIN: learns how often each kind of shortened result is fetched again, and which fields are asked for.

It stores counts and field names, never values.
"""

import json
import logging
import re
import threading
from dataclasses import asdict, dataclass, field

from cachetools import LRUCache

from headroom.cache.tables import StoreError, Table
from headroom.keys import digest

logger = logging.getLogger(__name__)

# Prices, as multiples of an input token. A token that is sent is written to the cache once, and read on later turns.
_CACHE_READ = 0.05
_OUTPUT = 5.0
_KEPT_TOKEN = 1.25 + 20 * _CACHE_READ
_CALL_TOKENS = 80
_FRAGMENT_TOKENS = 800

_PRIOR_CUTS = 10.0
_PRIOR_MISSES = 0.5
_FADING = 0.97  # for each new result of a kind, so that a back-off ends when its cause does
_FORGOTTEN = 0.2
_SAVE_EVERY = 10
_KINDS = 2_000
_FIELDS = 16
_QUERY_WORDS = 12
_SAMPLE_CHARS = 200_000
# A word that could name a field: created_at or content-type
_WORD = re.compile(r"[^\W\d][\w-]{1,39}")
_FIELD_REPEATS = 3  # a key that stands less often may be a value, such as an id


@dataclass
class _Lessons:
    cuts: float = 0.0
    misses: float = 0.0  # cuts that cost another round
    refetches: float = 0.0  # misses that brought the whole text back
    fields: dict[str, float] = field(default_factory=dict)
    seen: int = 0

    def rate(self, events: float) -> float:
        return min(1.0, (events + _PRIOR_MISSES) / (self.cuts + _PRIOR_CUTS))


class Toin:
    """Without a table, it learns in memory only."""

    def __init__(self, table: Table | None = None) -> None:
        self._table = table
        self._kinds: LRUCache[str, _Lessons] = LRUCache(_KINDS)
        self._missed: LRUCache[str, bool] = LRUCache(_KINDS)  # by result: whether it came back whole
        self._lock = threading.Lock()

    def risk(self, kind: str, tokens: int, request_tokens: int) -> float:
        """How many tokens a cut of this result must save to pay for the rounds that it may cause."""
        lessons = self._lessons(kind)
        round_cost = request_tokens * _CACHE_READ + _CALL_TOKENS * _OUTPUT
        fragments = max(0.0, lessons.rate(lessons.misses) - lessons.rate(lessons.refetches))
        return (
            lessons.rate(lessons.misses) * round_cost / _KEPT_TOKEN
            + lessons.rate(lessons.refetches) * tokens
            + fragments * min(tokens, _FRAGMENT_TOKENS)
        )

    def fields(self, kind: str) -> frozenset[str]:
        lessons = self._lessons(kind)
        with self._lock:
            return frozenset(lessons.fields)

    def saw(self, kind: str, cut: bool) -> None:
        """Note a result that could be cut, and whether it was."""
        lessons = self._lessons(kind)
        with self._lock:
            lessons.cuts = lessons.cuts * _FADING + cut
            lessons.misses *= _FADING
            lessons.refetches *= _FADING
            lessons.fields = {name: w * _FADING for name, w in lessons.fields.items() if w > _FORGOTTEN}
            lessons.seen += 1
        if lessons.misses and lessons.seen % _SAVE_EVERY == 0:
            self._save(kind, lessons)

    def missed(self, kind: str, result_key: str, original: str, query: str = "") -> None:
        """Note that a cut result was retrieved, or its command run again."""
        lessons = self._lessons(kind)
        named = _named_fields(query, original[:_SAMPLE_CHARS])
        with self._lock:
            came_whole = self._missed.get(result_key)
            lessons.misses += came_whole is None
            lessons.refetches += not query and not came_whole
            self._missed[result_key] = came_whole or not query
            weights = lessons.fields | dict.fromkeys(named, 1.0)
            lessons.fields = dict(sorted(weights.items(), key=lambda item: -item[1])[:_FIELDS])
        self._save(kind, lessons)

    def _lessons(self, kind: str) -> _Lessons:
        with self._lock:
            lessons = self._kinds.get(kind)
        if lessons is None:
            loaded = _load(self._table, kind) if self._table else _Lessons()
            with self._lock:
                lessons = self._kinds.setdefault(kind, loaded)
        return lessons

    def _save(self, kind: str, lessons: _Lessons) -> None:
        if self._table is None:
            return
        with self._lock:
            value = json.dumps(asdict(lessons)).encode()
        try:
            self._table.put({digest(kind): value})
        except StoreError as error:
            logger.warning("What TOIN has learnt is kept in memory only: %s", error)


def _load(table: Table, kind: str) -> _Lessons:
    try:
        return _Lessons(**json.loads(table.get([digest(kind)]).get(digest(kind), b"{}")))
    except (StoreError, ValueError, TypeError) as error:
        logger.warning("What TOIN had learnt cannot be read: %s", error)
        return _Lessons()


def _named_fields(query: str, text: str) -> list[str]:
    return [word for word in _WORD.findall(query)[:_QUERY_WORDS] if text.count(f'"{word}":') >= _FIELD_REPEATS]
