"""Writes a journal record for each request to a model, from a thread of its own."""

import logging
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from urllib.parse import unquote

from mitmproxy import http

from headroom import providers
from headroom.cache import journal
from headroom.cache.journal import Record
from headroom.ccr import measure
from headroom.ccr.conversation import Conversation
from headroom.jsontext import Json
from headroom.mitm.relay import Relay
from headroom.proxy.interceptors.base import interceptor_failure_counts

logger = logging.getLogger(__name__)

_BACKLOG = 64  # each record that waits holds its conversation in memory
_NAME_CHARS = 100
_CLIENTS = {
    "claude-cli": "Claude Code",
    "opencode": "opencode",
    "codex": "Codex",
    "geminicli": "Gemini CLI",
    "copilot": "Copilot",
}
_PRODUCT = re.compile(r"[\w.-]{1,40}")
_MODEL_IN_PATH = re.compile(r"/models?/([^/]+?)(?::\w+|/[\w-]+)$")


def client_of(request: http.Request) -> str:
    agent = request.headers.get("user-agent", "")
    signs = f"{agent} {request.headers.get('originator', '')}".lower()
    product = _PRODUCT.match(agent)
    return next((name for sign, name in _CLIENTS.items() if sign in signs), product[0] if product else "")


def model_of(request: http.Request, body: Json) -> str:
    in_path = _MODEL_IN_PATH.search(unquote(request.path.partition("?")[0]))
    model = body.get("model") or (in_path[1] if in_path else "")
    return model.removeprefix("models/")[:_NAME_CHARS] if isinstance(model, str) else ""


@dataclass
class _Draft:
    record: Record
    conversation: Conversation | None = None  # None if it was left alone
    newest: list[Json] | None = None


class Journal:
    """A listener, and an addon that must come after Headroom: its hooks see the flows that had no relay, too."""

    name = "headroom-journal"

    def __init__(self) -> None:
        self._drafts: dict[str, _Draft] = {}  # by flow
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="headroom-journal")
        self._room = threading.Semaphore(_BACKLOG)
        self._failures = Counter(interceptor_failure_counts())
        self._warned = False

    def left_alone(self, flow: http.HTTPFlow, reason: str) -> None:
        record = Record(left_alone=True, reason=reason)
        record.model = model_of(flow.request, {})
        self._begin(flow, _Draft(record))

    def rewritten(self, flow: http.HTTPFlow, conversation: Conversation) -> None:
        wire = conversation.wire
        newest = measure.newest_items(wire, wire.items(conversation.request))  # before a hidden round extends it
        joined_late = conversation.adopts and bool(newest) and wire.from_model(newest[0])
        record = Record(model=model_of(flow.request, conversation.request), edited=joined_late and conversation.changed)
        self._begin(flow, _Draft(record, conversation, newest))

    def _begin(self, flow: http.HTTPFlow, draft: _Draft) -> None:
        endpoint = providers.endpoint_of(flow.request.path)
        if endpoint is None or endpoint.replies:
            self._drafts[flow.id] = draft

    def finished(self, relay: Relay) -> None:
        if draft := self._drafts.get(relay.flow.id):
            record, rounds, wire = draft.record, relay.rounds, relay.conversation.wire
            record.model = record.model or model_of(relay.flow.request, rounds.request)
            if relay.conversation.resets:
                record.edited = True
                record.newest = measure.size_of(measure.newest_items(wire, wire.items(rounds.request)))
            record.rounds = [measure.billed(each.usage) for each in rounds.past]
            record.retrieved = [answer.hash for answer in rounds.answers if answer.hash]

    def response(self, flow: http.HTTPFlow) -> None:
        draft = self._drafts.pop(flow.id, None)
        if draft and self._room.acquire(blocking=False):
            draft.record.client, draft.record.host = client_of(flow.request), flow.request.pretty_host
            draft.record.status = flow.response.status_code if flow.response else 0
            self._writer.submit(self._write, draft)

    error = response

    def done(self) -> None:
        self._writer.submit(int).result()  # waits for the records before it

    def _write(self, draft: _Draft) -> None:
        record, failures = draft.record, Counter(interceptor_failure_counts())
        try:
            if draft.conversation:
                if record.status != 200 and not record.rounds:
                    record.reason = f"the provider answered {record.status}" if record.status else "no reply came"
                measure.fill(record, draft.conversation, draft.newest or [])
            record.failures = dict(failures - self._failures)
            journal.append(record)
            self._failures, self._warned = failures, False
        except Exception as error:  # the executor would keep it to itself
            if not self._warned:
                cause = error if isinstance(error, OSError) else type(error).__name__
                logger.warning("Headroom cannot write its journal, so `headroom savings` will miss requests: %s", cause)
            self._warned = True
        finally:
            self._room.release()
