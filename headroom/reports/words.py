"""How reports spell their figures."""

NO_FIGURE = "n/a"


def number(value: float) -> str:
    return f"{round(value):,}"


def short_number(value: float) -> str:
    """For narrow columns: 950, 12.4k, 3.1M."""
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size * 0.99995:
            return f"{value / size:,.1f}{letter}"
    return number(value)


def money(dollars: float | None) -> str:
    if dollars is None:
        return NO_FIGURE
    size = round(abs(dollars), 4)
    sign = "-" if dollars < 0 < size else ""
    return f"{sign}${size:,.{4 if 0 < size < 0.01 else 2}f}"


def percent(share: float | None) -> str:
    return NO_FIGURE if share is None else f"{share:z.1%}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: list[str], last: str) -> str:
    """Such as "a, b or c"."""
    *others, final = names
    return f"{', '.join(others)} {last} {final}" if others else final
