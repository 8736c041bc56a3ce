"""Streams as particular servers send them, through a real mitmdump."""

import json

import pytest

from tests.e2e.steps import begin
from tests.rig import CHAT, GEMINI, RESPONSES, RETRIEVE, Break, Failed, Reply, Retrieve, Think


def altering(provider, change):
    answer = provider.answer

    def altered(request):
        change(response := answer(request))
        return response

    provider.answer = altered


@pytest.mark.parametrize("retrieves", [True, False])
def test_stream_without_a_content_type_is_spliced_and_recorded(connect, provider, retrieves):
    altering(provider, lambda response: response.headers.pop("content-type"))
    agent = connect(RESPONSES, sdk=False)
    if retrieves:
        provider.script(Retrieve(hash="0" * 16), "Done.")
        agent.start()
        assert RETRIEVE.encode() not in agent.send.received
    else:
        begin(agent, provider)
        provider.bound = False
        provider.script("Done.")
        agent.step()
        assert not provider.edits


def test_geminis_bare_error_object_in_a_stream_reaches_the_client(connect, provider):
    def bare(response):
        response.error_event = json.dumps(GEMINI.error(503, "overloaded"), indent=2).encode() + b"\n"

    altering(provider, bare)
    agent = connect(GEMINI, sdk=False)
    provider.script(Reply("Half of a sentence", fault=Break("text", "error")))
    with pytest.raises((Failed, AssertionError, ValueError)):
        agent.start()
    assert b"overloaded" in agent.send.received


def test_null_count_in_a_chunk_does_not_let_our_call_through(connect, provider):
    def null(response):
        count = b'"usageMetadata": {"cachedContentTokenCount": null, "promptTokenCount"'
        response.pieces = [
            (at, each.replace(b'"usageMetadata": {"promptTokenCount"', count)) for at, each in response.pieces
        ]
        assert any(count in each for _, each in response.pieces)

    altering(provider, null)
    agent = connect(GEMINI, sdk=False)
    provider.script(Retrieve(hash="0" * 16), "Done.")
    agent.start()
    assert RETRIEVE.encode() not in agent.send.received


def test_null_index_of_reasoning_does_not_end_the_stream_without_a_word(connect, provider):
    def null(response):
        response.pieces = [
            (at, each.replace(b'"index": 0}]}', b'"index": null}]}') if b"reasoning_details" in each else each)
            for at, each in response.pieces
        ]

    altering(provider, null)
    agent = connect(CHAT, sdk=False)
    provider.script([Think(), Retrieve(hash="0" * 16)], "Done.")
    assert agent.start().text == "Done."


@pytest.mark.parametrize("reply", [[], ["yes", "no"], [{"a": 1}, 2]], ids=repr)
def test_local_server_that_is_no_model_keeps_its_reply(proxy, server, provider, reply):
    def listed(response):
        response.status, response.pieces = 200, [("", json.dumps(reply).encode())]

    altering(provider, listed)
    with proxy.client() as client:
        got = client.post(f"http://127.0.0.1:{server.plain_port}/surveys/7/responses", json={"answer": "yes"})
    assert got.json() == reply


def test_key_in_the_query_is_not_printed_on_a_wide_terminal(connect, provider, start_proxy):
    proxy = start_proxy()
    proxy.launcher = ["env", "COLUMNS=200"]
    proxy.restart()
    provider.script("Done.")
    connect(GEMINI, via=proxy, url=GEMINI.url(True) + "&key=made-up-secret").start()
    proxy.logged("rig: comment")
    proxy.process.terminate()
    proxy.wait()
    assert "made-up-secret" not in proxy.log
