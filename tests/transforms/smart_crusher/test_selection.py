"""What stays visible. Where a test takes `write`, it holds for every format."""

import json
import re

import pytest

from headroom.transforms import cuts
from headroom.transforms.base import Context
from headroom.transforms.smart_crusher import SmartCrusher
from tests.transforms.seen import NAMES, seen


def crush(text, **context):
    view = cuts.apply(SmartCrusher(), text, Context(**context))
    assert view.omits
    return view.text


def ids(view):
    return {int(found) for found in re.findall(r"\b70\d{3}\b", re.sub(r"<<.*?>>", "", view))}


def test_each_gap_stands_where_its_rows_were_with_their_exact_count(orders, write):
    expected = 70_000
    for omitted, shown in re.findall(r"<<(\d+) \w+ omitted.*?>>|<<.*?>>|\b(70\d{3})\b", crush(write(orders))):
        if shown:
            assert int(shown) == expected
        expected += int(omitted or bool(shown))
    assert expected == 70_400


def test_summary_counts_and_ranges_cover_all_rows(orders, write):
    view = crush(write(orders))
    amounts = [order["amount"] for order in orders]
    assert f"{len(ids(view))} of 400" in view
    assert f"sent ×{sum(order['state'] == 'sent' for order in orders)}" in view
    assert f"amount: {min(amounts)} to {max(amounts)}" in view
    assert "day: 2025-01-01 to 2025-07-19" in view
    assert len(ids(view)) < 40


def test_rare_rows_survive_without_an_error_word(orders, write):
    orders[40]["state"] = "mislaid"
    orders[70]["amount"] = 0.03
    orders[100]["buyer"] = ""
    orders[130]["buyer"] = "oak.example.com"
    orders[160] |= {"country": "Japan", "currency": "KES"}
    orders[191] = orders[190] | {"id": 70_191}
    orders[220]["day"] = "2052-04-21"
    del orders[250]
    assert ids(crush(write(orders))) >= {70_000 + n for n in (40, 70, 100, 130, 160, 190, 191, 220, 249, 251)}


def test_both_rows_of_a_repeated_id_are_shown(orders, write):
    orders[200]["id"] = 70_050
    view = crush(write(orders))
    assert str(orders[50]["amount"]) in view
    assert str(orders[200]["amount"]) in view


@pytest.mark.parametrize(
    "vary",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: f"Orders of the spring\n\n{text}\nDone in 0.4 s\n",
    ],
    ids=["crlf", "bom", "title and footer"],
)
def test_ordinary_variation_shows_the_same_rows(orders, write, vary):
    assert ids(crush(vary(write(orders)))) == ids(crush(write(orders)))


