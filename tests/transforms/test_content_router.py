import json

import pytest

from headroom.transforms.base import Context
from headroom.transforms.content_router import COMPRESSORS, ContentRouter

LOG = "".join(f"2031-05-06 08:{n // 60:02}:{n % 60:02} INFO weighed pallet {n} today\n" for n in range(300))
SOURCE = "".join(
    f"def fee_{n}(amount):\n\tif amount < 0: \n\t\traise ValueError\n\treturn amount * {n}\n\n" for n in range(90)
)
HITS = "".join(f"src/garden/tools/saw{n // 9}.py:{n}:\traise ValueError({n})\n" for n in range(90))
PATHS = "".join(f"src/garden/bed{n // 9}/{'x' * (n % 9)}.py\n" for n in range(200))
RECORDS = json.dumps([{"id": n, "crop": "rye", "weight": n % 9} for n in range(400)], indent=2)
ESSAY = "".join(f"The orchard in valley {n} is pruned in the winter by those who live near it.\n\n" for n in range(120))


def route(text, **context):
    return [compressor.name for compressor in ContentRouter().route(text, Context(**context))]


def test_each_compressor_has_its_own_name():
    assert len({compressor.name for compressor in COMPRESSORS}) == len(COMPRESSORS)


@pytest.mark.parametrize(
    ("text", "context", "first"),
    [
        (LOG, {"command": "./run | tail -n 300"}, "logs"),
        (LOG, {"command": "cat out/run.log"}, "logs"),
        (LOG, {"command": "cat build.txt"}, "logs"),
        (LOG, {"command": "grep INFO run.log"}, "logs"),
        (LOG, {"command": "cat > run.py <<EOF\nrun()\nEOF\npython run.py"}, "logs"),
        (LOG, {"tool_name": "Read", "path": "/var/log/syslog"}, "logs"),
        (f"\x1b[32m{LOG}", {}, "terminal"),
        (HITS, {"command": "cd app && rg -n raise | head -90"}, "search"),
        (HITS, {"tool_name": "Grep", "tool_input": {"path": "src"}}, "search"),
        (HITS, {"tool_name": "unheard_of"}, "search"),
        (HITS.replace(":\t", ":1: error: "), {"command": "make | grep error"}, "logs"),
        (PATHS, {"command": "find src"}, "bulk-files"),
        (RECORDS, {"command": "curl localhost/crops"}, "smart-crusher"),
        (RECORDS, {"command": "cat data/crops.json"}, "smart-crusher"),
        (f"diff --git a/x b/x\n{SOURCE}", {"command": "git show HEAD"}, "diffs"),
    ],
    ids=lambda value: "" if isinstance(value, str) else str(value),
)
def test_the_call_and_the_content_choose_the_compressor(text, context, first):
    assert route(text, **context)[0] == first


@pytest.mark.parametrize(
    "context",
    [
        {"tool_name": "Read", "path": "fees.py"},
        {"tool_name": "mcp__hub__get_file_contents", "tool_input": {"path": "notes.md"}},
        {"tool_name": "WebFetch", "tool_input": {"url": "https://raw.example/main/fees.py"}},
        {"command": "cat fees.py"},
        {"command": "cd app; sed -n '1,90p;99p' 'my fees.zig' | cat"},
        {"command": "nl -ba fees.rb | sed -n 1,400p"},
        {"command": "awk 'NR > 3 {print}' fees.go"},
        {"command": "git show HEAD~1:fees.py"},
        {"command": "git blame fees.py"},
        {"command": 'bash -lc "head -n 900 fees.py"'},
        {"command": "docker exec app cat /etc/app.conf"},
        {"command": "ls *.py | xargs cat"},
        {"command": "make test && tail run.log && cat .env"},
        {"command": "grep -rn fee src; cat fees.py"},
        {"command": "Get-Content src\\Fees.cs"},
        {"tool_name": "Skill"},
        {"tool_name": "activate_skill", "profile": "aggressive"},
    ],
    ids=str,
)
def test_files_and_instructions_stay_exact_however_they_were_read_and_whatever_they_hold(context):
    for text in (SOURCE, LOG, HITS, PATHS, RECORDS, f"\x1b[1m{LOG}"):
        assert ContentRouter().compress(text, Context(**context)) is None


@pytest.mark.parametrize(
    "text", [SOURCE, ESSAY, f"# Guide\n{ESSAY}```\n{LOG[:4000]}```\n"], ids=["source", "prose", "quoting"]
)
def test_what_someone_wrote_is_known_by_its_content(text):
    assert ContentRouter().compress(text, Context(command="./show")) is None


def test_a_data_file_is_cut_although_a_read_tool_numbered_it():
    numbered = "".join(f"{number:6}\t{line}\n" for number, line in enumerate(RECORDS.split("\n"), 1))
    context = Context(tool_name="Read", path="data/crops.json")
    assert ContentRouter().compress(numbered, context).omits
    assert ContentRouter().compress(numbered, Context(path="data/crops.json", may_omit=False)) is None


@pytest.mark.parametrize("end", ["\r\n", "\r"], ids=ascii)
def test_a_log_file_folds_whatever_its_line_ends(end):
    view = ContentRouter().compress(f"{LOG}belt slipped\n{LOG}".replace("\n", end), Context(path="run.log"))
    assert "belt slipped" in view.text
    assert len(view.text) < len(LOG) / 5


def test_a_plain_file_that_is_no_log_stays():
    assert route("".join(f"allow host number {n} to connect\n" for n in range(300)), command="cat hosts") == []


def test_short_output_and_a_short_range_of_a_log_are_never_cut():
    assert ContentRouter().compress(LOG[:1900], Context(command="./run")) is None
    assert route(LOG[:4000], command="tail -n 80 run.log") == []


def test_code_and_prose_are_cut_only_in_the_aggressive_profile():
    assert route(SOURCE, command="./show", profile="aggressive") == ["code"]
    assert route(ESSAY, tool_name="WebFetch", profile="aggressive") == ["kompress"]


def test_each_compressor_is_given_the_output_of_the_one_before():
    view = ContentRouter().compress(LOG.replace("INFO", "\x1b[32mINFO\x1b[0m"))
    assert view == ContentRouter().compress(LOG)
    assert view.omits


@pytest.mark.parametrize("text", [f"\x1b[0m{LOG}", HITS, PATHS, RECORDS], ids=["log", "hits", "paths", "records"])
def test_without_retrieval_a_view_hides_nothing(text):
    view = ContentRouter().compress(text, Context(may_omit=False))
    assert not view.omits
    assert "omitted" not in view.text


@pytest.mark.parametrize("piece", [" ", "a/", "a.", "\x1b[", "\ud800 ", ":1:", "(", "\x00"], ids=ascii)
def test_one_enormous_line_amid_a_log_does_no_harm(piece):
    view = ContentRouter().compress(f"{LOG}{piece * 200_000}\n{LOG}the end\n")
    assert view is None or view.text.endswith("the end\n")


def test_xml_with_a_time_in_each_record_is_data_and_no_search():
    rows = (f"<order><at>2026-03-04T10:{n % 60:02}:07Z</at><state>ok</state><id>{n}</id></order>\n" for n in range(300))
    chosen = ContentRouter().route(f"<orders>\n{''.join(rows)}</orders>\n", Context())
    assert chosen[0].name == "smart-crusher"
