"""The files in which Claude Code, Codex and Gemini CLI keep their conversations, read a row at a time.

Each reader follows its client's history through compactions and rewinds, and notes a request wherever a reply begins.
"""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import ClassVar

from headroom import jsontext, providers
from headroom.jsontext import Json
from headroom.keys import digest
from headroom.providers.anthropic_replies import usage_of
from headroom.providers.base import read_steps
from headroom.providers.fields import field_of, objects
from headroom.reports.past import Origin, PastRequest
from headroom.usage import Usage


class Transcript:
    """`feed` raises for a row of an unknown shape, and the next row can still be fed."""

    usual: ClassVar[Origin]

    def __init__(self, time: float) -> None:
        self._origin = self.usual
        self._time = time  # the file's, until a row has its own
        self._requests: list[PastRequest] = []

    @staticmethod
    def recognises(row: Json) -> bool:
        raise NotImplementedError

    def feed(self, row: Json) -> None:
        raise NotImplementedError

    def requests(self) -> list[PastRequest]:
        """Once every row has been fed."""
        return self._requests

    def _note_time(self, row: Json) -> float:
        if isinstance(stamp := row.get("timestamp"), str):
            self._time = datetime.fromisoformat(stamp).timestamp()
        return self._time

    def _checked(self, item: Json) -> Json:
        read_steps(self._origin.wire, [item])
        return item

    def _begin(self, thread: "Thread", id_: str, model: object) -> PastRequest:
        """A reply begins in the row just read. Its request left when the history was last added to."""
        thread.name = thread.name or id_
        request = PastRequest(
            origin=self._origin,
            thread=thread.name,
            history=list(thread.items),
            id=id_,
            model=str(model or ""),
            time=min(thread.extended or self._time, self._time),
            answered=self._time,
        )
        self._requests.append(request)
        thread.latest = request
        return request


@dataclass
class Thread:
    """One history. After a compaction there is another."""

    items: list[Json] = field(default_factory=list)
    name: str = ""  # the id of its first reply
    extended: float = 0.0
    latest: PastRequest | None = None
    places: dict[object, tuple[list[Json], int]] = field(default_factory=dict)  # by row: the items and their number


def _count(usage: object, name: str) -> int:
    return max(0, int(field_of(usage, name) or 0))


class ClaudeCode(Transcript):
    """A row is a message, or one block of a reply. Sub-agents may share the file."""

    usual = Origin(wire=providers.ANTHROPIC, client="Claude Code", host="api.anthropic.com")

    _HOSTS: ClassVar = {"msg_bdrk_": "bedrock-runtime.amazonaws.com", "msg_vrtx_": "aiplatform.googleapis.com"}

    def __init__(self, time: float) -> None:
        super().__init__(time)
        self._threads: dict[object, Thread] = {}  # by sub-agent
        self._replies: set[str] = set()

    @staticmethod
    def recognises(row: Json) -> bool:
        return row.get("type") in ("user", "assistant") and isinstance(row.get("message"), dict)

    def feed(self, row: Json) -> None:
        agent = row.get("agentId", "") if row.get("isSidechain") else None
        if agent not in self._threads or row.get("subtype") == "compact_boundary":
            self._threads[agent] = Thread()
        thread = self._threads[agent]
        if row.get("type") == "assistant":
            self._reply(thread, row, row["message"])
        elif row.get("type") == "user":
            self._prompt(thread, row)
        if "uuid" in row:
            thread.places[row["uuid"]] = thread.items, len(thread.items)

    def _prompt(self, thread: Thread, row: Json) -> None:
        item = {"role": "user", "content": row["message"]["content"]}
        (step,) = read_steps(self._origin.wire, [item])
        if not step.results and (place := thread.places.get(row.get("parentUuid"))):
            items, length = place
            if items is not thread.items or any(map(self._origin.wire.from_model, items[length:])):
                thread.items = items[:length]  # the user went back
        thread.items.append(item)
        thread.extended = self._note_time(row)

    def _reply(self, thread: Thread, row: Json, message: Json) -> None:
        if message.get("model") == "<synthetic>":  # an error notice that no provider sent
            return
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)
        item = self._checked({"role": "assistant", "content": blocks})
        usage = usage_of(message.get("usage") or {})
        id_ = str(message.get("id") or digest(jsontext.dumps(row)))
        self._note_time(row)
        if thread.latest and thread.latest.id == id_:  # results of its first calls may already have come
            thread.latest.reply[0]["content"] += blocks
            thread.latest.usage = usage
            return
        if id_ not in self._replies:
            self._replies.add(id_)
            self._origin = self._origin_of(row, id_)
            request = self._begin(thread, id_, message.get("model"))
            request.reply = [item]
            request.usage = usage
        thread.items.append(item)

    def _origin_of(self, row: Json, reply_id: str) -> Origin:
        return replace(
            self.usual,
            host=self._HOSTS.get(reply_id[:9], self.usual.host),
            user_agent=f"claude-cli/{row.get('version', 0)} (external, {row.get('entrypoint', 'cli')})",
            session=str(row.get("sessionId", "")),
            project=self._origin.project or str(row.get("cwd", "")),  # later rows follow each `cd` of the agent's
            kind="subagent" if row.get("isSidechain") else "main",
        )

    def requests(self) -> list[PastRequest]:
        """Only a request that wrote to the cache shows which lifetime it asked for."""
        lifetimes: dict[str, int] = {}
        for request in self._requests:
            if request.usage.cache_write:
                lifetimes[request.thread] = 3600 if request.usage.cache_write_1h else 300
            request.cache_seconds = lifetimes.get(request.thread, 300)
        return self._requests


