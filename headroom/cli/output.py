"""Printing text that came from a tool."""

import re
import sys

_CONTROL = re.compile(r"\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    """Control characters spelled out, so that a terminal shows them and does not obey them."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def write_text(text: str) -> None:
    """Byte for byte into a file or a pipe, and harmless on a terminal."""
    try:
        data = (harmless(text) if sys.stdout.isatty() else text).encode(errors="surrogateescape")
    except UnicodeEncodeError:  # half of a pair, from a client that cut a string
        data = text.encode(errors="backslashreplace")
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
