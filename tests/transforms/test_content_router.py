import json
import re

import pytest

from headroom.transforms.content_router import COMPRESSORS
from tests.transforms.seen import rewrites, seen

LOG = "".join(f"2031-05-06 08:{n // 60:02}:{n % 60:02} INFO weighed pallet {n} today\n" for n in range(300))
SOURCE = "".join(
    f"def fee_{n}(amount):\n\tif amount < 0: \n\t\traise ValueError\n\treturn amount * {n}\n\n" for n in range(90)
)
HITS = "".join(f"src/garden/tools/saw{n // 9}.py:{n}:\traise ValueError({n})\n" for n in range(90))
PATHS = "".join(f"src/garden/bed{n // 9}/{'x' * (n % 9)}.py\n" for n in range(200))
RECORDS = json.dumps([{"id": n, "crop": "rye", "weight": n % 9} for n in range(400)], indent=2)
ESSAY = "".join(f"The orchard in valley {n} is pruned in the winter by those who live near it.\n\n" for n in range(120))


def route(text, *args, **settings):
    return [rewrite.name for rewrite in rewrites(text, *args, **settings)]


def read(path):
    return "Read", {"file_path": path}


def test_each_compressor_is_found_and_has_its_own_name():
    assert len({compressor.name for compressor in COMPRESSORS}) == len(COMPRESSORS)
    assert {"logs", "smart-crusher", "folders", "kompress"} < {compressor.name for compressor in COMPRESSORS}


@pytest.mark.parametrize(
    ("text", "call", "names"),
    [
        (LOG, "./run | tail -n 300", ["logs"]),
        (LOG, "cat out/run.log", ["logs"]),
        (LOG, "cat build.txt", ["logs"]),
        (LOG, "grep INFO run.log", ["logs"]),
        (LOG, "cat > run.py <<EOF\nrun()\nEOF\npython run.py", ["logs"]),
        (LOG, read("/var/log/syslog"), ["logs"]),
        (f"\x1b[32m{LOG}", "./run", ["terminal", "logs"]),
        (HITS, "cd app && rg -n raise | head -90", ["search"]),
        (HITS, ("Grep", {"path": "src"}), ["search"]),
        (HITS, ("unheard_of", {}), ["search"]),
        (re.sub(r":\t.*", ":1: error: no saw", HITS), "make | grep error", ["diagnostics"]),
        (PATHS, "find src", ["listings"]),
        (RECORDS, "curl localhost/crops", ["smart-crusher"]),
        (RECORDS, "cat data/crops.json", ["smart-crusher"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_call_and_the_content_choose_the_compressor(text, call, names):
    assert route(text, call) == names
    assert names[-1] not in route(text, call, disabled_interceptors=(names[-1],))


@pytest.mark.parametrize(
    "call",
    [
        read("fees.py"),
        ("mcp__hub__get_file_contents", {"path": "notes.md"}),
        ("WebFetch", {"url": "https://raw.example/main/fees.py"}),
        "cat fees.py",
        "cd app; sed -n '1,90p;99p' 'my fees.zig' | cat",
        "nl -ba fees.rb | sed -n 1,400p",
        "awk 'NR > 3 {print}' fees.go",
        "git show HEAD~1:fees.py",
        "git blame fees.py",
        'bash -lc "head -n 900 fees.py"',
        "docker exec app cat /etc/app.conf",
        "ls *.py | xargs cat",
        "make test && tail run.log && cat .env",
        "grep -rn fee src; cat fees.py",
        "cd app && cat tsconfig.json",
        "git show HEAD:k8s/all.yaml",
        ("Skill", {}),
    ],
    ids=str,
)
def test_files_and_instructions_stay_exact_however_they_were_read_and_whatever_they_hold(call):
    for text in (SOURCE, LOG, HITS, PATHS, RECORDS, f"\x1b[1m{LOG}"):
        assert route(text, call) == []


@pytest.mark.parametrize(
    "text", [SOURCE, ESSAY, f"# Guide\n{ESSAY}```\n{LOG[:4000]}```\n"], ids=["source", "prose", "quoting"]
)
def test_what_someone_wrote_is_known_by_its_content(text):
    assert route(text, "./show") == []


def test_a_data_file_is_cut_although_a_read_tool_numbered_it():
    numbered = "".join(f"{number:6}\t{line}\n" for number, line in enumerate(RECORDS.split("\n"), 1))
    assert "of 400 rows shown" in seen(numbered, read("data/crops.json"))
    assert route(numbered, read("data/crops.json"), profile="lossless") == []


@pytest.mark.parametrize("end", ["\r\n", "\r"], ids=ascii)
def test_a_log_file_folds_whatever_its_line_ends(end):
    view = seen(f"{LOG}belt slipped\n{LOG}".replace("\n", end), read("run.log"))
    assert "belt slipped" in view
    assert len(view) < len(LOG) / 5


def test_a_plain_file_that_is_no_log_stays():
    assert route("".join(f"allow host number {n} to connect\n" for n in range(600)), "cat hosts") == []


def test_small_output_and_a_short_range_of_a_log_are_never_cut():
    assert route(LOG[:3500]) == []
    wide = LOG.replace("today", "today " * 12)[:10_000]
    assert route(wide) == ["logs"]
    assert route(wide, "tail -n 90 run.log") == []


def test_code_and_prose_are_cut_only_in_the_aggressive_profile():
    assert route(SOURCE.replace("amount * ", "amount * rate_of_the_day * "), "./show", profile="aggressive") == ["code"]
    assert route(ESSAY[:4000], ("WebFetch", {}), profile="aggressive") == ["kompress"]


def test_each_compressor_is_given_the_output_of_the_one_before():
    assert seen(LOG.replace("INFO", "\x1b[32mINFO\x1b[0m")) == seen(LOG) != LOG


@pytest.mark.parametrize("text", [f"\x1b[0m{LOG}", HITS, PATHS, RECORDS], ids=["log", "hits", "paths", "records"])
def test_the_lossless_profile_hides_nothing(text):
    [rewrite] = rewrites(text, profile="lossless")
    assert not rewrite.omits
    assert "omitted" not in rewrite.text


@pytest.mark.parametrize("piece", [" ", "a/", "a.", "1", "a1", "\ud800 ", ":1:", "(", "\x00"], ids=ascii)
def test_one_enormous_line_amid_a_log_does_no_harm(piece):
    view = seen(f"{LOG * 9}x{piece * 20_000}\n{LOG * 9}the end\n")
    assert f"x{piece * 20_000}\n" in view
    assert view.count("weighed") < 60
    assert view.endswith("the end\n")


def test_xml_with_a_time_in_each_record_is_data_and_no_search():
    rows = (f"<order><at>2026-03-04T10:{n % 60:02}:07Z</at><state>ok</state><id>{n}</id></order>\n" for n in range(300))
    assert route(f"<orders>\n{''.join(rows)}</orders>\n") == ["smart-crusher"]
