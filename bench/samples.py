"""Seeded tool outputs. Each kind is an endless supply of pieces, of which `sample` takes enough."""

import base64
import difflib
import functools
import itertools
import json
import random
import textwrap
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from bench.corpus import PARAGRAPHS, WORDS, definitions, files

_CITIES = ("Lisbon", "Zürich", "Osaka", "São Paulo", "Nairobi", "Kraków", "Austin", "Pune")
_MESSAGES = (
    "GET /api/v2/{word}/{n} 200 {ms}ms request_id={id}",
    "POST /api/v2/{word} 201 {ms}ms request_id={id}",
    "cache miss for key {word}:{n}",
    "flushed {n} rows to shard {ms} in {ms}ms",
    "connection from 10.2.{ms}.7:{n} accepted",
    "scheduled task {word} as {id}",
)


def _words(rng, count, between=" "):
    return between.join(rng.choices(WORDS, k=count))


def _moments(rng):
    moment = datetime(2026, 3, 1)
    while True:
        moment += timedelta(milliseconds=rng.randrange(1, 900))
        yield moment.isoformat(timespec="milliseconds")


def _log(rng):
    services = rng.sample(WORDS, 8)
    for moment in _moments(rng):
        values = {"word": rng.choice(services), "n": rng.randrange(60_000), "ms": rng.randrange(250)}
        level, message = "INFO", rng.choice(_MESSAGES).format(**values, id=rng.randbytes(6).hex())
        if (luck := rng.random()) < 0.02:
            level, message = ("ERROR" if luck < 0.004 else "WARN"), _words(rng, 7)
        yield f"{moment}Z {level:5} [{rng.choice(services)}] {message}"


def _tests(rng):
    while True:
        module = f"tests/{_words(rng, 1)}/test_{_words(rng, 1)}.py"
        for _ in range(rng.randrange(3, 40)):
            verdict = rng.choices(("PASSED", "SKIPPED (needs a GPU)", "FAILED"), (97, 2, 1))[0]
            yield f"{module}::test_{_words(rng, 3, '_')} {verdict}"


def _coloured(rng):
    for line in _log(rng):
        moment, level, rest = line.split(maxsplit=2)
        yield f"\x1b[2m{moment}\x1b[0m \x1b[32m{level}\x1b[0m {rest}"
        if rng.random() < 0.03:
            yield "\r".join(f"Downloading [{'#' * n:20}] {5 * n}%" for n in range(21))


def _diff(rng):
    while True:
        path, lines = rng.choice(files())
        old = lines[(start := rng.randrange(len(lines) - 60)) : start + 60]
        if rng.random() < 0.15:
            path, old = f"{_words(rng, 1)}/yarn.lock", [f"  integrity sha1-{rng.randbytes(20).hex()}" for _ in old]
        new = [f"{line}  # {_words(rng, 2)}" if n == 30 or rng.random() < 0.06 else line for n, line in enumerate(old)]
        hunks = difflib.unified_diff(old, new, f"a/{path}", f"b/{path}", lineterm="")
        yield "\n".join([f"diff --git a/{path} b/{path}", f"index {rng.randbytes(4).hex()}..0e1f2a3b 100644", *hunks])


def _hits(rng):
    while True:
        path, lines = rng.choice(files())
        folder = _words(rng, 1)
        yield from (f"{folder}/{path}:{n}:{line}" for n, line in enumerate(lines, 1) if "raise " in line)


def _warnings(rng):
    while True:
        path, lines = rng.choice(files())
        for n in sorted(rng.sample(range(len(lines)), 12)):
            message = rng.choice(("line too long", "missing return type", f"unused name '{_words(rng, 1)}'"))
            yield f"{path}:{n + 1}:{rng.randrange(1, 40)}: warning: {message}\n{n + 1:5} | {lines[n]}\n      |  ^"


def _paths(rng):
    while True:
        top = rng.choice(("src", "src", "docs", "node_modules", "data"))
        folder = f"./{top}/{_words(rng, rng.randrange(1, 4), '/')}"
        for n in range(rng.randrange(2, 120 if top in ("data", "node_modules") else 20)):
            name = f"part-{n:05}.parquet" if top == "data" else _words(rng, 2, "_") + rng.choice((".ts", ".js", ".md"))
            yield f"{folder}/{name}"


