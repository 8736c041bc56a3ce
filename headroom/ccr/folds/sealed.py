"""Hidden turns as the ledger holds them.

An answer from a folded result may quote what no view would have stored, such as a small .env, and so may what the model
says next. Those turns are sealed with a key that only the original gives, and its images are left out. The client's
request brings both back.
"""

from collections.abc import Mapping, Sequence

from headroom import jsontext
from headroom.ccr.folds.records import Original
from headroom.ccr.restore import parts_of
from headroom.ccr.rounds import Turn
from headroom.jsontext import Json
from headroom.providers.base import Wire


def entries_of(turns: Sequence[Turn], folded: Mapping[str, Original]) -> list[Json]:
    """One for each turn of a reply."""
    entries = []
    under = ""
    for turn in turns:
        under = under or next((answer.hash for answer in turn.answers.values() if answer.hash in folded), "")
        entries.append(_sealed(turn, folded[under]) if under else turn.entry())
    return entries


def _sealed(turn: Turn, key: Original) -> Json:
    with_media = {position: answer for position, answer in turn.answers.items() if answer.media}
    entry = Turn(turn.items, {n: result for n, result in turn.results.items() if n not in with_media}).entry()
    entry["with_media"] = [[position, answer.hash, answer.text] for position, answer in with_media.items()]
    return {"under": key.hash, "sealed": key.seal(jsontext.dumps(entry))}


def turn_of(entry: Json, wire: Wire, folded: Mapping[str, Original]) -> Turn | None:
    """None if the client has dropped the original. It has then edited the history before this turn anyway."""
    if "sealed" not in entry:
        return Turn.of(entry)
    if entry["under"] not in folded:
        return None
    entry = jsontext.loads(folded[entry["under"]].unseal(entry["sealed"]))
    turn = Turn.of(entry)
    calls = [part for part in parts_of(wire, turn) if part.kind == "call"]
    for position, hash_, text in entry["with_media"]:
        media = folded[hash_].media if hash_ in folded else ()
        turn.results[position] = wire.result(calls[position], text, False, media)
    return Turn(turn.items, dict(sorted(turn.results.items())))
