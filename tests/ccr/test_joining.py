"""How our tool enters a conversation, and whose conversation a history is."""

import json

import pytest

from headroom.ccr.our_tool import Tool
from headroom.ccr.states import State
from tests.ccr.direct import Direct
from tests.ccr.long_work import agent_for, extends, lenient_provider, read, say, strip_thinking, work
from tests.rig import (
    ANTHROPIC,
    CHAT,
    FORMATS,
    GEMINI,
    RETRIEVE,
    Agent,
    Provider,
    Retrieve,
    Think,
    in_process,
    job_log,
    shell,
    source_file,
)


@pytest.fixture
def provider():
    return Provider()


@pytest.fixture
def claude(provider, headroom_home):
    return agent_for(ANTHROPIC, Direct(ANTHROPIC, provider, headroom_home))


def a_log(agent, provider):
    return work(agent, provider, [(shell(), job_log())], recent=0)[0]


def test_the_tool_costs_nothing_until_the_first_marker(claude, provider):
    work(claude, provider, [], recent=2)
    assert all(each.deferred == [RETRIEVE] and RETRIEVE not in each.tools for each in provider.requests)
    assert provider.requests[0].usage.cache_read > 4000
    log = a_log(claude, provider)
    assert claude.send.conversation.tool is Tool.OFFERED
    say(claude, provider, [Think(), Retrieve()], [Think(), "Found."])
    assert provider.last.results[-1] == log
    a_log(claude, provider)
    assert json.dumps(provider.last.body).count("tool_addition") == 1
    assert not provider.edits


def test_a_conversation_is_joined_midway_with_no_edit(claude, provider):
    through_us = claude.send
    claude.send = in_process(ANTHROPIC, provider)
    earlier = a_log(claude, provider)
    claude.send = through_us
    say(claude, provider)
    assert through_us.conversation.state is State.JOINED
    later = a_log(claude, provider)
    through_us.restart()
    say(claude, provider, [Think(), Retrieve()], [Think(), "Found."])
    assert (provider.last.results[0], provider.last.results[-1]) == (earlier, later)
    assert not provider.edits


@pytest.mark.parametrize("late_tools", [True, False])
@pytest.mark.parametrize("thinks", [True, False])
def test_coming_back_after_a_resume_without_us_is_no_second_edit(late_tools, thinks, headroom_home):
    provider = lenient_provider()
    through_us = Direct(ANTHROPIC, provider, headroom_home)
    through_us.may_be_alone = True
    agent = agent_for(ANTHROPIC, through_us, late_tools=late_tools, shared_prompt="Short.")
    first = a_log(agent, provider)
    say(agent, provider, [Think(), Retrieve()], [Think(), "Found."])
    strip_thinking(agent.history)  # as Claude Code does on the 400
    agent.send = in_process(ANTHROPIC, provider)
    say(agent, provider, [*[Think()] * thinks, shell()])
    provider.script([*[Think()] * thinks, "Done without."])
    agent.answer("ok")
    without_us = provider.last

    agent.send = through_us
    back = say(agent, provider)
    assert extends(back, without_us)
    second = a_log(agent, provider)
    assert extends(provider.last, back)
    assert provider.last.results[0] == first
    assert (provider.last.results[-1] != second) == late_tools


@pytest.mark.parametrize("late_tools", [True, False])
@pytest.mark.parametrize("clients_own", [None, "No response requested.", "[The response was interrupted.]"])
def test_a_plain_reply_made_without_us_is_told_from_a_clients_own_note(late_tools, clients_own, headroom_home):
    provider = lenient_provider()
    through_us = Direct(ANTHROPIC, provider, headroom_home)
    through_us.may_be_alone = True
    agent = agent_for(ANTHROPIC, through_us, late_tools=late_tools, shared_prompt="Short.")
    log = a_log(agent, provider)
    strip_thinking(agent.history)
    if clients_own:
        agent.history += [ANTHROPIC.user("/model"), {"role": "assistant", "content": clients_own}]
        assert say(agent, provider).results[0] != log
        return
    agent.send = in_process(ANTHROPIC, provider)
    without_us = say(agent, provider, "Done.")
    agent.send = through_us
    back = say(agent, provider)
    assert extends(back, without_us)
    assert extends(say(agent, provider), back)


