"""OpenAI Responses. A scripted call to `exec` is a custom call, and one to `shell` is a shell call."""

import itertools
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

_ARGUMENTS = {
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}


class Responses(Format):
    name = "responses"
    endpoint = "https://api.openai.com/v1/responses"
    paths = re.compile(r"/responses(/compact|/input_tokens)?$")
    history = "input"
    binds_reasoning = True

    def preamble(self, body):
        yield from _tools(body.get("tools", []))
        if body.get("instructions"):
            yield Entry("system", body["instructions"])

    def entries(self, item):
        kind = item.get("type", "message")
        if kind == "message":
            speaker = {"assistant": "text", "user": "user"}.get(item["role"], "system")
            yield Entry(speaker, text_of(item["content"]), images=images_of(item["content"]))
        elif kind == "additional_tools":
            yield from _tools(item["tools"])
        elif kind == "reasoning":
            require(item.get("encrypted_content"), "a reasoning item has no encrypted_content")
            yield Entry("reasoning", text_of(item["summary"]), item["encrypted_content"])
        elif kind.endswith("_call"):
            arguments = item.get("arguments", item.get("input", item.get("action")))
            yield Entry("call", canonical_arguments(arguments), item["call_id"], item.get("name", "shell"), kind)
        elif kind.endswith("_call_output"):
            yield Entry("result", text_of(item["output"]), item["call_id"], rest=kind, images=images_of(item["output"]))
        else:
            yield Entry("user", canonical(item))

    def check(self, body, entries):
        for entry, after in itertools.pairwise([*entries, Entry("user")]):
            require(entry.kind != "reasoning" or after.from_model, "a reasoning item lacks the item that followed it")
        calls = {entry.id: entry.rest for entry in entries if entry.kind == "call"}
        for entry in entries:
            require(entry.kind != "result" or entry.rest == f"{calls[entry.id]}_output", "an output has the wrong type")

    def whole(self, id, parts, usage, body):
        return {
            "id": f"resp_{id}",
            "object": "response",
            "created_at": 1,
            "status": "completed",
            "model": body.get("model", "gpt-5.5"),
            "output": [_item(f"{id}{index}", part, body) for index, part in enumerate(parts)],
            "parallel_tool_calls": True,
            "previous_response_id": body.get("previous_response_id"),
            "tool_choice": body.get("tool_choice", "auto"),
            "tools": body.get("tools", []),
            "usage": {
                "input_tokens": usage.prompt,
                "input_tokens_details": {"cached_tokens": usage.cache_read},
                "output_tokens": usage.output,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": usage.prompt + usage.output,
            },
        }

    def events(self, whole, body):
        opening = whole | {"status": "in_progress", "output": [], "usage": None}
        events = [("start", "response.created", {"response": opening})]
        events.append(("", "response.in_progress", {"response": opening}))
        for index, item in enumerate(whole["output"]):
            events += [(phase, kind, {"output_index": index, **fields}) for phase, kind, fields in _item_events(item)]
        events.append(("end", "response.completed", {"response": whole}))
        for number, (phase, kind, fields) in enumerate(events):
            yield phase, kind, {"type": kind, "sequence_number": number, **fields}

    def count(self, tokens):
        return {"object": "response.input_tokens", "input_tokens": tokens}

    def error_event(self, message):
        return "error", {"type": "error", "code": "server_error", "message": message, "sequence_number": 999}

    def request(self, history, tools, stream):
        body = {"model": "gpt-5.5", "instructions": SYSTEM, "input": history, "stream": stream, "store": False}
        declared = [{"type": "function", "name": name, "parameters": schema(name), "strict": False} for name in tools]
        return body | {"include": ["reasoning.encrypted_content"]} | ({"tools": declared} if tools else {})

    def forcing(self, name):
        return {"tool_choice": {"type": "function", "name": name}}

    def user(self, text):
        return {"role": "user", "content": text}

    def results(self, answers):
        return [{"type": f"{call.rest}_output", "call_id": call.id, "output": _output(it)} for call, it in answers]

    def assemble(self, events):
        assert all(name == data["type"] for name, data in events), "an event's name differs from its type"
        events = [data for _, data in events]
        assert [data["sequence_number"] for data in events] == list(range(len(events))), "sequence numbers have a gap"
        frame = [data for data in events if "response" in data]
        assert [data["type"] for data in frame] == ["response.created", "response.in_progress", "response.completed"]
        assert frame[-1] is events[-1], "events follow the closing one"
        added, done, texts = [], [], []
        for data in (data for data in events if "output_index" in data):
            if data["type"] == "response.output_item.added":
                added.append(data["item"]["id"])
                texts.append("")
            assert data["output_index"] == len(added) - 1 == len(done), "output indices are out of order"
            texts[-1] += data.get("delta", "")
            if data["type"] == "response.output_item.done":
                done.append(data["item"])
        assert texts == [item.get("arguments") or item.get("input") or text_of(item.get("content")) for item in done]
        assert done == frame[-1]["response"]["output"], "the final output differs from the streamed items"
        return frame[-1]["response"]

    def turn(self, whole):
        assert whole["status"] == "completed", whole["status"]
        return whole["output"]

    def usage(self, whole):
        usage = whole["usage"]
        return Usage(
            usage["input_tokens"], usage["input_tokens_details"]["cached_tokens"], output=usage["output_tokens"]
        )


