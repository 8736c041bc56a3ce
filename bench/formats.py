"""Each wire format without a network: one more turn on a long history, and the splice of a long stream."""

import json
from functools import partial

from bench import scaling
from bench.sessions import USAGE, Session
from headroom import jsontext, providers
from headroom.ccr.conversation import Conversation
from headroom.ccr.engine import Caller, Engine
from headroom.config import HeadroomConfig
from headroom.providers import sse
from tests.rig import FORMATS
from tests.rig.formats.base import encode_event
from tests.rig.script import Say

_CHUNK = 1_400  # bytes, about one packet


def run(_folder):
    engine = Engine(HeadroomConfig())
    scaling.compare(
        "Wire formats: rewriting a history that has been seen before",
        {wire.name: partial(_history, engine, wire) for wire in FORMATS},
        (20_000, 200_000, 2_000_000),
    )
    scaling.compare("Wire formats: splicing a stream", {wire.name: partial(_stream, engine, wire) for wire in FORMATS})


def _rewrite(engine, wire, body):
    ours = providers.endpoint_of(wire.url(True)).wire
    conversation = Conversation(engine, Caller(), ours, jsontext.loads(body))
    assert not conversation.alone, conversation.alone
    conversation.rewrite()
    return conversation


def _history(engine, wire, size, _seed):
    body = Session(wire, 0, size).body()
    _rewrite(engine, wire, body)
    return lambda: len(jsontext.encode(_rewrite(engine, wire, body).request))


def _stream(engine, wire, size, seed):
    body = Session(wire, seed).body()
    conversation = _rewrite(engine, wire, body)
    events = list(wire.events(wire.whole(str(seed), [Say("word word ")], USAGE, {}), json.loads(body)))
    pieces = [encode_event(name, data) for _, name, data in events]
    delta = next(n for n, (phase, _, _) in enumerate(events) if phase == "text")
    pieces[delta] *= (size - sum(map(len, pieces))) // len(pieces[delta])
    stream = b"".join(pieces)

    def splice():
        rounds, parser, sent = conversation.start_rounds(), sse.Parser(), 0
        for start in range(0, len(stream), _CHUNK):
            for event in parser.feed(stream[start : start + _CHUNK]):
                sent += sum(map(len, rounds.splice.feed(event)))
        sent += sum(map(len, rounds.splice.end_round()))
        conversation.settle(rounds)
        return sent + sum(map(len, rounds.splice.close()))

    return splice
