"""A provider names places in the history that it got. A client acts on those names, and has another history."""

import re
from collections.abc import Iterator, Sequence

from headroom.jsontext import Json
from headroom.providers.base import Wire
from headroom.providers.fields import objects, without

# messages.3.content.0, input[7], messages.[2], contents[4].parts[1], each after the name of the history
_PLACE = r"(?P<before>\.?\[|\.)(?P<item>\d{1,6})(?P<after>\]?)"
_BLOCK = r"(?:(?P<inner>\.(?P<field>content|parts)[.\[])(?P<block>\d{1,6})(?P<close>\]?))?"
_NAMES = ("signature", "data", "id", "tool_use_id")


def _identity(block: Json) -> object:
    name = next((name for name in _NAMES if block.get(name)), None)
    if name:
        return name, block[name]
    return without(block, ("cache_control",))


class Paths:
    """`origins` gives, for each item that was `forwarded`, the index of the one of `theirs` that it stands for."""

    def __init__(self, wire: Wire, forwarded: Sequence[Json], origins: Sequence[int], theirs: Sequence[Json]) -> None:
        self._wire = wire
        self._forwarded = forwarded
        self._origins = origins
        self._theirs = theirs
        self._pattern = re.compile(rf"(?P<history>\b{wire.history_field}){_PLACE}{_BLOCK}")

    def translated(self, text: str) -> str:
        """A block that the client lacks is named by the next one that it has, where it would have stood."""
        return self._pattern.sub(self._translate, text)

    def exact(self, path: str) -> str | None:
        """None where the client does not have the block."""
        found = self._pattern.match(path)
        if found and found["block"] and not self._find(int(found["item"]), found["field"], int(found["block"])):
            return None
        return self.translated(path)

    def _translate(self, found: re.Match[str]) -> str:
        index = int(found["item"])
        start = found["history"] + found["before"]
        if found["block"]:
            for later, block in self._blocks_from(index, found["field"], int(found["block"])):
                if place := self._find(later, found["field"], block):
                    return f"{start}{place[0]}{found['after']}{found['inner']}{place[1]}{found['close']}"
        if index >= len(self._origins):  # in a hidden round of this very request
            return f"{start}{len(self._theirs)}{found['after']}"
        return f"{start}{self._origins[index]}{found['after']}"

    def _blocks_from(self, index: int, field: str, block: int) -> Iterator[tuple[int, int]]:
        yield index, block
        for later in range(index, len(self._origins)):
            first = block + 1 if later == index else 0
            yield from ((later, each) for each in range(first, len(objects(self._forwarded[later].get(field)))))

    def _find(self, index: int, field: str, block: int) -> tuple[int, int] | None:
        """The client's item and block for one of those forwarded."""
        if index >= len(self._origins):
            return None
        origin = self._origins[index]
        item = self._forwarded[index]
        if item == self._theirs[origin]:
            return origin, block
        wanted = [_identity(each) for each in objects(item.get(field))[block : block + 1]]
        for candidate in self._turn_around(origin):
            for place, each in enumerate(objects(self._theirs[candidate].get(field))):
                if _identity(each) in wanted:
                    return candidate, place
        return None

    def _turn_around(self, origin: int) -> Iterator[int]:
        """The client's items of one turn, starting from one of them."""
        from_model = self._wire.from_model(self._theirs[origin])
        for indices in (range(origin, len(self._theirs)), reversed(range(origin))):
            for index in indices:
                if self._wire.from_model(self._theirs[index]) != from_model:
                    break
                yield index
