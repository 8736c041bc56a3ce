"""What only Anthropic's API, or Claude Code, does."""

import json

import pytest

from tests.e2e.steps import begin, failure_of, go_on, is_shortened, passes_untouched
from tests.rig import ANTHROPIC, RETRIEVE, Reply, Retrieve, Think, job_log, shell

CLAUDE_CODE = {"user-agent": "claude-cli/2.1.0 (external, cli)", "x-claude-code-session-id": "session-1"}
HOUR = {"type": "ephemeral", "ttl": "1h"}


def with_four_breakpoints(body):
    """Marks the last tool, the system text, and the last block of the last two messages."""
    body["tools"][-1]["cache_control"] = HOUR
    body["system"] = [{"type": "text", "text": body["system"], "cache_control": HOUR}]
    for message in body["messages"][-2:]:
        if isinstance(message["content"], str):
            message["content"] = [{"type": "text", "text": message["content"]}]
        message["content"][-1]["cache_control"] = HOUR


def marks(request):
    return [entry.mark for entry in request.entries if entry.mark]


def test_breakpoint_on_a_shortened_result_keeps_its_place_and_lifetime(connect, provider, stream):
    agent = connect(ANTHROPIC, stream)
    agent.prepare = with_four_breakpoints
    log = begin(agent, provider)
    provider.script("Done.")
    agent.step()
    assert marks(provider.last) == [HOUR] * 4
    assert [entry.kind for entry in provider.last.entries if entry.mark] == ["tool", "system", "call", "result"]
    assert is_shortened(provider.last.results[0], log)


@pytest.mark.parametrize("ending", [["Done."], [shell()], [Retrieve(), shell()]], ids=["text", "call", "mixed"])
def test_hidden_rounds_and_later_turns_read_the_whole_cache(connect, provider, stream, ending):
    agent = connect(ANTHROPIC, stream)
    agent.prepare = with_four_breakpoints
    begin(agent, provider)
    # Together these rounds are longer than the provider looks back from a breakpoint.
    provider.script(*[[Think(), "Looking.", *[Retrieve(lines="1-2")] * 4]] * 3, [Think(), *ending])
    agent.step()
    go_on(agent, provider)
    for before, request in zip(provider.requests[1:], provider.requests[2:], strict=False):
        assert marks(request) == [HOUR] * 4
        assert request.entries[-1].mark
        assert request.usage.cache_read == before.usage.prompt


def test_automatic_caching_gets_no_breakpoint_added(connect, provider):
    agent = connect(ANTHROPIC)
    agent.parameters = {"cache_control": {"type": "ephemeral"}}
    begin(agent, provider)
    provider.script(Retrieve(), "Done.")
    assert agent.step().usage.cache_read == provider.requests[1].usage.prompt
    assert not marks(provider.last)


def test_result_keeps_its_error_flag_and_its_other_blocks(connect, provider):
    agent = connect(ANTHROPIC)
    log = begin(agent, provider)
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    agent.history[-1]["content"][0] |= {"is_error": True, "content": [{"type": "text", "text": log}, image]}
    provider.script(Retrieve(), "Done.")
    agent.step()
    result = provider.last.body["messages"][2]["content"][0]
    assert (result["is_error"], result["content"][1:]) == (True, [image])
    assert is_shortened(result["content"][0]["text"], log)
    assert provider.last.results[-1] == log


@pytest.mark.parametrize("mixed", [False, True], ids=["replay", "mixed"])
def test_system_message_after_the_results_stays_in_place(connect, provider, mixed):
    agent = connect(ANTHROPIC, sdk=False, headers=CLAUDE_CODE)
    begin(agent, provider)
    reminder = {"role": "system", "content": "Mind the time."}
    agent.history.append(reminder)
    provider.script(*([[Think(), Retrieve(), shell()]] if mixed else [[Think(), Retrieve()], [Think(), shell()]]))
    agent.step()
    agent.add_results("ok")
    agent.history.append(reminder)
    provider.script("Done.")
    agent.step()
    assert provider.last.body["messages"][3] == provider.last.body["messages"][-1] == reminder
    go_on(agent, provider)


