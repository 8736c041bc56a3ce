"""Real code, prose and words, from the standard library of the Python that runs the benchmarks."""

import functools
import re
import sysconfig
from pathlib import Path
from pydoc_data.topics import topics

_LIBRARY = Path(sysconfig.get_path("stdlib"))
_PACKAGES = ("", "asyncio", "email", "http", "importlib", "logging", "multiprocessing", "unittest", "urllib")

PARAGRAPHS = [part for text in topics.values() for part in text.split("\n\n") if re.match(r"(?s)[A-Z].{120,}\.$", part)]
WORDS = sorted(set(re.findall(r"\b[a-z]{4,11}\b", " ".join(PARAGRAPHS))))


@functools.cache
def files():
    """(path, lines) of each module of some length."""
    paths = sorted(path for package in _PACKAGES for path in (_LIBRARY / package).glob("*.py"))
    named = [(f"lib/{path.relative_to(_LIBRARY)}", path.read_text("utf-8").splitlines()) for path in paths]
    return [(name, lines) for name, lines in named if len(lines) > 300]


@functools.cache
def definitions():
    """Whole top-level functions and classes, from which a valid file of any size can be put together."""
    parts = (part for _, lines in files() for part in re.split(r"\n\n+(?=def |class )", "\n".join(lines))[1:-1])
    return [part for part in parts if len(part) < 4000 and part.isascii() and part.count('"""') % 2 == 0]