class Codex(Transcript):
    """A row is an item of the history or an event. A reply's usage follows its items."""

    usual = Origin(wire=providers.RESPONSES, client="Codex", host="api.openai.com")

    def __init__(self, time: float) -> None:
        super().__init__(time)
        self._thread = Thread()
        self._model = ""
        self._in_reply = False
        self._total: object = None

    @staticmethod
    def recognises(row: Json) -> bool:
        return row.get("type") in ("session_meta", "turn_context", "response_item") and "payload" in row

    def feed(self, row: Json) -> None:
        payload = row.get("payload", {})
        match row.get("type"), payload.get("type"):
            case "session_meta", _:
                kind = "subagent" if field_of(payload.get("source"), "subagent") else ""
                session = str(payload.get("id", ""))
                self._origin = replace(self._origin, session=session, project=str(payload.get("cwd", "")), kind=kind)
            case "turn_context", _:
                self._model = payload.get("model", self._model)
            case "compacted", _:
                summary = {"type": "message", "role": "user", "content": str(payload.get("message", ""))}
                kept = objects(payload.get("replacement_history")) or [summary]
                self._thread = Thread(list(map(self._checked, kept)), extended=self._note_time(row))
                self._in_reply = False
            case "response_item", _:
                self._add(self._checked(payload), self._note_time(row))
            case "event_msg", "thread_rolled_back":
                self._roll_back(_count(payload, "num_turns"))
            case "event_msg", "token_count" if payload.get("info"):
                self._bill(payload)

    def requests(self) -> list[PastRequest]:
        """A reply has no id here, and a fork gives it a new time. So it is known by what it holds."""
        for request in self._requests:
            request.id = digest(jsontext.dumps(request.reply))
            request.thread = self._requests[int(request.thread)].id
        return self._requests

    def _add(self, item: Json, time: float) -> None:
        thread = self._thread
        from_model = self._origin.wire.from_model(item)
        if from_model and not self._in_reply:
            self._begin(thread, str(len(self._requests)), self._model)
        if from_model and thread.latest:
            thread.latest.reply.append(item)
        self._in_reply = from_model
        thread.items.append(item)
        thread.extended = time

    def _roll_back(self, turns: int) -> None:
        items = self._thread.items
        while turns and items:
            if read_steps(self._origin.wire, [items.pop()])[0].asked:
                turns -= 1
        self._in_reply = False

    def _bill(self, event: Json) -> None:
        total = event["info"].get("total_token_usage")
        usage = event["info"]["last_token_usage"]
        if field_of(event.get("rate_limits"), "plan_type"):
            self._origin = replace(self._origin, login="ChatGPT")
        request = self._thread.latest
        # The event is also sent for rate limits, and for a compaction, whose reply is no item.
        if request and not request.usage.prompt and (total is None or total != self._total):
            read = _count(usage, "cached_input_tokens")
            written = _count(usage, "cache_write_input_tokens")
            plain = max(0, _count(usage, "input_tokens") - read - written)
            request.usage = Usage(plain, read, written, output=_count(usage, "output_tokens"))
            request.origin = self._origin
        self._total = total


