"""Runs past conversations through the pipeline, once for each profile, and keeps the books as the proxy would."""

import contextlib
import heapq
import os
import secrets
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from headroom import jsontext
from headroom.cache.journal import Billed, Record, Shortened
from headroom.ccr.tool_injection import definition
from headroom.config import HeadroomConfig, Profile
from headroom.mitm import measure
from headroom.mitm.comparison import Comparison
from headroom.proxy.history import Decision, History, Shown, ToolCall
from headroom.proxy.interceptors.base import interceptor_failure_counts
from headroom.proxy.pipeline import Pipeline
from headroom.reports import files, page, words
from headroom.reports.past import PastRequest, PastResult
from headroom.reports.savings import Savings

type _Key = tuple[int, str, int]  # a result's place in the history, its call's id, and a hash of its text


@contextlib.contextmanager
def throwaway_home() -> Iterator[None]:
    """Keeps whatever the pipeline stores or learns out of the user's home."""
    before = os.environ.get("HEADROOM_HOME")
    with tempfile.TemporaryDirectory(prefix="headroom-replay-") as folder:
        os.environ["HEADROOM_HOME"] = folder
        try:
            yield
        finally:
            del os.environ["HEADROOM_HOME"]
            os.environ.update({} if before is None else {"HEADROOM_HOME": before})


class Trial:
    """One profile's replay."""

    def __init__(self, config: HeadroomConfig) -> None:
        self.savings = Savings(replayed=True)
        self.decided: dict[_Key, Shown] = {}  # in the file being read
        self._pipeline = Pipeline(config)
        self._largest: dict[str, Comparison] = {}

    def comparison(self, result: Shortened) -> Comparison | None:
        """Only the largest results are kept."""
        return self._largest.get(result.key)

    def decide(self, request: PastRequest, size: int) -> None:
        traits = request.traits
        can_retrieve = traits.has_tools and not (traits.no_splice or traits.no_retrieval)
        history = History(can_retrieve=can_retrieve, can_refer=not traits.clears, size=size)
        for place, entry in enumerate(request.history):
            if isinstance(entry, str):
                history.request = entry
            elif isinstance(entry, ToolCall):
                history.entries.append(entry)
            else:
                if (key := _key(place, entry)) not in self.decided:
                    whole = entry.for_program or entry.result.call.name in traits.program_tools
                    decision = Decision() if whole else self._pipeline.shorten(entry.result, history)
                    self.decided[key] = Shown(secrets.token_hex(8), entry.result, decision)
                history.entries.append(self.decided[key])

    def book(self, record: Record, old: Sequence[_Key], new: Sequence[_Key]) -> None:
        earlier, fresh = ([self.decided[key] for key in keys] for keys in (old, new))
        self.savings.add(replace(record, cuts=measure.cuts(earlier, fresh), shortened=measure.shortened(fresh)))
        for each in fresh:
            if each.decision.text is not None:
                self._largest[each.key] = Comparison.of(each.result.call.name, each.decision, each.result.text)
        self._largest = dict(heapq.nlargest(page.LISTED, self._largest.items(), key=lambda item: page.removed(item[1])))


class Replay:
    """Use it inside `throwaway_home`."""

    def __init__(self, config: HeadroomConfig, since: float = 0.0) -> None:
        self.trials = {name: Trial(replace(config, profile=name, store="")) for name in get_args(Profile)}
        self.skipped: Counter[str] = Counter()
        self.files = 0  # that held a conversation
        self.guessed = 0  # requests whose usage had to be estimated
        self._since = since
        self._booked: set[tuple[str, Billed, int]] = set()

    def run(self, path: Path) -> Iterator[None]:
        """Yields after each request."""
        sizes: dict[_Key, int] = {}
        previous = Billed()
        for number, request in enumerate(files.read(path, self.skipped)):
            self.files += not number
            previous = self._replay(request, sizes, previous)
            yield
        for trial in self.trials.values():
            trial.decided.clear()

    def remarks(self) -> Iterator[str]:
        for what, count in (+self.skipped).items():
            yield f"Skipped {words.counted(count, what)}."
        if self.guessed:
            yield (
                f"The files give no believable usage for {words.counted(self.guessed, 'request')}. "
                "There the bill is estimated from the tool results alone, with all earlier ones cached."
            )
        for name, count in interceptor_failure_counts().items():
            yield f"The interceptor {name} failed {words.counted(count, 'time')}."

    def _replay(self, request: PastRequest, sizes: dict[_Key, int], previous: Billed) -> Billed:
        results = {_key(n, entry): entry for n, entry in enumerate(request.history) if isinstance(entry, PastResult)}
        old, new = [key for key in results if key in sizes], [key for key in results if key not in sizes]
        sizes.update({key: results[key].tokens for key in new})
        usage, new_size = request.usage, sum(sizes[key] for key in new)
        if guessed := usage.prompt < max(1, new_size * 0.8):  # tokenizers differ a little
            usage = Billed(cache_read=sum(sizes[key] for key in old), cache_write=new_size + 1, output=usage.output)
        for trial in self.trials.values() if new else ():
            trial.decide(request, usage.prompt)

        identity = (request.id, request.usage, len(request.history))
        if request.time >= self._since and not (request.id and identity in self._booked):
            self._booked.add(identity)
            self.guessed += guessed
            record = _record(request, usage, previous)
            for trial in self.trials.values():
                trial.book(record, _fitting(old, sizes, usage.prompt - new_size), new)
        return usage


def _key(place: int, entry: PastResult) -> _Key:
    return place, entry.result.call.id, hash(entry.result.text)


def _record(request: PastRequest, usage: Billed, previous: Billed) -> Record:
    growth = usage.prompt - previous.prompt
    has_tool = request.traits.has_tools and not request.traits.no_splice
    return Record(
        time=request.time,
        client=request.client,
        host=request.host,
        model=request.model,
        rounds=[usage],
        definition=measure.count(jsontext.dumps(definition(request.wire))) if has_tool else 0,
        newest=request.newest or (growth if growth > 0 else usage.prompt),
    )


def _fitting(old: Sequence[_Key], sizes: dict[_Key, int], room: int) -> Sequence[_Key]:
    """Clients clear old results without a word in their files. What the prompt had no room for was not in it."""
    start = len(old)
    while start and (room := room - sizes[old[start - 1]]) >= 0:
        start -= 1
    return old[start:]
