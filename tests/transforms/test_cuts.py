"""The one check, tried with a compressor that respects no rule."""

import pytest

from headroom import tokens
from headroom.transforms import cuts
from headroom.transforms.base import Compressor, Context, View
from tests.transforms.seen import NAMES


class FirstLines(Compressor):
    name = "first-lines"

    def compress(self, text, context):
        return View("\n".join([*text.split("\n")[:3], "<<many lines omitted>>"]), omits=True)


def cut(lines):
    text = "\n".join(lines)
    return cuts.apply(FirstLines(), text, Context(is_small=cuts.is_small(text)))


def log(count):
    return [f"08:00:{n % 60:02} job {n} done in {n % 9}ms, trace {n * 7919**9 % 16**12:012x}" for n in range(count)]


def test_nothing_goes_from_a_small_result():
    assert cut(log(60)) is None


def test_alike_lines_may_go_from_a_middling_one():
    assert cut(log(200)).text.startswith("08:00:00 job 0")


@pytest.mark.parametrize("odd", ["08:00:00 job 7 lost in 3ms, trace 9fceb02a", "job done", '{"by": "Ann"}', "雪"])
def test_one_other_phrase_forbids_the_cut(odd):
    assert cut([*log(200), odd]) is None


def test_known_words_in_a_new_order_are_content_too():
    assert cut(["api up", "db down", "db up", *["api up"] * 1500, "api down"]) is None


def test_a_runners_passed_tests_may_go():
    assert cut([f"tests/test_shed.py::test_{name} PASSED" for name in NAMES * 8]).omits


def test_anything_may_go_from_a_large_result_under_a_note():
    assert cut([*log(900), "the end"]).text.startswith(f"{cuts.SAMPLE}\n08:00:00 job 0")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("took 0.25s", "took 1400s"),
        ("2031-05-06T08:00:12Z", "2032-11-30T23:59:01Z"),
        ("req=9fceb02a", "req=abcdef12"),
        ("at 0x7fffd0e0", "at 0xffffabcd"),
        ("id 123e4567-e89b-12d3-a456-426614174000", "id abcdefab-0000-4fff-bfff-0123456789ab"),
        ("acct_96497", "acct_10002"),
        ("GET /carts/9100", "GET /carts/1204"),
        ("10.0.0.3:60562", "10.0.0.3:60576"),
    ],
)
def test_numbers_times_and_generated_ids_are_masked(one, other):
    assert cuts.masked(one) == cuts.masked(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("web-3", "web-4"),
        ("/dev/pts/3", "/dev/pts/4"),
        ("sda1", "sda2"),
        ("10.0.0.3", "10.0.0.4"),
        ("step_3.sql", "step_15.sql"),
        ("0001-a.md", "0002-a.md"),
        ("shot0001.png", "shot0002.png"),
        ("decade", "facade"),
        ("v1.2.3", "v1.2.4"),
    ],
)
def test_names_hosts_and_files_are_not(one, other):
    assert cuts.masked(one) != cuts.masked(other)


def test_a_long_text_is_masked_as_each_of_its_lines_is():
    lines = [f" web-{n % 7}  10.0.0.{n}:80 at 0x{n * 7919**3:x}\t{line} 雪٣ \ud83d" for n, line in enumerate(log(200))]
    assert cuts.masked("\n".join(lines)).split("\n") == list(map(cuts.masked, lines))


def test_padded_lines_are_not_overrated():
    lines = [f"tests/test_kiln.py::test_fires[{n}] PASSED".ljust(130) + f"[{n % 100:3}%]\n" for n in range(130)]
    texts = ["".join(lines[:count]) for count in range(40, 130)]
    assert all(cuts.is_small(text) for text in texts if tokens.count(text) < 1_800)
