"""Tool output to converse about."""

import random
import uuid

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
