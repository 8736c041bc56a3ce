"""The base of each kind of record that the ledger holds."""

from typing import Self

import msgspec

from headroom.jsontext import Json


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    def entry(self) -> Json:
        entry: Json = msgspec.to_builtins(self)
        return entry

    @classmethod
    def of(cls, entry: Json) -> Self:
        return msgspec.convert(entry, cls)
