"""The stand-in's prompt cache. Anthropic writes entries at breakpoints; the others cache every prefix."""

import hashlib
import itertools
import json

from tests.rig.formats import ANTHROPIC
from tests.rig.formats.base import Usage
from tests.rig.script import RETRIEVE

_LOOKBACK = 20  # blocks that Anthropic searches for an entry, back from a breakpoint
_LIFETIMES = {"5m": 300, "1h": 3600}
_UNMARKED_LIFETIME = 1800


class Cache:
    def __init__(self):
        self._entries = {}  # a prefix's digest: when it was last used, and how long it lasts from then
        self.counts_deferred_tools = False  # True is a provider whose prefix a deferred tool does change

    def clear(self):
        self._entries.clear()

    def charge(self, wire, request, now):
        """Read and write the cache for a request, and return its usage, less the output."""
        counted_tools = request.deferred if self.counts_deferred_tools else []
        digests = _digests(request, counted_tools)
        sizes = [0, *itertools.accumulate(entry.tokens for entry in request.entries)]
        if wire is ANTHROPIC:
            marks = _marks(request)
            lifetimes = {index: _LIFETIMES[mark.get("ttl", "5m")] for index, mark in marks.items()}
            searched = [index for mark in marks for index in range(max(mark - _LOOKBACK, 0), mark + 1)]
            for index in [] if counted_tools else _shared(request.entries, marks):
                self._entries[digests[index]] = now, lifetimes[index]
        else:
            lifetimes = dict.fromkeys(range(len(digests)), _UNMARKED_LIFETIME)
            searched = list(lifetimes)

        hit = max((index for index in searched if self._holds(digests[index], now)), default=-1)
        if hit >= 0:
            self._entries[digests[hit]] = now, self._entries[digests[hit]][1]
        for index, lifetime in lifetimes.items():
            self._entries[digests[index]] = now, lifetime

        usage = Usage(prompt=sizes[-1], cache_read=sizes[hit + 1])
        if wire is ANTHROPIC and lifetimes:
            usage.cache_write = sizes[max(lifetimes) + 1] - usage.cache_read
            last_long = max((index for index, lifetime in lifetimes.items() if lifetime == 3600), default=-1)
            usage.written_for_an_hour = max(sizes[last_long + 1] - usage.cache_read, 0)
        return usage

    def _holds(self, digest, now):
        used, lifetime = self._entries.get(digest, (None, 0))
        return used is not None and now - used <= lifetime


def _marks(request):
    marks = {index: entry.mark for index, entry in enumerate(request.entries) if entry.mark}
    if automatic := request.body.get("cache_control"):
        marks[len(request.entries) - 1] = automatic
    return marks


def _shared(entries, marks):
    """The breakpoints that other users of the same client keep warm. Those users do not run Headroom."""
    for index, mark in marks.items():
        if mark.get("scope") == "global" and not any(entry.name == RETRIEVE for entry in entries[: index + 1]):
            yield index


def _digests(request, counted_tools):
    """One for each prefix. Each model has a cache of its own, and some parameters count as part of the messages."""
    body = request.body
    parameters = [body.get("thinking"), body.get("tool_choice"), body.get("output_config", {}).get("effort")]
    salt = json.dumps(parameters, sort_keys=True).encode()
    digest = str([body.get("model"), *counted_tools]).encode()
    digests = []
    for entry in request.entries:
        in_messages = entry.kind not in ("tool", "system")
        digest = hashlib.sha256(digest + entry.identity + (salt if in_messages else b"")).digest()
        digests.append(digest)
    return digests
