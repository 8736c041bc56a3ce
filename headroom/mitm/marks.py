"""Marks each flow with shortened results, and keeps in it what the Headroom contentview needs."""

from typing import Any

from mitmproxy import ctx, http

from headroom import jsontext
from headroom.ccr import contents, measure
from headroom.ccr.conversation import Conversation
from headroom.mitm.relay import Relay

MARK = ":scissors:"
# In a flow's metadata. mitmproxy cannot save a lone surrogate, so texts are JSON, as bytes.
RESULTS = "headroom_results"  # each shortened result's key, tool, interceptor, hash and sizes
TEXTS = "headroom_texts"  # by key, for the new results alone: the original and what was sent


class Marks:
    def left_alone(self, flow: http.HTTPFlow, reason: str) -> None:
        """Its comment says it all."""

    def finished(self, relay: Relay) -> None:
        """The relay has put the reply in the flow."""

    def rewritten(self, flow: http.HTTPFlow, conversation: Conversation) -> None:
        shortened = [each for each in conversation.shown if each.decision.text is not None]
        if not shortened:
            return
        flow.marked = flow.marked or MARK
        if flow_list() is None and not getattr(ctx.options, "save_stream_file", None):
            return  # nobody can ever look at this flow
        wire = conversation.wire
        new = measure.new_results(conversation, contents.newest_items(wire, wire.items(conversation.request)))
        rows = measure.shortened(shortened)
        flow.metadata[RESULTS] = jsontext.encode(rows)
        flow.metadata[TEXTS] = {
            each.key: jsontext.encode([each.result.text, each.text])
            for each in (*conversation.fresh, *new)
            if each.decision.text is not None
        }


def flow_list() -> Any:
    """The addon that holds the flows of mitmweb and of the console. mitmdump has none."""
    return ctx.master.addons.get("view")
