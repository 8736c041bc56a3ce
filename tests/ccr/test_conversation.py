"""Random conversations through the ledger and the retrieval loop, in one process, against the strict provider."""

import itertools
import json
import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from headroom.ccr.engine import Caller
from headroom.providers import sse
from tests.ccr.direct import Direct
from tests.rig import (
    FORMATS,
    RETRIEVE,
    Agent,
    Call,
    Provider,
    Reply,
    Retrieve,
    Think,
    job_log,
    shell,
)

CODE = "".join(f"{n + 1}\tweight_{n} = scale.read(pallet, {n * 7}) - tare_of_crate_{n}\n" for n in range(60))
OUTPUTS = ("ok", job_log(120, seed=1), job_log(120, seed=2), CODE, CODE.replace("tare_of_crate_30", "nothing"))


turns = st.fixed_dictionaries(
    {
        "thinks": st.booleans(),
        "rounds": st.lists(st.tuples(st.booleans(), st.integers(1, 2)), max_size=2),  # whether it speaks; retrievals
        "calls": st.lists(st.sampled_from(["shell", "read", "retrieve"]), max_size=3),
        "outputs": st.lists(st.sampled_from(OUTPUTS), min_size=3, max_size=3),
        "before": st.sampled_from(["", "", "", "fork", "switch", "edit", "balanced", "lossless", "aggressive"]),
    }
)


def replies(turn, number, ids):
    def retrieve():
        return Retrieve(hash="0" * 16, query=str(number), id=next(ids)) if number % 3 == 0 else FirstMarker(next(ids))

    def call(kind):
        if kind == "read":
            return Call("Read", {"file_path": "/src/weights.py", "offset": number}, next(ids))
        return retrieve() if kind == "retrieve" else shell(f"./jobs {number}", next(ids))

    thought = [Think()] * turn["thinks"]
    for speaks, count in turn["rounds"]:
        yield Reply(*thought, *[f"Looking, {number}. "] * speaks, *(retrieve() for _ in range(count)))
    calls = turn["calls"] if set(turn["calls"]) != {"retrieve"} else []
    yield Reply(*thought, f"Größe 雪 {number}.", *map(call, calls))


class FirstMarker(Retrieve):
    def __init__(self, id):
        super().__init__(marker=0, id=id)

    def call(self, hashes):
        return super().call(hashes or ["f" * 16])


def clear_a_result(history):
    """As a client does to make room."""
    text = json.dumps(history)
    held = next((json.dumps(output) for output in reversed(OUTPUTS[1:]) if json.dumps(output) in text), "\0")
    return json.loads(text.replace(held, '"[cleared]"', 1))


@given(st.sampled_from(FORMATS), st.booleans(), st.booleans(), st.lists(turns, min_size=2, max_size=8))
def test_the_history_only_grows_and_every_marker_redeems(wire, stream, counted_ids, script):
    provider = Provider()
    provider.bound = not any(turn["before"] == "edit" for turn in script)  # the provider would blame the client
    with tempfile.TemporaryDirectory() as home:
        send = Direct(wire, provider, Path(home))
        agents = [Agent(wire, send, stream)]
        agents[0].seen = []  # by the provider, when it last answered this agent
        for number, turn in enumerate(script):
            match turn["before"]:
                case "fork":
                    agents.append(agents[-1].fork())
                case "switch":
                    agents.insert(0, agents.pop())
                case "edit":
                    agents[-1].history, agents[-1].seen = clear_a_result(agents[-1].history), []
                case "balanced" | "lossless" | "aggressive" as profile:
                    send.restart(profile)
            agent, first = agents[-1], len(provider.requests)
            ids = (f"call_{n}" for n in itertools.count()) if counted_ids else itertools.repeat(None)
            provider.script(*replies(turn, number, ids))
            calls = agent.turn.calls if agent.turn else []
            reply = agent.answer(*turn["outputs"][: len(calls)]) if calls else agent.ask("Go on.")

            assert RETRIEVE.encode() not in send.sent
            assert reply.text.endswith(f"Größe 雪 {number}.")
            for request in provider.requests[first:]:
                assert request.entries[: len(agent.seen)] == agent.seen
                agent.seen = request.entries + request.reply
            for hash_ in provider.last.hashes:
                assert send.engine.original(Caller(), hash_) in OUTPUTS


@given(st.sampled_from(FORMATS), st.booleans(), st.lists(st.integers(0, 4000), max_size=30))
def test_a_spliced_stream_is_the_same_for_every_split(wire, crlf, cuts):
    def split(data):
        return [data[start:end] for start, end in itertools.pairwise([0, *sorted(cuts), len(data) + 4000])]

    def outcome(cut):
        provider = Provider()
        provider.script(
            Reply("Größe 雪, ", Retrieve(hash="0" * 16, id="call_1"), crlf=crlf),
            Reply("\u2028und 🙂", Retrieve(hash="1" * 16, id="call_2"), shell("ls", "call_3"), crlf=crlf),
        )
        with tempfile.TemporaryDirectory() as home:
            send = Direct(wire, provider, Path(home), cut)
            turn = Agent(wire, send, stream=True).ask("Go.")
        return turn.entries, turn.usage, len(sse.Parser().feed(send.sent))

    entries, *rest = outcome(split)
    assert (entries, *rest) == outcome(lambda data: [data])
    assert "".join(entry.text for entry in entries if entry.kind == "text") == "Größe 雪, \u2028und 🙂"
