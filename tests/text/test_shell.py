import pytest

from headroom.text.shell import parse


@pytest.mark.parametrize(
    ("command", "reads", "may_show"),
    [
        ("(cd src && cat a.py) 2>&1", ("a.py",), ("a.py",)),
        ("docker exec web cat /etc/app.yml", (), ("/etc/app.yml",)),
        ("ssh box 'tail -n 50 run.log'", ("run.log",), ("run.log",)),
        ("bash <<END\ncat a.py\nEND", ("a.py",), ("a.py",)),
        ("cat > notes.md <<END\ncat a.py\nEND", (), ()),
        ("jq .scripts package.json | grep test", (), ("package.json",)),
        ("find . -name '*.py' | xargs cat", (), ("*.*",)),
    ],
)
def test_files_printed_unchanged_are_told_from_files_that_may_show(command, reads, may_show):
    script = parse(command)
    assert script.reads == reads
    assert set(may_show) <= set(script.may_show) and bool(may_show) == bool(script.may_show)


@pytest.mark.parametrize(
    ("command", "searches"),
    [("for d in a b; do grep -rn x $d; done", True), ("ls | xargs grep -n x", True), ("make | grep -n x", False)],
)
def test_search_in_files_is_told_from_a_filter(command, searches):
    script = parse(command)
    assert script.searches == script.numbers_hits == searches
