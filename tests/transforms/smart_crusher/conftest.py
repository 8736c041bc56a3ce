"""One set of records, and each format that can hold it."""

import csv
import datetime
import io
import json
import random

import pytest

WORDS = ["ash", "beech", "cedar", "elm", "fir", "hazel", "larch", "maple", "oak", "pine", "rowan", "yew"]


def separated(rows, separator=","):
    out = io.StringIO()
    writer = csv.DictWriter(out, rows[0], delimiter=separator, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


def padded(rows, between, edge=""):
    cells = [list(rows[0]), *([str(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    header, *body = (edge + between.join(map(str.ljust, row, widths)) + edge[::-1] for row in cells)
    rule = edge + between.join("-" * width for width in widths) + edge[::-1]
    return "\n".join([header, rule, *body, ""])


def yaml(rows):
    return "items:\n" + "".join("- " + "  ".join(f"{k}: {v}\n" for k, v in row.items()) for row in rows)


def xml(rows):
    items = "".join(f"  <item>{''.join(f'<{k}>{v}</{k}>' for k, v in row.items())}</item>\n" for row in rows)
    return f'<?xml version="1.0"?>\n<Bäume>\n{items}</Bäume>\n'


WRITERS = {
    "json": lambda rows: json.dumps({"page": {"data": rows}}, indent=2, ensure_ascii=False),
    "json lines": lambda rows: "".join(json.dumps(row) + "\n" for row in rows),
    "csv": separated,
    "semicolons": lambda rows: separated(rows, ";"),
    "tsv": lambda rows: separated(rows, "\t"),
    "sql": lambda rows: padded(rows, " | "),
    "markdown": lambda rows: padded(rows, " | ", "| "),
    "aligned": lambda rows: padded(rows, "  "),
    "yaml": yaml,
    "xml": xml,
}


@pytest.fixture(params=WRITERS)
def write(request):
    return WRITERS[request.param]


@pytest.fixture
def writers():
    return WRITERS


@pytest.fixture
def orders():
    rng = random.Random(7)
    return [
        {
            "id": 70_000 + n,
            "buyer": f"{rng.choice(WORDS)}.{rng.choice(WORDS)}@example.com",
            "country": (country := rng.choice(["Japan", "Peru", "Kenya"])),
            "currency": {"Japan": "JPY", "Peru": "PEN", "Kenya": "KES"}[country],
            "amount": round(rng.uniform(100, 900), 2),
            "state": rng.choice(["paid", "paid", "sent"]),
            "day": str(datetime.date(2025, 1, 1) + datetime.timedelta(n // 2)),
        }
        for n in range(400)
    ]
