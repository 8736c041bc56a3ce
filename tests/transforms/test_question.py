import pytest

from headroom.transforms import question
from headroom.transforms.base import Context


def run(minute, failed=()):
    return [
        f"08:{minute}:{n % 60:02} check {n} {'failed' if n in failed else 'held'} in {minute}ms" for n in range(240)
    ]


@pytest.mark.parametrize("period", [3, 4, 10, 20])
@pytest.mark.parametrize("first", range(3))
def test_a_rerun_is_known_whatever_the_rhythm_of_its_changes(period, first):
    failed = range(first, 240, period)
    assert question.changed(run(11, failed), run(10)) >= set(failed)


def test_new_output_is_no_rerun():
    assert question.changed(run(11, range(240)), run(10)) == set()


def test_words_that_run_together_are_taken_in_pairs():
    assert question.terms(Context(request="invoice二重請求")) == ["invoice", "二重", "重請", "請求"]
