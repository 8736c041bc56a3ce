"""OpenAI Chat Completions. Reasoning travels in `reasoning_details`, as on OpenRouter."""

import re

from tests.rig.formats.base import (
    SYSTEM,
    Entry,
    Format,
    Usage,
    canonical,
    canonical_arguments,
    halves,
    require,
    schema,
    spelled,
    text_of,
)
from tests.rig.script import Call, Say, Think


class Chat(Format):
    name = "chat"
    endpoint = "https://api.openai.com/v1/chat/completions"
    paths = re.compile(r"/chat/completions$")

    def preamble(self, body):
        for tool in body.get("tools", []):
            yield Entry("tool", canonical(tool), name=tool[tool["type"]]["name"])

    def entries(self, message):
        role, text = message["role"], text_of(message.get("content"))
        if role == "tool":
            yield Entry("result", text, message["tool_call_id"])
        elif role != "assistant":
            yield Entry("user" if role == "user" else "system", text)
        else:
            require(message.get("tool_calls") != [], "tool_calls is empty")
            require(text or message.get("tool_calls"), "an assistant message has neither content nor calls")
            yield from (Entry("reasoning", id=detail["data"]) for detail in message.get("reasoning_details") or [])
            if text:
                yield Entry("text", text)
            for call in message.get("tool_calls") or []:
                function = call["function"]
                require(isinstance(function["arguments"], str), "a call's arguments are no string")
                yield Entry("call", canonical_arguments(function["arguments"]), call["id"], function["name"])

    def check(self, body, entries):
        require(body.get("stream") or "stream_options" not in body, "stream_options needs stream")

    def whole(self, id, parts, usage, body):
        thoughts = [part for part in parts if isinstance(part, Think)]
        lists = {
            "reasoning_details": [{"type": "reasoning.encrypted", "data": part.id, "index": 0} for part in thoughts],
            "tool_calls": [_call(part) for part in parts if isinstance(part, Call)],
        }
        text = "".join(part.text for part in parts if isinstance(part, Say))
        message = {"role": "assistant", "content": text or None} | {key: items for key, items in lists.items() if items}
        reason = "tool_calls" if lists["tool_calls"] else "stop"
        return {
            "id": f"chatcmpl-{id}",
            "object": "chat.completion",
            "created": 1,
            "model": body.get("model", "gpt-5.5"),
            "choices": [
                {"index": index, "message": message, "finish_reason": reason} for index in range(body.get("n", 1))
            ],
            "usage": {
                "prompt_tokens": usage.prompt,
                "completion_tokens": usage.output,
                "total_tokens": usage.prompt + usage.output,
                "prompt_tokens_details": {"cached_tokens": usage.cache_read},
            },
        }

    def events(self, whole, body):
        head = {key: whole[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
        for choice in whole["choices"]:
            for phase, delta in _deltas(choice["message"]):
                reason = choice["finish_reason"] if phase == "end" else None
                yield (
                    phase,
                    None,
                    head | {"choices": [{"index": choice["index"], "delta": delta, "finish_reason": reason}]},
                )
        if body.get("stream_options", {}).get("include_usage"):
            yield "", None, head | {"choices": [], "usage": whole["usage"]}
        yield "", None, "[DONE]"

    def request(self, history, tools, stream):
        body = {"model": "gpt-5.5", "messages": [{"role": "system", "content": SYSTEM}, *history], "stream": stream}
        declared = [{"type": "function", "function": {"name": name, "parameters": schema(name)}} for name in tools]
        options = {"stream_options": {"include_usage": True}} if stream else {}
        return body | options | ({"tools": declared} if tools else {})

    def forcing(self, name):
        return {"tool_choice": {"type": "function", "function": {"name": name}}}

    def user(self, text):
        return {"role": "user", "content": text}

    def results(self, answers):
        return [{"role": "tool", "tool_call_id": call.id, "content": output} for call, output in answers]

    def assemble(self, events):
        *chunks, last = [data for _, data in events]
        assert last == "[DONE]" and "[DONE]" not in chunks, "[DONE] comes once, at the end"
        assert len({chunk.get("id") for chunk in chunks}) == 1, "the chunks have different ids"
        usages = [chunk["usage"] for chunk in chunks if chunk.get("usage")]
        assert len(usages) <= 1, "usage comes more than once"
        choices = [choice for chunk in chunks for choice in chunk["choices"] if choice["index"] == 0]
        assert not any(choice["delta"].get("role") for choice in choices[1:]), "the role is repeated"
        assert not any(choice.get("finish_reason") for choice in choices[:-1]), "a finish reason comes early"
        message = {"role": "assistant", "content": None}
        for choice in choices:
            _add(message, choice["delta"])
        choice = {"index": 0, "message": message, "finish_reason": choices[-1].get("finish_reason")}
        return {"id": chunks[0]["id"], "choices": [choice], "usage": usages[0] if usages else None}

    def turn(self, whole):
        choice = whole["choices"][0]
        message = choice["message"]
        assert choice["finish_reason"] == ("tool_calls" if message.get("tool_calls") else "stop"), choice
        return [
            {key: message[key] for key in ("role", "content", "reasoning_details", "tool_calls") if message.get(key)}
        ]

    def usage(self, whole):
        if usage := whole.get("usage"):
            read = usage["prompt_tokens_details"]["cached_tokens"]
            return Usage(usage["prompt_tokens"], read, output=usage["completion_tokens"])
        return None


def _call(part):
    return {"id": part.id, "type": "function", "function": {"name": part.name, "arguments": spelled(part.arguments)}}


def _deltas(message):
    yield "start", {"role": "assistant", "content": ""}
    if "reasoning_details" in message:
        yield "", {"reasoning_details": message["reasoning_details"]}
    for piece in halves(message["content"] or ""):
        yield "text", {"content": piece}
    for index, call in enumerate(message.get("tool_calls", [])):
        yield "", {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        for piece in halves(call["function"]["arguments"]):
            yield "call", {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
    yield "end", {}


def _add(message, delta):
    if delta.get("content"):
        message["content"] = (message["content"] or "") + delta["content"]
    if delta.get("reasoning_details"):
        message.setdefault("reasoning_details", []).extend(delta["reasoning_details"])
    for piece in delta.get("tool_calls") or []:
        calls = message.setdefault("tool_calls", [])
        assert piece["index"] <= len(calls), "call indices have a gap"
        if piece["index"] == len(calls):
            calls.append(_call(Call(piece["function"]["name"], "", piece["id"])))
        calls[piece["index"]]["function"]["arguments"] += piece["function"].get("arguments", "")
