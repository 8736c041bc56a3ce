"""Says in each flow what Headroom did: a comment and a mark for the list, and what the Headroom contentview needs."""

from collections.abc import Iterator
from typing import Any

from mitmproxy import ctx, http

from headroom import jsontext
from headroom.ccr import contents, measure
from headroom.ccr.answers import hash_in
from headroom.ccr.conversation import Conversation
from headroom.jsontext import Json
from headroom.keys import hash_of
from headroom.mitm import log
from headroom.mitm.relay import PARENT, Relay
from headroom.mitm.warm import REFRESHES
from headroom.providers.base import read_steps
from headroom.proxy.history import Shown

# ✂ ♻ ↩ ♨, which need no emoji font
SHORTENED_MARK = ":scissors:"
FOLD_MARK = ":recycle:"
RETRIEVAL_MARK = ":leftwards_arrow_with_hook:"
REFRESH_MARK = ":hotsprings:"

# In a flow's metadata. mitmproxy cannot save a lone surrogate, so texts are JSON, as bytes.
REWRITTEN = "headroom_rewritten"
RESULTS = "headroom_results"  # each shortened result's key, name, interceptor, hash and sizes
TEXTS = "headroom_texts"  # by key, for the new results alone: the original and what was sent
FOLDS = "headroom_folds"  # those in force, oldest first
RETRIEVALS = "headroom_retrievals"  # each call that Headroom answered, with the answer and the flow that carried it

_TAG_DIGITS = 5


def tag(flow_id: str) -> str:
    """mitmweb's list shows no ids. This stands in the comments of a flow and of all that Headroom sent for it."""
    return f"#{flow_id[:_TAG_DIGITS]}"


def is_rewritten(flow: http.HTTPFlow) -> bool:
    return any(name in flow.metadata for name in (REWRITTEN, RESULTS, PARENT, REFRESHES))


def flow_list() -> Any:
    """The addon that holds the flows of mitmweb and of the console. mitmdump has none."""
    return ctx.master.addons.get("view")


def label_own(flow: http.HTTPFlow) -> None:
    """For a request that Headroom itself sends."""
    if parent := flow.metadata.get(PARENT):
        flow.comment = f"{tag(parent)} {flow.comment.removeprefix('Headroom: ')}"
    elif repeated := flow.metadata.get(REFRESHES):
        flow.comment = f"{tag(repeated)} refresh, to keep the cache warm"
        flow.marked = REFRESH_MARK
        listed = flow_list()
        if listed is not None and (first := listed.get_by_id(repeated)):
            first.comment = _tagged(first.comment, repeated)
            listed.update([first])


class Marks:
    def left_alone(self, flow: http.HTTPFlow, reason: str) -> None:
        flow.comment = f"left alone, since {reason}"

    def rewritten(self, flow: http.HTTPFlow, conversation: Conversation) -> None:
        flow.comment = f"{-_removed(conversation):,} tokens; {log.summary(conversation)}"
        if not _can_be_seen():
            return
        if REWRITTEN in flow.metadata:  # the provider refused the first try, so none of that holds
            flow.comment = _tagged(flow.comment, flow.id)
            flow.marked = ""
            for name in (RESULTS, TEXTS, FOLDS):
                flow.metadata.pop(name, None)
        shortened = [each for each in conversation.walk.shown if each.decision.text is not None]
        newest = contents.newest_items(conversation.wire, conversation.wire.items(conversation.request))
        arrived = (*conversation.fresh, *measure.new_results(conversation, read_steps(conversation.wire, newest)))
        new = {each.key: each for each in arrived if each.decision.text is not None}
        if conversation.new_fold:
            flow.marked = flow.marked or FOLD_MARK
        elif new:
            flow.marked = flow.marked or SHORTENED_MARK

        flow.metadata[REWRITTEN] = True
        if shortened:
            flow.metadata[RESULTS] = jsontext.encode(list(map(_row, shortened)))
            flow.metadata[TEXTS] = {key: jsontext.encode([each.result.text, each.text]) for key, each in new.items()}
        if conversation.folds:
            flow.metadata[FOLDS] = jsontext.encode(list(_folds(conversation)))

    def finished(self, relay: Relay) -> None:
        if not relay.rounds.answers or not _can_be_seen():
            return
        flow = relay.flow
        retrievals = list(_retrievals(relay))
        flow.metadata[RETRIEVALS] = jsontext.encode(retrievals)
        flow.marked = flow.marked or RETRIEVAL_MARK
        flow.comment += f"; retrievals: {len(retrievals)}"
        if relay.replays:
            flow.comment = _tagged(flow.comment, flow.id)


def _can_be_seen() -> bool:
    """A plain mitmdump keeps no flow, and then all this work would be for nobody."""
    files = (getattr(ctx.options, name, None) for name in ("save_stream_file", "hardump"))
    return flow_list() is not None or any(files)


def _tagged(comment: str, flow_id: str) -> str:
    """The tag takes the place of the number's unit, since the column has room for only one of them."""
    if tag(flow_id) in comment:
        return comment
    return comment.replace(" tokens;", f" {tag(flow_id)};", 1)


def _removed(conversation: Conversation) -> int:
    """A fold frees what a view had left of its result."""
    _, before, after = conversation.walk.view_totals
    return before - after + conversation.walk.saved_by_folded_views + sum(conversation.folded_tokens)


def _label(shown: Shown) -> str:
    call = shown.result.call
    return ": ".join(filter(None, [call.name, contents.name_of(call)]))


def _row(shown: Shown) -> list[object]:
    (result,) = measure.shortened([shown])
    return [result.key, result.hash, _label(shown), result.interceptor, result.before, result.after]


def _folds(conversation: Conversation) -> Iterator[Json]:
    """Only a new one lists its results."""
    for fold in conversation.folds:
        is_new = fold == conversation.new_fold
        stubs = []
        if is_new:
            labels = {hash_of(each.result.text): _label(each) for each in conversation.walk.folded}
            stubs = [f"{stub} {labels.get(hash_in(stub) or '', '')}" for stub in fold.stubs.values()]
        yield {"summary": log.fold_summary(fold), "new": is_new, "stubs": stubs}


def _retrievals(relay: Relay) -> Iterator[Json]:
    """A call beside one of the client's has no hidden round: its answer goes with the client's next request."""
    answers = iter(relay.rounds.answers)
    carriers = iter(relay.replays)
    for round_ in relay.rounds.past:
        carrier = next(carriers, None)
        for call, answer in zip(round_.hidden, answers, strict=False):
            yield {"name": call.name, "input": call.input, "answer": answer.text, "flow": carrier.id if carrier else ""}
