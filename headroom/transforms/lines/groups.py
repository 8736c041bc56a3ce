"""Lines that share a path stand under a heading that names it once, and says how many lines it covers."""

import re

# src/beds/ (next 12 lines):
_HEADING = re.compile(r" \(next \d+ lines\):$", re.MULTILINE)
_HEADING_COST = 24  # characters, for about as many tokens as the heading adds


def has_headings(text: str) -> bool:
    """Such a text is left alone, since its own lines could not be told from ours."""
    return bool(_HEADING.search(text))


def grouped(path: str, whole: list[str], short: list[str]) -> list[str]:
    if len(path) * (len(whole) - 1) <= _HEADING_COST:
        return whole
    return [f"{path} (next {len(short)} lines):", *short]
