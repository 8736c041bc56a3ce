"""Turns a client's request into the one that the provider gets. Runs in a worker thread."""

import logging
import traceback
from collections.abc import Collection
from dataclasses import dataclass

from mitmproxy import http

from headroom import printable, providers
from headroom.ccr.conversation import Conversation
from headroom.ccr.engine import Caller, Engine
from headroom.ccr.reading import LeaveAlone
from headroom.ccr.refusals import Novelty
from headroom.mitm import bodies, callers, workers
from headroom.mitm.heads import Head

logger = logging.getLogger(__name__)


class ThreadRefused(Exception):
    """The client is to get this as a 400, on which it sends the request again without its thread."""


def prepare(
    engine: Engine,
    request: http.Request,
    endpoint: providers.Endpoint,
    caller: Caller,
    without: Collection[Novelty] = (),
) -> Conversation:
    """Rewrites the request's body. Raises LeaveAlone or ThreadRefused, and nothing else."""
    try:
        return _prepare(engine, request, endpoint, caller, without)
    except (LeaveAlone, ThreadRefused):
        raise
    except Exception as error:
        # The error's own message could quote the conversation.
        place = "".join(traceback.format_tb(error.__traceback__))
        logger.error("This is a bug in Headroom. Please report it: %s in\n%s", type(error).__name__, place)
        raise LeaveAlone(f"Headroom failed ({type(error).__name__}); its log has the place") from None


def _prepare(
    engine: Engine, request: http.Request, endpoint: providers.Endpoint, caller: Caller, without: Collection[Novelty]
) -> Conversation:
    try:
        body, size = bodies.read_json(request, lambda raw: engine.bodies.loads(raw, endpoint.wire))
    except ValueError as error:
        raise LeaveAlone(str(error)) from None
    if providers.creates_thread(body) and callers.is_claude_code(Head(request)):
        threadless = {key: value for key, value in body.items() if key != "thread"}
        if reason := Conversation(engine, caller, endpoint.wire, threadless).alone:
            raise LeaveAlone(reason)
        raise ThreadRefused("thread_unsupported_request: send whole histories through Headroom.")
    with workers.sparing_streams(size):
        conversation = Conversation(engine, caller, endpoint.wire, body, without=without)
        if not conversation.alone:
            conversation.rewrite(endpoint.replies)
    if conversation.changed and not conversation.alone:
        request.content = conversation.encoded()
    return conversation


@dataclass(frozen=True)
class SecondTry:
    """For a request that brings something new of ours. If that gets a 400, the fault may be ours."""

    first: Conversation
    as_sent: bytes | None  # the client's body
    endpoint: providers.Endpoint

    def prepare(self, request: http.Request) -> Conversation | None:
        """Give `request` the body that it would have had without the novelties."""
        first = self.first
        again = request.copy()
        again.raw_content = self.as_sent
        try:
            conversation = prepare(first.engine, again, self.endpoint, first.caller, first.novelties)
        except (LeaveAlone, ThreadRefused):
            return None
        request.content = again.content
        return conversation

    def succeeded(self, host: str) -> None:
        self.first.refused()
        what = " and ".join(sorted(novelty.value for novelty in self.first.novelties))
        logger.warning(
            "Headroom: %s refused a request with %s, and took it without. Headroom does without that for %s for a day.",
            host,
            what,
            printable.one_line(self.first.model),
        )
