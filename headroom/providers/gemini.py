"""Gemini generateContent: the public API, Vertex, and the Code Assist wrapper."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from headroom import jsontext
from headroom.jsontext import Json
from headroom.providers import sse
from headroom.providers.base import Output, Part, Result, Step, Traits, Wire, arguments_of
from headroom.providers.fields import add_to_counts, count_of, field_of, merge_results, objects, tier_of
from headroom.providers.splice import Screen, Splice
from headroom.usage import Usage

# What clients put on a call whose signature they do not have.
_PLACEHOLDERS = ("skip_thought_signature_validator", "context_engineering_is_the_way_to_go")
_STATUSES = {400: "INVALID_ARGUMENT", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}


@functools.cache
def _snake_case(name: str) -> str:
    return re.sub("[A-Z]", r"_\g<0>", name).lower()


def _get(value: object, *path: str) -> Any:
    """A nested field. The API takes each name in camel case or in snake case."""
    for name in path:
        value = field_of(value, name) or field_of(value, _snake_case(name))
    return value


def _inner(request: Json) -> Json:
    """Code Assist and countTokens wrap the request."""
    inner: Json = request.get("request") or _get(request, "generateContentRequest") or request
    return inner


def _declarations(request: Json) -> Iterator[list[Json]]:
    return filter(None, (_get(group, "functionDeclarations") for group in objects(_inner(request).get("tools"))))


def _part(part: Json) -> Part:
    signature = str(_get(part, "thoughtSignature") or "")
    signed = bool(signature) and signature not in _PLACEHOLDERS
    item_id = signature if signed else ""
    if call := _get(part, "functionCall"):
        name = call.get("name") or ""
        arguments = arguments_of(call.get("args", {}))
        return Part("call", part, call.get("id") or "", item_id, name=name, arguments=arguments, signed=signed)
    if isinstance(part.get("text"), str) and not part.get("thought"):
        return Part("text", part, item_id=item_id, text=part["text"], signed=signed)
    return Part("other", part, item_id=item_id, name="thought" if part.get("thought") else "", signed=signed)


def _sent_back(part: Part) -> Json:
    """A model can write any JSON for arguments, but the API reads only an object."""
    if "functionCall" not in part.raw or isinstance(part.arguments, dict):
        return part.raw
    return {**part.raw, "functionCall": {**part.raw["functionCall"], "args": part.input}}


def usage_of(counts: Json) -> Usage:
    """Of a reply's `usageMetadata`, where the prompt includes the cached tokens."""
    read = count_of(counts, "cachedContentTokenCount")
    return Usage(
        input=max(0, count_of(counts, "promptTokenCount") - read),
        cache_read=read,
        output=count_of(counts, "candidatesTokenCount") + count_of(counts, "thoughtsTokenCount"),
        tier=tier_of(counts.get("serviceTier") or counts.get("trafficType")),
    )


class _Structured(Output):
    """A result that is an object, read as its JSON."""

    def replace(self, text: str) -> None:
        self.holder[self.slot] = {"error" if self.is_error else "output": text}


def _outputs(result: Json, call_id: str, name: str) -> list[Output]:
    response = result.get("response")
    if not isinstance(response, dict):
        return []
    failed = bool(response.get("error"))
    slots = [slot for slot, value in response.items() if isinstance(value, str)]
    if any(isinstance(value, dict | list) for value in response.values()):
        json = jsontext.dumps(response)
        if 2 * sum(len(response[slot]) for slot in slots) < len(json):
            return [_Structured(result, "response", call_id, name, failed, text=json)]
    return [Output(response, slot, call_id, name, failed) for slot in slots]


