"""Printing text that came from a tool."""

import sys

from headroom.printable import printable


def write_text(text: str) -> None:
    """Byte for byte into a file or a pipe, and harmless on a terminal."""
    if sys.stdout.isatty():
        text = printable(text.replace("\r\n", "\n"))
    try:
        data = text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # half of a pair, from a client that cut a string
        data = text.encode(errors="backslashreplace")
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