class GeminiCli(Transcript):
    """A message is written again whenever it changes, and later rows patch, move or remove messages.

    Older versions write one object with all messages.
    """

    usual = Origin(wire=providers.GEMINI, client="Gemini CLI", host="generativelanguage.googleapis.com")

    def __init__(self, time: float) -> None:
        super().__init__(time)
        self._thread = Thread()
        self._messages: dict[object, Json] = {}  # by id, in the history's order
        self._items: dict[object, list[Json]] = {}  # what each message stands for in a request
        self._answered: set[object] = set()  # calls whose result stands in their own message
        self._replies: dict[object, PastRequest] = {}

    @staticmethod
    def recognises(row: Json) -> bool:
        return "projectHash" in row or (row.get("type") in ("user", "gemini") and "content" in row)

    def feed(self, row: Json) -> None:
        if "sessionId" in row:
            kind = "subagent" if row.get("kind") == "subagent" else ""
            self._origin = replace(self._origin, session=str(row["sessionId"]), kind=kind)
        if "$rewindTo" in row:
            self._rewind(row["$rewindTo"])
        elif "$patch" in row:
            self._patch(row["$patch"])
        elif (messages := row.get("messages", field_of(row.get("$set"), "messages"))) is not None:
            self._messages.clear()
            for message in objects(messages):
                self._write(message)
        else:
            self._write(row)

    def _write(self, message: Json) -> None:
        if message.get("type") not in ("user", "gemini"):
            return
        id_ = message.get("id") or digest(jsontext.dumps(message))
        self._note_time(message)
        # The client also writes turns of its own in the model's name, such as after a summary.
        is_reply = message["type"] == "gemini" and (message.get("model") or message.get("tokens"))
        if is_reply and id_ not in self._replies:
            self._thread.items = [item for other in self._messages if other != id_ for item in self._items[other]]
            self._replies[id_] = self._begin(self._thread, str(id_), message.get("model"))
        self._keep(id_, message)
        if request := self._replies.get(id_):
            request.reply = self._items[id_][:1]
            read = _count(usage := message.get("tokens"), "cached")
            output = _count(usage, "output") + _count(usage, "thoughts")
            request.usage = Usage(max(0, _count(usage, "input") - read), read, output=output)
        for call in objects(message.get("toolCalls")):
            self._note_time(call)
        self._thread.extended = self._time

    def _keep(self, id_: object, message: Json) -> None:
        content = message.get("content") or []
        parts = [{"text": content}] if isinstance(content, str) else objects(content)
        if message["type"] == "user":  # a result is written twice: with its call, and as the user's turn
            turns = {"user": [part for part in parts if _answers(part) not in self._answered]}
        else:
            turns = self._exchange(parts, objects(message.get("toolCalls")))
        self._items[id_] = [self._checked({"role": role, "parts": each}) for role, each in turns.items() if each]
        self._messages[id_] = message

    def _exchange(self, parts: list[Json], calls: list[Json]) -> dict[str, list[Json]]:
        said = [part for part in parts if not (calls and "functionCall" in part)]
        results: list[Json] = []
        for call in calls:
            said.append({"functionCall": {name: call.get(name) for name in ("id", "name", "args")}})
            # A patch gives each call the results of its whole turn.
            own = [part for part in objects(call.get("result")) if _answers(part) in (call.get("id"), None)]
            if own:
                self._answered.add(call.get("id") or "")
            results += own
        return {"model": said, "user": results}

    def _rewind(self, target: object) -> None:
        while self._messages and self._messages.popitem()[0] != target:
            continue

    def _patch(self, patch: Json) -> None:
        for update in [patch, *objects(patch.get("updates"))]:
            if message := self._messages.get(update.get("id")):
                message["content"] = update.get("content", message.get("content"))
                changes = {change.get("id"): change for change in objects(update.get("toolCalls"))}
                for call in objects(message.get("toolCalls")):
                    call.update(changes.get(call.get("id"), {}))
                self._keep(update["id"], message)
        for id_ in patch.get("removeIds", ()):
            self._messages.pop(id_, None)
        for id_ in patch.get("orderIds", ()):
            if id_ in self._messages:
                self._messages[id_] = self._messages.pop(id_)


def _answers(part: Json) -> object:
    """The id of the call that a part answers, or None if it is no result."""
    return field_of(part["functionResponse"], "id") or "" if "functionResponse" in part else None


KINDS: tuple[type[Transcript], ...] = (ClaudeCode, Codex, GeminiCli)
