"""The same scenarios in all four formats, streamed and plain, with the official SDKs as clients."""

import asyncio
import json

import httpx2
import pytest

from tests.e2e.steps import begin, failure_of, go_on, is_shortened, paused, retrieval_works
from tests.rig import (
    ANTHROPIC,
    CHAT,
    FORMATS,
    GEMINI,
    MARKER,
    RARE_LINE,
    RETRIEVE,
    Agent,
    Call,
    Pause,
    Provider,
    Reply,
    Retrieve,
    Think,
    eventually,
    in_process,
    job_log,
    read_reply,
    shell,
    source_file,
)

ROUND_LIMIT = 5


@pytest.fixture
def agent(connect, wire, stream):
    return connect(wire, stream)


def test_long_result_is_shortened_and_keeps_that_form(agent, provider):
    log = begin(agent, provider)
    provider.script([Think(), "All fine."])
    assert agent.step().text == "All fine."
    assert is_shortened(provider.last.results[0], log)
    go_on(agent, provider)


def test_tools_and_system_text_are_the_same_from_the_first_request_to_the_last(agent, provider):
    provider.model = lambda request: Reply(Think(), shell())
    agent.start()
    for output in ("small", "also small", job_log(), "small again"):
        agent.answer(output)
    first = provider.requests[0]
    assert first.tools == [*agent.tools, RETRIEVE]
    assert all(
        seen.of("tool") + seen.of("system") == first.of("tool") + first.of("system") for seen in provider.requests
    )
    assert provider.last.results[:2] == ["small", "also small"]


@pytest.mark.parametrize("http2", [False, True], ids=["http1", "http2"])
def test_hidden_round_is_served_and_the_client_sees_one_reply(connect, provider, wire, stream, http2):
    retrieval_works(connect(wire, stream, http2=http2), provider)
    assert provider.last.http_version == ("2" if http2 else "1.1")


def test_several_hidden_rounds_follow_one_another(agent, provider):
    log = begin(agent, provider)
    rows = log.splitlines()
    provider.script(
        [Think(), "One. ", Retrieve(query="pallet manifest")],
        [Think(), Retrieve(lines="40-42")],
        ["Three. ", Retrieve()],
        [Think(), "Four.", shell("ls")],
    )
    turn = agent.step()
    assert (turn.text, [call.name for call in turn.calls]) == ("One. Three. Four.", ["Bash"])
    _, found, ranged, whole = provider.last.results
    assert RARE_LINE in found and len(found) < len(log) / 2
    assert [row in ranged for row in rows[38:43]] == [False, True, True, True, False]
    assert whole == log
    go_on(agent, provider)


def test_parallel_retrievals_are_answered_in_order(agent, provider):
    logs = [job_log(), job_log()]
    provider.script([Think(), shell(), shell()], [Think(), Retrieve(1), Retrieve(0)], "Done.")
    agent.start()
    assert agent.answer(*logs).text == "Done."
    assert provider.last.results[2:] == logs[::-1]
    go_on(agent, provider)


def test_equal_replies_keep_their_own_hidden_rounds(agent, provider):
    begin(agent, provider)
    provider.script(Retrieve(lines="1-2"), "Done.", "Done.", Retrieve(lines="8-9"), "Done.")
    agent.step()
    agent.ask("Again.")
    agent.ask("Again.")
    go_on(agent, provider)


@pytest.mark.parametrize("order", ["RC", "CR", "RCR", "CRC", "RRCC"])
def test_retrieval_beside_the_clients_calls_is_answered_in_the_next_request(agent, provider, order):
    log = begin(agent, provider)
    provider.script([Think(), "Both.", *(Retrieve() if kind == "R" else shell() for kind in order)])
    turn = agent.step()
    assert (turn.text, [call.name for call in turn.calls]) == ("Both.", ["Bash"] * order.count("C"))
    assert len(provider.requests) == 2

    said = provider.last.entries + provider.last.reply
    expected = [log if kind == "R" else f"output {place}" for place, kind in enumerate(order)]
    provider.script([Think(), "Done."])
    agent.answer(*(output for output in expected if output != log))
    assert provider.last.entries[: len(said)] == said
    assert provider.last.results[1:] == expected
    go_on(agent, provider)


def test_hidden_round_that_ends_in_a_mixed_turn_shortens_the_next_result(agent, provider):
    first, second = begin(agent, provider), job_log()
    provider.script([Think(), Retrieve(query="pallet")], [Think(), Retrieve(), shell()], [Think(), Retrieve()], "Done.")
    agent.step()
    assert agent.answer(second).text == "Done."
    *_, retrieved_first, view, retrieved_second = provider.last.results
    assert (retrieved_first, retrieved_second) == (first, second)
    assert is_shortened(view, second)
    go_on(agent, provider)


