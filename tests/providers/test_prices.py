from datetime import UTC, datetime

import pytest

from headroom.providers import prices
from headroom.usage import Usage

NOW = datetime(2027, 1, 2, tzinfo=UTC).timestamp()
M = 1_000_000


def input_price(name, host="", **variant):
    model = prices.of_model(name, host, NOW, **variant)
    return model and pytest.approx(model.rates.input * M)


@pytest.mark.parametrize(
    ("name", "host", "dollars"),
    [
        ("claude-opus-5-5", "api.anthropic.com", 4),
        ("claude-opus-5-5[1m]", "gateway.example", 4),
        ("anthropic/claude-opus-5-5", "gateway.example", 4),
        ("us.anthropic.claude-opus-5-5", "bedrock-runtime.us-east-1.amazonaws.com", 4.4),
        ("us.anthropic.claude-opus-5-5", "api.anthropic.com", 4.4),
        ("global.anthropic.claude-opus-5-5", "", 4),
        ("anthropic.claude-opus-5-5", "bedrock-mantle.us-east-1.api.aws", 4.4),
        ("bedrock/eu.anthropic.claude-sonnet-4-5-20250929-v1:0", "gateway.example", 3.3),
        ("arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-4-5-20250929-v1:0", "", 3.3),
        ("arn:aws:bedrock:us-east-1:1:application-inference-profile/a1b2c3", "", None),
        ("home-made", "localhost", None),
        ("", "", None),
    ],
)
def test_a_model_is_known_by_each_of_its_names(name, host, dollars):
    assert input_price(name, host) == dollars


@pytest.mark.parametrize(
    ("name", "variant", "dollars"),
    [
        ("claude-opus-5-5", {"speed": "fast"}, 8),
        ("claude-opus-5-5", {"tier": "never heard of"}, 4),
        ("gpt-5.5", {"tier": "flex"}, 2.5),
        ("gpt-5.5", {"tier": "priority"}, 12.5),
        ("gpt-5.5", {"size": 272_000}, 5),
        ("gpt-5.5", {"size": 300_000}, 10),
        ("gemini-4-neon", {"tier": "flex"}, 1.5),
    ],
)
def test_speed_tier_and_size_change_the_price(name, variant, dollars):
    assert input_price(name, **variant) == dollars


def test_fast_mode_raises_the_cache_prices_too():
    plain, fast = (prices.of_model("claude-opus-5-5", "", NOW, speed=speed).rates for speed in ("", "fast"))
    assert list(fast) == pytest.approx([2 * rate for rate in plain])


def test_a_write_for_twelve_hours_costs_twice_the_input():
    rates = prices.of_model("gpt-6.2-sol", "api.openai.com", NOW).rates
    assert rates.of(Usage(cache_write=3 * M, cache_write_12h=M)) == pytest.approx(2 * 2.5 + 4)