def _records(rng):
    for number, moment in enumerate(_moments(rng), rng.randrange(10**6)):
        yield {
            "id": number,
            "created": moment,
            "customer": f"{_words(rng, 2, '.')}@example.com",
            "city": rng.choice(_CITIES),
            "status": rng.choices(("shipped", "packed", "returned", "failed"), (80, 17, 2.5, 0.5))[0],
            "total": round(rng.lognormvariate(4, 0.8), 2),
            "note": _words(rng, rng.randrange(2, 9)) if rng.random() < 0.2 else "",
        }


def _json(rng, indent=None):
    for record in _records(rng):
        items = [{"sku": rng.randbytes(4).hex(), "count": rng.randrange(1, 5)} for _ in range(rng.randrange(1, 3))]
        yield json.dumps(record | {"items": items}, indent=indent, ensure_ascii=False)


def _rows(spell):
    return lambda rng: map(spell, _records(rng))


def _html(rng):
    while True:
        links = "".join(f'<li class="nav-item"><a href="/{word}">{word}</a></li>' for word in rng.sample(WORDS, 3))
        yield f'<section class="card p-4"><h2>{_words(rng, 3)}</h2><p>{rng.choice(PARAGRAPHS)}</p><ul>{links}</ul>'
        yield f'<script>track("{rng.randbytes(12).hex()}")</script></section>'


def _blobs(rng):
    while True:
        yield f"attachment {_words(rng, 1)}.png: {base64.b64encode(rng.randbytes(rng.randrange(900, 3000))).decode()}"


def _prose(rng):
    while True:
        yield textwrap.fill(rng.choice(PARAGRAPHS), 100)


def _source(rng):
    while True:
        yield from rng.sample(definitions(), len(definitions()))


class Kind(NamedTuple):
    command: str
    pieces: Callable
    between: str = "\n"
    frame: str = "{}\n"


_CSV = _rows(lambda record: ",".join(map(str, record.values())))
_YAML = _rows(lambda record: "- " + "\n  ".join(f"{name}: {value!r}" for name, value in record.items()))
_XML = _rows(lambda record: f"<order>{''.join(f'<{name}>{value}</{name}>' for name, value in record.items())}</order>")
KINDS = {
    "log": Kind("docker compose logs", _log),
    "test run": Kind("pytest -v", _tests),
    "coloured log": Kind("npm run build", _coloured),
    "diff": Kind("git diff", _diff),
    "search hits": Kind("grep -rn 'raise ' .", _hits),
    "warnings": Kind("make lint", _warnings),
    "paths": Kind("find . -type f", _paths),
    "JSON": Kind("shop orders --json", functools.partial(_json, indent=2), ",\n", "[{}]\n"),
    "JSON on one line": Kind("shop orders --json", _json, ",", "[{}]"),
    "JSON Lines": Kind("shop orders --jsonl", _json),
    "CSV": Kind("shop orders --csv", _CSV, frame="id,created,customer,city,status,total,note\n{}\n"),
    "YAML": Kind("shop orders --yaml", _YAML, frame="orders:\n{}\n"),
    "XML": Kind("shop orders --xml", _XML, frame='<?xml version="1.0"?>\n<orders>\n{}\n</orders>\n'),
    "HTML": Kind("curl https://example.com/", _html, frame="<!DOCTYPE html>\n<html><body>\n{}\n</body></html>\n"),
    "base64": Kind("mail dump", _blobs),
    "prose": Kind("handbook print", _prose, "\n\n"),
    "source": Kind("cat app.py", _source, "\n\n\n"),
}


@functools.lru_cache(maxsize=32)
def sample(name, size, seed=0):
    """About `size` characters of one kind, ending on a whole piece."""
    kind, length = KINDS[name], 0

    def fits(piece):
        nonlocal length
        length += len(piece) + len(kind.between)
        return length - len(piece) // 2 < size

    return kind.frame.format(kind.between.join(itertools.takewhile(fits, kind.pieces(random.Random(f"{name}{seed}")))))


def numbered(text, first=1):
    """As a client's read tool shows a file."""
    return "".join(f"{number:6}\t{line}\n" for number, line in enumerate(text.splitlines(), first))
