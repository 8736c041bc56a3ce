"""Reports as text. Names come from clients and models, so none is read as markup or reaches the terminal raw."""

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as Grid

from headroom.printable import one_line
from headroom.reports.tables import Table

_PIPED_WIDTH = 120


class Terminal:
    def __init__(self) -> None:
        self._console = Console(markup=False, emoji=False, highlight=False)
        if not self._console.is_terminal:
            self._console.width = _PIPED_WIDTH

    def say(self, text: str = "", style: str = "") -> None:
        self._console.print(one_line(text), style=style, soft_wrap=True)

    def table(self, table: Table) -> None:
        self.say()
        if not table.rows:
            self.say(f"{table.title}: none")
            return
        self.say(table.title, "bold")
        name, *figures = table.columns
        columns = [Column(name, overflow="fold"), *(Column(each, justify="right", no_wrap=True) for each in figures)]
        grid = Grid(*columns, box=box.SIMPLE_HEAD, show_edge=False, header_style="dim")
        for row in table.rows:
            grid.add_row(*map(one_line, row))
        if table.total:
            grid.add_row(*table.total, style="bold")
        self._console.print(grid)
