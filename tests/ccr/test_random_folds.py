"""Random long conversations with pauses, forks, rewinds and restarts, against the real rules for an edit."""

import re
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from headroom import jsontext
from headroom.ccr.engine import Engine
from tests.ccr.direct import Direct
from tests.ccr.long_work import LONG_PAUSE, STUB, agent_for, extends, lenient_provider, read, stubs
from tests.rig import FORMATS, MARKER, RETRIEVE, Call, Reply, Think, job_log, shell


def file(number):
    return "".join(f"def step_{number}_{line * 7919}(load):\n\treturn weigh(load, {line})\n" for line in range(350))


STEPS = {
    **{f"read {number}": (read(f"/src/{number}.py"), file(number)) for number in range(6)},
    "log": (shell("./jobs"), job_log(seed=1)),
    "small": (shell("./check"), "fine"),
}
turns = st.fixed_dictionaries(
    {
        "before": st.sampled_from(["pause", "pause", "pause", "", "fork", "switch", "rewind", "restart"]),
        "steps": st.lists(st.sampled_from(list(STEPS)), min_size=4, max_size=7),
        "padding": st.sampled_from([0, 12]),
        "retrieves": st.sampled_from(["", "alone", "beside a call"]),
    }
)


class Model:
    """Plays one turn of the user, and checks each request against the one before."""

    def __init__(self, agent, turn):
        self.agent = agent
        self.calls = [STEPS[name][0] for name in [*turn["steps"], *["small"] * turn["padding"]]]
        self.retrieves = turn["retrieves"]
        self.at_users_turn = True

    def __call__(self, request):
        self.check(request)
        self.agent.seen = request
        self.at_users_turn = False
        parts = [Think()]
        if self.retrieves and request.hashes:
            parts.append(Call(RETRIEVE, {"hash": request.hashes[len(request.hashes) // 2]}))
            alone = self.retrieves == "alone"
            self.retrieves = ""
            if alone:
                return Reply(*parts)
        self.agent.called += (bool(self.calls),)
        return Reply(*parts, self.calls.pop(0)) if self.calls else Reply(*parts, "Done.")

    def check(self, request):
        answers = [entry.text for entry in request.of("result") if not MARKER.search(entry.text)]
        assert set(answers) <= {output for _, output in STEPS.values()}
        for place, text in enumerate(request.results):
            for number in re.findall(r"same as [^>]*?(\d)\.py", text):
                assert any(f"def step_{number}_0(" in earlier for earlier in request.results[:place])
        seen = self.agent.seen
        if seen is None or extends(request, seen):
            return
        assert self.at_users_turn
        assert len(stubs(request)) > len(stubs(seen))
        recent = sum(self.agent.called[-12:])
        assert request.results[-recent:] == seen.results[-recent:]
        for kind in ("user", "text", "call"):
            assert request.of(kind)[: len(seen.of(kind))] == seen.of(kind)
        for old, new in zip(seen.results, request.results, strict=True):
            assert new == old or new.startswith(STUB)


@settings(max_examples=settings().max_examples // 3)
@given(st.sampled_from(FORMATS), st.lists(turns, min_size=3, max_size=4))
def test_the_history_only_grows_between_folds_and_needs_no_memory(wire, script):
    provider = lenient_provider()
    with tempfile.TemporaryDirectory() as home:
        send = Direct(wire, provider, Path(home), cache_minutes=5)
        agents = [agent_for(wire, send)]
        agents[0].seen = None
        agents[0].called = ()  # for each reply, whether it had a call
        earlier = agents[0].fork()
        for number, turn in enumerate(script):
            match turn["before"]:
                case "pause":
                    provider.skipped += LONG_PAUSE
                case "fork":
                    agents.append(agents[-1].fork())
                case "switch":
                    agents.insert(0, agents.pop())
                case "rewind":
                    agents[-1] = earlier
                case "restart":
                    send.restart()
            agent = agents[-1]
            earlier = agent.fork()
            provider.model = Model(agent, turn)
            reply = agent.ask(f"Go on with part {number}.")
            while reply.calls:
                call = reply.calls[0]
                reply = agent.answer(
                    next(out for step, out in STEPS.values() if str(*step.arguments.values()) in call.text)
                )

            twin = agent.fork()
            twin.history.pop()
            while wire.entries(twin.history[-1]) and next(iter(wire.entries(twin.history[-1]))).from_model:
                twin.history.pop()
            new_instance = Engine(send.engine.config, Path(home))
            again = [send.converse(twin.request(), wire.url(False), engine) for engine in (send.engine, new_instance)]
            assert jsontext.encode(again[0].request) == jsontext.encode(again[1].request)
