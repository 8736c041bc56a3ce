"""Providers' rules around a hidden round, through a real mitmdump. Replies are written out, as servers send them."""

import json
import uuid

import pytest

from tests.e2e.steps import begin, failure_of, go_on, retrieval_works
from tests.e2e.test_odd_streams import altering
from tests.rig import ANTHROPIC, CHAT, GEMINI, RESPONSES, RETRIEVE, Call, Reply, Retrieve, Think, shell
from tests.rig.formats.base import decode_events, encode_event
from tests.rig.provider import Response

MISMATCH = "anthropic-thinking-prefix-mismatch"
FALLBACK = {"type": "fallback", "from": {"model": "a"}, "to": {"model": "b"}, "trigger": {"type": "refusal"}}


def replacing(provider, old, new):
    """Change the text of the replies to come."""

    def change(response):
        response.pieces = [(at, piece.replace(old.encode(), new.encode())) for at, piece in response.pieces]

    altering(provider, change)


def thinking():
    return {"type": "thinking", "thinking": "Hm.", "signature": uuid.uuid4().hex + "1a"}


def text(words):
    return {"type": "text", "text": words}


def tool_use(name=RETRIEVE, **fields):
    return {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": {"hash": "0" * 16}, **fields}


def message(*content, stop_reason="tool_use", **fields):
    usage = {"input_tokens": 9, "output_tokens": 9}
    head = {"id": "msg", "type": "message", "role": "assistant", "model": "a", "usage": usage}
    return head | {"content": list(content), "stop_reason": stop_reason, **fields}


def events_of(whole):
    """A block with "incomplete" is taken back, and the next has its index."""
    ending = {name: whole[name] for name in ("stop_reason", "stop_details", "container") if name in whole}
    yield {"type": "message_start", "message": whole | {"content": []} | dict.fromkeys(ending)}
    index = 0
    for block in whole["content"]:
        start = {name: value for name, value in block.items() if name != "incomplete"}
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_stop", "index": index, "incomplete": "incomplete" in block}
        index += "incomplete" not in block
    yield {"type": "message_delta", "delta": ending, "usage": whole["usage"]}
    yield {"type": "message_stop"}


class Claude:
    """Anthropic's SDK at one end, and written-out replies at the other. `sent` has each request as it arrived."""

    def __init__(self, client, provider, stream):
        import anthropic

        self.api = anthropic.Anthropic(api_key="fake", http_client=client, max_retries=0).beta.messages
        self.stream = stream
        self.history = [ANTHROPIC.user(f"Run batch {uuid.uuid4().hex}.")]
        self.replies = []
        self.sent = []
        provider.answer = self._answer

    def _answer(self, request):
        self.sent.append(json.loads(request.raw))
        whole = self.replies.pop(0)
        if self.stream:
            pieces = [("", encode_event(event["type"], event)) for event in events_of(whole)]
            return Response(200, {"content-type": "text/event-stream"}, pieces)
        whole["content"] = [block for block in whole["content"] if "incomplete" not in block]
        return Response(200, {"content-type": "application/json"}, [("", json.dumps(whole).encode())])

    def step(self, *replies, **fields):
        self.replies = list(replies)
        body = ANTHROPIC.request(self.history, ["Bash"], False)
        del body["stream"]
        if self.stream:
            with self.api.stream(**body, extra_body=fields) as events:
                reply = events.get_final_message()
        else:
            reply = self.api.create(**body, extra_body=fields)
        assert not self.replies
        whole = reply.to_dict(exclude_none=True)
        self.history.append({"role": "assistant", "content": whole["content"]})
        return whole

    def only_grows(self):
        """Ask once more. The provider must get all that it got last time, unchanged."""
        before = self.sent[-1]["messages"]
        self.history.append(ANTHROPIC.user("Go on."))
        self.step(message(text("Bye."), stop_reason="end_turn"))
        assert self.sent[-1]["messages"][: len(before)] == before


@pytest.fixture
def claude(proxy, provider, stream):
    with proxy.client() as client:
        yield Claude(client, provider, stream)


def done(*content, **fields):
    return message(*content, text("Done."), stop_reason="end_turn", **fields)


@pytest.mark.parametrize("client_drops", [True, False])
def test_what_precedes_a_fallback_is_not_replayed(claude, client_drops):
    search = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
    standing = [text("Well."), FALLBACK, thinking(), tool_use()]
    reply = claude.step(message(thinking(), tool_use(), search, *standing), done())

    turn, results = claude.sent[1]["messages"][1:]
    assert turn["content"] == standing
    assert [result["tool_use_id"] for result in results["content"]] == [standing[-1]["id"]]
    kinds = ["thinking", "server_tool_use", "text", "fallback", "thinking", "text"]
    assert [block["type"] for block in reply["content"]] == kinds
    if client_drops:
        del claude.history[-1]["content"][:2]
    claude.only_grows()
    assert claude.sent[-1]["messages"][3]["content"] == [text("Done.")]


def test_retrieval_before_a_fallback_gets_no_answer(claude):
    reply = claude.step(done(tool_use(), FALLBACK))
    assert reply["content"] == [FALLBACK, text("Done.")]
    claude.only_grows()
    assert RETRIEVE not in json.dumps(claude.sent[-1]["messages"])


def test_clients_call_before_a_fallback_does_not_hold_up_a_retrieval(claude):
    reply = claude.step(message(tool_use("Bash"), FALLBACK, tool_use()), done())
    assert reply["stop_reason"] == "end_turn"


def test_fallback_in_a_later_round_leaves_the_hidden_round_whole(claude):
    claude.step(message(thinking(), tool_use()), done(thinking(), FALLBACK, thinking()))
    del claude.history[-1]["content"][:2]
    claude.only_grows()


@pytest.mark.parametrize("unfinished", [tool_use(), tool_use("Bash"), text("Wel")], ids=["ours", "theirs", "text"])
def test_fallback_block_takes_the_index_of_an_incomplete_one(claude, unfinished):
    last = done(text("So."), unfinished | {"incomplete": True}, FALLBACK)
    reply = claude.step(message(text("Looking."), tool_use()), last)
    assert reply["content"] == [text("Looking."), text("So."), FALLBACK, text("Done.")]


@pytest.mark.parametrize(("given", "passed_on"), [(None, "c1"), ({"skills": []}, {"skills": [], "id": "c1"})])
def test_hidden_round_keeps_the_container_and_drops_one_request_tokens(claude, given, passed_on):
    container = {"id": "c1", "expires_at": "2030-01-01T00:00:00Z"}
    tokens = {"fallback_credit_token": "once", "resumption": {"type": "enabled", "token": "once"}}
    reply = claude.step(message(tool_use(), container=container), done(), container=given, **tokens)

    first, second = claude.sent
    assert tokens.items() <= first.items()
    assert "once" not in json.dumps(second)
    assert (second["resumption"], second["container"]) == ({"type": "enabled"}, passed_on)
    assert reply["container"]["id"] == "c1"


def test_credit_for_a_hidden_request_is_not_offered_to_the_client(claude):
    refusal = {"stop_reason": "refusal", "stop_details": {"type": "refusal", "fallback_credit_token": "once"}}
    assert claude.step(message(text("No."), **refusal))["stop_details"] == refusal["stop_details"]
    claude.history.append(ANTHROPIC.user("Please."))
    assert claude.step(message(tool_use()), message(text("No."), **refusal))["stop_details"] == {"type": "refusal"}


@pytest.mark.parametrize("reason", ["pause_turn", "server_timeout", "schema_enforcement_failed", "not_yet_invented"])
def test_other_stop_reasons_reach_the_client_and_our_answer_joins_its_next_request(claude, reason):
    call = tool_use()
    reply = claude.step(message(thinking(), text("Looking."), call, stop_reason=reason))
    assert (reply["stop_reason"], len(reply["content"])) == (reason, 2)

    claude.step(done(), resumption={"type": "enabled", "token": "once"})
    turn, results = claude.sent[-1]["messages"][1:]
    assert (turn["content"][-1], results["content"][0]["tool_use_id"]) == (call, call["id"])
    assert claude.sent[-1]["resumption"] == {"type": "enabled"}


@pytest.mark.parametrize(
    ("wire", "usual"), [(CHAT, '"finish_reason": "tool_calls"'), (GEMINI, '"finishReason": "STOP"')], ids=str
)
def test_unknown_stop_reason_ends_the_reply_in_other_formats(proxy, provider, wire, usual, stream):
    replacing(provider, usual, usual.partition(" ")[0] + ' "NEW"')
    provider.script(["Looking.", Retrieve(hash="0" * 16)])
    with proxy.client() as client:
        reply = client.post(wire.url(stream), json=wire.request([wire.user("Go.")], ["Bash"], stream))
    assert len(provider.requests) == 1
    assert '"NEW"' in reply.text and RETRIEVE not in reply.text


def test_geminis_continuation_token_is_not_sent_twice(connect, provider):
    agent = connect(GEMINI, sdk=False)
    agent.parameters = {"continuationToken": "once"}
    provider.script(Retrieve(hash="0" * 16), "Done.")
    agent.start()
    assert [request.body.get("continuationToken") for request in provider.requests] == ["once", None]


@pytest.mark.parametrize("arguments", [[], 7, None], ids=json.dumps)
def test_arguments_that_are_no_object_are_answered_as_malformed(connect, provider, wire, stream, arguments):
    provider.bound = False  # the stand-in would want back what it cannot read
    provider.script(Call(RETRIEVE, {"stand": "in"}), "Done.", "Bye.")

    def put_in(response):
        for at, (phase, piece) in enumerate(response.pieces):
            for old, new in [('{"stand": "in"}', json.dumps(arguments)), ('{"stand', json.dumps(arguments))]:
                if wire in (CHAT, RESPONSES) or b"partial_json" in piece:
                    old = json.dumps(old)[1:-1]
                piece = piece.replace(old.encode(), new.encode())
            response.pieces[at] = phase, piece.replace(rb"\": \"in\"}", b"")

    altering(provider, put_in)
    agent = connect(wire, stream, sdk=False)
    assert agent.start().text == "Done."
    assert agent.ask("Go on.").text == "Bye."
    (call,) = provider.last.of("call")
    assert json.loads(call.text or "{}") in ({}, {"input": json.dumps(arguments)})
    assert "malformed" in provider.last.results[0]
    assert not provider.edits


def without_numbers(response):
    """As llama.cpp streams: events have no `output_index`, and a call's item has only its `call_id`."""
    for at, (phase, piece) in enumerate(response.pieces):
        ((name, event),) = decode_events(piece)
        event.pop("output_index", None)
        event.pop("sequence_number", None)
        if event.get("item", {}).get("type") == "function_call":
            del event["item"]["id"]
            call_id = event["item"]["call_id"]
        if "function_call_arguments" in name:
            event["item_id"] = call_id
        response.pieces[at] = phase, encode_event(name, event)


def test_server_that_numbers_no_items_has_only_our_call_withheld(proxy, provider):
    altering(provider, without_numbers)
    provider.bound = False
    provider.script(["Looking.", Retrieve(hash="0" * 16)], [Retrieve(hash="1" * 16), shell("ls")])
    with proxy.client() as client:
        reply = client.post(RESPONSES.endpoint, json=RESPONSES.request([RESPONSES.user("Go.")], ["Bash"], True))
    events = [event for _, event in decode_events(reply.content)]
    deltas = [event["delta"] for event in events if event["type"] == "response.function_call_arguments.delta"]
    assert json.loads("".join(deltas)) == {"command": "ls"}
    assert [item["type"] for item in events[-1]["response"]["output"]] == ["message", "function_call"]
    assert RETRIEVE not in reply.text and "output_index" not in reply.text


@pytest.fixture
def after_a_hidden_round(connect, provider, stream):
    """An agent whose messages 3 and 5 are turns of the model. The provider has them as 3 and 5, and 7."""
    agent = connect(ANTHROPIC, stream, sdk=False)
    begin(agent, provider)
    provider.script([Think(), "Looking.", Retrieve()], [Think(), shell()], [Think(), shell()])
    agent.step()
    agent.answer("ok")
    agent.add_results("ok")
    return agent


@pytest.mark.parametrize(
    ("named", "meant"), [("7.content.0", "5.content.0"), ("5.content.0", "3.content.2"), ("3.content.0", "3.content.0")]
)
def test_refused_reasoning_is_named_as_the_client_has_it_and_stays_out(after_a_hidden_round, provider, named, meant):
    agent = after_a_hidden_round
    replacing(provider, "scripted 400", f"messages.{named}: bound to a different conversation")
    provider.script(Reply(status=400, headers={MISMATCH: f"block=messages.{named};kind=tools_changed"}))
    failure = failure_of(agent)
    assert failure.headers[MISMATCH] == f"block=messages.{meant};kind=tools_changed"
    assert f"messages.{meant}: bound" in failure.body

    # Claude Code strips thinking from that block on, and tries again.
    first = tuple(map(int, meant.split(".content.")))
    for index, item in enumerate(agent.history):
        if item["role"] == "assistant":
            blocks = enumerate(item["content"])
            item["content"] = [each for n, each in blocks if each["type"] != "thinking" or (index, n) < first]
    kept = [each.id for each in provider.last.of("reasoning") if each.message < int(named[0])]
    provider.script([Think(), shell()])
    agent.step()
    assert [each.id for each in provider.last.of("reasoning")] == kept
    assert RETRIEVE in [call.name for call in provider.last.of("call")]


def test_paths_in_a_reply_are_the_clients_own(after_a_hidden_round, provider):
    agent = after_a_hidden_round
    paths = ["1.content.0", "3.content.2", "5.content.0", "7.content.0"]  # the second is our call
    entries = json.dumps([{"type": "thinking_dropped", "path": f"messages.{path}"} for path in paths])
    replacing(provider, '"role": "assistant"', f'"role": "assistant", "input_transformations": {entries}')
    provider.script(Reply("Done.", headers={MISMATCH: "block=messages.7.content.0"}))
    got = [entry["path"] for entry in agent.step().whole["input_transformations"]]
    assert got == ["messages.1.content.0", "messages.3.content.2", "messages.5.content.0"]
    assert agent.send.response.headers[MISMATCH] == "block=messages.5.content.0"


def test_error_names_the_clients_own_item_in_other_formats(connect, provider):
    agent = connect(RESPONSES, sdk=False)
    retrieval_works(agent, provider)
    agent.add_results("ok")
    replacing(provider, "scripted 400", f"input[{len(agent.history) + 1}].output is too long")
    provider.script(Reply(status=400))
    assert f"input[{len(agent.history) - 1}].output" in failure_of(agent).body


def test_reasoning_stripped_from_one_turn_on_stays_out_in_responses(connect, provider):
    agent = connect(RESPONSES, sdk=False)
    begin(agent, provider)
    provider.script([Think(), Retrieve()], [Think(), "Done."], "Bye.")
    agent.step()
    agent.history[3:] = [item for item in agent.history[3:] if item.get("type") != "reasoning"]
    provider.bound = False
    agent.ask("Go on.")
    assert len(provider.last.of("reasoning")) == 1


def like_codex(body):
    functions = {"type": "namespace", "name": "functions", "description": "", "tools": body.pop("tools")}
    body["input"].insert(0, {"type": "additional_tools", "role": "developer", "tools": [functions]})


def test_our_tool_joins_codexs_namespace(connect, provider):
    agent = connect(RESPONSES, sdk=False)
    agent.prepare = like_codex
    retrieval_works(agent, provider)
    (functions,) = provider.last.body["input"][0]["tools"]
    assert functions["tools"][-1]["name"] == RETRIEVE


def test_our_tool_outlasts_a_replacement_of_the_tools(connect, provider):
    agent = connect(RESPONSES, sdk=False)
    begin(agent, provider)
    theirs = {"reference": {"type": "function", "name": "Bash"}}
    agent.history.append({"type": "configuration_update", "tools": {"replace": [theirs]}})
    provider.script([Think(), Retrieve()], [Think(), shell()])
    agent.step()
    go_on(agent, provider)
    (update,) = (item for item in provider.last.body["input"] if item.get("type") == "configuration_update")
    assert update["tools"]["replace"] == [theirs, {"definition": provider.last.body["tools"][-1]}]


def test_unknown_fields_keep_their_spelling_in_a_rewritten_request(connect, provider):
    agent = connect(ANTHROPIC, sdk=False)
    unknown = b'"unknown":[NaN,-0,-Infinity,1e+16]'
    agent.send.encode = lambda body: json.dumps(body).encode()[:-1] + b"," + unknown + b"}"
    retrieval_works(agent, provider)
    assert all(unknown in request.raw for request in provider.requests)
