"""Lines that only look like noise, progress, passed tests or search hits."""

import pytest

from tests.transforms.seen import NAMES, folded, seen


def stamped(line, count=400):
    return [f"10:{n // 60:02}:{n % 60:02} {line(n)}" for n in range(count)]


@pytest.mark.parametrize(
    "name",
    ["data/{}/index.json", "IMG_1{:03}.JPG", "part-{:05}.parquet", "backups/2031-{}", "libkiln 1.{}.2", "ip-10-0-0-{}"],
)
def test_names_that_differ_only_in_numbers_all_stay(name):
    text = "\n".join(f"item is ready {100 + n * 37 % 800:6} {name.format(n)}" for n in range(280))
    assert seen(text) == text


def test_rotated_logs_are_not_the_context_of_search_hits():
    text = "\n".join(f"app.log-2031-05-{day:02}.gz" for day in range(1, 31))
    assert seen(text, "ls /var/log/app") == text


@pytest.mark.parametrize(
    "row", ["{}/2024 checking account, closing balance", "item {}/40 total {}.50", "db{} is {}% full"]
)
def test_rows_of_a_small_result_stay_even_if_they_read_as_progress(row):
    rows = [row.format(n, n) for n in range(1, 41)]
    assert seen("\r".join(rows)).split("\n") == rows


def test_frames_that_were_drawn_over_are_counted_in_a_mark():
    text = "".join(f"\rloading {n}/600 items" for n in range(1, 601))
    assert seen(text) == "<<599 lines omitted: drawn over by the next>>\nloading 600/600 items"


@pytest.mark.parametrize("form", ["  ✓ {}: {}", "{} > {} PASSED"])
def test_a_scripts_lines_are_not_passed_tests_because_a_runner_follows(form):
    lines = [form.format(f"{name}-{site}", "unchanged") for name in NAMES for site in "abcdefghijkl"]
    lines[70] = form.format("ledger", "dropped, 48211 rows lost")
    assert lines[70] in seen("\n".join([*lines, "  cart", "    ✔ adds", "  1 passing (3ms)"]))


def test_tap_that_opens_with_its_plan_keeps_skipped_tests():
    lines = [f"ok {n} {NAMES[n % 32]} works{' # skip no database' * (n == 70)}" for n in range(1, 401)]
    assert lines[69] in folded(["1..400", *lines])


@pytest.mark.parametrize("form", ["job:{0}:exit:{1}", "request cache:{1}/{0}"])
def test_status_inside_a_word_is_counted(form):
    assert "200 ×343, 503 ×57" in folded(stamped(lambda n: form.format(n, 503 if n % 7 == 3 else 200)))


@pytest.mark.parametrize(("heading", "every"), [("Error report {}:", 1), ("Job {}:", 4)])
def test_heading_stays_though_it_alarms_or_most_sections_are_empty(heading, every):
    lines = []
    for job in range(80):
        served = stamped(lambda n: f"INFO request {n} served", 14 * (job % every == 0))
        lines += [heading.format(job), *served]
    lines.insert(lines.index(heading.format(16)) + 9, "10:00:07 ERROR pool exhausted")
    assert heading.format(16) in folded(lines).partition("pool")[0]


def test_rerun_keeps_a_changed_value_though_each_line_has_a_new_process_id():
    before = stamped(lambda n: f"app[4121]: account {n} balance {100 + n * 37 % 800} checked")
    after = [line.replace("4121", "4188").replace("213 balance 781", "213 balance 718") for line in before]
    assert after[213] in folded(after, earlier="\n".join(before) + "\n")


def test_rerun_keeps_a_timing_that_leapt_though_all_timings_are_new():
    before = [f"--- PASS: TestKiln{n} (0.0{10 + n % 7}s)" for n in range(400)]
    after = [f"--- PASS: TestKiln{n} (0.{'940' if n == 170 else f'0{20 + n % 9}'}s)" for n in range(400)]
    assert after[170] in folded(after, earlier="\n".join(before))


def test_message_does_not_move_away_from_its_heading():
    text = "".join(f"== {name} ==\nsrc/{name}.c:3:5: error: implicit declaration of function oil\n" for name in NAMES)
    assert seen(text, "make all") == text


def test_log_that_names_its_source_lines_keeps_its_order():
    text = "".join(
        f"main.go:{10 + n % 4}: the line was closed\nmain.go:77: {name} it\n" for n, name in enumerate(NAMES)
    )
    assert seen(text) == text


def test_file_under_two_spellings_has_one_heading_only_where_its_numbers_go_on():
    def hits(step):
        paths = ["src/kiln.py", "/home/ann/orchard/src/kiln.py"] * 8
        return "\n".join(f"{path}:{10 + n * step}:    {NAMES[n]}()" for n, path in enumerate(paths))

    lines = [f"{10 + n}:    {name}()" for n, name in enumerate(NAMES[:16])]
    assert seen(hits(1), "rg -n kiln").split("\n") == ["/home/ann/orchard/src/kiln.py:", *lines]
    assert seen(hits(2), "rg -n kiln") == hits(2)
