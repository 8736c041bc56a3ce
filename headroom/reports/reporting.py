"""What `headroom savings` and `headroom replay` share."""

import contextlib
import itertools
import json
import re
import time
from collections.abc import Callable
from datetime import date, datetime, timedelta
from pathlib import Path

import click

from headroom.reports import data
from headroom.reports.report import Report
from headroom.reports.savings import BY_REQUEST, BY_RESULT

# 12h
# 2 weeks ago
_AGO = re.compile(r"(\d{1,6}(?:\.\d+)?) ?(s|m|h|d|w|(?:sec|second|min|minute|hour|day|week)s?)(?: ago)?")
_DAYS_AGO = {"today": 0, "yesterday": 1}
_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 7 * 86_400}


def _moment(_context: click.Context, _parameter: click.Parameter, given: str | None) -> float:
    if given is None:
        return 0.0
    text = given.strip().lower()
    if text in _DAYS_AGO:
        text = str(date.today() - timedelta(_DAYS_AGO[text]))
    if ago := _AGO.fullmatch(text):
        return max(0.0, time.time() - float(ago[1]) * _SECONDS[ago[2][0]])
    with contextlib.suppress(ValueError, OverflowError):
        return max(0.0, datetime.fromisoformat(text.upper()).timestamp())
    examples = "30m, 12h, 7d, 2w, today, yesterday, or a date such as 2026-12-31"
    raise click.BadParameter(f"{given!r} is not a time. Try {examples}.")


def options[F: Callable[..., None]](command: F) -> F:
    page = click.Path(dir_okay=False, path_type=Path)
    command = click.option("--html", type=page, help="Write the report as one web page.")(command)
    command = click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")(command)
    help_ = "Leave out what came before: 12h, 7d, today, yesterday, 2026-12-31."
    command = click.option("--since", metavar="WHEN", callback=_moment, help=help_)(command)
    by = click.Choice([*BY_REQUEST, *BY_RESULT], case_sensitive=False)
    return click.option("--by", type=by, help="Break the figures down.")(command)


def period(since: float) -> str:
    return time.strftime("since %Y-%m-%d %H:%M", time.localtime(since)) if since else ""


def show(report: Report, by: str | None, as_json: bool, html: Path | None) -> None:
    """In the forms that `options` asked for. Each form loads its own libraries, which take a while."""
    if html:
        from headroom.reports import page

        try:
            page.write(html, page.render(report))
        except OSError as error:
            raise click.ClickException(f"{html} cannot be written: {error.strerror}.") from None
        click.echo(f"Wrote {html}. Only you can read it, since it quotes tool output.", err=True)
    if as_json:
        pieces = json.JSONEncoder(indent=2).iterencode(data.as_json(report.savings, by) | report.data)
        for batch in itertools.batched(pieces, 10_000):  # a long report has millions, which would fill the memory
            click.echo("".join(batch), nl=False)
        click.echo()
    elif by or not html:
        from headroom.reports.terminal import Terminal

        Terminal().report(report, by)
