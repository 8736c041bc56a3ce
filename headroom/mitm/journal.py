"""Writes a journal record for each request to a model, off the request's path."""

import contextlib
import functools
import logging
import os
import re
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from mitmproxy import http

from headroom import providers
from headroom.cache import journal, sessions
from headroom.cache.journal import Record
from headroom.ccr import balance, measure
from headroom.ccr.conversation import Conversation
from headroom.jsontext import Json
from headroom.mitm import callers
from headroom.mitm.heads import Head
from headroom.mitm.listeners import after_sending
from headroom.mitm.relay import Relay
from headroom.proxy.interceptors.base import interceptor_failure_counts
from headroom.usage import Usage

logger = logging.getLogger(__name__)

_NAME_CHARS = 100
_DAY_S = 86_400
_REST_S = 0.05  # to gather a batch. Waking two threads for one record costs more than making it.
_CLIENTS = {
    "claude-cli": "Claude Code",
    "opencode": "opencode",
    "codex": "Codex",
    "geminicli": "Gemini CLI",
    "copilot": "Copilot",
}
# Anthropic, in Anthropic/Python 0.60.0
_PRODUCT = re.compile(r"[\w.-]{1,40}")


def client_of(head: Head) -> str:
    agent = head.headers.get("user-agent", "")
    signs = f"{agent} {head.headers.get('originator', '')}".lower()
    product = _PRODUCT.match(agent)
    return next((name for sign, name in _CLIENTS.items() if sign in signs), product[0] if product else "")


def model_of(request: http.Request, body: Json) -> str:
    model = body.get("model") or callers.model_in_path(request.path)
    return model.removeprefix("models/")[:_NAME_CHARS] if isinstance(model, str) else ""


@dataclass
class _Draft:
    record: Record
    conversation: Conversation | None = None  # None if its body was not read
    sent: int | None = None  # how many items its history had before any hidden round


