"""The provider or the client breaks off, or stands still, in each phase of an exchange with a hidden round."""

import contextlib
import time

import pytest

from tests.e2e.steps import begin, failure_of, go_on, paused
from tests.rig import ANTHROPIC, CHAT, PHASES, RETRIEVE, Break, Failed, Pause, Reply, Retrieve, Think, shell


def script(provider, round, fault):
    """Two hidden calls and a visible one, with a fault in one of the three rounds."""
    rounds = [[Think(), "One. ", Retrieve()], [Think(), "Two. ", Retrieve(lines="1-2")], [Think(), "Three.", shell()]]
    provider.script(*(Reply(*parts, fault=fault if number == round else None) for number, parts in enumerate(rounds)))


def retry_succeeds(agent, provider, log):
    provider.clear_script()
    script(provider, None, None)
    assert agent.step().text == "One. Two. Three."
    assert provider.last.results[1] == log
    go_on(agent, provider)


@pytest.mark.parametrize("round", [1, 2], ids=["hidden", "last"])
@pytest.mark.parametrize("how", ["reset", "eof", "error"])
def test_replay_that_breaks_off_ends_the_stream_with_an_error_event(connect, provider, wire, how, round):
    agent = connect(wire, sdk=False)
    log = begin(agent, provider)
    for phase in PHASES:
        provider.clear_script()
        script(provider, round, Break(phase, how))
        assert failure_of(agent).status == 200, phase
    retry_succeeds(agent, provider, log)


@pytest.mark.parametrize("http2", [False, True], ids=["http1", "http2"])
def test_replay_that_breaks_off_gives_a_plain_request_an_error_status(connect, provider, wire, http2):
    agent = connect(wire, stream=False, http2=http2)
    log = begin(agent, provider)
    for phase in ("headers", "text"):
        provider.clear_script()
        script(provider, 1, Break(phase))
        assert failure_of(agent).status >= 500, phase
    retry_succeeds(agent, provider, log)


@pytest.mark.parametrize("how", ["reset", "eof", "error"])
def test_first_round_that_breaks_off_never_looks_complete_or_shows_our_call(connect, provider, wire, how):
    agent = connect(wire, sdk=False)
    log = begin(agent, provider)
    for phase in PHASES:
        provider.clear_script()
        script(provider, 0, Break(phase, how))
        # A stream that the provider cut short may reach the client cut short.
        with pytest.raises((Failed, AssertionError, IndexError, ValueError) if how == "eof" else Failed):
            agent.step()
        assert RETRIEVE.encode() not in agent.send.received, phase
    retry_succeeds(agent, provider, log)


@pytest.mark.parametrize("phase", PHASES)
def test_stalled_replay_holds_up_no_other_conversation(connect, provider, wire, stream, phase):
    agent, other = connect(wire, stream, sdk=False), connect(wire, stream, sdk=False)
    begin(agent, provider)
    provider.script([Think(), "One. ", Retrieve()], Reply("Two.", shell(), fault=(pause := Pause(phase))), "Meanwhile.")
    with paused(agent, pause) as step:
        assert other.start().text == "Meanwhile."
        provider.requests.pop()
    assert step.result().text == "One. Two."
    go_on(agent, provider)


@pytest.mark.parametrize("http2", [False, True], ids=["http1", "http2"])
@pytest.mark.parametrize("phase", ["headers", "call"])
def test_client_that_hangs_up_during_a_replay_can_retry(connect, provider, proxy, wire, http2, phase):
    agent = connect(wire, sdk=False)
    log = begin(agent, provider)
    start = len(proxy.log)
    with Pause(phase) as pause:
        provider.script([Think(), "One. ", Retrieve()], Reply(Think(), shell(), fault=pause))
        request = {"json": agent.request(), "headers": wire.auth(agent.send.key)}
        with proxy.client(http2) as client, client.stream("POST", wire.url(True), **request):
            pause.wait()
        proxy.logged("client disconnect", start)
    retry_succeeds(agent, provider, log)
    assert "Traceback" not in proxy.log[start:]


def test_client_that_retries_while_the_first_attempt_still_runs_keeps_the_reply_it_got(connect, provider, wire):
    agent = connect(wire, sdk=False)
    log = begin(agent, provider)
    abandoned = connect(wire, sdk=False, key=agent.send.key)
    abandoned.history = list(agent.history)
    provider.script([Think(), Retrieve(lines="1-2")], Reply(Think(), "Done.", fault=(pause := Pause("headers"))))
    with paused(abandoned, pause):
        provider.script([Think(), Retrieve()], [Think(), "Done."])
        agent.step()
    assert provider.last.results[1] == log
    go_on(agent, provider)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_reply_that_is_silent_for_ten_minutes_still_arrives(connect, provider):
    cases = [(ANTHROPIC, True, 0), (ANTHROPIC, True, 1), (CHAT, False, 0), (CHAT, False, 1)]
    with contextlib.ExitStack() as stack:
        steps = []
        for wire, stream, hidden in cases:
            agent = connect(wire, stream, sdk=False)
            agent.send.client.timeout = None
            begin(agent, provider)
            provider.script(*[Retrieve()] * hidden, Reply("At last.", fault=(pause := Pause("text"))))
            steps.append(stack.enter_context(paused(agent, pause)))
        time.sleep(615)
    assert [step.exception() or step.result().text for step in steps] == ["At last."] * len(cases)
