from headroom.text import gutter


def test_numbers_without_any_text_are_no_gutter():
    blank = [f"{n}\t" for n in range(1, 50)]
    assert gutter.runs(blank) == []
    assert gutter.whole(blank) is None
    assert [run.number for run in gutter.runs([*blank, "", "7\ta", "8\tb"])] == [7]