def test_model_is_told_to_go_on_after_the_round_limit(agent, provider):
    begin(agent, provider)
    provider.model = lambda seen: Reply(Think(), Retrieve(query="pallet") if RARE_LINE in seen.results[-1] else "Done.")
    assert agent.step().text == "Done."
    assert [RARE_LINE in result for result in provider.last.results[1:]] == [True] * ROUND_LIMIT + [False]
    go_on(agent, provider)


def test_model_that_never_stops_retrieving_gives_the_client_an_error(agent, provider):
    begin(agent, provider)
    provider.model = lambda request: Reply(Think(), Retrieve(query="pallet"))
    failure = failure_of(agent)
    assert failure.status == 200 if agent.stream else failure.status >= 400
    assert "error" in failure.body
    assert len(provider.last.results[1:]) == ROUND_LIMIT + 1
    provider.script("Done.")
    assert agent.step().text == "Done."
    go_on(agent, provider)


def test_no_match_unknown_hash_and_bad_arguments_each_get_their_own_answer(agent, provider):
    begin(agent, provider)
    provider.script([Retrieve(query="zzqx"), Retrieve(hash="0123456789abcdef"), Call(RETRIEVE, {"page": 2})], "Done.")
    assert agent.step().text == "Done."
    answers = provider.last.results[1:]
    assert len(set(answers)) == 3
    assert all(answer and "finished job" not in answer for answer in answers)
    go_on(agent, provider)


def test_text_that_only_looks_like_a_marker_is_plain_text(agent, provider):
    readme = "Markers look like <<ccr:0123456789abcdef>>."
    begin(agent, provider, readme)
    provider.script(Call("Write", {"file_path": "NOTES.md", "content": readme}))
    assert json.loads(agent.step().calls[0].text)["content"] == readme
    assert provider.last.results == [readme]


def test_providers_error_reaches_the_client_with_status_headers_and_body(agent, provider):
    begin(agent, provider)
    provider.script(Reply(status=429, headers={"retry-after": "7", "x-should-retry": "true"}), "Done.")
    failure = failure_of(agent)
    assert (failure.status, failure.headers["retry-after"], failure.headers["x-should-retry"]) == (429, "7", "true")
    assert json.loads(failure.body) == agent.wire.error(429, "scripted 429")
    assert agent.step().text == "Done."
    go_on(agent, provider)


@pytest.mark.parametrize("status", [429, 529])
@pytest.mark.parametrize("served", [1, 2], ids=["first replay", "second replay"])
def test_error_in_a_replay_reaches_the_client_and_a_retry_succeeds(agent, provider, status, served):
    log = begin(agent, provider)
    provider.script(*[[Think(), "Looking. ", Retrieve()]] * served, Reply(status=status, headers={"retry-after": "7"}))
    failure = failure_of(agent)
    assert f"scripted {status}" in failure.body
    if agent.stream:
        assert failure.status == 200
    else:
        assert (failure.status, failure.headers["retry-after"]) == (status, "7")
    provider.script([Think(), "Again. ", Retrieve()], [Think(), "Done."])
    assert agent.step().text == "Again. Done."
    assert provider.last.results[-1] == log
    go_on(agent, provider)


@pytest.mark.parametrize("crlf", [False, True], ids=["LF", "CRLF"])
def test_stream_cut_at_every_byte_gives_the_same_reply(connect, provider, wire, crlf):
    agent = connect(wire)
    log = begin(agent, provider)
    text = "größe 雪 \u2028🙂"
    provider.script(Reply(text, Retrieve(), chunk=1, crlf=crlf), Reply(shell(f"echo {text}"), chunk=1, crlf=crlf))
    turn = agent.step()
    assert (turn.text, [json.loads(call.text) for call in turn.calls]) == (text, [{"command": f"echo {text}"}])
    assert provider.last.results[-1] == log
    go_on(agent, provider)


def test_provider_that_compresses_its_replies_is_understood(agent, provider):
    begin(agent, provider)
    provider.script(Reply("größe ", Retrieve(), gzip=True, chunk=97), Reply("雪", gzip=True, chunk=97))
    assert agent.step().text == "größe 雪"
    go_on(agent, provider)


@pytest.mark.parametrize("http2", [False, True], ids=["http1", "http2"])
@pytest.mark.parametrize("hidden", [0, 1], ids=["first round", "replay"])
def test_text_reaches_the_client_while_the_model_is_still_writing(connect, provider, wire, http2, hidden):
    agent = connect(wire, http2=http2)
    begin(agent, provider)
    pause = Pause("text")
    provider.script(*[Retrieve()] * hidden, Reply("EARLYlater", fault=pause))
    with paused(agent, pause) as step:
        eventually(lambda: b"EARLY" in agent.send.received, "the first half of the text")
    assert step.result().text == "EARLYlater"


