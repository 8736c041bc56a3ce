"""`headroom savings`: the bill, and what Headroom did to it."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING

import click

from headroom.cache.journal import Shortened
from headroom.cache.tables import StoreError
from headroom.config import HeadroomConfig, user_file
from headroom.reports import reporting, savings
from headroom.reports.report import Report

if TYPE_CHECKING:
    from headroom.ccr.comparison import Archive, Comparison


@click.command("savings")
@reporting.options
def command(by: str | None, since: float, as_json: bool, html: Path | None) -> None:
    """Explain the bill, and report what was saved.

    The saving is net of what Headroom itself cost, and can be negative.
    """
    archive = functools.cache(_archive)

    def find(result: Shortened) -> "Comparison | None":
        try:
            return archive().comparison(result)
        except StoreError as error:
            click.echo(f"The page lacks the texts of {result.hash}: {error}", err=True)
            return None

    figures = savings.of_journal(since)
    reporting.show(Report(figures, find, reporting.period(since), next_step=_next_step(figures)), by, as_json, html)


def _next_step(figures: savings.Savings) -> str:
    """The report names a variable for subscription logins, which a running service would not see."""
    if not figures.barred:
        return ""
    from headroom.launch import setup

    if not setup.file().exists():
        return ""
    return (
        "The service does not see your shell's variables. For subscription logins, "
        f"it needs `subscriptions: true` in {user_file()}, if your vendor's terms allow that."
    )


def _archive() -> "Archive":
    from headroom.ccr.comparison import Archive  # it loads the whole pipeline, which only the page needs

    return Archive(HeadroomConfig.load())
