"""What Headroom would have saved on conversations that did not go through it.

`files` reads each saved conversation as the requests that it made, and `Baseline` says what those were billed. A
`Trial` dresses each as its client would, and takes it through the proxy's own `Conversation` and refresh policy at the
recorded time. `Quotes` adds the retrievals that the model would have needed, and `Provider` works out the usage. What
comes out is a journal, which is reported like a real one.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from headroom.cache import journal
from headroom.config import HeadroomConfig, Profile
from headroom.proxy.interceptors.base import interceptor_failure_counts
from headroom.reports import files, words
from headroom.reports.baseline import HOUR_S, Baseline, Billed, Terms
from headroom.reports.past import PastRequest
from headroom.reports.trial import Trial

THROUGH_HEADROOM = "conversation that went through Headroom"

_SLACK_S = 2  # between a client's clock readings and the proxy's


class Replay:
    def __init__(self, config: HeadroomConfig, profiles: Sequence[Profile], terms: Terms, since: float = 0.0) -> None:
        """Raises StoreError if the journal cannot be read."""
        self.trials = {name: Trial(replace(config, profile=name), since) for name in profiles}
        self.skipped: Counter[str] = Counter()
        self.files = 0  # that held a request to count
        self.estimated = 0  # requests whose usage had to be estimated
        self.clients: Counter[str] = Counter()  # requests
        self.logins: set[str] = set()
        self._baseline = Baseline(terms)
        self._since = since
        self._relayed = _relayed_prompts()
        self._seen: set[tuple[str, int, int]] = set()
        self._subscribed: set[str] = set()  # sessions

    def run(self, path: Path) -> Iterator[float]:
        """Yields the share of the file that is done, after each request that it holds."""
        before = self.clients.total()
        is_first = True
        try:
            for request, share in self._requests(path):
                identity = request.id, request.usage.prompt, len(request.history)
                billed = self._baseline.bill(request)
                if identity not in self._seen:
                    self._seen.add(identity)
                    if is_first:  # it may go on from where a shorter copy of this conversation ended
                        self.end(but=request)
                    is_first = False
                    self._send(billed)
                yield share
        except OSError:
            self.skipped[files.UNREADABLE_FILES] += 1
        self._baseline.end_file()
        self.files += self.clients.total() > before

    def end(self, but: PastRequest | None = None) -> None:
        """Call it after the last file."""
        for trial in self.trials.values():
            trial.end(time.time(), but)

    @property
    def saw_headroom(self) -> bool:
        return bool(self.skipped[THROUGH_HEADROOM] or self.skipped[files.REWRITTEN_FLOWS])

    def remarks(self) -> Iterator[str]:
        for what, count in (+self.skipped).items():
            noun, that, clause = what.partition(" that ")
            yield f"Skipped {words.counted(count, noun)}{that}{clause}."
        if self.saw_headroom:
            yield "For what went through Headroom, `headroom savings` has the real figures."
        if self.estimated:
            yield (
                f"The files give no believable usage for {words.counted(self.estimated, 'request')}. "
                "There the bill is estimated from the history alone, with all earlier turns cached."
            )
        for name, count in interceptor_failure_counts().items():
            yield f"The interceptor {name} failed {words.counted(count, 'time')}."

    def _requests(self, path: Path) -> Iterator[tuple[PastRequest, float]]:
        if files.holds_flows(path):
            size = path.stat().st_size
            yield from ((request, position / size) for request, position in files.read_flows(path, self.skipped))
            return
        requests = files.read_transcript(path, self.skipped)
        if any(map(self._was_relayed, requests)):
            self.skipped[THROUGH_HEADROOM] += 1
            return
        for done, request in enumerate(requests, start=1):
            yield request, done / len(requests)

    def _was_relayed(self, request: PastRequest) -> bool:
        """A transcript holds the originals either way. But the journal then has a request of that size at that time."""
        times = self._relayed.get(request.usage.prompt, ())
        return any(request.time - _SLACK_S <= moment <= request.answered + _SLACK_S for moment in times)

    def _send(self, billed: Billed) -> None:
        request = billed.request
        if request.parameters is None and request.cache_seconds:
            self._guess_login(request)
        for trial in self.trials.values():
            trial.send(billed)
        if request.time >= self._since:
            self.clients[request.origin.client] += 1
            self.estimated += billed.estimated
            self.logins.update(filter(None, [request.origin.login]))

    def _guess_login(self, request: PastRequest) -> None:
        """Claude Code asks for an hour's cache under a login. Its sub-agents ask for five minutes either way."""
        origin = request.origin
        if origin.kind == "main" and request.cache_seconds == HOUR_S:
            self._subscribed.add(origin.session)
        elif origin.kind == "main":
            self._subscribed.discard(origin.session)
        if origin.session in self._subscribed:
            request.origin = replace(origin, login="Claude")


def _relayed_prompts() -> dict[int, list[float]]:
    """When Headroom rewrote a request, by the size of its prompt."""
    times: dict[int, list[float]] = defaultdict(list)
    for record in journal.stream():
        if not record.left_alone and not record.refresh:
            for usage in record.rounds:
                times[usage.prompt].append(record.time)
    return times
