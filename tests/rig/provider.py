"""A strict, scripted provider for all four formats. It has no I/O: `Provider.answer` maps a request to a response."""

import collections
import dataclasses
import gzip
import hashlib
import io
import itertools
import json
import re
import time
import uuid
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from tests.rig.cache import Cache
from tests.rig.formats import FORMATS, GEMINI, RESPONSES
from tests.rig.formats.base import Entry, Rejected, Usage, canonical_arguments, encode_event, require
from tests.rig.script import MARKER, RETRIEVE, Call, Reply, Retrieve, Think

try:
    from compression import zstd
except ImportError:  # before Python 3.14, where mitmproxy brings the backport
    from backports import zstd

_DECODERS = {"identity": lambda file: file, "gzip": gzip.open, "zstd": zstd.open}
# {"tool_name": "WebFetch", "type": "tool_reference"}
_FOUND_TOOL = re.compile(r'"tool_name": "([^"]+)", "type": "tool_reference"')
_MAX_BODY = 32 * 2**20
_SIDE_PATHS = re.compile(r"(count_tokens|input_tokens|countTokens|/compact|count-tokens:rawPredict)$")


@dataclass
class Request:
    """What the provider received, and what it made of it."""

    url: str
    raw: bytes = field(repr=False)
    headers: dict = field(default_factory=dict, repr=False)
    http_version: str = "1.1"
    body: dict | None = field(default=None, repr=False)
    entries: list = field(default_factory=list, repr=False)  # the model's whole context, server-held history included
    reply: list = field(default_factory=list, repr=False)  # the entries of the model's answer
    usage: Usage | None = None
    rejection: str = ""
    at: float = 0.0  # on the provider's clock

    def of(self, kind):
        return [entry for entry in self.entries if entry.kind == kind]

    @property
    def tools(self):
        """Those that the model can call."""
        loaded = [entry.name for entry in self.of("tool")]
        searched = [name for text in self.results for name in _FOUND_TOOL.findall(text)] if self.deferred else []
        return loaded + [name for name in self.deferred if name in searched and name not in loaded]

    @property
    def deferred(self):
        """The tools declared with `defer_loading`, whether or not the history has offered them since."""
        return [tool["name"] for tool in (self.body or {}).get("tools", []) if tool.get("defer_loading")]

    @property
    def is_refresh(self):
        return self.body is not None and self.body.get("max_tokens") == 0

    @property
    def results(self):
        return [entry.text for entry in self.of("result")]

    @property
    def hashes(self):
        """The marker of each tool result that has one."""
        return [match[1] for text in self.results if (match := MARKER.search(text))]


@dataclass
class Response:
    status: int
    headers: dict
    pieces: list  # of (phase, bytes): one for each event, or one for a body that is not streamed
    reply: Reply = field(default_factory=Reply)
    error_event: bytes = b""

    @property
    def content(self):
        return b"".join(piece for _, piece in self.pieces)


