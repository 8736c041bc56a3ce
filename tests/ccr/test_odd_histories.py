"""Histories and replies of shapes that the stand-in provider does not make, in one process."""

import copy
import json
import uuid

import pytest

from headroom import jsontext, providers
from headroom.cache.tables import MemoryTable, StoreError
from headroom.ccr import identity
from headroom.ccr.conversation import Conversation
from headroom.ccr.engine import Caller, Engine
from headroom.ccr.identity import Keys
from headroom.ccr.rounds import Next
from headroom.ccr.tool_injection import CCRToolInjector
from headroom.config import HeadroomConfig
from headroom.keys import digest
from headroom.providers.base import read_steps
from tests.ccr.direct import Direct
from tests.e2e.steps import begin, go_on
from tests.rig import (
    ANTHROPIC,
    CHAT,
    FORMATS,
    MARKER,
    RESPONSES,
    RETRIEVE,
    Agent,
    Call,
    Provider,
    Retrieve,
    Think,
    job_log,
    shell,
)


@pytest.fixture
def provider():
    return Provider()


@pytest.fixture
def engine(headroom_home):
    return Engine(HeadroomConfig(), headroom_home)


def exchange(engine, wire, body, *replies):
    """Returns each request that the provider got, and the client's reply. A reply may be a function of its request."""
    request, sent = jsontext.loads(json.dumps(body)), []
    conversation = Conversation(engine, Caller(), wire, request)
    if not conversation.alone:
        conversation.rewrite()
    rounds = conversation.start_rounds()
    for reply in replies:
        sent.append(copy.deepcopy(request))
        rounds.splice.feed_whole(reply(request) if callable(reply) else reply)
        if conversation.settle(rounds) is not Next.REPLAY:
            break
    return sent, rounds.splice.whole()


