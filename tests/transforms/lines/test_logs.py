import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headroom.transforms.base import Context
from headroom.transforms.lines import fold
from headroom.transforms.lines.logs import Logs

GAP = re.compile(r"<<(\d+) lines? omitted[^<>]*>>")
NAMES = [f"{verb}_{noun}" for verb in ("open", "shut", "turn", "lift") for noun in ("kiln", "loom", "mill", "silo")]
NAMES += [f"{name}_twice" for name in NAMES]


def entry(number, level="INFO", status="ok", took=None):
    took = took or 20 + number * 7 % 30
    return f"2031-05-06 08:{number // 60 % 60:02}:{number % 60:02} {level} weighed pallet {number} {status} in {took}ms"


def log(count=400, **replaced):
    return [replaced.get(f"at{number}", entry(number)) for number in range(count)]


def shown(lines, **context):
    """The view, once it is proved to hold whole lines, in order, with an exact count in each gap."""
    text = "\n".join(lines)
    view = Logs().compress(text, Context(**context))
    if view is None:
        return text
    assert view.omits
    position = 0
    for line in view.text.split("\n"):
        gap = GAP.fullmatch(line)
        assert gap or line == lines[position]
        position += int(gap[1]) if gap else 1
    assert position == len(lines)
    return view.text


def test_routine_lines_fold_into_a_gap_that_describes_them():
    view = shown(log())
    assert view.count("\n") < 12
    assert "omitted: like INFO weighed pallet * ok in *ms>>" in view


@pytest.mark.parametrize("rare", ["the scale drifted by two grams", "秤がずれています", "Waage verstellt: 2 g"])
def test_rare_line_survives_with_its_neighbours_without_an_error_word(rare):
    assert f"{entry(1699)}\n{rare}\n{entry(1701)}" in shown(log(3000, at1700=rare))


@pytest.mark.parametrize("odd", [entry(222, took=9000), entry(222, status="wet"), entry(222, level="WARN")])
def test_one_odd_value_survives(odd):
    assert odd in shown(log(at222=odd))


def test_both_sides_of_a_silence_survive():
    lines = [re.sub(r"pallet \d+", "pallet", entry(number + 900 * (number > 200))) for number in range(400)]
    assert f"{lines[200]}\n{lines[201]}" in shown(lines)


def test_both_sides_of_a_hole_in_a_count_survive():
    lines = [f"reply from the relay seq={number} hops=3" for number in range(300) if number != 140]
    assert "seq=139 hops=3\nreply from the relay seq=141" in shown(lines)


def test_a_trend_is_sampled_and_its_lowest_point_survives():
    lines = [f"round {number} done with drift {abs(number - 150) / 200 + 0.1:.4f}" for number in range(200)]
    view = shown(lines)
    assert lines[150] in view
    assert 8 <= view.count("\nround") < 25


def test_each_http_status_is_counted_apart():
    lines = [
        f'10.0.0.{n % 9} - - [06/May/2031:08:{n // 60:02}:{n % 60:02} +0000] "GET /bins/{n} HTTP/1.1" '
        f"{503 if 200 <= n < 260 else 200} {900 + n % 70}"
        for n in range(500)
    ]
    view = shown(lines)
    assert lines[200] in view
    assert lines[259] in view
    assert re.search(r"omitted: like GET /bins/\* HTTP/1.1' 503", view)


def test_lines_fold_although_several_words_in_them_vary():
    lines = [f"{entry(n)} user={NAMES[n % 13]} tool={NAMES[n % 17]} shift={NAMES[n % 11]}" for n in range(600)]
    assert shown(lines).count("\n") < 30


@pytest.mark.parametrize("context", [{"request": "What became of pallet 317?"}, {"command": "./weigh --watch 317"}])
def test_the_line_that_was_asked_about_survives(context):
    assert entry(317) not in shown(log())
    assert entry(317) in shown(log(), **context)


@pytest.mark.parametrize(
    "dress", ["{line}\r", "\ufeff{line}", "{number:6}\t{line}", "{number:6}→{line}", "web-1 | {line}"]
)
def test_line_ends_gutters_and_prefixes_change_nothing(dress):
    lines = [dress.format(number=number, line=line) for number, line in enumerate(log(at200="belt slipped"), 1)]
    view = shown(lines)
    assert lines[200] in view
    assert view.count("\n") < 20


