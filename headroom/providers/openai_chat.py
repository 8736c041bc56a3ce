"""OpenAI Chat Completions, and the servers that follow it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile

from headroom.jsontext import Json
from headroom.providers import sse
from headroom.providers.anthropic import marked_seconds
from headroom.providers.base import Output, Part, Result, Step, Traits, Wire, arguments_of, spelled_arguments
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
from headroom.providers.splice import Screen, Splice
from headroom.usage import Usage

_CACHE_MARKS = ("cache_control", "copilot_cache_control", "prompt_cache_breakpoint")
_MOST_TOOLS = 128
_LABELS = ("role", "id", "type", "format", "index")  # servers repeat these in every fragment
_NATURAL_STOPS = ("", "stop", "tool_calls", "function_call", "tool_use", "end_turn")  # gateways pass on Anthropic's
# gpt-5.6, openai/gpt-6-sol
_GPT = re.compile(r"(?:^|/)gpt-(\d+)(?:\.(\d+))?")
_LIFETIMES_S = {"30m": 1800, "12h": 12 * 3600, "24h": 24 * 3600}
_OLDER_LIFETIME_S = 3600  # before GPT-5.6 nothing is promised, but a longer pause nearly always misses


def openai_cache_seconds(request: Json, model: str) -> int:
    version = _GPT.search(model)
    if not version:
        return 0
    asked = field_of(request.get("prompt_cache_options"), "ttl") or request.get("prompt_cache_retention")
    if str(asked) in _LIFETIMES_S:
        return _LIFETIMES_S[str(asked)]
    return _LIFETIMES_S["30m"] if (int(version[1]), int(version[2] or 0)) >= (5, 6) else _OLDER_LIFETIME_S


def openai_overstate(usage: object, name: str, tokens: int) -> None:
    add_to_counts(usage, [name, "total_tokens"], tokens)
    add_to_counts(field_of(usage, f"{name}_details"), ["cached_tokens"], tokens)


def opening_instructions(items: Sequence[Json]) -> list[str]:
    opening = takewhile(lambda item: item.get("role") in ("system", "developer"), items)
    return [holder[slot] for item in opening for holder, slot in texts(item, "content", ("text", "input_text"))]


def openai_error(status: int, message: str) -> Json:
    kind = "invalid_request_error" if status == 400 else "server_error"
    code = "rate_limit_exceeded" if status == 429 else kind
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def openai_usage(reply: Json, input_name: str = "input_tokens", output_name: str = "output_tokens") -> Usage:
    """OpenAI's input count includes the cached tokens."""
    usage = reply.get("usage")
    details = field_of(usage, f"{input_name}_details")
    read = count_of(details, "cached_tokens")
    written = count_of(details, "cache_write_tokens")
    return Usage(
        input=max(0, count_of(usage, input_name) - read - written),
        cache_read=read,
        cache_write=written,
        cache_write_12h=count_of(field_of(details, "cache_write_tokens_details"), "ttl_12h_tokens"),
        output=count_of(usage, output_name),
        tier=tier_of(reply.get("service_tier")),
    )


def _body(entry: Json) -> Json:
    """What a tool or a call holds under the name of its type."""
    body = entry.get(entry.get("type") or "function")
    return body if isinstance(body, dict) else {}


def _call(call: Json) -> Part:
    body = _body(call)
    arguments = arguments_of(body.get("arguments", body.get("input")))
    signed = bool(call.get("extra_content"))  # where Gemini's thought signature travels
    return Part("call", call, call.get("id") or "", name=body.get("name") or "", arguments=arguments, signed=signed)


def _reasoning(message: Json) -> Json:
    return {
        key: value for key, value in message.items() if key.startswith(("reasoning", "thinking")) and value is not None
    }


def _parts(message: Json) -> Iterator[Part]:
    if reasoning := _reasoning(message):
        details = objects(reasoning.get("reasoning_details")) + objects(reasoning.get("thinking_blocks"))
        opaque = [reasoning.get("reasoning_opaque"), *(each.get("data") or each.get("signature") for each in details)]
        signature = next(filter(None, reversed(opaque)), "")
        yield Part("reasoning", reasoning, str(signature), signed=bool(signature))
    if text := "".join(holder[slot] for holder, slot in texts(message, "content")):
        yield Part("text", {"content": text}, text=text)
    if message.get("refusal"):
        yield Part("other", {"refusal": message["refusal"]}, name="refusal")
    yield from map(_call, objects(message.get("tool_calls")))


