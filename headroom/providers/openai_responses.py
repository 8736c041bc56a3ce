"""OpenAI Responses."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from headroom.jsontext import Json
from headroom.providers import responses_tools, sse
from headroom.providers.base import Output, Part, Result, Step, Traits, Wire, arguments_of, spelled_arguments
from headroom.providers.fields import field_of, merge_results, objects, other_parts, texts, without
from headroom.providers.openai_chat import (
    openai_cache_seconds,
    openai_error,
    openai_overstate,
    openai_usage,
    opening_instructions,
)
from headroom.providers.splice import Screen, Splice

# Calls that the client runs and that we can answer in its place, with the field that holds their arguments.
_CALLS = {
    "function_call": "arguments",
    "custom_tool_call": "input",
    "shell_call": "action",
    "local_shell_call": "action",
    "apply_patch_call": "operation",
}
_OUTPUTS = {f"{kind}_output" for kind in _CALLS}
# Servers keep adding kinds of item, so any that is not named here counts as the model's.
_FROM_CLIENT = {
    *_OUTPUTS,
    *("computer_call_output", "tool_search_output", "mcp_approval_response"),
    *("additional_tools", "configuration_update", "compaction_trigger", "agent_message"),
}
_HOSTED = ("web_search", "file_search", "code_interpreter", "image_generation", "mcp")
_TEXT = ("input_text", "output_text", "text")
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


def _kind(item: Json) -> str:
    kind = item.get("type")
    if kind == "context_compaction":  # Codex's name both for the request to compact and for the summary that results
        return "compaction" if item.get("encrypted_content") else "compaction_trigger"
    if kind:
        return str(kind)
    return "message" if "role" in item else "item_reference"


def _part(item: Json) -> Part:
    kind = _kind(item)
    item_id = item.get("id") or ""
    if kind == "message":
        text = "".join(holder[slot] for holder, slot in texts(item, "content", _TEXT))
        return Part("text", item, item_id=item_id, text=text)
    if kind == "reasoning":
        return Part("reasoning", item, item.get("encrypted_content") or item_id, item_id, signed=True)
    hosted = str(field_of(item.get("environment"), "type")).startswith("container")
    if kind in _CALLS and not hosted:
        name = item.get("name") or kind.removesuffix("_call")
        arguments = arguments_of(item.get(_CALLS[kind]))
        for_program = field_of(item.get("caller"), "type") == "program"
        call = Part("call", item, item.get("call_id") or "", item_id, "", name, arguments, for_program=for_program)
        if item.get("namespace") != responses_tools.DEFAULT_NAMESPACE:
            call.namespace = item.get("namespace") or ""
        return call
    if kind in ("computer_call", "mcp_approval_request") or item.get("execution") == "client":
        return Part("call", item, item.get("call_id") or item_id, item_id, name=kind, for_program=True)
    return Part("other", item, item_id=item_id, name=kind, signed=item_id.startswith("rs_"))


def _sent_back(part: Part) -> Json:
    if part.raw.get("type") == "function_call":
        return {**part.raw, "arguments": spelled_arguments(part)}
    return part.raw


class OpenAIResponses(Wire):
    name = "openai-responses"
    # /v1/responses, /backend-api/codex/responses
    paths = re.compile(r"/responses$")
    # /v1/responses/compact
    side_paths = re.compile(r"/responses/(compact|input_tokens)$")
    url_setting = "openai_url"
    history_field = "input"
    keepalive = b": waiting\n\n"
    has_system_messages = True
    has_websocket = True

    def claims(self, item: Json) -> bool:
        return "role" not in item

    def items(self, request: Json) -> list[Json]:
        given = request.get("input")
        if not isinstance(given, list):
            request["input"] = [{"role": "user", "content": given}] if given else []
        items: list[Json] = request["input"]
        return items

    def from_model(self, item: Json, after: Step | None = None) -> bool:
        kind = _kind(item)
        if kind == "message":
            return item.get("role") == "assistant"
        if kind not in _FROM_CLIENT or item.get("execution") == "server":
            return True
        hosted = (part.raw.get("call_id") for part in (after.parts if after else ()) if part.kind == "other")
        return item.get("call_id", "") in hosted

    def read(self, item: Json, step: Step) -> None:
        kind = _kind(item)
        step.compacts |= kind.startswith("compaction") and kind != "compaction_trigger"
        if step.from_model:
            step.parts.append(_part(item))
        elif kind in _OUTPUTS:
            call_id = str(item.get("call_id") or item.get("id") or "")
            for_program = field_of(item.get("caller"), "type") == "program"
            failed = item.get("status") == "failed"
            places = [(*place, failed) for place in texts(item, "output", _TEXT)]
            for chunk in objects(item.get("output")):
                failed = bool(field_of(chunk.get("outcome"), "exit_code"))
                places += [(chunk, slot, failed) for slot in ("stdout", "stderr") if isinstance(chunk.get(slot), str)]
            outputs = [Output(holder, slot, call_id, "", bad, for_program) for holder, slot, bad in places]
            media, opaque = other_parts(item.get("output"), _TEXT, ("input_image", "input_file"))
            step.add_result(Result(item, call_id, "", outputs, media, opaque and kind != "shell_call_output"))
        elif item.get("role") == "user":
            step.prompts += [holder[slot] for holder, slot in texts(item, "content", _TEXT)]

    def traits(self, request: Json) -> Traits:
        tools = responses_tools.definitions(request)
        no_retrieval = ""
        if request.get("tool_choice") not in (None, "auto"):
            no_retrieval = "the tool choice is forced"
        elif responses_tools.are_withdrawn(request):
            no_retrieval = "the client has withdrawn its tools"
        return Traits(
            has_tools=any(not str(tool.get("type")).startswith(_HOSTED) for tool in tools),
            untouchable="the provider holds the history in a conversation" if request.get("conversation") else "",
            no_splice="it runs in the background" if request.get("background") else "",
            no_retrieval=no_retrieval,
            clears=request.get("truncation") == "auto",
            program_tools=frozenset(str(tool.get("name")) for tool in tools if tool.get("output_schema")),
            stored=request.get("store") is not False,
            previous_reply=request.get("previous_response_id") or "",
        )

    def tool(self, name: str, description: str, schema: Json) -> Json:
        return {"type": "function", "name": name, "description": description, "parameters": schema, "strict": False}

    def placed(self, tool: Json, request: Json) -> Json:
        return responses_tools.placed(tool, request)

    def tool_names(self, request: Json) -> Iterator[str]:
        return responses_tools.names(request)

    def declare(self, request: Json, tool: Json) -> None:
        responses_tools.declare(request, tool)

    def undeclare(self, request: Json, name: str) -> None:
        responses_tools.undeclare(request, name)

    def turn(self, parts: Sequence[Part], request: Json, with_reasoning: bool = True) -> list[Json]:
        stored = request.get("store") is not False
        reasoning = [part for part in parts if part.kind == "reasoning"]
        if all(with_reasoning and (stored or part.raw.get("encrypted_content")) for part in reasoning):
            return list(map(_sent_back, parts))
        items = []
        for part in parts:
            if part.kind == "other":
                items.append(part.raw)
            elif part.kind != "reasoning":
                items.append(without(_sent_back(part), ("id",)))  # an item's id ties it to the reasoning before it
        return items

    def text(self, text: str) -> Part:
        return _part({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})

    def result(self, call: Part, text: str, is_error: bool, media: Sequence[Json] = ()) -> Json:
        kind = _kind(call.raw)
        result: Json = {"type": f"{kind}_output", "call_id": call.id, "output": text}
        if media:
            result["output"] = [{"type": "input_text", "text": text}, *media]
        if kind == "shell_call":
            result["output"] = [{"stdout": "", "stderr": text, "outcome": {"type": "exit", "exit_code": 1}}]
        if kind == "apply_patch_call":
            result["status"] = "failed"
        return result

    def fold(self, result: Result, stub: str) -> None:
        if _kind(result.raw) != "shell_call_output":
            result.raw["output"] = stub
            return
        for output in result.outputs:  # each command keeps its outcome
            output.replace(stub if output is result.outputs[0] else "")

    def binds(self, reasoning: Part, model: str) -> bool:
        return bool(reasoning.raw.get("encrypted_content"))

    def prefix(self, request: Json) -> dict[str, object]:
        system = [request.get("instructions"), *opening_instructions(self.items(request))]
        return {"tools": responses_tools.lists(request)[:1], "system": system}

    def cache_seconds(self, request: Json, model: str) -> int:
        return openai_cache_seconds(request, model)

    def overstate(self, payload: Json, tokens: int) -> None:
        openai_overstate(payload.get("usage") or field_of(payload.get("response"), "usage"), "input_tokens", tokens)

    def add_results(self, items: list[Json], results: Mapping[int, Json]) -> None:
        merge_results(items, results, [_kind(item).endswith("_call_output") for item in items])

    def carry_over(self, old: Sequence[Json], new: list[Json]) -> None:
        """Breakpoints stand on input parts only."""

    def extend(self, request: Json, items: list[Json]) -> None:
        history = self.items(request)
        end = len(history)
        if history and _kind(history[-1]) == "compaction_trigger":  # which must stay last
            end -= 1
        history[end:end] = items

    def continue_after(self, request: Json, reply_id: str) -> None:
        request["previous_response_id"] = reply_id

    def splice(self, screen: Screen) -> Splice:
        return _Splice(self, screen)

    def error(self, status: int, message: str) -> Json:
        return openai_error(status, message)


class _Splice(Splice):
    def __init__(self, wire: Wire, screen: Screen) -> None:
        super().__init__(wire, screen)
        self._opened: Json = {}  # the response object that the client was first shown
        self._sequence: int | None = None

    def _start_round(self) -> None:
        super()._start_round()
        self._ending: sse.Event | None = None
        self._after_ending: list[bytes] = []
        self._indices: dict[str, int] = {}  # of items by their ids, for a server that does not number them
        self._newest = -1

    def feed(self, event: sse.Event) -> Iterable[bytes]:
        payload = event.json
        kind = payload.get("type")
        if self._ending:
            self._after_ending.append(event.raw)
            return []
        if kind in _ENDINGS:
            self._ending = event
            self.feed_whole(payload["response"])
            self.round.cut |= kind != "response.completed"
            return []
        if isinstance(payload.get("response"), dict):
            self.round.id = self.round.id or payload["response"].get("id", "")
            if self._earlier:
                return []
            self._opened = self._without_our_tool(payload["response"])
            return [self._encode(event, response=self._opened)]
        if (index := self._index_of(payload)) is not None:
            self._item_event(index, event)
            return self._numbered(self._gate.drain())
        self.round.failed |= kind == "error"
        return [self._encode(event)]

    def _index_of(self, payload: Json) -> int | None:
        """The item that an event belongs to. llama.cpp gives no index, and names a call by its `call_id` alone."""
        if isinstance(payload.get("output_index"), int):
            return int(payload["output_index"])
        item = payload.get("item")
        if item is None and "item_id" not in payload:
            return None
        names = [name for name in (payload.get("item_id"), field_of(item, "id"), field_of(item, "call_id")) if name]
        known = [self._indices[name] for name in names if name in self._indices]
        if payload.get("type") == "response.output_item.added" or (item and names and not known):
            self._newest += 1
            self._indices |= dict.fromkeys(names, self._newest)
            return self._newest
        return known[0] if known else self._newest

    def _numbered(self, events: Iterable[tuple[int, sse.Event]]) -> list[bytes]:
        out = []
        for index, event in events:
            if "output_index" in event.json:
                out.append(self._encode(event, output_index=index))
            else:
                out.append(self._encode(event))
        return out

    def _item_event(self, index: int, event: sse.Event) -> None:
        self._gate.add(index, event)
        if event.json["type"] == "response.output_item.added":
            part = _part(event.json["item"])
            if part.kind == "call" and self._screen.holds(part.name):
                self._gate.hold(index)
        elif event.json["type"] == "response.output_item.done":
            self._gate.release(index, self.round.add(_part(event.json["item"]), self._screen))

    def _encode(self, event: sse.Event, **changes: object) -> bytes:
        if isinstance(number := event.json.get("sequence_number"), int):
            if self._sequence is not None:
                number = self._sequence + 1
            self._sequence = number
            changes["sequence_number"] = number
        if all(event.json[key] == value for key, value in changes.items()):
            return event.raw
        return sse.named(event.json | changes)

    def _without_our_tool(self, response: Json) -> Json:
        """A response repeats the request's tools."""
        tools = objects(response.get("tools"))
        theirs = responses_tools.without_tool(tools, self._screen.tool_name)
        if theirs == tools:
            return response
        return {**response, "tools": theirs}

    def end_round(self) -> Iterable[bytes]:
        return self._numbered(self._gate.abandon())

    def close(self) -> Iterable[bytes]:
        if self._ending is None:
            return []
        response = self.whole()
        if self._earlier:
            response = {**response, "id": self._opened.get("id", response.get("id"))}
        return [self._encode(self._ending, response=response), *self._after_ending]

    def fail(self, status: int, body: bytes) -> bytes:
        # Codex acts on response.failed alone, and the official SDK raises only on an event with an "error" field.
        error = self._error_in(status, body)
        brief = {"code": error.get("code") or error.get("type") or "server_error", "message": error.get("message", "")}
        number = (self._sequence or 0) + 1
        response = {**self._opened, "status": "failed", "error": brief}
        return sse.named(
            {"type": "error", **brief, "param": None, "error": error, "sequence_number": number}
        ) + sse.named({"type": "response.failed", "response": response, "sequence_number": number + 1})

    def feed_whole(self, reply: Json) -> None:
        self._reply = reply
        self.round.id = reply.get("id", "")
        self.round.finished = True
        self.round.cut = reply.get("status") not in (None, "completed")
        self.round.count(openai_usage(reply))
        for item in objects(reply.get("output"))[len(self.round.parts) :]:
            self.round.add(_part(item), self._screen)

    def whole(self) -> Json:
        reply = self._without_our_tool(self._reply)
        if not self.hides_anything:
            return reply
        return {**reply, "output": [part.raw for part in self._shown()]}