@pytest.mark.parametrize(
    "passed",
    [
        "tests/test_shed.py::test_{} PASSED  [ 10%]",
        "test shed::{} ... ok",
        "=== RUN   Test{0}\n--- PASS: Test{0} (0.00s)",
        "    ✓ can {} in the shed (3 ms)",
        "ok 1 - {}\n  ---\n  duration_ms: 0.4\n  ...",
        "[ RUN      ] Shed.{0}\n[       OK ] Shed.{0} (0 ms)",
    ],
)
def test_a_failed_run_never_reads_as_a_pass(passed):
    passes = "\n".join(map(passed.format, NAMES)).split("\n")
    news = ["could not import the suite barn", "  no module hay"]
    view = shown([*passes, *news, *passes, "64 passed, 1 error", "exit status 2"])
    assert "\n".join(news) in view
    assert view.endswith("64 passed, 1 error\nexit status 2")
    assert NAMES[9] not in view


def test_a_slow_test_survives():
    lines = [f"--- PASS: Test{name} ({'7.20' if name == NAMES[9] else '0.01'}s)" for name in NAMES * 2]
    assert lines[9] in shown(lines)


def test_each_failed_test_is_named():
    view = shown([*log(), *(f"FAILED tests/test_shed.py::test_{name} - no such door" for name in NAMES[:20]), *log()])
    assert all(f"test_{name} " in view for name in NAMES[:20])


@pytest.mark.parametrize(
    "form", ["{}.c:{}:5: {}\n  {} | int spare;\n    |     ^~~~~", "{2}\n --> {0}.c:{1}:5\n{3} | x\n  | ^"]
)
def test_a_repeated_message_folds_into_its_places_and_another_stays(form):
    messages = [form.format("src/shed", line, "warning: unused variable 'spare'", line) for line in range(10, 40)]
    messages[15] = form.format("src/shed", 25, "error: unknown type 'hinge'", 25)
    view = shown("\n".join(messages).split("\n"))
    assert messages[0] in view
    assert messages[15] in view
    assert "more of warning: unused variable 'spare' (src/shed.c:11,12,13," in view


def test_one_message_with_different_explanations_is_not_a_repeat():
    messages = [f"error: mismatched types\n --> a.rs:{n}:5\n{n} | x\n  | ^ expected {NAMES[n]}" for n in range(12)]
    assert "omitted" not in shown("\n".join(messages).split("\n"))


def test_an_install_keeps_its_outcome_and_what_is_not_a_step():
    steps = [line for name in NAMES for line in (f"Collecting {name}", f"  Downloading {name}-1.0.whl (12 kB)")]
    steps[31] = "  Downloading from the mirror was too slow"
    view = shown([*steps, "Successfully installed 32 packages"], request=f"Which {NAMES[20]} did we get?")
    assert steps[31] in view
    assert f"{NAMES[20]}-1.0.whl" in view
    assert NAMES[9] not in view
    assert view.endswith("Successfully installed 32 packages")


def test_library_frames_fold_and_the_projects_frames_stay():
    library = [f"\tat org.springframework.web.{name}.invoke({name}.java:{len(name)})" for name in NAMES]
    own = "\tat farm.Shed.open(Shed.java:12)"
    view = shown(["java.lang.IllegalStateException: stuck", *library, own, *library[::-1], "Caused by: rust"])
    assert own in view
    assert library[0] in view
    assert "28 lines omitted: library frames" in view


def test_a_repeated_trace_is_shown_once():
    trace = ["Traceback:", *(f'  File "farm/{name}.py", line 3, in run' for name in NAMES[:9]), "KeyError: 'latch'"]
    view = shown([line for name in NAMES[:4] for line in (f"job {name}", *trace)] + ["a", "b", "c"])
    assert view.count(trace[4]) == 1
    assert all(f"job {name}\n" in view for name in NAMES[:4])
    assert "the same trace as above, with KeyError: 'latch'" in view


