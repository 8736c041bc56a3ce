"""Whatever the text, nothing raises."""

import json

from hypothesis import given
from hypothesis import strategies as st

from headroom.proxy.interceptors import interceptor_failure_counts
from headroom.transforms.base import Context
from headroom.transforms.content_router import COMPRESSORS
from tests.proxy.conversation import Conversation, numbered, source_code

ROWS = [{"id": n, "bed": f"bed-{n % 7}", "kilos": n * 1.5, "tags": ["ripe"]} for n in range(70)]
CODE = source_code(45)
SAMPLES = [
    numbered(CODE),
    json.dumps(ROWS, indent=1),
    json.dumps({"exit_code": 1, "output": "\n".join(CODE)}),
    *(
        "\n".join([head, *(line.format(n=n, m=n % 6) for n in range(70))])
        for head, line in [
            ("", "2031-05-06 08:00:{n:02} INFO weighed pallet {n} in {m}5ms"),
            ("id,bed,kilos", "{n},bed-{m},{n}.5 kilos of apples and pears"),
            ("beds:", "  - name: bed-{n}\n    kilos: {m}"),
            ("<beds>", '  <bed id="{n}"><kilos>{m}</kilos></bed>'),
            ("<!doctype html><html><body>", "<p>Row {n} is ripe. Pick it on day {m}.</p>"),
            ("", "src/garden/tools/t{m}.py:{n}:    saw.sharpen(file, oil, patience={m})"),
            ("", "/srv/garden/tools/shot{n}.png\n/srv/garden/beds/{m}/plan{n}.txt"),
            ("total 8", "-rw-r--r-- 1 ann staff {n} May  6 08:00 note{n}.txt"),
            ("", "\x1b[32m--- PASS: TestPrune{n}\x1b[0m (0.0{m}s)"),
            ("", "src/saw.c:{n}:4: warning: unused variable 'v{m}'\n   {n} | int v;"),
            ("Traceback:", '  File "/lib/python3/site-packages/m{m}.py", line {n}, in run\n    run()'),
            ("diff --git a/uv.lock b/uv.lock\n@@ -1,70 +1,70 @@", '-version = "1.{n}"\n+version = "2.{m}"'),
        ]
    ),
]
ODD = st.sampled_from(["\ud800", "\n", "\r", "\0", ":", ",", '"', "{", "]", "<", "²", "٣", "9" * 5000, "<<L3>>", "…/"])
CALLS = [
    ("Bash", {"command": "make"}),
    ("Bash", {"command": "grep -rn saw src"}),
    ("Bash", {"command": "cat -n run.log; make"}),
    ("Read", {"file_path": "beds.csv"}),
    ("Grep", {"pattern": "saw", "path": "a.py"}),
    ("mcp__garden__list", {}),
]


@st.composite
def mutated(draw):
    text = draw(st.sampled_from(SAMPLES))
    for _ in range(draw(st.integers(0, 4))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(ODD | st.text(max_size=5)) + text[start + draw(st.sampled_from([0, 1, 9, 900])) :]
    return text


TEXTS = mutated() | st.lists(ODD | st.text(), max_size=30).map("".join)
PROFILES = st.sampled_from(["lossless", "balanced", "aggressive"])


@given(TEXTS, st.booleans())
def test_no_compressor_raises_or_omits_without_leave(text, may_omit):
    context = Context(request="top 3 beds over 40 kilos", may_omit=may_omit)
    views = [compressor.compress(text, context) for compressor in COMPRESSORS]
    assert may_omit or not any(view.omits for view in views if view)


@given(st.lists(st.tuples(st.sampled_from(CALLS), TEXTS), min_size=1, max_size=3), PROFILES)
def test_the_pipeline_counts_no_failure(results, profile):
    conversation = Conversation(profile=profile)
    for (name, arguments), text in results * 2:
        conversation.call(name, arguments, text)
    assert interceptor_failure_counts() == {}
