"""Retrieval of a stored original: whole, by query and by lines."""

from functools import partial

from bench import scaling
from bench.samples import sample
from headroom import Headroom

_QUERIES = {"log": "ERROR cache shard", "JSON": "failed orders in Osaka", "source": "raise ValueError encoding"}


def run(_folder):
    cases = {}
    for kind, query in _QUERIES.items():
        for way, arguments in {"whole": {}, "query": {"query": query}, "lines": {"lines": "40-80"}}.items():
            cases[f"{way}: {kind}"] = partial(_retrieve, kind, arguments)
    scaling.compare("Retrieval", cases)


def _retrieve(kind, arguments, size, seed):
    headroom = Headroom()
    hash_ = headroom.engine.originals.put(sample(kind, size, seed))
    return lambda: len(headroom.retrieve(hash_, **arguments))
