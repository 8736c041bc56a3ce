"""One line in the log, and a comment on the flow, for each request to a model."""

import logging

from mitmproxy import http

from headroom.ccr.conversation import Conversation
from headroom.mitm.relay import Relay

logger = logging.getLogger(__name__)


def summary(conversation: Conversation) -> str:
    shortened = [each.decision for each in conversation.shown if each.decision.text is not None]
    new = sum(each.decision.text is not None for each in conversation.fresh)
    before, after = sum(each.tokens_before for each in shortened), sum(each.tokens_after for each in shortened)
    text = (
        f"{len(shortened)} of {len(conversation.shown)} results shortened ({new} new), {before:,} -> {after:,} tokens"
    )
    if conversation.hold:
        return f"{text}; new results go whole, since {conversation.hold}"
    if limit := conversation.traits.no_hiding:
        return f"{text}; nothing new is hidden, since {limit}"
    return text


class Log:
    def left_alone(self, flow: http.HTTPFlow, reason: str) -> None:
        self._say(flow, f"left alone, since {reason}")

    def rewritten(self, flow: http.HTTPFlow, conversation: Conversation) -> None:
        self._say(flow, summary(conversation))

    def finished(self, relay: Relay) -> None:
        if relay.rounds.answers:
            host, answers, replays = relay.flow.request.host, len(relay.rounds.answers), len(relay.replays)
            logger.info("Headroom: %s: calls answered: %d, hidden rounds: %d", host, answers, replays)

    def _say(self, flow: http.HTTPFlow, text: str) -> None:
        flow.comment = f"Headroom: {text}"
        logger.info("Headroom: %s: %s", flow.request.host, text)  # not the URL, which can hold a key
