"""How reports spell their figures."""

NO_FIGURE = "n/a"


def number(value: float) -> str:
    return f"{round(value):,}"


def money(dollars: float | None) -> str:
    if dollars is None:
        return NO_FIGURE
    size = round(abs(dollars), 4)
    return f"{'-' * (dollars < 0 < size)}${size:,.{4 if 0 < size < 0.1 else 2}f}"


def percent(share: float | None) -> str:
    return NO_FIGURE if share is None else f"{share:.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
