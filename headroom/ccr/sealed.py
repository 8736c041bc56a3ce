"""Hidden turns as the ledger holds them.

An answer from a folded result may quote what no view would have stored, such as a small .env. So its text is sealed
with a key that only the original gives, and its images are left out. The client's request brings both back.
"""

from collections.abc import Mapping

from headroom.ccr.folds import Original
from headroom.ccr.restore import parts_of
from headroom.ccr.rounds import Turn
from headroom.jsontext import Json
from headroom.providers.base import Wire

_GONE = "This answer is no longer in the conversation. Run the tool again if you need it."


def entry_of(turn: Turn, folded: Mapping[str, Original]) -> Json:
    sealed = {position: answer for position, answer in turn.answers.items() if answer.hash in folded}
    entry = Turn(turn.items, {n: result for n, result in turn.results.items() if n not in sealed}).entry()
    if sealed:
        entry["sealed"] = [[n, each.hash, folded[each.hash].seal(each.text), each.whole] for n, each in sealed.items()]
    return entry


def turn_of(entry: Json, wire: Wire, folded: Mapping[str, Original]) -> Turn:
    turn = Turn.of(entry)
    if "sealed" not in entry:
        return turn
    calls = [part for part in parts_of(wire, turn) if part.kind == "call"]
    results = dict(turn.results)
    for position, hash_, text, whole in entry["sealed"]:
        if original := folded.get(hash_):
            media = original.media if whole else ()
            results[position] = wire.result(calls[position], original.unseal(text), False, media)
        else:
            results[position] = wire.result(calls[position], _GONE, True)
    return Turn(turn.items, dict(sorted(results.items())))
