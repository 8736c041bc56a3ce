"""A real llama.cpp server behind a real mitmdump, on all three of its APIs: `make test-llama`.

The examples in tools.jinja bring a very small model to retrieve line 60 of a log, and to say how long its job took.
Of all that leads up to that, the template shows it only the marker. So the answer can come from nowhere but a
retrieval, and the wording of views does not matter. That shows the protocol, not a model's judgement.

The first run installs the server and the model into .tools/. This file's name keeps it out of `make test`.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import anthropic
import httpx2
import openai
import pytest

from tests.rig import RETRIEVE, eventually, free_port
from tests.rig.fixtures import *  # noqa: F403

HERE = Path(__file__).parent
TOOLS = HERE.parents[1] / ".tools"
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
COMMAND = {"command": "./serve"}
ASK = {"role": "user", "content": "Run the server."}
LOG = "\n".join(
    f"10:{n // 60:02}:{n % 60:02} INFO job {n} served in {47 if n == 59 else 10 + n % 9} ms" for n in range(400)
)


def server_program():
    prefix = TOOLS / "llama"
    program = shutil.which("llama-server") or prefix / "bin/llama-server"
    if not Path(program).exists():
        conda = shutil.which("micromamba") or shutil.which("conda")
        assert conda, "put llama-server on the PATH, or install micromamba so that it can be fetched"
        subprocess.run([conda, "create", "-qy", "-p", prefix, "-c", "conda-forge", "llama.cpp=*=cpu*"], check=True)
    return program


def model_file():
    model = TOOLS / "SmolLM2-135M-Instruct.gguf"
    if not model.exists():
        TOOLS.mkdir(exist_ok=True)
        partial = model.with_suffix(".partial")
        uv = Path(sys.executable).with_name("uv")
        subprocess.run([uv, "run", "--quiet", "--script", HERE / "to_gguf.py", partial], check=True)
        partial.rename(model)
    return model


@pytest.fixture(scope="module")
def llama():
    """The server's URL."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [server_program(), "-m", model_file(), "--host", "127.0.0.1", "--port", str(port), "--temp", "0"]
    command += ["-t", "1", "-np", "1", "-c", "4096", "--jinja", "--chat-template-file", HERE / "tools.jinja"]

    def is_up():
        assert process.poll() is None, "llama-server has ended"
        try:
            return httpx2.get(f"{url}/health", trust_env=False).is_success
        except httpx2.TransportError:
            return False

    with subprocess.Popen(command) as process:
        try:
            eventually(is_up, "llama-server")
            yield url
        finally:
            process.terminate()


def messages(client, url, stream, more):
    call = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": COMMAND}
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": LOG}
    history = [ASK, {"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}, *more]
    api = anthropic.Anthropic(api_key="fake", base_url=url, http_client=client, max_retries=0).messages
    request = {"model": "m", "max_tokens": 80, "messages": history, "tools": [{"name": "Bash", "input_schema": SCHEMA}]}
    if stream:
        with api.stream(**request) as events:
            reply = events.get_final_message()
    else:
        reply = api.create(**request)
    assert reply.stop_reason != "tool_use", reply.content
    return "".join(block.text for block in reply.content), reply.to_json()


def chat(client, url, stream, more):
    call = {"id": "call_1", "type": "function", "function": {"name": "Bash", "arguments": json.dumps(COMMAND)}}
    result = {"role": "tool", "tool_call_id": "call_1", "content": LOG}
    history = [ASK, {"role": "assistant", "tool_calls": [call]}, result, *more]
    api = openai.OpenAI(api_key="fake", base_url=f"{url}/v1", http_client=client, max_retries=0).chat.completions
    tools = [{"type": "function", "function": {"name": "Bash", "parameters": SCHEMA}}]
    reply = api.create(model="m", max_tokens=80, messages=history, tools=tools, stream=stream)
    if not stream:
        return reply.choices[0].message.content, reply.to_json()
    chunks = list(reply)
    text = "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
    return text, "".join(chunk.to_json() for chunk in chunks)


def responses(client, url, stream, more):
    call = {"type": "function_call", "call_id": "call_1", "name": "Bash", "arguments": json.dumps(COMMAND)}
    result = {"type": "function_call_output", "call_id": "call_1", "output": LOG}
    history = [ASK, call, result, *({"type": "message", **message} for message in more)]
    api = openai.OpenAI(api_key="fake", base_url=f"{url}/v1", http_client=client, max_retries=0).responses
    tools = [{"type": "function", "name": "Bash", "parameters": SCHEMA}]
    reply = api.create(model="m", max_output_tokens=80, input=history, tools=tools, stream=stream)
    if not stream:
        return reply.output_text, reply.to_json(warnings=False)
    events = list(reply)  # the SDK's `stream()` needs the `output_index` that this server leaves out
    text = "".join(event.delta for event in events if event.type == "response.output_text.delta")
    assert [event.type for event in events].count("response.completed") == 1
    assert events[-1].response.output_text == text
    return text, "".join(event.to_json(warnings=False) for event in events)


@pytest.mark.parametrize("api", [messages, chat, responses])
def test_model_answers_from_a_line_that_it_retrieved(llama, start_proxy, api, stream):
    proxy = start_proxy()
    with proxy.client() as client:
        text, received = api(client, llama, stream, [])
        assert "47 ms" in text
        assert RETRIEVE not in received
        proxy.logged("hidden round 1 ")

        # The server must also take the hidden round when it comes back in the history.
        more = [{"role": "assistant", "content": text}, {"role": "user", "content": "How many ms did it take?"}]
        text, received = api(client, llama, stream, more)
        assert "47 ms" in text
        assert RETRIEVE not in received
