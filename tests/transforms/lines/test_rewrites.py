"""Rewrites that hide nothing: each test rebuilds the content from the view alone."""

import re
from itertools import takewhile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headroom.transforms.compression_summary import TWIN
from headroom.transforms.lines.folders import Folders, restored
from headroom.transforms.lines.listings import Listings
from headroom.transforms.lines.search import SearchHits
from headroom.transforms.lines.terminal import Terminal
from tests.transforms.seen import context

FOLDERS = ["src/garden/tools/planting/", "/home/someone/projects/orchard/lib/", "C:\\work\\orchard\\library\\"]
words = st.text("abxy雪_-.", min_size=1, max_size=8)
texts = st.text("ab :-1\t\r/", max_size=12) | st.just("    return self.harvest(basket, ladder, gloves) or None")


def view_of(compressor, lines, command="./run"):
    view = compressor.compress("\n".join(lines), context(command, may_omit=False))
    assert not (view and view.omits)
    return view.text.split("\n") if view else lines


def ungrouped(view, restore):
    lines, rest = [], iter(view)
    for line in rest:
        if heading := re.fullmatch(r"(.*) \(next (\d+) lines\):", line):
            lines += restore(heading[1], [next(rest) for _ in range(int(heading[2]))])
        elif not line.startswith("<<"):
            lines.append(line)
    return lines


def hits_of(path, lines):
    if any(re.match(r"\d+,", line) for line in lines):
        parts = [line.partition(":") for line in lines]
        hits = sorted((int(number), text) for numbers, _, text in parts for number in numbers.split(","))
        return [f"{path}:{number}:{text}" for number, text in hits]
    signs = [re.match(r"\d+([:-])|", line)[1] or "" for line in lines]
    return [line if line.rstrip() == "--" else path + sign + line for sign, line in zip(signs, lines, strict=True)]


def searched(view):
    lines, hits, at = [], [], 0
    while at < len(view):
        line, at = view[at], at + 1
        if twin := re.fullmatch(rf"(.*):([\d,]+):{TWIN}", line):
            texts = [re.split(r":\d+:", hit, maxsplit=1)[1] for hit in hits]
            lines += [f"{twin[1]}:{number}:{text}" for number, text in zip(twin[2].split(","), texts, strict=True)]
            continue
        hits = [line]
        if heading := re.fullmatch(r"(.*?\.(?:py|md))(?: \(next (\d+) lines\))?:", line):
            under = list(takewhile(re.compile(r"\d|--").match, view[at:]))
            while under and under[-1] == "--":
                under.pop()
            under = view[at : at + int(heading[2])] if heading[2] else under
            hits, at = hits_of(heading[1], under), at + len(under)
        lines += hits
    return lines


@st.composite
def searches(draw):
    lines = []
    for folder in draw(st.lists(st.sampled_from(FOLDERS), max_size=5)):
        path = folder + draw(st.sampled_from(["prune.py", "graft-2-b.py", "my notes.md"]))
        signs = draw(st.sampled_from([":", ":-"]))
        for number in range(1, draw(st.integers(1, 9))):
            sign = draw(st.sampled_from(signs))
            lines.append(f"{path}{sign}{number}{sign}{draw(texts)}")
        lines += draw(st.lists(st.sampled_from(["--", "", "12:stray", f"{path}:unnumbered"]), max_size=2))
    return lines


@given(searches())
def test_every_hit_keeps_its_path_number_and_text(lines):
    view = view_of(SearchHits(), lines, "grep -rn saw .")
    rebuilt = searched(view)
    assert sorted(rebuilt) == sorted(lines)
    assert rebuilt == lines or any(line.endswith(TWIN) for line in view)


def test_a_file_is_named_once_and_a_lone_hit_stays_whole():
    path = "src/garden/tools/prune.py"
    lines = [f"{path}-3-def cut():", f"{path}:4:    saw()", "--", f"{path}:9:saw = 1", "README.md:2:saw"]
    expected = [f"{path}:", "3-def cut():", "4:    saw()", "--", "9:saw = 1", "README.md:2:saw"]
    assert view_of(SearchHits(), lines, "grep -rn saw .") == expected


def test_hits_with_one_text_share_a_line():
    view = view_of(SearchHits(), [f"src/garden/prune.py:{n}:    saw.sharpen(file, oil, patience)" for n in (4, 9, 30)])
    assert view == ["src/garden/prune.py:", "4,9,30:    saw.sharpen(file, oil, patience)"]


def test_a_file_with_the_same_hits_takes_one_line_and_an_odd_one_stands_out():
    images = {"north": "4.18.2", "south": "4.17.9", "west": "4.18.2"}
    lines = [f"{name}.yaml:7:  image: registry.example/pruner:{tag}" for name, tag in images.items()]
    assert view_of(SearchHits(), lines, "grep -rn saw .") == [lines[0], "west.yaml:7:<<same as above>>", lines[1]]


