"""What only Gemini's API, or Gemini CLI, does."""

import pytest

from tests.e2e.steps import begin, go_on, is_shortened
from tests.rig import GEMINI, Agent, Retrieve, Think, in_process, job_log, shell


def test_signature_returns_on_the_hidden_call_that_carried_it(connect, provider, stream):
    agent = connect(GEMINI, stream, sdk=False)
    begin(agent, provider)
    provider.script([Think(), Retrieve(), shell()])
    agent.step()
    # Gemini CLI drops thoughts, and gives an unsigned first call a placeholder.
    call = agent.history[-1]["parts"][-1]
    agent.history[-1]["parts"] = [{"thoughtSignature": "skip_thought_signature_validator"} | call]
    go_on(agent, provider)


def test_calls_with_ids_get_results_with_those_ids(connect, provider, stream):
    agent = connect(GEMINI, stream)
    log = begin(agent, provider)
    provider.script([Think(), Retrieve(id="r1")], [Think(), shell(id="s1"), Retrieve(id="r2")], "Done.")
    agent.step()
    agent.answer("ok")
    assert [(result.id, result.text) for result in provider.last.of("result")[1:]] == [
        ("r1", log),
        ("s1", "ok"),
        ("r2", log),
    ]
    go_on(agent, provider)


def test_equal_calls_without_ids_or_signatures_keep_their_own_hidden_rounds(connect, provider, stream):
    agent = connect(GEMINI, stream)
    call = shell()
    provider.script(call, Retrieve(lines="1-2"), call, call, Retrieve(lines="5-6"), call)
    agent.start()
    for output in (job_log(), "same", "same"):
        agent.answer(output)
    go_on(agent, provider)


@pytest.mark.parametrize("field", ["output", "error"])
def test_result_stays_an_object_with_the_same_fields(connect, provider, field):
    agent = connect(GEMINI)
    log = begin(agent, provider)
    agent.history[-1]["parts"][0]["functionResponse"]["response"] = {field: log, "exit_code": 2}
    provider.script("Done.")
    agent.step()
    view = provider.last.results[0]
    assert provider.last.body["contents"][-1]["parts"][0]["functionResponse"]["response"] == {
        field: view,
        "exit_code": 2,
    }
    assert is_shortened(view, log)


def test_cached_content_gets_no_tool_and_no_marker(connect, provider):
    earlier, agent = Agent(GEMINI, in_process(GEMINI, provider)), connect(GEMINI, sdk=False, tools=())
    provider.script(shell(), "Done.")
    earlier.start()
    agent.history, agent.turn = earlier.history, earlier.turn
    agent.parameters = {"cachedContent": "cachedContents/abc"}
    agent.prepare = lambda body: body.pop("systemInstruction")
    agent.answer(log := job_log())
    assert provider.last.results == [log]


def test_token_count_gets_the_same_history(connect, provider):
    agent = connect(GEMINI, sdk=False)
    begin(agent, provider)
    provider.script([Think(), Retrieve()], "Done.")
    agent.step()
    said = provider.last.entries + provider.last.reply
    body, headers = {"generateContentRequest": agent.request()}, GEMINI.auth(agent.send.key)
    answer = agent.send.client.post(f"{GEMINI.endpoint}:countTokens", json=body, headers=headers)
    assert answer.json() == {"totalTokens": sum(entry.tokens for entry in said)}