@pytest.mark.parametrize(
    "form",
    [
        "    total += price({});",
        "retry_{} = 3",
        "- Never drop table {}",
        "Rule {} says that you must not ever do this.",
    ],
)
def test_source_settings_and_prose_amid_a_log_stay(form):
    authored = [form.format(number) for number in range(250)]
    assert "\n".join(authored) in shown([*log(), *authored, *log()])


def test_a_short_list_of_names_stays():
    assert "omitted" not in shown([f"{name} is enabled" for name in NAMES * 2])


def test_nothing_is_left_out_where_it_cannot_be_retrieved():
    assert Logs().compress("\n".join(log()), Context(may_omit=False)) is None


def test_a_view_is_not_folded_again():
    assert Logs().compress("\n".join(["<<9 lines omitted>>", *log()]), Context()) is None


def test_counts_stay_exact_across_slices(monkeypatch):
    monkeypatch.setattr(fold, "_SLICE", 9_000)
    assert "belt slipped" in shown(log(1000, at777="belt slipped"))


@given(st.lists(st.tuples(st.integers(0, 119), st.text(st.characters(exclude_characters="\n<"), max_size=30))))
def test_any_view_has_whole_lines_and_exact_counts(noise):
    assert shown(log(120, **{f"at{number}": line for number, line in noise}))


def test_rare_cause_at_the_end_of_a_trace_comes_with_the_first_line_of_its_record():
    lines = []
    for number in range(200):
        cause = "the disk is full" if number == 120 else "peer hung up"
        trace = [f"\tat shop.Till.step{depth}(Till.java:{depth})" for depth in range(12)]
        lines += [entry(number), *([entry(number, "ERROR"), *trace, f"Caused by: {cause}"] * (number % 10 == 0))]
    assert entry(120, "ERROR") in shown(lines)


def test_short_record_is_shown_whole_or_not_at_all():
    records = [f"{entry(n, took=9000 * (n == 77))}\n\tFROM bins\n\tWHERE shelf = {n * 37 % 101}" for n in range(200)]
    view = shown("\n".join(records).split("\n"))
    assert records[77] in view and view.count("\n\tFROM") == view.count("\n\tWHERE") == view.count("2031-") < 20


def test_measurement_comes_with_the_heading_above_it():
    records = [f"Round {n}/90\nbatches done - drift: {0.3 + abs(n - 41) / 100:.3f}" for n in range(90)]
    view = shown("\n".join(records).split("\n"))
    assert records[41] in view and view.count("\nbatches") == len(re.findall(r"Round \d", view)) < 30


def test_last_line_of_a_source_that_falls_silent_survives():
    lines = [f"{entry(n)} on scale-{n % 5}" for n in range(600) if n % 5 != 3 or n < 300]
    assert f"{entry(298)} on scale-3" in shown(lines)


def test_count_of_no_failures_is_routine():
    lines = [f"[INFO] Tests run: {n % 9}, Failures: 0, Errors: 0 -- in shop.{name}" for n, name in enumerate(NAMES * 2)]
    assert shown(lines).count("shop.") < 12


@pytest.mark.parametrize(
    ("routine", "odd"),
    [
        ("tests/test_{}.py ......      [ 40%]", "tests/test_till.py ..F...      [ 40%]"),
        ("tests/test_{}.py ......      [ 40%]", "tests/test_till.py ..s...      [ 40%]"),
        ("downloads/archives/{}.tar: OK", "downloads/archives/till.tar: FAILED"),
        ("> Task :{}:compileJava UP-TO-DATE", "> Task :till:compileJava FAILED"),
    ],
)
def test_steps_that_went_well_fold_around_one_that_did_not(routine, odd):
    lines = [routine.format(name) for name in NAMES]
    view = shown([*lines, odd, *lines])
    assert odd in view and view.count("\n") < 12


def test_repeated_message_folds_with_source_that_it_quotes_below_a_blank_line():
    text = "".join(f"{n}.ts:4:9 - error E7: it has no type.\n\n4 function {n}(x) {{}}\n          ~\n\n" for n in NAMES)
    view = shown([*text.split("\n"), "z.ts:1:1 - error E7: it has no type.", "", "33 errors"])
    assert view.count("function") < 3 and "turn_kiln.ts:4" in view and view.endswith("33 errors")