def made(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def newest_hash(request):
    return MARKER.findall(json.dumps(request))[-1]


def response(*output):
    return {"id": made("resp"), "status": "completed", "output": list(output)}


def reasoning():
    return {"type": "reasoning", "id": made("rs"), "summary": [], "encrypted_content": made("secret")}


def said(text):
    return {
        "type": "message",
        "id": made("msg"),
        "role": "assistant",
        "content": [{"type": "output_text", "text": text}],
    }


def function_call(name, **arguments):
    ids = {"id": made("fc"), "call_id": made("call")}
    return {"type": "function_call", **ids, "name": name, "arguments": json.dumps(arguments)}


def output_of(call, text):
    return {"type": "function_call_output", "call_id": call["call_id"], "output": text}


def responses(engine, history, *replies):
    sent, reply = exchange(engine, providers.RESPONSES, RESPONSES.request(history, ["Bash"], False), *replies)
    history += reply["output"]
    return [request["input"] for request in sent]


def message(*content, stop="end_turn"):
    return {"id": made("msg"), "content": list(content), "stop_reason": stop}


def text(words):
    return {"type": "text", "text": words}


def tool_use(name, **arguments):
    return {"type": "tool_use", "id": made("toolu"), "name": name, "input": arguments}


def messages(engine, history, *replies):
    sent, reply = exchange(engine, providers.ANTHROPIC, ANTHROPIC.request(history, ["Bash"], False), *replies)
    history.append({"role": "assistant", "content": reply["content"]})
    return [request["messages"] for request in sent]


def with_a_log(engine):
    history, call = [ANTHROPIC.user("Run the jobs.")], tool_use("Bash", command="./jobs")
    messages(engine, history, message(call, stop="tool_use"))
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": job_log()}
    return [*history, {"role": "user", "content": [result]}]


def test_counted_id_with_a_long_tool_name_does_not_join_two_conversations(provider, headroom_home):
    send = Direct(CHAT, provider, headroom_home)
    first, second = (Agent(CHAT, send, tools=("Bash", "ExitPlanMode")) for _ in range(2))
    secret = begin(first, provider)
    provider.script(Retrieve(id="functions.headroom_retrieve:1"), Call("ExitPlanMode", id="functions.ExitPlanMode:2"))
    first.step()
    provider.script(Call("ExitPlanMode", id="functions.ExitPlanMode:2"), "Done.")
    second.ask("Another job altogether.")
    second.answer("ok")
    assert secret not in provider.last.results


def test_output_of_a_hosted_shell_is_the_providers_own_and_stays_whole(engine):
    history, id_ = [RESPONSES.user("Run the jobs.")], made("call")
    where = {"type": "container_reference", "container_id": "cntr_1"}
    call = {
        "type": "shell_call",
        "id": made("sh"),
        "call_id": id_,
        "action": {"commands": ["./jobs"]},
        "environment": where,
    }
    chunk = {"stdout": job_log(), "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}
    output = {"type": "shell_call_output", "id": made("sho"), "call_id": id_, "output": [chunk]}
    responses(engine, history, response(reasoning(), call, output, reasoning(), said("Done.")))
    history.append(RESPONSES.user("Thanks."))
    expected = copy.deepcopy(history)
    assert responses(engine, history, response(said("Welcome."))) == [expected]


@pytest.mark.parametrize("kind", ["compaction", "current_time_reminder", "program_output"])
def test_item_that_the_server_adds_to_a_spliced_reply_does_not_double_the_hidden_round(engine, kind):
    history, call = [RESPONSES.user("Run the jobs.")], function_call("Bash", command="./jobs")
    responses(engine, history, response(reasoning(), call))
    history.append(output_of(call, job_log()))
    last = [{"type": kind, "id": made("item")}, reasoning(), said("Done.")]
    sent = responses(
        engine,
        history,
        lambda request: response(reasoning(), function_call(RETRIEVE, hash=newest_hash(request))),
        response(*last),
    )
    history.append(RESPONSES.user("Thanks."))
    (now,) = responses(engine, history, response(said("Welcome.")))
    assert [item.get("type") for item in now[:-1]] == [item.get("type") for item in sent[-1] + last]


def test_result_before_a_prefill_keeps_the_form_that_it_first_had(engine):
    history = [*with_a_log(engine), {"role": "assistant", "content": [text("The verdict:")]}]
    (first,) = messages(engine, history, message(text(" all is well.")))
    history.append(ANTHROPIC.user("Thanks."))
    (second,) = messages(engine, history, message(text("Welcome.")))
    assert second[2] == first[2]


def test_paused_turn_with_a_hidden_round_keeps_the_server_result_that_continues_it(engine):
    history = with_a_log(engine)
    search = {"type": "server_tool_use", "id": made("srvtoolu"), "name": "web_search", "input": {"query": "pallet"}}
    found = {"type": "web_search_tool_result", "tool_use_id": search["id"], "content": []}
    messages(
        engine,
        history,
        lambda request: message(tool_use(RETRIEVE, hash=newest_hash(request)), stop="tool_use"),
        message(search, stop="pause_turn"),
    )
    messages(engine, history, message(found, text("Nothing is known of it.")))
    history.append(ANTHROPIC.user("Thanks."))
    (now,) = messages(engine, history, message(text("Welcome.")))
    assert [block["type"] for block in now[-2]["content"]] == ["server_tool_use", "web_search_tool_result", "text"]


@pytest.mark.parametrize("wire", FORMATS, ids=repr)
def test_models_own_angle_brackets_in_a_hidden_round_are_not_our_mark(provider, headroom_home, wire):
    agent = Agent(wire, Direct(wire, provider, headroom_home), tools=("Bash", "Write"))
    begin(agent, provider)
    provider.script(["I will draw it as an <<interface>>. ", Retrieve(query="pallet")], shell())
    agent.step()
    provider.script(Call("Write", {"file_path": "a.mmd", "content": "class Scale { <<interface>> }"}), "Refused.")
    assert [call.name for call in agent.answer("ok").calls] == ["Write"]


def test_reasoning_of_a_hidden_round_stays_when_the_last_round_has_none(provider, headroom_home):
    agent = Agent(CHAT, Direct(CHAT, provider, headroom_home), stream=False)
    provider.script(shell(), [Think(), Retrieve()], shell())
    agent.start()
    agent.answer(job_log())
    go_on(agent, provider)


@pytest.mark.parametrize("wire", FORMATS, ids=repr)
def test_request_without_tools_does_not_name_our_tool_in_its_history(provider, headroom_home, wire):
    agent = Agent(wire, Direct(wire, provider, headroom_home))
    begin(agent, provider)
    provider.script(Retrieve(), "Done.", "A summary.")
    agent.step()
    agent.tools, provider.bound = (), False
    assert agent.ask("Sum it up.").text == "A summary."
    assert RETRIEVE not in [call.name for call in provider.last.of("call")]


def test_request_at_the_providers_limit_of_tools_gets_no_more(engine):
    body = CHAT.request([CHAT.user("Go.")], ["Bash"], False)
    body["tools"] = [{"type": "function", "function": {"name": f"tool_{n}"}} for n in range(128)]
    (sent,), _ = exchange(engine, providers.CHAT, body, {})
    assert len(sent["tools"]) <= 128


def test_request_with_hosted_tools_alone_gets_no_function(engine):
    body = {"model": "o3-deep-research", "input": "Go.", "tools": [{"type": "web_search"}]}
    (sent,), _ = exchange(engine, providers.RESPONSES, body, response())
    assert sent["tools"] == body["tools"]


@pytest.mark.parametrize("first", [{"stdout": "a", "stderr": ""}, {"ok": True}], ids=["two texts", "no text"])
def test_results_without_ids_are_paired_with_calls_one_for_one(first):
    calls = [{"functionCall": {"name": "run", "args": {"command": each}}} for each in ("./jobs", "cat scale.py")]
    results = [{"functionResponse": {"name": "run", "response": each}} for each in (first, {"stdout": "the code"})]
    steps = read_steps(providers.GEMINI, [{"role": "model", "parts": calls}, {"role": "user", "parts": results}])
    call = steps[1].outputs[-1].call
    assert call and call.input == {"command": "cat scale.py"}


def test_unrecorded_reference_to_reasoning_counts_as_signed(engine):
    call = function_call("Bash", command="./jobs")
    history = [RESPONSES.user("Go."), call, output_of(call, job_log()), {"type": "item_reference", "id": made("rs")}]
    history += [{"type": "item_reference", "id": made("msg")}, RESPONSES.user("Go on.")]
    body = RESPONSES.request(history, ["Bash"], False) | {"store": True}
    assert exchange(engine, providers.RESPONSES, body, response())[0] == [body]


def test_equal_greeting_in_a_conversation_that_was_left_alone_does_not_decide_for_another(engine):
    def ask(caller, history):
        conversation = Conversation(engine, caller, providers.ANTHROPIC, ANTHROPIC.request(history, ["Bash"], False))
        if not conversation.alone:
            conversation.rewrite()
        rounds = conversation.start_rounds()
        rounds.splice.feed_whole(message(text("Hello! How can I help?")))
        conversation.settle(rounds)
        return conversation

    hello = [ANTHROPIC.user("hi")]
    ask(Caller(login="Claude", barred="subscriptions are off"), hello[:])
    assert not ask(Caller(login="Claude"), hello[:]).alone
    more = [*hello, {"role": "assistant", "content": "Hello! How can I help?"}, ANTHROPIC.user("Run the jobs.")]
    assert not ask(Caller(login="Claude"), more).alone


def test_stored_reply_that_is_cut_after_a_retrieval_leaves_no_call_unanswered(engine):
    def chained(items, previous, reply):
        body = RESPONSES.request(items, ["Bash"], False) | {"store": True, "previous_response_id": previous}
        return exchange(engine, providers.RESPONSES, body, reply)

    call, ours = function_call("Bash", command="./jobs"), function_call(RETRIEVE, hash="0" * 16)
    _, first = chained([RESPONSES.user("Go.")], None, response(call))
    _, second = chained(
        [output_of(call, job_log())], first["id"], response(ours, said("And")) | {"status": "incomplete"}
    )
    (sent,), _ = chained([RESPONSES.user("Go on.")], second["id"], response())
    assert ours["call_id"] in json.dumps(sent["input"])


def test_work_for_a_turn_does_not_grow_while_the_store_is_down(provider, headroom_home):
    class Down(MemoryTable):
        offered = 0

        def get(self, keys):
            return {}

        def add(self, entries):
            Down.offered = len(entries)
            raise StoreError("full")

    send = Direct(CHAT, provider, headroom_home)
    send.engine.ledger._table = Down()
    for _ in range(300):
        provider.script(shell())
        Agent(CHAT, send).start()
    assert Down.offered < 200


def test_injector_does_not_take_a_string_apart():
    with pytest.raises(TypeError, match="not a str"):
        CCRToolInjector("openai-responses").process_request("Read <<ccr:0123456789abcdef>>")


def test_store_that_fails_between_two_reads_does_not_set_two_instances_at_odds(provider, headroom_home):
    class Failing(MemoryTable):
        def __init__(self, table):
            super().__init__()
            self.table, self.down = table, False

        def get(self, keys):
            found = self.table.get(keys)
            self.down |= any(b'"tokens_before"' in value for value in found.values())  # from the read of the results on
            return self.answer(found)

        def add(self, entries):
            return self.answer({})

        def touch(self, keys):
            pass

        def answer(self, found):
            if self.down:
                raise StoreError("timed out")
            return found

    one, other = (Direct(CHAT, provider, headroom_home) for _ in range(2))
    agent, provider.bound = Agent(CHAT, one), False
    provider.script(*(shell() for _ in range(9)))
    agent.start()
    agent.answer(job_log())
    table = other.engine.ledger._table
    other.engine.ledger._table, agent.send = Failing(table), other
    agent.answer("ok")
    other.engine.ledger._table = table
    other.engine.ledger.flush()
    for agent.send in (one, other) * 3:
        agent.answer("ok")
    assert len(provider.edits) <= 2


def test_last_round_that_is_cut_does_not_repeat_the_hidden_rounds_reasoning(engine):
    def chat(history, *replies):
        return exchange(engine, providers.CHAT, CHAT.request(history, ["Bash"], False), *replies)[0][-1]["messages"]

    def reply(finish, **fields):
        return {"choices": [{"message": {"role": "assistant", **fields}, "finish_reason": finish}]}

    def calls(name, **arguments):
        return [
            {"id": made("call"), "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        ]

    first, second = ({"type": "reasoning.encrypted", "data": made("secret")} for _ in range(2))
    history, run = [CHAT.user("Run the jobs.")], calls("Bash", command="./jobs")
    chat(history, reply("tool_calls", tool_calls=run))
    history += [
        {"role": "assistant", "tool_calls": run},
        {"role": "tool", "tool_call_id": run[0]["id"], "content": job_log()},
    ]
    chat(
        history,
        lambda request: reply(
            "tool_calls", reasoning_details=[first], tool_calls=calls(RETRIEVE, hash=newest_hash(request))
        ),
        reply("length", reasoning_details=[second], content="The jobs"),
    )
    streamed = {"role": "assistant", "content": "The jobs", "reasoning_details": [first, second]}
    sent = chat([*history, streamed, CHAT.user("Go on.")], reply("stop", content="Done."))
    assert json.dumps(sent).count(first["data"]) == 1


def test_fields_that_an_sdk_keeps_to_itself_are_not_sent():
    from openai.types.responses import ParsedResponseFunctionToolCall

    from headroom.providers import sdk

    call = ParsedResponseFunctionToolCall(**function_call("Bash", command="ls"), parsed_arguments={"command": "ls"})
    assert "parsed_arguments" in call.__api_exclude__
    assert "parsed_arguments" not in sdk.plain(call)


def test_label_of_a_retrieved_fragment_is_never_written_to_a_file(provider, headroom_home):
    agent = Agent(ANTHROPIC, Direct(ANTHROPIC, provider, headroom_home))
    begin(agent, provider)
    provider.script(Retrieve(query="pallet"), shell())
    agent.step()
    provider.script(Call("Write", {"file_path": "notes.txt", "content": provider.last.results[-1]}), "Refused.")
    assert agent.answer("ok").text == "Refused."


@pytest.mark.parametrize(("opening", "closing"), [("<remote>", "</remote>"), ("Fetched.", "Done.")])
def test_block_whose_wrapper_stands_in_other_blocks_is_never_cut(provider, headroom_home, opening, closing):
    agent = Agent(CHAT, Direct(CHAT, provider, headroom_home))
    log = begin(agent, provider)
    agent.history[-1]["content"] = [text(opening), text(log), text(closing)]
    provider.script("Done.")
    agent.step()
    assert bool(provider.last.hashes) == (opening == "Fetched.")


@pytest.mark.parametrize("namespace", ["mcp__headroom", "functions"])
def test_call_to_a_namesake_of_our_tool_in_another_namespace_reaches_the_client(engine, namespace):
    theirs = {"type": "namespace", "name": "mcp__headroom", "tools": [{"type": "function", "name": RETRIEVE}]}
    body = {"model": "gpt-5.5", "input": [RESPONSES.user("Go.")], "tools": [theirs]}
    call = {"type": "function_call", "call_id": made("call"), "name": RETRIEVE, "namespace": namespace}
    _, reply = exchange(engine, providers.endpoint_of("/v1/responses").wire, body, response(call), response())
    assert reply["output"] == [call] * (namespace != "functions")


def test_equal_results_in_one_step_cost_a_few_digests_each(monkeypatch):
    digested = []
    monkeypatch.setattr(identity, "digest", lambda *parts: digested.append(parts) or digest(*parts))
    results = [{"role": "tool", "name": "check", "content": "ok"}] * 100
    keys = Keys("scope")
    keys.add(read_steps(providers.endpoint_of("/v1/chat/completions").wire, results))
    first, second, third, *_ = keys.results(0)
    assert (second, third) == (digest(first), digest(digest(first)))  # as stored ledgers have them
    assert len(digested) <= 2 * len(results)