def test_usage_shown_is_the_context_size_of_the_last_round(agent, provider):
    begin(agent, provider)
    provider.script([Think(), Retrieve()], [Think(), Retrieve(query="pallet")], "Done.")
    shown, real = agent.step().usage, provider.last.usage
    assert (shown.prompt, shown.cache_read, shown.cache_write) == (real.prompt, real.cache_read, real.cache_write)
    assert real.output <= shown.output <= sum(request.usage.output for request in provider.requests[1:])


def test_write_of_one_of_our_marks_is_refused_and_the_model_told_why(agent, provider):
    log = begin(agent, provider)

    def model(request):
        content = request.results[0] if len(request.results) == 1 else "clean"
        return Reply(Think(), Call("Write", {"file_path": "jobs.log", "content": content}))

    provider.model = model
    assert [json.loads(call.text)["content"] for call in agent.step().calls] == ["clean"]
    assert b"<<ccr:" not in agent.send.received
    view, refusal = provider.last.results
    assert is_shortened(view, log)
    assert "<<" in refusal or "mark" in refusal
    go_on(agent, provider)


def test_request_without_tools_gets_no_tool_and_no_marker(agent, provider):
    provider.bound = False
    direct = Provider()
    earlier = Agent(agent.wire, in_process(agent.wire, direct))
    direct.script(shell())
    earlier.start()
    earlier.add_results(log := job_log())
    agent.history, agent.tools = earlier.history, ()
    provider.script("A title.")
    assert agent.step().text == "A title."
    assert (provider.last.tools, provider.last.results) == ([], [log])


def test_forced_choice_hides_nothing_now_or_later(agent, provider):
    agent.parameters = agent.wire.forcing("Bash")
    log = begin(agent, provider)
    assert RETRIEVE in provider.last.tools
    provider.script(shell(), shell())
    agent.step()
    agent.parameters = {}
    agent.answer(later := job_log())
    assert provider.last.results[0] == log
    assert is_shortened(provider.last.results[1], later)
    go_on(agent, provider)


@pytest.mark.parametrize(
    ("wire", "parameters"),
    [(CHAT, {"n": 2}), (GEMINI, {"generationConfig": {"candidateCount": 2}})],
    ids=["n", "count"],
)
def test_several_candidates_get_no_marker(agent, provider, parameters):
    agent.parameters = parameters
    log = begin(agent, provider)
    provider.script("Done.")
    assert agent.step().text == "Done."
    assert provider.last.results == [log]
    assert RETRIEVE not in provider.last.tools


def test_clients_transcript_works_without_us(agent, provider):
    log = begin(agent, provider)
    provider.script([Think(), "Looking.", Retrieve()], [Think(), Retrieve(), shell()], "Done.")
    agent.step()
    agent.answer("ok")
    transcript = json.dumps(agent.history)
    assert RETRIEVE not in transcript and not MARKER.search(transcript)

    direct = Provider(lambda request: Reply("Still here."))
    direct.bound = False  # reasoning is bound to what the provider saw, so leaving costs that
    agent.send = in_process(agent.wire, direct)
    assert agent.ask("And now?").text == "Still here."
    assert direct.last.results == [log, "ok"]


def test_fork_and_rewind_keep_the_shared_past(agent, provider):
    begin(agent, provider)
    rewound = agent.fork()
    provider.script([Think(), Retrieve(lines="1-3")], [Think(), shell()])
    agent.step()
    forked, shared = agent.fork(), provider.last.entries + provider.last.reply
    for branch in (agent, forked):
        provider.script([Think(), Retrieve()], "Done.")
        branch.answer(log := job_log())
        assert provider.last.entries[: len(shared)] == shared
        assert provider.last.results[-1] == log
    provider.script("Nothing to look up.")
    rewound.step()
    assert provider.last.entries == provider.requests[1].entries


def test_subagents_with_equal_prompts_are_each_forwarded_as_if_alone(connect, provider, wire, stream):
    key, prompt, call = "fake-key-of-one-user", job_log(3), shell()
    agents = [connect(wire, stream, key=key) for _ in range(3)]
    logs = [job_log() for _ in agents]
    for agent in agents:
        provider.script(call)
        agent.ask(prompt)
    for number, (agent, log) in enumerate(zip(agents, logs, strict=True), 1):
        provider.script(Retrieve(lines=f"{number}-{number}"), "Done.")
        agent.answer(log)
    for number, (agent, log) in enumerate(zip(agents, logs, strict=True)):
        provider.script("Bye.")
        agent.ask("Thanks.")
        assert len(provider.last.results) == 2
        assert log.splitlines()[number] in provider.last.results[1]


