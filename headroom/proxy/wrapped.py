"""Keeps a rewrite from moving text into or out of a wrapper."""

from dataclasses import replace
from itertools import groupby

from headroom.proxy.chain import Chain, Job, Rewrite
from headroom.text import wrappers


def run(chain: Chain, job: Job) -> list[Rewrite]:
    """`Chain.run`, but where the text has wrappers, on each stretch between their edges by itself."""
    done = chain.run(job)
    if not done or any(map(is_requested, done)):
        return done
    edges = wrappers.edges(job.body)
    if not edges:
        return done
    done = []
    pieces: list[str] = []
    for is_edge, lines in groupby(enumerate(job.body.split("\n")), key=lambda line: line[0] in edges):
        piece = "\n".join(text for _, text in lines)
        if not is_edge and (rewrites := chain.run(replace(job, body=piece))):
            piece = rewrites[-1].text
            done += rewrites
        pieces.append(piece)
    view = "\n".join(pieces)
    return [replace(rewrite, text=view) for rewrite in done]


def has_edges(text: str) -> bool:
    return bool(wrappers.edges(text))


def is_requested(rewrite: Rewrite) -> bool:
    """Whether the user asked for it, by adding an interceptor or turning outlines on."""
    return bool(rewrite.disclosed) or not rewrite.built_in
