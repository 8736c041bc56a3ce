"""The files in which Claude Code, Codex and Gemini CLI keep their conversations, read a row at a time."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import ClassVar

from headroom import providers
from headroom.cache.journal import Billed
from headroom.jsontext import Json
from headroom.providers.base import Wire
from headroom.providers.fields import field_of, objects
from headroom.reports.past import PastRequest, PastResult, Thread


class Transcript:
    """`feed` raises for a row of an unknown shape, and the next row can still be fed."""

    client: ClassVar[str]
    wire: ClassVar[Wire]

    def __init__(self, time: float) -> None:
        self._time = time  # the file's, until a row has its own
        self._requests: list[PastRequest] = []

    @staticmethod
    def recognises(row: Json) -> bool:
        raise NotImplementedError

    def feed(self, row: Json) -> None:
        raise NotImplementedError

    def take(self, at_end: bool = False) -> Iterator[PastRequest]:
        """The requests read so far. The newest waits, since a later row may bring its usage."""
        while len(self._requests) > (not at_end):
            yield self._requests.pop(0)

    def _begin(self, thread: Thread, row: Json, id_: object, model: object) -> PastRequest:
        if isinstance(stamp := row.get("timestamp"), str):
            self._time = datetime.fromisoformat(stamp).timestamp()
        request = PastRequest(wire=self.wire, history=list(thread.entries), time=self._time, client=self.client)
        request.id, request.model = str(id_ or ""), str(model or "")
        self._requests.append(request)
        return request


def _count(usage: object, name: str) -> int:
    return max(0, int(field_of(usage, name) or 0))


class ClaudeCode(Transcript):
    """A row is a message, or one block of a reply. Sub-agents may share the file."""

    client, wire = "Claude Code", providers.ANTHROPIC

    def __init__(self, time: float) -> None:
        super().__init__(time)
        self._threads: dict[object, Thread] = defaultdict(lambda: Thread(self.wire))
        self._replies: set[str] = set()
        self._lengths: dict[object, int] = {}  # of the history after each row

    @staticmethod
    def recognises(row: Json) -> bool:
        return row.get("type") in ("user", "assistant") and isinstance(row.get("message"), dict)

    def feed(self, row: Json) -> None:
        thread = self._threads[row.get("agentId", "") if row.get("isSidechain") else None]
        if row.get("subtype") == "compact_boundary":
            thread.entries, self._lengths = [], {}
        elif row.get("type") == "assistant":
            self._reply(thread, row, row["message"])
        elif row.get("type") == "user":
            start = len(thread.entries)
            thread.add([{"role": "user", **row["message"]}])
            if not any(isinstance(entry, PastResult) for entry in thread.entries[start:]):
                del thread.entries[self._lengths.get(row.get("parentUuid"), start) : start]  # the user went back
        if "uuid" in row:
            self._lengths[row["uuid"]] = len(thread.entries)

    def _reply(self, thread: Thread, row: Json, message: Json) -> None:
        if message.get("model") == "<synthetic>":  # an error notice that no provider sent
            return
        id_, usage = message.get("id"), message.get("usage")
        if not id_ or id_ not in self._replies:
            self._replies.add(str(id_))
            self._begin(thread, row, id_, message.get("model"))
        thread.add([{"role": "assistant", **message}])
        if self._requests[-1].id == (id_ or ""):
            self._requests[-1].usage = Billed(
                input=_count(usage, "input_tokens"),
                cache_read=_count(usage, "cache_read_input_tokens"),
                cache_write=_count(usage, "cache_creation_input_tokens"),
                cache_write_1h=_count(field_of(usage, "cache_creation"), "ephemeral_1h_input_tokens"),
                output=_count(usage, "output_tokens"),
            )


class Codex(Transcript):
    """A row is an item of the history or an event. A reply's usage follows its items."""

    client, wire = "Codex", providers.RESPONSES

    def __init__(self, time: float) -> None:
        super().__init__(time)
        self._thread, self._model = Thread(self.wire), ""
        self._in_reply = False
        self._total: object = None

    @staticmethod
    def recognises(row: Json) -> bool:
        return row.get("type") in ("session_meta", "turn_context", "response_item") and "payload" in row

    def feed(self, row: Json) -> None:
        payload = row.get("payload", {})
        match row.get("type"):
            case "turn_context":
                self._model = payload.get("model", self._model)
            case "compacted":
                self._thread.entries = []
                self._thread.add(objects(payload.get("replacement_history")))
            case "response_item":
                from_model = self.wire.from_model(payload)
                if from_model and not self._in_reply:
                    self._begin(self._thread, row, payload.get("id") or payload.get("call_id"), self._model)
                self._in_reply = from_model
                self._thread.add([payload])
            case "event_msg" if payload.get("type") == "token_count" and payload.get("info"):
                self._bill(payload["info"])

    def _bill(self, info: Json) -> None:
        total, usage = info.get("total_token_usage"), info["last_token_usage"]
        if self._requests and (total is None or total != self._total):  # the event is also sent for rate limits
            read, written = _count(usage, "cached_input_tokens"), _count(usage, "cache_write_input_tokens")
            plain = max(0, _count(usage, "input_tokens") - read - written)
            self._requests[-1].usage = Billed(plain, read, written, output=_count(usage, "output_tokens"))
        self._total = total


class GeminiCli(Transcript):
    """A message is written again whenever it changes. Older versions write one object with all messages."""

    client, wire = "Gemini CLI", providers.GEMINI

    def __init__(self, time: float) -> None:
        super().__init__(time)
        self._thread = Thread(self.wire)
        self._done: set[object] = set()  # messages, and calls whose result has come

    @staticmethod
    def recognises(row: Json) -> bool:
        return "projectHash" in row or (row.get("type") in ("user", "gemini") and "content" in row)

    def feed(self, row: Json) -> None:
        for message in objects(row.get("messages") or field_of(row.get("$set"), "messages")) or [row]:
            is_new = message.get("id") is None or message["id"] not in self._done
            self._done.add(message.get("id"))
            if message.get("type") == "user" and is_new:
                content = message["content"]
                parts = [{"text": content}] if isinstance(content, str) else objects(content)
                self._thread.add([{"role": "user", "parts": [part for part in parts if "text" in part]}])
            elif message.get("type") == "gemini":
                self._reply(message, is_new)

    def _reply(self, message: Json, is_new: bool) -> None:
        if is_new:
            self._begin(self._thread, message, message.get("id"), message.get("model"))
        if (usage := message.get("tokens")) and self._requests[-1].id == message.get("id", ""):
            read, output = _count(usage, "cached"), _count(usage, "output") + _count(usage, "thoughts")
            self._requests[-1].usage = Billed(max(0, _count(usage, "input") - read), read, output=output)
        for call in objects(message.get("toolCalls")):
            if call.get("result") and (key := (message.get("id"), call.get("id"))) not in self._done:
                self._done.add(key)
                made = {"functionCall": {name: call.get(name) for name in ("id", "name", "args")}}
                self._thread.add([{"role": "model", "parts": [made]}, {"role": "user", "parts": call["result"]}])


KINDS: tuple[type[Transcript], ...] = (ClaudeCode, Codex, GeminiCli)
