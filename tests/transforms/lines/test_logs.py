"""Where a test takes `count`, it holds for a log that may only lose alike lines, and for one that may be sampled."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headroom.transforms import cuts
from tests.transforms.seen import NAMES, folded, seen


@pytest.fixture(params=[240, 900], ids=["middle", "large"])
def count(request):
    return request.param


def entry(number, level="INFO", status="ok", took=None):
    took = took or 20 + number * 7 % 30
    return f"2031-05-06 08:{number // 60 % 60:02}:{number % 60:02} {level} weighed pallet {number} {status} in {took}ms"


def log(count=240, **replaced):
    return [replaced.get(f"at{number}", entry(number)) for number in range(count)]


def test_routine_lines_fold_and_are_counted(count):
    view = folded(log(count))
    assert view.count("\n") < 14
    assert f"{entry(0)}\n<<the above is the first of {count} of its kind>>" in view
    assert (cuts.SAMPLE in view) == (count == 900)


@pytest.mark.parametrize("rare", ["the scale drifted by two grams", "秤がずれています", "Waage verstellt: 2 g"])
def test_rare_line_survives_with_its_neighbours_without_an_error_word(rare, count):
    assert f"{entry(169)}\n{rare}\n{entry(171)}" in folded(log(count, at170=rare))


@pytest.mark.parametrize(
    "odd", [entry(122, took=9000), entry(122, status="wet"), entry(122, status="oak"), entry(122, level="WARN")]
)
def test_one_odd_value_survives(odd, count):
    assert odd in folded(log(count, at122=odd))


def test_both_sides_of_a_silence_survive(count):
    lines = [re.sub(r"pallet \d+", "pallet", entry(number + 900 * (number > 100))) for number in range(count)]
    assert f"{lines[100]}\n{lines[101]}" in folded(lines)


def test_both_sides_of_a_hole_in_a_count_survive():
    lines = [f"reply from the relay seq={number} hops=3" for number in range(300) if number != 140]
    assert "seq=139 hops=3\nreply from the relay seq=141" in folded(lines)


def test_a_trend_is_sampled_and_its_lowest_point_survives():
    lines = [f"round {number} done with drift {abs(number - 230) / 200 + 0.1:.4f}" for number in range(300)]
    view = folded(lines)
    assert lines[230] in view
    assert 8 <= view.count("\nround") < 25


@pytest.mark.parametrize(
    ("form", "counted"),
    [
        ("INFO job {} exited with code {}", "code 0 ×{}, 1 ×{}"),
        ("job={} rc={} queue=main", "rc 0 ×{}, 1 ×{}"),
        ("08:00:01,job,{},{}", "0 ×{}, 1 ×{}"),
    ],
)
def test_a_field_with_few_values_is_counted_by_value(form, counted, count):
    codes = [int(number % 4 == 3) for number in range(count)]
    view = folded([form.format(number, code) for number, code in enumerate(codes)])
    assert counted.format(codes.count(0), codes.count(1)) in view


def test_many_different_failures_beside_one_usual_value_are_counted():
    view = folded([f"INFO job {n} exited with code {n // 7 + 1 if n % 7 == 3 else 0}" for n in range(400)])
    assert "code 0 ×343, others ×57" in view


def test_an_outage_is_counted_and_shows_its_ends():
    lines = [
        f'10.0.0.7 - - [06/May/2031:08:{n // 60:02}:{n % 60:02} +0000] "GET /bins/{n} HTTP/1.1" '
        f"{503 if 200 <= n < 260 else 200} {900 + n % 70}"
        for n in range(500)
    ]
    view = folded(lines)
    assert lines[200] in view
    assert lines[259] in view
    assert "200 ×440, 503 ×60" in view


def test_up_to_sixty_failures_of_one_kind_are_all_shown(count):
    lines = [entry(number, status="failed" if number % 20 == 3 else "ok") for number in range(count)]
    assert folded(lines).count("failed") == count // 20


def test_lines_that_differ_in_several_names_are_sampled_only_from_a_large_log():
    lines = [f"{entry(n)} user={NAMES[n % 13]} tool={NAMES[n % 17]} shift={NAMES[n % 11]}" for n in range(600)]
    view = folded(lines)
    assert view.startswith(cuts.SAMPLE)
    assert view.count("\n") < 30
    assert seen("\n".join(lines[:150])) == "\n".join(lines[:150])


@pytest.mark.parametrize(
    "form",
    [
        "restarted web-{} in 12ms",
        "applied m/step_{}.sql in 12ms",
        "applied {:04}-orders.sql in 12ms",
        "login accepted from 10.0.0.{}",
        "mounted /dev/sda{} read-only in 12ms",
    ],
)
def test_a_number_in_a_name_is_content(form):
    text = "\n".join(f"08:00:00 INFO {form.format(number)}" for number in range(200))
    assert not cuts.is_small(text)
    assert seen(text) == text


def test_a_sample_of_an_archive_shows_the_file_that_is_unlike_the_rest():
    paths = [f"shop/{name}/{part}{n}.py" for name in NAMES for part in ("api", "views") for n in range(9)]
    paths.insert(300, "shop/open_kiln/prod.env")
    assert "prod.env" in folded([f"-rw-r--r--  2.0 unx 512 b- stor 31-Jan-02 09:56 {path}" for path in paths])


@pytest.mark.parametrize("asks", [{"request": "What became of pallet 117?"}, {"call": "./weigh --watch 117"}])
def test_the_line_that_was_asked_about_survives(asks):
    assert entry(117) not in folded(log())
    assert entry(117) in folded(log(), **asks)


@pytest.mark.parametrize(
    "dress", ["{line}\r", "\ufeff{line}", "{number:6}\t{line}", "{number:6}→{line}", "web-1 | {line}"]
)
def test_line_ends_gutters_and_prefixes_change_nothing(dress):
    lines = [dress.format(number=number, line=line) for number, line in enumerate(log(at200="belt slipped"), 1)]
    view = folded(lines, ("Read", {"file_path": "run.log"}))
    assert lines[200] in view
    assert view.count("\n") < 20


@pytest.mark.parametrize(
    ("passed", "verdict"),
    [
        ("tests/test_shed.py::test_{} PASSED  [ 10%]", "320 passed, 1 error"),
        ("tests/test_{}.py ......      [ 40%]", "320 passed, 1 error"),
        ("test shed::{} ... ok", "test result: FAILED"),
        ("test_{0} (shed.Doors.test_{0}) ... ok", "FAILED (errors=1)"),
        ("=== RUN   Test{0}\n--- PASS: Test{0} (0.00s)", "FAIL"),
        ("    ✓ can {} in the shed (3 ms)", "Tests:       1 failed, 320 passed"),
        ("✔ can {} in the shed (0.4ms)", "# pass 320"),
        ("# Subtest: {0}\nok 1 - {0}\n  ---\n  duration_ms: 0.4\n  ...", "1..321"),
        ("[ RUN      ] Shed.{0}\n[       OK ] Shed.{0} (0 ms)", "1 FAILED TEST"),
    ],
)
def test_a_failed_run_never_reads_as_a_pass(passed, verdict):
    passes = "\n".join(map(passed.format, NAMES * 5)).split("\n")
    news = ["could not import the suite barn", "  no module hay"]
    view = folded([*passes, *news, *passes, verdict, "exit status 2"])
    assert "\n".join(news) in view
    assert view.endswith(f"{verdict}\nexit status 2")
    assert "omitted: passed>>" in view
    assert NAMES[9] not in view


@pytest.mark.parametrize(
    "form", ["✓ {}: {}", "  ✔ {} {}", "ok 7 - {} {}", "PASS {}: {}", "[  OK  ] {} {}", "syncing {} ({}) ... ok"]
)
def test_a_scripts_tick_is_not_a_passed_test(form, count):
    lines = [form.format(f"{NAMES[n % 32]}-db{n // 32}", "unchanged") for n in range(count)]
    lines[100] = form.format("ledger-prod", "wiped")
    view = seen("\n".join([*lines, f"{count} checks passed"]))
    assert lines[100] in view
    assert "omitted: passed" not in view


def test_a_slow_test_survives():
    lines = [f"--- PASS: Test{name} (0.01s)" for name in NAMES * 8]
    lines[99] = "--- PASS: TestThaw (7.20s)"
    assert lines[99] in folded(lines)


def test_a_go_tests_output_keeps_the_line_that_names_the_test():
    passes = [line for name in NAMES * 4 for line in (f"=== RUN   Test{name}", f"--- PASS: Test{name} (0.00s)")]
    assert "=== RUN   TestThaw\npanic: ice" in folded([*passes, "=== RUN   TestThaw", "panic: ice", *passes])


def test_each_failed_test_is_named(count):
    failed = [f"FAILED tests/test_shed.py::test_{name} - no such door" for name in NAMES]
    assert "\n".join(failed) in folded([*log(count), *failed, "exit 1"])


@pytest.mark.parametrize(
    "form",
    ["    total += price({});", "retry_after = {}", "- Never drop table {}", '  "limit": {},', "add(part, {})"],
)
def test_source_and_settings_amid_a_log_stay(form):
    authored = [form.format(number) for number in range(250)]
    assert "\n".join(authored) in folded([*log(), *authored, *log()])


def test_a_list_of_ids_is_the_answer_and_stays():
    text = "\n".join(f"{number * 7919**9 % 16**12:012x}" for number in range(600))
    assert seen(text) == text


@given(
    st.lists(
        st.tuples(st.integers(0, 239), st.text(st.characters(categories=["L", "N", "Z"]), max_size=30)), max_size=9
    )
)
def test_any_view_has_whole_lines_exact_counts_and_every_word(noise):
    lines = log(**{f"at{number}": f"note {line}" for number, line in noise})
    view = folded(lines)
    assert all(cuts.masked(line).replace(" ", "") in cuts.masked(view).replace(" ", "") for line in lines)


@pytest.mark.parametrize(
    "heading",
    ["Job {}:", "==> shard {} <==", "[worker {}]", " --- run {} ---", "08:00:00 INFO starting job {}", "\nEpoch {}/90"],
)
@pytest.mark.parametrize("steps", [0, 9])
def test_a_kept_line_keeps_its_heading(heading, steps, count):
    lines = []
    for job in range(count // (10 + steps) + 3):
        lines += heading.format(job).split("\n")
        lines += [f"step {name} took {job % 7}ms" for name in NAMES[:steps]]
        lines += [entry(n, "ERROR" if (job, n) == (7, 5) else "INFO") for n in range(10)]
    above = folded(lines).partition("ERROR")[0]
    assert re.findall(re.escape(heading.strip()).replace(r"\{\}", r"(\d+)"), above)[-1] == "7"


def test_a_kept_line_keeps_a_heading_that_recurs_and_the_one_above_that(count):
    lines = []
    for round_ in range(count // 18):
        lines.append(f"Round {round_}")
        for name in ("api", "db", "web"):
            lines += [f"== {name} ==", *(entry(n, took=9000 * ((round_, name, n) == (7, "db", 3))) for n in range(6))]
    above = folded(lines).partition("in 9000ms")[0]
    assert re.findall(r"Round \d+", above)[-1] == "Round 7"
    assert re.findall(r"== \w+ ==", above)[-1] == "== db =="


def test_rare_cause_at_the_end_of_a_trace_comes_with_the_first_line_of_its_record():
    lines = []
    for number in range(1000):
        lines.append(entry(number))
        if number % 10 == 0:
            lines += [entry(number, "ERROR"), *(f"\tat shop.Till.{name}(Till.java:7)" for name in NAMES[:12])]
            lines.append(f"Caused by: {'the disk is full' if number == 120 else 'peer hung up'}")
    view = folded(lines)
    assert entry(120, "ERROR") in view
    assert view.count("Till.open_kiln") < 12


def test_an_entry_of_several_lines_is_shown_whole_or_not_at_all():
    records = [f"{entry(n, took=9000 * (n == 77))}\n\tFROM bins\n\tWHERE shelf = {n * 37 % 101}" for n in range(200)]
    view = folded("\n".join(records).split("\n"))
    assert records[77] in view
    assert view.count("\n\tFROM") == view.count("\n\tWHERE") == view.count("2031-") < 20


def test_last_line_of_a_source_that_falls_silent_survives(count):
    lines = [f"{entry(n)} on scale-{n % 5}" for n in range(count) if n % 5 != 3 or n < 150]
    assert f"{entry(148)} on scale-3" in folded(lines)


def balances(count, hour=10, dress="{}"):
    lines = (
        f"{hour}:{n // 60:02}:{n % 60:02} INFO account {n} balance {100 + n * n * 37 % 797} checked"
        for n in range(count)
    )
    return "\n".join(map(dress.format, lines))


@pytest.mark.parametrize("hour", [10, 11], ids=["same times", "new times"])
@pytest.mark.parametrize("dress", ["{}", "\x1b[32m{}\x1b[0m"], ids=["plain", "coloured"])
def test_the_line_that_changed_since_the_run_before_stays(hour, dress, count):
    after = balances(count, hour, dress).replace("t 113 balance 729", "t 113 balance 283")
    assert "113 balance 283" not in seen(after)
    view = seen(after, earlier=balances(count, dress=dress))
    assert "113 balance 283" in view
    assert view.count("\n") < 25


def test_a_line_that_is_gone_since_the_run_before_leaves_its_successor():
    before = [f"INFO sent parcel {n * 37 % 1000} to the depot" for n in range(300)]
    assert before[151] in folded(before[:150] + before[151:], earlier="\n".join(before))


def test_wholly_new_output_of_the_same_command_is_cut_like_any_other():
    assert folded(log(), earlier=balances(240)) == folded(log())


def test_the_line_in_which_a_client_has_cut_the_output_stays():
    lines = [f"{entry(n)} note {NAMES[n % 31]}{NAMES[n % 29]} {NAMES[n % 23]} {NAMES[n % 19]}" for n in range(900)]
    lines[450] = f"{entry(450)} note open…4368 tokens truncated…kiln"
    assert lines[450] in folded(lines)
