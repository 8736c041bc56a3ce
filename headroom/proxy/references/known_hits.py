"""References for search hits that stand, under the same numbers, in a file that the model has read."""

import re
from collections.abc import Iterator
from itertools import groupby

from headroom import tokens
from headroom.proxy.references import Reference
from headroom.proxy.references.sources import Text, Visible
from headroom.transforms.compression_summary import reference

_FEWEST_HITS, _MOST_HITS = 2, 60
_LEAST_GAIN = 10  # tokens
_HIT = re.compile(r"([1-9][0-9]{0,7}):(.*)")


def find(text: Text, visible: Visible) -> Iterator[Reference]:
    rows = text.rows
    hits = {
        (int(hit[1]), hash(hit[2])): row
        for row, line in enumerate(rows.lines)
        if not rows.numbers[row] and (hit := _HIT.fullmatch(line))
    }
    hashes = {hash_ for _, hash_ in hits}
    for source in visible.sources:
        if not source.file or hashes.isdisjoint(source.hashes) or (source.escaped and not text.escaped):
            continue
        if 1 in source.referred and not visible.can_follow(source):
            continue
        shown = sorted((hits[hit], hit) for hit in hits.keys() & zip(source.numbers, source.hashes, strict=True))
        for _, pairs in groupby(enumerate(shown), key=lambda pair: pair[1][0] - pair[0]):
            run = dict(pair for _, pair in pairs)
            if not _FEWEST_HITS <= len(run) <= _MOST_HITS:
                continue
            name = visible.name(source, visible.numbers_clash(source, run.values()))
            mark = reference(f"hits at L{','.join(str(number) for number, _ in run.values())}", f"in {name}")
            if name and tokens.count("\n".join(rows.lines[row] for row in run)) - tokens.count(mark) >= _LEAST_GAIN:
                places = [source.numbers.index(number) for number, _ in run.values()]
                yield Reference(min(run), max(run) + 1, mark, *visible.chain(source, min(places), max(places) + 1))
                for taken in run.values():
                    del hits[taken]
