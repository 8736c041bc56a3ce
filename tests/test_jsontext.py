"""What we do not understand is written as it was read."""

import copy

import pytest

from headroom import jsontext

NUMBERS = ["NaN", "Infinity", "-Infinity", "-0", "-0.0", "-0e0", "1.10", "1E5", "1e+16", "1e-07", "1e400", "0", "-0.5"]


@pytest.mark.parametrize("number", [*NUMBERS, "1" * 30, pytest.param("7" * 5000, id="5000 digits")])
@pytest.mark.parametrize("beside", ["plain", "\\ud83d"])
def test_a_number_keeps_its_spelling(number, beside):
    text = f'{{"a":{number},"b":[{number},{number}],"c":"{beside}","d":{{"e":{number}}}}}'
    assert jsontext.dumps(jsontext.loads(text)) == text
    assert jsontext.encode(copy.deepcopy(jsontext.loads(text.encode()))) == text.encode()


@pytest.mark.parametrize("text", ['{"a": -0 }', '{\r\n\t"a":\t-0\r\n}', '\ufeff{"a":-0}'])
def test_minus_zero_is_found_in_any_layout(text):
    assert jsontext.dumps(jsontext.loads(text.encode())) == '{"a":-0}'


def test_text_that_only_looks_like_such_a_number_stays_text_and_counts_stay_integers():
    parsed = jsontext.loads(b'{"a":"[-0, NaN]","n":3}')
    assert parsed == {"a": "[-0, NaN]", "n": 3}
    assert type(parsed["n"]) is int