@given(
    st.lists(
        st.tuples(st.sampled_from(["", "12\t", "\tmodified:   ", "?? "]), st.sampled_from(FOLDERS), words), min_size=1
    )
)
def test_every_path_can_be_rebuilt_from_its_folder(entries):
    lines = [f"{lead}{folder}{name}{n}" for lead, folder, name in entries for n in range(120 // len(entries) + 1)]

    def paths_of(folder, lines):
        return [re.sub(r"\S+$", lambda name: folder + name[0], line) for line in lines]

    assert ungrouped(view_of(Listings(), lines), paths_of) == lines


def test_a_path_that_stands_out_stays_whole():
    lines = [f"src/garden/tools/{name}" for name in [*(f"t{n}.py" for n in range(130)), "core.dump"]]
    view = view_of(Listings(), lines)
    assert view[:2] == ["src/garden/tools/ (next 130 lines):", "t0.py"]
    assert view[-1] == "src/garden/tools/core.dump"


@given(st.lists(st.tuples(st.sampled_from([*FOLDERS, "", "/home/someone/projects/orchard/bin/"]), texts), min_size=1))
def test_a_shared_prefix_can_be_put_back(entries):
    lines = [folder + rest for folder, rest in entries] * 30
    view = "\n".join(view_of(Folders(), lines))
    assert restored(view) == "\n".join(lines)
    if legend := re.match(r"<<below, (.*)>>\n", view):
        folders = dict(re.findall(r"(…\d?/) stands for ([^;]+)", legend[1]))
        assert re.sub(r"…\d?/", lambda form: folders[form[0]], view[legend.end() :]) == "\n".join(lines)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["-rw-r--r-- 1 ann staff", "drwxr-xr-x 2 ann staff", "-rwsr-xr-x 1 root root"]),
            st.sampled_from(["0", "4096", "1.5M"]),
            st.sampled_from(["May  6 08:00", "Oct 11  2029", "2031-05-06 08:00"]),
            words | st.sampled_from(["[slug].ts", "two words", "a -> b"]),
        ),
        min_size=1,
    )
)
def test_a_long_listing_can_be_rebuilt_from_its_legend(entries):
    lines = [" ".join(entry) for entry in entries] * 30
    legend, *view = view_of(Listings(), lines)
    leads, usual = dict(re.findall(r"([A-H]) = ([^;]+)", legend)), re.search(r"unless it is (.*), name", legend)[1]
    short = [re.fullmatch(r"([A-H]) (\S+) (?:\[(.*?)\] )?(.*)", line) for line in view]
    assert [f"{leads[row[1]]} {row[2]} {row[3] or usual} {row[4]}" for row in short] == lines


@given(st.lists(st.tuples(st.integers(1, 5), words), min_size=1))
def test_a_tree_keeps_every_name_at_its_depth(nodes):
    _, *view = view_of(Listings(), [f"{'│   ' * (depth - 1)}├── {name}" for depth, name in nodes * 30])
    assert [((len(line) - len(line.lstrip())) // 2, line.lstrip()) for line in view] == nodes * 30


@given(
    st.lists(st.tuples(st.sampled_from(["", "\x1b[1;31m", "\x1b[0m", "\x1b[K", "\x1b]8;;x\x07"]), words, st.booleans()))
)
def test_codes_go_and_each_frame_becomes_a_line(rows):
    frames = "\rloading 10%\rloading 55%\rloading 100% "
    lines = [f"{code}{frames * redrawn}{text[:3]}{code}" for code, text, redrawn in rows]
    shown = "loading 10%\nloading 55%\nloading 100% "
    assert "\n".join(view_of(Terminal(), lines)) == "\n".join(shown * redrawn + text[:3] for _, text, redrawn in rows)


@pytest.mark.parametrize(
    "frames",
    [
        ["disk is 99% full", "copying 5%"],
        ["first entry", "second entry"],
        [f"1/{day}/2024,checking,{day}.50" for day in range(1, 9)],
        [f"{day}/12 checking {day % 3}%" for day in (4, 9, 2)],
        [f"rate,{percent}%" for percent in range(9)],
        [f"10:00:0{second} 7 sensor read" for second in range(9)],
    ],
)
def test_rows_that_end_in_cr_and_messages_that_were_drawn_over_stay(frames):
    assert view_of(Terminal(), ["\r".join(frames)]) == frames


def test_colour_stays_where_it_is_the_only_sign_of_a_change():
    lines = ["\x1b[31mold\x1b[m\x1b[32mnew\x1b[m"]
    assert view_of(Terminal(), lines, "git diff --color-words") == lines