class Gemini(Wire):
    name = "gemini"
    # /v1beta/models/gemini-4-neon:streamGenerateContent, /v1internal:generateContent
    paths = re.compile(r":(streamG|g)enerateContent$")
    # /v1beta/models/gemini-4-neon:countTokens
    side_paths = re.compile(r":countTokens$")
    url_setting = "gemini_url"
    history_field = "contents"
    keepalive = b"\n\n"  # its SDKs take a comment for an error
    streams_as_array = True

    def claims(self, item: Json) -> bool:
        return "parts" in item

    def items(self, request: Json) -> list[Json]:
        inner = _inner(request)
        if isinstance(inner["contents"], dict):
            inner["contents"] = [inner["contents"]]
        contents: list[Json] = inner["contents"]
        return contents

    def from_model(self, item: Json, after: Step | None = None) -> bool:
        return item.get("role") == "model"

    def read(self, item: Json, step: Step) -> None:
        for part in objects(item.get("parts")):
            if step.from_model:
                step.parts.append(_part(part))
            elif isinstance(result := _get(part, "functionResponse"), dict):
                call_id = str(result.get("id") or "")
                name = str(result.get("name") or "")
                outputs = _outputs(result, call_id, name)
                step.add_result(Result(result, call_id, name, outputs, objects(result.get("parts"))))
            elif isinstance(part.get("text"), str):
                step.prompts.append(part["text"])

    def traits(self, request: Json) -> Traits:
        inner = _inner(request)
        calling = _get(inner, "toolConfig", "functionCallingConfig")
        forced = str(_get(calling, "mode") or "").upper() in ("ANY", "NONE") or _get(calling, "allowedFunctionNames")
        obstacles = {
            "it uses cached content": _get(inner, "cachedContent"),
            "it asks for several candidates": _get(inner, "generationConfig", "candidateCount") not in (None, 1),
            "it streams the arguments of calls": _get(calling, "streamFunctionCallArguments"),
        }
        return Traits(
            has_tools=any(_declarations(request)),
            no_splice=next((reason for reason, present in obstacles.items() if present), ""),
            pinned=bool(_get(inner, "continuationToken")),
            no_retrieval="the tool choice is forced" if forced else "",
        )

    def tool(self, name: str, description: str, schema: Json) -> Json:
        return {"name": name, "description": description, "parameters": schema}

    def tool_names(self, request: Json) -> Iterator[str]:
        return (str(tool.get("name")) for group in _declarations(request) for tool in objects(group))

    def declare(self, request: Json, tool: Json) -> None:
        if (group := next(_declarations(request), None)) is not None:
            group.append(tool)
        else:
            inner = _inner(request)
            inner["tools"] = [*(inner.get("tools") or []), {"functionDeclarations": [tool]}]

    def undeclare(self, request: Json, name: str) -> None:
        for group in _declarations(request):
            group[:] = [tool for tool in group if tool.get("name") != name] or group

    def turn(self, parts: Sequence[Part], request: Json, with_reasoning: bool = True) -> list[Json]:
        joined: list[Json] = []
        for part in parts:
            if part.raw.keys() != {"text"}:
                joined.append(_sent_back(part))
            elif joined and joined[-1].keys() == {"text"}:
                joined[-1] = {"text": joined[-1]["text"] + part.text}
            elif part.text:
                joined.append(part.raw)
        return [{"role": "model", "parts": joined}] if joined else []

    def text(self, text: str) -> Part:
        return _part({"text": text})

    def result(self, call: Part, text: str, is_error: bool, media: Sequence[Json] = ()) -> Json:
        result: Json = {"name": call.name, "response": {"error" if is_error else "output": text}}
        if media:
            result["parts"] = list(media)
        if call.id:
            result = {"id": call.id, **result}
        return {"functionResponse": result}

    def fold(self, result: Result, stub: str) -> None:
        result.raw.pop("parts", None)
        if not result.outputs:
            result.raw["response"] = {"output": stub}
        for output in result.outputs:  # its fields that are not text stay
            output.replace(stub if output is result.outputs[0] else "")

    def prefix(self, request: Json) -> dict[str, object]:
        inner = _inner(request)
        return {"tools": inner.get("tools"), "system": _get(inner, "systemInstruction")}

    def overstate(self, payload: Json, tokens: int) -> None:
        names = ["promptTokenCount", "totalTokenCount", "cachedContentTokenCount"]
        add_to_counts(_response(payload).get("usageMetadata"), names, tokens)

    def add_results(self, items: list[Json], results: Mapping[int, Json]) -> None:
        if not items or not any(_get(part, "functionResponse") for part in objects(items[0].get("parts"))):
            items.insert(0, {"role": "user", "parts": []})
        parts = list(items[0]["parts"])
        merge_results(parts, results, [bool(_get(part, "functionResponse")) for part in parts])
        items[0] = {**items[0], "parts": parts}

    def carry_over(self, old: Sequence[Json], new: list[Json]) -> None:
        """A client may give an id to a call that had none, and its result then bears that id."""
        theirs = [call for item in old for part in objects(item.get("parts")) if (call := _get(part, "functionCall"))]
        parts = list(new[-1]["parts"])
        for index, part in enumerate(parts):
            call = part.get("functionCall")
            if call and theirs and theirs[0].get("name") == call.get("name"):
                given = theirs.pop(0).get("id")
                if given:
                    parts[index] = {**part, "functionCall": {"id": given, **call}}
        new[-1] = {**new[-1], "parts": parts}

    def unpin(self, request: Json) -> None:
        for name in ("continuationToken", "continuation_token"):
            _inner(request).pop(name, None)

    def splice(self, screen: Screen) -> Splice:
        return _Splice(self, screen)

    def error(self, status: int, message: str) -> Json:
        return {"error": {"code": status, "message": message, "status": _STATUSES.get(status, "INTERNAL")}}


