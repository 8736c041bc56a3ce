"""The library's retrieval loop, with each official SDK's own objects, against the strict provider."""

import asyncio
import json

import pytest

from headroom import compress, tokens
from headroom.ccr.response_handler import CCRResponseHandler, RetrievalLimitError
from headroom.ccr.tool_injection import INSTRUCTIONS, CCRToolInjector, create_ccr_tool_definition
from tests.rig import ANTHROPIC, CHAT, GEMINI, RARE_LINE, RESPONSES, RETRIEVE, Reply, Retrieve, Think, job_log, shell
from tests.rig.provider import read_entries

PROVIDERS = {ANTHROPIC: "anthropic", CHAT: "openai", RESPONSES: "openai", GEMINI: "google"}


def api_call(wire, server):
    url = f"http://127.0.0.1:{server.plain_port}"
    if wire is ANTHROPIC:
        import anthropic

        create = anthropic.Anthropic(api_key="fake", base_url=url).messages.create
        return lambda messages, tools: create(model="m", max_tokens=99, messages=messages, tools=tools)
    if wire is GEMINI:
        from google import genai

        client = genai.Client(api_key="fake", http_options={"base_url": url})
        return lambda contents, tools: client.models.generate_content(
            model="m", contents=contents, config={"tools": tools}
        )
    import openai

    client = openai.OpenAI(api_key="fake", base_url=f"{url}/v1")
    if wire is CHAT:
        return lambda messages, tools: client.chat.completions.create(model="m", messages=messages, tools=tools)
    return lambda items, tools: client.responses.create(model="m", input=items, tools=tools, store=False)


class Program:
    def __init__(self, wire, server):
        self.wire, self.call = wire, api_call(wire, server)
        self.history = [wire.user("Run the jobs.")]

    def step(self):
        messages, _ = compress(self.history)
        own_tools = self.wire.request([], ["Bash"], False)["tools"]
        messages, tools, _ = CCRToolInjector(PROVIDERS[self.wire]).process_request(messages, own_tools)
        reply = self.call(messages, tools)
        self.resolved = asyncio.run(
            CCRResponseHandler().resolve(reply, messages, tools, self.call, PROVIDERS[self.wire])
        )
        assert type(self.resolved.response) is type(reply)
        self.history += self.resolved.turns
        whole = self.resolved.response.model_dump(mode="json", by_alias=True, exclude_none=True)
        self.seen = read_entries(self.wire, self.wire.turn(whole))
        assert RETRIEVE not in [entry.name for entry in self.seen]

    def answer(self, output):
        (call,) = [entry for entry in self.seen if entry.kind == "call"]
        self.history += self.resolved.with_results(self.wire.results([(call, output)]))
        self.step()


def test_hidden_rounds_and_mixed_turns_stay_in_a_history_that_only_grows(wire, server, provider):
    provider.script(
        [Think(), shell()],
        [Think(), "One moment.", Retrieve(query="pallet")],
        [Think(), Retrieve(), shell()],
        [Think(), "Done."],
    )
    program, log = Program(wire, server), job_log()
    program.step()
    program.answer(log)
    program.answer("ok")

    view, fragment, whole, own = provider.last.results
    assert len(view) < len(log) / 3 and RARE_LINE in fragment
    assert (whole, own) == (log, "ok")
    assert program.seen[-1].text == "Done."
    assert not provider.edits


def test_a_model_that_never_stops_retrieving_raises(server, provider):
    provider.script(shell())
    provider.model = lambda request: Reply(Retrieve(marker=0, query="pallet"))
    program = Program(ANTHROPIC, server)
    program.step()
    with pytest.raises(RetrievalLimitError):
        program.answer(job_log())


def test_plain_dicts_and_an_async_function_serve_too():
    text, meta = compress(log := job_log())
    call = {"type": "tool_use", "id": "toolu_1", "name": RETRIEVE, "input": {"hash": meta["ccr_hash"]}}
    messages, last = [{"role": "user", "content": text}], {"content": [{"type": "text", "text": "Done."}]}

    async def call_api(messages, tools):
        assert messages[-1]["content"] == [{"type": "tool_result", "tool_use_id": "toolu_1", "content": log}]
        return last

    handled = CCRResponseHandler().handle_response({"content": [call]}, messages, None, call_api)
    assert asyncio.run(handled) is last
    assert len(messages) == 1


def test_the_tool_and_the_instructions_are_added_once(wire):
    injector = CCRToolInjector(PROVIDERS[wire], inject_system_instructions=True)
    given = [wire.user("Hello")], wire.request([], ["Bash"], False)["tools"]

    messages, tools, injected = injector.process_request(*given)

    assert injected and RETRIEVE not in json.dumps(given)
    assert (json.dumps(messages).count(INSTRUCTIONS), json.dumps(tools).count(f'"{RETRIEVE}"')) == (1, 1)
    assert injector.process_request(messages, tools) == (messages, tools, False)


def test_a_request_without_tools_gets_the_tool_only_when_it_can_use_it():
    injector, hello = CCRToolInjector("openai"), [{"role": "user", "content": "Hello"}]
    tools = [create_ccr_tool_definition("openai")]
    assert injector.process_request(hello) == (hello, None, False)
    assert injector.process_request(hello, session_has_done_ccr=True) == (hello, tools, True)
    assert injector.process_request([{"role": "user", "content": compress(job_log())[0]}])[1] == tools


@pytest.mark.parametrize("name", ["anthropic", "openai", "openai-responses", "google"])
def test_the_definition_is_under_200_tokens(name):
    assert tokens.count(json.dumps(create_ccr_tool_definition(name))) < 200


def test_an_unknown_provider_is_named():
    with pytest.raises(ValueError, match=r"one of anthropic.*not 'claude'"):
        CCRToolInjector("claude")