def _output(output):
    if not isinstance(output, Image):
        return output
    image = {"type": "input_image", "image_url": f"data:image/png;base64,{output.data}"}
    return [{"type": "input_text", "text": output.caption}, image]


def _tools(tools):
    for tool in tools:
        if tool["type"] == "namespace":
            yield from _tools(tool["tools"])
        else:
            require(tool["type"] != "function" or "name" in tool, "a function has no name")
            yield Entry("tool", canonical(tool), name=tool.get("name", tool["type"]))


def _item(id, part, body):
    if isinstance(part, Think):
        summary = [{"type": "summary_text", "text": part.text}]
        return {"type": "reasoning", "id": f"rs_{id}", "summary": summary, "encrypted_content": part.id}
    if isinstance(part, Say):
        content = [{"type": "output_text", "text": part.text, "annotations": []}]
        return {"type": "message", "id": f"msg_{id}", "role": "assistant", "status": "completed", "content": content}
    call = {"id": f"fc_{id}", "call_id": part.id, "status": "completed"}
    if part.name == "shell":
        return call | {"type": "shell_call", "action": part.arguments}
    if part.name == "exec":
        return call | {"type": "custom_tool_call", "name": part.name, "input": part.arguments}
    return call | {"type": "function_call", "name": part.name, "arguments": spelled(part.arguments)}


def _item_events(item):
    where = {"item_id": item["id"]}
    if item["type"] == "message":
        part = item["content"][0]
        where["content_index"] = 0
        yield "", "response.output_item.added", {"item": item | {"status": "in_progress", "content": []}}
        yield "", "response.content_part.added", where | {"part": part | {"text": ""}}
        for piece in halves(part["text"]):
            yield "text", "response.output_text.delta", where | {"delta": piece, "logprobs": []}
        yield "", "response.output_text.done", where | {"text": part["text"], "logprobs": []}
        yield "", "response.content_part.done", where | {"part": part}
    elif item["type"] in _ARGUMENTS:
        slot, kind = _ARGUMENTS[item["type"]]
        yield "", "response.output_item.added", {"item": item | {"status": "in_progress", slot: ""}}
        for piece in halves(item[slot]):
            yield "call", f"{kind}.delta", where | {"delta": piece}
        yield "", f"{kind}.done", where | {slot: item[slot], "name": item["name"]}
    else:  # the opening copy of encrypted reasoning is incomplete
        partial = {"encrypted_content": item["encrypted_content"][:4]} if item["type"] == "reasoning" else {}
        yield "", "response.output_item.added", {"item": item | partial}
    yield "", "response.output_item.done", {"item": item}
