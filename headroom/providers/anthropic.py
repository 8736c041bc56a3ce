"""Anthropic Messages."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from headroom import jsontext
from headroom.jsontext import Json
from headroom.providers import sse
from headroom.providers.base import Output, Part, Result, Step, Traits, Wire, arguments_of
from headroom.providers.fields import (
    add_to_counts,
    count_of,
    field_of,
    merge_results,
    objects,
    other_parts,
    texts,
    tier_of,
    without,
)
from headroom.providers.paths import Paths
from headroom.providers.splice import Round, Screen, Splice
from headroom.usage import Usage

_REASONING = ("thinking", "redacted_thinking")
_HOSTED = ("web_search", "web_fetch", "code_execution", "tool_search", "mcp_toolset", "advisor")
_LOOK_BACK = 20  # how many blocks before a breakpoint the provider searches for a cached prefix
_MOST_MARKS = 4
_LATE_TOOLS_BETA = "mid-conversation-tool-changes-"
_BILLING_BLOCK = "x-anthropic-billing-header:"  # Claude Code changes it in every request, and the cache ignores it
_LIFETIMES_S = {"5m": 300, "1h": 3600}
_MARKED_TAIL = 6  # messages; a breakpoint further back leaves the rest of the history uncached
_NATURAL_STOPS = (None, "tool_use", "end_turn")
_PAUSES = ("pause_turn", "server_timeout", "compaction")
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
            arguments=arguments_of(block.get("input", {})),
            for_program=field_of(block.get("caller"), "type") not in (None, "direct"),
        )
    return Part("other", block, block.get("id") or "", name=str(kind))


def _unmarked(block: Json) -> Json:
    return without(block, ("cache_control",))


def _sent_back(part: Part) -> Json:
    block = _unmarked(part.raw)
    if part.kind == "call":
        block["input"] = part.input  # a model can write any JSON there, but the API reads only an object
    return block


def _marks(messages: Sequence[Json]) -> list[Json]:
    blocks = [block for message in messages for block in _blocks(message)]
    inner = [each for block in blocks for each in objects(block.get("content"))]
    return [block["cache_control"] for block in (*blocks, *inner) if block.get("cache_control")]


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


def context_of(usage: Json) -> int:
    """The size of the last prompt that the model read."""
    turns = [each for each in objects(usage.get("iterations")) if each.get("type") in ("message", "fallback_message")]
    return _counts([usage, *turns][-1]).prompt


class Anthropic(Wire):
    name = "anthropic"
    # /v1/messages, /v1/projects/p/locations/us/publishers/anthropic/models/claude-opus-5-6:streamRawPredict
    paths = re.compile(r"/v1/messages$|/anthropic/models/[^/]+:(streamR|r)awPredict$")
    # /v1/messages/count_tokens
    side_paths = re.compile(r"/v1/messages/count_tokens$|/anthropic/models/count-tokens:rawPredict$")
    url_setting = "anthropic_url"
    history_field = "messages"
    keepalive = sse.named({"type": "ping"})
    path_headers = ("anthropic-thinking-prefix-mismatch",)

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
            pinned=bool(request.get("fallback_credit_token") or field_of(request.get("resumption"), "token")),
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
        content = [_sent_back(part) for part in kept if with_reasoning or part.kind != "reasoning"]
        return [{"role": "assistant", "content": content}] if content else []

    def superseded(self, parts: Sequence[Part]) -> list[Part]:
        handover = max((n for n, part in enumerate(parts) if part.raw.get("type") == "fallback"), default=0)
        answered = [part.raw.get("tool_use_id") for part in parts]
        void = []
        for part in parts[:handover]:
            unanswered = part.name in ("server_tool_use", "mcp_tool_use") and part.id not in answered
            if part.kind in ("reasoning", "call") or part.name == "connector_text" or unanswered:
                void.append(part)
        return void

    def text(self, text: str) -> Part:
        return _part({"type": "text", "text": text})

    def result(self, call: Part, text: str, is_error: bool, media: Sequence[Json] = ()) -> Json:
        result: Json = {"type": "tool_result", "tool_use_id": call.id, "content": text}
        if media:
            result["content"] = [{"type": "text", "text": text}, *media]
        if is_error:
            result["is_error"] = True
        return result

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

    def breakpoints_in(self, items: Sequence[Json]) -> int:
        return len(_marks(items))

    def add_breakpoint(self, request: Json, index: int, in_history: int) -> None:
        messages = self.items(request)
        recent = _marks(messages[-_MARKED_TAIL:])
        outside = [request, *objects(request.get("tools")), *_system(request)]
        used = in_history + sum(bool(each.get("cache_control")) for each in outside)
        if not recent or len(recent) != in_history or used >= _MOST_MARKS:
            return
        while index and messages[index].get("role") != "user":
            index -= 1
        marked = [messages[index]]
        _mark_last_blocks(marked, recent[:1])  # longer lifetimes must come first, so ours copies the next one's
        messages[index] = marked[0]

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

    def translate_paths(self, payload: Json, paths: Paths) -> None:
        holder = payload["message"] if isinstance(payload.get("message"), dict) else payload
        entries = objects(holder.get("input_transformations"))
        if not entries:
            return
        holder["input_transformations"] = []
        for entry in entries:
            if not isinstance(entry.get("path"), str):
                holder["input_transformations"].append(entry)
            elif path := paths.exact(entry["path"]):
                holder["input_transformations"].append({**entry, "path": path})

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

    def unpin(self, request: Json) -> None:
        request.pop("fallback_credit_token", None)
        if field_of(request.get("resumption"), "token"):
            request["resumption"] = without(request["resumption"], ("token",))

    def follow(self, request: Json, reply: Round) -> None:
        self.unpin(request)
        if reply.container and isinstance(request.get("container"), dict):  # it also names skills
            request["container"] = {**request["container"], "id": reply.container}
        elif reply.container:
            request["container"] = reply.container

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
            self.round.parts.append(_part(block))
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
        part = _part(self._open.pop(index).whole())
        self._gate.release(index, shown=self.round.add(part, self._screen))

    def _retract(self, index: int) -> list[bytes]:
        """An incomplete block is no part of the reply, and a `fallback` block may take its index."""
        part = _part(self._open.pop(index).whole())
        hidden = part.kind == "call" and self._screen.hides(part)
        self._gate.release(index, shown=not hidden)
        out = _numbered(self._gate.drain())
        self._gate.retract(index)
        return out

    def _note(self, usage: Json | None, ending: object) -> None:
        """`ending` is a whole message, or the delta that ends one."""
        self._usage |= {key: value for key, value in (usage or {}).items() if value is not None}
        self.round.usage = usage_of(self._usage)
        self.round.context = context_of(self._usage)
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
            self.round.add(_part(block), self._screen)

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