def _response(chunk: Json) -> Json:
    response: Json = chunk.get("response") or chunk
    return response


def _candidate(chunk: Json) -> Json:
    return next(iter(objects(_response(chunk).get("candidates"))), {})


def _with_parts(chunk: Json, parts: list[Json], closes: bool = True) -> Json:
    candidate = {key: value for key, value in _candidate(chunk).items() if closes or not key.startswith("finish")}
    candidate["content"] = {"role": "model", **(candidate.get("content") or {}), "parts": parts or [{"text": ""}]}
    response = {**_response(chunk), "candidates": [candidate]}
    return {**chunk, "response": response} if "response" in chunk else response


class _Splice(Splice):
    def _start_round(self) -> None:
        super()._start_round()
        self._closing: list[bytes] = []

    def feed(self, event: sse.Event) -> Iterable[bytes]:
        chunk = event.json
        if chunk.get("error"):
            self.round.failed = True
            return [event.raw]
        hidden_before = len(self.round.hidden)
        shown = self._take(chunk)
        intact = len(self.round.hidden) == hidden_before
        if not self.round.finished and intact:
            return [event.raw]
        if not self.round.finished:
            return [sse.data(_with_parts(chunk, shown))] if shown else []
        if not self.round.hidden or not _candidate(chunk):
            self._closing.append(event.raw)
            return []
        self._closing.append(sse.data(_with_parts(chunk, [])))
        return [sse.data(_with_parts(chunk, shown, closes=False))] if shown else []

    def _take(self, chunk: Json) -> list[Json]:
        response = _response(chunk)
        reason = _candidate(chunk).get("finishReason")
        self.round.id = self.round.id or response.get("responseId", "")
        self.round.finished |= bool(reason or _get(response, "promptFeedback", "blockReason"))
        self.round.cut |= reason not in (None, "STOP")
        counts = response.get("usageMetadata") or {}
        if any(counts.values()):
            self.round.count(usage_of(counts))
        parts = objects(_get(_candidate(chunk), "content", "parts"))
        return [part for part in parts if self.round.add(_part(part), self._screen)]

    def close(self) -> Iterable[bytes]:
        return self._closing

    def feed_whole(self, reply: Json) -> None:
        self._reply = reply
        self._take(reply)
        self.round.finished = True

    def whole(self) -> Json:
        if not self.hides_anything:
            return self._reply
        return _with_parts(self._reply, [part.raw for part in self._shown()])