def test_client_that_strips_all_thinking_gets_none_back(connect, provider, stream):
    agent = connect(ANTHROPIC, stream)
    log = begin(agent, provider)
    provider.script([Think(), "Looking.", Retrieve()], [Think(), Retrieve(lines="1-2"), shell()])
    agent.step()
    for message in agent.history[1::2]:
        message["content"] = [block for block in message["content"] if block["type"] != "thinking"]
    provider.script([Think(), shell()])
    agent.answer("ok")
    assert not provider.last.of("reasoning")
    assert provider.last.results[1] == log
    del provider.requests[:-1]  # the client's own edit
    go_on(agent, provider)


@pytest.mark.parametrize("kept", [2, 4], ids=["in the first round", "in the replay"])
def test_what_the_user_interrupted_stays_out_of_the_history(connect, provider, kept):
    agent = connect(ANTHROPIC)
    begin(agent, provider)
    provider.script([Think(), "Looking.", Retrieve()], [Think(), "Now to delete it.", shell("rm jobs.log")])
    agent.step()
    del agent.history[-1]["content"][kept:]
    provider.script([Think(), "Stopped."])
    assert agent.ask("Stop!").text == "Stopped."
    assert b"rm jobs.log" not in provider.last.raw
    assert (b"Now to delete it." in provider.last.raw) == (kept == 4)
    del provider.requests[:-1]
    go_on(agent, provider)


def test_token_count_is_that_of_the_request_as_we_would_send_it(connect, provider):
    agent = connect(ANTHROPIC, sdk=False)
    begin(agent, provider)
    provider.script([Think(), Retrieve(lines="1-9")], [Think(), shell()])
    agent.step()
    agent.add_results(job_log())
    body = {name: value for name, value in agent.request().items() if name not in ("stream", "max_tokens")}
    url, headers = f"{ANTHROPIC.endpoint}/count_tokens?beta=true", ANTHROPIC.auth(agent.send.key)
    counted = agent.send.client.post(url, json=body, headers=headers).json()
    provider.script("Done.")
    assert counted == {"input_tokens": agent.step().usage.prompt}
    assert len(provider.last.hashes) == 2


def test_compaction_request_gets_the_same_history_and_can_retrieve(connect, provider):
    agent = connect(ANTHROPIC, headers=dict(CLAUDE_CODE))
    log = begin(agent, provider)
    provider.script([Think(), Retrieve(lines="1-9")], [Think(), shell()])
    agent.step()
    agent.add_results("ok")
    agent.history[-1]["content"].append({"type": "text", "text": "Summarise the conversation."})
    agent.send.headers["x-claude-code-request-class"] = "compaction"
    provider.script(Retrieve(), "A summary.")
    assert agent.step().text == "A summary."
    assert provider.last.results[-1] == log
    assert not provider.edits


def test_claude_codes_thread_is_refused_so_that_it_sends_whole_histories(connect, provider):
    agent = connect(ANTHROPIC, sdk=False, headers=CLAUDE_CODE)
    agent.history.append(ANTHROPIC.user("Hello."))
    agent.parameters = {"thread": {"type": "create"}}
    failure = failure_of(agent)
    assert (failure.status, json.loads(failure.body)["type"], provider.requests) == (400, "error", [])


@pytest.mark.parametrize(
    "headers", [{}, CLAUDE_CODE | {"authorization": "Bearer sk-ant-oat01-fake"}], ids=["other client", "subscription"]
)
def test_thread_that_we_would_not_rewrite_passes_untouched(connect, provider, headers):
    agent = connect(ANTHROPIC, sdk=False, headers=headers)
    agent.parameters = {"thread": {"type": "create"}}
    passes_untouched(agent, provider)


def test_result_that_a_program_reads_goes_whole(connect, provider):
    agent = connect(ANTHROPIC, sdk=False)
    log = begin(agent, provider)
    agent.history[1]["content"][-1]["caller"] = {"type": "code_execution_20260120", "tool_id": "srvtoolu_1"}
    provider.script("Done.")
    agent.step()
    assert provider.last.results == [log]


def test_client_with_a_tool_of_our_name_keeps_it(connect, provider):
    agent = connect(ANTHROPIC, tools=("Bash", RETRIEVE))
    begin(agent, provider)
    provider.script(Reply(Retrieve(hash="0123456789abcdef")), "Done.")
    agent.step()
    assert provider.last.tools.count(RETRIEVE) == 1
