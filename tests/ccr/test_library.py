import copy
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from headroom import ConfigError, Headroom, HeadroomConfig, UnknownHashError, compress, retrieve
from tests.rig import GEMINI, RARE_LINE, Agent, Call, Provider, Reply, Think, in_process, job_log, shell, source_file


def agent_after(wire, *outputs, call=shell):
    """An agent whose history ends in the last of these results."""
    provider = Provider(lambda request: Reply(Think(), call()))
    agent = Agent(wire, in_process(wire, provider))
    agent.start()
    for output in outputs[:-1]:
        agent.answer(output)
    agent.add_results(outputs[-1])
    return agent


def test_a_log_is_shortened_and_comes_back_exactly(wire):
    log = job_log()
    messages = agent_after(wire, log).history
    before = copy.deepcopy(messages)

    compressed, meta = compress(messages, model="any name")

    assert messages == before
    assert compressed[:-1] == messages[:-1]
    assert RARE_LINE in json.dumps(compressed[-1]) and f"<<ccr:{meta['ccr_hash']}>>" in json.dumps(compressed[-1])
    assert meta["ccr_hashes"] == [meta["ccr_hash"]]
    assert meta["transforms_applied"] == ["interceptor:logs"]
    assert meta["tokens_after"] == meta["tokens_before"] - meta["tokens_saved"] < meta["tokens_before"] / 3
    assert retrieve(meta["ccr_hash"]) == log
    assert log.splitlines()[77] in retrieve(meta["ccr_hash"], query=log.splitlines()[77].split()[6])


def test_a_growing_history_grows_whatever_the_settings_become(wire):
    agent = agent_after(wire, job_log())
    first, _ = compress(agent.history)
    agent.step()
    agent.add_results(log := job_log())

    second, meta = Headroom(profile="lossless").compress(agent.history)

    assert second[: len(first)] == first
    assert json.dumps(log)[1:-1] in json.dumps(second[-1])
    assert len(meta["ccr_hashes"]) == 1


def test_other_settings_apply_to_a_result_that_is_not_answered_yet(wire):
    code = "".join(
        f"def part_{n}(load):\n" + f"    load = weigh(load, {n}) + shift(load)\n" * 9 + "\n" for n in range(9)
    )
    messages = agent_after(wire, code, call=lambda: Call("Read", {"file_path": "/src/parts.py"})).history

    assert compress(messages)[1]["ccr_hash"] is None
    assert Headroom(intercept_tool_results=True).compress(messages)[1]["transforms_applied"] == ["interceptor:ast-grep"]
    assert Headroom(HeadroomConfig(intercept_tool_results=True)).compress(messages)[1]["tokens_saved"] > 0


def test_compressing_a_compressed_history_changes_nothing(wire):
    once, _ = compress(agent_after(wire, job_log(), job_log()).history)
    assert compress(once)[0] == once


def test_gemini_objects_come_back_as_objects():
    from google.genai import types

    log = job_log()
    contents = ["Run the jobs."]
    contents += [types.Content.model_validate_json(json.dumps(each)) for each in agent_after(GEMINI, log).history[1:]]

    compressed, meta = compress(contents)

    assert compressed[0] == "Run the jobs." and compressed[1] is contents[1]
    assert meta["ccr_hash"] in compressed[2].parts[0].function_response.response["output"]
    assert contents[2].parts[0].function_response.response["output"] == log


def test_a_structured_gemini_result_is_shortened_as_json():
    rows = [{"id": n, "status": "failed" if n == 70 else "ok"} for n in range(400)]
    result = {"function_response": {"name": "orders", "response": {"rows": rows}}}

    compressed, meta = compress([{"role": "user", "parts": [result]}])

    assert "failed" in compressed[0]["parts"][0]["function_response"]["response"]["output"]
    assert json.loads(retrieve(meta["ccr_hash"])) == {"rows": rows}


def test_a_string_comes_back_as_a_string():
    log = job_log() + "half a pair \ud83d"
    text, meta = compress(log)
    assert text.endswith(f"<<ccr:{meta['ccr_hash']}>>")
    assert retrieve(text[-24:]) == log


@pytest.mark.parametrize("messages", ["", "short", source_file(), [], [{"role": "user", "content": "Hello"}]])
def test_what_cannot_be_shortened_comes_back_as_it_is(messages):
    compressed, meta = compress(messages)
    assert (compressed, meta["ccr_hash"], meta["tokens_saved"]) == (messages, None, 0)


def test_an_unknown_hash_is_a_key_error_that_says_what_to_do():
    with pytest.raises(KeyError, match="compress the text again") as caught:
        retrieve("0123456789abcdef")
    assert isinstance(caught.value, UnknownHashError)


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match="message 1 is of type int"):
        compress([{"role": "user", "content": "Hello"}, 7])
    with pytest.raises(ConfigError, match="Did you mean 'profile'"):
        Headroom(profil="lossless")


def test_a_setting_in_place_of_a_config_is_named_and_a_line_may_be_a_number():
    with pytest.raises(TypeError, match="keywords such as"):
        Headroom("lossless")
    log = job_log()
    assert log.splitlines()[4] in retrieve(compress(log)[1]["ccr_hash"], lines=5)


def test_threads_agree_on_one_form(wire):
    messages = agent_after(wire, *(job_log() for _ in range(4))).history
    with ThreadPoolExecutor(8) as pool:
        outcomes = list(pool.map(lambda _: compress(messages), range(16)))
    assert all(outcome == outcomes[0] for outcome in outcomes)
    assert len(outcomes[0][1]["ccr_hashes"]) == 4


def test_compressing_loads_neither_mitmproxy_nor_numpy():
    code = """
import sys, headroom
assert not [name for name in sys.modules if name.startswith("headroom.")]
assert headroom.compress(sys.stdin.read())[1]["ccr_hash"]
assert not {"mitmproxy", "numpy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], input=job_log(), text=True, check=True)