class Journal:
    """A listener, and an addon that must come after Headroom: its hooks see the flows that had no relay, too.

    A draft holds its whole conversation in memory, and a record is small. So one thread measures, and never waits for
    the disk, while another writes. However slow the disk is, no record is dropped and no request waits.
    """

    name = "headroom-journal"

    def __init__(self) -> None:
        self._drafts: dict[str, _Draft] = {}  # by flow
        self._meter = measure.Meter()
        self._waiting: deque[Callable[[], Record]] = deque()
        self._batch_is_due = False
        self._day = 0.0  # of the latest record
        self._measurer = ThreadPoolExecutor(1, thread_name_prefix="headroom-meter")
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="headroom-journal")
        self._failures = dict(interceptor_failure_counts())
        self._warned = False

    def left_alone(self, flow: http.HTTPFlow, reason: str) -> None:
        record = Record(time=time.time(), model=model_of(flow.request, {}), left_alone=True, reason=reason)
        self._begin(flow, _Draft(record))

    def rewritten(self, flow: http.HTTPFlow, conversation: Conversation) -> None:
        record = Record(time=time.time(), model=model_of(flow.request, conversation.request))
        self._begin(flow, _Draft(record, conversation, len(conversation.wire.items(conversation.request))))

    def _begin(self, flow: http.HTTPFlow, draft: _Draft) -> None:
        endpoint = providers.endpoint_of(flow.request.path)
        if endpoint is None or endpoint.replies:
            self._drafts[flow.id] = draft

    def finished(self, relay: Relay) -> None:
        if draft := self._drafts.get(relay.flow.id):
            draft.conversation = relay.conversation
            record = draft.record
            record.model = record.model or model_of(relay.flow.request, relay.rounds.request)
            record.rounds = [each.usage for each in relay.rounds.past]
            record.retrieved = [answer.hash for answer in relay.rounds.answers if answer.hash]

    def response(self, flow: http.HTTPFlow) -> None:
        if draft := self._drafts.pop(flow.id, None):
            record = draft.record
            head = Head(flow.request)
            record.client = client_of(head)
            record.host = head.host
            record.session = callers.session_of(head)[:_NAME_CHARS]
            record.kind = callers.kind_of(head)[:_NAME_CHARS]
            has_no_tools = draft.conversation and not draft.conversation.traits.has_tools
            if has_no_tools and record.client in _CLIENTS.values():  # an agent's own turns always have tools
                record.kind = record.kind or "auxiliary"
            record.status = flow.response.status_code if flow.response else 0
            self._queue(functools.partial(self._measure, draft))

    error = response

    def refreshed(self, token: str, usage: Usage, status: int, started: float) -> None:
        """Books a refresh that sent the request with this token again."""
        self._queue(functools.partial(self._measure_refresh, token, usage, status, started))

    def done(self) -> None:
        self._measurer.submit(self._measure_batch).result()
        self._writer.submit(int).result()  # waits for the work before it

    def _queue(self, measuring: Callable[[], Record]) -> None:
        self._waiting.append(measuring)
        if not self._batch_is_due:
            self._batch_is_due = True
            # The end of the reply goes first. The thread would otherwise keep it waiting for the interpreter's lock.
            after_sending(self._measurer.submit, self._measure_batch)

    def _measure_batch(self) -> None:
        """While no other request is under way, a record delays nobody, and so is made at once."""
        if self._drafts:
            time.sleep(_REST_S)
        self._batch_is_due = False
        records = [self._waiting.popleft()() for _ in range(len(self._waiting))]
        if records:
            self._writer.submit(self._write, records)

    def _measure(self, draft: _Draft) -> Record:
        record = draft.record
        if record.status != 200 and not record.rounds and not record.left_alone:
            record.reason = f"the provider answered {record.status}" if record.status else "no reply came"
        try:
            if draft.conversation:
                self._meter.fill(record, draft.conversation, draft.sent)
        except Exception as error:  # the executor would keep it to itself; the usage is still worth recording
            logger.warning("Headroom could not measure a request for `headroom savings`: %s", type(error).__name__)
        return record

    def _measure_refresh(self, token: str, usage: Usage, status: int, started: float) -> Record:
        record = self._meter.refreshed(token, usage, started)
        record.status = status
        return record

    def _write(self, records: list[Record]) -> None:
        failures = dict(interceptor_failure_counts())
        if failures != self._failures:
            records[0].failures = dict(Counter(failures) - Counter(self._failures))
        by_session: defaultdict[str, list[Record]] = defaultdict(list)
        for record in records:
            record.pid = os.getpid()
            if record.session:
                by_session[record.session].append(record)
        try:
            journal.append(*records)
            self._failures = failures
            for own in by_session.values():
                _note_session(own)
            self._begin_day(records[-1].time // _DAY_S)
        except Exception as error:  # the executor would keep it to itself
            if not self._warned:
                cause = error if isinstance(error, OSError) else type(error).__name__
                logger.warning("Headroom cannot write its journal, so `headroom savings` will miss requests: %s", cause)
            self._warned = True
        else:
            self._warned = False

    def _begin_day(self, day: float) -> None:
        if day <= self._day:
            return
        self._day = day
        if not all(path.with_suffix(journal.SUMS).exists() for path in journal.days()[:-1]):
            threading.Thread(target=_sum_finished_days, name="headroom-sums", daemon=True).start()


def _sum_finished_days() -> None:
    """So that `headroom savings` finds them summed. It takes a process, since a thread would hold up requests."""
    command = [sys.executable, "-P", "-m", "headroom.reports.days"]
    quiet = subprocess.DEVNULL
    with contextlib.suppress(OSError):  # the report then does it
        subprocess.run(command, stdin=quiet, stdout=quiet, stderr=quiet, check=False)


def _note_session(records: list[Record]) -> None:
    """For `headroom statusline`."""
    lines: balance.Lines = defaultdict(complex)
    priced = False
    warm_until = None
    alone = None
    for record in records:
        if balance.has_usage(record) and balance.book(record, lines, defaultdict(complex)):
            priced = True
        if record.kind not in ("", "main"):
            continue
        if record.lifetime and any(usage.cache_read or usage.cache_write for usage in record.rounds):
            warm_until = record.time + record.lifetime
        if not record.refresh:
            alone = record.reason if record.left_alone else ""
    net = balance.net(lines)
    sessions.note(
        records[0].session,
        saved_usd=balance.dollars(net) if priced else None,
        saved_tokens=round(balance.tokens(net)),
        warm_until=warm_until,
        alone=alone,
    )
