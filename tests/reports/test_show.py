import msgspec
import pytest

from headroom.cache.compression_store import get_compression_store
from headroom.ccr.comparison import Archive
from headroom.config import HeadroomConfig
from headroom.keys import hash_of
from tests.reports.traffic import records
from tests.rig import ANTHROPIC, Call, source_file


def test_each_read_of_a_file_has_its_own_view_and_tokens(start_proxy, connect, provider, headroom):
    text = "".join(f"{n:6}\t{line}\n" for n, line in enumerate(source_file().splitlines(), start=1))
    agent = connect(ANTHROPIC, via=start_proxy(), sdk=False)
    provider.script(Call("Read", {"file_path": "/a.py"}), Call("Read", {"file_path": "/a.py"}), "Done.")
    agent.start()
    agent.answer(text)
    agent.answer(text)
    sent = provider.last.results
    results = [result for record in records(3) for result in record.shortened]
    assert results[1].after < results[0].after / 5

    archive = Archive(HeadroomConfig.load())
    for result, view in zip(results, sent, strict=True):
        for listed in (result, msgspec.structs.replace(result, key=result.key[:16])):  # as version 0.1 wrote it
            comparison = archive.comparison(listed)
            assert (comparison.sent, comparison.original, comparison.after) == (view, text, result.after)

    _, first, second = headroom("show", hash_of(text)[:5]).split("View ")
    assert f"-> {results[0].after:,} tokens" in first and "same as" not in first
    assert f"-> {results[1].after:,} tokens" in second and "same as" in second


@pytest.mark.parametrize("form", ["{}", "<<ccr:{}>>", "ccr:{}", " {} "])
def test_the_start_of_a_hash_is_enough(headroom, form):
    hash_ = get_compression_store().put("the original")
    assert "the original" in headroom("show", form.format(hash_[:4].upper()))


def test_a_start_that_fits_several_hashes_lists_them(headroom):
    hashes = [get_compression_store().put(f"text {n}") for n in range(17)]
    one, other = next((a, b) for a in hashes for b in hashes if a != b and a[0] == b[0])
    message = headroom("show", one[0], status=1)
    assert "Give more digits" in message and one in message and other in message


def test_what_fits_no_hash_is_a_clear_error(headroom):
    assert "Nothing is stored under a hash that starts with abc" in headroom("show", "abc", status=1)
    assert "16 hex digits" in headroom("show", "../x", status=2)
