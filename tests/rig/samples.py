"""Tool output to converse about."""

import random
import struct
import uuid
import zlib

from tests.rig.formats.base import Image

RARE_LINE = "pallet 77 weighs more than its manifest allows"


def job_log(lines=300, seed=None):
    """A repetitive log with one rare line in its middle. Without a seed, no two are alike."""
    pick = random.Random(uuid.uuid4().int if seed is None else seed)
    rows = [
        f"2026-03-04 10:{number // 60 % 60:02}:{number % 60:02} INFO worker-{pick.randrange(4)} "
        f"finished job {pick.randrange(10**6, 10**7)} in {pick.randrange(10, 99)} ms"
        for number in range(lines)
    ]
    rows[lines // 2] = RARE_LINE
    return "\n".join(rows) + "\n"


def source_file(functions=40):
    """Python code in which no line repeats."""
    names = [f"step_{uuid.uuid4().hex[:8]}" for _ in range(functions)]
    return "".join(
        f"def {name}(load):\n\treturn weigh(load, {name!r}) + {len(name) * n}\n\n" for n, name in enumerate(names)
    )


def screenshot(side=64):
    """A square PNG of grey noise, of about `side` squared bytes. Chat Completions takes no image in a result."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = b"".join(b"\0" + random.randbytes(side) for _ in range(side))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    return Image(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b""))
