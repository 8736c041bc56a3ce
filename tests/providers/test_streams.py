"""Streams as particular servers send them, with bytes alone."""

import json

import pytest

from headroom.ccr.guard import Guard
from headroom.ccr.rounds import Next, Rounds
from headroom.providers import ANTHROPIC, CHAT, RESPONSES, endpoint_of, sse

TOOL, HASH = "headroom_retrieve", "0123456789abcdef"
ARGUMENTS = json.dumps({"hash": HASH})


def start(wire, views=(), **request):
    return Rounds(wire, {wire.history_field: [], **request}, TOOL, {HASH: "the original"}.get, Guard(list(views), []))


def play(rounds, *payloads):
    """What the client gets of one round, and what follows it."""
    events = [sse.Event(each if isinstance(each, bytes) else sse.data(each)) for each in payloads]
    out = [data for event in events for data in rounds.splice.feed(event)] + list(rounds.splice.end_round())
    next_ = rounds.settle()
    out += rounds.splice.close() if next_ is Next.CLOSE else []
    return [event.json for event in sse.Parser().feed(b"".join(out))], next_


def chunk(finish=None, **delta):
    return {"id": "one", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def call(name=None, arguments="", **fields):
    return {**fields, "function": {"arguments": arguments} | ({"name": name} if name else {})}


def calls_in(chunks):
    return [
        each for one in chunks for choice in one.get("choices", []) for each in choice["delta"].get("tool_calls", [])
    ]


@pytest.mark.parametrize(
    "fragments",
    [
        [call(TOOL, ARGUMENTS, id="a"), call("ls", "{}", id="b")],
        [call(TOOL, ARGUMENTS, id="a", index=0), call("ls", "{}", id="b", index=0)],
        [call("headroom_", id="a", index=0), call("ls", "{}", id="b", index=1), call("retrieve", ARGUMENTS, index=0)],
        [call(TOOL, id="a", index=0), call(TOOL, ARGUMENTS, id="a", index=0), call("ls", "{}", id="b", index=1)],
    ],
    ids=["no index", "always index 0", "interleaved, name in pieces", "name and id repeated"],
)
def test_chat_servers_number_their_calls_in_many_ways(fragments):
    rounds = start(CHAT)
    out, _ = play(rounds, *(chunk(tool_calls=[each]) for each in fragments), chunk("tool_calls"))
    assert calls_in(out) == [call("ls", "{}", id="b", index=0)]
    assert rounds.final.results == {0: {"role": "tool", "tool_call_id": "a", "content": "the original"}}


def test_a_chat_chunk_with_text_a_call_and_the_end_shows_only_its_text():
    rounds = start(CHAT)
    first = chunk(role="assistant", reasoning_content="Hm.")
    out, next_ = play(rounds, first, chunk("tool_calls", content="Wait.", tool_calls=[call(TOOL, "{not json", id="a")]))

    assert (out, next_) == ([first, chunk(content="Wait.")], Next.REPLAY)
    turn, result = rounds.request["messages"]
    assert turn["reasoning_content"] == "Hm." and json.loads(turn["tool_calls"][0]["function"]["arguments"])
    assert "malformed" in result["content"]


def test_comments_and_unknown_events_pass_byte_for_byte():
    for wire in (ANTHROPIC, CHAT, RESPONSES):
        for raw in (b": PROCESSING\n\n", b'event: new\r\ndata: {"type": "new",  "x": 1.10}\r\n\r\n'):
            assert list(start(wire).splice.feed(sse.Event(raw))) == [raw]


def block(index, start, *deltas):
    yield {"type": "content_block_start", "index": index, "content_block": start}
    yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop", "index": index}


def message(stop_reason, *blocks):
    yield {"type": "message_start", "message": {"id": "m", "content": [], "usage": {"input_tokens": 5}}}
    yield from (event for each in blocks for event in each)
    yield from ({"type": "message_delta", "delta": {"stop_reason": stop_reason}}, {"type": "message_stop"})


def tool_use(index, name, arguments):
    start = {"type": "tool_use", "id": f"toolu_{index}", "name": name, "input": {}}
    return block(index, start, {"type": "input_json_delta", "partial_json": arguments})


def test_a_retrieval_that_the_token_limit_cuts_short_is_dropped():
    out, next_ = play(start(ANTHROPIC), *message("max_tokens", tool_use(0, TOOL, '{"hash": "01')))
    assert next_ is Next.CLOSE
    assert [event["type"] for event in out] == ["message_start", "message_delta", "message_stop"]


def test_citations_and_server_tools_are_replayed_as_the_provider_made_them():
    rounds, citation = start(ANTHROPIC), {"type": "web_search_result_location", "url": "u"}
    search = {"type": "server_tool_use", "id": "srv", "name": "web_search", "input": {}}
    blocks = [
        block(0, search, {"type": "input_json_delta", "partial_json": '{"query": "q"}'}),
        block(1, {"type": "text", "text": ""}, {"type": "citations_delta", "citation": citation}, {"text": "So."}),
        tool_use(2, TOOL, ARGUMENTS),
    ]
    play(rounds, *message("tool_use", *blocks))
    assert rounds.request["messages"][0]["content"][:2] == [
        {**search, "input": {"query": "q"}},
        {"type": "text", "text": "So.", "citations": [citation]},
    ]


def test_a_call_streams_live_while_no_mark_could_be_in_it():
    first = sse.Event(sse.named(next(tool_use(0, "Write", "{}"))))
    assert list(start(ANTHROPIC).splice.feed(first)) == [first.raw]
    assert list(start(ANTHROPIC, views=["<<L7>>"]).splice.feed(first)) == []


def test_a_patch_with_our_mark_is_refused_in_its_own_kind_of_result():
    rounds = start(RESPONSES, views=["<<L7>>\ncode"])
    item = {"type": "apply_patch_call", "call_id": "c", "operation": {"type": "create_file", "diff": "+<<L7>>\n"}}
    events = [{"type": f"response.output_item.{stage}", "output_index": 0, "item": item} for stage in ("added", "done")]

    assert play(rounds, *events, {"type": "response.completed", "response": {"output": []}}) == ([], Next.REPLAY)
    result = rounds.request["input"][1]
    assert (result["type"], result["status"]) == ("apply_patch_call_output", "failed") and "<<L7>>" in result["output"]


def test_reasoning_that_the_server_did_not_keep_is_not_named_in_a_replay():
    rounds = start(RESPONSES, store=False)
    ours = {"type": "function_call", "call_id": "c", "name": TOOL, "arguments": ARGUMENTS}
    rounds.splice.feed_whole({"output": [{"type": "reasoning", "id": "rs_1", "summary": []}, {**ours, "id": "fc_1"}]})
    rounds.settle()
    assert rounds.request["input"][0] == ours


@pytest.mark.parametrize("path", ["/v1/messages/batches", "/v1/threads/t/messages", "/v1/responses/resp_1", "/"])
def test_other_paths_are_not_ours(path):
    assert endpoint_of(path) is None
