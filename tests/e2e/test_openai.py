"""What only OpenAI's two APIs, their imitators, or Codex do."""

import gzip
import json
import ssl

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect as open_websocket

from tests.e2e.steps import begin, failure_of, go_on, is_shortened, retrieval_works
from tests.rig import CHAT, PATIENCE, RESPONSES, RETRIEVE, Call, Reply, Retrieve, Think, job_log, shell
from tests.rig.provider import zstd

CODEX = {"originator": "codex_exec", "user-agent": "codex_exec/0.150.0 (Linux)", "session-id": "session-1"}


def test_replay_stores_nothing_and_carries_the_encrypted_reasoning(connect, provider, stream):
    retrieval_works(connect(RESPONSES, stream), provider)
    assert all(seen.body["store"] is False and "previous_response_id" not in seen.body for seen in provider.requests)
    assert len(provider.requests[2].of("reasoning")) == 2


def test_server_held_history_gets_each_hidden_round_once(connect, provider, stream):
    agent = connect(RESPONSES, stream, chained=True)
    retrieval_works(agent, provider)
    assert [call.name for call in provider.last.of("call")].count(RETRIEVE) == 1
    assert len(provider.last.body["input"]) == 1


def test_server_held_history_gets_the_result_that_we_owe_from_a_mixed_turn(connect, provider, stream):
    agent = connect(RESPONSES, stream, chained=True)
    log = begin(agent, provider)
    provider.script([Think(), Retrieve(lines="1-2")], [Think(), Retrieve(), shell()], "Done.")
    assert [call.name for call in agent.step().calls] == ["Bash"]
    agent.answer("ok")
    assert sorted(provider.last.results[2:]) == sorted([log, "ok"])
    go_on(agent, provider)


def test_client_may_chain_from_the_id_in_the_opening_event(connect, provider):
    agent = connect(RESPONSES, sdk=False, chained=True)
    begin(agent, provider)
    provider.script([Think(), Retrieve()], [Think(), shell()])
    agent.step()
    opening = json.loads(agent.send.received.split(b"data:")[1].splitlines()[0])
    agent.turn.whole["id"] = opening["response"]["id"]
    go_on(agent, provider)


def test_server_held_history_survives_a_failed_replay(connect, provider, stream):
    agent = connect(RESPONSES, stream, chained=True)
    begin(agent, provider)
    provider.script([Think(), Retrieve()], Reply(status=429), [Think(), Retrieve()], "Done.")
    failure_of(agent)
    assert agent.step().text == "Done."
    go_on(agent, provider)


@pytest.mark.parametrize(("encoding", "compress"), [("zstd", zstd.compress), ("gzip", gzip.compress)])
def test_compressed_body_is_rewritten_and_its_encoding_header_stays_true(connect, provider, encoding, compress):
    agent = connect(RESPONSES, sdk=False, headers={"content-encoding": encoding})
    agent.send.encode = lambda body: compress(json.dumps(body).encode())
    retrieval_works(agent, provider)


def test_tools_in_an_additional_tools_item_count_as_tools(connect, provider, stream):
    def in_the_input(body):
        namespace = {"type": "namespace", "name": "functions", "description": "", "tools": body.pop("tools")}
        body["input"].insert(0, {"type": "additional_tools", "role": "developer", "tools": [namespace]})
        del body["instructions"]

    agent = connect(RESPONSES, stream, sdk=False, headers=CODEX)
    agent.prepare = in_the_input
    retrieval_works(agent, provider)
    assert "tools" not in provider.last.body


@pytest.mark.parametrize(
    ("tool", "call", "shape"),
    [
        (
            {"type": "custom", "name": "exec"},
            Call("exec", "text((await tools.exec_command({cmd: './custom-jobs'})).output)"),
            lambda log: [{"type": "input_text", "text": log}],
        ),
        (
            {"type": "shell"},
            Call("shell", {"commands": ["./shell-jobs"]}),
            lambda log: [{"stdout": log, "stderr": "", "outcome": {"type": "exit", "exit_code": 3}}],
        ),
    ],
    ids=["custom", "shell"],
)
def test_custom_and_shell_outputs_are_shortened_in_their_own_shape(connect, provider, stream, tool, call, shape):
    agent = connect(RESPONSES, stream, sdk=False)
    agent.parameters = {"tools": [tool]}
    log = job_log()
    provider.script([Think(), call], [Think(), Retrieve(), call], "Done.")
    agent.start()
    assert [seen.name for seen in agent.answer(shape(log)).calls] == [call.name]
    view = provider.last.results[0]
    assert is_shortened(view, log)
    assert provider.last.body["input"][-1]["output"] == shape(view)
    agent.answer(shape("ok"))
    assert provider.last.results[1:] == [log, "ok"]
    assert not provider.edits


