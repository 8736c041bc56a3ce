import base64
import gzip
from unittest import mock

import pytest
import tiktoken
from hypothesis import given
from hypothesis import strategies as st
from tiktoken_ext import openai_public

from headroom import jsontext, tokens


@pytest.fixture(scope="module")
def o200k():
    """As tiktoken defines it, with our copy of the vocabulary in place of its download."""

    def vocabulary(url, expected_hash):
        assert expected_hash == tokens.VOCABULARY_SHA256
        lines = gzip.decompress(tokens.VOCABULARY.read_bytes()).splitlines()
        return {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, lines)}

    with mock.patch.object(openai_public, "load_tiktoken_bpe", vocabulary):
        return tiktoken.Encoding(**openai_public.o200k_base())


BLANKS = (" ", "   ", "\t", "\n", "\r\n", "\f", "\xa0", "\u2003", "\u3000", "\x1f")
PIECES = (*BLANKS, "word", "Größe", "雪", "'s", "1204", "/", "});", "│", "\0", "\uffff")


@given(st.lists(st.sampled_from(PIECES), max_size=60).map("".join))
def test_counts_are_those_of_tiktoken(o200k, text):
    assert tokens.count(text) == len(o200k.encode_ordinary(text))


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
