"""`headroom savings`: what the journal says was saved."""

import json
from pathlib import Path

import click

from headroom.cache import journal
from headroom.cache.tables import StoreError
from headroom.ccr.comparison import Archive, Comparison
from headroom.config import HeadroomConfig
from headroom.reports import page, reporting, tables
from headroom.reports.savings import BY_REQUEST, BY_RESULT, Savings, verdict
from headroom.reports.terminal import Terminal


@click.command("savings")
@click.option("--by", type=click.Choice([*BY_REQUEST, *BY_RESULT]), help="Break the saving down.")
@reporting.options
def command(by: str | None, since: float, as_json: bool, html: Path | None) -> None:
    """Report what was saved, in tokens and money.

    The figure is net of what Headroom itself cost, and can be negative.
    """
    if by and html and not as_json:
        raise click.UsageError("--by does not apply to --html, whose page has its own breakdowns.")
    savings, period = Savings(journal.read(since)), reporting.period(since)
    if html:
        archive = Archive(HeadroomConfig.load())
        reporting.save(html, page.render(savings, lambda result: _find(archive, result), period))
    if as_json:
        click.echo(json.dumps(tables.as_json(savings, by), indent=2))
    elif not html:
        _print(savings, by, period)


def _find(archive: Archive, result: journal.Shortened) -> Comparison | None:
    try:
        return archive.comparison(result)
    except StoreError as error:
        click.echo(f"The page lacks the texts of {result.hash}: {error}", err=True)
        return None


def _print(savings: Savings, by: str | None, period: str) -> None:
    out = Terminal()
    if not savings.total.requests:
        out.say(f"{tables.NO_TRAFFIC} {period or 'yet'}.")
        for name, effect in tables.FIRST_STEPS.items():
            out.say(f"  `{name}` {effect}")
        return
    out.say(f"Headroom {verdict(savings)} {period}".rstrip() + ".", "bold")
    out.say("   ".join(f"{name}: {figure}" for name, figure in tables.figures(savings).items()))
    for table in [
        tables.accounts(savings),
        *([tables.breakdown(savings, by)] if by else []),
        *tables.troubles(savings),
    ]:
        out.table(table)
    out.say()
    for note in tables.notes(savings):
        out.say(note, "dim")