def test_output_that_the_client_cut_keeps_the_notice_and_its_rare_row(orders, write):
    orders[90]["state"] = "mislaid"
    text = write(orders)
    view = crush(text[: len(text) * 19 // 20] + "\n\n... [output truncated] ...")
    assert 70_090 in ids(view)
    assert view.endswith("... [output truncated] ...")


@pytest.mark.parametrize(
    ("request_text", "wanted"),
    [
        ("Was ist mit Bestellung #70123?", lambda rows: [rows[123]]),
        ("What came in on 2025-03-14?", lambda rows: [row for row in rows if row["day"] == "2025-03-14"]),
        ("The ten biggest amounts?", lambda rows: sorted(rows, key=lambda row: row["amount"])[-10:]),
        (
            "The largest Japanese order?",
            lambda rows: [max((row for row in rows if row["country"] == "Japan"), key=lambda row: row["amount"])],
        ),
    ],
)
def test_rows_that_the_request_asks_for_are_shown(orders, request_text, wanted):
    assert ids(crush(json.dumps(orders), request=request_text)) >= {row["id"] for row in wanted(orders)}


def test_row_named_in_a_language_without_spaces_is_shown(orders):
    for n, order in enumerate(orders):
        order["buyer"] = chr(0x4E00 + n) + chr(0x5E00 + n)
    assert 70_150 in ids(crush(json.dumps(orders), request=f"请查看{orders[150]['buyer']}的订单"))


def test_row_named_in_the_call_is_shown(orders):
    assert 70_144 in ids(crush(json.dumps(orders), tool_input={"around": 70_144}))


def test_field_that_retrievals_asked_for_gets_more_rows(orders):
    view = crush(json.dumps(orders), keep_fields=frozenset({"amount"}))
    assert ids(view) >= {row["id"] for row in sorted(orders, key=lambda row: row["amount"])[-10:]}


def test_no_sum_or_mean_is_stated(orders, write):
    assert not re.search(r"\b(sum|mean) \d", crush(write(orders), request="What is the total amount, and its mean?"))


@pytest.mark.parametrize("negative", ["(950.00)", "−950.00", "n.a."])
def test_value_that_is_no_plain_number_is_shown_and_no_range_is_stated(orders, writers, negative):
    orders[99]["amount"] = negative
    view = crush(writers["csv"](orders))
    assert negative in view
    assert "amount: " not in view


def test_value_that_is_odd_only_for_its_category_is_shown(orders):
    for order in orders:
        order["amount"] = round(order["amount"] / 100 + {"Japan": 900, "Peru": 10, "Kenya": 400}[order["country"]], 2)
    odd = next(order for order in orders[100:] if order["country"] == "Peru")
    odd["amount"] = 405.55
    assert odd["id"] in ids(crush(json.dumps(orders)))


def test_all_of_a_few_zeros_are_shown(orders):
    for order in orders[20::30]:
        order["amount"] = 0
    assert ids(crush(json.dumps(orders))) >= {order["id"] for order in orders[20::30]}


def test_rare_value_in_a_nested_list_keeps_its_record(orders):
    for n, order in enumerate(orders):
        order["events"] = [{"kind": "scan"}] * (n % 4) + [{"kind": "dropped"}] * (n == 133)
    assert 70_133 in ids(crush(json.dumps(orders)))


def test_large_records_that_are_all_odd_somewhere_are_still_cut(orders):
    for n, order in enumerate(orders[:60]):
        order |= {"text": "word " * 1000 + str(n)} | {f"flag {k}": k == n for k in range(60)}
    assert len(ids(crush(json.dumps(orders[:60])))) <= 40


def test_map_keyed_by_id_is_a_collection(orders):
    orders[77]["state"] = "mislaid"
    assert ids(crush(json.dumps({str(order.pop("id")): order for order in orders}), request="70200")) >= {
        70_077,
        70_200,
    }


def test_parallel_lists_keep_the_same_positions(orders):
    orders[111]["amount"] = 5000
    view = crush(json.dumps({key: [order[key] for order in orders] for key in ("id", "amount")}))
    first, second = (re.findall(r"<<\d+ items? omitted>>", half) for half in view.split('"amount"'))
    assert first == second
    assert 70_111 in ids(view)


def test_gaps_in_a_readable_list_name_the_rows_that_they_hide(orders):
    issues = [{"title": f"Ask {order['buyer']} on {order['day']}", "body": str(order) * 3} for order in orders[:60]]
    view = crush(json.dumps(issues))
    assert all(issue["title"] in view for issue in issues)


@pytest.mark.parametrize(
    ("spell", "largest"),
    [
        (lambda n: f"{n // 10}.{n}", "500"),
        (lambda n: f"{n // 300}.{n % 12}", "7.0"),
        (lambda n: f"${n}.50", "$1,204.50"),
        (lambda n: f"{n}", "1.204"),
        (lambda n: f"{n}MB", "1204MB"),
    ],
)
def test_no_range_is_guessed_and_the_odd_row_is_shown(orders, writers, spell, largest):
    for order in orders:
        order["amount"] = spell(int(order["amount"]))
    orders[99]["amount"] = largest
    view = crush(writers["semicolons"](orders))
    assert "amount: " not in view
    assert 70_099 in ids(view)


def test_rare_pair_inside_a_nested_list_stays():
    def rules(n):
        return [{"port": 22, "open_to": "all" if n == 57 else "office"}, {"port": 443, "open_to": "all"}]

    assert 70_057 in ids(crush(json.dumps([{"id": 70_000 + n, "rules": rules(n)} for n in range(150)])))


def test_single_digit_in_the_request_picks_its_row(write):
    towns = ["Köln", "Graz", "Bern", "Linz", "Kiel", "Jena"]
    rows = [{"id": 70_000 + n, "town": towns[n // 50], "week": n % 50 + 1, "kg": n % 7 + 0.5} for n in range(300)]
    assert 70_056 in ids(crush(write(rows), request="Wie war Graz in Woche 7?"))


def test_rates_with_a_unit_are_measures():
    lines = [f"Bench\t{900 + n}\t{99_000 if n == 44 else 100 + n * 7 % 90} ns/op" for n in range(220)]
    assert "99000 ns/op" in crush("\n".join(["name\truns\tspeed", *lines]))


def test_numbers_that_outgrow_their_column_are_still_rows():
    lines = [f"{'www' if n % 2 else 'root':8} {100 + n * 7:7} {n * 3 % 20 / 10:4} /bin/job {n}" for n in range(200)]
    assert "of 200 rows shown" in crush("\n".join(["USER         PID %CPU COMMAND", *lines]))


def test_records_with_a_field_to_a_line_are_no_table():
    text = "".join(
        f"-[ RECORD {n} ]---\npid   | {n}\nuser  | ann\nstate | idle\nage   | 5\nquery | none\n" for n in range(90)
    )
    assert SmartCrusher().compress(text, Context()) is None


def comments(count):
    verbs = ["Please rename", "Could we simplify", "Add a test for", "Remove"]
    bodies = (f"{verbs[n % 4]} the {NAMES[n % 31]} {NAMES[n // 31 % 32]} before merging." for n in range(count))
    return [{"id": 70_000 + n, "user": NAMES[n % 7], "body": body} for n, body in enumerate(bodies)]


def test_records_that_each_say_something_are_sampled_only_from_a_large_result(write):
    rows = comments(100)
    view = seen(write(rows))
    assert all(row["body"] in view for row in rows)
    assert seen(write(comments(900))).startswith(cuts.SAMPLE)


def test_alike_records_go_from_a_middling_result_and_a_field_with_few_values_is_counted(write):
    rows = [{"id": 70_000 + n, "at": f"2031-05-06T08:00:{n % 60:02}Z", "code": int(n % 7 == 3)} for n in range(160)]
    view = seen(write(rows))
    assert not view.startswith(cuts.SAMPLE)
    assert "code: 0 ×137, 1 ×23" in view


def test_the_row_that_changed_since_the_run_before_stays(orders, write):
    before = write(orders)
    orders[123]["amount"] = 512.34
    assert 70_123 not in ids(seen(write(orders)))
    assert 70_123 in ids(seen(write(orders), earlier=before))