@pytest.mark.parametrize("path", ["compact", "input_tokens"])
def test_compaction_and_token_count_get_the_same_history(connect, provider, path):
    agent = connect(RESPONSES, sdk=False)
    begin(agent, provider)
    provider.script([Think(), Retrieve()], "Done.")
    agent.step()
    said = provider.last.entries + provider.last.reply
    body = {name: value for name, value in agent.request().items() if name != "stream"}
    answer = agent.send.client.post(f"{RESPONSES.endpoint}/{path}", json=body, headers=RESPONSES.auth(agent.send.key))
    assert answer.status_code == 200
    assert provider.last.entries == said


def test_compaction_trigger_stays_the_last_item(connect, provider):
    agent = connect(RESPONSES, sdk=False, headers=CODEX)
    begin(agent, provider)
    provider.script([Think(), Retrieve()], "Done.", "A summary.")
    agent.step()
    agent.history.append({"type": "compaction_trigger"})
    agent.step()
    assert provider.last.body["input"][-1] == {"type": "compaction_trigger"}
    assert not provider.edits


@pytest.mark.parametrize("reader", ["caller", "output_schema"])
def test_output_that_a_program_reads_goes_whole(connect, provider, reader):
    agent = connect(RESPONSES, sdk=False)
    if reader == "output_schema":
        agent.prepare = lambda body: body["tools"][0].update(output_schema={"type": "string"})
    log = begin(agent, provider)
    if reader == "caller":
        for item in agent.history[-2:]:
            item["caller"] = {"type": "program", "caller_id": "program_1"}
    provider.script("Done.")
    agent.step()
    assert provider.last.results == [log]


def websocket(proxy, url, headers):
    headers = headers | {"authorization": "Bearer fake-key"}
    context = ssl.create_default_context(cafile=proxy.ca_file)
    return open_websocket(
        url, proxy=proxy.url, ssl=context, additional_headers=headers, user_agent_header=None, open_timeout=PATIENCE
    )


def test_codexs_websocket_is_refused_so_that_it_uses_http(proxy, provider):
    with pytest.raises(InvalidStatus) as refusal:
        websocket(proxy, "wss://api.openai.com/v1/responses", CODEX)
    assert (refusal.value.response.status_code, provider.requests) == (426, [])


@pytest.mark.parametrize(
    ("url", "headers"),
    [
        ("wss://chatgpt.com/backend-api/codex/responses", CODEX),
        ("wss://api.openai.com/v1/realtime", CODEX),
        ("wss://api.openai.com/v1/responses", {"user-agent": "OpenAI/Python 3.0"}),
    ],
    ids=["subscription", "another endpoint", "a client with no fallback"],
)
def test_other_websockets_pass_every_frame_untouched(proxy, provider, url, headers):
    output = {"type": "function_call_output", "call_id": "call_1", "output": job_log()}
    with websocket(proxy, url, headers) as socket:
        for number in range(3):
            socket.send(frame := json.dumps({"type": "response.create", "input": [output], "turn": number}))
            assert socket.recv(PATIENCE) == frame


def test_call_ids_that_repeat_in_every_turn_do_not_mix_up_results(connect, provider, stream):
    agent = connect(CHAT, stream)
    provider.script(shell(id="call_0"))
    agent.start()
    for _ in range(3):
        provider.script(Retrieve(id="call_0"), shell(id="call_0"))
        agent.answer(log := job_log())
        assert is_shortened(provider.last.results[-2], log)
        assert provider.last.results[-1] == log
    provider.script([Retrieve(id="call_0"), shell(id="call_1")], shell(id="call_0"))
    agent.answer(log := job_log())
    agent.answer("ok")
    assert provider.last.results[-2:] == [log, "ok"]
    go_on(agent, provider)


def test_conversations_whose_call_ids_are_equal_stay_apart(connect, provider):
    retrieving, other = connect(CHAT, key="fake-key"), connect(CHAT, key="fake-key")
    call = shell(id="call_0")
    provider.script(call, call, Retrieve(id="call_0"), call, call, "Done.")
    retrieving.start()
    other.start()
    retrieving.answer(job_log())
    other.answer("short")
    other.answer("shorter")
    assert provider.last.results == ["short", "shorter"]


def test_stream_without_usage_gets_none_from_us(connect, provider):
    agent = connect(CHAT, sdk=False)
    agent.prepare = lambda body: body.pop("stream_options")
    retrieval_works(agent, provider)
    assert agent.turn.usage is None


def test_arguments_that_are_not_json_get_an_answer(connect, provider, stream):
    agent = connect(CHAT, stream)
    begin(agent, provider)
    provider.script(Call(RETRIEVE, '{"hash": '), "Done.")
    assert agent.step().text == "Done."
    assert "hash" in provider.last.results[-1]
    go_on(agent, provider)


def test_client_that_spells_arguments_anew_changes_nothing(connect, provider):
    agent = connect(CHAT)
    begin(agent, provider)
    provider.script([Think(), Retrieve()], [Think(), Call("Write", {"file_path": "a.txt", "content": "größe"})])
    agent.step()
    function = agent.history[-1]["tool_calls"][0]["function"]
    function["arguments"] = json.dumps(json.loads(function["arguments"]), sort_keys=True, separators=(",", ":"))
    del agent.history[-1]["reasoning_details"][0]  # Copilot keeps only the later reasoning
    go_on(agent, provider)
