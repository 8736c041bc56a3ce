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

from headroom import jsontext, tokens
from headroom.cache.journal import Billed, Record, Shortened
from headroom.ccr import measure
from headroom.ccr.comparison import Comparison
from headroom.ccr.tool_injection import definition
from headroom.config import HeadroomConfig, Profile
from headroom.proxy.history import Decision, History, Shown
from headroom.proxy.interceptors.base import interceptor_failure_counts
from headroom.proxy.pipeline import Pipeline
from headroom.reports import files, page, words
from headroom.reports.past import Key, Meter, PastRequest, Reading
from headroom.reports.savings import Savings
from headroom.text.clients import ToolCall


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
        self.decided: dict[Key, Shown] = {}  # in the file being read
        self._pipeline = Pipeline(config)
        self._largest: dict[str, Comparison] = {}

    def comparison(self, result: Shortened) -> Comparison | None:
        """Only the largest results are kept."""
        return self._largest.get(result.key)

    def decide(self, request: PastRequest, size: int) -> None:
        traits = request.traits
        history = History(can_retrieve=not traits.no_hiding, can_refer=not traits.clears, size=size)
        for place, entry in enumerate(request.history):
            if isinstance(entry, str):
                history.request = entry
            elif isinstance(entry, ToolCall):
                history.entries.append(entry)
            else:
                if (key := request.key(place, entry)) not in self.decided:
                    whole = entry.for_program or entry.result.call.name in traits.program_tools
                    decision = Decision() if whole else self._pipeline.shorten(entry.result, history)
                    self.decided[key] = Shown(secrets.token_hex(8), entry.result, decision)
                history.entries.append(self.decided[key])

    def book(self, record: Record, old: Sequence[Key], new: Sequence[Key]) -> None:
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
        meter = Meter()
        for number, request in enumerate(files.read(path, self.skipped)):
            self.files += not number
            self._replay(request, meter.read(request))
            yield
        for trial in self.trials.values():
            trial.decided.clear()

    def remarks(self) -> Iterator[str]:
        for what, count in (+self.skipped).items():
            yield f"Skipped {words.counted(count, what)}."
        if self.skipped[files.REWRITTEN_FLOWS]:
            yield "For flows that went through Headroom, `headroom savings` has the real figures."
        if self.guessed:
            yield (
                f"The files give no believable usage for {words.counted(self.guessed, 'request')}. "
                "There the bill is estimated from the tool results alone, with all earlier ones cached."
            )
        for name, count in interceptor_failure_counts().items():
            yield f"The interceptor {name} failed {words.counted(count, 'time')}."

    def _replay(self, request: PastRequest, reading: Reading) -> None:
        for trial in self.trials.values() if reading.new else ():
            trial.decide(request, reading.usage.prompt)
        identity = (request.id, request.usage, len(request.history))
        if request.time < self._since or (request.id and identity in self._booked):
            return
        self._booked.add(identity)
        self.guessed += reading.usage is not request.usage
        has_tool = request.traits.has_tools and not request.traits.no_splice
        record = Record(
            time=request.time,
            client=request.client,
            host=request.host,
            model=request.model,
            rounds=[reading.usage],
            definition=tokens.estimate_recurring(jsontext.dumps(definition(request.wire))) if has_tool else 0,
            newest=reading.newest,
        )
        for trial in self.trials.values():
            trial.book(record, reading.old, reading.new)
