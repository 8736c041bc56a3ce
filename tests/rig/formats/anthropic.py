"""Anthropic Messages."""

import itertools
import json
import re

from tests.rig.formats.base import (
    SYSTEM,
    Entry,
    Format,
    Image,
    Usage,
    canonical,
    canonical_arguments,
    halves,
    images_of,
    require,
    schema,
    spelled,
    text_of,
)
from tests.rig.script import Say, Think

LATE_TOOLS_BETA = "mid-conversation-tool-changes-2026-07-01"
_BILLING_LINE = "x-anthropic-billing-header:"  # Claude Code changes it in each request, and the model never sees it
_ERRORS = {400: "invalid_request_error", 429: "rate_limit_error", 529: "overloaded_error"}
_STREAMED = {  # a block's type: its fields, each with the type and field of the delta that carries it
    "text": {"text": ("text_delta", "text")},
    "thinking": {"thinking": ("thinking_delta", "thinking"), "signature": ("signature_delta", "signature")},
    "tool_use": {"input": ("input_json_delta", "partial_json")},
}


class Anthropic(Format):
    name = "anthropic"
    endpoint = "https://api.anthropic.com/v1/messages"
    paths = re.compile(r"/messages(/count_tokens)?$|:(streamR|r)awPredict$|/invoke$")
    results_in_one_message = True
    reasoning_must_return = False
    binds_reasoning = True

    def preamble(self, body):
        for tool in body.get("tools", []):
            require("input_schema" in tool or "type" in tool, "a tool needs an input_schema")
            require(not (tool.get("defer_loading") and tool.get("cache_control")), "a deferred tool has a breakpoint")
            if not tool.get("defer_loading"):
                yield _tool(tool, tool.get("cache_control"))
        for block in _blocks(body.get("system", [])):
            if not block["text"].startswith(_BILLING_LINE):
                yield Entry("system", block["text"], mark=block.get("cache_control"))

    def load_tools(self, request):
        tools = request.body.get("tools", [])
        declared = {tool["name"]: tool for tool in tools}
        require(len(declared) == len(tools), "tool names must be unique")
        require(request.tools or not tools, "at least one tool must not be deferred")
        for index, entry in enumerate(request.entries):
            if entry.kind == "addition":
                require(LATE_TOOLS_BETA in request.headers.get("anthropic-beta", ""), "tool_addition needs its beta")
                require(entry.name in declared, f"a tool_addition names {entry.name}, which is not declared")
                request.entries[index] = _tool(declared[entry.name], entry.mark)
                request.entries[index].message = entry.message

    def entries(self, message):
        require(message["content"], "a message is empty")
        for block in _blocks(message["content"]):
            entry = _entry(block, message["role"])
            inner = block.get("content") if isinstance(block.get("content"), list) else []
            entry.mark = next((part["cache_control"] for part in [block, *inner] if part.get("cache_control")), None)
            require(not (entry.mark and entry.kind == "reasoning"), "a thinking block has a breakpoint")
            yield entry

    def check(self, body, entries):
        marks = [mark for mark in [*(entry.mark for entry in entries), body.get("cache_control")] if mark]
        require(len(marks) <= 4, f"at most 4 blocks may have cache_control; found {len(marks)}")
        lives = [mark.get("ttl", "5m") for mark in marks]
        require(lives == sorted(lives), "a 1h breakpoint stands after a 5m one")
        _check_system_messages(body["messages"])
        if body.get("max_tokens") == 0:
            _check_refresh(body)

    def whole(self, id, parts, usage, body):
        content = [_block(part) for part in parts]
        reason = "tool_use" if any(block["type"] == "tool_use" for block in content) else "end_turn"
        return {
            "id": f"msg_{id}",
            "type": "message",
            "role": "assistant",
            "model": body.get("model", "claude-sonnet-5-5"),
            "content": content,
            "stop_reason": "max_tokens" if body.get("max_tokens") == 0 else reason,
            "stop_sequence": None,
            "usage": {
                "input_tokens": usage.prompt - usage.cache_read - usage.cache_write,
                "cache_read_input_tokens": usage.cache_read,
                "cache_creation_input_tokens": usage.cache_write,
                "cache_creation": {
                    "ephemeral_5m_input_tokens": usage.cache_write - usage.written_for_an_hour,
                    "ephemeral_1h_input_tokens": usage.written_for_an_hour,
                },
                "output_tokens": usage.output,
            },
        }

    def events(self, whole, body):
        def event(phase, kind, **fields):
            return phase, kind, {"type": kind, **fields}

        opening = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
        yield event("start", "message_start", message=whole | opening)
        yield event("", "ping")
        for index, block in enumerate(whole["content"]):
            fields = _STREAMED[block["type"]]
            empty = {name: type(block[name])() for name in fields}
            yield event("", "content_block_start", index=index, content_block=block | empty)
            for name, (kind, slot) in fields.items():
                for piece in [block[name]] if name == "signature" else halves(spelled(block[name])):
                    phase = {"text": "text", "input": "call"}.get(name, "")
                    yield event(phase, "content_block_delta", index=index, delta={"type": kind, slot: piece})
            yield event("", "content_block_stop", index=index)
        delta = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        yield event("end", "message_delta", delta=delta, usage={"output_tokens": whole["usage"]["output_tokens"]})
        yield event("", "message_stop")

    def count(self, tokens):
        return {"input_tokens": tokens}

    def error(self, status, message):
        return {"type": "error", "error": {"type": _ERRORS.get(status, "api_error"), "message": message}}

    def error_event(self, message):
        return "error", self.error(529, message)

    def auth(self, key):
        return {"x-api-key": key, "anthropic-version": "2023-06-01"}

    def request(self, history, tools, stream):
        body = {"model": "claude-sonnet-5-5", "max_tokens": 1024, "system": SYSTEM, "messages": history}
        declared = [{"name": name, "description": f"{name}.", "input_schema": schema(name)} for name in tools]
        return body | {"stream": stream} | ({"tools": declared} if tools else {})

    def forcing(self, name):
        return {"tool_choice": {"type": "tool", "name": name}}

    def user(self, text):
        return {"role": "user", "content": text}

    def results(self, answers):
        blocks = [{"type": "tool_result", "tool_use_id": call.id, "content": _content(it)} for call, it in answers]
        return [{"role": "user", "content": blocks}]

    def assemble(self, events):
        assert all(name == data["type"] for name, data in events), "an event's name differs from its type"
        events = [data for name, data in events if name != "ping"]
        order = "".join(f"{data['type']} " for data in events)
        blocks = "(content_block_start (content_block_delta )*content_block_stop )*"
        assert re.fullmatch(f"message_start {blocks}(message_delta )+message_stop ", order), order
        message = events[0]["message"]
        content, texts = message["content"], {}
        for data in events[1:-1]:
            if data["type"] == "message_delta":
                message |= data["delta"]
                message["usage"] |= {key: count for key, count in data["usage"].items() if count is not None}
                continue
            if data["type"] == "content_block_start":
                content.append(data["content_block"])
                texts = {}
            assert data["index"] == len(content) - 1, "block indices have a gap"
            for name, (kind, slot) in _STREAMED[content[-1]["type"]].items():
                if data.get("delta", {}).get("type") == kind:
                    texts[name] = texts.get(name, "") + data["delta"][slot]
            if data["type"] == "content_block_stop":
                content[-1] |= {name: json.loads(text) if name == "input" else text for name, text in texts.items()}
        return message

    def turn(self, whole):
        calls = any(block["type"] == "tool_use" for block in whole["content"])
        assert whole["stop_reason"] == ("tool_use" if calls else "end_turn"), whole["stop_reason"]
        return [{"role": "assistant", "content": whole["content"]}]

    def usage(self, whole):
        usage = whole["usage"]
        read, write = usage["cache_read_input_tokens"], usage["cache_creation_input_tokens"]
        return Usage(usage["input_tokens"] + read + write, read, write, usage["output_tokens"])


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _content(output):
    if not isinstance(output, Image):
        return output
    source = {"type": "base64", "media_type": "image/png", "data": output.data}
    return [{"type": "text", "text": output.caption}, {"type": "image", "source": source}]