class Provider:
    """Answers from `script`, or from `model` when that has run out, and records each request.

    `refuses` names what gets a 400, though a real provider is meant to take it:

    - "edit", the default: any change to what stood before a call or a signature, so also a fold. Without it the real
      rules hold. Anthropic and Responses then take an edit once all later reasoning is gone, if the calls that are
      being answered still have theirs. The others take any edit, and want all their reasoning back.
    - "deferred tool": Headroom's tool with `defer_loading`.
    - "late tool": a `tool_addition` that offers Headroom's tool.
    - "hidden round": a history with a call to Headroom's tool.
    - "refresh": `max_tokens: 0`.
    """

    def __init__(self, model=None):
        self.model = model  # a function from a Request to a Reply
        self.bound = True  # whether a call or signature that returns after another history is refused
        self.refuses = {"edit"}
        self.refresh_reply = Reply()  # a refresh takes nothing from the script
        self.cache = Cache()
        self.skipped = 0.0  # seconds by which its clock is ahead: see `pass_time`
        self.requests = []
        self._replies = collections.deque()
        self._issued = {}  # id: the digest of the context before it, and the signature before it
        self._reasoned = set()  # the names of the steps that came with reasoning
        self._stored = {}  # response id: its history

    def script(self, *replies):
        """Queue replies. Each is a Reply, a list of parts, or a single part."""
        for reply in replies:
            parts = reply if isinstance(reply, list) else [reply]
            self._replies.append(reply if isinstance(reply, Reply) else Reply(*parts))

    def clear_script(self):
        self._replies.clear()

    @property
    def last(self):
        return self.requests[-1]

    def now(self):
        return time.time() + self.skipped

    @property
    def refreshes(self):
        return [request for request in self.requests if request.is_refresh]

    @property
    def edits(self):
        """Where a request changed what the one before it held: (its index, the entry before, the entry now)."""
        read = [(index, request.entries) for index, request in enumerate(self.requests) if request.entries]
        changes = (
            next(((index, old, new) for old, new in zip(before, after, strict=False) if old != new), None)
            for (_, before), (index, after) in itertools.pairwise(read)
        )
        return [change for change in changes if change]

    def answer(self, request):
        self.requests.append(request)
        request.at = self.now()
        path = urlsplit(request.url).path
        wire = next((wire for wire in FORMATS if wire.paths.search(path)), None)
        if path.startswith("/api/claude_code/"):  # it would wait five seconds at each start for a valid policy
            return _plain(404, {"path": path})
        if wire is None:
            return _plain(200, {"path": path})
        try:
            history = self._read(wire, path, request)
            if _SIDE_PATHS.search(path):
                return _plain(200, wire.count(sum(entry.tokens for entry in request.entries)))
            reply = self._next_reply(request)
            if reply.status != 200:
                return _plain(reply.status, wire.error(reply.status, f"scripted {reply.status}"), reply)
            whole = self._generate(wire, request, history, reply)
        except (Rejected, LookupError, ValueError, TypeError, AttributeError, OSError, RecursionError) as error:
            request.rejection = str(error) if isinstance(error, Rejected) else repr(error)
            return _plain(400, wire.error(400, request.rejection))
        return _deliver(wire, path, request.body, whole, reply)

    def _next_reply(self, request):
        if request.is_refresh:
            return self.refresh_reply
        require(self._replies or self.model, "the script has no reply left")
        return self._replies.popleft() if self._replies else self.model(request)

    def _read(self, wire, path, request):
        decoder = _DECODERS[request.headers.get("content-encoding", "identity")]
        body = json.loads(decoder(io.BytesIO(request.raw)).read(_MAX_BODY))
        body = request.body = body["request"] if _is_wrapped(path) else body.get("generateContentRequest", body)
        items = body[wire.history]
        if wire is RESPONSES:
            previous = body.get("previous_response_id")
            require(not previous or previous in self._stored, "previous_response_not_found")
            items = self._stored.get(previous, []) + ([wire.user(items)] if isinstance(items, str) else items)
        request.entries = [*wire.preamble(body), *read_entries(wire, items)]
        wire.load_tools(request)
        self._check_switches(request)
        require(len(set(request.tools)) == len(request.tools), "tool names must be unique")
        retrieved = any(entry.name == RETRIEVE for entry in request.of("call"))
        require(RETRIEVE in request.tools or not retrieved, f"the history calls {RETRIEVE}, which is not declared")
        _check_pairs(wire, request.entries)
        wire.check(body, request.entries)
        if self.bound:
            self._check_bindings(wire, request.entries)
        return items

    def _check_switches(self, request):
        used = {
            "deferred tool": RETRIEVE in request.deferred,
            "late tool": RETRIEVE in request.deferred and RETRIEVE in request.tools,
            "hidden round": any(entry.name == RETRIEVE for entry in request.of("call")),
            "refresh": request.is_refresh,
        }
        for name in self.refuses - {"edit"}:
            require(not used[name], f"this model does not take a {name}")

    def _check_bindings(self, wire, entries):
        strict = "edit" in self.refuses
        for entry, before, signature in _chain(entries):
            if not entry.from_model or entry.id not in self._issued:
                require(entry.kind != "reasoning", f"the signature {entry.id} is invalid")
            elif strict or (entry.kind == "reasoning" and wire.binds_reasoning):
                context, previous = self._issued[entry.id]
                require(context == before, f"the {entry.kind} {entry.id} is bound to a different conversation")
                gap = entry.kind == "reasoning" and signature not in (None, previous)
                require(not gap, f"the reasoning before {entry.id} is bound to a different conversation")

        steps = _steps(entries)
        if strict and not wire.reasoning_must_return:
            return
        if not strict and wire.binds_reasoning:
            steps = steps[-1:]  # only calls that are being answered need their reasoning
        for name, step in steps:
            calls = [entry.name for entry in step if entry.kind == "call"]
            if calls and name in self._reasoned:
                present = any(entry.kind == "reasoning" for entry in step)
                require(present, f"the call to {calls[0]} is missing its signature")

    def _generate(self, wire, request, history, reply):
        scripted = [part.call(request.hashes) if isinstance(part, Retrieve) else part for part in reply.parts]
        parts = [_identified(wire, part) for part in scripted]
        undeclared = {part.name for part in parts if isinstance(part, Call)} - set(request.tools)
        require(not undeclared, f"the script calls {undeclared}, which the request does not declare")
        request.usage = self.cache.charge(wire, request, request.at)
        request.usage.output = sum(_output_tokens(part) for part in parts)
        whole = wire.whole(uuid.uuid4().hex, parts, request.usage, request.body)
        if request.is_refresh:
            return whole
        turn = wire.turn(whole)
        request.reply = read_entries(wire, turn)
        given = {part.id for part in scripted if isinstance(part, Call)}  # a script's own ids may repeat
        for entry, before, signature in list(_chain(request.entries + request.reply))[len(request.entries) :]:
            if entry.id and entry.id not in given:
                self._issued[entry.id] = before, signature
        if request.reply:
            name, _ = _steps(request.entries + request.reply)[-1]
            if any(isinstance(part, Think) for part in parts):
                self._reasoned.add(name)
            else:
                self._reasoned.discard(name)
        if wire is RESPONSES and request.body.get("store", True):
            self._stored[whole["id"]] = history + turn
        return whole


