"""The made-up conversation of `headroom doctor --live`. It holds nothing of the user's."""

import random

from headroom.ccr.folds.choice import RECENT_REPLIES
from headroom.ccr.tool_injection import TOOL_NAME
from headroom.jsontext import Json
from headroom.usage import Usage

USUAL_USAGE = Usage(cache_write=32_000, cache_read=150_000, output=1_500)  # of all its requests together
PASSWORD = "quiet-heron-4172"

OPENING = "Is 221 a prime? Think it over, then answer in one word."
RUN_JOBS = (
    f"Call run_jobs once. Its log will be shortened, so then call {TOOL_NAME} for lines 200-201 of it. "
    "Before each step, think about whether 200 factorial has more than 300 digits. End with the job in line 200."
)
GO_ON = "Thank you. Answer with one word."
RECALL = f"Which password stands in the first line of note 1? If you cannot see it, fetch that line with {TOOL_NAME}."

TOOLS: list[Json] = [
    {"name": "run_jobs", "description": "Runs the jobs, and gives their log.", "input_schema": {"type": "object"}},
    {"name": "open_note", "description": "Gives the text of a note.", "input_schema": {"type": "object"}},
]
# Longer than the shortest prefix that any model caches.
RULES = "This is a test of a proxy. Be brief.\n" + "".join(
    f"Rule {number}: keep shelf {number} of the store tidy.\n" for number in range(350)
)
JOB_LOG = "\n".join(
    f"10:{number // 60:02}:{number % 60:02} INFO worker-{number % 4} finished job {7000 + number} in {number % 9} ms"
    for number in range(400)
)

_LONG_NOTES = 12  # together worth a fold, and each too short to be cut
_WORDS = (
    "the a one old new red green small large north south barn cart field gate horse lamp mill river road stone tree "
    "wall well stands lies waits turns near under over behind beside and then"
)


def earlier_work() -> list[Json]:
    """A finished turn whose first results are old enough, and large enough, to be folded."""
    notes = [_note(number) for number in range(_LONG_NOTES)]
    notes[0] = f"The password is {PASSWORD}.\n{notes[0]}"
    notes += ["This note is empty."] * RECENT_REPLIES
    history: list[Json] = [{"role": "user", "content": "Open all the notes."}]
    for number, note in enumerate(notes, 1):
        call_id = f"toolu_01{random.randbytes(11).hex()}"
        call = {"type": "tool_use", "id": call_id, "name": "open_note", "input": {"number": number}}
        history.append({"role": "assistant", "content": [call]})
        history.append({"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": note}]})
    history.append({"role": "assistant", "content": "I have opened them all."})
    return history


def _note(seed: int) -> str:
    pick = random.Random(seed)
    return " ".join(pick.choices(_WORDS.split(), k=1_200))  # one line, which no view would shorten