def _sent_back(call: Part) -> Json:
    function = call.raw.get("function")
    if not isinstance(function, dict) or isinstance(function.get("arguments"), dict):
        return call.raw
    return {**call.raw, "function": {**function, "arguments": spelled_arguments(call)}}


class OpenAIChat(Wire):
    name = "openai-chat"
    # /v1/chat/completions, /openai/deployments/mine/chat/completions
    paths = re.compile(r"/chat/completions$")
    url_setting = "openai_url"
    history_field = "messages"
    keepalive = b": waiting\n\n"
    has_system_messages = True
    joins_reasoning = True

    def claims(self, item: Json) -> bool:
        return "parts" not in item and (item.get("role") in ("tool", "function") or bool(item.get("tool_calls")))

    def from_model(self, item: Json, after: Step | None = None) -> bool:
        return item.get("role") == "assistant"

    def read(self, item: Json, step: Step) -> None:
        if step.from_model:
            step.parts += _parts(item)
        elif item.get("role") in ("tool", "function"):
            call_id = str(item.get("tool_call_id") or "")
            name = str(item.get("name") or "")
            outputs = [Output(*place, call_id, name) for place in texts(item, "content")]
            media, opaque = other_parts(item.get("content"), ("text",), ("image_url", "file"))
            step.add_result(Result(item, call_id, name, outputs, media, opaque))
        elif item.get("role") == "user":
            step.prompts += [holder[slot] for holder, slot in texts(item, "content")]

    def traits(self, request: Json) -> Traits:
        tools = objects(request.get("tools"))
        no_splice = ""
        if request.get("n") not in (None, 1):
            no_splice = "it asks for several choices"
        elif len(tools) == _MOST_TOOLS:
            no_splice = f"it has {_MOST_TOOLS} tools, and OpenAI takes no more"
        return Traits(
            has_tools=any(tool.get("type") in (None, "function", "custom") for tool in tools),
            no_splice=no_splice,
            no_retrieval="the tool choice is forced" if request.get("tool_choice") not in (None, "auto") else "",
            clears=bool(request.get("transforms") or request.get("truncate_prompt_tokens")),
        )

    def tool(self, name: str, description: str, schema: Json) -> Json:
        return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}

    def tool_names(self, request: Json) -> Iterator[str]:
        return (str(_body(tool).get("name")) for tool in objects(request.get("tools")))

    def declare(self, request: Json, tool: Json) -> None:
        request["tools"] = [*(request.get("tools") or []), tool]

    def undeclare(self, request: Json, name: str) -> None:
        removed = next(tool for tool in request["tools"] if _body(tool).get("name") == name)
        request["tools"] = [tool for tool in request["tools"] if tool is not removed]
        request["tools"][-1] = request["tools"][-1] | _marks(removed)

    def turn(self, parts: Sequence[Part], request: Json, with_reasoning: bool = True) -> list[Json]:
        if not parts:
            return []
        text = "".join(part.text for part in parts)
        calls = [_sent_back(part) for part in parts if part.kind == "call"]
        message: Json = {"role": "assistant", "content": text}
        for part in parts:
            if part.kind == "other" or (part.kind == "reasoning" and with_reasoning):
                message |= part.raw
        if calls:
            message["content"] = text or None
            message["tool_calls"] = calls
        return [message]

    def text(self, text: str) -> Part:
        return Part("text", {"content": text}, text=text)

    def result(self, call: Part, text: str, is_error: bool, media: Sequence[Json] = ()) -> Json:
        content = [{"type": "text", "text": text}, *media] if media else text
        return {"role": "tool", "tool_call_id": call.id, "content": content}

    def fold(self, result: Result, stub: str) -> None:
        marks = {key: mark for part in objects(result.raw.get("content")) for key, mark in _marks(part).items()}
        result.raw["content"] = [{"type": "text", "text": stub, **marks}] if marks else stub

    def binds(self, reasoning: Part, model: str) -> bool:
        """Behind this format, only Claude's is known to be bound. Other servers demand theirs back."""
        return reasoning.signed and "claude" in model.lower()

    def without_reasoning(self, items: Sequence[Json], request: Json) -> list[Json]:
        return [without(item, _reasoning(item)) for item in items]

    def prefix(self, request: Json) -> dict[str, object]:
        tools = [without(tool, _CACHE_MARKS) for tool in objects(request.get("tools"))]
        return {"tools": tools, "system": opening_instructions(self.items(request))}

    def cache_seconds(self, request: Json, model: str) -> int:
        return openai_cache_seconds(request, model) or marked_seconds(request)

    def overstate(self, payload: Json, tokens: int) -> None:
        openai_overstate(payload.get("usage"), "prompt_tokens", tokens)

    def add_results(self, items: list[Json], results: Mapping[int, Json]) -> None:
        merge_results(items, results, list(takewhile(bool, (item.get("role") == "tool" for item in items))))

    def carry_over(self, old: Sequence[Json], new: list[Json]) -> None:
        for message in old:
            last = new[-1] = new[-1] | _marks(message)
            inner = {key: mark for part in objects(message.get("content")) for key, mark in _marks(part).items()}
            if inner and isinstance(last["content"], str):
                last["content"] = [{"type": "text", "text": last["content"], **inner}]
            else:
                last |= inner

    def splice(self, screen: Screen) -> Splice:
        return _Splice(self, screen)

    def error(self, status: int, message: str) -> Json:
        return openai_error(status, message)


