"""Requests to Anthropic Messages."""

import re
from collections.abc import Iterator, Mapping, Sequence

from headroom.jsontext import Json
from headroom.providers import sse
from headroom.providers.anthropic_replies import REASONING, AnthropicSplice, part_of
from headroom.providers.base import Output, Part, Result, Step, Traits, Wire
from headroom.providers.fields import (
    add_to_counts,
    field_of,
    merge_results,
    objects,
    other_parts,
    texts,
    without,
)
from headroom.providers.paths import Paths
from headroom.providers.splice import Round, Screen, Splice

_HOSTED = ("web_search", "web_fetch", "code_execution", "tool_search", "mcp_toolset", "advisor")
_LOOK_BACK = 20  # how many blocks before a breakpoint the provider searches for a cached prefix
_MOST_MARKS = 4
_LATE_TOOLS_BETA = "mid-conversation-tool-changes-"
_BILLING_BLOCK = "x-anthropic-billing-header:"  # Claude Code changes it in every request, and the cache ignores it
_LIFETIMES_S = {"5m": 300, "1h": 3600}
_MARKED_TAIL = 6  # messages; a breakpoint further back leaves the rest of the history uncached
_ERROR_TYPES = {400: "invalid_request_error", 429: "rate_limit_error", 529: "overloaded_error"}


def _blocks(message: Json) -> list[Json]:
    content = message.get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)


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
            if marks and block.get("type") not in REASONING and block.get("text") != "":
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
                step.parts.append(part_of(block))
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
        return part_of({"type": "text", "text": text})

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
        return AnthropicSplice(self, screen)

    def error(self, status: int, message: str) -> Json:
        return {"type": "error", "error": {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}}
