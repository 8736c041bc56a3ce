"""What `headroom savings` and `headroom replay` share."""

import contextlib
import re
import time
from collections.abc import Callable
from datetime import date, datetime
from pathlib import Path

import click

_AGO = re.compile(r"(\d{1,6}(?:\.\d+)?) ?([smhdw])")
_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 7 * 86_400}


def _moment(_context: click.Context, _parameter: click.Parameter, given: str | None) -> float:
    if given is None:
        return 0.0
    text = given.strip()
    if ago := _AGO.fullmatch(text.lower()):
        return max(0.0, time.time() - float(ago[1]) * _SECONDS[ago[2]])
    with contextlib.suppress(ValueError, OverflowError):
        return max(0.0, datetime.fromisoformat(date.today().isoformat() if text == "today" else text).timestamp())
    raise click.BadParameter(f"{given!r} is not a time. Try 30m, 12h, 7d, 2w, today, or a date such as 2026-12-31.")


def options[F: Callable[..., None]](command: F) -> F:
    page = click.Path(dir_okay=False, path_type=Path)
    command = click.option("--html", type=page, help="Write the report as one web page.")(command)
    command = click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")(command)
    help_ = "Leave out what came before: 12h, 7d, today, 2026-12-31."
    return click.option("--since", metavar="WHEN", callback=_moment, help=help_)(command)


def period(since: float) -> str:
    return time.strftime("since %Y-%m-%d %H:%M", time.localtime(since)) if since else ""


def save(path: Path, content: str) -> None:
    from headroom.reports import page

    try:
        page.write(path, content)
    except OSError as error:
        raise click.ClickException(f"{path} cannot be written: {error.strerror}.") from None
    click.echo(f"Wrote {path}. Only you can read it, since it quotes tool output.", err=True)
