"""Anthropic Messages."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from headroom import jsontext
from headroom.jsontext import Json
from headroom.providers import sse
from headroom.providers.base import Output, Part, Result, Step, Traits, Wire
from headroom.providers.fields import add_to_counts, field_of, merge_results, objects, other_parts, texts
from headroom.providers.splice import Screen, Splice, Usage

_REASONING = ("thinking", "redacted_thinking")
_HOSTED = ("web_search", "web_fetch", "code_execution", "tool_search", "mcp_toolset", "advisor")
_LOOK_BACK = 20  # how many blocks before a breakpoint the provider searches for a cached prefix
_LATE_TOOLS_BETA = "mid-conversation-tool-changes-"
_BILLING_BLOCK = "x-anthropic-billing-header:"  # Claude Code changes it in every request, and the cache ignores it
_LIFETIMES_S = {"5m": 300, "1h": 3600}
_MARKED_TAIL = 6  # messages; a breakpoint further back leaves the rest of the history uncached
_ERROR_TYPES = {400: "invalid_request_error", 429: "rate_limit_error", 529: "overloaded_error"}


def _blocks(message: Json) -> list[Json]:
    content = message.get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)


def _part(block: Json) -> Part:
    kind = block.get("type")
    if kind == "text":
        return Part("text", block, text=block.get("text") or "")
    if kind in _REASONING:
        signature = block.get("signature") or block.get("data") or ""
        return Part("reasoning", block, signature, signed=bool(signature))
    if kind == "tool_use":
        return Part(
            "call",
            block,
            block.get("id") or "",
            name=block.get("name") or "",
            arguments=block["input"] if isinstance(block.get("input"), dict) else {},
            for_program=field_of(block.get("caller"), "type") not in (None, "direct"),
        )
    return Part("other", block, block.get("id") or "", name=str(kind))


def _unmarked(block: Json) -> Json:
    return {key: value for key, value in block.items() if key != "cache_control"}


def _mark_last_blocks(messages: list[Json], marks: list[Json]) -> None:
    for index in reversed(range(len(messages))):
        if not marks:
            return
        blocks = _blocks(messages[index])
        for place, block in reversed(list(enumerate(blocks))):
            if marks and block.get("type") not in _REASONING and block.get("text") != "":
                blocks[place] = {**block, "cache_control": marks.pop()}
        messages[index] = {**messages[index], "content": blocks}


def _result(block: Json) -> Result:
    failed = bool(block.get("is_error")) or block.get("status") == "failed"
    call_id = str(block.get("tool_use_id", ""))
    outputs = [Output(*place, call_id, is_error=failed) for place in texts(block, "content")]
    media, opaque = other_parts(block.get("content"), ("text",), ("image", "document"))
    return Result(block, call_id, "", outputs, list(map(_unmarked, media)), opaque)


def marked_seconds(request: Json) -> int:
    """The lifetime that the last `cache_control` in a history asks for. Gateways take these in other formats too."""
    marks = [request.get("cache_control")]
    for message in reversed(objects(request["messages"][-_MARKED_TAIL:])):
        marks += [holder.get("cache_control") for holder in (message, *reversed(_blocks(message)))]
    mark = next(filter(None, marks), None)
    return _LIFETIMES_S.get(str(field_of(mark, "ttl") or "5m"), 0) if mark else 0


def _system(request: Json) -> list[Json]:
    return _blocks({"content": request.get("system")})


def _loaded_tools(request: Json) -> list[Json]:
    return [tool for tool in objects(request.get("tools")) if not tool.get("defer_loading")]


class Anthropic(Wire):
    name = "anthropic"
    history_field = "messages"
    keepalive = sse.named({"type": "ping"})

    def from_model(self, item: Json, after: Step | None = None) -> bool:
        return item.get("role") == "assistant"

    def read(self, item: Json, step: Step) -> None:
        for block in _blocks(item):
            step.compacts |= block.get("type") == "compaction"
            if step.from_model:
                step.parts.append(_part(block))
            elif block.get("type") == "tool_result":
                step.add_result(_result(block))
            elif block.get("type") == "text" and item.get("role") == "user":
                step.prompts.append(str(block.get("text", "")))

    def traits(self, request: Json) -> Traits:
        edits = objects(field_of(request.get("context_management"), "edits"))
        forced = field_of(request.get("tool_choice"), "type") not in (None, "auto")
        return Traits(
            has_tools=any(not str(tool.get("type")).startswith(_HOSTED) for tool in objects(request.get("tools"))),
            untouchable="the provider holds the history in a thread" if request.get("thread") else "",
            no_retrieval="the tool choice is forced" if forced else "",
            clears=any(not str(edit.get("type")).startswith(("clear_thinking", "compact")) for edit in edits),
        )

    def tool(self, name: str, description: str, schema: Json) -> Json:
        return {"name": name, "description": description, "input_schema": schema}

    def tool_names(self, request: Json) -> Iterator[str]:
        # The model sees a deferred tool only after a search, whose result must go on naming a declared tool.
        return (str(tool.get("name")) for tool in _loaded_tools(request))

    def declare(self, request: Json, tool: Json) -> None:
        request["tools"] = [*(request.get("tools") or []), tool]

    def undeclare(self, request: Json, name: str) -> None:
        removed = next(tool for tool in request["tools"] if tool.get("name") == name)
        request["tools"] = [tool for tool in request["tools"] if tool is not removed]
        if "cache_control" in removed:
            request["tools"][-1] = {**request["tools"][-1], "cache_control": removed["cache_control"]}

    def turn(self, parts: Sequence[Part], request: Json, with_reasoning: bool = True) -> list[Json]:
        # A model can write an empty text block, but the API refuses to read one.
        kept = [part for part in parts if part.kind != "text" or part.text.strip()]
        content = [_unmarked(part.raw) for part in kept if with_reasoning or part.kind != "reasoning"]
        return [{"role": "assistant", "content": content}] if content else []

    def text(self, text: str) -> Part:
        return _part({"type": "text", "text": text})

    def result(self, call: Part, text: str, is_error: bool, media: Sequence[Json] = ()) -> Json:
        result: Json = {"type": "tool_result", "tool_use_id": call.id, "content": text}
        if media:
            result["content"] = [{"type": "text", "text": text}, *media]
        return {**result, "is_error": True} if is_error else result

    def fold(self, result: Result, stub: str) -> None:
        for block in objects(result.raw.get("content")):
            if block.get("cache_control"):
                result.raw["cache_control"] = block["cache_control"]
        result.raw["content"] = stub

    def binds(self, reasoning: Part, model: str) -> bool:
        return reasoning.signed

    def prefix(self, request: Json) -> dict[str, object]:
        system = [block.get("text") for block in _system(request)]
        return {
            "tools": list(map(_unmarked, _loaded_tools(request))),
            "system": [text for text in system if not str(text).startswith(_BILLING_BLOCK)],
        }

    def shared_prefix(self, request: Json) -> list[Json]:
        blocks = [*_loaded_tools(request), *_system(request)]
        while blocks and field_of(blocks[-1].get("cache_control"), "scope") != "global":
            blocks.pop()
        return blocks

    def cache_seconds(self, request: Json, model: str) -> int:
        return marked_seconds(request)

    def takes_late_tools(self, betas: str) -> bool:
        return _LATE_TOOLS_BETA in betas

    def deferred(self, tool: Json) -> Json:
        return {**tool, "defer_loading": True}

    def offer(self, name: str) -> Json:
        addition = {"type": "tool_addition", "tool": {"type": "tool_reference", "name": name}}
        return {"role": "system", "content": [addition]}

    def overstate(self, payload: Json, tokens: int) -> None:
        usage = payload.get("usage") or field_of(payload.get("message"), "usage")
        if isinstance(field_of(usage, "input_tokens"), int):
            usage["cache_read_input_tokens"] = (usage.get("cache_read_input_tokens") or 0) + tokens
        else:
            add_to_counts(usage, ["cache_read_input_tokens"], tokens)

    def add_results(self, items: list[Json], results: Mapping[int, Json]) -> None:
        if not items or items[0].get("role") != "user":
            items.insert(0, {"role": "user", "content": []})
        blocks = _blocks(items[0])
        merge_results(blocks, results, [block.get("type") == "tool_result" for block in blocks])
        items[0] = {**items[0], "content": blocks}

    def carry_over(self, old: Sequence[Json], new: list[Json]) -> None:
        marks = [block["cache_control"] for message in old for block in _blocks(message) if block.get("cache_control")]
        _mark_last_blocks(new, marks)

    def extend(self, request: Json, items: list[Json]) -> None:
        """The last breakpoint moves to the new end, so the round is paid for once and read from the cache after."""
        messages = self.items(request)
        messages += items
        distance = 0
        for index in reversed(range(len(messages))):
            blocks = _blocks(messages[index])
            for place, block in reversed(list(enumerate(blocks))):
                if distance >= _LOOK_BACK:
                    return
                if block.get("cache_control"):
                    blocks[place] = _unmarked(block)
                    messages[index] = {**messages[index], "content": blocks}
                    _mark_last_blocks(messages, [block["cache_control"]])
                    return
                distance += 1

    def splice(self, screen: Screen) -> Splice:
        return _Splice(self, screen)

    def error(self, status: int, message: str) -> Json:
        return {"type": "error", "error": {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}}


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


class _Splice(Splice):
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
                self._note(payload.get("usage"), field_of(payload.get("delta"), "stop_reason"))
                self._closing.append(event)
                return []
            case "message_stop":
                self.round.finished = True
                self._closing.append(event)
                return []
            case "error":
                self.round.failed = True
            case _ if isinstance(payload.get("index"), int):
                self._block_event(payload["index"], event)
                return _numbered(self._gate.drain())
        return [event.raw]

    def _start(self, event: sse.Event) -> list[bytes]:
        message = event.json["message"]
        self.round.id = message.get("id", "")
        self._note(message.get("usage"), message.get("stop_reason"))
        out = [] if self._earlier else [event.raw]
        for index, block in enumerate(objects(message.get("content"))):  # calls made by a program come this way
            self.round.parts.append(_part(block))
            number = self._gate.number(index)
            if self._earlier:
                out.append(sse.named({"type": "content_block_start", "index": number, "content_block": block}))
                out.append(sse.named({"type": "content_block_stop", "index": number}))
        return out

    def _block_event(self, index: int, event: sse.Event) -> None:
        self._gate.add(index, event)
        match event.json["type"]:
            case "content_block_start":
                start = event.json["content_block"]
                self._open[index] = _Block(start)
                if start.get("type") == "tool_use" and self._screen.holds(start["name"]):
                    self._gate.hold(index)
            case "content_block_delta" if index in self._open:
                self._open[index].add(event.json["delta"])
            case "content_block_stop" if index in self._open:
                self._gate.release(index, self.round.add(_part(self._open.pop(index).whole()), self._screen))

    def _note(self, usage: Json | None, stop_reason: str | None) -> None:
        self._usage |= {key: value for key, value in (usage or {}).items() if value is not None}
        self.round.cut |= stop_reason in ("max_tokens", "refusal", "model_context_window_exceeded")
        self.round.paused |= stop_reason == "pause_turn"
        self.round.usage = Usage(
            input=self._usage.get("input_tokens", 0),
            cache_read=self._usage.get("cache_read_input_tokens", 0),
            cache_write=self._usage.get("cache_creation_input_tokens", 0),
            cache_write_1h=field_of(self._usage.get("cache_creation"), "ephemeral_1h_input_tokens") or 0,
            output=self._usage.get("output_tokens", 0),
        )

    def end_round(self) -> Iterable[bytes]:
        if self.round.finished:  # the token limit can leave a block without its stop event
            for index in list(self._open):
                self._gate.release(index, self.round.add(_part(self._open.pop(index).whole()), self._screen))
        return _numbered(self._gate.abandon())

    def close(self) -> Iterable[bytes]:
        for event in self._closing:
            if self._earlier and event.json["type"] == "message_delta":
                # The client has the first round's counts, and these overwrite them with the real context size.
                zero = {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
                yield sse.named({**event.json, "usage": zero | self._usage})
            else:
                yield event.raw

    def fail(self, status: int, body: bytes) -> bytes:
        return sse.named({"type": "error", "error": self._error_in(status, body)})

    def feed_whole(self, reply: Json) -> None:
        self._reply = reply
        self.round.id, self.round.finished = reply.get("id", ""), True
        self._note(reply.get("usage"), reply.get("stop_reason"))
        for block in objects(reply.get("content")):
            self.round.add(_part(block), self._screen)

    def whole(self) -> Json:
        if not self.hides_anything:
            return self._reply
        return {**self._reply, "content": [part.raw for part in self._shown()]}


def _numbered(events: Iterable[tuple[int, sse.Event]]) -> list[bytes]:
    return [
        event.raw if event.json["index"] == index else sse.named({**event.json, "index": index})
        for index, event in events
    ]
