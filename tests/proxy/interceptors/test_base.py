import copy
import json
import logging

import pytest

from headroom.cache.compression_store import get_compression_store
from headroom.cache.tables import StoreError
from headroom.config import HeadroomConfig
from headroom.proxy.interceptors import ToolResultInterceptorTransform
from headroom.proxy.interceptors.base import (
    apply_to_messages,
    interceptor_failure_counts,
    register,
    reset_interceptor_failure_counts,
)
from headroom.tokens import O200k
from headroom.transforms.compression_summary import MARKER
from tests.proxy.conversation import Conversation
from tests.rig.samples import job_log

TEXT = "a forecast with more words than anyone needs " * 10


class Brief:
    name = "brief"

    def matches(self, tool_name, tool_input, tool_output):
        return tool_name == "weather"

    def transform(self, tool_name, tool_input, tool_output):
        return f"{tool_input['city']}: rain"


class OncePerCity(Brief):
    def progressive_disclosure_key(self, tool_name, tool_input):
        return tool_input.get("city")


def anthropic(n, city, text):
    return [
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": f"c{n}", "name": "weather", "input": {"city": city}}],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": f"c{n}", "content": text}]},
    ]


def openai(n, city, text):
    call = {"id": f"c{n}", "type": "function", "function": {"name": "weather", "arguments": f'{{"city":"{city}"}}'}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": f"c{n}", "content": text}]


def gemini(n, city, text):
    return [
        {"role": "model", "parts": [{"functionCall": {"name": "weather", "args": {"city": city}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "weather", "response": {"output": text}}}]},
    ]


@pytest.mark.parametrize("turn", [anthropic, openai, gemini])
def test_rewrites_a_copy_and_leaves_the_frozen_prefix(turn):
    register(Brief())
    messages = turn(1, "Oslo", TEXT) + turn(2, "Lima", TEXT)
    given = copy.deepcopy(messages)
    result = apply_to_messages(messages, O200k(), frozen_count=2)
    assert result.messages == turn(1, "Oslo", TEXT) + turn(2, "Lima", "Lima: rain")
    assert messages == given
    assert [(span.tool, span.tokens_before, span.tokens_after) for span in result.spans] == [
        ("brief", O200k().count_text(TEXT), O200k().count_text("Lima: rain"))
    ]


def test_rewrite_with_more_tokens_is_refused():
    register(Brief())
    assert apply_to_messages(anthropic(1, "Oslo", "dry"), O200k()).spans == []


@pytest.mark.parametrize("frozen", [0, 2])
def test_interceptor_fires_once_for_a_key(frozen):
    register(OncePerCity())
    messages = anthropic(1, "Oslo", TEXT) + anthropic(2, "Oslo", TEXT) + anthropic(3, "Lima", TEXT)
    rewritten = apply_to_messages(messages, O200k(), frozen).messages
    assert rewritten[2:] == anthropic(2, "Oslo", TEXT) + anthropic(3, "Lima", "Lima: rain")


class Panic(BaseException):
    pass


@pytest.mark.parametrize("error", [ValueError, Panic])
@pytest.mark.parametrize("method", ["matches", "transform", "progressive_disclosure_key"])
def test_failure_is_logged_counted_and_skips_only_that_interceptor(method, error, caplog):
    def fail(self, *arguments):
        raise error(TEXT)

    register(type("Broken", (OncePerCity,), {"name": "broken", method: fail})())
    register(Brief())
    with caplog.at_level(logging.WARNING):
        assert apply_to_messages(anthropic(1, "Oslo", TEXT), O200k()).messages == anthropic(1, "Oslo", "Oslo: rain")
    assert "broken" in caplog.text and "forecast" not in caplog.text
    assert interceptor_failure_counts() == {"broken": 1}
    reset_interceptor_failure_counts()
    assert interceptor_failure_counts() == {}


def test_interceptor_can_be_switched_off_by_name():
    register(Brief())
    config = HeadroomConfig(disabled_interceptors=["brief"])
    assert apply_to_messages(anthropic(1, "Oslo", TEXT), O200k(), config=config).spans == []


def test_register_says_what_it_needs():
    with pytest.raises(TypeError, match="instance"):
        register(Brief)


def test_built_in_stores_the_original_before_it_cuts():
    log = job_log(seed=1)
    result = ToolResultInterceptorTransform().apply(anthropic(1, "Oslo", log), O200k())
    view = result.messages[1]["content"][0]["content"]
    assert get_compression_store().retrieve(MARKER.search(view)[1]) == log
    assert result.transforms_applied == ["interceptor:logs"]
    assert result.tokens_before - result.tokens_after == O200k().count_text(log) - O200k().count_text(view)


def test_result_stays_whole_if_its_original_cannot_be_stored(monkeypatch):
    def refuse(*arguments):
        raise StoreError("the disk is full")

    monkeypatch.setattr(type(get_compression_store()), "put", refuse)
    messages = anthropic(1, "Oslo", job_log(seed=1))
    assert apply_to_messages(messages, O200k()).messages == messages


def test_in_the_proxy_a_users_view_gets_a_marker_and_fires_once():
    register(OncePerCity())
    conversation = Conversation()
    shown = conversation.call("weather", {"city": "Oslo"}, TEXT)
    assert shown.text.startswith("Oslo: rain\n") and shown.decision.omits and MARKER.search(shown.text)
    assert conversation.call("weather", {"city": "Oslo", "days": 2}, TEXT).text == TEXT


def test_original_goes_to_the_store_that_the_settings_name(store):
    config = HeadroomConfig(store=store.url)
    log = job_log(seed=5)
    view = apply_to_messages(anthropic(1, "Oslo", log), O200k(), config=config).messages[1]["content"][0]["content"]
    hash_ = MARKER.search(view)[1]
    assert get_compression_store(config).get(hash_) == log
    assert get_compression_store().get(hash_) is None


def test_reminder_is_not_taken_for_the_request():
    def view(*texts):
        asked = {"role": "user", "content": [{"type": "text", "text": text} for text in texts]}
        rows = [{"id": f"crate-{n}", "kilos": 7000 + n * 37 % 400} for n in range(900)]
        return apply_to_messages([asked, *anthropic(1, "Oslo", json.dumps(rows))], O200k()).messages[-1]

    assert '"crate-417' in str(view("Weigh crate-417.")).replace("\\n", '"')
    assert view("Weigh them.", "<system-reminder>Weigh crate-417.</system-reminder>") == view("Weigh them.")


def test_interceptor_registered_later_applies_to_a_pipeline_that_exists():
    conversation = Conversation()
    register(Brief())
    assert conversation.call("weather", {"city": "Oslo"}, TEXT).decision.interceptors == ("brief",)
