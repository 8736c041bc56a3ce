"""The one place that spells Headroom's marks. Each is <<...>> on one line, with no quote or backslash inside."""

import hashlib
import re

HASH = re.compile(r"[0-9a-f]{16}")
MARKER = re.compile(r"<<ccr:([0-9a-f]{16})>>")
MARK = re.compile(r"<<[^<>\n]{2,600}>>")

_UNSAFE = re.compile(r'["\\<>\x00-\x1f]+')


def hash_of(original: str) -> str:
    return hashlib.sha256(original.encode(errors="surrogatepass")).hexdigest()[:16]


def marker(hash_: str) -> str:
    return f"<<ccr:{hash_}>>"


def note(text: str) -> str:
    return f"<<{_UNSAFE.sub(' ', text).strip()[:600]}>>"


def gap(count: int, unit: str = "line", detail: str = "") -> str:
    """Stands where `count` whole lines, rows or items were left out."""
    return note(f"{count} {unit}{'' if count == 1 else 's'} omitted{f': {detail}' if detail else ''}")


def line_number(number: int) -> str:
    """Stands above the line that has this number."""
    return f"<<L{number}>>"


def marked(view: str, hash_: str, omits: bool) -> str:
    """A view with its marker, and the notice that the text itself is intact."""
    notice = note("only this view is shortened; headroom_retrieve has the rest") if omits else ""
    if "<<ccr:" in view:  # the first marker in a result is its own
        return f"{notice}{marker(hash_)}\n{view}"
    return f"{view}{'' if view.endswith('\n') else '\n'}{notice}{marker(hash_)}"
