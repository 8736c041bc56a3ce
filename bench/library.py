"""`headroom.compress`, with its store."""

import json
from functools import partial

import headroom
from bench import scaling
from bench.samples import sample
from bench.sessions import Session
from tests.rig import ANTHROPIC


def run(_folder):
    cases = {f"text: {kind}": partial(_text, kind) for kind in ("log", "JSON")}
    scaling.compare("Library", cases | {"messages: all new": _new, "messages: seen before": _seen})


def _text(kind, size, seed):
    text = sample(kind, size, seed)
    return lambda: len(headroom.compress(text)[0])


def _new(size, seed):
    messages = Session(ANTHROPIC, seed, size).history
    return lambda: len(json.dumps(headroom.compress(messages)[0]))


def _seen(size, _seed):
    call = _new(size, 0)
    call()
    return call
