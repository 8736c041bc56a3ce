import pytest
from tiktoken_ext import openai_public

from headroom import jsontext, tokens


def test_the_vocabulary_and_the_pattern_are_those_of_tiktoken(monkeypatch):
    hashes = []
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda url, expected_hash: hashes.append(expected_hash))
    assert openai_public.o200k_base()["pat_str"] == tokens.PATTERN
    assert hashes == [tokens.VOCABULARY_SHA256]
    assert tokens.count("hello world") == 2


@pytest.mark.parametrize("text", [" " * 1_000_000, "<|endoftext|>", "\ud83d"], ids=["spaces", "special", "surrogate"])
def test_awkward_text_is_counted(text):
    assert 0 < tokens.count(text) <= len(text)


def test_an_estimate_is_near_the_count():
    text = "".join(f"line {n * n} of the log, {'ok' if n % 7 else 'failed: größe 雪'}\n" for n in range(20_000))
    assert tokens.estimate(text) == pytest.approx(tokens.count(text), rel=0.03)


@pytest.mark.parametrize("text", ["雪", "雪\\ud83d"])
def test_json_keeps_its_numbers_and_lone_surrogates(text):
    body = f'{{"a":[1.10,1E5,1e400,0.5,123456789012345678901234567890],"{text}":"{text}"}}'.encode()
    assert jsontext.encode(jsontext.loads(body)) == body


@pytest.mark.parametrize("lines", [40, 400, 40_000])
def test_a_rough_count_is_near_enough_at_any_size(lines):
    text = "".join(f"line {n * n} of the log, {'ok' if n % 7 else 'failed: größe 雪'}\n" for n in range(lines))
    assert tokens.rough(text) == pytest.approx(tokens.count(text), rel=0.08)


def test_a_small_saving_is_counted_exactly():
    original = "".join(f"{n}\tresult = step(result, {n * n})\n" for n in range(300))
    view = original.replace("\t", " ", 20)[200:]
    assert tokens.before_and_after(original, view) == (tokens.count(original), tokens.count(view))


def test_probes_keep_step_with_no_width_of_line():
    for width in range(40, 200):
        text = "".join(f"{n:04} {n * 7919**3:x} ok".ljust(width) + "\n" for n in range(64))
        assert 0.7 < tokens.rough(text) / tokens.count(text) < 1.3, width
