"""Moves and checks that the end-to-end tests share."""

import contextlib
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.rig import (
    FORMATS,
    MARKER,
    RARE_LINE,
    RETRIEVE,
    Failed,
    Provider,
    Reply,
    Retrieve,
    Think,
    eventually,
    job_log,
    shell,
)


def begin(agent, provider, log=None):
    """Play the first turn and add its result, so that the agent's next step brings a long log. Returns the log."""
    log = log or job_log()
    provider.script([Think(), shell()])
    agent.start()
    agent.add_results(log)
    return log


def go_on(agent, provider):
    """Play two more turns. The provider must get all that it saw and said so far, unchanged."""
    for _ in range(2):
        before = provider.last.entries + provider.last.reply
        provider.script([Think(), shell()])
        if agent.turn.calls:
            agent.answer(*["ok"] * len(agent.turn.calls))
        else:
            agent.ask("Go on.")
        assert provider.last.entries[: len(before)] == before
    assert not provider.edits


def retrieval_works(agent, provider):
    """The whole job once: a log is shortened, comes back in a hidden round, and the conversation goes on."""
    log = begin(agent, provider)
    provider.script([Think(), "Looking. ", Retrieve()], [Think(), "Done."])
    turn = agent.step()
    assert (turn.text, turn.calls) == ("Looking. Done.", [])
    view, retrieved = provider.last.results
    assert is_shortened(view, log)
    assert retrieved == log
    assert RETRIEVE.encode() not in agent.send.received
    go_on(agent, provider)


def passes_untouched(agent, provider):
    begin(agent, provider)
    assert provider.last.raw == agent.send.sent
    provider.script("Done.")
    assert agent.step().text == "Done."
    assert provider.last.raw == agent.send.sent


def is_shortened(view, log):
    return bool(MARKER.search(view)) and len(view) < len(log) / 2 and RARE_LINE in view


def failure_of(agent):
    with pytest.raises(Failed) as caught:
        agent.step()
    assert not re.search(rf'"name":\s*"{RETRIEVE}"'.encode(), agent.send.received)
    return caught.value


@contextlib.contextmanager
def paused(agent, pause):
    """Take a step that stands still at `pause` for the length of the block. Yields the step's future."""
    with ThreadPoolExecutor() as pool, pause:
        step = pool.submit(agent.step)
        eventually(lambda: pause.reached.is_set() or step.done(), "the pause")
        assert pause.reached.is_set(), step.result()
        yield step


class Job:
    """A long conversation with a provider of its own. The model runs commands, and retrieves on two turns in three."""

    def __init__(self, server, agent, signed=True):
        self.server, self.agent, self.signed = server, agent, signed
        self.provider = Provider(self._model)
        self.logs = []

    @classmethod
    def in_each_format(cls, server, connect, proxy, signed=True):
        agents = [connect(wire, stream, via=proxy, sdk=False) for wire in FORMATS for stream in (True, False)]
        return [cls(server, agent, signed) for agent in agents]

    def _model(self, request):
        parts = [Think()] if self.signed else []
        calls = request.of("call")
        retrieved = calls and calls[-1].name == RETRIEVE
        retrieve = Retrieve(query="pallet")
        if retrieved or not request.hashes or len(self.logs) % 3 == 0:
            return Reply(*parts, shell())
        return Reply(*parts, "Looking.", retrieve) if len(self.logs) % 3 == 1 else Reply(*parts, retrieve, shell())

    def prepare(self):
        if self.agent.turn:
            self.logs.append(job_log(120))
            self.agent.add_results(self.logs[-1])

    def send(self):
        self.server.provider = self.provider
        turn = self.agent.step() if self.agent.history else self.agent.start()
        assert [call.name for call in turn.calls] == ["Bash"]

    def play(self, turns=1):
        for _ in range(turns):
            self.prepare()
            self.send()

    @property
    def views(self):
        """What the provider last saw of each log."""
        request = self.provider.last
        pairs = zip(request.of("call"), request.results, strict=True)
        return [result for call, result in pairs if call.name == "Bash"]

    def check(self, edits=0):
        """No text is lost: each log went whole, or its marker brings it back. And the history only grew."""
        self.play()
        self.agent.add_results("ok")
        shortened = {view: log for view, log in zip(self.views, self.logs, strict=True) if view != log}
        assert all(MARKER.search(view) for view in shortened)
        if shortened:
            self.provider.script([Retrieve(hash=MARKER.search(view)[1]) for view in shortened])
        self.provider.script(shell())
        self.send()
        assert self.provider.last.results[len(self.provider.last.results) - len(shortened) :] == [*shortened.values()]
        assert len(self.provider.edits) <= edits, self.provider.edits
        return len(shortened)


def play(jobs, turns=1):
    for job in jobs:
        job.play(turns)
