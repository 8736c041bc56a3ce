"""The stand-in is strict: were it not, the tests that rest on it would prove nothing."""

import json

import pytest

from tests.rig import ANTHROPIC, FORMATS, GEMINI, RESPONSES, Agent, Failed, Provider, Think, in_process, shell


def conversation(wire, stream=True, **keywords):
    provider = Provider()
    provider.script([Think(), "First.", shell()], [Think(), shell("a"), shell("b")], [Think(), shell()], "Done.")
    agent = Agent(wire, in_process(wire, provider), stream, **keywords)
    agent.ask("Go.")
    agent.answer("the first result")
    agent.answer("second", "third")
    agent.add_results("fourth")
    return provider, agent


def refusal(agent):
    with pytest.raises(Failed) as failure:
        agent.step()
    assert failure.value.status == 400
    return failure.value.body


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("wire", FORMATS, ids=repr)
def test_growing_history_is_accepted(wire, stream):
    provider, agent = conversation(wire, stream)
    assert agent.step().text == "Done."
    assert provider.last.results == ["the first result", "second", "third", "fourth"]
    assert agent.turn.usage == provider.last.usage
    assert not provider.edits


@pytest.mark.parametrize("wire", FORMATS, ids=repr)
def test_edited_result_is_refused(wire):
    provider, agent = conversation(wire)
    agent.history = json.loads(json.dumps(agent.history).replace("the first result", "another result"))
    assert "bound to a different conversation" in refusal(agent)
    assert len(provider.edits) == 1


@pytest.mark.parametrize("wire", FORMATS, ids=repr)
def test_changed_tools_are_refused(wire):
    _, agent = conversation(wire)
    agent.tools = ["Bash"]
    assert "bound to a different conversation" in refusal(agent)


@pytest.mark.parametrize("wire", FORMATS, ids=repr)
def test_call_without_result_is_refused(wire):
    _, agent = conversation(wire)
    agent.history[-1] = wire.user("Never mind.")
    assert "unpaired" in refusal(agent)


def test_fifth_breakpoint_is_refused():
    _, agent = conversation(ANTHROPIC)
    agent.parameters["system"] = [{"type": "text", "text": "Hi.", "cache_control": {"type": "ephemeral"}}] * 5
    assert "at most 4" in refusal(agent)


def test_gap_in_the_thinking_is_refused():
    _, agent = conversation(ANTHROPIC)
    del agent.history[3]["content"][0]
    assert "bound to a different conversation" in refusal(agent)


def test_call_without_its_thought_signature_is_refused():
    _, agent = conversation(GEMINI)
    del agent.history[-2]["parts"][-1]["thoughtSignature"]
    assert "missing its signature" in refusal(agent)


def test_server_holds_the_history_only_if_asked_to_store():
    provider, agent = conversation(RESPONSES, chained=True)
    agent.step()
    assert (len(provider.last.body["input"]), len(provider.last.results)) == (1, 4)
    _, agent = conversation(RESPONSES)
    agent.parameters["previous_response_id"] = agent.turn.whole["id"]
    assert "previous_response_not_found" in refusal(agent)