def test_file_read_again_refers_only_to_text_in_the_same_request(agent, provider):
    code, read = source_file(), Call("Read", {"file_path": "/src/steps.py"})
    provider.model = lambda request: Reply(read)
    agent.start()
    agent.answer(code)
    agent.answer(code)
    first, again = provider.last.results
    assert first == code
    assert len(again) < len(code) / 2 and MARKER.search(again)

    agent.history = []  # as after a compaction, and as in a subagent
    agent.ask("Summary: we were reading /src/steps.py.")
    agent.answer(code)
    assert provider.last.results == [code]


@pytest.mark.parametrize("signed", [False, True], ids=["unsigned", "signed"])
def test_conversation_begun_without_us_is_adopted_unless_its_reasoning_is_signed(connect, provider, wire, signed):
    agent = connect(wire, sdk=False)
    earlier = Agent(agent.wire, in_process(agent.wire, provider))
    provider.model = lambda request: Reply(*[Think()] * signed, shell())
    provider.bound = signed
    earlier.start()
    earlier.answer(log := job_log())
    agent.history, agent.turn = earlier.history, earlier.turn
    agent.answer(job_log())
    agent.answer("ok")
    assert provider.last.results[0] == log if signed else is_shortened(provider.last.results[0], log)
    assert (RETRIEVE in provider.last.tools) != signed


def test_opt_out_header_is_stripped_and_affects_new_results_only(agent, provider):
    first = begin(agent, provider)
    provider.script([Think(), shell()], [Think(), shell()])
    agent.step()
    agent.send.headers["x-headroom"] = "off"
    agent.answer(second := job_log())
    assert "x-headroom" not in provider.last.headers
    assert is_shortened(provider.last.results[0], first)
    assert provider.last.results[1] == second
    del agent.send.headers["x-headroom"]
    go_on(agent, provider)


def test_tool_is_declared_even_if_the_first_request_opts_out(agent, provider):
    agent.send.headers["x-headroom"] = "off"
    begin(agent, provider)
    assert RETRIEVE in provider.last.tools


def test_replay_keeps_the_clients_parameters_headers_and_upstream(connect, provider, wire, stream):
    agent = connect(wire, stream, sdk=False, headers={"x-trace": "abc"})
    agent.parameters = {"a_field_of_next_year": {"big": 10**30, "list": [1.5, None]}}
    begin(agent, provider)
    provider.script(Retrieve(), "Done.")
    agent.step()
    sent = json.loads(agent.send.sent)
    for request in provider.requests[1:]:
        assert request.url == wire.url(stream)
        assert request.headers.items() >= (wire.auth(agent.send.key) | {"x-trace": "abc"}).items()
        assert request.body | {"tools": 0, wire.history: 0} == sent | {"tools": 0, wire.history: 0}


@pytest.mark.parametrize("wire", [ANTHROPIC], ids=repr)
def test_thirty_turns_each_extend_the_last(agent, provider):
    provider.model = lambda request: Reply(Think(), shell())
    agent.start()
    for _ in range(30):
        agent.answer(job_log(100))
    assert len(provider.last.hashes) == 30
    assert not provider.edits


@pytest.mark.parametrize("http2", [False, True], ids=["http1", "http2"])
def test_replay_larger_than_any_buffer_or_window_arrives_whole(connect, provider, wire, stream, http2):
    agent = connect(wire, stream, http2=http2, sdk=False)
    begin(agent, provider)
    text = "größe 雪 " * 30_000
    provider.script(Retrieve(), text)
    assert agent.step().text == text


def test_conversations_that_share_an_http2_connection_get_their_own_replays(connect, provider, proxy):
    agents = [connect(wire, sdk=False) for wire in FORMATS for _ in range(3)]
    logs = [begin(agent, provider) for agent in agents]
    provider.model = lambda seen: Reply(Retrieve() if len(seen.results) == 1 else seen.results[1], chunk=4000)

    async def step(client, agent):
        answer = await client.post(agent.wire.url(True), json=agent.request(), headers=agent.wire.auth(agent.send.key))
        agent.send = lambda body, stream: read_reply(agent.wire, stream, answer.status_code, answer.content)
        return agent.step().text

    async def all_at_once():
        async with proxy.client(http2=True, kind=httpx2.AsyncClient) as client:
            return await asyncio.gather(*(step(client, agent) for agent in agents))

    assert asyncio.run(all_at_once()) == logs


def test_reference_whose_source_the_client_has_cleared_is_decided_again(agent, provider):
    code = source_file()
    provider.bound = False
    provider.model = lambda request: Reply(Call("Read", {"file_path": "/src/steps.py"}))
    agent.start()
    agent.answer(code)
    agent.answer(code)
    assert provider.last.results[1] != code
    agent.history = json.loads(json.dumps(agent.history).replace(json.dumps(code), '"[cleared]"', 1))
    agent.answer("ok")
    assert provider.last.results == ["[cleared]", code, "ok"]
    agent.answer("ok")
    assert len(provider.edits) == 1
