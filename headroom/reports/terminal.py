"""Reports as text. Names come from clients and models, so none is read as markup or reaches the terminal raw."""

import io
import sys

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as Grid

from headroom.printable import one_line
from headroom.reports import tables, words
from headroom.reports.advice import advice
from headroom.reports.report import Report
from headroom.reports.savings import verdict
from headroom.reports.tables import Table

_PIPED_WIDTH = 120
_FOLDS = 5
_RESULTS = 3
_ROWS = 100


class Terminal:
    def __init__(self) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):  # an ASCII locale lacks characters that names have
            sys.stdout.reconfigure(errors="replace")
        self._console = Console(markup=False, emoji=False, highlight=False)
        if not self._console.is_terminal:
            self._console.width = _PIPED_WIDTH

    def say(self, text: str = "", style: str = "") -> None:
        self._console.print(one_line(text), style=style, soft_wrap=True)

    def table(self, table: Table) -> None:
        if not table.rows:
            return
        self.say()
        self.say(table.title, "bold")
        name, *figures = table.columns
        columns = [Column(name, overflow="fold"), *(Column(each, justify="right", no_wrap=True) for each in figures)]
        grid = Grid(*columns, box=box.SIMPLE_HEAD, show_edge=False, header_style="dim")
        for row in table.rows:
            grid.add_row(*map(one_line, row), style="dim" if row[0].startswith(" ") else "")
        if table.total:
            grid.add_row(*table.total, style="bold")
        self._console.print(grid)
        if table.note:
            self.say(table.note, "dim")

    def report(self, report: Report, by: str | None) -> None:
        savings = report.savings
        if not savings.total.requests:
            self.say(f"{tables.NO_TRAFFIC} {report.scope or 'yet'}.")
            for name, effect in tables.FIRST_STEPS.items():
                self.say(f"  `{name}` {effect}")
            return
        scope = f"{report.scope[:1].upper()}{report.scope[1:]}, " if report.scope else ""
        self.say(f"{scope}Headroom {verdict(savings)}.", "bold")
        self.say("   ".join(f"{name}: {figure}" for name, figure in tables.figures(savings).items()))
        for table in (*report.leading, tables.paid_for(savings)):
            self.table(table)
        if not savings.did_nothing:
            self.table(tables.levers(savings))
        title = "Folds"
        if len(savings.folds) > _FOLDS:
            title = f"The latest of {len(savings.folds):,} folds (--json and --html list them all)"
        self.table(tables.folds(savings.folds[:_FOLDS], title))
        self.table(tables.largest(savings.largest[:_RESULTS]))
        for table in tables.troubles(savings):
            self.table(table)
        if by:
            self.table(tables.breakdown(savings, by, None if by == "day" else _ROWS))
        self._advise(report)
        self.say()
        for note in (*report.remarks, *tables.notes(savings)):
            self.say(note, "dim")
        if report.next_step:
            self.say()
            self.say(report.next_step, "bold")

    def _advise(self, report: Report) -> None:
        for number, each in enumerate(advice(report.savings), 1):
            if number == 1:
                self.say()
                self.say("What would have lowered this bill", "bold")
            self.say(f" {number}. About {words.money(each.dollars)}: {each.why}")
            self.say(f"    {each.setting}   {each.where}")