def _marks(entry: Json) -> Json:
    return {key: entry[key] for key in _CACHE_MARKS if entry.get(key)}


def _accumulate(whole: Json, fragment: Json) -> None:
    for key, value in fragment.items():
        known = whole.get(key)
        if isinstance(value, dict):
            _accumulate(whole.setdefault(key, {}), value)
        elif isinstance(value, list):
            whole[key] = entries = known or []
            for entry in value:
                if entries and _continues(entries[-1], entry):
                    _accumulate(entries[-1], entry)
                else:
                    entries.append(dict(entry) if isinstance(entry, dict) else entry)
        elif isinstance(value, str) and isinstance(known, str):
            repeated = key in _LABELS or (key == "name" and value == known)
            whole[key] = (known or value) if repeated else known + value
        elif value is not None:
            whole[key] = value


def _continues(entry: object, fragment: object) -> bool:
    """Whether a fragment is more of the same piece of reasoning."""
    same = all(field_of(entry, key) == field_of(fragment, key) for key in ("type", "index"))
    return (
        same and field_of(entry, "type") is not None and not (field_of(entry, "data") or field_of(entry, "signature"))
    )


class _Splice(Splice):
    def __init__(self, wire: Wire, screen: Screen) -> None:
        super().__init__(wire, screen)
        self._head: Json = {}  # what every chunk repeats
        self._details_before = 0

    def _start_round(self) -> None:
        super()._start_round()
        self._message: Json = {}
        self._calls: list[Json] = []
        self._slots: dict[object, int] = {}  # from the provider's index to a place in _calls
        self._closing: list[bytes] = []

    def next_round(self) -> None:
        details = objects(self._message.get("reasoning_details"))
        self._details_before += max(((each.get("index") or 0) + 1 for each in details), default=0)
        super().next_round()

    def feed(self, event: sse.Event) -> Iterable[bytes]:
        chunk = event.json
        choice = next(iter(objects(chunk.get("choices"))), {})
        if chunk.get("error") or choice.get("finish_reason") == "error":
            self.round.failed = True
            return [event.raw]
        self._note(chunk, choice)
        if event.data == b"[DONE]" or (not choice and chunk.get("usage")):
            self.round.finished |= event.data == b"[DONE]"
            self._closing.append(self._encode(chunk, event))
            return []
        if choice:
            return self._delta(event, choice)
        return [self._encode(chunk, event)]

    def _note(self, chunk: Json, choice: Json) -> None:
        self.round.id = self.round.id or chunk.get("id") or ""
        if not self._head.get("id"):
            self._head = {key: chunk[key] for key in ("id", "object", "created", "model") if key in chunk}
        self.round.finished |= bool(choice.get("finish_reason"))
        self.round.cut |= str(choice.get("finish_reason") or "").lower() not in _NATURAL_STOPS
        if chunk.get("usage"):
            self.round.count(openai_usage(chunk, "prompt_tokens", "completion_tokens"))

    def _delta(self, event: sse.Event, choice: Json) -> list[bytes]:
        original = choice.get("delta") or {}
        delta = {key: value for key, value in original.items() if key != "tool_calls"}
        _accumulate(self._message, delta)
        for fragment in objects(original.get("tool_calls")):
            self._fragment(fragment)
        if self._earlier:
            self._continue_client_message(delta)
        delta |= self._released()
        chunk = event.json
        if choice.get("finish_reason") or self._closing:
            if not any(delta.values()):
                self._closing.append(self._encode({**chunk, "choices": [{**choice, "delta": {}}]}, event))
                return []
            self._closing.append(self._encode({**chunk, "choices": [{**choice, "delta": {}, "logprobs": None}]}, event))
            chunk = {key: value for key, value in chunk.items() if key != "usage"}
            choice = {**choice, "finish_reason": None}
        elif original.get("tool_calls") and not any(delta.values()):
            return []
        elif not self._earlier and delta == {k: v for k, v in original.items() if k != "tool_calls" or v}:
            return [event.raw]
        return [self._encode({**chunk, "choices": [{**choice, "delta": delta}]}, event)]

    def _continue_client_message(self, delta: Json) -> None:
        """Clients join strings, and list entries that have the same index."""
        delta.pop("role", None)
        if details := objects(delta.get("reasoning_details")):
            delta["reasoning_details"] = [
                {**each, "index": each["index"] + self._details_before} if each.get("index") is not None else each
                for each in details
            ]

    def _fragment(self, fragment: Json) -> None:
        slot = self._slots.get(fragment.get("index"))
        # Some servers give every call index 0, or none.
        if slot is None or (fragment.get("id") or None) not in (None, self._calls[slot].get("id", fragment.get("id"))):
            slot = self._slots[fragment.get("index")] = len(self._calls)
            self._calls.append({"type": fragment.get("type") or "function"})
            if self._screen.holds(_body(fragment).get("name") or ""):
                self._gate.hold(slot)
        _accumulate(self._calls[slot], {key: value for key, value in fragment.items() if key != "index"})
        self._gate.add(slot, fragment)

    def _released(self) -> Json:
        calls = [{**fragment, "index": index} for index, fragment in self._gate.drain()]
        return {"tool_calls": calls} if calls else {}

    def _encode(self, chunk: Json, event: sse.Event) -> bytes:
        if chunk.get("id") and self._earlier:
            chunk = {**chunk, "id": self._head.get("id", chunk["id"])}
        return event.raw if chunk == event.json else sse.data(chunk)

    def end_round(self) -> Iterable[bytes]:
        self.round.parts += _parts(self._message)
        if self.round.finished:
            for slot, call in enumerate(self._calls):
                self._gate.release(slot, shown=self.round.add(_call(call), self._screen))
        for index, fragment in self._gate.abandon():
            choice = {"index": 0, "delta": {"tool_calls": [{**fragment, "index": index}]}, "finish_reason": None}
            yield sse.data({**self._head, "choices": [choice]})

    def close(self) -> Iterable[bytes]:
        return self._closing

    def feed_whole(self, reply: Json) -> None:
        self._reply = reply
        choice = next(iter(objects(reply.get("choices"))), {})
        self._note(reply, choice)
        self.round.finished = bool(choice)
        for part in _parts(choice.get("message") or {}):
            self.round.add(part, self._screen)

    def whole(self) -> Json:
        if not self.round.finished or not self.hides_anything:
            return self._reply
        choice = self._reply["choices"][0]
        shown = self._shown()
        message = {key: value for key, value in choice["message"].items() if key != "tool_calls"}
        message["content"] = "".join(part.text for part in shown) or message.get("content")
        reasoning: Json = {}  # as a client would have it from the stream
        for key, value in (field for part in shown if part.kind == "reasoning" for field in part.raw.items()):
            reasoning[key] = [*reasoning.get(key, []), *value] if isinstance(value, list) else value
        message |= reasoning
        if calls := [part.raw for part in shown if part.kind == "call"]:
            message["tool_calls"] = calls
        return {**self._reply, "choices": [{**choice, "message": message}]}
