"""A reply of Anthropic Messages: its blocks, its usage, and the joining of its rounds."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from headroom import jsontext
from headroom.jsontext import Json
from headroom.providers import sse
from headroom.providers.base import Part, Wire, arguments_of
from headroom.providers.fields import (
    count_of,
    field_of,
    objects,
    tier_of,
)
from headroom.providers.splice import Screen, Splice
from headroom.usage import Usage

REASONING = ("thinking", "redacted_thinking")
_NATURAL_STOPS = (None, "tool_use", "end_turn")
_PAUSES = ("pause_turn", "server_timeout", "compaction")


def part_of(block: Json) -> Part:
    kind = block.get("type")
    if kind == "text":
        return Part("text", block, text=block.get("text") or "")
    if kind in REASONING:
        signature = block.get("signature") or block.get("data") or ""
        return Part("reasoning", block, signature, signed=bool(signature))
    if kind == "tool_use":
        return Part(
            "call",
            block,
            block.get("id") or "",
            name=block.get("name") or "",
            arguments=arguments_of(block.get("input", {})),
            for_program=field_of(block.get("caller"), "type") not in (None, "direct"),
        )
    return Part("other", block, block.get("id") or "", name=str(kind))


def _counts(usage: Json) -> Usage:
    return Usage(
        input=count_of(usage, "input_tokens"),
        cache_read=count_of(usage, "cache_read_input_tokens"),
        cache_write=count_of(usage, "cache_creation_input_tokens"),
        cache_write_1h=count_of(usage.get("cache_creation"), "ephemeral_1h_input_tokens"),
        output=count_of(usage, "output_tokens"),
    )


def usage_of(usage: Json) -> Usage:
    """The top-level counts are those of the model that answered. `iterations` also has what else was billed."""
    iterations = objects(usage.get("iterations"))
    fallback = next((each.get("model") for each in iterations if each.get("type") == "fallback_message"), None)
    extra = []
    for each in iterations:
        declined = fallback and each.get("type") == "message" and each.get("model") != fallback
        # A model that declines before its first word is not billed.
        if each.get("type") in ("compaction", "advisor_message") or (declined and count_of(each, "output_tokens")):
            extra.append(replace(_counts(each), model=str(each.get("model") or "")))
    return replace(
        _counts(usage),
        tier=tier_of(usage.get("service_tier")),
        speed=tier_of(usage.get("speed")),
        model=str(fallback or ""),
        extra=tuple(extra),
    )


def _turns_in(usage: Json) -> list[Json]:
    """The usage of each prompt that the model read, where the server ran several."""
    return [each for each in objects(usage.get("iterations")) if each.get("type") in ("message", "fallback_message")]


class _Block:
    """A content block that is arriving in pieces."""

    def __init__(self, start: Json) -> None:
        self._block = dict(start)
        self._pieces: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, delta: Json) -> None:
        for key, value in delta.items():
            if key == "citation":
                self._block["citations"] = [*(self._block.get("citations") or []), value]
            elif isinstance(value, str) and key not in ("type", "signature"):
                self._pieces[key].append(value)
            elif key != "type":
                self._block[key] = value

    def whole(self) -> Json:
        joined = {key: (self._block.get(key) or "") + "".join(pieces) for key, pieces in self._pieces.items()}
        if arguments := joined.pop("partial_json", ""):
            with contextlib.suppress(ValueError):  # cut short by the token limit
                joined["input"] = jsontext.loads(arguments)
        return self._block | joined


class AnthropicSplice(Splice):
    def __init__(self, wire: Wire, screen: Screen) -> None:
        super().__init__(wire, screen)
        self._container: Json | None = None  # the newest that any round named

    def _start_round(self) -> None:
        super()._start_round()
        self._open: dict[int, _Block] = {}
        self._closing: list[sse.Event] = []
        self._usage: Json = {}

    def feed(self, event: sse.Event) -> Iterable[bytes]:
        payload = event.json
        match payload.get("type"):
            case "message_start":
                return self._start(event)
            case "message_delta":
                self._note(payload.get("usage"), payload.get("delta"))
                self._closing.append(event)
                return []
            case "message_stop":
                self.round.finished = True
                self._closing.append(event)
                return []
            case "error":
                self.round.failed = True
            case _ if isinstance(payload.get("index"), int):
                return self._block_event(payload["index"], event)
        return [event.raw]

    def _start(self, event: sse.Event) -> list[bytes]:
        message = event.json["message"]
        self.round.id = message.get("id", "")
        self._note(message.get("usage"), message)
        out = [] if self._earlier else [event.raw]
        for index, block in enumerate(objects(message.get("content"))):  # calls made by a program come this way
            self.round.parts.append(part_of(block))
            number = self._gate.number(index)
            if self._earlier:
                out.append(sse.named({"type": "content_block_start", "index": number, "content_block": block}))
                out.append(sse.named({"type": "content_block_stop", "index": number}))
        return out

    def _block_event(self, index: int, event: sse.Event) -> list[bytes]:
        self._gate.add(index, event)
        match event.json["type"]:
            case "content_block_start":
                start = event.json["content_block"]
                self._open[index] = _Block(start)
                if start.get("type") == "tool_use" and self._screen.holds(start["name"]):
                    self._gate.hold(index)
            case "content_block_delta" if index in self._open:
                self._open[index].add(event.json["delta"])
            case "content_block_stop" if index in self._open and event.json.get("incomplete"):
                return self._retract(index)
            case "content_block_stop" if index in self._open:
                self._complete(index)
        return _numbered(self._gate.drain())

    def _complete(self, index: int) -> None:
        part = part_of(self._open.pop(index).whole())
        self._gate.release(index, shown=self.round.add(part, self._screen))

    def _retract(self, index: int) -> list[bytes]:
        """An incomplete block is no part of the reply, and a `fallback` block may take its index."""
        part = part_of(self._open.pop(index).whole())
        hidden = part.kind == "call" and self._screen.hides(part)
        self._gate.release(index, shown=not hidden)
        out = _numbered(self._gate.drain())
        self._gate.retract(index)
        return out

    def _note(self, usage: Json | None, ending: object) -> None:
        """`ending` is a whole message, or the delta that ends one."""
        self._usage |= {key: value for key, value in (usage or {}).items() if value is not None}
        self.round.count(usage_of(self._usage))
        if turns := _turns_in(self._usage):
            self.round.context = _counts(turns[-1]).prompt
        reason = field_of(ending, "stop_reason")
        resumption = field_of(field_of(ending, "stop_details"), "resumption")
        self.round.cut |= reason not in _NATURAL_STOPS
        self.round.paused |= reason in _PAUSES or bool(field_of(resumption, "token"))
        container = field_of(ending, "container")
        if field_of(container, "id"):
            self._container = container
            self.round.container = container["id"]

    def _ending(self, last: Json) -> Json:
        """The last round's message or closing delta, made to stand for all rounds."""
        ending = dict(last)
        if self._container:
            ending["container"] = self._container
        if self._earlier and field_of(last.get("stop_details"), "fallback_credit_token"):
            # It is good only for the request of the hidden round, so the client's retry would be refused.
            ending["stop_details"] = {**last["stop_details"], "fallback_credit_token": None}
        return ending

    def end_round(self) -> Iterable[bytes]:
        if self.round.finished:  # the token limit can leave a block without its stop event
            for index in list(self._open):
                self._complete(index)
        return _numbered(self._gate.abandon())

    def close(self) -> Iterable[bytes]:
        for event in self._closing:
            if self._earlier and event.json["type"] == "message_delta":
                # The client has the first round's counts, and these overwrite them with the real context size.
                zero = {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
                delta = self._ending(event.json.get("delta") or {})
                yield sse.named({**event.json, "delta": delta, "usage": zero | self._usage})
            else:
                yield event.raw

    def fail(self, status: int, body: bytes) -> bytes:
        return sse.named({"type": "error", "error": self._error_in(status, body)})

    def feed_whole(self, reply: Json) -> None:
        self._reply = reply
        self.round.id = reply.get("id", "")
        self.round.finished = True
        self._note(reply.get("usage"), reply)
        for block in objects(reply.get("content")):
            self.round.add(part_of(block), self._screen)

    def whole(self) -> Json:
        if not self.hides_anything:
            return self._reply
        return {**self._ending(self._reply), "content": [part.raw for part in self._shown()]}


def _numbered(events: Iterable[tuple[int, sse.Event]]) -> list[bytes]:
    out = []
    for index, event in events:
        if event.json["index"] == index:
            out.append(event.raw)
        else:
            out.append(sse.named({**event.json, "index": index}))
    return out
