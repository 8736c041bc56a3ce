"""The names by which a reference sends the model to an earlier call: its file, its command or its marker."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from headroom.proxy.references.sources import Source
from headroom.text import clients
from headroom.text.clients import ToolCall, file_name
from headroom.transforms.compression_summary import spelt

MOST_NAMESAKES = 10  # calls; a name that fits more is of no use

_COMMAND_LENGTHS = (40, 80, 120)  # characters
_COMMAND_REACH = 1_000  # characters from which those are taken, since white space shrinks
_LONG_NAME = 50  # past this, a marker is the better name
_MARKER_DIGITS = 6

# The calls that each name fits. Calls count and not results, since a folded or cleared result is still there as a stub.
type Namesakes = Mapping[str, tuple[ToolCall, ...]]


@dataclass(frozen=True, slots=True)
class Name:
    words: str
    keys: tuple[str, ...]  # of the entries that must stay as they are for it to hold


def fitting(call: ToolCall) -> set[str]:
    """Every name that could be taken for this call. `cat a.py b.py` is never called a read of a.py, but it is one."""
    action = clients.describe(call)
    files = action.files if action.role != "edit" else ()
    reads = [spelt(f"read of {file_name(path)}") for path in files]
    return {*_names_of_result(call), *_names_of_writing(call), *reads}


def of_call(call: ToolCall, reader: ToolCall, namesakes: Namesakes) -> str:
    """A name that fits no other call before the result of `reader`, or an empty string."""
    return _only_name(_names_of_result(call), call, reader, namesakes)


def of_source(source: Source, reader: ToolCall, namesakes: Namesakes, visible: Sequence[Source]) -> Name | None:
    if source.is_call and source.call is reader:
        return Name("this call", ())
    candidates = _names_of_writing(source.call) if source.is_call else _names_of_result(source.call)
    name = _only_name(candidates, source.call, reader, namesakes)
    if name and not (source.marker and len(name) > _LONG_NAME):
        return Name(f"earlier {name}", (source.key,))
    if source.marker:
        path = clients.describe(source.call).path
        kind = f"read of {file_name(path)}" if path else "result"
        keys = tuple(each.key for each in visible if each.marker == source.marker)  # equal originals share one
        return Name(f"{kind} marked ccr:{source.marker[:_MARKER_DIGITS]}", keys)
    if source.is_call:
        return None
    # The first run of a command often goes whole, and so is the only one without a marker.
    marked = {id(each.call): each.key for each in visible if each.marker}
    for name in candidates:
        rivals = _rivals(name, source.call, reader, namesakes)
        if rivals and id(source.call) not in marked and all(id(rival) in marked for rival in rivals):
            return Name(f"unmarked {name}", (source.key, *(marked[id(rival)] for rival in rivals)))
    return None


def _only_name(candidates: Sequence[str], call: ToolCall, reader: ToolCall, namesakes: Namesakes) -> str:
    return next((name for name in candidates if _rivals(name, call, reader, namesakes) == []), "")


def _rivals(name: str, call: ToolCall, reader: ToolCall, namesakes: Namesakes) -> list[ToolCall] | None:
    """The other calls that a name fits. None if they are too many, or the call itself is not in the request."""
    calls = namesakes.get(name, ())
    if len(calls) > MOST_NAMESAKES or call is reader or not any(each is call for each in calls):
        return None
    return [each for each in calls if each is not call and each is not reader]


def _names_of_result(call: ToolCall) -> Sequence[str]:
    """From the shortest to the most exact."""
    action = clients.describe(call)
    return _spelt_names(call.name, action.path, action.command[:_COMMAND_REACH])


@functools.lru_cache(maxsize=1024)  # each new result names many of the same sources
def _spelt_names(tool_name: str, path: str, command: str) -> Sequence[str]:
    names: list[str] = []
    if path:
        names.append(spelt(f"read of {file_name(path)}"))
    if command:
        words = spelt(command)
        names += [f"output of {_start_of(words, length)}" for length in _COMMAND_LENGTHS]
    elif not path:
        names.append(spelt(f"{tool_name} result"))
    return names


def _names_of_writing(call: ToolCall) -> list[str]:
    edits = clients.describe(call).edits
    return [spelt(f"{call.name} of {file_name(path)}") for path in edits]


def _start_of(words: str, length: int) -> str:
    return words if len(words) <= length else f"{words[:length]}…"
