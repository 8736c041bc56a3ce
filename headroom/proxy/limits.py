"""Past these limits a result goes whole at once."""

LONGEST_RESULT = 20 * 2**20  # characters
LONGEST_LINE = 5 * 2**20  # JSON often comes on one line
DEEPEST_NESTING = 200

_NESTING_SAMPLE = 20_000


def exceeded(text: str) -> str:
    """The limit that a text is past, or an empty string."""
    if len(text) > LONGEST_RESULT:
        return f"it is longer than {LONGEST_RESULT:,} characters"
    start = 0
    while start + LONGEST_LINE < len(text):
        start = text.rfind("\n", start, start + LONGEST_LINE + 1) + 1
        if not start:
            return f"it has a line longer than {LONGEST_LINE:,} characters"
    # Nesting that starts later is met by the parsers, which then leave the text whole.
    opening = text[:_NESTING_SAMPLE].lstrip().partition("]")[0].partition("}")[0]
    if opening.startswith(("[", "{")) and opening.count("[") + opening.count("{") > DEEPEST_NESTING:
        return f"it is nested more than {DEEPEST_NESTING} deep"
    return ""
