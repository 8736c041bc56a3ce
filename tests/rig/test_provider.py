"""The stand-in is strict: were it not, the tests that rest on it would prove nothing."""

import json
import re

import pytest

from tests.rig import (
    ANTHROPIC,
    CHAT,
    FORMATS,
    GEMINI,
    RESPONSES,
    RETRIEVE,
    Agent,
    ClaudeCode,
    Failed,
    Provider,
    Reply,
    Think,
    in_process,
    pass_time,
    screenshot,
    shell,
)
from tests.rig.formats.base import IMAGE_TOKENS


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


OURS = {"name": RETRIEVE, "description": "Brings text back.", "input_schema": {"type": "object"}}
OFFER = {"role": "system", "content": [{"type": "tool_addition", "tool": {"type": "tool_reference", "name": RETRIEVE}}]}


def edited(wire):
    """A finished conversation whose first result has been changed, before a provider that follows the real rules."""
    provider, agent = conversation(wire)
    provider.refuses.clear()
    agent.step()
    agent.history = json.loads(json.dumps(agent.history).replace("the first result", "a stub"))
    agent.history.append(wire.user("More."))
    provider.script([Think(), shell()], "Done again.")
    return agent


def drop_reasoning(agent):
    agent.history = [item for item in agent.history if item.get("type") != "reasoning"]
    for item in agent.history:
        if isinstance(item.get("content"), list):
            item["content"] = [block for block in item["content"] if block["type"] != "thinking"]


def claude_code(**keywords):
    provider = Provider(lambda request: Reply(Think(), "Yes."))
    agent = Agent(ANTHROPIC, in_process(ANTHROPIC, provider), like=ClaudeCode(**keywords))
    agent.start()
    return provider, agent


@pytest.mark.parametrize("wire", [ANTHROPIC, RESPONSES], ids=repr)
def test_edit_is_legal_once_later_reasoning_is_gone_but_an_open_turn_needs_its_own(wire):
    agent = edited(wire)
    assert "bound to a different conversation" in refusal(agent)
    drop_reasoning(agent)
    agent.step()
    agent.add_results("fifth")
    whole = agent.fork()
    drop_reasoning(agent)
    assert "missing its signature" in refusal(agent)
    assert whole.step().text == "Done again."


@pytest.mark.parametrize("wire", [CHAT, GEMINI], ids=repr)
def test_other_formats_take_an_edit_and_want_their_reasoning(wire):
    agent = edited(wire)
    assert agent.fork().step().calls
    agent.history = json.loads(re.sub("thoughtSignature|reasoning_details", "gone", json.dumps(agent.history)))
    assert "missing its signature" in refusal(agent)


@pytest.mark.parametrize(("login", "lifetime"), [(False, 300), (True, 3600)])
def test_each_read_renews_the_cache_and_only_the_shared_prefix_outlasts_it(login, lifetime):
    provider, agent = claude_code(login=login)
    shared = agent.turn.usage.cache_read
    assert shared > 4000
    for _ in range(2):
        pass_time(lifetime - 10, provider)
        assert agent.ask("And?").usage.cache_read == provider.requests[-2].usage.prompt
    pass_time(lifetime + 10, provider)
    assert agent.ask("And?").usage.cache_read == shared


@pytest.mark.parametrize("deferred", [True, False])
def test_only_a_deferred_tool_leaves_the_prefix_alone(deferred):
    provider, agent = claude_code()
    provider.bound = False
    agent.prepare = lambda body: body["tools"].append(OURS | {"defer_loading": deferred})
    assert agent.ask("And?").usage.cache_read == (provider.requests[0].usage.prompt if deferred else 0)
    assert (RETRIEVE in provider.last.tools) != deferred


def test_tool_addition_offers_a_tool_where_it_is_well_placed():
    provider, agent = claude_code()
    agent.history += [ANTHROPIC.user("And?"), OFFER]
    assert "not declared" in refusal(agent)
    agent.prepare = lambda body: body["tools"].append(OURS | {"defer_loading": True})
    agent.like.late_tools = False
    assert "needs its beta" in refusal(agent)
    agent.like.late_tools = True
    misplaced = agent.fork()
    misplaced.history.append(ANTHROPIC.user("Well?"))
    assert "must come last" in refusal(misplaced)
    del misplaced.history[-3]
    assert "must follow a user turn" in refusal(misplaced)
    provider.refuses.add("late tool")
    assert "does not take a late tool" in refusal(agent)
    provider.refuses.remove("late tool")
    assert agent.step().usage.cache_read == provider.requests[0].usage.prompt
    assert RETRIEVE in provider.last.tools


def test_refresh_renews_the_cache_and_says_nothing():
    provider, agent = claude_code()
    refresh = provider.last.body | {"max_tokens": 0}
    pass_time(290, provider)
    assert agent.send(refresh, False)["content"] == []
    pass_time(290, provider)
    assert agent.ask("And?").usage.cache_read == provider.requests[0].usage.prompt
    for conflict in ({"stream": True}, {"thinking": {"type": "enabled"}}, {"tool_choice": {"type": "any"}}):
        with pytest.raises(Failed, match="cannot be used with"):
            agent.send(refresh | conflict, False)


@pytest.mark.parametrize("wire", [ANTHROPIC, RESPONSES, GEMINI], ids=repr)
def test_image_costs_the_same_at_any_size(wire):
    provider, agent = conversation(wire)
    agent.history.pop()
    agent.answer(screenshot(400))
    result = provider.last.of("result")[-1]
    assert (result.text, len(result.images)) == ("The screen:", 1)
    assert IMAGE_TOKENS < result.tokens < IMAGE_TOKENS + 20