def _tool(tool, mark):
    return Entry("tool", canonical(tool, ["cache_control"]), name=tool["name"], mark=mark)


def _check_system_messages(messages):
    roles = [None, *(role for role, _ in itertools.groupby(message["role"] for message in messages)), None]
    for before, role, after in zip(roles, roles[1:], roles[2:], strict=False):
        if role == "system":
            require(before == "user", "a system message must follow a user turn")
            require(after != "user", "a system message must come last, or before an assistant turn")


def _check_refresh(body):
    conflicts = {
        "stream": body.get("stream"),
        "thinking.type: enabled": body.get("thinking", {}).get("type") == "enabled",
        "output_config.format": body.get("output_config", {}).get("format"),
        "a forced tool": body.get("tool_choice", {}).get("type") in ("any", "tool"),
        "compaction": body.get("compaction"),
    }
    for name, present in conflicts.items():
        require(not present, f"max_tokens: 0 cannot be used with {name}")


def _entry(block, role):
    match block["type"]:
        case "tool_addition":
            require(role == "system", "a tool_addition must stand in a system message")
            require(block["tool"]["type"] == "tool_reference", "a tool_addition must hold a tool_reference")
            return Entry("addition", name=block["tool"]["name"])
        case "image":
            return Entry(role, images=images_of([block]))
        case "text":
            require(block["text"], "a text block is empty")
            return Entry("text" if role == "assistant" else role, block["text"])
        case "thinking":
            require(block.get("signature"), "a thinking block has no signature")
            return Entry("reasoning", block["thinking"], block["signature"])
        case "tool_use":
            require(isinstance(block["input"], dict), "a call's input is no object")
            return Entry("call", canonical_arguments(block["input"]), block["id"], block["name"])
        case "tool_result":
            rest = canonical(block, ["type", "content", "tool_use_id", "cache_control"])
            content = block.get("content")
            return Entry("result", text_of(content), block["tool_use_id"], rest=rest, images=images_of(content))
    return Entry("other" if role == "assistant" else role, canonical(block, ["cache_control"]))


def _block(part):
    if isinstance(part, Think):
        return {"type": "thinking", "thinking": part.text, "signature": part.id}
    if isinstance(part, Say):
        return {"type": "text", "text": part.text}
    return {"type": "tool_use", "id": part.id, "name": part.name, "input": part.arguments}
