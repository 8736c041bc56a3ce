"""What the formats read from requests and replies, with JSON alone."""

import copy

import pytest

from headroom.ccr.tool_injection import TOOL_NAME, definition
from headroom.providers import ANTHROPIC, CHAT, GEMINI, RESPONSES
from headroom.providers.base import read_steps
from headroom.usage import Usage
from tests.providers.test_streams import start

OURS = definition(RESPONSES)
EXEC = {"type": "custom", "name": "exec"}


def functions(*tools):
    return {"type": "namespace", "name": "functions", "description": "Mine.", "tools": list(tools)}


def codex_request(*items):
    return {"input": [{"type": "additional_tools", "tools": [functions(EXEC)]}, *items]}


def update(**tools):
    return {"type": "configuration_update", "tools": tools}


def test_definition_that_names_no_namespace_stays_outside_it():
    request = codex_request()
    RESPONSES.declare(request, OURS)
    assert request["input"][0]["tools"] == [functions(EXEC), OURS]


def test_definition_for_a_namespace_that_is_gone_stands_alone():
    request = {"tools": [EXEC], "input": []}
    RESPONSES.declare(request, RESPONSES.placed(OURS, codex_request()))
    assert request["tools"] == [EXEC, OURS]


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"definition": functions(EXEC)}, [{"definition": functions(EXEC, OURS)}]),
        ({"definition": EXEC}, [{"definition": EXEC}, {"definition": OURS}]),
        ({"reference": {"type": "namespace", "name": "functions"}}, None),
    ],
)
def test_replacement_of_the_tools_keeps_ours_and_the_clients_items_are_not_changed(entry, expected):
    request = codex_request(update(replace=[entry]))
    items = list(request["input"])
    before = copy.deepcopy(items)
    RESPONSES.declare(request, RESPONSES.placed(OURS, request))
    assert request["input"][1] == update(replace=expected or [entry])
    assert items == before
    assert list(RESPONSES.tool_names(request)) == ["exec", TOOL_NAME]


@pytest.mark.parametrize("change", [{"replace": []}, {"remove": [{"type": "namespace", "name": "functions"}]}])
def test_nothing_is_hidden_while_the_client_has_withdrawn_its_tools(change):
    assert RESPONSES.traits(codex_request(update(**change))).no_hiding
    assert not RESPONSES.traits(codex_request(update(**change), update(replace=[{"definition": EXEC}]))).no_hiding


def test_reply_that_repeats_the_tools_lacks_ours():
    splice = start(RESPONSES).splice
    splice.feed_whole({"tools": [functions(EXEC, OURS)], "output": []})
    assert splice.whole()["tools"] == [functions(EXEC)]


def test_context_compaction_is_a_summary_if_it_has_content_and_else_a_request_for_one():
    summary = {"type": "context_compaction", "encrypted_content": "secret"}
    trigger = {"type": "context_compaction"}
    assert [(step.from_model, step.compacts) for step in read_steps(RESPONSES, [summary, trigger])] == [
        (True, True),
        (False, False),
    ]
    request = {"input": [trigger]}
    RESPONSES.extend(request, [EXEC])
    assert request["input"] == [EXEC, trigger]


def round_of(wire, reply):
    splice = start(wire).splice
    splice.feed_whole(reply)
    return splice.round


def iteration(kind, input_tokens, output_tokens, model=None):
    return {"type": kind, "input_tokens": input_tokens, "output_tokens": output_tokens, "model": model}


def test_anthropics_iterations_give_what_else_was_billed_and_the_real_context():
    iterations = [
        iteration("message", 90, 0, "silent"),
        iteration("message", 90, 5, "declines"),
        iteration("message", 100, 1, "serves"),
        iteration("advisor_message", 70, 7, "advises"),
        iteration("fallback_message", 120, 2, "serves"),
        iteration("compaction", 30, 3),
    ]
    usage = {"input_tokens": 220, "output_tokens": 3.0, "cache_read_input_tokens": None, "iterations": iterations}
    reply = round_of(ANTHROPIC, {"usage": usage | {"speed": "fast", "service_tier": "standard"}})
    extra = (Usage(90, output=5, model="declines"), Usage(70, output=7, model="advises"), Usage(30, output=3))
    assert reply.usage == Usage(220, output=3, speed="fast", model="serves", extra=extra)
    assert reply.context == 120


@pytest.mark.parametrize(("wire", "read", "wrote"), [(CHAT, "prompt", "completion"), (RESPONSES, "input", "output")])
def test_openais_long_writes_and_tier_are_read(wire, read, wrote):
    details = {"cached_tokens": 60, "cache_write_tokens": 30, "cache_write_tokens_details": {"ttl_12h_tokens": 20}}
    usage = {f"{read}_tokens": 100, f"{read}_tokens_details": details, f"{wrote}_tokens": 5}
    reply = round_of(wire, {"usage": usage, "service_tier": "flex"})
    assert reply.usage == Usage(10, 60, 30, output=5, cache_write_12h=20, tier="flex")
    assert reply.context == 100


@pytest.mark.parametrize(("traffic", "tier"), [("ON_DEMAND", ""), ("ON_DEMAND_PRIORITY", "priority")])
def test_geminis_tier_is_read(traffic, tier):
    counts = {"promptTokenCount": 9, "trafficType": traffic}
    assert round_of(GEMINI, {"usageMetadata": counts}).usage == Usage(9, tier=tier)


@pytest.mark.parametrize(("in_system", "added"), [(2, 1), (3, 0)])
def test_a_breakpoint_is_added_to_an_old_message_only_if_one_is_spare(in_system, added):
    marked = {"type": "text", "text": "Hi.", "cache_control": {"type": "ephemeral", "ttl": "1h"}}
    old = [{"role": role, "content": "Hi."} for role in ("user", "assistant") * 5]
    request = {"system": [marked] * in_system, "messages": [*old, {"role": "user", "content": [marked]}]}
    ANTHROPIC.add_breakpoint(request, 3, in_history=1)
    assert ANTHROPIC.breakpoints_in(request["messages"]) == 1 + added
    assert request["messages"][2]["content"] == ([marked] if added else "Hi.")
    assert old[2]["content"] == "Hi."
