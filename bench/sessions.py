"""Seeded agent conversations in any wire format."""

import json
import random

from bench.corpus import PARAGRAPHS, files
from bench.samples import KINDS, numbered, sample
from tests.rig.formats.base import TOOLS, Usage
from tests.rig.provider import read_entries
from tests.rig.script import Call, Say, Think

REQUEST = "Find out why orders from Osaka fail, and fix it."
USAGE = Usage(50_000, 48_000, 2_000, 200)
_SHARES = {"source": 57, "search hits": 12, "test run": 8, "log": 8, "diff": 7, "paths": 4, "JSON": 4}


def reply_parts(label, tool, arguments, signed):
    """The model's turn. The same arguments give the same turn, so a history can be written before it is sent."""
    rng = random.Random(label)
    thought = [Think(rng.choice(PARAGRAPHS), rng.randbytes(240).hex())] if signed else []
    return [*thought, Say(rng.choice(PARAGRAPHS)), Call(tool, arguments, f"call_{label}")]


class Session:
    """Starts with about `size` bytes of history, which ends in a result. New results have 5 to 10 KB."""

    def __init__(self, wire, seed, size=0):
        self.wire, self._seed, self._rng = wire, seed, random.Random(seed)
        self.history = [wire.user(f"{REQUEST} This is ticket {seed}.")]
        length = 0
        while length < size:
            before = len(self.history)
            self.advance(signed=False)  # Headroom adopts no conversation that holds signed reasoning
            length += len(json.dumps(self.history[before:]))

    def body(self):
        return json.dumps(self.wire.request(self.history, tuple(TOOLS), True), ensure_ascii=False).encode()

    def advance(self, work=None, signed=True):
        """Add a turn of the model, and its result. Returns the arguments of `reply_parts` for that turn."""
        tool, arguments, output = work or self._work()
        reply = (f"{self._seed}_{len(self.history)}", tool, arguments, signed)
        items = self.wire.turn(self.wire.whole(reply[0], reply_parts(*reply), USAGE, {}))
        call = next(entry for entry in read_entries(self.wire, items) if entry.kind == "call")
        self.history += [*items, *self.wire.results([(call, output)])]
        return reply

    def exchanges(self, count):
        """Requests, each with the reply that the next one continues."""
        return [(self.body(), self.advance()) for _ in range(count)]

    def _work(self):
        [kind] = self._rng.choices(list(_SHARES), list(_SHARES.values()))
        size = self._rng.randrange(5_000, 10_000)
        if kind != "source":
            return "Bash", {"command": KINDS[kind].command}, sample(kind, size, self._rng.random())
        path, lines = self._rng.choice(files())
        start = self._rng.randrange(len(lines) - 200)
        text = numbered("\n".join(lines[start : start + 400]), start + 1)[:size].rpartition("\n")[0]
        return "Read", {"file_path": f"/repo/{path}", "offset": start + 1, "limit": text.count("\n") + 1}, text