def read_entries(wire, items):
    entries = []
    for number, item in enumerate(items):
        for entry in wire.entries(item):
            entry.message = number
            entries.append(entry)
    return entries


def _chain(entries):
    """Each entry, the digest of the context before it less any reasoning, and the last signature before it."""
    digest = b""
    signature = None
    for entry in entries:
        yield entry, digest, signature
        if entry.kind == "reasoning":
            signature = entry.id
        else:
            digest = hashlib.sha256(digest + entry.identity).digest()


def _steps(entries):
    """Each of the model's turns, with a name that no edit of the results or the tools changes."""
    digest = hashlib.sha256()
    steps = []
    for from_model, group in itertools.groupby(entries, lambda entry: entry.from_model):
        run = list(group)
        for entry in run:
            if entry.kind in ("user", "text", "call"):
                digest.update(entry.identity)
        if from_model:
            steps.append((digest.digest(), run))
    return steps


def _check_pairs(wire, entries):
    calls = []
    for from_model, group in itertools.groupby(entries, lambda entry: entry.from_model):
        run = list(group)
        if from_model:
            calls = [entry for entry in run if entry.kind == "call"]
            last = calls[-1].message if calls else 0
            require(wire is RESPONSES or all(call.message == last for call in calls), "a call has no result after it")
            continue
        results = [entry for entry in run if entry.kind == "result"]
        require(run[: len(results)] == results, "results must come straight after their calls")
        if wire.results_in_one_message:
            require(len({result.message for result in results}) <= 1, "results must stand in one message")
        asked, answered = ([entry.id or entry.name for entry in side] for side in (calls, results))
        arranged = list if wire is GEMINI else set if wire is RESPONSES else sorted
        require(arranged(asked) == arranged(answered), f"unpaired: calls {asked}, results {answered}")
        calls = []
    require(not calls, "unpaired: the history ends in a call")


def _output_tokens(part):
    """As many as the part takes up when it comes back."""
    text = canonical_arguments(part.arguments) if isinstance(part, Call) else part.text
    return Entry("text", text).tokens


def _identified(wire, part):
    if isinstance(part, Think):
        return dataclasses.replace(part, id=uuid.uuid4().hex)  # also valid as base64, which Gemini's SDK needs
    if isinstance(part, Call) and part.id is None:
        return dataclasses.replace(part, id="" if wire is GEMINI else f"call_{uuid.uuid4().hex[:24]}")
    return part


def _is_wrapped(path):
    """Google's Code Assist wraps each request and each reply."""
    return "/v1internal:" in path


def _plain(status, body, reply=None):
    reply = reply or Reply()
    headers = {"content-type": "application/json"} | reply.headers
    return Response(status, headers, [("", json.dumps(body).encode())], reply)


def _deliver(wire, path, body, whole, reply):
    def wrapped(data):
        return {"response": data, "traceId": "trace"} if _is_wrapped(path) else data

    if not wire.streams(path, body):
        return _plain(200, wrapped(whole), reply)
    newline = "\r\n" if reply.crlf else "\n"
    pieces = [(phase, encode_event(name, wrapped(data), newline)) for phase, name, data in wire.events(whole, body)]
    error = encode_event(*wire.error_event("scripted failure"), newline)
    return Response(200, {"content-type": "text/event-stream"} | reply.headers, pieces, reply, error)
