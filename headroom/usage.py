"""The provider's own count of tokens, the same for every wire format."""

import msgspec


class Usage(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The tokens of one round. The three kinds of input do not overlap.

    The journal stores the fields by position, so a new one goes at the end.
    """

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # the part of cache_write that is kept for an hour
    output: int = 0
    cache_write_12h: int = 0  # the part of cache_write that is kept for twelve hours
    tier: str = ""  # the service tier that the reply names, such as "flex" or "priority"; empty for the ordinary one
    speed: str = ""  # "fast" in fast mode
    model: str = ""  # only where it is not the request's: an advisor, or a fallback
    extra: tuple["Usage", ...] = ()  # what was billed beside these counts, such as a compaction on the server

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write
