"""How figures are printed."""

from rich import box
from rich.console import Console
from rich.table import Column, Table

console = Console(width=None if Console().is_terminal else 150, highlight=False)


def show(title, columns, rows, caption=None):
    first, *others = columns
    headings = [Column(first, no_wrap=True), *(Column(name, justify="right") for name in others)]
    table = Table(*headings, title=title, caption=caption, box=box.SIMPLE_HEAD, title_style="bold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, str) else figure(cell) for cell in row))
    console.print(table)


def figure(value):
    return f"{value:,.0f}" if value >= 100 or isinstance(value, int) else f"{value:.{1 if value >= 1 else 2}f}"


def against(value, limit):
    """The figure, flagged if it is above its limit."""
    return f"[bold red]{figure(value)} ![/]" if value > limit else figure(value)


def amount(size):
    return f"{size / 1e6:g} MB" if size >= 1e6 else f"{size / 1e3:g} KB"
