"""Folds and the late tool through a real mitmdump, and what happens when a provider refuses them."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.ccr.long_work import LONG_PAUSE, extends, read, say, stubs, work
from tests.rig import (
    ANTHROPIC,
    FORMATS,
    RETRIEVE,
    Break,
    ClaudeCode,
    Failed,
    Pause,
    Reply,
    Retrieve,
    Think,
    eventually,
    in_process,
    job_log,
    pass_time,
    shell,
    source_file,
)


def accepted(provider):
    return [request for request in provider.requests if not request.rejection]


def test_a_fold_survives_a_kill_and_holds_on_another_instance(provider, start_proxy, connect):
    provider.refuses.clear()
    first, second = start_proxy(keep_warm_minutes=0), start_proxy(keep_warm_minutes=0)
    agent = connect(ANTHROPIC, via=first, like=ClaudeCode())
    files = work(agent, provider)
    pass_time(LONG_PAUSE, provider, first, asleep=True)
    folded = say(agent, provider)
    assert len(stubs(folded)) == 4
    first.logged(r"folded 4 old results \([\d,]+ tokens\), since the cache had expired; earlier reasoning went with it")
    first.kill()

    agent.send = connect(ANTHROPIC, via=second, like=agent.like).send
    assert extends(say(agent, provider, [Think(), Retrieve(marker=3)], [Think(), "Found."]), folded)
    assert provider.last.results[-1] == files[3]
    assert provider.last.usage.cache_read >= folded.usage.prompt


@pytest.mark.parametrize("refused", ["deferred tool", "late tool"])
def test_a_refused_late_tool_is_tried_once_and_then_left_out_for_a_day(refused, stream, provider, start_proxy, connect):
    provider.refuses.add(refused)
    proxy = start_proxy(keep_warm_minutes=0)
    for _ in range(2):
        agent = connect(ANTHROPIC, stream, via=proxy, like=ClaudeCode(), http2=refused == "late tool")
        [log] = work(agent, provider, [(shell(), job_log())], recent=2)
        assert provider.last.results[0] == log
    assert len(provider.requests) - len(accepted(provider)) == 1
    proxy.logged("refused a request with a late tool, and took it without")

    provider.refuses.remove(refused)
    before = provider.last
    pass_time(25 * 3600, provider, proxy, asleep=True)
    work(agent, provider, [(shell(), job_log())], recent=0)
    assert extends(provider.last, before)
    assert RETRIEVE in provider.last.tools and len(provider.last.hashes) == 1


def test_a_refused_fold_is_revoked_and_the_second_try_is_live(provider, start_proxy, connect):
    proxy = start_proxy(keep_warm_minutes=0)
    agent = connect(ANTHROPIC, via=proxy, like=ClaudeCode())
    files = [(read(f"/src/{number}.py"), source_file(300)) for number in range(4)]
    [log, *_] = work(agent, provider, [(shell(), job_log()), *files])
    before = provider.last
    rewound = agent.fork()
    pass_time(LONG_PAUSE, provider, proxy, asleep=True)

    with ThreadPoolExecutor() as pool, Pause("call") as pause:
        replies = Reply(Think(), "Looking. ", Retrieve(), fault=pause), [Think(), "Found."]
        asked = pool.submit(say, agent, provider, *replies)
        pause.wait()
        eventually(lambda: b"text_delta" in agent.send.received, "the second try's text")
    assert asked.result().rejection
    assert agent.turn.text == "Looking. Found."
    assert extends(provider.last, before) and provider.last.results[-1] == log
    proxy.logged("refused a request with a fold, and took it without")

    pass_time(LONG_PAUSE, provider, proxy, asleep=True)
    say(agent, provider)
    pass_time(25 * 3600, provider, proxy, asleep=True)
    say(rewound, provider)
    assert len(provider.requests) - len(accepted(provider)) == 1


@pytest.mark.parametrize("statuses", [(400, 400), (400, 529), (429,)], ids=str)
def test_any_other_error_is_the_clients_and_changes_nothing(statuses, stream, provider, connect):
    agent = connect(ANTHROPIC, stream, like=ClaudeCode())
    provider.script(*(Reply(status=status) for status in statuses))
    with pytest.raises(Failed, match=f"scripted {statuses[-1]}") as failure:
        agent.start()
    assert failure.value.status == statuses[-1]
    assert len(provider.requests) == len(statuses)
    provider.script("Fine.")
    agent.step()
    assert provider.last.deferred == [RETRIEVE]


def test_the_client_is_told_its_own_size_as_that_nears_the_window(provider, start_proxy, connect):
    provider.refuses.clear()
    proxy = start_proxy(keep_warm_minutes=0, cache_minutes=5)
    for wire in FORMATS:
        agent = connect(wire, via=proxy, sdk=False)
        agent.parameters["model"] = "claude-haiku-4-5" if wire is ANTHROPIC else "o3"  # each has 200,000 tokens
        work(agent, provider, recent=12)
        pass_time(LONG_PAUSE, provider, proxy, asleep=True)
        folded = say(agent, provider)
        assert stubs(folded) and agent.turn.usage.prompt == folded.usage.prompt

        work(agent, provider, [(read(f"/src/{number}.py"), source_file(1800)) for number in range(4)], recent=12)
        own = agent.turn.usage.prompt
        pass_time(LONG_PAUSE, provider, proxy, asleep=True)
        for agent.stream in (False, True):
            folded = say(agent, provider)
            assert folded.usage.prompt < 20_000
            assert 120_000 < own <= agent.turn.usage.prompt * 1.02 < own * 1.1


@pytest.mark.parametrize(
    "second_try",
    [[Reply("I was about to", fault=Break("text"))], [Reply(status=529)], [Retrieve(0), Reply(status=529)]],
)
def test_a_refused_fold_stays_out_though_its_second_try_fails_too(second_try, provider, start_proxy, connect):
    proxy = start_proxy(keep_warm_minutes=0)
    agent = connect(ANTHROPIC, via=proxy, like=ClaudeCode())
    work(agent, provider, [(shell(), job_log()), *((read(f"/src/{n}.py"), source_file(300)) for n in range(4))])
    pass_time(LONG_PAUSE, provider, proxy, asleep=True)
    with pytest.raises(Failed):
        say(agent, provider, *second_try)
    agent.history.append({"role": "assistant", "content": "No response requested."})
    say(agent, provider)
    assert agent.turn.text == "Noted." and not stubs(provider.last)


@pytest.mark.parametrize("refused", ["deferred tool", "late tool"])
def test_a_change_to_a_model_that_refuses_the_late_tool_gets_a_second_try(refused, provider, start_proxy, connect):
    provider.refuses.clear()
    proxy = start_proxy(keep_warm_minutes=0)
    agent = connect(ANTHROPIC, via=proxy, like=ClaudeCode())
    work(agent, provider, [(shell(), job_log())] * (refused == "late tool"), recent=1)
    agent.like.model = "claude-haiku-5-5"
    provider.refuses.add(refused)
    assert say(agent, provider).rejection
    assert agent.turn.text == "Noted."


def test_a_refused_fold_leaves_the_late_tool_to_others(provider, start_proxy, connect):
    proxy = start_proxy(keep_warm_minutes=0)
    agent = connect(ANTHROPIC, via=proxy, like=ClaudeCode())
    work(agent, provider)
    pass_time(LONG_PAUSE, provider, proxy, asleep=True)
    say(agent, provider)
    other = connect(ANTHROPIC, via=proxy, like=ClaudeCode())
    [log] = work(other, provider, [(shell(), job_log())], recent=0)
    assert len(provider.last.results[0]) < len(log)


def test_a_refused_join_is_answered_live(provider, start_proxy, connect):
    agent = connect(ANTHROPIC, via=start_proxy(keep_warm_minutes=0), like=ClaudeCode())
    through_us = agent.send
    agent.send = in_process(ANTHROPIC, provider)
    work(agent, provider, [], recent=1)
    agent.send = through_us
    provider.refuses.add("deferred tool")
    with ThreadPoolExecutor() as pool, Pause("end") as pause:
        asked = pool.submit(say, agent, provider, Reply("A long answer.", fault=pause))
        eventually(lambda: b"text_delta" in through_us.received, "the second try's text")
    assert asked.result().rejection and agent.turn.text == "A long answer."
