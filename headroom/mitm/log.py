"""One line in the log, and a comment on the flow, for each request to a model."""

import logging

from mitmproxy import http

from headroom.ccr.conversation import Conversation
from headroom.ccr.folds.records import Fold
from headroom.mitm.relay import Relay

logger = logging.getLogger(__name__)

_OCCASIONS = {
    "pause": "the cache had expired",
    "model": "the model had changed",
    "prefix": "the client had changed its tools or prompt",
    "carried": "carrying them had cost as much as a new cache",
    "clearing": "the provider may now clear old results, so references were written out",
    "tool": "this model takes no late tool",
}


def fold_summary(fold: Fold) -> str:
    text = f"folded {fold.results} old results ({fold.freed:,} tokens)" if fold.results else "edited the history"
    text += f", since {_OCCASIONS.get(fold.why, fold.why)}"
    if fold.drops_reasoning:
        text += f"; earlier reasoning went with it ({fold.reasoning:,} tokens)"
    return text


def summary(conversation: Conversation) -> str:
    count, before, after = conversation.walk.view_totals
    new = sum(each.decision.text is not None for each in conversation.fresh)
    notes = [f"{count} of {len(conversation.walk.shown)} results shortened ({new} new), {before:,} -> {after:,} tokens"]
    if conversation.new_fold:
        notes.append(fold_summary(conversation.new_fold))
    elif conversation.walk.folded:
        notes.append(f"{len(conversation.walk.folded)} more are folded")
    if conversation.hold:
        notes.append(f"new results go whole, since {conversation.hold}")
    elif limit := conversation.why_nothing_hidden:
        notes.append(f"nothing new is hidden, since {limit}")
    return "; ".join(notes)


class Log:
    def left_alone(self, flow: http.HTTPFlow, reason: str) -> None:
        self._say(flow, f"left alone, since {reason}")

    def rewritten(self, flow: http.HTTPFlow, conversation: Conversation) -> None:
        self._say(flow, summary(conversation))

    def finished(self, relay: Relay) -> None:
        if relay.rounds.answers:
            host = relay.flow.request.host
            answers = len(relay.rounds.answers)
            replays = len(relay.replays)
            logger.info("Headroom: %s: calls answered: %d, hidden rounds: %d", host, answers, replays)

    def _say(self, flow: http.HTTPFlow, text: str) -> None:
        logger.info("Headroom: %s: %s", flow.request.host, text)  # not the URL, which can hold a key