def test_a_model_that_takes_no_late_tool_gets_it_declared(headroom_home):
    provider = lenient_provider()
    agent = agent_for(ANTHROPIC, Direct(ANTHROPIC, provider, headroom_home))
    log = a_log(agent, provider)
    agent.like.model = "claude-sonnet-5"
    agent.like.late_tools = False
    changed = say(agent, provider, [Think(), Retrieve()], [Think(), "Found."])
    assert not changed.deferred
    assert provider.last.results[-1] == log
    before = provider.last
    assert extends(say(agent, provider), before)


@pytest.mark.parametrize("wire", FORMATS, ids=repr)
def test_a_first_reply_that_was_never_recorded_does_not_end_the_saving(wire, provider, headroom_home):
    send = Direct(wire, provider, headroom_home)
    straight = in_process(wire, provider)

    def killed_during_the_reply(body, stream):
        return straight(send.converse(body, wire.url(stream)).request, stream)

    agent = Agent(wire, killed_during_the_reply)
    provider.script([Think(), "I was about to"])
    agent.start()
    send.restart()
    agent.send = send
    log = a_log(agent, provider)
    assert len(provider.last.results[0]) < len(log) / 2
    assert not provider.edits


@pytest.mark.parametrize(
    ("credential", "system", "is_theirs"),
    [("other", "Another prompt.", False), ("rotated", "The prompt.", True), ("first", "Resumed.", True)],
)
def test_a_hidden_round_goes_only_to_its_own_caller(credential, system, is_theirs, provider, headroom_home):
    provider.bound = False
    send = Direct(CHAT, provider, headroom_home)
    send.caller["credential"] = "first"
    log = a_log(Agent(CHAT, send), provider)
    hash_ = provider.last.hashes[0]

    def agent(prompt):
        made = Agent(CHAT, send)
        made.prepare = lambda body: body["messages"][0].update(content=prompt)
        return made

    first = agent("The prompt.")
    provider.script(Retrieve(hash=hash_), "Done.")
    first.ask("continue")
    assert provider.last.results == [log]

    send.caller["credential"] = credential
    second = agent(system)
    if is_theirs:
        second.history = first.history
    else:
        provider.script("Done.")
        second.ask("continue")
    assert say(second, provider, "Fine.").results == [log] * is_theirs


def test_a_result_that_gemini_cli_cuts_later_keeps_its_first_view(provider, headroom_home):
    agent = Agent(GEMINI, Direct(GEMINI, provider, headroom_home))
    log = a_log(agent, provider)
    work(agent, provider, [(read("/src/a.py"), source_file())], recent=1)
    cut = f"{log[:2048]}\n... [Tool output collapsed from previous turn: 9000 bytes omitted to conserve memory] ..."
    agent.history[2]["parts"][0]["functionResponse"]["response"]["output"] = cut
    say(agent, provider, [Think(), Retrieve(marker=0)], [Think(), "Found."])
    assert provider.last.results[-1] == log
    assert not provider.edits


def test_two_prompts_under_one_key_keep_their_own_hidden_rounds(provider, headroom_home):
    provider.bound = False
    send = Direct(CHAT, provider, headroom_home)
    send.caller["credential"] = "the team's"
    work(Agent(CHAT, send), provider, [(shell(), job_log())], recent=0)
    hash_ = provider.last.hashes[0]

    def agent(prompt):
        made = Agent(CHAT, send)
        made.prepare = lambda body: body["messages"][0].update(content=prompt)
        return made

    provider.script(Retrieve(hash=hash_), "Done.", "Done.")
    agent("The prompt.").ask("continue")
    second = agent("Another prompt.")
    second.ask("continue")
    assert not say(second, provider, "Fine.").results


def test_the_same_greeting_from_another_caller_does_not_make_a_conversation_ours(provider, headroom_home):
    send = Direct(ANTHROPIC, provider, headroom_home)
    send.may_be_alone = True
    send.caller["credential"] = "first"
    provider.script([Think(), "Hello."], [Think(), "Good day."])
    Agent(ANTHROPIC, send).ask("hi")
    other = Agent(ANTHROPIC, in_process(ANTHROPIC, provider))
    other.ask("hi")  # begun without Headroom
    send.caller["credential"] = "second"
    other.send = send
    assert RETRIEVE not in say(other, provider).tools
